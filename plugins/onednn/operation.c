#include "operation.h"

#include "plugins/shared/operands.h"
#include "plugins/shared/window.h"

#include <math.h>

#define DECLINE(reason, ...) MOTLEY_FAIL(reason, MOTLEY_UNSUPPORTED, __VA_ARGS__)

/* oneDNN's kernels hold a window's sizes, and products of them, in 32 bits. */
enum { MAX_WINDOW = 1 << 14 };

const motley_value *operation_input(const operation *op, uint32_t index) {
    if (index >= op->input_count)
        return NULL;
    return op->pattern_inputs[0] ? op->pattern_inputs[index] : op->node->inputs[index];
}

static const motley_view *input_view(const operation *op, uint32_t index) {
    const motley_value *input = motley_node_input(op->node, index);
    return input ? input->view : NULL;
}

bool operation_packs(const operation *op) {
    if (!constant_floats(operation_input(op, 1)))
        return false;
    if (op->kind == OPERATION_PRODUCT)
        return input_view(op, 1)->rank == 2 && isfinite(motley_node_float(op->node, "alpha", 1));
    return !operation_input(op, 2) || constant_floats(operation_input(op, 2));
}

/* Affine operations */

static double constant_for(const operation *op, uint32_t index, int64_t channel) {
    const motley_value *constant = operation_input(op, index);
    return constant_floats(constant)[motley_view_count(constant->view) == 1 ? 0 : channel];
}

affine operation_affine(const operation *op, int64_t channel) {
    if (op->kind == OPERATION_BATCH_NORMALIZATION)
        return batch_norm_affine(op->node, channel);
    double constant = constant_for(op, !op->variable, channel);
    switch (op->algorithm) {
    case dnnl_binary_add:
        return (affine){1, constant};
    case dnnl_binary_sub:
        return op->variable == 0 ? (affine){1, -constant} : (affine){-1, constant};
    case dnnl_binary_mul:
        return (affine){constant, 0};
    default:
        return (affine){op->variable == 0 ? 1 / constant : NAN, 0};
    }
}

/* Folding an infinity into weights would turn the infinite results into NaNs. */
static void detect_affine(operation *op, uint32_t variable) {
    int64_t count = motley_view_count(operation_input(op, !variable)->view);
    for (uint32_t i = 0; i < op->input_count; i++) {
        const motley_value *input = operation_input(op, i);
        if (i != variable && (!constant_floats(input) || motley_view_count(input->view) != count))
            return;
    }
    op->variable = variable;
    op->is_affine = true;
    for (int64_t i = 0; i < count && op->is_affine; i++) {
        affine constants = operation_affine(op, i);
        op->is_affine = isfinite((float)constants.factor) && isfinite((float)constants.shift);
    }
}

/* Windows */

static motley_status check_spatial_rank(const operation *op, motley_error *reason) {
    int32_t rank = input_view(op, 0)->rank;
    if (rank < 3 || rank > 5)
        return DECLINE(reason, "oneDNN takes 1 to 3 spatial axes, not %d", rank - 2);
    return MOTLEY_OK;
}

static motley_status read_window(const operation *op, onnx_window *window, motley_error *reason) {
    MOTLEY_TRY(check_spatial_rank(op, reason));
    MOTLEY_TRY(onnx_window_read(op->node, input_view(op, 0), input_view(op, 1), window, reason));
    for (int32_t i = 0; i < window->rank; i++) {
        const window_axis *axis = &window->axes[i];
        if (axis->kernel > MAX_WINDOW || axis->stride > MAX_WINDOW || axis->dilation > MAX_WINDOW ||
            axis->pad_begin > MAX_WINDOW || axis->pad_end > MAX_WINDOW)
            return DECLINE(reason, "oneDNN takes no window with a size above %d", MAX_WINDOW);
    }
    return MOTLEY_OK;
}

static motley_status read_convolution(operation *op, motley_error *reason) {
    if (motley_view_count(input_view(op, 1)) < 0)
        return DECLINE(reason, "the shape of the weights is not fixed");
    onnx_window window;
    MOTLEY_TRY(read_window(op, &window, reason));
    for (int32_t i = 0; i < window.rank; i++) {
        const window_axis *axis = &window.axes[i];
        int64_t reach = (axis->kernel - 1) * axis->dilation;
        if (axis->pad_begin > reach || axis->pad_end > reach)
            return DECLINE(reason, "oneDNN has no fast code for a window that is all padding");
    }
    return MOTLEY_OK;
}

