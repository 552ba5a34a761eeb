#include "claims.h"
#include "funds.h"
#include "job_life.h"
#include "owners.h"
#include "strangers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { REASON_SIZE = sizeof(motley_error) + 128 };
#define LONGEST_RETRY_DELAY_US 3.6e9

const char *const attempt_outcome_names[] = {"completed",   "failed",    "failed_for_now",
                                             "interrupted", "not_begun", NULL};

motley_status store_find_lease(transaction *within, const pool_node *node, int64_t job,
                               int64_t generation, lease **out_lease, motley_error *error) {
    *out_lease = lease_find(within, node, job, generation);
    return *out_lease
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, STORE_CONFLICT, "the lease on job %" PRId64 " is lost", job);
}

/* While it runs */

void store_report_progress(transaction *within, const lease *held, double progress,
                           const log_line *lines) {
    if (progress >= 0 && !held->rank && held->purpose != LEASE_SPARE)
        sql_run(within->db, "report_progress", SQL_INT(held->job), SQL_REAL(progress));
    for (; lines; lines = lines->next)
        job_add_log_line(within, held->job, lines->time_us, lines->text);
}

void store_set_meeting(transaction *within, const lease *held, const char *meeting) {
    for (lease *each = lease_of_job(within, held->job, NULL); each; each = each->next_of_job) {
        if (held->rank || each->job != held->job || !each->rank || each->meeting)
            continue;
        each->meeting = transaction_copy(within, meeting, strlen(meeting));
        lease_note_change(within, each);
    }
}

/* {NAME: CID}, which the caller releases; NULL if the owner has no room for them. */
static json_t *keep_blobs(transaction *within, int64_t owner, const named_blobs *files,
                          int64_t keep_us, motley_error *error) {
    const motley_status status = store_check_room(within, owner, files->blobs, files->count, error);
    if (status != MOTLEY_OK) {
        motley_error_set(error, status, "its outputs cannot be kept: %s", error->message);
        return NULL;
    }
    json_t *cids = transaction_need(within, json_object());
    for (size_t i = 0; i < files->count; i++) {
        store_add_blob(within, owner, files->blobs[i], keep_us);
        if (json_object_set_new(cids, files->names[i], json_string(files->blobs[i]->cid.text)) != 0)
            transaction_lacks_memory(within);
    }
    return cids;
}

/* They are held for the job's sake alone, so each goes soon after the next has come. */
static bool carry_checkpoints(transaction *within, stored_job *job, const named_blobs *files) {
    motley_error problem = MOTLEY_ERROR_INIT;
    json_t *cids = keep_blobs(within, job->owner, files, 0, &problem);
    if (!cids) {
        job_log(within, job->id, "%s", problem.message);
        return false;
    }
    char *text = transaction_dump(within, cids);
    job_hold_named(within, job->owner, cids, 0, 1);
    job_hold_named(within, job->owner, job->checkpoints, 0, -1);
    for (size_t i = 0; i < files->count; i++)
        store_note_blob_named(within, job->owner, files->blobs[i]->cid.text);
    sql_run(within->db, "set_checkpoints", SQL_INT(job->id), SQL_TEXT(text));
    free(text);
    json_decref(job->checkpoints);
    job->checkpoints = cids;
    return true;
}

bool store_keep_checkpoints(transaction *within, int64_t id, const named_blobs *files) {
    stored_job job;
    const bool are_kept = job_load(within, 0, id, &job) && job.state < JOB_COMPLETED &&
                          carry_checkpoints(within, &job, files);
    stored_job_free(&job);
    for (lease *each = lease_of_job(within, id, NULL); are_kept && each; each = each->next_of_job)
        if (each->job == id) {
            stored_job_free(&each->loaded);
            roster_note_change(within, each->node, false); /* so other coordinators read it again */
        }
    return are_kept;
}

/* A stranger's checkpoint would pass into the result of a node that is trusted. */
static bool may_leave_checkpoints(const lease *held) {
    return (held->node->flags & NODE_IS_TRUSTED) && !held->rank && held->purpose != LEASE_SPARE;
}

bool store_set_checkpoints(transaction *within, const lease *held, const named_blobs *files) {
    return may_leave_checkpoints(held) && store_keep_checkpoints(within, held->job, files);
}

/* Its end */

typedef struct ending {
    transaction *within;
    const job_rules *rules;
    lease ended; /* a copy, as it is gone */
    stored_job job;
    attempt_result result;
    bool were_outputs_kept;
    motley_error problem;                      /* which the result's reason may be */
    device_use limited[MOTLEY_RESOURCE_COUNT]; /* and these what it used */
} ending;

