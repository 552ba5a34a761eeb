/* A chain is a set of connected nodes that are cut alike, so that each piece of hardware runs them
 * all on its own share of the data. chains.c finds them, shares.c prices them, and rewrite.c makes
 * the new graph. */
#ifndef PLUGINS_TRANSFORM_SPLIT_H
#define PLUGINS_TRANSFORM_SPLIT_H

#include "support/errors.h"

#include <motley/frontend.h>
#include <motley/transform.h>
#include <stdbool.h>

enum { MAX_SHARES = 64 };

typedef struct chain_share {
    uint32_t hardware;
    uint32_t device; /* the one on that hardware that gets all that it claims */
    int64_t units;
} chain_share;

typedef struct cut_chain {
    int64_t units; /* this divides the length of every cut axis */
    uint32_t share_count;
    chain_share shares[MAX_SHARES];
    double whole_seconds, split_seconds;
} cut_chain;

typedef struct node_state {
    cut_chain *chain; /* NULL while the node is whole; else `cut` says how it is cut */
    motley_cut cut;
    bool owns_chain;
    uint32_t tried_axes;             /* as bits */
    uint8_t misses[MOTLEY_MAX_RANK]; /* to join a chain, by the axis along which an input was cut */
    double group_part;               /* of its group's time */
} node_state;

/* One call of the transform. */
typedef struct splitter {
    const motley_host *host;
    motley_graph *graph;
    const motley_graph_info *info;
    const motley_group *const *groups;
    const motley_view *const *input_shapes; /* NULL keeps the inputs as they are */
    node_state *nodes;                      /* by id */
} splitter;

/* The nodes of a chain, while it is weighed. */
typedef struct node_list {
    const motley_node **items;
    uint32_t count;
} node_list;

/* Whether an input of a cut node is made in the very pieces that the node reads. */
static inline bool stays_in_pieces(const splitter *self, const motley_node *node, uint32_t index) {
    const motley_node *producer = node->inputs[index]->producer;
    const node_state *reader = &self->nodes[node->id];
    return producer && reader->chain && self->nodes[producer->id].chain == reader->chain &&
           self->nodes[producer->id].cut.axis == reader->cut.input_axes[index];
}

/* chains.c. Cuts the nodes of each chain that saves `min_gain` of its time, and counts those. */
motley_status chains_find(const splitter *self, double min_gain, uint32_t *out_count,
                          motley_error *error);

/* shares.c */
/* Gives a chain an empty share for each hardware that claims the node. */
void shares_begin(cut_chain *chain, const motley_group *group);
/* The device that would run a share of the group; NULL if its hardware has none. */
const motley_choice *share_choice(const chain_share *share, const motley_group *group);
/* Deals out the units, drops the shares that get none, and estimates both times. */
void shares_settle(const splitter *self, cut_chain *chain, const node_list *members);

/* rewrite.c */
motley_status rewrite_graph(const splitter *self, motley_graph **out_graph, motley_error *error);

#endif
