#include "binding.h"

#include <stdlib.h>

typedef struct binder {
    const cpu_region *region;
    const motley_sizes *sizes;
    cpu_binding *binding;
    place *places; /* by the region's values */
    bound_step **end;
    motley_error *error;
} binder;

#define TAKE(b, pointer, count)                                                                    \
    do {                                                                                           \
        if (!((pointer) = keep_take(&(b)->binding->memory, (count) * sizeof *(pointer))))          \
            return OUT_OF_MEMORY((b)->error);                                                      \
    } while (0)

static const motley_view *shape_of(const binder *b, const region_value *value) {
    return b->sizes->values[value->value->id];
}

static place *place_for(const binder *b, const region_value *value) {
    return &b->places[value - b->region->values];
}

/* Gives the place the row-major `shape` itself, if that is what the strides come to. */
static motley_status set_view(const binder *b, place *at, const motley_view *shape,
                              const int64_t *strides) {
    motley_view strided = *shape, *kept = NULL;
    strided.strides = strides;
    strided.data = NULL;
    at->view = shape;
    if (view_is_dense_in(&strided, PLAIN_ORDER))
        return MOTLEY_OK;
    int64_t *kept_strides = NULL;
    TAKE(b, kept, 1);
    TAKE(b, kept_strides, (size_t)shape->rank);
    *kept = strided;
    kept->strides = memcpy(kept_strides, strides, (size_t)shape->rank * sizeof *strides);
    at->view = kept;
    return MOTLEY_OK;
}

static motley_status add_buffer(const binder *b, place *at, const motley_view *shape,
                                axis_order order, uint32_t value_id) {
    int64_t strides[MOTLEY_MAX_RANK];
    *at = (place){.view = shape};
    TAKE(b, at->buffer, 1);
    *at->buffer = (bound_buffer){.value_id = value_id, .bytes = motley_view_bytes(shape)};
    b->binding->buffer_count++;
    if (memcmp(&order, &PLAIN_ORDER, sizeof order) == 0)
        return MOTLEY_OK;
    order_strides(shape, order, strides);
    return set_view(b, at, shape, strides);
}

static motley_status begin_step(const binder *b, const region_step *plan, bound_step **out_bound) {
    const size_t port_count = (size_t)plan->input_count + plan->output_count;
    bound_step *bound = NULL;
    TAKE(b, bound, 1);
    *bound = (bound_step){.kernel = plan->kernel,
                          .step = {.device = b->region->device,
                                   .node = plan->node,
                                   .variant = plan->variant,
                                   .threads = b->sizes->team->threads,
                                   .loops = plan->loops,
                                   .epilogue = plan->epilogue,
                                   .prepared = plan->prepared,
                                   .input_count = plan->input_count,
                                   .output_count = plan->output_count,
                                   .memory = &b->binding->memory,
                                   .team = b->sizes->team}};
    cpu_step *step = &bound->step;
    TAKE(b, bound->ports, port_count);
    TAKE(b, step->inputs, port_count);
    TAKE(b, step->in, port_count);
    memset(bound->ports, 0, port_count * sizeof *bound->ports);
    step->outputs = step->inputs + plan->input_count;
    step->out = step->in + plan->input_count;
    *out_bound = bound;
    return MOTLEY_OK;
}

static bool outputs_are_empty(const cpu_step *step) {
    for (uint32_t i = 0; i < step->output_count; i++)
        if (step->outputs[i] && motley_view_count(step->outputs[i]))
            return false;
    return !(step->node->flags & MOTLEY_NODE_LATE);
}

