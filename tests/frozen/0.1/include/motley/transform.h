/* The "transform/1" interface: graph to graph. When a plan is made, the core offers the graph to
 * each transform in turn, and plans what the last one gives. */
#ifndef MOTLEY_TRANSFORM_H
#define MOTLEY_TRANSFORM_H

#include <motley/policy.h>

#define MOTLEY_TRANSFORM_INTERFACE "transform/1"

/* Valid during `apply`. */
typedef struct motley_transform_request {
    uint32_t struct_size;
    uint32_t reserved;
    motley_graph *graph; /* finished */
    /* By node id: the allowed devices that claim the node, with their estimates. NULL for a node
     * that is not placed. Nodes that run only together share a group. */
    const motley_group *const *groups;
    /* NULL, or the shape that each input has in every run. A transform that fixes the inputs to
     * these is then offered its own graph, without them, so that it sees estimates at real sizes.
     */
    const motley_view *const *input_shapes;
} motley_transform_request;

enum {
    /* It gains only by using several pieces of hardware. A plan for one then does without it, and
     * without the round of claims that each request costs. */
    MOTLEY_TRANSFORM_ACROSS_HARDWARE = 1 << 0
};

typedef struct motley_transform {
    uint32_t struct_size;
    uint32_t flags;

    /* Gives a finished graph with the same inputs, outputs and results, which the core releases;
     * or leaves `*out_graph` NULL if it has nothing to gain. Any thread may call it. */
    motley_status (*apply)(void *instance, const motley_transform_request *request,
                           motley_graph **out_graph, motley_error *error);
} motley_transform;

#endif
