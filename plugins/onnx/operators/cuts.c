#include "cuts.h"

#include "plugins/shared/equation.h"
#include "plugins/shared/operands.h"
#include "shapes.h"

enum { MAX_OPERANDS = 5 }; /* of Slice */

static const motley_view *input_of(const motley_node *node, uint32_t index) {
    return node->inputs[index]->view;
}

static const motley_view *output_of(const motley_node *node) {
    return node->outputs[0]->view;
}

static bool cut_input(motley_cut *cut, uint32_t index, int32_t axis) {
    cut->input_axes[index] = axis;
    return true;
}

/* An axis of input 0, counted from 0. It was checked when the graph was finished. */
static int32_t from_zero(const motley_node *node, int64_t axis) {
    return (int32_t)(axis < 0 ? axis + input_of(node, 0)->rank : axis);
}

static int32_t stated_axis(const motley_node *node, int64_t absent) {
    return from_zero(node, motley_node_int(node, "axis", absent));
}

/* The inputs as operands.h takes them. False unless those after the first are constants. */
static bool read_operands(const motley_node *node, const motley_view *views[MAX_OPERANDS]) {
    for (uint32_t i = 0; i < node->input_count && i < MAX_OPERANDS; i++) {
        views[i] = node->inputs[i] ? input_of(node, i) : NULL;
        if (i && views[i] && !views[i]->data)
            return false;
    }
    return true;
}

/* Elements */

/* An input that is repeated along the axis stays whole. */
static bool cut_broadcast(const motley_node *node, motley_cut *cut, uint32_t index, int32_t rank) {
    if (!motley_node_input(node, index))
        return true;
    const motley_view *input = input_of(node, index);
    const int32_t axis = cut->axis - (rank - input->rank);
    return axis < 0 || input->dims[axis] == 1 || cut_input(cut, index, axis);
}

bool cut_first_input(const motley_node *node, motley_cut *cut) {
    (void)node;
    return cut_input(cut, 0, cut->axis);
}

bool cut_samples(const motley_node *node, motley_cut *cut) {
    return cut->axis == 0 && cut_first_input(node, cut);
}

bool cut_leading(const motley_node *node, motley_cut *cut) {
    return input_of(node, 0)->rank > 1 && cut_samples(node, cut);
}

bool cut_paired_samples(const motley_node *node, motley_cut *cut) {
    return cut_samples(node, cut) && cut_input(cut, 1, 0);
}

bool cut_elementwise(const motley_node *node, motley_cut *cut) {
    for (uint32_t i = 0; i < node->input_count; i++)
        cut_broadcast(node, cut, i, output_of(node)->rank);
    return true;
}

/* In training, each piece would draw the same random numbers. */
bool cut_dropout(const motley_node *node, motley_cut *cut) {
    return !motley_node_input(node, 2) && cut_first_input(node, cut);
}

/* Products and windows */

bool cut_matmul(const motley_node *node, motley_cut *cut) {
    const int32_t left = input_of(node, 0)->rank, right = input_of(node, 1)->rank;
    const int32_t batch = output_of(node)->rank - (left > 1) - (right > 1);
    if (cut->axis < batch)
        return cut_broadcast(node, cut, 0, batch + 2) && cut_broadcast(node, cut, 1, batch + 2);
    if (cut->axis == batch && left > 1)
        return cut_input(cut, 0, left - 2);
    return cut_input(cut, 1, right - 1);
}

bool cut_gemm(const motley_node *node, motley_cut *cut) {
    const int32_t rank = output_of(node)->rank;
    if (cut->axis == rank - 1)
        cut_input(cut, 1, !motley_node_int(node, "transB", 0));
    else
        cut_input(cut, 0,
                  cut->axis + (cut->axis == rank - 2 && motley_node_int(node, "transA", 0)));
    return cut_broadcast(node, cut, 2, rank);
}

