/* Between the table of nodes and the requests that go to them. */
#ifndef DAEMON_ROUTING_INTERNAL_H
#define DAEMON_ROUTING_INTERNAL_H

#include "daemon/store/store.h"
#include "routing.h"

#include <motley/router.h>

/* What has been sent to a node. It outlasts each table. */
typedef struct traffic_count {
    uint32_t under_way;
    uint64_t requests, failures;
    uint64_t shunned_until_ns;
} traffic_count;

typedef struct destination {
    int64_t id;
    char name[NODE_NAME_SIZE], secret[NODE_SECRET_SIZE];
    bool is_own, is_online;
    bool serves;                  /* it is online for new work, and so is all of its group */
    json_t *description, *models; /* references */
    const char *address;
    node_group group;
    int64_t cores;
} destination;

struct routing {
    store_call reading; /* first */
    motleyd *daemon;
    const char *name;
    const motley_router *router;
    void *instance;

    destination *table, *fresh;
    size_t count, fresh_count;
    bool is_reading, is_stale;
    traffic_count *traffic; /* by id */
    size_t traffic_count;

    size_t under_way;
};

#endif
