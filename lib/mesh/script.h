/* What one rank does in a run, step by step. The ranks' scripts are all taken from one order, so no
 * two can wait for each other. */
#ifndef LIB_MESH_SCRIPT_H
#define LIB_MESH_SCRIPT_H

#include "segment.h"

typedef enum step_kind { STEP_RUN, STEP_GATHER, STEP_SUM, STEP_SEND, STEP_RECEIVE } step_kind;

typedef struct script_step {
    step_kind kind;
    uint32_t phase;
    uint32_t subject; /* the index of a segment, or the id of a value */
    uint32_t stage;   /* at the other end of a message */
} script_step;

typedef struct rank_script {
    segment *segments; /* of all stages; none is prepared */
    uint32_t segment_count;
    script_step *steps;
    uint32_t step_count;
} rank_script;

/* The caller frees it, also after a failure. */
motley_status script_write(rank_script *self, const mesh_layout *layout, uint32_t stage,
                           motley_error *error);
void script_free(rank_script *self);

#endif
