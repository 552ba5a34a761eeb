/* The "router/1" interface: chooses the node of a pool that gets a request for inference. The host,
 * such as motleyd, knows the nodes and carries the request. It makes one call at a time, and a
 * client is waiting, so a router does no I/O. */
#ifndef MOTLEY_ROUTER_H
#define MOTLEY_ROUTER_H

#include <motley/plugin.h>

#define MOTLEY_ROUTER_INTERFACE "router/1"

enum { MOTLEY_REPLICA_ALONE = 0, MOTLEY_REPLICA_TENSOR = 1, MOTLEY_REPLICA_PIPELINE = 2 };

/* A node that is online and has the model. None of its group is known to be offline. */
typedef struct motley_replica {
    uint32_t struct_size;
    uint32_t group_kind; /* MOTLEY_REPLICA_ALONE and so on */
    const char *node;    /* its name */
    const char *group;   /* "" without one */
    uint32_t rank;       /* in a pipeline, its stage; 0 without a group */
    uint32_t group_size; /* 1 without a group */
    uint32_t cores;
    uint32_t requests; /* that this host has given it, and that are not answered yet */
} motley_replica;

/* Valid during `route`. */
typedef struct motley_route {
    uint32_t struct_size;
    uint32_t replica_count; /* at least 1 */
    const motley_replica *const *replicas;
    const char *model;
    /* "" for none. A session's requests must reach the same replica for as long as that is there,
     * through whichever host and in whatever order it lists them, since its state is there. */
    const char *session;
} motley_route;

typedef struct motley_router {
    uint32_t struct_size;
    uint32_t reserved;

    /* Gives an index into `replicas`, or MOTLEY_UNSUPPORTED if none will do. */
    motley_status (*route)(void *instance, const motley_route *route, uint32_t *out_index,
                           motley_error *error);
} motley_router;

#endif
