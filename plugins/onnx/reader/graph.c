/* ModelProto and GraphProto. A graph's values are all added before its nodes, so the nodes may
 * come in any order. */
#include "scope.h"

/* What a GraphProto says of its names, apart from defining them. */
typedef struct graph_lists {
    name_table declared; /* index into `value_info`, and on from there into `output` */
    name_table inputs;   /* an input_role */
} graph_lists;

typedef enum { INPUT_PLAIN, INPUT_DEFAULTED, INPUT_OVERRIDDEN } input_role;

static const Onnx__ValueInfoProto *declaration_at(const Onnx__GraphProto *message, size_t index) {
    if (index == MOTLEY_NONE)
        return NULL;
    return index < message->n_value_info ? message->value_info[index]
                                         : message->output[index - message->n_value_info];
}

/* The dense initializers come first, then the sparse ones. */
static size_t initializer_count(const Onnx__GraphProto *message) {
    return message->n_initializer + message->n_sparse_initializer;
}

static const char *initializer_name(const Onnx__GraphProto *message, size_t index) {
    const Onnx__TensorProto *tensor =
        index < message->n_initializer
            ? message->initializer[index]
            : message->sparse_initializer[index - message->n_initializer]->values;
    return tensor ? text_or_empty(tensor->name) : "";
}

static motley_status promote(name_table *inputs, const char *name, input_role from, input_role to,
                             motley_error *error) {
    return names_find(inputs, name) == from ? names_put(inputs, name, to, error) : MOTLEY_OK;
}

static motley_status index_lists(const Onnx__GraphProto *message,
                                 const motley_load_options *options, graph_lists *lists,
                                 motley_error *error) {
    for (uint32_t i = 0; i < message->n_value_info + message->n_output; i++)
        MOTLEY_TRY(
            names_put(&lists->declared, text_or_empty(declaration_at(message, i)->name), i, error));
    for (size_t i = 0; i < message->n_input; i++)
        MOTLEY_TRY(
            names_put(&lists->inputs, text_or_empty(message->input[i]->name), INPUT_PLAIN, error));
    for (size_t i = 0; i < initializer_count(message); i++)
        MOTLEY_TRY(promote(&lists->inputs, initializer_name(message, i), INPUT_PLAIN,
                           INPUT_DEFAULTED, error));
    for (uint32_t i = 0; options && i < options->override_count; i++)
        MOTLEY_TRY(promote(&lists->inputs, options->overrides[i], INPUT_DEFAULTED, INPUT_OVERRIDDEN,
                           error));
    return MOTLEY_OK;
}

static motley_status add_initializer(graph_scope *scope, const Onnx__GraphProto *message,
                                     const graph_lists *lists, size_t index) {
    const char *name = initializer_name(message, index);
    uint32_t role = names_find(&lists->inputs, name);
    if (role == INPUT_OVERRIDDEN)
        return MOTLEY_OK;
    motley_tensor *tensor = NULL;
    motley_status outcome =
        index < message->n_initializer
            ? read_tensor(scope->document, message->initializer[index], &tensor)
            : read_sparse_tensor(scope->document,
                                 message->sparse_initializer[index - message->n_initializer],
                                 &tensor);
    bool overridable = role == INPUT_DEFAULTED && !scope->outer;
    return scope_add_constant(scope, name, overridable ? MOTLEY_VALUE_OVERRIDABLE : 0, outcome,
                              tensor);
}

static motley_status add_results(graph_scope *scope, const Onnx__GraphProto *message,
                                 const graph_lists *lists, const Onnx__NodeProto *node) {
    if (is_constant_node(scope, node))
        return read_constant_node(scope, node);
    for (size_t i = 0; i < node->n_output; i++) {
        const char *name = node->output[i];
        if (*name)
            MOTLEY_TRY(scope_add_result(
                scope, name, declaration_at(message, names_find(&lists->declared, name))));
    }
    return MOTLEY_OK;
}

static motley_status add_values(graph_scope *scope, const Onnx__GraphProto *message,
                                const graph_lists *lists) {
    for (size_t i = 0; i < message->n_input; i++)
        if (names_find(&lists->inputs, text_or_empty(message->input[i]->name)) != INPUT_DEFAULTED)
            MOTLEY_TRY(scope_add_input(scope, message->input[i]));
    for (size_t i = 0; i < initializer_count(message); i++)
        MOTLEY_TRY(add_initializer(scope, message, lists, i));
    for (size_t i = 0; i < message->n_node; i++)
        MOTLEY_TRY(add_results(scope, message, lists, message->node[i]));
    return MOTLEY_OK;
}

