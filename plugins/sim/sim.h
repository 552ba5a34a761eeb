/* Simulated devices. The cpu plugin computes their results; a profile says how long that takes. */
#ifndef PLUGINS_SIM_H
#define PLUGINS_SIM_H

#include "support/errors.h"

#include <motley/processor.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { SIM_TEXT_SIZE = 128 };

/* Each does one thing at a time, in the order given. */
typedef enum sim_queue { QUEUE_COMPUTE, QUEUE_IN, QUEUE_OUT, QUEUE_COUNT } sim_queue;

typedef struct simulator simulator;

typedef struct sim_device {
    simulator *owner;
    motley_device_info info;
    motley_profile profile;
    char name[SIM_TEXT_SIZE], hardware[SIM_TEXT_SIZE], description[2 * SIM_TEXT_SIZE];
    double estimate_factor; /* how wrong its claims are */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t free_at_ns[QUEUE_COUNT];
    uint64_t random_state;
    uint64_t used_bytes;
    uint64_t regions_left; /* until it is lost */
    bool is_lost;
} sim_device;

struct simulator {
    const motley_host *host;
    double launch_seconds, noise, outliers;
    _Atomic(struct view_table *) spare_table; /* owned; see region.c */
    uint32_t device_count;
    sim_device devices[];
};

/* timing.c */

/* From 0 up to 1. */
double sim_random(uint64_t *state);

/* The device's operations a second for the node's type, or 0 if the profile gives none at all.
 * `out_is_lower` says whether it has the figure only for fewer bits. */
double sim_throughput(const sim_device *device, const motley_node *node, bool *out_is_lower);

double sim_node_seconds(const sim_device *device, const motley_node *node, double flops,
                        double bytes);
double sim_copy_seconds(const sim_device *device, uint64_t bytes);

/* Fails if the device is lost, or is lost by this very work. */
motley_status sim_admit(sim_device *device, sim_queue queue, motley_error *error);

/* Puts work of about `seconds` in a queue, behind its `waits`, and returns MOTLEY_PENDING. */
motley_status sim_enqueue(sim_device *device, sim_queue queue, double seconds, motley_fence *fence,
                          const uint64_t *waits, uint32_t wait_count);

/* memory.c */

/* The host address of `bytes` at `offset` past one of the device's handles. */
motley_status sim_locate(const sim_device *device, const void *handle, uint64_t offset,
                         uint64_t bytes, void **out_address, motley_error *error);

/* claim.c */

typedef struct sim_delegate {
    const motley_processor *table;
    void *instance;
} sim_delegate;

/* Not during `create`: the cpu plugin may be loaded later than this one. */
motley_status sim_find_delegate(const simulator *self, sim_delegate *out_delegate,
                                motley_error *error);

/* The functions of motley_processor. */
motley_status sim_claim(void *instance, uint32_t index, motley_claim *claim, motley_error *error);
motley_status sim_prepare(void *instance, uint32_t index, const motley_region *source,
                          motley_team *team, void **out_prepared, motley_error *error);
void sim_release(void *prepared);
motley_status sim_bind(void *prepared, const motley_sizes *sizes, void **out_bound,
                       uint64_t *out_scratch_bytes, motley_error *error);
void sim_unbind(void *prepared, void *bound);
motley_status sim_submit(void *prepared, void *bound, const motley_work *work, motley_error *error);
motley_status sim_allocate(void *instance, uint32_t space, uint64_t bytes, void **out_handle,
                           motley_error *error);
void sim_free(void *instance, uint32_t space, void *handle);
motley_status sim_copy(void *instance, const motley_copy *copy, motley_error *error);

#endif
