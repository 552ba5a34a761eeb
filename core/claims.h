/* From the devices' offers to one device for each node. All of it lives in a scratch arena. */
#ifndef CORE_CLAIMS_H
#define CORE_CLAIMS_H

#include "graph.h"
#include "heap.h"

/* Which devices a plan may use: the caller's lists of names, or else the runtime's. */
typedef struct device_filter {
    const char *allowed, *preferred;
} device_filter;

/* Nodes that go to one device together. */
typedef struct node_group {
    motley_group shown;       /* first: this is what the policy gets */
    LIST(graph_node *) nodes; /* in the graph's order */
    /* What each device offered; none for a control node, or one that nothing runs. The first ones
     * are the most preferred, and the policy has those as its choices. */
    LIST(motley_choice) offers;
    LIST(const motley_choice *) choices;
    bool is_pinned;          /* to the device that its nodes ask for */
    const device *device;    /* once placed; NULL for a control node */
    uint32_t index;          /* for the policy */
    uint32_t inputs_missing; /* while the groups are ordered */
    heap_node turn;
} node_group;

typedef struct claims {
    arena *memory;
    const motley_graph *graph;
    bool spans_hardware;                /* the devices that are allowed */
    LIST(struct device_claims *) asked; /* preferred devices first */
    node_group **group_of;              /* by node id; NULL for a node with no step in a run */
    LIST(node_group *) groups;
    uint64_t model; /* the graph's signature; 0 if there are no rivals to compare on it */
    double *paces;  /* by device: what its estimates are multiplied by, against its rivals' */
} claims;

/* claims.c */
motley_status filter_read(const motley_runtime *runtime, const motley_plan_options *options,
                          device_filter *out_filter, motley_error *error);
bool filter_spans_hardware(const motley_runtime *runtime, const device_filter *filter);
/* An offer as a policy sees it: taking `seconds`, with the link, the power and the price. */
motley_choice choice_price(const motley_runtime *runtime, const motley_choice *offered,
                           double seconds, bool is_tile);
motley_status claims_gather(arena *memory, const motley_graph *graph, const device_filter *filter,
                            claims *out_claims, motley_error *error);
/* Why the node cannot run, or NULL if it can. */
const char *claims_refusal(const claims *gathered, const graph_node *node, char *text, size_t size);

/* check.c. Fails, as motley_graph_check does, if this graph has a node that cannot run. */
motley_status claims_check(const claims *gathered, const device_filter *filter,
                           motley_error *error);

/* place.c. Asks the policy, and puts the groups in the order in which they will run: stage by
 * stage, and staying on one device for as long as it has work that is ready. */
motley_status claims_place(claims *gathered, motley_error *error);

#endif
