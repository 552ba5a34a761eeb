/* Where each node of a graph runs, and in which pieces. Every rank works out the same layout.
 *
 * A run goes through phases, each on one stage: forward through the stages, and with gradients back
 * again. Within a phase, a node's level rises with each message among the parts that it waits for.
 * The nodes of one phase and level are a segment. */
#ifndef LIB_MESH_LAYOUT_H
#define LIB_MESH_LAYOUT_H

#include "internal.h"
#include "program.h"

typedef struct node_place {
    bool is_needed;
    bool is_forward;   /* all are, but those that only gradients need */
    bool follows_data; /* and not the weights alone */
    uint32_t phase, level;
    motley_cut how; /* its axis is MOTLEY_UNCUT if every part runs all of it */
    int64_t units;
} node_place;

typedef struct mesh_layout {
    const mesh *ranks;
    const mesh_work *work;
    const motley_graph_info *info;
    uint32_t stages, parts;
    bool finds_homes;
    node_place *nodes; /* by id */
    mesh_cut *cuts;    /* by id: the form in which a value is made or kept */
    mesh_home **homes; /* by id; NULL but for the weights among the inputs */
    int32_t *axes;     /* of all nodes' `how` */
} mesh_layout;

/* The caller frees it, also after a failure. */
motley_status layout_make(mesh_layout *self, const mesh *ranks, const mesh_work *work,
                          const uint32_t sizes[MESH_AXES], bool finds_homes, motley_error *error);
void layout_free(mesh_layout *self);

motley_status stages_assign(mesh_layout *self, motley_error *error);
motley_status cuts_assign(mesh_layout *self, motley_error *error);

#define FOR_EACH_NEEDED(node, layout)                                                              \
    for (const motley_node *const *node##_at = (layout)->info->nodes, *node; /* NOLINT */          \
         node##_at < (layout)->info->nodes + (layout)->info->node_count && ((node) = *node##_at);  \
         node##_at++)                                                                              \
        if ((layout)->nodes[(node)->id].is_needed)

static inline bool is_constant(const motley_value *value) {
    return value->flags & MOTLEY_VALUE_CONSTANT;
}

static inline bool is_weight(const mesh_layout *self, const motley_value *value) {
    return value && (is_constant(value) || self->homes[value->id]);
}

/* The place of the node that makes a value during a run, or NULL. */
static inline node_place *maker_of(const mesh_layout *self, const motley_value *value) {
    return value && !is_constant(value) && value->producer ? &self->nodes[value->producer->id]
                                                           : NULL;
}

static inline uint32_t stage_of(const mesh_layout *self, uint32_t phase) {
    return phase < self->stages ? phase : 2 * self->stages - 1 - phase;
}

/* The form in which a node reads an input. */
static inline mesh_cut cut_read(const node_place *place, uint32_t input) {
    return place->how.axis == MOTLEY_UNCUT || place->how.input_axes[input] == MOTLEY_UNCUT
               ? MESH_WHOLE
               : (mesh_cut){place->how.input_axes[input], place->units};
}

static inline bool same_cut(mesh_cut a, mesh_cut b) {
    return a.axis == b.axis && a.units == b.units;
}

/* Whether the parts must put an input together before the node can read it. */
static inline bool must_gather(const mesh_layout *self, const motley_node *node, uint32_t input) {
    const mesh_cut made = self->cuts[node->inputs[input]->id];
    return made.axis != MOTLEY_UNCUT && !same_cut(made, cut_read(&self->nodes[node->id], input));
}

/* How much of a node's work falls to a part. */
static inline double part_of_work(const mesh_layout *self, const motley_node *node, uint32_t part) {
    const node_place *place = &self->nodes[node->id];
    return place->how.axis == MOTLEY_UNCUT
               ? 1
               : (double)mesh_share_length(place->units, self->parts, part) / (double)place->units;
}

double weight_bytes_of(const mesh_layout *self, const motley_node *node);

#endif
