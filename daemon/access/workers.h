/* Which nodes and leases a worker's request may speak for. For the store's thread. */
#ifndef DAEMON_ACCESS_WORKERS_H
#define DAEMON_ACCESS_WORKERS_H

#include "daemon/caller.h"
#include "daemon/store/leases.h"
#include "daemon/store/members.h"

/* The node, if the caller's token is that of its owner. */
motley_status find_worker(transaction *within, const http_request *request, int64_t id,
                          int64_t epoch, pool_node **out_node, motley_error *error);

/* The lease that the request names in its query. */
motley_status lease_of_request(transaction *within, const http_request *request, lease **out_lease,
                               motley_error *error);

#endif
