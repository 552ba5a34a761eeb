/* MatMul and Gemm. */
#include "lower.h"
#include "plugins/shared/operands.h"
#include "weights.h"

#include <math.h>

/* Input 0 or 1 as a matrix or a batch of them, with Gemm's transposition applied. */
static tensor matrix_operand(const builder *b, const operation *op, uint32_t index) {
    tensor operand = builder_tensor(b, operation_input(op, index));
    if (operand.shape.rank == 1)
        operand.shape = layout_with_axis(&operand.shape, (int32_t)index);
    if (motley_node_int(op->node, index ? "transB" : "transA", 0))
        operand.shape = layout_swapped(&operand.shape, 0, 1);
    return operand;
}

static motley_status make_dense(builder *b, tensor *subject) {
    return builder_arrange(b, subject, layout_dense(subject->shape.rank, subject->shape.dims));
}

static float beta_of(const operation *op) {
    return (float)motley_node_float(op->node, "beta", 1);
}

/* Gemm's C, unless it counts for nothing. */
static const motley_value *offset_of(const operation *op) {
    return beta_of(op) != 0 ? operation_input(op, 2) : NULL;
}

static void start_with_offset(epilogue *tail, const motley_value *offset) {
    tail->addend = offset;
    tail->after.accumulates = offset != NULL;
}

/* `offset` says that the addend is Gemm's C, which beta scales. */
static motley_status make_destination(builder *b, const operation *op, const epilogue *tail,
                                      bool offset, layout shape, tensor *y) {
    MOTLEY_TRY(epilogue_destination(b, tail, shape, y));
    if (!offset || beta_of(op) == 1)
        return MOTLEY_OK;
    return emit_activation(b, (activation){dnnl_eltwise_linear, beta_of(op), 0}, y, y);
}

/* A sum of no terms */

static motley_status lower_empty_product(builder *b, const operation *op) {
    epilogue tail = {.result = op->output};
    start_with_offset(&tail, offset_of(op));
    tensor y;
    MOTLEY_TRY(make_destination(b, op, &tail, tail.addend, builder_shape(b, op->output), &y));
    if (!tail.addend) {
        tensor filler;
        MOTLEY_TRY(builder_zero(b, &filler));
        MOTLEY_TRY(builder_copy(b, &filler, &y));
    }
    return epilogue_finish(b, &tail, y);
}

/* Constant weights */

static bool is_bias(const builder *b, const operation *op, const motley_value *offset) {
    if (!constant_floats(offset) || !isfinite(beta_of(op)))
        return false;
    layout constant = builder_shape(b, offset);
    layout result = builder_shape(b, op->output);
    return varies_only_along(&constant, &result, 1);
}

/* Where matmul has no kernel of its own, as on AVX2 in oneDNN 2, it packs the weights again on
 * every run. A 1x1 convolution over a row of pixels does not, and is up to a quarter faster. */
static motley_status emit_layer(builder *b, const layer *source, const layout *weights,
                                const tensor *x, const tensor *y) {
    int64_t depth = weights->dims[0];
    int64_t columns = weights->dims[1];
    int64_t rows = layout_count(&y->shape) / columns;
    layout filters = layout_swapped(weights, 0, 1);
    while (filters.rank < 4)
        filters = layout_with_axis(&filters, filters.rank);
    const request forms[] = {
        {.kind = dnnl_matmul,
         .source = DENSE(rows, depth),
         .weights = *weights,
         .bias = DENSE(1, columns),
         .destination = DENSE(rows, columns),
         .packs = true,
         .after = source->tail->after},
        {.kind = dnnl_convolution,
         .algorithm = dnnl_convolution_direct,
         .source = layout_channels_last(4, (int64_t[]){1, depth, 1, rows}),
         .weights = filters,
         .bias = DENSE(columns),
         .destination = layout_channels_last(4, (int64_t[]){1, columns, 1, rows}),
         .packs = true,
         .fits_all_sizes = true,
         .window = {.kernel = {1, 1}, .strides = {1, 1}},
         .after = source->tail->after},
    };
    return weights_emit(b, source, forms, sizeof forms / sizeof *forms, x->at, y->at);
}

static motley_status lower_layer(builder *b, const operation *op, tensor x) {
    layout result = builder_shape(b, op->output);
    layout weights = builder_shape(b, operation_input(op, 1));
    if (motley_node_int(op->node, "transB", 0))
        weights = layout_swapped(&weights, 0, 1);
    epilogue tail = {.result = op->output, .folds = true, .channel_axis = result.rank - 1};
    layer source = {.op = op,
                    .tail = &tail,
                    .channels = weights.dims[1],
                    .channel_stride = weights.strides[1],
                    .factor = motley_node_float(op->node, "alpha", 1),
                    .bias = is_bias(b, op, offset_of(op)) ? offset_of(op) : NULL,
                    .bias_factor = beta_of(op)};
    start_with_offset(&tail, source.bias ? NULL : offset_of(op));
    bool offset = tail.addend != NULL;
    epilogue_extend(b, &tail);

    tensor y;
    MOTLEY_TRY(make_dense(b, &x));
    MOTLEY_TRY(make_destination(b, op, &tail, offset, result, &y));
    MOTLEY_TRY(emit_layer(b, &source, &weights, &x, &y));
    return epilogue_finish(b, &tail, y);
}

