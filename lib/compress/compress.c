/* A constant becomes codes and scales, and a DequantizeLinear that gives its old name. One of
 * single bits goes straight into its product, which becomes BinaryMatMul. */
#include "opset.h"
#include "readings.h"
#include "rounding.h"

#include <math.h>

enum { LEAST_WEIGHTS = 1024 };

/* A constant, and what the nodes that read it take it for. */
typedef struct weights {
    char *name;
    const Onnx__TensorProto *tensor;
    const float *values;
    int64_t count;
    size_t readings;
    Onnx__NodeProto *reader; /* the first that takes it as weights */
    size_t channel_axis;     /* along which that one's results, or the rows of a table, differ */
} weights;

typedef struct compression {
    draft *self;
    Onnx__GraphProto *graph;
    int bits;
    int64_t block;
    compress_result *result;
    reading_list readings;
    Onnx__GraphProto *front; /* holds the nodes that go before those of `graph` */
} compression;

static void find_reader(weights *found, reading_list own) {
    const bool is_matrix = found->tensor->n_dims == 2;
    found->readings = own.count;
    for (size_t i = 0; i < own.count && !found->reader; i++) {
        Onnx__NodeProto *node = own.items[i].node;
        const size_t k = own.items[i].input;
        if (!node)
            continue;
        const bool multiplies =
            k == 1 && is_matrix && (node_is(node, "MatMul") || node_is(node, "Gemm"));
        if (!(multiplies || (k == 1 && node_is(node, "Conv")) ||
              (k == 0 && is_matrix && node_is(node, "Gather") && !node_int(node, "axis", 0))))
            continue;
        found->reader = node;
        found->channel_axis = multiplies && !node_int(node, "transB", 0);
    }
}

static bool read_values(weights *found) {
    const Onnx__TensorProto *tensor = found->tensor;
    uint64_t count = 1;
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        count *= (uint64_t)tensor->dims[axis];
    found->values =
        tensor->has_raw_data ? (const float *)tensor->raw_data.data : tensor->float_data;
    found->count = (int64_t)count;
    return tensor->data_type == ONNX_FLOAT &&
           count ==
               (tensor->has_raw_data ? tensor->raw_data.len / sizeof(float) : tensor->n_float_data);
}

static bool are_finite(const weights *found) {
    bool is_finite = true;
    for (int64_t i = 0; i < found->count; i++)
        is_finite &= !!isfinite(found->values[i]);
    return is_finite;
}

/* The weights of one channel. */
static weight_group channel_of(const weights *found, int64_t channel) {
    const int64_t channels = found->tensor->dims[found->channel_axis],
                  depth = found->count / channels;
    return (weight_group){found->values, found->channel_axis ? channel : channel * depth, depth,
                          found->channel_axis ? channels : 1};
}

static Onnx__TensorProto *add_scales(const compression *doing, const int64_t *dims, size_t rank) {
    return draft_add_tensor(doing->self, doing->graph, "scales", ONNX_FLOAT, dims, rank,
                            (size_t)(dims[0] * (rank > 1 ? dims[1] : 1)) * sizeof(float));
}

static Onnx__NodeProto *add_dequantizer(const compression *doing, const weights *found,
                                        const Onnx__TensorProto *codes,
                                        const Onnx__TensorProto *scales, size_t axis) {
    Onnx__NodeProto *node =
        draft_add_node(doing->self, doing->front, doing->front->n_node, "DequantizeLinear",
                       (char *[]){codes->name, scales->name, NULL}, found->name);
    draft_set_int(doing->self, node, "axis", (int64_t)axis);
    return node;
}

static void make_bytes(const compression *doing, const weights *found) {
    const Onnx__TensorProto *old = found->tensor;
    const int64_t channels = old->dims[found->channel_axis];
    const Onnx__TensorProto *codes =
        draft_add_tensor(doing->self, doing->graph, found->name, ONNX_INT8, old->dims, old->n_dims,
                         (size_t)found->count);
    const Onnx__TensorProto *scales = add_scales(doing, &channels, 1);
    for (int64_t channel = 0; channel < channels; channel++) {
        const weight_group group = channel_of(found, channel);
        ((float *)scales->raw_data.data)[channel] = round_to_8_bits(&group, codes->raw_data.data);
    }
    (void)add_dequantizer(doing, found, codes, scales, found->channel_axis);
}