static bool may_overhang(const operation *op, const window_axis *axis) {
    if (!motley_node_int(op->node, "ceil_mode", 0) || axis->stride == 1)
        return false;
    return axis->input < 0 || (axis->output - 1) * axis->stride + axis->kernel >
                                  axis->pad_begin + axis->input + axis->pad_end;
}

static motley_status read_pool(operation *op, motley_error *reason) {
    onnx_window window;
    MOTLEY_TRY(read_window(op, &window, reason));
    bool padded = strncmp(motley_node_text(op->node, "auto_pad", "NOTSET"), "SAME", 4) == 0;
    bool overhangs = false;
    for (int32_t i = 0; i < window.rank; i++) {
        const window_axis *axis = &window.axes[i];
        if (axis->dilation != 1)
            return DECLINE(reason, "oneDNN has no fast code for a dilated pool");
        if (axis->pad_begin >= axis->kernel || axis->pad_end >= axis->kernel)
            return DECLINE(reason, "oneDNN does not pool a window that is all padding");
        padded |= axis->pad_begin > 0 || axis->pad_end > 0;
        overhangs |= may_overhang(op, axis);
    }
    if (!padded || !motley_node_int(op->node, "count_include_pad", 0))
        return MOTLEY_OK;
    if (overhangs)
        return DECLINE(reason, "oneDNN would count what ceil_mode adds as padding");
    op->algorithm = dnnl_pooling_avg_include_padding;
    return MOTLEY_OK;
}

static motley_status read_global_pool(operation *op, motley_error *reason) {
    return check_spatial_rank(op, reason);
}

static motley_status read_mean(operation *op, motley_error *reason) {
    const motley_view *inputs[] = {op->node->inputs[0]->view, input_view(op, 1)};
    uint32_t mask = 0;
    if (!inputs[1] || inputs[1]->data)
        MOTLEY_TRY(onnx_reduced_axes(op->node, inputs, &mask, reason));
    if (inputs[0]->rank < 4 || mask != (1U << inputs[0]->rank) - 4)
        return DECLINE(reason, "the mean is not over the spatial axes of an image");
    return check_spatial_rank(op, reason);
}

/* Normalisations */

static motley_status read_axis(operation *op, int64_t absent, motley_error *reason) {
    return onnx_axis(motley_node_int(op->node, "axis", absent), input_view(op, 0)->rank, &op->axis,
                     reason);
}

static motley_status read_batch_normalization(operation *op, motley_error *reason) {
    if (motley_node_int(op->node, "training_mode", 0) || !motley_node_int(op->node, "spatial", 1) ||
        input_view(op, 0)->rank < 2)
        return DECLINE(reason, "only inference with one statistic for each channel is supported");
    op->epsilon = (float)motley_node_float(op->node, "epsilon", 1e-5);
    detect_affine(op, 0);
    return MOTLEY_OK;
}

static motley_status read_layer_normalization(operation *op, motley_error *reason) {
    MOTLEY_TRY(read_axis(op, -1, reason));
    if (motley_node_int(op->node, "stash_type", 1) != 1)
        return DECLINE(reason, "oneDNN keeps the statistics in float32");
    for (uint32_t i = 1; i < op->input_count; i++)
        if (input_view(op, i) &&
            !spans_trailing_axes(input_view(op, i), input_view(op, 0), op->axis))
            return DECLINE(reason, "oneDNN does not broadcast the scale or the bias");
    op->epsilon = (float)motley_node_float(op->node, "epsilon", 1e-5);
    return MOTLEY_OK;
}

static motley_status read_softmax(operation *op, motley_error *reason) {
    return read_axis(op, op->node->version < 13 ? 1 : -1, reason);
}

/* Element-wise operations */

static void append(operation *op, dnnl_alg_kind_t algorithm, double alpha, double beta) {
    op->activations[op->activation_count++] = (activation){algorithm, (float)alpha, (float)beta};
}

/* The parameters are those that make oneDNN's functions ONNX's. */
static void append_standard(operation *op, dnnl_alg_kind_t algorithm) {
    if (algorithm == dnnl_eltwise_hardswish)
        append(op, algorithm, 1.0 / 6, 0.5);
    else
        append(op, algorithm, algorithm == dnnl_eltwise_swish, 0);
}