static void complete(ending *end) {
    motley_error problem = MOTLEY_ERROR_INIT;
    json_t *outputs = keep_blobs(end->within, end->job.owner, &end->result.outputs,
                                 end->rules->keep_jobs_us, &problem);
    /* What nobody has checked answers no later job. */
    const bool may_be_reused =
        end->result.is_repeatable && (end->ended.node->flags & NODE_IS_TRUSTED);
    if (outputs)
        job_end(end->within, &end->job,
                &(job_ending){JOB_COMPLETED, "", outputs, false, may_be_reused}, end->rules);
    else
        store_fail_job(end->within, &end->job, problem.message, end->rules);
    end->were_outputs_kept = outputs != NULL;
    json_decref(outputs);
}

/* Those from which no attempt may go on are still the outputs of a job that has ended. */
static void keep_last_checkpoints(ending *end) {
    transaction *within = end->within;
    motley_error problem = MOTLEY_ERROR_INIT;
    json_t *outputs = keep_blobs(within, end->job.owner, &end->result.outputs,
                                 end->rules->keep_jobs_us, &problem);
    char *text = transaction_dump(within, outputs);
    if (outputs)
        sql_run(within->db, "set_outputs", SQL_INT(end->job.id), SQL_TEXT(text));
    else
        job_log(within, end->job.id, "%s", problem.message);
    end->were_outputs_kept = outputs != NULL;
    free(text);
    json_decref(outputs);
}

static void fail(const ending *end) {
    if (claim_hand_over(end->within, &end->ended, &end->job))
        return;
    job_log(end->within, end->job.id, "%s", end->result.reason);
    store_fail_job(end->within, &end->job, end->result.reason, end->rules);
}

static void retry(ending *end) {
    stored_job *job = &end->job;
    const char *cause = end->result.reason;
    char reason[REASON_SIZE];
    if (++job->failures > job->spec.retries) {
        (void)snprintf(reason, sizeof reason, "%s (tried %" PRId64 " times)", cause, job->failures);
        store_fail_job(end->within, job, job->failures > 1 ? reason : cause, end->rules);
        return;
    }
    (void)snprintf(reason, sizeof reason, "retry %" PRId64 " of %" PRId64 " follows: %s",
                   job->failures, job->spec.retries, cause);
    double delay_us = ldexp((double)end->rules->retry_delay_us, (int)job->failures - 1);
    job_queue_again(end->within, job, (int64_t)fmin(delay_us, LONGEST_RETRY_DELAY_US), reason);
}

static void count_use(const ending *end) {
    transaction *within = end->within;
    const double share = capacity_share(&end->ended.node->traits.has, &end->ended.held);
    const double use = store_recent_use(within, end->job.owner, end->rules) +
                       share * (double)(end->job.spec.ranks * end->result.duration_us) / 1e6;
    owner_record *user = owner_to_change(within, end->job.owner);
    if (user) {
        user->recent_use = use;
        user->used_us = within->now_us;
    }
    sql_run(within->db, "count_attempt", SQL_INT(end->job.id), SQL_INT(end->result.duration_us),
            SQL_REAL(fmax(0, end->result.progress)));
}

/* Returns why the job must fail, or NULL. Only one run is paid for: the stranger's if the check
 * bears it out, and of two that raced, the winner's. */
static const char *pay(ending *end) {
    transaction *within = end->within;
    lease *ended = &end->ended;
    const bool has_completed = end->result.outcome == ATTEMPT_COMPLETED;
    const char *shortage = NULL;
    if (ended->purpose == LEASE_CHECK &&
        (!has_completed || claim_judge(within, &end->job, &end->result, end->rules, &shortage)))
        return shortage;
    if (!(ended->node->flags & NODE_IS_TRUSTED) && !has_completed && !ended->stop)
        return NULL;
    if (ended->purpose == LEASE_SPARE && !has_completed && ended->stop == STOP_OUTBID)
        return NULL; /* it gave way by the pool's choice, and not by its owner's priority */
    if (ended->purpose != LEASE_BOUGHT && !funds_buy_late(within, &end->job, ended))
        return NULL;
    stranger_limit_use(within, ended, &end->job, end->rules, &end->result.used, end->limited);
    return funds_meter(within, &end->job, &end->result.used, true, NULL);
}

