/* The workers, and the core budget that they share with callers and with libraries' threads.
 *
 * Whoever computes holds a core. A worker needs a free one to wake; callers and libraries take
 * theirs without waiting, and workers park until the count is no longer negative. */
#ifndef CORE_POOL_H
#define CORE_POOL_H

#include "runtime.h"
#include "support/spin.h"

typedef struct pool pool;

/* Runs a ticket on the calling worker, and calls pool_done before it lets go of the ticket. */
typedef void (*pool_executor)(motley_ticket *ticket);

motley_status pool_create(const motley_runtime *runtime, pool_executor execute, pool **out_pool,
                          motley_error *error);
void pool_stop(pool *workers);
void pool_destroy(pool *workers);
const motley_runtime *pool_runtime(const pool *workers);

/* The calling thread's index among the workers, or MOTLEY_NONE. */
uint32_t pool_worker(const pool *workers);

void pool_push(pool *workers, motley_ticket *ticket, int32_t priority);
bool pool_remove(pool *workers, motley_ticket *ticket, int32_t priority);
void pool_done(pool *workers, motley_ticket *ticket);

/* The most threads that a team of this priority may have. */
uint32_t pool_team_limit(pool *workers, int32_t priority);

/* What a team holds of the budget. */
typedef struct core_lease {
    int32_t priority;
    uint32_t cores;   /* to hold throughout, the calling thread's among them */
    uint32_t threads; /* the most that it may use at once */
    /* The pool's: */
    int common_taken, reserved_taken, outer_demand;
} core_lease;

void pool_take_cores(pool *workers, core_lease *lease);
void pool_return_cores(pool *workers, const core_lease *lease);

/* For background work on `threads` threads: whether other work waits, or is short of cores. */
bool pool_is_pressed(pool *workers, uint32_t threads);
/* Runs that work or sleeps, until the pressure is gone or a while has passed. The caller has
 * returned its lease. */
void pool_give_way(pool *workers, uint32_t threads);

/* Where parallel loops wait for helpers. pool_call_helpers wakes up to `count` of them. */
struct loop_board *pool_loops(pool *workers);
void pool_call_helpers(pool *workers, uint32_t count, int32_t priority);
/* Whether a worker that helps with a loop of this priority is wanted for something else. */
bool pool_recalls(const pool *workers, uint32_t index, int32_t priority);

#endif
