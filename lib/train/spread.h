/* Training on a mesh. A step is the gradients' graph on the stages and parts of each replica, and
 * then each replica's update of a slice of the weights, which it passes to the others. Only the
 * leader has the whole state, and only it reads and writes files. */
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

enum { MAX_KINDS = 3 }; /* of the state: the weights, and their moments */

/* This rank's pieces of the state. Those of a kind lie side by side, as do their gradients: first
 * what is learned, in an equal slice for each replica to update, and then the statistics. Of the
 * moments, only its own slice is kept up to date. */
typedef struct holding {
    motley_tensor *all[MAX_KINDS], *slices[MAX_KINDS];
    motley_tensor **pieces; /* by the index in the state; NULL for those of other stages */
} holding;

typedef struct spread {
    trainer *whole;
    mesh *ranks;
    bool splits_rows; /* into micro-batches */
    mesh_home *homes;
    uint32_t *weight_of; /* by the index in the state */
    holding state, next_state, gradients;
    int64_t slice_floats, statistic_floats;
    uint64_t *slice_bytes; /* for each replica */
    motley_tensor *summed, *labels, *dials[DIALS];
    shared_machine machines[4];
    motley_session *updater; /* NULL on a stage that learns nothing */
} spread;

/* holdings.c: this rank's pieces of the state. */
motley_status holdings_make(spread *self);
/* From the leader's whole state to the pieces, or back. */
motley_status holdings_move(spread *self, bool to_leader);
/* By the sum of the replicas' gradients. */
motley_status holdings_update(spread *self, const float *dials);
void holdings_free(spread *self);

#endif
