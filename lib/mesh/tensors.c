#include "tensors.h"

#include "internal.h"

int64_t piece_start(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part) {
    return whole->dims[cut.axis] / cut.units *
           mesh_share_start(cut.units, ranks->sizes[MESH_TENSOR], part);
}

motley_view piece_shape(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part) {
    motley_view piece = *whole;
    piece.data = NULL;
    if (cut.axis != MOTLEY_UNCUT)
        piece.dims[cut.axis] =
            piece_start(ranks, whole, cut, part + 1) - piece_start(ranks, whole, cut, part);
    return piece;
}

/* A piece is `count` runs of `bytes`, which lie `stride` apart in the whole. */
typedef struct stripes {
    char *first;
    uint64_t count, bytes, stride;
} stripes;

static stripes stripes_of(const mesh *ranks, const motley_view *whole, mesh_cut cut,
                          uint32_t part) {
    if (cut.axis == MOTLEY_UNCUT)
        return (stripes){whole->data, 1, motley_view_bytes(whole), 0};
    uint64_t count = 1, inner = motley_dtype_bits(whole->dtype) / 8;
    for (int32_t axis = 0; axis < whole->rank; axis++) {
        count *= axis < cut.axis ? (uint64_t)whole->dims[axis] : 1;
        inner *= axis > cut.axis ? (uint64_t)whole->dims[axis] : 1;
    }
    const uint64_t start = (uint64_t)piece_start(ranks, whole, cut, part);
    return (stripes){(char *)whole->data + start * inner, count,
                     ((uint64_t)piece_start(ranks, whole, cut, part + 1) - start) * inner,
                     (uint64_t)whole->dims[cut.axis] * inner};
}

void piece_read(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part,
                void *piece) {
    const stripes own = stripes_of(ranks, whole, cut, part);
    for (uint64_t i = 0; i < own.count; i++)
        memcpy((char *)piece + i * own.bytes, own.first + i * own.stride, own.bytes);
}

void piece_write(const mesh *ranks, const motley_view *whole, mesh_cut cut, uint32_t part,
                 const void *piece) {
    const stripes own = stripes_of(ranks, whole, cut, part);
    for (uint64_t i = 0; i < own.count; i++)
        memcpy(own.first + i * own.stride, (const char *)piece + i * own.bytes, own.bytes);
}

static motley_view shape_of(const motley_view *view) {
    motley_view shape = MOTLEY_INIT(motley_view, .dtype = view->dtype, .rank = view->rank);
    memcpy(shape.dims, view->dims, sizeof shape.dims);
    return shape;
}

motley_status mesh_fit(const mesh *ranks, motley_tensor **tensor, const motley_view *shape,
                       motley_error *error) {
    if (*tensor && motley_tensor_view(*tensor)->dtype == shape->dtype &&
        motley_view_same_shape(motley_tensor_view(*tensor), shape))
        return MOTLEY_OK;
    const motley_view empty = shape_of(shape);
    motley_tensor_release(*tensor);
    *tensor = NULL;
    return motley_tensor_create(ranks->runtime, &empty, tensor, error);
}

motley_status mesh_copy(const mesh *ranks, motley_tensor **tensor, const motley_view *from,
                        motley_error *error) {
    MOTLEY_TRY(mesh_fit(ranks, tensor, from, error));
    memcpy(motley_tensor_view(*tensor)->data, from->data, motley_view_bytes(from));
    return MOTLEY_OK;
}

motley_status mesh_scratch(mesh *ranks, uint64_t bytes, char **out_memory, motley_error *error) {
    const motley_view shape =
        MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT8, .rank = 1, .dims = {(int64_t)bytes});
    if (!ranks->scratch || motley_view_bytes(motley_tensor_view(ranks->scratch)) < bytes)
        MOTLEY_TRY(mesh_fit(ranks, &ranks->scratch, &shape, error));
    *out_memory = motley_tensor_view(ranks->scratch)->data;
    return MOTLEY_OK;
}

motley_status mesh_send(const mesh *ranks, uint32_t to, const motley_tensor *tensor,
                        motley_error *error) {
    const motley_view *view = motley_tensor_view(tensor), shape = shape_of(view);
    MOTLEY_TRY(ranks->transport->send(ranks->link, to, &shape, sizeof shape, error));
    return ranks->transport->send(ranks->link, to, view->data, motley_view_bytes(view), error);
}

motley_status mesh_receive(const mesh *ranks, uint32_t from, motley_tensor **tensor,
                           motley_error *error) {
    motley_view shape;
    MOTLEY_TRY(ranks->transport->receive(ranks->link, from, &shape, sizeof shape, error));
    MOTLEY_TRY(mesh_fit(ranks, tensor, &shape, error));
    return ranks->transport->receive(ranks->link, from, motley_tensor_view(*tensor)->data,
                                     motley_view_bytes(&shape), error);
}

motley_status mesh_broadcast(const mesh *ranks, mesh_axis along, uint32_t from_place,
                             motley_tensor **tensor, motley_error *error) {
    if (ranks->sizes[along] == 1)
        return MOTLEY_OK;
    const uint32_t group = ranks->groups[along];
    motley_view shape = {0};
    if (ranks->places[along] == from_place)
        shape = shape_of(motley_tensor_view(*tensor));
    MOTLEY_TRY(
        ranks->transport->broadcast(ranks->link, group, from_place, &shape, sizeof shape, error));
    MOTLEY_TRY(mesh_fit(ranks, tensor, &shape, error));
    return ranks->transport->broadcast(ranks->link, group, from_place,
                                       motley_tensor_view(*tensor)->data, motley_view_bytes(&shape),
                                       error);
}

motley_status mesh_gather(mesh *ranks, const motley_tensor *piece, mesh_cut cut, int64_t length,
                          motley_tensor **whole, motley_error *error) {
    const uint32_t parts = ranks->sizes[MESH_TENSOR];
    motley_view shape = *motley_tensor_view(piece);
    shape.dims[cut.axis] = length;
    MOTLEY_TRY(mesh_fit(ranks, whole, &shape, error));
    const motley_view *all = motley_tensor_view(*whole);
    const bool is_in_order = stripes_of(ranks, all, cut, 0).count == 1;
    const size_t list_bytes = parts * sizeof(uint64_t);
    char *memory;
    MOTLEY_TRY(mesh_scratch(ranks, list_bytes + (is_in_order ? 0 : motley_view_bytes(all)), &memory,
                            error));
    uint64_t *bytes = (uint64_t *)(void *)memory;
    char *pieces = is_in_order ? all->data : memory + list_bytes, *at = pieces;
    for (uint32_t part = 0; part < parts; at += bytes[part++]) {
        const stripes theirs = stripes_of(ranks, all, cut, part);
        bytes[part] = theirs.count * theirs.bytes;
        if (part == ranks->places[MESH_TENSOR])
            memcpy(at, shape.data, bytes[part]);
    }
    MOTLEY_TRY(
        ranks->transport->gather(ranks->link, ranks->groups[MESH_TENSOR], pieces, bytes, error));
    for (uint32_t part = 0; !is_in_order && part < parts; pieces += bytes[part++])
        piece_write(ranks, all, cut, part, pieces);
    return MOTLEY_OK;
}
