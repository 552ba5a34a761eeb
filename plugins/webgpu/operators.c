#include "operators.h"

#include "lower/lower.h"
#include "plugins/shared/operands.h"
#include "plugins/shared/patterns.h"

#include <math.h>

/* What a kernel adds to a command buffer's time, at a guess. */
#define LAUNCH_SECONDS 20e-6

static const char *one_float_result(const motley_node *node) {
    if (node->inputs[0]->view->dtype != MOTLEY_FLOAT32)
        return "it computes only in float32";
    return !node->outputs[0] || has_further_outputs(node) ? "it gives only the first output" : NULL;
}

static const char *all_floats(const motley_node *node) {
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->view->dtype != MOTLEY_FLOAT32)
            return "it computes only in float32";
    return one_float_result(node);
}

static const char *several_floats(const motley_node *node) {
    return node->input_count < 2 ? "it needs two inputs or more" : all_floats(node);
}

static const char *two_matrices(const motley_node *node) {
    return onnx_gemm_is_plain(node) ? all_floats(node) : "A is not a matrix";
}

static const char *constant_bounds(const motley_node *node) {
    float bounds[2];
    return activation_parameters(node, bounds) ? all_floats(node) : "its bounds are not constants";
}

static const char *flat_window(const motley_node *node) {
    int32_t rank = node->inputs[0]->view->rank;
    return rank == 3 || rank == 4 ? all_floats(node) : "its windows have one or two axes";
}

static const char *constant_statistics(const motley_node *node) {
    for (uint32_t i = 1; i < node->input_count; i++)
        if (!node->inputs[i]->view->data)
            return "its scale, bias, mean and variance are not all constants";
    return motley_node_int(node, "training_mode", 0) ? "it does not train" : all_floats(node);
}

static const char *whole_rows(const motley_node *node) {
    const motley_view *input = node->inputs[0]->view;
    int32_t axis;
    if (input->rank < 0 ||
        onnx_axis(motley_node_int(node, "axis", -1), input->rank, &axis, NULL) != MOTLEY_OK)
        return "its input's rank is not known";
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !spans_trailing_axes(node->inputs[i]->view, input, axis))
            return "its scale and bias must span just the axes that it normalises";
    return all_floats(node);
}

static const char *whole_words(const motley_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!node->outputs[i])
            return "an output is left out";
    return motley_dtype_bits(node->inputs[0]->view->dtype) % 32
               ? "WGSL has no elements of fewer than 32 bits"
               : NULL;
}

static const char *to_float(const motley_node *node) {
    motley_dtype from = node->inputs[0]->view->dtype, to = node->outputs[0]->view->dtype;
    if (from == to)
        return whole_words(node);
    return to == MOTLEY_FLOAT32 && (from == MOTLEY_INT32 || from == MOTLEY_INT64)
               ? NULL
               : "it casts only from int32 and int64 to float32";
}

#define WINDOW "auto_pad dilations kernel_shape pads strides "
#define UNARY(name, function, attributes)                                                          \
    { name, lower_map, all_floats, attributes, PLAIN, function }
#define BINARY(name, how)                                                                          \
    { name, lower_map, several_floats, "", how, IDENTITY }
#define MOVE(name, lower, attributes)                                                              \
    { name, lower, whole_words, attributes, PLAIN, IDENTITY }
#define REDUCE(name, how, function)                                                                \
    { name, lower_reduce, one_float_result, "axes keepdims noop_with_empty_axes", how, function }

