/* How long jobs have lately taken, as one coordinator has seen it. It forgets at random when it is
 * full, and starts zeroed. Only the store's thread uses it. */
#ifndef DAEMON_JOBS_DURATIONS_H
#define DAEMON_JOBS_DURATIONS_H

#include "daemon/store/attempts.h"

typedef struct durations {
    struct duration_entry {
        uint64_t key;
        int64_t us;
    } entries[1 << 14];
} durations;

enum { ANY_NODE = 0 };

/* By a job's signature or its likeness; -1 if it is not known. For any node, it leans to the
 * fastest. */
int64_t durations_recall(const durations *known, uint64_t key, int64_t node);

/* Ends the attempt as store_end_attempt does, and learns from it. */
bool durations_end_attempt(durations *known, transaction *within, lease *held,
                           const attempt_result *result, const job_rules *rules);

#endif