static void go_on(ending *end) {
    transaction *within = end->within;
    const attempt_result *result = &end->result;
    const char *shortage = NULL;
    if (result->outcome != ATTEMPT_NOT_BEGUN) {
        count_use(end);
        shortage = pay(end);
    }
    const bool has_checkpoints = result->outcome != ATTEMPT_COMPLETED && result->outputs.count;
    if (has_checkpoints && may_leave_checkpoints(&end->ended))
        end->were_outputs_kept = carry_checkpoints(within, &end->job, &result->outputs);
    if (end->ended.stop == STOP_CANCELLED) {
        job_end_as_cancelled(within, &end->job, end->rules);
    } else if (shortage && result->outcome != ATTEMPT_FAILED) {
        store_fail_job(within, &end->job, shortage, end->rules);
    } else if (result->outcome == ATTEMPT_COMPLETED) {
        complete(end);
    } else if (result->outcome == ATTEMPT_FAILED) {
        fail(end);
    } else if (result->outcome == ATTEMPT_FAILED_FOR_NOW) {
        retry(end);
    } else if (result->outcome == ATTEMPT_INTERRUPTED) {
        job_queue_again(within, &end->job, result->pause_us, result->reason);
    } else {
        end->job.attempts--;
        store_delay_job(within, &end->job, 0, "");
    }
    if (has_checkpoints && !may_leave_checkpoints(&end->ended) &&
        store_job_is_over(within, end->job.id))
        keep_last_checkpoints(end);
}

/* A stranger's result, and its word that a job cannot be done, may first be put to a test. Outputs
 * that cannot be kept cannot be checked, so they count as a failure. */
static bool is_held_back(ending *end) {
    transaction *within = end->within;
    if (!(end->ended.node->flags & NODE_IS_TRUSTED) &&
        stranger_check_files(within, end->job.owner, &end->result.outputs, end->rules,
                             &end->problem) != MOTLEY_OK) {
        end->result.outputs.count = 0;
        if (end->result.outcome == ATTEMPT_COMPLETED) {
            end->result.outcome = ATTEMPT_FAILED_FOR_NOW;
            end->result.reason = end->problem.message;
        }
    }
    if (!claim_is_doubted(within, &end->ended, &end->job, &end->result, end->rules))
        return false;
    json_t *outputs =
        end->result.outcome == ATTEMPT_COMPLETED
            ? keep_blobs(within, end->job.owner, &end->result.outputs, 0, &end->problem)
            : NULL;
    if (end->ended.purpose != LEASE_BOUGHT && outputs)
        (void)funds_buy_late(within, &end->job, &end->ended);
    stranger_limit_use(within, &end->ended, &end->job, end->rules, &end->result.used, end->limited);
    claim_make(within, &end->ended, &end->job, &end->result, outputs);
    end->were_outputs_kept = outputs != NULL;
    json_decref(outputs);
    return true;
}

/* The first rank speaks for the job, and learns of another's failure by being stopped. */
static void end_later_rank(transaction *within, lease *held, const attempt_result *result) {
    if (result->outcome != ATTEMPT_COMPLETED && !held->stop) {
        job_log(within, held->job, "rank %d, on %s: %s", held->rank, held->node->name,
                result->reason);
        store_stop_lease(within, held,
                         result->outcome >= ATTEMPT_INTERRUPTED ? STOP_MAINTENANCE : STOP_RANK);
    }
    lease_remove(within, held);
}

bool store_end_attempt(transaction *within, lease *held, const attempt_result *result,
                       const job_rules *rules) {
    const stored_job *job = lease_job(within, held);
    if (!job)
        return false;
    store_report_progress(within, held, -1, result->lines);
    if (held->rank) {
        end_later_rank(within, held, result);
        return false;
    }
    ending end = {
        within, rules, *held, stored_job_share(job), *result, .problem = MOTLEY_ERROR_INIT};
    /* Work that is done need not be done again, and a node's own failure says more than a stop. */
    if (held->stop && held->stop != STOP_RANK && result->outcome != ATTEMPT_COMPLETED &&
        result->outcome != ATTEMPT_NOT_BEGUN) {
        end.result.outcome = stop_order_of(held->stop).outcome;
        end.result.reason = held->stop == STOP_BUDGET && !job->spec.budget
                                ? STRANGER_COST_REASON
                                : stop_order_of(held->stop).reason;
    }
    if (result->outcome != ATTEMPT_COMPLETED && job_leave_to_rival(within, held)) {
        if (end.ended.purpose == LEASE_BOUGHT)
            funds_release(within, &end.job, 0);
    } else {
        if (held->purpose == LEASE_SPARE)
            sql_run(within->db, "set_job_node", SQL_INT(held->job), SQL_TEXT(held->node->name));
        job_drop_leases(within, end.job.id);
        if (!is_held_back(&end))
            go_on(&end);
    }
    stored_job_free(&end.job);
    return end.were_outputs_kept;
}