/* The ports have their places. */
static motley_status end_step(binder *b, bound_step *bound) {
    cpu_step *step = &bound->step;
    for (uint32_t i = 0; i < step->input_count + step->output_count; i++) {
        bound_port *port = &bound->ports[i];
        step->inputs[i] = port->at ? port->at->view : NULL;
        if (port->at)
            port->at->buffer->last_step = b->binding->step_count;
        if (port->at && port->converted)
            port->conversion =
                step_reserve(step, motley_view_count(port->at->view), step->loops->size);
    }
    if (outputs_are_empty(step))
        return MOTLEY_OK;
    if (!(step->state = keep_take(&b->binding->memory, bound->kernel->state_size)))
        return OUT_OF_MEMORY(b->error);
    step_count_bytes(step, 0);
    if (bound->kernel->bind)
        MOTLEY_TRY(bound->kernel->bind(step, b->error));
    if (step->scratch_bytes >= INT64_MAX)
        return MOTLEY_FAIL(b->error, MOTLEY_LIMIT, "it needs more memory than can be addressed");
    *b->end = bound;
    b->end = &bound->next;
    b->binding->step_count++;
    return MOTLEY_OK;
}

/* Adds a step that copies the value into a new buffer, which is listed among its copies. */
static motley_status add_copy(binder *b, const region_value *value, axis_order order,
                              uint32_t value_id, const motley_node *node) {
    const region_step plan = {
        .node = node, .kernel = &relayout_kernel, .input_count = 1, .output_count = 1};
    place *from = place_for(b, value), *to = NULL;
    bound_step *bound = NULL;
    TAKE(b, to, 1);
    MOTLEY_TRY(add_buffer(b, to, shape_of(b, value), order, value_id));
    to->copy = from->copy;
    from->copy = to;
    MOTLEY_TRY(begin_step(b, &plan, &bound));
    bound->ports[0].at = from;
    bound->ports[1].at = to;
    return end_step(b, bound);
}

static motley_status find_dense(binder *b, const region_value *value, axis_order order,
                                const motley_node *reader, const place **out_place) {
    for (*out_place = place_for(b, value); *out_place; *out_place = (*out_place)->copy)
        if (view_is_dense_in((*out_place)->view, order))
            return MOTLEY_OK;
    MOTLEY_TRY(add_copy(b, value, order, MOTLEY_NONE, reader));
    *out_place = place_for(b, value)->copy;
    return MOTLEY_OK;
}

/* Shows the inputs as they lie now, and the outputs as row-major. */
static motley_status show_ports(const binder *b, const region_step *plan, cpu_step *step) {
    for (uint32_t i = 0; i < plan->input_count + plan->output_count; i++) {
        const region_value *value = plan->ports[i].value;
        step->inputs[i] = value ? shape_of(b, value) : NULL;
        if (!value || i >= plan->input_count)
            continue;
        place *at = place_for(b, value);
        if (!at->view)
            MOTLEY_TRY(add_buffer(b, at, shape_of(b, value), PLAIN_ORDER, value->value->id));
        step->inputs[i] = at->view;
    }
    return MOTLEY_OK;
}

static motley_status bind_view(binder *b, const region_step *plan, cpu_step *step, uint32_t index) {
    const region_value *input = plan->ports[0].value;
    const region_value *output = plan->ports[plan->input_count + index].value;
    const motley_view *shape = shape_of(b, output);
    const place *from = place_for(b, input);
    place *to = place_for(b, output);
    if (!motley_view_count(shape))
        return add_buffer(b, to, shape, PLAIN_ORDER, MOTLEY_NONE);
    view_recipe recipe = {0};
    step->inputs[0] = from->view;
    MOTLEY_TRY(plan->kernel->view(step, index, &recipe, b->error));
    if (recipe.needs_dense_input) {
        MOTLEY_TRY(find_dense(b, input, PLAIN_ORDER, plan->node, &from));
        view_strides(shape, recipe.strides);
    }
    *to = (place){.buffer = from->buffer,
                  .offset = from->offset + recipe.first * dtype_size(shape->dtype)};
    return set_view(b, to, shape, recipe.strides);
}

static bool converts(const region_step *plan) {
    for (uint32_t i = 0; i < plan->input_count + plan->output_count; i++)
        if (plan->ports[i].converted || plan->ports[i].constant)
            return true;
    return false;
}

