/* Who calls, and whether they may. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "daemon/caller.h"

/* For http_route.access: the least role, perhaps with ACCESS_OPEN_ALONE. */
enum {
    /* No token is needed while the daemon listens on loopback and has one owner. */
    ACCESS_OPEN_ALONE = 1 << 8,
    /* A worker of the house's may call it for an owner, whom it names as other nodes do. */
    ACCESS_BY_WORKERS = 1 << 9,
    ACCESS_ROLE = ACCESS_OPEN_ALONE - 1,
    ACCESS_INFERENCE = ROLE_CLIENT | ACCESS_OPEN_ALONE
};

/* The token in pool.token_file, on a worker. Any thread may call it. */
const char *access_join_token(const motleyd *daemon);

/* For http_options.admit, with the daemon as its context. */
bool access_admit(http_request *request, const http_route *route, void *context);

/* Whether the pool has a single owner, who then needs no token for inference. */
bool access_has_one_owner(const motleyd *daemon);

extern const motleyd_part access_part;

#endif
