/* Training on a mesh. A step is the gradients' graph on the stages and parts of each replica, a sum
 * among the replicas, and then each rank's update of its own pieces of the state. Only the leader
 * has the whole state, and only it reads and writes files. */
#ifndef LIB_TRAIN_SPREAD_H
#define LIB_TRAIN_SPREAD_H

#include "internal.h"
#include "lib/mesh/program.h"

/* The gradients or the judgement for a number of rows. */
typedef struct shared_machine {
    bool is_ready;
    uint32_t batches, input_count;
    mesh_program *program;  /* NULL if this replica gets none of the rows */
    motley_tensor **inputs; /* by micro-batch; it owns those that are not weights */
} shared_machine;

typedef struct spread {
    trainer *whole;
    mesh *ranks;
    bool splits_rows; /* into micro-batches */
    mesh_home *homes;
    uint32_t *weight_of;                 /* by the index in the state */
    motley_tensor **state, **next_state; /* this rank's pieces; NULL for those of other stages */
    motley_tensor *sums, **gradients;    /* the latter are parts of the former, by weight */
    motley_tensor *labels, *dials[DIALS];
    shared_machine machines[4];
    motley_session *updater; /* NULL on a stage that has no weight */
    motley_tensor **ports;
} spread;

/* holdings.c: this rank's pieces of the state. */
motley_status holdings_make(spread *self);
/* From the leader's whole state to the pieces, or back. */
motley_status holdings_move(spread *self, bool to_leader);
/* By the gradients. */
motley_status holdings_update(spread *self, const float *dials);
void holdings_free(spread *self);

#endif