static motley_status bind_ports(binder *b, const region_step *plan, bound_step *bound) {
    arrangement wanted = {.in_order = PLAIN_ORDER, .out_order = PLAIN_ORDER};
    if (plan->kernel->arrange && b->region->device->fuses && !converts(plan) &&
        !outputs_are_empty(&bound->step))
        plan->kernel->arrange(&bound->step, &wanted);
    bound->step.order = wanted.in_order;
    for (uint32_t i = 0; i < plan->input_count + plan->output_count; i++) {
        const region_value *value = plan->ports[i].value;
        bound_port *port = &bound->ports[i];
        if (!value)
            continue;
        *port = (bound_port){.at = place_for(b, value),
                             .constant = plan->ports[i].constant,
                             .converted = plan->ports[i].converted};
        if (i >= plan->input_count)
            MOTLEY_TRY(add_buffer(b, place_for(b, value), shape_of(b, value), wanted.out_order,
                                  MOTLEY_NONE));
        else if (ports_hold(wanted.ordered_inputs, i))
            MOTLEY_TRY(find_dense(b, value, wanted.in_order, plan->node, &port->at));
        else if (port->at->view->strides && !ports_hold(wanted.strided_inputs, i))
            MOTLEY_TRY(find_dense(b, value, PLAIN_ORDER, plan->node, &port->at));
    }
    return MOTLEY_OK;
}

/* An output that is all of a buffer of ours is computed where the caller wants it. */
static motley_status bind_output(binder *b, const region_value *output, const motley_node *node) {
    const place *at = place_for(b, output);
    if (at->view->strides || at->buffer->value_id != MOTLEY_NONE ||
        at->buffer->bytes != motley_view_bytes(at->view))
        return add_copy(b, output, PLAIN_ORDER, output->value->id, node);
    at->buffer->value_id = output->value->id;
    return MOTLEY_OK;
}

static motley_status bind_step(binder *b, const region_step *plan) {
    bound_step *bound = NULL;
    MOTLEY_TRY(begin_step(b, plan, &bound));
    MOTLEY_TRY(show_ports(b, plan, &bound->step));
    if (plan->kernel->view) {
        for (uint32_t i = 0; i < plan->output_count; i++)
            if (plan->ports[plan->input_count + i].value)
                MOTLEY_TRY(bind_view(b, plan, &bound->step, i));
    } else {
        MOTLEY_TRY(bind_ports(b, plan, bound));
        MOTLEY_TRY(end_step(b, bound));
    }
    for (uint32_t i = 0; i < plan->output_count; i++) {
        const region_value *output = plan->ports[plan->input_count + i].value;
        if (output && output->is_output)
            MOTLEY_TRY(bind_output(b, output, plan->node));
    }
    return MOTLEY_OK;
}

static motley_status bind_steps(binder *b, uint64_t *out_scratch_bytes) {
    const cpu_region *region = b->region;
    TAKE(b, b->places, region->value_count);
    memset(b->places, 0, region->value_count * sizeof *b->places);
    for (const region_step *plan = region->steps; plan < region->steps + region->step_count;
         plan++) {
        motley_status status = plan->kernel ? bind_step(b, plan) : MOTLEY_OK;
        if (status != MOTLEY_OK)
            return error_at_node(b->error, status, plan->node);
    }
    return buffers_lay_out(region->device->host, b->binding, out_scratch_bytes, b->error);
}

motley_status region_bind(void *prepared, const motley_sizes *sizes, void **out_bound,
                          uint64_t *out_scratch_bytes, motley_error *error) {
    cpu_binding *binding = calloc(1, sizeof *binding);
    if (!binding)
        return OUT_OF_MEMORY(error);
    binder b = {prepared, sizes, binding, .end = &binding->steps, .error = error};
    motley_status status = bind_steps(&b, out_scratch_bytes);
    if (status == MOTLEY_OK)
        *out_bound = binding;
    else
        region_unbind(prepared, binding);
    return status;
}

void region_unbind(void *prepared, void *bound) {
    (void)prepared;
    keep_free(&((cpu_binding *)bound)->memory);
    free(bound);
}
