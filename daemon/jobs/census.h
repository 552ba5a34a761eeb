/* The sums of the pool's nodes, for /v1/pool and /metrics. */
#ifndef DAEMON_JOBS_CENSUS_H
#define DAEMON_JOBS_CENSUS_H

#include "daemon/store/roster.h"

/* Each list is the roster's, with one more at its end: offline nodes, and ranks past the first. */
enum { CENSUS_STATES = NODE_MAINTENANCE + 2, CENSUS_PURPOSES = LEASE_CHECK + 2 };

typedef struct census {
    int64_t nodes[CENSUS_STATES], leases[CENSUS_PURPOSES];
    /* Of those that are not offline. */
    int64_t coordinators, workers, cores, used_cores, memory, gpus;
} census;

/* On the store's thread. */
void census_add(census *sums, const pool_node *node);

/* NULL when memory is out. */
json_t *census_describe(const census *sums);
void census_metrics(const census *sums, struct evbuffer *text);

#endif
