/* Graphs, loaded from a file or built node by node. One thread builds a graph; once finished it
 * never changes, and any thread may use it. The building calls copy what they are given. */
#ifndef MOTLEY_GRAPH_H
#define MOTLEY_GRAPH_H

#include <motley/node.h>
#include <motley/tensor.h>

typedef struct motley_graph motley_graph;

enum {
    /* Copies weights that would be mapped, so that the model's files may change after the load. */
    MOTLEY_LOAD_COPY = 1 << 0,
    /* Keeps large weights that cannot be mapped, and those that folding makes, in nameless files of
     * $TMPDIR or /var/tmp, where there is room. A program that runs only a part of the model then
     * needs no memory for the rest. */
    MOTLEY_LOAD_SPILL = 1 << 1
};

typedef struct motley_load_options {
    uint32_t struct_size;
    uint32_t override_count;
    /* Inputs that the caller will supply although the model has a default for them. All other
     * defaults become constants. A name without a default is ignored. */
    const char *const *overrides;
    uint32_t flags;
    uint32_t reserved;
} motley_load_options;

/* A value with no flag is the output of some node. */
typedef struct motley_value_desc {
    uint32_t struct_size;
    uint32_t flags; /* MOTLEY_VALUE_INPUT, _CONSTANT (perhaps with _OVERRIDABLE) or _CAPTURE */
    const char *name;
    /* An input's type and shape, with MOTLEY_UNKNOWN_DIM for each free dimension. For a node's
     * output it is optional, and used only where the node's operator is unsupported. */
    const motley_view *view;
    const char *const *dim_names; /* one per dimension of `view`; may be or hold NULL */
    motley_tensor *constant;      /* dense; retained, and not to be written from now on */
    const char *unsupported;      /* why Motley cannot hold this value, such as "a sequence" */
    uint32_t outer;               /* for a capture, the id in the enclosing graph */
    uint32_t reserved;
} motley_value_desc;

typedef struct motley_node_desc {
    uint32_t struct_size;
    int32_t version;
    const char *name;
    const char *domain;
    const char *op;
    uint32_t input_count;
    uint32_t output_count;
    const uint32_t *inputs; /* value ids; MOTLEY_NONE leaves out an optional one */
    const uint32_t *outputs;
    uint32_t attribute_count;
    uint32_t child_count;
    const motley_attribute *const *attributes;
    /* Unfinished graphs, each given to one node only. The node retains and finishes them. */
    motley_graph *const *children;
    const char *unsupported; /* why the node cannot run, if its reader already knows */
    const char *device;      /* gets the node if it is allowed and claims it; NULL leaves it open */
} motley_node_desc;

/* Reads a model with the front end that recognises it, and finishes it. `options` may be NULL.
 * Unsupported nodes do not fail the load: motley_graph_check lists them. The caller releases the
 * graph. Any thread. */
MOTLEY_API motley_status motley_graph_load(motley_runtime *runtime, const char *path,
                                           const motley_load_options *options,
                                           motley_graph **out_graph, motley_error *error);

/* An empty graph, which the caller releases. `name` starts its error messages. Any thread. */
MOTLEY_API motley_status motley_graph_create(motley_runtime *runtime, const char *name,
                                             motley_graph **out_graph, motley_error *error);

/* Ids count from 0, and inputs keep their order. On the thread that builds. */
MOTLEY_API motley_status motley_graph_add_value(motley_graph *graph, const motley_value_desc *desc,
                                                uint32_t *out_id, motley_error *error);

/* Nodes may come in any order. On the thread that builds. */
MOTLEY_API motley_status motley_graph_add_node(motley_graph *graph, const motley_node_desc *desc,
                                               motley_error *error);

/* Outputs keep the order in which they are added. On the thread that builds. */
MOTLEY_API motley_status motley_graph_add_output(motley_graph *graph, uint32_t id,
                                                 motley_error *error);

/* Adds a fact about the model, which changes no result. On the thread that builds. */
MOTLEY_API motley_status motley_graph_add_attribute(motley_graph *graph,
                                                    const motley_attribute *attribute,
                                                    motley_error *error);

/* Orders the nodes, infers shapes and folds constants. After a failure the graph can only be
 * released. On the thread that builds. */
MOTLEY_API motley_status motley_graph_finish(motley_graph *graph, motley_error *error);

/* NULL until the graph is finished. The graph owns the result. Any thread. */
MOTLEY_API const motley_graph_info *motley_graph_describe(const motley_graph *graph);

/* Whether a finished graph may be run on rows in any grouping. MOTLEY_OK means that it is proven:
 * axis 0 of every input is free, and when all inputs have the same length there, so do all
 * outputs, and row I of each depends on nothing but row I of the inputs. Results may still differ
 * by rounding, and no axis may be longer than 10^9. Otherwise MOTLEY_UNSUPPORTED names the input,
 * output or node that prevents it. Any thread. */
MOTLEY_API motley_status motley_graph_check_rows(motley_graph *graph, motley_error *error);

/* Adds a reference, which the caller releases, and returns `graph`. Any thread. */
MOTLEY_API motley_graph *motley_graph_retain(motley_graph *graph);

/* Drops the caller's reference; NULL is ignored. Plans hold their own. Any thread. */
MOTLEY_API void motley_graph_release(motley_graph *graph);

#endif