/* Two variable operands */

/* An axis of size 1 has no true stride, and misleads the kernels where it is not outermost. */
static layout with_units_outermost(const layout *shape) {
    layout result = {0};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1 && axis < shape->rank - 2)
            continue;
        result.dims[result.rank] = shape->dims[axis];
        result.strides[result.rank++] = shape->strides[axis];
    }
    int32_t units = shape->rank - result.rank;
    result = layout_with_rank(&result, shape->rank);
    for (int32_t axis = 0; axis < units; axis++)
        result.strides[axis] = layout_count(shape);
    return result;
}

/* Whether the kernels can step through each matrix by rows or by columns. Those of oneDNN 3 misread
 * some batches whose matrices do not lie whole and in order (seen in 3.12). */
static bool has_plain_matrices(const layout *shape) {
    int32_t last = shape->rank - 1;
    layout by_columns = layout_swapped(shape, last - 1, last);
    if (DNNL_VERSION_MAJOR >= 3 && !layout_is_dense(shape) && !layout_is_dense(&by_columns))
        return false;
    return shape->dims[last] > 1 && shape->dims[last - 1] > 1 &&
           (shape->strides[last] == 1 || shape->strides[last - 1] == 1);
}

/* Attention transposes its heads back after the product; writing them so makes that free. */
static layout result_layout(const builder *b, const motley_value *result) {
    layout dense = builder_shape(b, result);
    const operation *next = region_only_reader(b->prepared, result);
    int32_t order[MOTLEY_MAX_RANK];
    if (!next || next->kind != OPERATION_TRANSPOSE || dense.rank < 3 ||
        onnx_permutation(next->node, dense.rank, order, NULL) != MOTLEY_OK)
        return dense;
    layout transposed = builder_shape(b, next->output);
    layout strided = dense;
    for (int32_t axis = 0; axis < dense.rank; axis++)
        strided.strides[order[axis]] = transposed.strides[axis];
    return has_plain_matrices(&strided) && strided.strides[dense.rank - 1] == 1 ? strided : dense;
}

static bool have_one_batch(const layout *a, const layout *b) {
    return memcmp(a->dims, b->dims, (size_t)(a->rank - 2) * sizeof *a->dims) == 0;
}

/* The dense result, with the axes that vector operands leave out. */
static layout full_result(const layout *x, const layout *w) {
    layout result = *x;
    for (int32_t axis = 0; axis < x->rank - 2; axis++)
        result.dims[axis] = x->dims[axis] > 1 ? x->dims[axis] : w->dims[axis];
    result.dims[x->rank - 1] = w->dims[x->rank - 1];
    return layout_dense(result.rank, result.dims);
}

static motley_status lower_general_product(builder *b, const operation *op, tensor x, tensor w) {
    epilogue tail = {
        .result = op->output,
        .after = {.scales = true, .scale = (float)motley_node_float(op->node, "alpha", 1)}};
    start_with_offset(&tail, offset_of(op));
    epilogue_extend(b, &tail);

    x.shape = layout_with_rank(&x.shape, w.shape.rank);
    w.shape = layout_with_rank(&w.shape, x.shape.rank);
    layout full = full_result(&x.shape, &w.shape);
    layout result = builder_shape(b, op->output);
    /* To broadcast a batch, oneDNN merges axes that it takes for dense. */
    bool strides_serve = have_one_batch(&x.shape, &w.shape) && full.rank == result.rank;
    if (!strides_serve || !has_plain_matrices(&x.shape))
        MOTLEY_TRY(make_dense(b, &x));
    if (!strides_serve || !has_plain_matrices(&w.shape))
        MOTLEY_TRY(make_dense(b, &w));
    if (strides_serve) {
        result = result_layout(b, tail.result);
        full = with_units_outermost(&result);
        x.shape = with_units_outermost(&x.shape);
        w.shape = with_units_outermost(&w.shape);
    }

    tensor y;
    MOTLEY_TRY(make_destination(b, op, &tail, offset_of(op), result, &y));
    request wanted = {.kind = dnnl_matmul,
                      .source = x.shape,
                      .weights = w.shape,
                      .destination = full,
                      .after = tail.after};
    MOTLEY_TRY(builder_emit(
        b, &wanted,
        ARGUMENTS({DNNL_ARG_SRC, x.at}, {DNNL_ARG_WEIGHTS, w.at}, {DNNL_ARG_DST, y.at})));
    return epilogue_finish(b, &tail, y);
}

motley_status lower_product(builder *b, const operation *op) {
    tensor x = matrix_operand(b, op, 0);
    if (layout_count(&x.shape) == 0)
        return lower_empty_product(b, op);
    if (operation_packs(op))
        return lower_layer(b, op, x);
    return lower_general_product(b, op, x, matrix_operand(b, op, 1));
}