static void make_nibbles(const compression *doing, const weights *found) {
    const int64_t *dims = found->tensor->dims, block = doing->block;
    const size_t axis = !found->channel_axis;
    int64_t sizes[] = {dims[0], dims[1]};
    sizes[axis] = (dims[axis] + block - 1) / block;
    const Onnx__TensorProto *codes = draft_add_tensor(
        doing->self, doing->graph, found->name, ONNX_INT4, dims, 2, (size_t)(found->count + 1) / 2);
    const Onnx__TensorProto *scales = add_scales(doing, sizes, 2);
    for (int64_t at = 0; at < sizes[0] * sizes[1]; at++) {
        const int64_t place[] = {at / sizes[1], at % sizes[1]}, first = place[axis] * block;
        weight_group group = channel_of(found, place[found->channel_axis]);
        group.first += first * group.step;
        group.count = group.count - first < block ? group.count - first : block;
        ((float *)scales->raw_data.data)[at] = round_to_4_bits(&group, codes->raw_data.data);
    }
    draft_set_int(doing->self, add_dequantizer(doing, found, codes, scales, axis), "block_size",
                  block);
}

/* The place of its only reader, if that is a plain product of the same graph; else SIZE_MAX. */
static size_t place_of_product(const compression *doing, const weights *found) {
    const Onnx__NodeProto *node = found->reader;
    const Onnx__AttributeProto *alpha = node_attribute(node, "alpha"),
                               *beta = node_attribute(node, "beta");
    if (found->readings > 1 || node_is(node, "Conv") || node_is(node, "Gather") ||
        node->n_output != 1 || node_int(node, "transA", 0) || (alpha && alpha->f != 1) ||
        (beta && beta->f != 1))
        return SIZE_MAX;
    for (size_t i = 0; i < doing->graph->n_node; i++)
        if (doing->graph->node[i] == node)
            return i;
    return SIZE_MAX;
}

static void make_signs(const compression *doing, const weights *found, size_t place) {
    draft *self = doing->self;
    Onnx__NodeProto *node = found->reader;
    const int64_t channels = found->tensor->dims[found->channel_axis],
                  depth = found->count / channels;
    const int64_t dims[] = {channels, (depth + 7) / 8};
    const Onnx__TensorProto *codes = draft_add_tensor(self, doing->graph, found->name, ONNX_UINT8,
                                                      dims, 2, (size_t)(dims[0] * dims[1]));
    const Onnx__TensorProto *scales = add_scales(doing, &channels, 1);
    for (int64_t channel = 0; channel < channels; channel++) {
        const weight_group group = channel_of(found, channel);
        ((float *)scales->raw_data.data)[channel] =
            round_to_signs(&group, codes->raw_data.data + channel * dims[1]);
    }
    if (node->n_input > 2 && *node->input[2]) {
        char *product = draft_name(self, "product");
        (void)draft_add_node(self, doing->graph, place + 1, "Add",
                             (char *[]){product, node->input[2], NULL}, node->output[0]);
        node->output[0] = product;
    }
    node->domain = "motley";
    node->op_type = "BinaryMatMul";
    node->n_input = 1;
    node->n_attribute = 0;
    DRAFT_APPEND(self, node, input, codes->name);
    DRAFT_APPEND(self, node, input, scales->name);
    draft_set_int(self, node, "K", depth);
    draft_import(self, node->domain, 1);
}

/* Old exporters list every initializer as an input too. */
static void forget_replaced_inputs(Onnx__GraphProto *graph, reading_list readings) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        const reading_list own = name ? readings_of(readings, name) : (reading_list){0};
        if (!own.count || !own.items->is_replaced)
            graph->input[kept++] = graph->input[i];
    }
    graph->n_input = kept;
}