static motley_status read_function(operation *op, motley_error *reason) {
    (void)reason;
    bool approximate = strcmp(motley_node_text(op->node, "approximate", "none"), "tanh") == 0;
    append_standard(op, approximate ? dnnl_eltwise_gelu_tanh : op->algorithm);
    return MOTLEY_OK;
}

static motley_status read_leaky_relu(operation *op, motley_error *reason) {
    (void)reason;
    append(op, dnnl_eltwise_relu, motley_node_float(op->node, "alpha", 0.01), 0);
    return MOTLEY_OK;
}

static motley_status read_hard_sigmoid(operation *op, motley_error *reason) {
    (void)reason;
    append(op, dnnl_eltwise_linear, motley_node_float(op->node, "alpha", 0.2),
           motley_node_float(op->node, "beta", 0.5));
    append(op, dnnl_eltwise_clip, 0, 1);
    return MOTLEY_OK;
}

static motley_status read_clip(operation *op, motley_error *reason) {
    const motley_view *inputs[] = {input_view(op, 0), input_view(op, 1), input_view(op, 2)};
    double low = 0;
    double high = 0;
    if (!onnx_clip_bounds(op->node, inputs, &low, &high))
        return DECLINE(reason, "the bounds are not constant");
    if (!(low <= high))
        return DECLINE(reason, "oneDNN takes no lower bound above the upper one");
    append(op, dnnl_eltwise_clip, low, high);
    return MOTLEY_OK;
}

static motley_status read_binary(operation *op, motley_error *reason) {
    if (op->input_count != 2)
        return DECLINE(reason, "only a sum of two inputs is supported");
    detect_affine(op, constant_floats(operation_input(op, 0)) != NULL);
    return MOTLEY_OK;
}

static motley_status read_gemm(operation *op, motley_error *reason) {
    return onnx_gemm_is_plain(op->node) ? MOTLEY_OK : DECLINE(reason, "A is not a matrix");
}

static motley_status read_concat(operation *op, motley_error *reason) {
    return read_axis(op, 1, reason);
}

/* The operators */

#define WINDOW "auto_pad dilations kernel_shape pads strides"
#define ALL UINT32_MAX

static const struct operator_row {
    const char *op;
    operation_kind kind;
    dnnl_alg_kind_t algorithm;
    uint32_t inputs; /* how many of them are data; the rest are parameters */
    const char *attributes;
    motley_status (*read)(operation *op, motley_error *reason);
} operators[] = {
    {"Conv", OPERATION_CONVOLUTION, 0, ALL, WINDOW " group", read_convolution},
    {"MatMul", OPERATION_PRODUCT, 0, ALL, "", NULL},
    {"Gemm", OPERATION_PRODUCT, 0, ALL, "alpha beta transA transB", read_gemm},
    {"MaxPool", OPERATION_POOL, dnnl_pooling_max, 1, WINDOW " ceil_mode storage_order", read_pool},
    {"AveragePool", OPERATION_POOL, dnnl_pooling_avg_exclude_padding, 1,
     WINDOW " ceil_mode count_include_pad", read_pool},
    {"GlobalMaxPool", OPERATION_GLOBAL_POOL, dnnl_pooling_max, 1, "", read_global_pool},
    {"GlobalAveragePool", OPERATION_GLOBAL_POOL, dnnl_pooling_avg_exclude_padding, 1, "",
     read_global_pool},
    {"ReduceMean", OPERATION_GLOBAL_POOL, dnnl_pooling_avg_exclude_padding, 1,
     "axes keepdims noop_with_empty_axes", read_mean},
    {"BatchNormalization", OPERATION_BATCH_NORMALIZATION, 0, ALL,
     "epsilon momentum spatial training_mode", read_batch_normalization},
    {"LayerNormalization", OPERATION_LAYER_NORMALIZATION, 0, ALL, "axis epsilon stash_type",
     read_layer_normalization},
    {"Softmax", OPERATION_SOFTMAX, 0, 1, "axis", read_softmax},
    {"Relu", OPERATION_UNARY, dnnl_eltwise_relu, 1, "", read_function},
    {"Sigmoid", OPERATION_UNARY, dnnl_eltwise_logistic, 1, "", read_function},
    {"Tanh", OPERATION_UNARY, dnnl_eltwise_tanh, 1, "", read_function},
    {"HardSwish", OPERATION_UNARY, dnnl_eltwise_hardswish, 1, "", read_function},
    {"Gelu", OPERATION_UNARY, dnnl_eltwise_gelu_erf, 1, "approximate", read_function},
    {"LeakyRelu", OPERATION_UNARY, 0, 1, "alpha", read_leaky_relu},
    {"HardSigmoid", OPERATION_UNARY, 0, 1, "alpha beta", read_hard_sigmoid},
    {"Clip", OPERATION_UNARY, 0, 1, "min max", read_clip},
    {"Add", OPERATION_BINARY, dnnl_binary_add, ALL, "", read_binary},
    {"Sum", OPERATION_BINARY, dnnl_binary_add, ALL, "", read_binary},
    {"Sub", OPERATION_BINARY, dnnl_binary_sub, ALL, "", read_binary},
    {"Mul", OPERATION_BINARY, dnnl_binary_mul, ALL, "", read_binary},
    {"Div", OPERATION_BINARY, dnnl_binary_div, ALL, "", read_binary},
    {"Identity", OPERATION_VIEW, 0, 1, "", NULL},
    {"Reshape", OPERATION_VIEW, 0, 1, "allowzero", NULL},
    {"Flatten", OPERATION_VIEW, 0, 1, "axis", NULL},
    {"Squeeze", OPERATION_VIEW, 0, 1, "axes", NULL},
    {"Unsqueeze", OPERATION_VIEW, 0, 1, "axes", NULL},
    {"Transpose", OPERATION_TRANSPOSE, 0, 1, "perm", NULL},
    {"Concat", OPERATION_CONCAT, 0, ALL, "axis", read_concat},
};

