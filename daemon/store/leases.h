/* The queue as the planner sees it, and the leases that it gives and takes back. */
#ifndef DAEMON_STORE_LEASES_H
#define DAEMON_STORE_LEASES_H

#include "attempts.h"

/* Fails the waiting jobs that are too late, and wakes those whose pause is over. Returns when more
 * falls due, or 0. */
int64_t store_handle_due_jobs(transaction *within, const job_rules *rules);

/* The first job of a line; or that of the next line in order, starting from "". Without one,
 * `out_job` is zeroed. Those whose rows are damaged are failed on the way. */
bool store_first_in_line(transaction *within, const char *line, const job_rules *rules,
                         stored_job *out_job);
bool store_first_of_next_line(transaction *within, const char *line, const job_rules *rules,
                              stored_job *out_job);

int64_t store_gpus_in_use(transaction *within, int64_t owner);

/* The owner's use in seconds of a whole node, the older counting for less. */
double store_recent_use(transaction *within, int64_t owner, const job_rules *rules);

/* These three are for a job that waits. The first gives it its new generation, and a lease for each
 * of `count` ranks, of which it reads the node, the grant, the shift, the purpose and the price. */
void store_lease_job(transaction *within, const stored_job *job, const lease *ranks, size_t count);
void store_fail_job(transaction *within, const stored_job *job, const char *reason,
                    const job_rules *rules);
void store_delay_job(transaction *within, const stored_job *job, int64_t until_us,
                     const char *reason);

/* Has another node run a job beside the one that has it. The first to complete it wins. False if
 * that was done before, since a second run that fails at once would be tried without end. */
bool store_lease_spare(transaction *within, lease *straggler, pool_node *node, const grant *held);

/* Tells the node to stop. A graver reason replaces a lighter one. */
void store_stop_lease(transaction *within, lease *held, lease_stop why);

typedef struct stop_order {
    attempt_outcome outcome;
    const char *reason;
} stop_order;

stop_order stop_order_of(lease_stop why);

/* For a lease whose node is lost. The job starts again, unless another node is at it too. */
void store_take_back(transaction *within, lease *held, const job_rules *rules);

/* The same for jobs that a release without the table of leases left running. */
void store_take_back_unleased(transaction *within, const job_rules *rules);

/* A worker is paid only at the end, and may not keep to its limits. So this stops workers' jobs
 * that are past their time or their funds, and takes back those that do not stop. */
void store_supervise_workers(transaction *within, const job_rules *rules);

/* Whether it has ended, or is no more. */
bool store_job_is_over(transaction *within, int64_t id);

/* How often its node has died under it; -1 if it is over. */
int64_t store_count_restarts(transaction *within, int64_t id);

/* The jobs of all owners that have not ended. */
int64_t store_count_unended(transaction *within);

#endif