static const operator_rule rules[] = {
    {"Conv", lower_conv, flat_window, WINDOW "group", PLAIN, IDENTITY},
    {"Gemm", lower_gemm, two_matrices, "alpha beta transA transB", PLAIN, IDENTITY},
    {"MatMul", lower_matmul, all_floats, "", PLAIN, IDENTITY},
    {"AveragePool", lower_pool, flat_window, WINDOW "ceil_mode count_include_pad", MEAN, IDENTITY},
    {"MaxPool", lower_pool, flat_window, WINDOW "ceil_mode storage_order", GREATEST, IDENTITY},
    {"GlobalAveragePool", lower_global_pool, all_floats, "", MEAN, IDENTITY},
    {"GlobalMaxPool", lower_global_pool, all_floats, "", GREATEST, IDENTITY},
    {"BatchNormalization", lower_batch_norm, constant_statistics,
     "epsilon momentum spatial training_mode", AFFINE, IDENTITY},
    {"LayerNormalization", lower_layer_norm, whole_rows, "axis epsilon stash_type", PLAIN,
     IDENTITY},
    {"Softmax", lower_softmax, all_floats, "axis", PLAIN, IDENTITY},
    {"LogSoftmax", lower_softmax, all_floats, "axis", LOGARITHMS, IDENTITY},
    {"Cast", lower_cast, to_float, "round_mode saturate to", PLAIN, IDENTITY},
    {"Clip", lower_map, constant_bounds, "max min", PLAIN, CLIP},
    UNARY("Abs", ABS, ""),
    UNARY("Ceil", CEIL, ""),
    UNARY("Erf", ERF, ""),
    UNARY("Exp", EXP, ""),
    UNARY("Floor", FLOOR, ""),
    UNARY("Gelu", GELU, "approximate"),
    UNARY("HardSigmoid", HARD_SIGMOID, "alpha beta"),
    UNARY("HardSwish", HARD_SWISH, ""),
    UNARY("LeakyRelu", LEAKY_RELU, "alpha"),
    UNARY("Log", LOG, ""),
    UNARY("Neg", NEGATE, ""),
    UNARY("Reciprocal", RECIPROCAL, ""),
    UNARY("Relu", RELU, ""),
    UNARY("Sigmoid", SIGMOID, ""),
    UNARY("Sqrt", SQRT, ""),
    UNARY("Tanh", TANH, ""),
    BINARY("Add", ADD),
    BINARY("Div", DIVIDE),
    BINARY("Max", GREATEST),
    BINARY("Min", LEAST),
    BINARY("Mul", MULTIPLY),
    BINARY("Pow", POWER),
    BINARY("PRelu", LEAK),
    BINARY("Sub", SUBTRACT),
    BINARY("Sum", ADD),
    REDUCE("ReduceL2", SQUARES, SQRT),
    REDUCE("ReduceLogSum", ADD, LOG),
    REDUCE("ReduceMax", GREATEST, IDENTITY),
    REDUCE("ReduceMean", MEAN, IDENTITY),
    REDUCE("ReduceMin", LEAST, IDENTITY),
    REDUCE("ReduceProd", MULTIPLY, IDENTITY),
    REDUCE("ReduceSum", ADD, IDENTITY),
    REDUCE("ReduceSumSquare", SQUARES, IDENTITY),
    MOVE("Concat", lower_concat, "axis"),
    MOVE("Expand", lower_expand, ""),
    MOVE("Flatten", lower_view, "axis"),
    MOVE("Gather", lower_gather, "axis"),
    MOVE("Identity", lower_view, ""),
    MOVE("Reshape", lower_view, "allowzero"),
    MOVE("Slice", lower_slice, "axes ends starts"),
    MOVE("Split", lower_split, "axis num_outputs split"),
    MOVE("Squeeze", lower_view, "axes"),
    MOVE("Transpose", lower_transpose, "perm"),
    MOVE("Unsqueeze", lower_view, "axes"),
};

const operator_rule *operator_find(const motley_node *node) {
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (motley_node_is(node, ONNX_DOMAIN, rules[i].name))
            return &rules[i];
    return NULL;
}

bool activation_parameters(const motley_node *node, float out_parameters[2]) {
    activation function = operator_find(node)->activation;
    double first = motley_node_float(node, "alpha", function == LEAKY_RELU ? 0.01 : 0.2);
    double second = motley_node_float(node, "beta", 0.5);
    const motley_view *inputs[3] = {0};
    for (uint32_t i = 0; i < node->input_count && i < 3; i++)
        inputs[i] = node->inputs[i] ? node->inputs[i]->view : NULL;
    if (function == CLIP && !onnx_clip_bounds(node, inputs, &first, &second))
        return false;
    out_parameters[0] = (float)first;
    out_parameters[1] = (float)second;
    return true;
}

/* Sizes that are still symbols are checked when they are bound. */
static motley_status check_sizes(const webgpu_device *device, const motley_value *const *values,
                                 uint32_t count, motley_error *error) {
    for (uint32_t i = 0; i < count; i++)
        if (values[i])
            MOTLEY_TRY(check_binding(device, values[i], motley_view_bytes(values[i]->view), error));
    return MOTLEY_OK;
}

static motley_status check_node(const webgpu_device *device, const motley_node *node,
                                motley_error *error) {
    const operator_rule *rule = operator_find(node);
    if (!rule)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it has no kernel for this operator");
    const char *unknown = motley_node_unknown_attribute(node, rule->attributes);
    if (unknown)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it does not know the attribute \"%s\"",
                           unknown);
    const char *objection = node->flags & MOTLEY_NODE_LATE
                                ? "its shape is known only once it has run"
                                : rule->objection(node);
    if (objection)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s", objection);
    MOTLEY_TRY(check_sizes(device, node->inputs, node->input_count, error));
    return check_sizes(device, node->outputs, node->output_count, error);
}

void operators_claim(const webgpu_device *device, motley_claim *claim) {
    const motley_profile *profile = &device->profile;
    for (uint32_t i = 0; i < claim->node_count; i++) {
        const motley_node *node = claim->nodes[i];
        motley_error reason = MOTLEY_ERROR_INIT;
        if (check_node(device, node, &reason) != MOTLEY_OK) {
            claim->decline(claim, node, reason.message);
            continue;
        }
        double seconds = LAUNCH_SECONDS + fmax(node->expected_flops / profile->float32_flops,
                                               node->expected_bytes / profile->memory_bandwidth);
        motley_offer offer = MOTLEY_INIT(motley_offer, .node_count = 1, .nodes = &node,
                                         .seconds = node->flags & MOTLEY_NODE_VIEW ? 0 : seconds,
                                         .edge_seconds = profile->link_seconds,
                                         .edge_seconds_per_byte = 1 / profile->link_bandwidth);
        claim->offer(claim, &offer);
    }
}
