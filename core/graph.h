/* The inside of a graph. Finishing it settles when each node runs:
 *
 *   folded   at once, since all that it reads is constant
 *   bound    when sizes are bound, since it is arithmetic on shapes
 *   placed   in a run, on a device; or as its front end steers, if it has children
 *
 * and cuts the graph into stages. Within a stage every shape follows from what is known on entry,
 * so one binding serves the whole stage. Most models have one. */
#ifndef CORE_GRAPH_H
#define CORE_GRAPH_H

#include "runtime.h"

typedef struct graph_node graph_node;

typedef struct graph_value {
    motley_value info; /* first: this is what plugins get */
    motley_view view;
    graph_node *producer;
    LIST(const motley_node *) readers;
    motley_tensor *constant;
    const char *unsupported;
    uint32_t outer;
    /* While the graph is finished: */
    const int64_t *symbols; /* with `view.data`, the elements that the front end tracks */
    uint32_t unfolded_uses;
    bool is_wanted_folded, is_wanted_unfolded; /* by some reader */
    bool shape_needed, elements_needed, needed_at_bind;
} graph_value;

/* One thing that a node takes: an input, or what a child captures. */
typedef struct node_use {
    graph_value *value;
    bool shape_only;
    bool shaping; /* its elements decide the shape of an output */
} node_use;

struct graph_node {
    motley_node info; /* first: this is what plugins get */
    motley_graph **children;
    LIST(node_use) uses;
    const plugin *frontend;
    motley_traits traits;
    const char *unsupported;
    bool is_blocked;  /* by an unsupported node before it, which left a type unknown */
    bool is_inferred; /* when sizes are bound, even if only its shapes are needed */
    bool from_shapes; /* all that it reads follows from shapes and constants */
    bool is_small;
    uint32_t stage;
};

typedef enum graph_state { GRAPH_OPEN, GRAPH_CLOSED, GRAPH_FINISHED } graph_state;

struct motley_graph {
    atomic_uint references;
    motley_runtime *runtime;
    arena memory;
    graph_state state;
    bool spills; /* it was loaded with MOTLEY_LOAD_SPILL */
    motley_graph_info info;
    const char *problem; /* why `info.status` is not MOTLEY_OK */
    LIST(graph_value *) values;
    LIST(graph_node *) nodes;
    LIST(const motley_value *) inputs;
    LIST(const motley_value *) outputs;
    LIST(graph_value *) captures;
    LIST(const motley_attribute *) attributes; /* of the graph itself */
    LIST(motley_tensor *) attribute_tensors;
    uint32_t depth; /* of the children below it */
    uint32_t widest_inputs, widest_outputs;
    uint32_t stage_count;
    uint64_t symbol_limit; /* every symbol in it is above minus this */
};

static inline graph_value *value_of(const motley_value *shown) {
    return (graph_value *)shown;
}

static inline graph_node *node_of(const motley_node *shown) {
    return (graph_node *)shown;
}

static inline bool node_is_placed(const graph_node *node) {
    return !(node->info.flags &
             (MOTLEY_NODE_FOLDED | MOTLEY_NODE_BOUND | MOTLEY_NODE_CONTROL | MOTLEY_NODE_UNUSED));
}

/* Whether it has a step in a run. */
static inline bool node_runs(const graph_node *node) {
    return !(node->info.flags & (MOTLEY_NODE_FOLDED | MOTLEY_NODE_BOUND | MOTLEY_NODE_UNUSED));
}

/* One number for the size of a node's work. A byte takes about as long as four operations. */
static inline double node_work(const motley_node *node, double flops, double bytes) {
    return node->flags & MOTLEY_NODE_VIEW ? 1 : 1 + flops + 4 * bytes;
}

/* Visits the outputs that are not left out. */
#define FOR_EACH_OUTPUT(output, node)                                                              \
    for (uint32_t output##_index = 0; output##_index < (node)->info.output_count;                  \
         output##_index++)                                                                         \
        for (graph_value * (output) = value_of((node)->info.outputs[output##_index]); (output);    \
             (output) = NULL)

#define FOR_EACH_USE(use, node)                                                                    \
    for (const node_use *(use) = (node)->uses.items;                                               \
         (use) && (use) < (node)->uses.items + (node)->uses.count; (use)++)

/* order.c. Checks that everything read has a source, and sorts the nodes. */
motley_status graph_sort(motley_graph *graph, motley_error *error);

/* timing.c. Marks the nodes that no output depends on. */
void graph_mark_unused(motley_graph *graph);
/* Marks the bound nodes, numbers the stages and lists each value's readers. */
motley_status graph_settle_timing(motley_graph *graph, motley_error *error);

#endif
