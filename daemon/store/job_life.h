/* For the store's own files: the steps that every job goes through, each in one place. */
#ifndef DAEMON_STORE_JOB_LIFE_H
#define DAEMON_STORE_JOB_LIFE_H

#include "internal.h"
#include "leases.h"

#define DAMAGE_REASON "the store's record of it is damaged: its %s cannot be read"

/* False, with nothing to free, if there is no such job or the transaction has failed. A row that is
 * damaged gives a job with `damage`, since failing the transaction would stop all other jobs too.
 */
bool job_load(transaction *within, int64_t scope, int64_t id, stored_job *out_job);
bool job_read(transaction *within, sql_rows *row, stored_job *out_job);

/* Gives it a spec that no node runs, in place of its own. */
void job_lose_spec(transaction *within, stored_job *job);

/* Fails unless the owner has all that the job names. The caller releases the manifest, if the model
 * has one, also after a failure. */
motley_status job_find_blobs(transaction *within, int64_t owner, const job_spec *spec,
                             json_t **out_manifest, int64_t *out_input_bytes, motley_error *error);

/* holding_change for each of those. */
void job_hold_blobs(transaction *within, int64_t owner, const job_spec *spec,
                    const json_t *manifest, int64_t keep_us, int more);

/* The same for {NAME: CID}, or for NULL. */
void job_hold_named(transaction *within, int64_t owner, json_t *cids, int64_t keep_us, int more);

typedef struct job_ending {
    job_state state;
    const char *reason;
    const json_t *outputs;
    bool is_cached, is_repeatable;
} job_ending;

/* The only way in which a job ends. Without `outputs`, its checkpoints take their place. */
void job_end(transaction *within, const stored_job *job, const job_ending *ending,
             const job_rules *rules);

void job_end_as_cancelled(transaction *within, const stored_job *job, const job_rules *rules);

/* The reason is soon written over, so the log keeps it too. */
void job_queue_again(transaction *within, const stored_job *job, int64_t pause_us,
                     const char *reason);

void job_drop_leases(transaction *within, int64_t id);

/* If another node is running the job apart from this lease, removes this one and returns true. */
bool job_leave_to_rival(transaction *within, lease *held);

void job_add_log_line(transaction *within, int64_t id, int64_t time_us, const char *text);
__attribute__((format(printf, 3, 4))) void job_log(transaction *within, int64_t id,
                                                   const char *format, ...);

#endif
