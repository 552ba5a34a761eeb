#include "model.h"

#include "generated/onnx.pb-c.h"
#include "plugins/onnx/onnx.h"
#include "support/numbering.h"

#include <stdlib.h>

#define KIND(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

/* A graph does not tell a list of one from a single number, but ONNX does. */
#define LIST_ATTRIBUTES "axes dilations ends kernel_shape pads perm scales split starts strides"
#define SINGLE_ATTRIBUTES                                                                          \
    "allowzero alpha antialias approximate auto_pad axis batch_dims beta ceil_mode "               \
    "coordinate_transformation_mode count_include_pad cubic_coeff_a detect_negative "              \
    "detect_positive epsilon exclude_outside exclusive extrapolation_value fmod gamma group "      \
    "keep_aspect_ratio_policy keepdims max min mode momentum nearest_mode noop_with_empty_axes "   \
    "num_outputs ratio reduction reverse round_mode saturate seed select_last_index spatial "      \
    "stash_type storage_order to training_mode transA transB upper value"

enum {
    IR_VERSION = 8,
    /* ONNX's shape inference reads axes, scales and the like only from the model itself. */
    LARGEST_INLINE_BYTES = 512,
    LARGEST_BIAS_BYTES = 1 << 16,
    NAME_SIZE = 48
};

typedef struct model_block {
    struct model_block *next;
    max_align_t bytes[];
} model_block;

typedef struct writer {
    const model_source *source;
    model *written;
    Onnx__GraphProto graph;
    numbering values;
    char **names; /* by place in `values`; NULL until the value is declared */
} writer;

static char **name_of(const writer *w, const motley_value *value) {
    return &w->names[place_of(&w->values, value->id)];
}

int32_t model_element_type(motley_dtype dtype) {
    for (int32_t type = 1; dtype && type <= ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16; type++)
        if (onnx_dtype(type) == dtype)
            return type;
    return 0;
}

const char *model_objection(const motley_node *node, char *text, size_t size) {
    if (strcmp(node->domain, ONNX_DOMAIN) != 0)
        return "it is not one of ONNX's own operators";
    if (node->child_count || (node->flags & MOTLEY_NODE_LATE))
        return "its shapes are known only once it has run";
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const motley_value *port =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (port && !model_element_type(port->view->dtype))
            return "it has a narrow type, which ONNX Runtime holds in another way";
    }
    const char *unknown =
        motley_node_unknown_attribute(node, LIST_ATTRIBUTES " " SINGLE_ATTRIBUTES);
    if (!unknown)
        return NULL;
    (void)snprintf(text, size, "the attribute %s is unknown", unknown);
    return text;
}

static bool is_empty(const motley_value *value, const motley_view *const *sizes) {
    return value && !(value->flags & MOTLEY_VALUE_CONSTANT) &&
           motley_view_count(sizes ? sizes[value->id] : value->view) == 0;
}

bool model_has_empty_tensor(const motley_node *node, const motley_view *const *sizes) {
    bool found = false;
    for (uint32_t i = 0; i < node->input_count; i++)
        found |= is_empty(node->inputs[i], sizes);
    for (uint32_t i = 0; i < node->output_count; i++)
        found |= is_empty(node->outputs[i], sizes);
    return found;
}

/* Zeroed, and freed with the model. The functions below return NULL or false when this fails. */
static void *take(const writer *w, size_t count, size_t size) {
    model_block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->next = w->written->blocks;
    w->written->blocks = block;
    return block->bytes;
}

#define TAKE(w, array, count) ((array) = take((w), (count), sizeof *(array)))

static char *numbered(const writer *w, const char *stem, int64_t number) {
    char *name = take(w, NAME_SIZE, 1);
    if (name)
        (void)snprintf(name, NAME_SIZE, "%.24s_%" PRId64, stem, number);
    return name;
}

/* Values */

static const motley_view *view_of(const writer *w, const motley_value *value) {
    return w->source->sizes ? w->source->sizes[value->id] : value->view;
}

