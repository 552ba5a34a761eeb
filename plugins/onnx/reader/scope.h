/* One graph while it is read: the ids of its values by name, and the graphs around it. */
#ifndef PLUGINS_ONNX_SCOPE_H
#define PLUGINS_ONNX_SCOPE_H

#include "document.h"
#include "names.h"

enum { MAX_NESTING = 32 }; /* of subgraphs and calls together */

/* In `ids`, an input of a function that its caller does not give. */
#define LEFT_OUT (MOTLEY_NONE - 1)

typedef struct function_library {
    name_table indices; /* into the model's functions */
    size_t inlined;     /* nodes so far */
} function_library;

typedef struct function_call {
    const Onnx__NodeProto *node; /* its attributes refer to no others */
    const Onnx__FunctionProto *function;
    const struct function_call *caller;
    const char *prefix; /* of the names that the body's nodes and values get in the graph */
} function_call;

/* The body of a function has a scope too, with its caller's graph and no `outer`. */
typedef struct graph_scope {
    onnx_document *document;
    const name_table *opsets; /* the model's or the function's, by domain */
    function_library *functions;
    const function_call *call; /* NULL outside functions */
    struct graph_scope *outer;
    uint32_t depth;
    motley_graph *graph;
    name_table ids;
    name_table constants; /* those of `ids` that are */
} graph_scope;

/* values.c. Each of these adds a value to the graph, and refuses a name that it has already. */

/* `declared` may be NULL. */
motley_status scope_add_result(graph_scope *scope, const char *name,
                               const Onnx__ValueInfoProto *declared);
motley_status scope_add_input(graph_scope *scope, const Onnx__ValueInfoProto *declared);

/* Takes the outcome of a call such as read_tensor: it releases `tensor`, and after
 * MOTLEY_UNSUPPORTED adds a value that says why there is none. It may replace another constant. */
motley_status scope_add_constant(graph_scope *scope, const char *name, uint32_t flags,
                                 motley_status outcome, motley_tensor *tensor);

/* What the graph is to call a node or a value. NULL when there is no memory. */
const char *scope_full_name(const graph_scope *scope, const char *name);

/* Gives MOTLEY_NONE for a name that no graph has, and may give LEFT_OUT. A value of an outer graph
 * is captured by each graph on the way. */
motley_status scope_find(graph_scope *scope, const char *name, uint32_t *out_id);

/* node.c */

const char *canonical_domain(const char *domain);
bool is_standard(const Onnx__NodeProto *node, const char *op);

/* Whether the node is a Constant, which becomes a value and no node. */
bool is_constant_node(const graph_scope *scope, const Onnx__NodeProto *node);
motley_status read_constant_node(graph_scope *scope, const Onnx__NodeProto *written);

/* All but the Constants. The scope has all of its own values by now. */
motley_status read_nodes(graph_scope *scope, Onnx__NodeProto *const *nodes, size_t count);

/* expand.c. Adds the node, or the nodes that it stands for. */
motley_status add_or_expand(graph_scope *scope, motley_node_desc *desc);

/* weights.c. Changes nodes of the message. The initializers among `inputs` do not count. */
motley_status keep_weights_quantised(onnx_document *document, const Onnx__GraphProto *message,
                                     const name_table *inputs);

/* function.c */

motley_status index_functions(onnx_document *document, function_library *library);

/* Gives NULL if the node calls none. */
motley_status find_function(const graph_scope *scope, const Onnx__NodeProto *node,
                            const Onnx__FunctionProto **out_function);

/* A copy of the node, in which the attributes that refer to a function's have their values, or are
 * gone if they have none. */
motley_status resolve_attributes(const graph_scope *scope, const Onnx__NodeProto *node,
                                 Onnx__NodeProto *out_node);

/* Counts so many more nodes, and holds all calls together to a limit. */
motley_status check_inlined(const graph_scope *scope, size_t nodes);

/* `ports` has the node's inputs and outputs. */
motley_status read_call(graph_scope *caller, const Onnx__NodeProto *node,
                        const Onnx__FunctionProto *function, const motley_node_desc *ports);

/* graph.c */

motley_status read_opsets(Onnx__OperatorSetIdProto *const *imports, size_t count,
                          name_table *opsets, motley_error *error);

/* The caller releases `*out_graph`, even after a failure. */
motley_status read_subgraph(graph_scope *outer, const char *name, const Onnx__GraphProto *message,
                            motley_graph **out_graph);

/* metadata.c */
motley_status read_metadata(onnx_document *document, motley_graph *graph);

#endif
