/* What a node says of itself when it joins; docs/workers.md has the JSON. Any thread may call
 * these.
 */
#ifndef DAEMON_MATCHING_TRAITS_H
#define DAEMON_MATCHING_TRAITS_H

#include "capacity.h"

enum { WORKER_PROTOCOL = 1, NODE_NAME_SIZE = 256, NODE_SECRET_SIZE = 65, MAX_ADDRESS = 320 };

/* Nodes that serve a model together. */
typedef struct node_group {
    const char *name; /* NULL for none */
    bool is_pipeline; /* or else tensor-parallel */
    int64_t rank, size;
} node_group;

/* It points into the JSON that it was read from. */
typedef struct node_traits {
    node_capacity has; /* without cores, if it only coordinates */
    const json_t *kinds, *formats;
    const json_t *lacks; /* parameters of those kinds that it cannot honour */
    const char *version, *region;
    const char *address; /* at which the pool may call it, or NULL */
    int64_t stake;
    double core_flops, watts; /* 0 if unknown */
    bool has_mpi;
    node_group group;
} node_traits;

/* All of it is checked, as it comes from strangers and goes to clients. */
motley_status traits_read(const json_t *description, node_traits *out_traits, motley_error *error);

/* Fails with the reason why such a node could never run the job. */
motley_status traits_suit(const node_traits *traits, const job_spec *spec, motley_error *error);

/* Whether a list of texts has this one. */
bool list_has(const json_t *list, const char *text);

#endif
