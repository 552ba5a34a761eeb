#include "epilogue.h"

bool varies_only_along(const layout *constant, const layout *result, int32_t axis) {
    layout aligned = layout_with_rank(constant, result->rank);
    return layout_count(&aligned) == aligned.dims[axis];
}

static bool is_untouched(const post_ops *after) {
    return !after->accumulates && after->activation_count == 0;
}

static bool fold(const builder *b, epilogue *tail, const operation *next) {
    if (!tail->folds || !next->is_affine || !is_untouched(&tail->after))
        return false;
    layout result = builder_shape(b, tail->result);
    layout constant = builder_shape(b, operation_input(next, !next->variable));
    bool per_channel = next->kind == OPERATION_BATCH_NORMALIZATION
                           ? tail->channel_axis == 1
                           : varies_only_along(&constant, &result, tail->channel_axis);
    tail->folded_count += per_channel;
    return per_channel;
}

static bool activate(post_ops *after, const activation *functions, uint32_t count) {
    if (after->activation_count + count > MAX_ACTIVATIONS)
        return false;
    for (uint32_t i = 0; i < count; i++)
        after->activations[after->activation_count++] = functions[i];
    return true;
}

static bool apply_scalar(epilogue *tail, const operation *next) {
    if (!next->is_affine || motley_view_count(operation_input(next, !next->variable)->view) != 1)
        return false;
    affine constants = operation_affine(next, 0);
    post_ops *after = &tail->after;
    if (after->scales && is_untouched(after) && constants.shift == 0) {
        after->scale *= (float)constants.factor;
        return true;
    }
    activation line = {dnnl_eltwise_linear, (float)constants.factor, (float)constants.shift};
    return activate(after, &line, 1);
}

static bool accumulate(const builder *b, epilogue *tail, const operation *next) {
    if (next->algorithm != dnnl_binary_add || !is_untouched(&tail->after))
        return false;
    const motley_value *addend = operation_input(next, operation_input(next, 0) == tail->result);
    if (!builder_is_ready(b, addend))
        return false;
    tail->addend = addend;
    tail->after.accumulates = true;
    return true;
}

static bool absorb(const builder *b, epilogue *tail, const operation *next) {
    if (!motley_view_same_shape(builder_view(b, tail->result), builder_view(b, next->output)))
        return false;
    if (next->kind == OPERATION_UNARY)
        return activate(&tail->after, next->activations, next->activation_count);
    return fold(b, tail, next) || apply_scalar(tail, next) || accumulate(b, tail, next);
}

void epilogue_extend(const builder *b, epilogue *tail) {
    while (tail->fused_count < MAX_FUSED) {
        const operation *next = region_only_reader(b->prepared, tail->result);
        if (!next || !absorb(b, tail, next))
            break;
        tail->fused[tail->fused_count++] = next;
        tail->result = next->output;
    }
    tail->after.scales &= tail->after.scale != 1;
}

/* Every kernel can add to its destination at no cost, whereas a second operand slows them down. So
 * a residual is summed where it lies, and any other addend, such as a mask, is copied in first. */
motley_status epilogue_destination(builder *b, const epilogue *tail, layout shape,
                                   tensor *out_tensor) {
    if (!tail->addend)
        return builder_allocate(b, shape, out_tensor);
    tensor addend = builder_tensor(b, tail->addend);
    if (builder_is_spare(b, &addend) && layout_same(&addend.shape, &shape)) {
        *out_tensor = (tensor){shape, addend.at};
        return MOTLEY_OK;
    }
    MOTLEY_TRY(builder_allocate(b, shape, out_tensor));
    return builder_copy(b, &addend, out_tensor);
}

motley_status epilogue_finish(builder *b, const epilogue *tail, tensor result) {
    for (uint32_t i = 0; i < tail->fused_count; i++) {
        b->is_fused[tail->fused[i] - b->prepared->operations] = true;
        builder_retire(b, tail->fused[i]);
    }
    return builder_define(b, tail->result, result);
}
