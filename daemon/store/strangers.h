/* What a stranger's node may take from a job's owner, in money and in room for blobs. */
#ifndef DAEMON_STORE_STRANGERS_H
#define DAEMON_STORE_STRANGERS_H

#include "attempts.h"

#define STRANGER_COST_REASON "it has no budget, and has cost all that pool.max_stranger_cost allows"

/* What strangers may yet be paid for a job without a budget. */
int64_t stranger_credits_left(transaction *within, const stored_job *job, const job_rules *rules);

/* Cuts what the lease has `used` down to what that pays for. The lines are then those in `room`. */
void stranger_limit_use(transaction *within, const lease *ended, const stored_job *job,
                        const job_rules *rules, use_list *used,
                        device_use room[MOTLEY_RESOURCE_COUNT]);

/* Refuses files that are more than the job's owner should keep on a stranger's word. */
motley_status stranger_check_files(transaction *within, int64_t owner, const named_blobs *files,
                                   const job_rules *rules, motley_error *error);

#endif