/* Before version 11, Gemm cannot be without its addend. */
bool cut_depth(const motley_node *node, cut_rule *rule, motley_cut *cut) {
    if (rule != cut_matmul && (rule != cut_gemm || node->version < 11))
        return false;
    const int32_t left = input_of(node, 0)->rank, right = input_of(node, 1)->rank;
    cut->added_inputs = 1 << 2;
    return cut_input(cut, 0, motley_node_int(node, "transA", 0) ? left - 2 : left - 1) &&
           cut_input(cut, 1,
                     right == 1 || motley_node_int(node, "transB", 0) ? right - 1 : right - 2);
}

/* An operand's diagonal would need two cuts. */
bool cut_einsum(const motley_node *node, motley_cut *cut) {
    const motley_view *operands[EQUATION_MAX_OPERANDS];
    onnx_equation equation;
    for (uint32_t i = 0; i < node->input_count && i < EQUATION_MAX_OPERANDS; i++)
        operands[i] = input_of(node, i);
    if (onnx_equation_read(node, operands, &equation, NULL) != MOTLEY_OK)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        for (int32_t axis = 0; axis < operands[i]->rank; axis++) {
            if (equation.operands[i].labels[axis] != equation.result.labels[cut->axis] ||
                operands[i]->dims[axis] == 1)
                continue;
            if (cut->input_axes[i] != MOTLEY_UNCUT)
                return false;
            cut_input(cut, i, axis);
        }
    return true;
}

bool cut_conv(const motley_node *node, motley_cut *cut) {
    if (cut->axis == 0)
        return cut_first_input(node, cut);
    return cut->axis == 1 && motley_node_int(node, "group", 1) == 1 && cut_input(cut, 1, 0) &&
           (!motley_node_input(node, 2) || cut_input(cut, 2, 0));
}

/* The indices of MaxPool count through the whole input. */
bool cut_pool(const motley_node *node, motley_cut *cut) {
    return cut->axis < 2 && !has_further_outputs(node) && cut_first_input(node, cut);
}

/* Normalisations and reductions */

bool cut_softmax(const motley_node *node, motley_cut *cut) {
    const bool is_apart =
        node->version < 13 ? cut->axis < stated_axis(node, 1) : cut->axis != stated_axis(node, -1);
    return is_apart && cut_first_input(node, cut);
}

bool cut_batch_normalization(const motley_node *node, motley_cut *cut) {
    for (uint32_t i = 1; cut->axis == 1 && i < node->input_count; i++)
        cut_input(cut, i, 0);
    return !motley_node_int(node, "training_mode", 0) && cut_first_input(node, cut);
}

bool cut_layer_normalization(const motley_node *node, motley_cut *cut) {
    return cut->axis < stated_axis(node, -1) && cut_elementwise(node, cut);
}

static bool cut_beside_reduced(const motley_node *node, motley_cut *cut, uint32_t reduced) {
    if (motley_node_int(node, "keepdims", 1))
        return cut_first_input(node, cut);
    int32_t axis = 0;
    for (int32_t kept = 0; reduced >> axis & 1 || kept++ < cut->axis;)
        axis++;
    return cut_input(cut, 0, axis);
}

bool cut_reduce(const motley_node *node, motley_cut *cut) {
    const motley_view *operands[MAX_OPERANDS];
    uint32_t reduced;
    return read_operands(node, operands) &&
           onnx_reduced_axes(node, operands, &reduced, NULL) == MOTLEY_OK &&
           cut_beside_reduced(node, cut, reduced);
}

bool cut_arg_extreme(const motley_node *node, motley_cut *cut) {
    return cut_beside_reduced(node, cut, 1U << stated_axis(node, 0));
}

bool cut_cumulative(const motley_node *node, motley_cut *cut) {
    const motley_view *axis = input_of(node, 1);
    return axis->data && cut->axis != from_zero(node, operand_int(axis, 0)) &&
           cut_first_input(node, cut);
}

