/* Whole runs of a model on a mesh. Every rank has all of the inputs. The rows are dealt out to the
 * replicas and to their micro-batches, if the model is proven to treat each by itself. */
#ifndef LIB_MESH_BATCH_H
#define LIB_MESH_BATCH_H

#include "mesh.h"

typedef struct mesh_batch mesh_batch;

/* It is for inputs of these shapes alone. The caller closes it, also after a failure. */
motley_status batch_open(mesh *ranks, motley_graph *graph, motley_tensor *const *inputs,
                         mesh_batch **out_batch, motley_error *error);
void batch_close(mesh_batch *self);

/* As motley_session_run, but only the leader's outputs are the model's. */
motley_status batch_run(mesh_batch *self, motley_tensor *const *inputs, motley_tensor **outputs,
                        motley_error *error);

#endif