static motley_status add_nodes_and_outputs(graph_scope *scope, const Onnx__GraphProto *message) {
    onnx_document *document = scope->document;
    MOTLEY_TRY(read_nodes(scope, message->node, message->n_node));
    for (size_t i = 0; i < message->n_output; i++) {
        const char *name = text_or_empty(message->output[i]->name);
        uint32_t id;
        MOTLEY_TRY(scope_find(scope, name, &id));
        if (id == MOTLEY_NONE || id == LEFT_OUT)
            return MALFORMED(document, "nothing defines the output \"%.200s\"", name);
        MOTLEY_TRY(document->host->api->graph_add_output(scope->graph, id, &document->error));
    }
    return MOTLEY_OK;
}

/* `options` is NULL for a subgraph. */
static motley_status read_graph(graph_scope *scope, const Onnx__GraphProto *message,
                                const motley_load_options *options) {
    graph_lists lists = {0};
    motley_status status = index_lists(message, options, &lists, &scope->document->error);
    const motley_host *host = scope->document->host;
    if (status == MOTLEY_OK && !scope->call && !host->setting_int(host, "expand_weights"))
        status = keep_weights_quantised(scope->document, message, &lists.inputs);
    if (status == MOTLEY_OK)
        status = add_values(scope, message, &lists);
    names_free(&lists.declared);
    names_free(&lists.inputs);
    if (status == MOTLEY_OK)
        status = add_nodes_and_outputs(scope, message);
    names_free(&scope->ids);
    names_free(&scope->constants);
    return status;
}

motley_status read_subgraph(graph_scope *outer, const char *name, const Onnx__GraphProto *message,
                            motley_graph **out_graph) {
    onnx_document *document = outer->document;
    const motley_host *host = document->host;
    if (outer->depth == MAX_NESTING)
        return MOTLEY_FAIL(&document->error, MOTLEY_LIMIT, "subgraphs are nested more than %d deep",
                           MAX_NESTING);
    MOTLEY_TRY(host->api->graph_create(host->runtime, name, out_graph, &document->error));
    graph_scope scope = {.document = document,
                         .opsets = outer->opsets,
                         .functions = outer->functions,
                         .call = outer->call,
                         .outer = outer,
                         .depth = outer->depth + 1,
                         .graph = *out_graph};
    return read_graph(&scope, message, NULL);
}

/* Of several imports of one domain, the highest holds. */
motley_status read_opsets(Onnx__OperatorSetIdProto *const *imports, size_t count,
                          name_table *opsets, motley_error *error) {
    for (size_t i = 0; i < count; i++) {
        const char *domain = canonical_domain(imports[i]->domain);
        int64_t stated = imports[i]->version;
        uint32_t version = stated < 0 ? 0 : stated > INT32_MAX ? INT32_MAX : (uint32_t)stated;
        uint32_t earlier = names_find(opsets, domain);
        if (earlier == MOTLEY_NONE || earlier < version)
            MOTLEY_TRY(names_put(opsets, domain, version, error));
    }
    return MOTLEY_OK;
}

static motley_status read_model(onnx_document *document, const motley_load_options *options,
                                motley_graph *graph) {
    const Onnx__ModelProto *model = document->message;
    name_table opsets = {0};
    function_library functions = {0};
    graph_scope scope = {
        .document = document, .opsets = &opsets, .functions = &functions, .graph = graph};
    motley_status status =
        model->n_opset_import == 0 && (model->ir_version == 1 || model->ir_version == 2)
            ? names_put(&opsets, ONNX_DOMAIN, 1, &document->error)
            : read_opsets(model->opset_import, model->n_opset_import, &opsets, &document->error);
    if (status == MOTLEY_OK && names_find(&opsets, MOTLEY_DOMAIN) == MOTLEY_NONE)
        status = names_put(&opsets, MOTLEY_DOMAIN, 1, &document->error);
    if (status == MOTLEY_OK)
        status = index_functions(document, &functions);
    if (status == MOTLEY_OK)
        status = read_graph(&scope, model->graph, options);
    if (status == MOTLEY_OK)
        status = read_metadata(document, graph);
    names_free(&functions.indices);
    names_free(&opsets);
    return status;
}

static bool has_graph(const void *message) {
    return ((const Onnx__ModelProto *)message)->graph != NULL;
}

motley_status onnx_load_graph(void *instance, const char *path, const motley_load_options *options,
                              motley_graph *graph, motley_error *error) {
    static const document_kind kind = {"model", &onnx__model_proto__descriptor, has_graph};
    onnx_document document = {.host = instance,
                              .path = path,
                              .maps_external = !(options->flags & MOTLEY_LOAD_COPY),
                              .heap.spills = options->flags & MOTLEY_LOAD_SPILL};
    motley_status status = document_open(&document, &kind);
    if (status == MOTLEY_OK)
        status = read_model(&document, options, graph);
    return document_close(&document, status, error);
}
