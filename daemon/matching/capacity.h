/* What a node has for jobs, and whether one more fits. Any thread may call these. */
#ifndef DAEMON_MATCHING_CAPACITY_H
#define DAEMON_MATCHING_CAPACITY_H

#include "spec.h"

#include <motley/market.h>

enum { WHY_SIZE = 200 };

/* A whole GPU: one that two plugins see counts once. */
typedef struct card {
    int64_t memory;
    double compute_capability;
    uint32_t resource; /* its tier in the market */
} card;

typedef struct node_capacity {
    int64_t cores, memory;
    int64_t reserved_cores, reserved_memory; /* for critical jobs */
    int gpu_count, reserved_gpus;            /* the reserved are the last */
    card cards[MAX_GPUS];
    int64_t accelerators;
    bool has_only_gpus;
} node_capacity;

/* What one job holds. */
typedef struct grant {
    int64_t cores, memory;
    uint64_t gpus; /* a bit for each */
    int64_t gpu_memory;
    bool shares_gpus, is_critical;
} grant;

/* The sum of grants. It starts zeroed. */
typedef struct machine_load {
    int64_t cores, memory;
    int64_t common_cores, common_memory; /* of the jobs that are not critical */
    uint64_t used_gpus, exclusive_gpus;
    int64_t gpu_memory[MAX_GPUS];
} machine_load;

void load_add(machine_load *load, const grant *held);

typedef enum fit { FITS, LACKS_GPUS, LACKS_ROOM } fit;

/* The grant for a job that may take `most_gpus`. If it does not fit, `out_grant` is what to keep
 * from later jobs so that it will, and `why`, unless NULL, is such as "4 cores, and 2 are free". */
fit capacity_fit(const node_capacity *has, const machine_load *load, const job_spec *spec,
                 int64_t most_gpus, grant *out_grant, char *why);

/* Fails, with the reason, if the job would not fit even with nothing else running. */
motley_status capacity_check(const node_capacity *has, const job_spec *spec, motley_error *error);

/* The largest share of any resource, from 0 to 1. */
double capacity_share(const node_capacity *has, const grant *held);

/* In the market's terms, by resource: what a node has, and what a job holds of it. */
void capacity_of_node(const node_capacity *has, int64_t out[MOTLEY_RESOURCE_COUNT]);
void capacity_of_grant(const node_capacity *has, const grant *held,
                       int64_t out[MOTLEY_RESOURCE_COUNT]);
int64_t capacity_of_card(const card *gpu, const grant *held);

#endif
