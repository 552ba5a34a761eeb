/* Decides which waiting jobs start and where, within one transaction and on the store's thread. It
 * looks only at the first job of each line, so its cost does not grow with the queue. Any
 * coordinator plans for all of the pool's nodes. */
#ifndef DAEMON_JOBS_PLANNER_H
#define DAEMON_JOBS_PLANNER_H

#include "daemon/market/meters.h"
#include "daemon/store/leases.h"
#include "durations.h"

typedef struct held_line {
    char line[LINE_SIZE]; /* first, as the key to search by */
    int64_t first_job;
    char why[WHY_SIZE]; /* what that job waits for */
} held_line;

typedef struct planning {
    /* Given: */
    transaction *within;
    const meters *meters;
    durations *known;
    job_rules rules;
    int64_t own_node;
    uint64_t round; /* differs each time */

    /* Decided. The caller frees the lines, also if the transaction is undone. */
    held_line *held_lines; /* in order */
    size_t held_count;
    uint64_t preemptions;
    int64_t due_us; /* when to plan again at the latest, or 0 */
} planning;

void planner_lease(planning *plan);

/* stragglers.c: then gives the nodes that are left idle a second run of jobs that are slow. */
void planner_race_stragglers(planning *plan);

static inline int64_t sooner(int64_t a_us, int64_t b_us) {
    return a_us && (!b_us || a_us < b_us) ? a_us : b_us;
}

#endif