/* With a `file`, the elements are left out: the session gets them as a file in memory. */
static Onnx__TensorProto *write_tensor(const writer *w, const motley_view *view, char *file) {
    struct {
        Onnx__TensorProto tensor;
        Onnx__StringStringEntryProto location, *entries[1];
    } * parts;
    if (!TAKE(w, parts, 1))
        return NULL;
    Onnx__TensorProto *tensor = &parts->tensor;
    onnx__tensor_proto__init(tensor);
    tensor->has_data_type = true;
    tensor->data_type = model_element_type(view->dtype);
    tensor->n_dims = (size_t)view->rank;
    tensor->dims = (int64_t *)view->dims;
    if (!file) {
        tensor->has_raw_data = true;
        tensor->raw_data = (ProtobufCBinaryData){motley_view_bytes(view), view->data};
        return tensor;
    }
    onnx__string_string_entry_proto__init(&parts->location);
    parts->location.key = "location";
    parts->location.value = file;
    parts->entries[0] = &parts->location;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->n_external_data = 1;
    tensor->external_data = parts->entries;
    return tensor;
}

static bool write_dimension(const writer *w, int64_t size, Onnx__TensorShapeProto__Dimension *dim) {
    onnx__tensor_shape_proto__dimension__init(dim);
    if (size >= 0) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dim->dim_value = size;
    } else if (size != MOTLEY_UNKNOWN_DIM) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        dim->dim_param = numbered(w, "size", -size);
        return dim->dim_param != NULL;
    }
    return true;
}

static Onnx__ValueInfoProto *write_type(const writer *w, const motley_value *value) {
    struct {
        Onnx__ValueInfoProto info;
        Onnx__TypeProto type;
        Onnx__TypeProto__Tensor tensor;
        Onnx__TensorShapeProto shape;
        Onnx__TensorShapeProto__Dimension dims[MOTLEY_MAX_RANK], *listed[MOTLEY_MAX_RANK];
    } * parts;
    if (!TAKE(w, parts, 1))
        return NULL;
    const motley_view *view = view_of(w, value);
    onnx__value_info_proto__init(&parts->info);
    onnx__type_proto__init(&parts->type);
    onnx__type_proto__tensor__init(&parts->tensor);
    onnx__tensor_shape_proto__init(&parts->shape);
    parts->info.name = *name_of(w, value);
    parts->info.type = &parts->type;
    parts->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    parts->type.tensor_type = &parts->tensor;
    parts->tensor.has_elem_type = true;
    parts->tensor.elem_type = model_element_type(view->dtype);
    parts->tensor.shape = view->rank < 0 ? NULL : &parts->shape;
    parts->shape.dim = parts->listed;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        parts->listed[parts->shape.n_dim++] = &parts->dims[axis];
        if (!write_dimension(w, view->dims[axis], &parts->dims[axis]))
            return NULL;
    }
    return &parts->info;
}

static void add_port(const writer *w, model_ports *ports, const motley_value *value) {
    ports->values[ports->count] = value;
    ports->names[ports->count++] = *name_of(w, value);
}

static bool is_lent(const writer *w, const motley_value *value) {
    if (!(value->flags & MOTLEY_VALUE_CONSTANT) || w->source->constants == LEND_NONE)
        return false;
    for (uint32_t i = 0; i < value->reader_count; i++)
        if (motley_node_is(value->readers[i], ONNX_DOMAIN, "Conv") ||
            motley_node_is(value->readers[i], ONNX_DOMAIN, "Gemm") ||
            motley_node_is(value->readers[i], ONNX_DOMAIN, "MatMul"))
            return true;
    return w->source->constants == LEND_ALL || motley_view_bytes(value->view) <= LARGEST_BIAS_BYTES;
}

/* For a value that the nodes read but do not make. With real sizes, what is small and the same in
 * every run becomes a constant too, as providers for fixed shapes need. */
