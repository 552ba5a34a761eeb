/* The tasks that are ready for a worker, in a lane for each priority. The normal lane is the
 * policy's; the others are first in, first out. */
#ifndef CORE_LANES_H
#define CORE_LANES_H

#include "policies.h"
#include "support/spin.h"

#include <stdalign.h>

typedef struct lane {
    alignas(CACHE_LINE) atomic_int waiting; /* lags the queue by a moment */
    spin_lock lock;
    motley_ticket *ends[2];
} lane;

typedef struct lanes {
    policy_set *policies;
    lane by_priority[PRIORITY_COUNT];
} lanes;

/* What one worker remembers from pop to pop. */
typedef struct lane_reader {
    uint32_t worker, turn;
    uint32_t passed_over[PRIORITY_COUNT];
    bool has_claim; /* a normal ticket is queued that `waiting` leaves out */
} lane_reader;

/* The tasks of priority `lowest` or above. */
static inline int lanes_waiting(const lanes *ready, int32_t lowest) {
    int total = 0;
    for (int index = lowest - MOTLEY_PRIORITY_BACKGROUND; index < PRIORITY_COUNT; index++) {
        int count = ready->by_priority[index].waiting;
        total += count > 0 ? count : 0;
    }
    return total;
}

void lanes_push(lanes *ready, motley_ticket *ticket, int32_t priority, uint32_t worker);

/* For a worker that is about to pop: queues a normal ticket without letting idle workers know, so
 * that a chain of tasks stays on one core and touches no shared counter. The worker's next
 * lanes_pop uses the claim or gives it up, as lanes_drop_claim does. */
void lanes_push_claimed(lanes *ready, motley_ticket *ticket, lane_reader *reader);
void lanes_drop_claim(lanes *ready, lane_reader *reader);

/* A task of priority `lowest` or above, or NULL. */
motley_ticket *lanes_pop(lanes *ready, lane_reader *reader, int32_t lowest);
bool lanes_remove(lanes *ready, motley_ticket *ticket, int32_t priority);

#endif
