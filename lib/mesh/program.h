/* One rank's part of a graph that runs on the stages and parts of a replica: pieces of the graph,
 * each a plan of its own, and the messages between them. */
#ifndef LIB_MESH_PROGRAM_H
#define LIB_MESH_PROGRAM_H

#include "tensors.h"

/* Where a weight that is an input of the graph is kept. */
typedef struct mesh_home {
    uint32_t stage;
    mesh_cut cut;
} mesh_home;

typedef struct mesh_work {
    motley_graph *graph;
    /* So many of the last inputs are weights, of which a rank has only the pieces whose home it is.
     * It has all of every other input. */
    uint32_t weight_count;
    mesh_home *homes;
    /* Output 0 is a loss. Each of the others has the shape of the weight at the same index, and
     * ends at that weight's home. With several stages or parts, an Identity of its own makes it. */
    bool has_gradients;
} mesh_work;

/* What else "auto" needs to know. */
typedef struct mesh_demand {
    int64_t rows;        /* that can run apart; 1 if the run is one whole */
    double scale;        /* of the real work to the graph's estimate, where sizes are free */
    double weight_times; /* the memory that a weight takes, over its size */
    bool sums_weights;   /* replicas add up a number for each weight after every run */
} mesh_demand;

/* Settles a mesh that is open, by measuring its links and its ranks; does nothing to any other. */
motley_status mesh_choose(mesh *ranks, const mesh_work *work, const mesh_demand *demand,
                          motley_error *error);

/* Fills `work->homes`, which then serve every graph of the same model. */
motley_status mesh_find_homes(const mesh *ranks, const mesh_work *work, motley_error *error);

/* How many micro-batches of equal size the rows make. */
uint32_t mesh_batch_count(uint32_t stages, int64_t rows);

/* A hash of a graph's operators and of the start of each weight, for mesh_agree. */
uint64_t mesh_graph_hash(const motley_graph *graph);

typedef struct mesh_program mesh_program;

/* The caller closes it, also after a failure. It sends no message. */
motley_status program_open(mesh *ranks, const mesh_work *work, uint32_t batches,
                           mesh_program **out_program, motley_error *error);
void program_close(mesh_program *self);

/* Counts its constants and its regions as this rank's share. */
void program_note(const mesh_program *self);

/* `inputs` has the graph's for each micro-batch in turn, with NULL for a weight of another stage.
 * A stage goes on to the next micro-batch as soon as it has passed on the last. */
motley_status program_run(mesh_program *self, motley_tensor *const *inputs, motley_error *error);

/* Has a gradient of the first micro-batch written straight into a tensor of its shape. */
void program_lend(mesh_program *self, uint32_t output, motley_tensor *tensor);

/* Every part of an output's stage has it, until the next run; the other ranks get NULL. */
uint32_t program_output_stage(const mesh_program *self, uint32_t output);
const motley_tensor *program_output(const mesh_program *self, uint32_t batch, uint32_t output);

/* Those of its first piece, or NULL: which devices it runs on, for billing. */
const motley_session *program_session(const mesh_program *self);

#endif