static bool declare_source(writer *w, const motley_value *value) {
    if (!(*name_of(w, value) = numbered(w, "value", value->id)))
        return false;
    const motley_view *view = view_of(w, value);
    bool is_small = motley_view_bytes(view) <= LARGEST_INLINE_BYTES;
    bool is_known = (value->flags & MOTLEY_VALUE_CONSTANT) || (w->source->sizes && view->data);
    if (is_small ? !is_known : !is_lent(w, value)) {
        add_port(w, &w->written->inputs, value);
        return (w->graph.input[w->graph.n_input++] = write_type(w, value)) != NULL;
    }
    Onnx__TensorProto *tensor = write_tensor(w, view, is_small ? NULL : *name_of(w, value));
    if (!tensor)
        return false;
    tensor->name = *name_of(w, value);
    w->graph.initializer[w->graph.n_initializer++] = tensor;
    if (!is_small)
        add_port(w, &w->written->weights, value);
    return true;
}

static bool declare_outputs(writer *w) {
    for (uint32_t i = 0; i < w->source->output_count; i++) {
        const motley_value *value = w->source->outputs[i];
        if (!(*name_of(w, value) = numbered(w, "value", value->id)) ||
            !(w->graph.output[w->graph.n_output++] = write_type(w, value)))
            return false;
        add_port(w, &w->written->outputs, value);
    }
    return true;
}

static bool declare_inner(writer *w, const motley_value *value) {
    return (*name_of(w, value) = numbered(w, "value", value->id)) &&
           (w->graph.value_info[w->graph.n_value_info++] = write_type(w, value));
}

/* Nodes */

static bool is_list(const motley_attribute *attribute) {
    motley_node holder = MOTLEY_INIT(motley_node, .attribute_count = 1, .attributes = &attribute);
    return attribute->count != 1 || !motley_node_unknown_attribute(&holder, LIST_ATTRIBUTES);
}

static bool write_list(const writer *w, const motley_attribute *given, Onnx__AttributeProto *list) {
    if (given->kind == MOTLEY_ATTRIBUTE_INTS) {
        list->type = KIND(INTS);
        list->n_ints = given->count;
        list->ints = (int64_t *)given->ints;
        return true;
    }
    list->type = KIND(FLOATS);
    if (!TAKE(w, list->floats, given->count))
        return false;
    for (; given->floats && list->n_floats < given->count; list->n_floats++)
        list->floats[list->n_floats] = (float)given->floats[list->n_floats];
    return true;
}

static Onnx__AttributeProto *write_attribute(const writer *w, const motley_attribute *given) {
    Onnx__AttributeProto *attribute;
    if (!TAKE(w, attribute, 1))
        return NULL;
    onnx__attribute_proto__init(attribute);
    attribute->name = (char *)given->name;
    attribute->has_type = true;
    if (is_list(given))
        return write_list(w, given, attribute) ? attribute : NULL;
    switch (given->kind) {
    case MOTLEY_ATTRIBUTE_INTS:
        attribute->type = KIND(INT);
        attribute->has_i = true;
        attribute->i = given->ints[0];
        return attribute;
    case MOTLEY_ATTRIBUTE_FLOATS:
        attribute->type = KIND(FLOAT);
        attribute->has_f = true;
        attribute->f = (float)given->floats[0];
        return attribute;
    case MOTLEY_ATTRIBUTE_TEXTS:
        attribute->type = KIND(STRING);
        attribute->has_s = true;
        attribute->s = (ProtobufCBinaryData){strlen(given->texts[0]), (uint8_t *)given->texts[0]};
        return attribute;
    default:
        attribute->type = KIND(TENSOR);
        attribute->t = write_tensor(w, given->tensor, NULL);
        return attribute->t ? attribute : NULL;
    }
}

/* Nothing need compute the elements of CastLike's second input, so it cannot be an input here. */
static bool turn_into_cast(const writer *w, const motley_node *given, Onnx__NodeProto *node) {
    int64_t type = model_element_type(given->outputs[0]->view->dtype);
    motley_attribute to = MOTLEY_INIT(motley_attribute, .kind = MOTLEY_ATTRIBUTE_INTS, .name = "to",
                                      .count = 1, .ints = &type);
    node->op_type = "Cast";
    node->n_input = 1;
    return (node->attribute[node->n_attribute++] = write_attribute(w, &to)) != NULL;
}

