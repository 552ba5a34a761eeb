/* For the planner: the nodes that have room for a job, and the policy's choice among them. */
#ifndef DAEMON_JOBS_PLACEMENT_H
#define DAEMON_JOBS_PLACEMENT_H

#include "planner.h"

enum { MAX_SEATS = MAX_RANKS };

typedef struct seat {
    pool_node *node;
    grant held;
} seat;

typedef struct survey {
    seat free[MAX_SEATS];
    size_t free_count;
    seat full[MAX_SEATS]; /* with what the job must wait for there */
    size_t full_count;
    bool has_online_node; /* whether or not it suits */
} survey;

/* Says why no node that is online would take the job, although some node could run it. */
void placement_explain(const planning *plan, const stored_job *job, motley_error *why);

/* Readies the node's `load` and `kept` for this round. */
pool_node *placement_visit(const planning *plan, pool_node *node);

/* Adds to both. */
void placement_take(const planning *plan, pool_node *node, const grant *held);

/* It stops at MAX_SEATS free nodes. Jobs of one model look from the same node on, so they meet the
 * nodes that have it. */
void placement_survey(const planning *plan, const stored_job *job, int64_t most_gpus,
                      survey *out_survey);

/* Takes the seat that the policy chooses out of those that are free, of which there is one at
 * least.
 */
seat placement_choose(const planning *plan, const stored_job *job, survey *found);

/* How long the job is expected to take there; -1 if nothing like it is known. */
int64_t placement_expected_us(const planning *plan, uint64_t likeness, const pool_node *node);

#endif