/* Returns whether the constant is replaced. */
static bool compress_constant(const compression *doing, char *name,
                              const Onnx__TensorProto *tensor) {
    weights found = {.name = name, .tensor = tensor};
    if (!name || !read_values(&found))
        return false;
    const reading_list own = readings_of(doing->readings, name);
    if (found.count >= LEAST_WEIGHTS && tensor->n_dims > 1 && are_finite(&found))
        find_reader(&found, own);
    if (!found.reader) {
        doing->result->float_weights += (uint64_t)found.count;
        return false;
    }
    const size_t place = doing->bits == 1 ? place_of_product(doing, &found) : SIZE_MAX;
    const bool takes_nibbles = doing->bits == 4 && tensor->n_dims == 2 &&
                               tensor->dims[!found.channel_axis] >= doing->block;
    if (place != SIZE_MAX)
        make_signs(doing, &found, place);
    else if (takes_nibbles)
        make_nibbles(doing, &found);
    else
        make_bytes(doing, &found);
    *(doing->bits == 8 || takes_nibbles || place != SIZE_MAX ? &doing->result->weights
                                                             : &doing->result->byte_weights) +=
        (uint64_t)found.count;
    own.items->is_replaced = true;
    return true;
}

/* A Constant is as good as an initializer. */
static void lift_constants(draft *self, Onnx__GraphProto *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__NodeProto *node = graph->node[i];
        const Onnx__AttributeProto *value =
            node_is(node, "Constant") ? node_attribute(node, "value") : NULL;
        if (value && value->t && value->t->data_type == ONNX_FLOAT && node->n_output == 1) {
            value->t->name = node->output[0];
            DRAFT_APPEND(self, graph, initializer, value->t);
        } else {
            graph->node[kept++] = node;
        }
    }
    graph->n_node = kept;
}

static void compress_graph(void *context, Onnx__GraphProto *graph) {
    compression *doing = context;
    doing->graph = graph;
    lift_constants(doing->self, graph);
    doing->readings = readings_list(doing->self, graph);
    doing->front = draft_take(doing->self, sizeof *doing->front);
    const size_t given = graph->n_initializer;
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        Onnx__TensorProto *tensor = graph->initializer[i];
        if (i >= given || !compress_constant(doing, tensor->name, tensor))
            graph->initializer[kept++] = tensor;
    }
    graph->n_initializer = kept;
    forget_replaced_inputs(graph, doing->readings);
    for (size_t i = 0; i < graph->n_node; i++)
        DRAFT_APPEND(doing->self, doing->front, node, graph->node[i]);
    graph->node = doing->front->node;
    graph->n_node = doing->front->n_node;
}

static bool try_to_compress(compression *doing, const char *path, const char *folder,
                            const char *name) {
    if (setjmp(doing->self->escape))
        return false;
    draft_read(doing->self, path);
    graphs_visit(doing->self->model->graph, compress_graph, doing);
    if (!doing->result->weights && !doing->result->byte_weights)
        draft_fail(doing->self, MOTLEY_UNSUPPORTED,
                   "there is nothing to compress: no MatMul, Gemm, Conv or Gather has %d or more "
                   "constant weights of float32",
                   LEAST_WEIGHTS);
    draft_raise_opset(doing->self, doing->bits == 4 && doing->result->weights ? 21 : 13,
                      doing->result);
    draft_write(doing->self, folder, name);
    doing->result->bytes_before = doing->self->bytes_read;
    doing->result->bytes_after = doing->self->bytes_written;
    doing->result->has_data_file = doing->self->has_data_file;
    return true;
}

motley_status compress_model(const char *path, const char *folder, const char *output, int bits,
                             int64_t block, compress_result *out_result, motley_error *error) {
    draft self = {.output = output, .error = error};
    const char *name = strrchr(output, '/') ? strrchr(output, '/') + 1 : output;
    *out_result = (compress_result){0};
    compression doing = {.self = &self, .bits = bits, .block = block, .result = out_result};
    const bool is_done = try_to_compress(&doing, path, folder, name);
    draft_free(&self);
    return is_done ? MOTLEY_OK : MOTLEY_FAIL(error, error->status, "%s: %s", path, error->message);
}
