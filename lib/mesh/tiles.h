/* A graph of tiles on a mesh, as "linalg/1" makes them: each node updates its input 0, and reads
 * other tiles only once those are final. The rows of tiles are dealt out to all ranks, whatever the
 * grid. A rank updates its own, and holds another's only while it needs it. */
#ifndef LIB_MESH_TILES_H
#define LIB_MESH_TILES_H

#include "mesh.h"

typedef struct mesh_tiles mesh_tiles;

/* `rows` has each input's row of tiles. The caller closes it, also after a failure. */
motley_status tiles_open(mesh *ranks, motley_graph *graph, const uint32_t *rows,
                         mesh_tiles **out_tiles, motley_error *error);
void tiles_close(mesh_tiles *self);

/* An input for the caller to fill before each run; NULL if this rank does not start with it. */
motley_tensor *tiles_input(const mesh_tiles *self, uint32_t index);

/* It starts when all ranks are ready, and ends on the leader when all are done. */
motley_status tiles_meet(mesh_tiles *self, motley_error *error);
motley_status tiles_run(mesh_tiles *self, motley_error *error);

/* Gives the leader an output, which lasts until the next call, and the others NULL. */
motley_status tiles_fetch(mesh_tiles *self, uint32_t index, const motley_tensor **out_tile,
                          motley_error *error);

#endif