static motley_status check_value(const motley_value *value, motley_error *reason) {
    if (!value)
        return MOTLEY_OK;
    if (value->view->dtype != MOTLEY_FLOAT32)
        return DECLINE(reason, "only float32 is supported, not %s",
                       motley_dtype_name(value->view->dtype));
    if (value->view->rank < 0 || value->view->rank > MAX_RANK)
        return DECLINE(reason, "a rank is unknown or above %d", MAX_RANK);
    return MOTLEY_OK;
}

static motley_status check_values(const operation *op, motley_error *reason) {
    for (uint32_t i = 0; i < op->input_count; i++)
        MOTLEY_TRY(check_value(operation_input(op, i), reason));
    for (uint32_t i = 0; i < op->node->output_count; i++)
        if ((op->node->outputs[i] != NULL) != (i == 0))
            return DECLINE(reason, "only the first output is supported");
    return check_value(op->output, reason);
}

static const struct operator_row *find_operator(const motley_node *node) {
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (motley_node_is(node, ONNX_DOMAIN, operators[i].op))
            return &operators[i];
    return NULL;
}

motley_status operation_from_node(const motley_node *node, operation *out_operation,
                                  motley_error *reason) {
    const struct operator_row *row = find_operator(node);
    if (!row || (node->flags & MOTLEY_NODE_LATE))
        return DECLINE(reason, "the operator is not supported");
    const char *unknown = motley_node_unknown_attribute(node, row->attributes);
    if (unknown)
        return DECLINE(reason, "the attribute \"%s\" is not supported", unknown);
    *out_operation = (operation){
        .kind = row->kind,
        .node = node,
        .output = motley_node_output(node, 0),
        .input_count = row->inputs < node->input_count ? row->inputs : node->input_count,
        .algorithm = row->algorithm,
    };
    MOTLEY_TRY(check_values(out_operation, reason));
    return row->read ? row->read(out_operation, reason) : MOTLEY_OK;
}

motley_status operation_from_pattern(const pattern *found, operation *out_operation,
                                     motley_error *reason) {
    static const dnnl_alg_kind_t functions[] = {
        [PATTERN_GELU] = dnnl_eltwise_gelu_erf,
        [PATTERN_GELU_TANH] = dnnl_eltwise_gelu_tanh,
        [PATTERN_SILU] = dnnl_eltwise_swish,
        [PATTERN_HARD_SWISH] = dnnl_eltwise_hardswish,
    };
    bool normalizes = found->kind == PATTERN_LAYER_NORMALIZATION;
    *out_operation = (operation){
        .kind = normalizes ? OPERATION_LAYER_NORMALIZATION : OPERATION_UNARY,
        .node = found->nodes[found->node_count - 1],
        .output = found->output,
        .input_count = normalizes ? 3 : 1,
        .pattern_inputs = {found->input, found->scale, found->bias},
        .axis = found->axis,
        .epsilon = (float)found->epsilon,
    };
    if (!normalizes)
        append_standard(out_operation, functions[found->kind]);
    return check_values(out_operation, reason);
}