static bool name_values(writer *w, const motley_value *const *values, size_t count, char **names,
                        bool (*declare)(writer *w, const motley_value *value)) {
    for (size_t i = 0; i < count; i++) {
        if (values[i] && !*name_of(w, values[i]) && !declare(w, values[i]))
            return false;
        names[i] = values[i] ? *name_of(w, values[i]) : "";
    }
    return true;
}

static bool write_node(writer *w, const motley_node *given) {
    Onnx__NodeProto *node;
    if (!TAKE(w, node, 1))
        return false;
    onnx__node_proto__init(node);
    w->graph.node[w->graph.n_node++] = node;
    node->op_type = (char *)given->op;
    node->n_input = given->input_count;
    node->n_output = given->output_count;
    if (!(node->name = numbered(w, given->op, given->id)) || !TAKE(w, node->input, node->n_input) ||
        !TAKE(w, node->output, node->n_output) ||
        !TAKE(w, node->attribute, (size_t)given->attribute_count + 1))
        return false;
    for (uint32_t i = 0; i < given->attribute_count; i++)
        if (!(node->attribute[node->n_attribute++] = write_attribute(w, given->attributes[i])))
            return false;
    if (strcmp(given->op, "CastLike") == 0 && !turn_into_cast(w, given, node))
        return false;
    return name_values(w, given->inputs, node->n_input, node->input, declare_source) &&
           name_values(w, given->outputs, node->n_output, node->output, declare_inner);
}

/* The model */

static bool make_room(writer *w) {
    const model_source *source = w->source;
    size_t most = 0;
    for (uint32_t i = 0; i < source->node_count; i++)
        most += (size_t)source->nodes[i]->input_count + source->nodes[i]->output_count;
    model_ports *ports[] = {&w->written->inputs, &w->written->outputs, &w->written->weights};
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        if (!TAKE(w, ports[i]->values, most) || !TAKE(w, ports[i]->names, most))
            return false;
    return numbering_of_values(&w->values, source->nodes, source->node_count) &&
           TAKE(w, w->names, w->values.length) && TAKE(w, w->graph.node, source->node_count) &&
           TAKE(w, w->graph.input, most) && TAKE(w, w->graph.output, most) &&
           TAKE(w, w->graph.value_info, most) && TAKE(w, w->graph.initializer, most);
}

static bool pack(writer *w) {
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT, *opsets = &opset;
    opset.domain = "";
    opset.has_version = true;
    opset.version = w->source->nodes[0]->version;
    Onnx__ModelProto message = ONNX__MODEL_PROTO__INIT;
    message.has_ir_version = true;
    message.ir_version = IR_VERSION;
    message.producer_name = "motley";
    message.n_opset_import = 1;
    message.opset_import = &opsets;
    message.graph = &w->graph;
    w->graph.name = "region";
    if (!TAKE(w, w->written->bytes, onnx__model_proto__get_packed_size(&message)))
        return false;
    w->written->size = onnx__model_proto__pack(&message, w->written->bytes);
    return true;
}

motley_status model_write(const model_source *source, model *out_model, motley_error *error) {
    *out_model = (model){0};
    writer w = {.source = source, .written = out_model, .graph = ONNX__GRAPH_PROTO__INIT};
    bool is_written = make_room(&w) && declare_outputs(&w);
    for (uint32_t i = 0; is_written && i < source->node_count; i++)
        is_written = write_node(&w, source->nodes[i]);
    numbering_free(&w.values);
    if (is_written && pack(&w))
        return MOTLEY_OK;
    model_free(out_model);
    return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "ort: out of memory");
}

void model_free(model *written) {
    while (written->blocks) {
        model_block *block = written->blocks;
        written->blocks = block->next;
        free(block);
    }
    *written = (model){0};
}

bool model_equals(const model *a, const model *b) {
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