bool cut_beside_axis(const motley_node *node, motley_cut *cut) {
    return cut->axis != stated_axis(node, -1) && cut_first_input(node, cut);
}

bool cut_beside_first_axis(const motley_node *node, motley_cut *cut) {
    return cut->axis != stated_axis(node, 0) && cut_first_input(node, cut);
}

bool cut_mean_variance(const motley_node *node, motley_cut *cut) {
    uint32_t mask;
    return onnx_standardised_axes(node, (const motley_view *[]){input_of(node, 0)}, &mask, NULL) ==
               MOTLEY_OK &&
           !(mask >> cut->axis & 1) && cut_first_input(node, cut);
}

/* Layout */

bool cut_transpose(const motley_node *node, motley_cut *cut) {
    int32_t order[MOTLEY_MAX_RANK];
    return onnx_permutation(node, input_of(node, 0)->rank, order, NULL) == MOTLEY_OK &&
           cut_input(cut, 0, order[cut->axis]);
}

bool cut_concat(const motley_node *node, motley_cut *cut) {
    for (uint32_t i = 0; i < node->input_count; i++)
        cut_input(cut, i, cut->axis);
    return cut->axis != stated_axis(node, 0);
}

/* Bounds that take all of an axis are clamped to take all of a shorter one. */
bool cut_slice(const motley_node *node, motley_cut *cut) {
    const motley_view *operands[MAX_OPERANDS];
    onnx_slice slice;
    return read_operands(node, operands) &&
           onnx_slice_read(node, operands, &slice, NULL) == MOTLEY_OK &&
           slice.step[cut->axis] == 1 &&
           slice.count[cut->axis] == input_of(node, 0)->dims[cut->axis] &&
           cut_first_input(node, cut);
}

bool cut_gather(const motley_node *node, motley_cut *cut) {
    const int32_t indexed = stated_axis(node, 0), index_rank = input_of(node, 1)->rank;
    if (cut->axis < indexed)
        return cut_first_input(node, cut);
    if (cut->axis < indexed + index_rank)
        return cut_input(cut, 1, cut->axis - indexed);
    return cut_input(cut, 0, cut->axis - index_rank + 1);
}

/* Shapes */

static int64_t count_before(const motley_view *view, int32_t axis) {
    int64_t count = MOTLEY_UNKNOWN_DIM;
    const motley_status status = dim_product(&(onnx_query){0}, view->dims, axis, &count);
    return status == MOTLEY_OK && count ? count : MOTLEY_UNKNOWN_DIM;
}

/* Two axes with as many elements before them span the same bytes, and so do equal fractions. */
bool cut_view(const motley_node *node, motley_cut *cut) {
    const motley_view *input = input_of(node, 0);
    const int64_t before = count_before(output_of(node), cut->axis);
    for (int32_t axis = 0; before != MOTLEY_UNKNOWN_DIM && axis < input->rank; axis++)
        if (input->dims[axis] != 1 && count_before(input, axis) == before)
            return cut_input(cut, 0, axis);
    return false;
}

/* Without a list of axes, it would also drop that of a piece of length 1. */
bool cut_squeeze(const motley_node *node, motley_cut *cut) {
    const motley_view *operands[MAX_OPERANDS];
    onnx_list axes;
    return read_operands(node, operands) &&
           onnx_list_read(node, operands, "axes", 1, &axes, NULL) == MOTLEY_OK && axes.count &&
           cut_view(node, cut);
}

/* A 0 in the list would have a meaning of its own. */
static bool restate_shape(const motley_node *node, motley_cut *cut) {
    cut->shape_input = 1;
    return motley_view_count(output_of(node)) > 0;
}

bool cut_reshape(const motley_node *node, motley_cut *cut) {
    return restate_shape(node, cut) && cut_view(node, cut);
}

bool cut_expand(const motley_node *node, motley_cut *cut) {
    return restate_shape(node, cut) && cut_broadcast(node, cut, 0, output_of(node)->rank);
}
