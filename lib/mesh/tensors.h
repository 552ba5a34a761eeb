/* Dense tensors in host memory: their pieces, and their way between ranks. A call that takes a
 * tensor by its address makes it if it is NULL, and replaces it if it has another shape. */
#ifndef LIB_MESH_TENSORS_H
#define LIB_MESH_TENSORS_H

#include "mesh.h"

#include <motley/frontend.h>

/* An axis is so many equal units, which are dealt out to the parts of a stage. */
typedef struct mesh_cut {
    int32_t axis; /* MOTLEY_UNCUT if every part has the whole, which is one unit */
    int64_t units;
} mesh_cut;

#define MESH_WHOLE ((mesh_cut){MOTLEY_UNCUT, 1})

/* Where a part's piece of `whole` starts along the axis. `part` may be the number of parts. */
int64_t piece_start(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part);
motley_view piece_shape(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part);

/* These copy between `whole` and a part's piece of it. */
void piece_read(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part,
                void *piece);
void piece_write(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part,
                 const void *piece);

/* The elements of `shape` are ignored, and those of the tensor are any. */
motley_status mesh_fit(const mesh *ranks, motley_tensor **tensor, const motley_view *shape,
                       motley_error *error);
motley_status mesh_copy(const mesh *ranks, motley_tensor **tensor, const motley_view *from,
                        motley_error *error);

/* Memory of the mesh's own, which lasts until the next call or mesh_gather. */
motley_status mesh_scratch(mesh *ranks, uint64_t bytes, char **out_memory, motley_error *error);

motley_status mesh_send(const mesh *ranks, uint32_t to, const motley_tensor *tensor,
                        motley_error *error);
motley_status mesh_receive(const mesh *ranks, uint32_t from, motley_tensor **tensor,
                           motley_error *error);
motley_status mesh_broadcast(const mesh *ranks, mesh_axis along, uint32_t from_place,
                             motley_tensor **tensor, motley_error *error);

/* Among the parts of a stage. `length` is that of the whole's cut axis. */
motley_status mesh_gather(mesh *ranks, const motley_tensor *piece, mesh_cut cut, int64_t length,
                          motley_tensor **whole, motley_error *error);

#endif
