/* For attempts.c and leases.c: checking strangers. A result that is doubted becomes the job's
 * claim, and the job waits for a node that is trusted to run it again. The stranger is paid after
 * that. */
#ifndef DAEMON_STORE_CLAIMS_H
#define DAEMON_STORE_CLAIMS_H

#include "attempts.h"

bool claim_is_doubted(transaction *within, const lease *ended, const stored_job *job,
                      const attempt_result *result, const job_rules *rules);

/* Queues the job again. `outputs` is NULL if the stranger said that it failed. */
void claim_make(transaction *within, const lease *ended, const stored_job *job,
                const attempt_result *result, json_t *outputs);

/* For a job without a budget that was stopped as it had cost too much for strangers: queues it for
 * the trusted nodes. False for any other, and if none of those could run it. */
bool claim_hand_over(transaction *within, const lease *ended, const stored_job *job);

/* Given the check's result, pays the stranger and returns true; or has it forfeit if it was wrong.
 */
bool claim_judge(transaction *within, const stored_job *job, const attempt_result *check,
                 const job_rules *rules, const char **out_shortage);

#endif
