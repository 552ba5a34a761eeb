#include "builder.h"

#include <oneapi/dnnl/dnnl_debug.h>

static value_state *state_of(const builder *b, const motley_value *value) {
    return &b->states[region_use_index(b->prepared, value)];
}

static buffer *buffer_of(const builder *b, const tensor *held) {
    return &b->built->buffers[held->at.buffer];
}

layout builder_shape(const builder *b, const motley_value *value) {
    const motley_view *view = builder_view(b, value);
    return layout_dense(view->rank, view->dims);
}

bool builder_is_ready(const builder *b, const motley_value *value) {
    return state_of(b, value)->is_ready;
}

tensor builder_tensor(const builder *b, const motley_value *value) {
    return state_of(b, value)->where;
}

static void move_value(builder *b, const motley_value *value, tensor where) {
    value_state *state = state_of(b, value);
    if (state->is_ready)
        buffer_of(b, &state->where)->reads_left -= state->reads_left;
    state->where = where;
    state->is_ready = true;
    buffer_of(b, &where)->reads_left += state->reads_left;
}

/* A dense scratch buffer simply becomes the output, so the steps that fill it write there. */
static motley_status deliver(builder *b, const motley_value *value, const tensor *where) {
    buffer output = {.kind = BUFFER_VALUE, .value_id = value->id};
    if (buffer_of(b, where)->kind == BUFFER_SCRATCH && layout_is_dense(&where->shape)) {
        output.reads_left = buffer_of(b, where)->reads_left;
        *buffer_of(b, where) = output;
        return MOTLEY_OK;
    }
    tensor outside = {.shape = builder_shape(b, value)};
    MOTLEY_TRY(program_add_buffer(b->built, output, &outside.at, b->error));
    return builder_copy(b, where, &outside);
}

motley_status builder_define(builder *b, const motley_value *value, tensor where) {
    move_value(b, value, where);
    bool is_output = b->prepared->uses[region_use_index(b->prepared, value)].is_output;
    return is_output ? deliver(b, value, &where) : MOTLEY_OK;
}

void builder_retire(builder *b, const operation *op) {
    for (uint32_t i = 0; i < op->input_count; i++) {
        const motley_value *input = operation_input(op, i);
        if (!input || !builder_is_ready(b, input))
            continue; /* left out, or inside a fusion */
        value_state *state = state_of(b, input);
        state->reads_left--;
        buffer_of(b, &state->where)->reads_left--;
    }
}

bool builder_is_spare(const builder *b, const tensor *candidate) {
    const buffer *holder = buffer_of(b, candidate);
    return holder->kind == BUFFER_SCRATCH && holder->reads_left <= 1;
}

motley_status builder_allocate(builder *b, layout shape, tensor *out_tensor) {
    out_tensor->shape = shape;
    return program_add_scratch(b->built, (uint64_t)layout_count(&shape) * sizeof(float),
                               &out_tensor->at, b->error);
}

motley_status builder_result_for(builder *b, const tensor *source, tensor *out_tensor) {
    *out_tensor = *source;
    return builder_is_spare(b, source) ? MOTLEY_OK : builder_allocate(b, source->shape, out_tensor);
}

motley_status builder_fixed(builder *b, const void *address, place *out_place) {
    return program_add_buffer(b->built, (buffer){.kind = BUFFER_FIXED, .address = address},
                              out_place, b->error);
}

motley_status builder_zero(builder *b, tensor *out_tensor) {
    static const float zero = 0;
    out_tensor->shape = (layout){.rank = 0};
    return builder_fixed(b, &zero, &out_tensor->at);
}

static motley_status emit_copy(builder *b, const tensor *from, const tensor *to) {
    request copy = {.kind = dnnl_reorder, .source = from->shape, .destination = to->shape};
    /* Without a leading 1, oneDNN 2 copies row by row in plain code, which is slow on short rows.
     */
    if (copy.source.rank <= 2) {
        copy.source = layout_with_axis(&copy.source, 0);
        copy.destination = layout_with_axis(&copy.destination, 0);
    }
    return builder_emit(b, &copy, ARGUMENTS({DNNL_ARG_FROM, from->at}, {DNNL_ARG_TO, to->at}));
}

motley_status builder_copy(builder *b, const tensor *from, const tensor *to) {
    if (layout_count(&to->shape) == 0)
        return MOTLEY_OK;
    tensor source = {layout_broadcast(&from->shape, &to->shape), from->at};
    tensor target = *to;
    layout_simplify(&target.shape, &source.shape);

    /* Given a long scatter along one axis, oneDNN (2.6 and 3.13 alike) copies only the first
     * element, unless the length is a multiple of 16. So what is over goes by itself. */
    int64_t length = target.shape.dims[0];
    int64_t over = length % 16;
    if (target.shape.rank == 1 && target.shape.strides[0] > 1 && over > 0 && over < length) {
        source.shape.dims[0] = target.shape.dims[0] = over;
        MOTLEY_TRY(emit_copy(b, &source, &target));
        source.shape.dims[0] = target.shape.dims[0] = length - over;
        source.at.offset += over * source.shape.strides[0];
        target.at.offset += over * target.shape.strides[0];
    }
    return emit_copy(b, &source, &target);
}

motley_status builder_arrange(builder *b, tensor *subject, layout wanted) {
    tensor before = *subject;
    layout spread = layout_broadcast(&before.shape, &wanted);
    subject->shape = wanted;
    if (layout_same(&spread, &wanted))
        return MOTLEY_OK;
    MOTLEY_TRY(builder_allocate(b, wanted, subject));
    return builder_copy(b, &before, subject);
}

motley_status builder_fetch(builder *b, const motley_value *value, layout wanted,
                            tensor *out_tensor) {
    *out_tensor = builder_tensor(b, value);
    MOTLEY_TRY(builder_arrange(b, out_tensor, wanted));
    move_value(b, value, *out_tensor);
    return MOTLEY_OK;
}

motley_status builder_fetch_dense(builder *b, const motley_value *value, tensor *out_tensor) {
    return builder_fetch(b, value, builder_shape(b, value), out_tensor);
}

motley_status builder_describe(builder *b, const request *wanted,
                               dnnl_primitive_desc_t *out_descriptor) {
    char action[64];
    (void)snprintf(action, sizeof action, "make this %s", dnnl_prim_kind2str(wanted->kind));
    return library_check(library_describe(b->prepared->owner->engine, wanted, out_descriptor),
                         action, b->error);
}

motley_status builder_emit(builder *b, const request *wanted, const argument *arguments) {
    dnnl_primitive_desc_t descriptor = NULL;
    MOTLEY_TRY(builder_describe(b, wanted, &descriptor));
    return program_add_step(b->built, wanted, descriptor, arguments, b->error);
}
