/* Jobs as their owners see them. leases.h has what nodes do with them. A `scope` is the one owner
 * whose jobs the caller may see, or 0 for all. */
#ifndef DAEMON_STORE_JOBS_H
#define DAEMON_STORE_JOBS_H

#include "daemon/matching/spec.h"
#include "store.h"

enum { LINE_SIZE = MAX_KIND + 32 };

typedef enum job_state {
    JOB_QUEUED,
    JOB_STARTING,
    JOB_RUNNING,
    JOB_COMPLETED,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_STATE_COUNT
} job_state;

/* Ends with a NULL. */
extern const char *const job_state_names[];

/* The settings that operations on jobs go by, copied so that a reload cannot change them under one.
 */
typedef struct job_rules {
    int64_t max_queued, max_restarts;
    int64_t keep_blobs_us, keep_jobs_us, retry_delay_us, lease_us, half_life_us;
    int64_t max_nodes, forget_us, forfeit, max_stranger_cost, max_stranger_output;
    double check_share, straggler_factor;
} job_rules;

/* It owns its JSON, into which `spec` points. What it lacks is JSON's null, or NULL. */
typedef struct stored_job {
    int64_t id, owner;
    job_state state;
    char line[LINE_SIZE];
    json_t *json, *manifest;
    json_t *checkpoints; /* {NAME: CID}, from an earlier attempt */
    json_t *claim;       /* with one, only a trusted node may run it */
    job_spec spec;
    uint64_t signature;
    int64_t deadline_us, generation, attempts, failures, restarts;
    bool is_cancelling;
    const char *damage; /* a column that cannot be read, and has a stand-in here; or NULL */
} stored_job;

/* Any thread may call these. */
void stored_job_free(stored_job *job);
stored_job stored_job_share(const stored_job *job); /* each copy is freed */
uint64_t job_likeness(const stored_job *job);

/* The outputs that a stranger claims for it, which are to be checked; or NULL. */
static inline json_t *stored_job_claimed(const stored_job *job) {
    return json_object_get(job->claim, "outputs");
}

/* Those of spec_visit_blobs, then its checkpoints, and then those claimed. */
bool stored_job_visit_blobs(const stored_job *job, blob_visitor *visit, void *context);

typedef struct new_job {
    int64_t owner;
    const job_spec *spec;
    const json_t *request; /* as it was sent, to tell a repetition from another job */
    const char *runner_version;
    int64_t deadline_us;
    /* Why it could not be taken now, or NULL. A job that was taken before is found all the same. */
    const motley_error *obstacle;
} new_job;

/* Refuses a job that the pool's nodes, those offline included, could never run. */
motley_status store_check_nodes(transaction *within, const job_spec *spec, motley_error *error);

motley_status store_add_job(transaction *within, const new_job *job, const job_rules *rules,
                            int64_t *out_id, motley_error *error);

/* As the API gives it, and with its "line" if it stands in one. The caller releases it. */
motley_status store_get_job(transaction *within, int64_t scope, int64_t id, json_t **out_job,
                            motley_error *error);

/* {jobs, next}, with ids below `before`. `state` is JOB_STATE_COUNT for all. */
json_t *store_list_jobs(transaction *within, int64_t scope, job_state state, int64_t before,
                        int64_t limit);

/* {lines, next} */
motley_status store_get_log(transaction *within, int64_t scope, int64_t id, int64_t after,
                            json_t **out_log, motley_error *error);

/* A job that waits ends now. One that a node has is told to stop, and ends when its lease does. */
motley_status store_cancel_job(transaction *within, int64_t scope, int64_t id,
                               const job_rules *rules, motley_error *error);

/* Forgets up to `most` jobs that ended over `keep_us` ago, and returns how many. */
int64_t store_expire_jobs(transaction *within, int64_t keep_us, int64_t most);

#endif
