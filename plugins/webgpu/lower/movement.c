/* Operators that only move elements. They move words, so an int64 keeps all its bits. */
#include "lower.h"

/* A block of elements, and where it lies on either side. Origins and strides are in elements. */
typedef struct block {
    const motley_value *from, *to;
    int32_t rank;
    int64_t from_origin, to_origin;
    int64_t dims[MOTLEY_MAX_RANK], from_strides[MOTLEY_MAX_RANK], to_strides[MOTLEY_MAX_RANK];
} block;

static int64_t words_in(const motley_value *value) {
    return motley_dtype_bits(value->view->dtype) / 32;
}

/* A block of the shape of `sized`, at the start of both values. */
static block block_between(const builder *build, const motley_value *from, const motley_value *to,
                           const motley_value *sized) {
    const motley_view *shape = shape_of(build, sized);
    block made = {.from = from, .to = to, .rank = shape->rank};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        made.dims[axis] = shape->dims[axis];
        made.from_strides[axis] = broadcast_stride(shape_of(build, from), shape->rank, axis);
        made.to_strides[axis] = broadcast_stride(shape_of(build, to), shape->rank, axis);
    }
    return made;
}

static motley_status move(builder *build, const operation *lowered, const block *moved,
                          motley_error *error) {
    int64_t words = words_in(moved->from);
    launch copy = {
        .kernel = KERNEL_rearrange, .output = moved->to, .a = moved->from, .count = words};
    for (int32_t axis = 0; axis < moved->rank; axis++)
        if (!moved->dims[axis])
            return MOTLEY_OK;
    kernel_arguments *arguments = &copy.arguments;
    arguments->k = (int32_t)(moved->from_origin * words);
    arguments->n = (int32_t)(moved->to_origin * words);
    add_axis(arguments->axes, &arguments->rank, words, 1, 1, 0);
    for (int32_t axis = moved->rank; axis-- > 0;) {
        add_axis(arguments->axes, &arguments->rank, moved->dims[axis],
                 moved->from_strides[axis] * words, moved->to_strides[axis] * words, 0);
        copy.count *= moved->dims[axis];
    }
    return emit(build, lowered, &copy, error);
}

motley_status lower_view(builder *build, const operation *lowered, motley_error *error) {
    if (region_home(build->built->region, lowered->output)->owner)
        return MOTLEY_OK;
    block all = {.from = lowered->input,
                 .to = lowered->output,
                 .rank = 1,
                 .dims = {motley_view_count(shape_of(build, lowered->output))},
                 .from_strides = {1},
                 .to_strides = {1}};
    return move(build, lowered, &all, error);
}

motley_status lower_expand(builder *build, const operation *lowered, motley_error *error) {
    block all = block_between(build, lowered->input, lowered->output, lowered->output);
    return move(build, lowered, &all, error);
}

motley_status lower_transpose(builder *build, const operation *lowered, motley_error *error) {
    const motley_view *input = shape_of(build, lowered->input);
    int32_t order[MOTLEY_MAX_RANK];
    MOTLEY_TRY(onnx_permutation(lowered->node, input->rank, order, error));
    block all = block_between(build, lowered->input, lowered->output, lowered->output);
    for (int32_t axis = 0; axis < input->rank; axis++)
        all.from_strides[axis] = broadcast_stride(input, input->rank, order[axis]);
    return move(build, lowered, &all, error);
}

motley_status lower_slice(builder *build, const operation *lowered, motley_error *error) {
    const motley_view *inputs[MOST_OPERANDS];
    shapes_of_inputs(build, lowered->node, inputs);
    onnx_slice slice;
    MOTLEY_TRY(onnx_slice_read(lowered->node, inputs, &slice, error));
    block part = block_between(build, lowered->input, lowered->output, lowered->output);
    for (int32_t axis = 0; axis < part.rank; axis++) {
        part.from_origin += slice.start[axis] * part.from_strides[axis];
        /* A step that is never taken may be of any size. */
        part.from_strides[axis] *= slice.count[axis] > 1 ? slice.step[axis] : 0;
    }
    return move(build, lowered, &part, error);
}

static motley_status axis_of(const builder *build, const operation *lowered, int32_t *out_axis,
                             motley_error *error) {
    return onnx_axis(motley_node_int(lowered->node, "axis", 0),
                     shape_of(build, lowered->input)->rank, out_axis, error);
}

/* Moves each of the parts, which lie side by side in the whole, into it or out of it. */
static motley_status move_parts(builder *build, const operation *lowered, bool joins,
                                motley_error *error) {
    const motley_node *node = lowered->node;
    int32_t axis;
    MOTLEY_TRY(axis_of(build, lowered, &axis, error));
    int64_t origin = 0;
    for (uint32_t i = 0; i < (joins ? node->input_count : node->output_count); i++) {
        const motley_value *part = joins ? node->inputs[i] : node->outputs[i];
        block moved = block_between(build, joins ? part : lowered->input,
                                    joins ? lowered->output : part, part);
        *(joins ? &moved.to_origin : &moved.from_origin) = origin;
        MOTLEY_TRY(move(build, lowered, &moved, error));
        origin += dims_product(shape_of(build, part), axis, moved.rank);
    }
    return MOTLEY_OK;
}

motley_status lower_concat(builder *build, const operation *lowered, motley_error *error) {
    return move_parts(build, lowered, true, error);
}

motley_status lower_split(builder *build, const operation *lowered, motley_error *error) {
    return move_parts(build, lowered, false, error);
}

motley_status lower_gather(builder *build, const operation *lowered, motley_error *error) {
    const motley_value *indices = lowered->node->inputs[1];
    const motley_view *input = shape_of(build, lowered->input);
    int32_t axis;
    MOTLEY_TRY(axis_of(build, lowered, &axis, error));
    int64_t words = words_in(lowered->input);
    launch gather = {
        .kernel = KERNEL_gather,
        .output = lowered->output,
        .a = lowered->input,
        .b = indices,
        .count = motley_view_count(shape_of(build, lowered->output)) * words,
        .arguments = {.length = (int32_t)input->dims[axis],
                      .m = (int32_t)motley_view_count(shape_of(build, indices)),
                      .n = (int32_t)(dims_product(input, axis + 1, input->rank) * words),
                      .words = (int32_t)words_in(indices)}};
    return emit(build, lowered, &gather, error);
}
