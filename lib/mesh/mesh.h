/* One computation on several ranks: processes that a transport joins, or threads of this process
 * with a device each. The ranks form a grid:
 *
 *   data      replicas of the model, each with some of the rows
 *   pipeline  the stages of a replica, each with some of the layers
 *   tensor    the parts of a stage, each with a piece of every weight
 *
 * All ranks make the same calls in the same order. After a failure a rank makes no other than
 * mesh_fail. Rank 0 is the leader, which gets the results. `error` is never NULL here. */
#ifndef LIB_MESH_H
#define LIB_MESH_H

#include <jansson.h>
#include <motley/transport.h>
#include <stdbool.h>

typedef enum mesh_axis { MESH_DATA, MESH_PIPELINE, MESH_TENSOR, MESH_AXES } mesh_axis;

typedef struct mesh {
    /* Its maker sets these, and zeroes the rest. */
    motley_runtime *runtime;
    void (*tell)(const char *line); /* called on the leader alone */
    const motley_transport *transport;
    void *link;         /* the transport's instance */
    const char *device; /* gets all of this rank's work that it claims; may be NULL */

    uint32_t rank, count;
    uint32_t threads;    /* this rank's part of the cores that it shares with others; 0 for all */
    uint32_t housemates; /* the ranks on its host, itself too */
    bool has_joined, is_open; /* open: the sizes are still to be chosen */
    bool is_idle;             /* it lies outside the grid */
    uint32_t sizes[MESH_AXES], places[MESH_AXES], groups[MESH_AXES];

    /* This rank's share, for the report. */
    uint64_t weight_bytes;
    double flops;
    uint32_t micro_batches;
    json_t *placement;
    json_t *choice; /* on the leader: what "auto" measured and estimated */

    motley_tensor *scratch;
} mesh;

/* Sets the transport whose launcher started this process, and leaves it NULL if none did. */
motley_status mesh_find_transport(mesh *self, motley_error *error);

/* `sizes` is as the user gives it, such as "data", "auto" or "pipeline=2,tensor=2". The caller
 * frees the mesh, also after a failure. */
motley_status mesh_join(mesh *self, const char *sizes, motley_error *error);

/* Gives the leader {mesh, ranks, placement}, which it releases, unless `out_report` is NULL. */
motley_status mesh_leave(mesh *self, json_t **out_report, motley_error *error);

/* On any other rank than the leader, hands it the cause; that returns only if it does not hear.
 * The caller then reports the cause and, if the mesh `has_joined`, calls the transport's `abort`.
 */
void mesh_fail(const mesh *self, const motley_error *cause);

void mesh_free(mesh *self);

/* Runs `body` on a thread for each device that the setting `devices` names, rank 0 on this one.
 * Each gets a copy of `model` that it has yet to join. The first failure is the result. */
typedef motley_status (*mesh_body)(mesh *self, void *context, motley_error *error);
motley_status mesh_on_devices(const mesh *model, mesh_body body, void *context,
                              motley_error *error);

static inline uint32_t mesh_rank_at(const mesh *self, uint32_t replica, uint32_t stage,
                                    uint32_t part) {
    return (replica * self->sizes[MESH_PIPELINE] + stage) * self->sizes[MESH_TENSOR] + part;
}

static inline uint32_t mesh_grid_size(const mesh *self) {
    return mesh_rank_at(self, self->sizes[MESH_DATA], 0, 0);
}

static inline uint32_t mesh_threads(const mesh *self) {
    return self->threads ? self->threads : motley_runtime_threads(self->runtime);
}

/* Where share `index` of `shares` starts among `count` things. The first shares are the larger. */
static inline int64_t mesh_share_start(int64_t count, uint32_t shares, uint32_t index) {
    const int64_t extra = count % shares;
    return count / shares * index + (index < extra ? index : extra);
}

static inline int64_t mesh_share_length(int64_t count, uint32_t shares, uint32_t index) {
    return mesh_share_start(count, shares, index + 1) - mesh_share_start(count, shares, index);
}

/* For motley_load_options: a rank that may get only a part of the model must not hold the rest. */
static inline uint32_t mesh_load_flags(const mesh *self) {
    return self->count > self->sizes[MESH_DATA] && self->count > 1 ? MOTLEY_LOAD_SPILL : 0;
}

/* Fixes the sizes of an open mesh, whose grid may be smaller than its ranks. */
motley_status mesh_settle(mesh *self, const uint32_t sizes[MESH_AXES], motley_error *error);

/* Every rank gives so many bytes, and gets an array of all, which it frees. */
motley_status mesh_collect(mesh *self, const void *own, size_t bytes, void **out_all,
                           motley_error *error);

/* Fails on every rank unless all give the same hash. `what` is for the message. */
motley_status mesh_agree(mesh *self, uint64_t hash, const char *what, motley_error *error);

__attribute__((format(printf, 2, 3))) void mesh_tell(const mesh *self, const char *format, ...);

/* A plan and a session on this rank's device and cores. The session holds the plan. */
motley_status mesh_prepare(const mesh *self, motley_graph *graph, motley_plan **out_plan,
                           motley_session **out_session, motley_error *error);

/* Counts a plan's regions in this rank's placement. */
void mesh_note_plan(mesh *self, const motley_plan *plan);

#endif
