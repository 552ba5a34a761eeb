/* The nodes of one phase and level, as a graph of this rank's pieces. */
#ifndef LIB_MESH_SEGMENT_H
#define LIB_MESH_SEGMENT_H

#include "layout.h"

/* A value between segments has two slots: for the form in which it is made, and, if that is in
 * pieces, for the whole. */
static inline uint32_t slot_of(const motley_value *value, bool is_gathered) {
    return 2 * value->id + is_gathered;
}

typedef struct id_list {
    uint32_t *items;
    uint32_t count;
} id_list;

typedef struct segment {
    uint32_t phase;
    /* In order. Arithmetic on shapes is done again in each segment that needs it, so that the
     * front end can follow it to the end. */
    id_list nodes;
    id_list inputs, outputs; /* slots */
    motley_plan *plan;
    motley_session *session;
} segment;

/* What this rank holds of a constant, so that two readers of one piece share it. */
typedef struct held_constant {
    bool is_whole;
    mesh_cut cut;
    motley_tensor *piece;
} held_constant;

typedef struct segment_maker {
    const mesh_layout *layout;
    held_constant *held; /* by id */
    uint64_t weight_bytes;
} segment_maker;

motley_status segment_prepare(segment_maker *maker, segment *made, motley_error *error);

#endif
