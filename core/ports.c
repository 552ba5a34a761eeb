/* How a run reads and writes the caller's tensors. */
#include "session.h"
#include "view.h"

motley_status input_check(const motley_value *input, const motley_view *given,
                          motley_error *error) {
    const motley_view *wanted = input->view;
    if (!given)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "input \"%s\" is missing", input->name);
    if (given->dtype != wanted->dtype)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "input \"%s\": got %s, but the model takes %s",
                           input->name, motley_dtype_name(given->dtype),
                           motley_dtype_name(wanted->dtype));
    if (view_fits(wanted, given))
        return MOTLEY_OK;
    char got[MOTLEY_SHAPE_TEXT_SIZE], takes[MOTLEY_SHAPE_TEXT_SIZE];
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "input \"%s\": got shape %s, but the model takes %s",
                       input->name, motley_shape_text(given, NULL, got),
                       motley_shape_text(wanted, input->dim_names, takes));
}

/* A run can start again after a device is lost only if its inputs are whole. A tracked tensor may
 * be on that device alone, so nothing would be won by sparing it. */
static bool must_survive(const motley_plan *plan, const motley_tensor *input) {
    return plan->can_move && !input->storage->is_tracked;
}

/* The tensors of a run, numbered from the first input to the last output. */
typedef struct ports {
    motley_session *session;
    motley_tensor *const *inputs, *const *outputs;
    uint32_t input_count;
} ports;

static const motley_tensor *port_at(const ports *given, uint64_t number) {
    return number < given->input_count ? given->inputs[number]
                                       : given->outputs[number - given->input_count];
}

/* Of two outputs that overlap, the later gives way. */
static void weigh_pair(const ports *given, uint64_t a, uint64_t b) {
    const uint64_t earlier = a < b ? a : b, later = a < b ? b : a;
    const uint64_t output = later - given->input_count;
    const motley_plan *plan = given->session->plan;
    const motley_tensor *first = port_at(given, earlier), *second = port_at(given, later);
    const bool updates =
        plan->updates_input[output] == earlier && first == second && !must_survive(plan, first);
    given->session->is_shared_output[output] |= !updates && tensors_overlap(first, second);
}

/* Drops from the list those that end before `next` starts, and weighs it against the rest. */
static void weigh_against(const ports *given, port_span **list, const port_span *next) {
    while (*list) {
        const buffer *storage = port_at(given, (*list)->start.tie)->storage;
        if ((uint64_t)(next->start.major - (*list)->start.major) > storage->capacity) {
            *list = (*list)->next;
            continue;
        }
        weigh_pair(given, (*list)->start.tie, next->start.tie);
        list = &(*list)->next;
    }
}

/* Finds the outputs that cannot be written while the run still reads, and says if there are any.
 * It takes the tensors by address, so that only neighbours are compared. */
static bool mark_shared_outputs(motley_session *session, motley_tensor *const *inputs,
                                motley_tensor *const *outputs) {
    const motley_graph *graph = session->plan->graph;
    const ports given = {session, inputs, outputs, graph->inputs.count};
    heap_node *by_address = NULL;
    for (uint32_t i = 0; i < graph->outputs.count; i++)
        session->is_shared_output[i] = outputs[i] && outputs[i]->view.strides;
    for (uint32_t i = 0; i < graph->inputs.count + graph->outputs.count; i++) {
        if (!port_at(&given, i))
            continue;
        const buffer *storage =
            port_at(&given, i)->storage; /* with no bytes, it meets only itself */
        session->spans[i].start = (heap_node){
            .major = storage->bytes ? (intptr_t)storage->bytes : (intptr_t)storage, .tie = i};
        heap_push(&by_address, &session->spans[i].start);
    }
    port_span *read = NULL, *written = NULL;
    while (by_address) {
        port_span *next = CONTAINER_OF(heap_pop(&by_address), port_span, start);
        port_span **own = next->start.tie < given.input_count ? &read : &written;
        weigh_against(&given, &written, next);
        if (own == &written)
            weigh_against(&given, &read, next);
        next->next = *own;
        *own = next;
    }
    return memchr(session->is_shared_output, true, graph->outputs.count) != NULL;
}

motley_status ports_connect(motley_session *session, motley_tensor *const *inputs,
                            motley_tensor **outputs, motley_error *error) {
    const motley_graph *graph = session->plan->graph;
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        const motley_view *given = &inputs[i]->view;
        MOTLEY_TRY(input_check(graph->inputs.items[i], given, error));
        if (given->strides) {
            MOTLEY_TRY(tensor_assign(session->runtime, &session->dense_inputs[i], given, error));
            given = &session->dense_inputs[i]->view;
        }
        session->root->current[graph->inputs.items[i]->id] = given;
    }
    (void)mark_shared_outputs(session, inputs, outputs);
    frame_begin(session->root, outputs, session->is_shared_output);
    return MOTLEY_OK;
}

/* Whether only regions ever touch the elements of the plan's inputs and outputs. */
static bool can_leave_on_devices(const motley_plan *plan) {
    const motley_graph *graph = plan->graph;
    if (plan->manner != RUNS_DISPATCHED || graph->stage_count != 1 || plan->control_count ||
        plan->stages->exits.count != graph->outputs.count)
        return false;
    for (uint32_t i = 0; i < plan->stages->entries.count; i++)
        if (plan->stages->entries.items[i].is_key)
            return false;
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const graph_node *producer = value_of(graph->outputs.items[i])->producer;
        if (!node_is_placed(producer) || (producer->info.flags & MOTLEY_NODE_LATE))
            return false;
    }
    return true;
}

bool ports_stay_resident(motley_session *session, motley_tensor *const *tensors) {
    const motley_graph *graph = session->plan->graph;
    uint32_t inputs = graph->inputs.count, count = inputs + graph->outputs.count;
    bool any_tracked = false;
    for (uint32_t i = 0; i < count; i++)
        any_tracked |= tensors[i]->storage->is_tracked;
    bool stay = any_tracked && can_leave_on_devices(session->plan) &&
                !mark_shared_outputs(session, tensors, tensors + inputs);
    for (uint32_t i = 0; i < count; i++) {
        const motley_value *port =
            i < inputs ? graph->inputs.items[i] : graph->outputs.items[i - inputs];
        session->resident[port->id] = stay && tensors[i]->storage->is_tracked ? tensors[i] : NULL;
    }
    return stay;
}
