#include "claims.h"
#include "daemon/log.h"
#include "funds.h"
#include "job_life.h"
#include "lib/text/buffer.h"
#include "owners.h"
#include "support/fnv.h"

#include <math.h>

enum { LATE_JOBS_A_STEP = 1000 };

/* The queue */

void store_delay_job(transaction *within, const stored_job *job, int64_t until_us,
                     const char *reason) {
    funds_release(within, job, 0);
    sql_run(within->db, "queue_again", SQL_INT(job->id), SQL_TEXT(reason),
            SQL_INT_IF(until_us > within->now_us, until_us), SQL_INT(job->attempts),
            SQL_INT(job->failures), SQL_INT(job->restarts));
}

void store_fail_job(transaction *within, const stored_job *job, const char *reason,
                    const job_rules *rules) {
    job_end(within, job, &(job_ending){.state = JOB_FAILED, .reason = reason}, rules);
}

int64_t store_handle_due_jobs(transaction *within, const job_rules *rules) {
    sql *db = within->db;
    sql_rows *row = sql_query(db, "next_due", SQL_NONE);
    int64_t waking_us = sql_int(row, "waking_us"), expiry_us = sql_int(row, "expiry_us");
    const int64_t due_us =
        waking_us && (!expiry_us || waking_us < expiry_us) ? waking_us : expiry_us;
    if (!due_us || due_us > within->now_us)
        return due_us;
    stored_job job;
    for (int count = 0; count < LATE_JOBS_A_STEP &&
                        job_read(within, sql_query(db, "late_job", SQL_INT(within->now_us)), &job);
         count++) {
        store_fail_job(within, &job,
                       job.deadline_us && job.deadline_us <= within->now_us
                           ? "its deadline passed while it waited"
                           : "it did not start within its max_latency",
                       rules);
        stored_job_free(&job);
    }
    sql_run(db, "wake_jobs", SQL_INT(within->now_us));
    return due_us; /* the next step learns of the next */
}

static bool first_sound_job(transaction *within, const char *statement, const char *line,
                            const job_rules *rules, stored_job *out_job) {
    for (; job_read(within, sql_query(within->db, statement, SQL_TEXT(line)), out_job);
         stored_job_free(out_job)) {
        const char *damage =
            store_get_owner(within, out_job->owner, &(owner_record){0}) ? out_job->damage : "owner";
        if (!damage)
            return true;
        char reason[sizeof DAMAGE_REASON + 16];
        (void)snprintf(reason, sizeof reason, DAMAGE_REASON, damage);
        store_fail_job(within, out_job, reason, rules);
        if (!sql_has_failed(within->db))
            log_event(LOG_ERROR, "a damaged job is failed", "{s:I,s:s}", "job",
                      (json_int_t)out_job->id, "error", reason);
    }
    return false;
}

bool store_first_in_line(transaction *within, const char *line, const job_rules *rules,
                         stored_job *out_job) {
    return first_sound_job(within, "first_in_line", line, rules, out_job);
}

bool store_first_of_next_line(transaction *within, const char *line, const job_rules *rules,
                              stored_job *out_job) {
    return first_sound_job(within, "first_of_next_line", line, rules, out_job);
}

int64_t store_gpus_in_use(transaction *within, int64_t owner) {
    int64_t count = 0;
    FOR_EACH_NODE (node, within)
        for (const lease *held = node->leases; held; held = lease_next_shift(held))
            count += held->owner == owner ? __builtin_popcountll(held->held.gpus) : 0;
    return count;
}

int64_t store_count_unended(transaction *within) {
    owners_write(within);
    return sql_int(sql_query(within->db, "unended", SQL_NONE), "jobs");
}

bool store_job_is_over(transaction *within, int64_t id) {
    return !sql_query(within->db, "unended_job", SQL_INT(id)) && !sql_has_failed(within->db);
}

int64_t store_count_restarts(transaction *within, int64_t id) {
    sql_rows *row = sql_query(within->db, "unended_job", SQL_INT(id));
    return row ? sql_int(row, "restarts") : -1;
}

double store_recent_use(transaction *within, int64_t owner, const job_rules *rules) {
    owner_record user;
    (void)store_get_owner(within, owner, &user);
    double age_us = fmax(0, (double)(within->now_us - user.used_us));
    return user.recent_use * exp2(-age_us / (double)rules->half_life_us);
}

/* Giving leases */

uint64_t job_likeness(const stored_job *job) {
    char *text = json_object_size(job->spec.parameters)
                     ? json_dumps(job->spec.parameters, JSON_COMPACT | JSON_SORT_KEYS)
                     : NULL;
    const uint64_t likeness =
        fnv_text(job->signature + (uint64_t)job->spec.needs.cores + 1, text ? text : "");
    free(text);
    return likeness;
}

static void add_lease(transaction *within, const stored_job *job, lease terms) {
    terms.loaded = stored_job_share(job);
    terms.loaded.attempts++;
    terms.job = job->id;
    terms.generation = ++terms.loaded.generation;
    terms.owner = job->owner;
    terms.priority = job->spec.priority;
    terms.leased_us = within->now_us;
    terms.likeness = job_likeness(job);
    (void)lease_add(within, &terms);
}

/* No name has a control character, so a line break parts them. */
void store_lease_job(transaction *within, const stored_job *job, const lease *ranks, size_t count) {
    text_buffer names = {0};
    for (size_t i = 0; i < count; i++) {
        lease terms = ranks[i];
        terms.rank = (int32_t)i;
        add_lease(within, job, terms);
        text_add_string(&names, i ? "\n" : "");
        text_add_string(&names, terms.node->name);
    }
    if (names.failed)
        transaction_lacks_memory(within);
    sql_run(within->db, "lease_job", SQL_INT(job->id), SQL_TEXT(names.data),
            SQL_INT(within->now_us));
    free(names.data);
}

bool store_lease_spare(transaction *within, lease *straggler, pool_node *node, const grant *held) {
    stored_job job;
    straggler->was_raced = true;
    if (!job_load(within, 0, straggler->job, &job) || job.generation != straggler->generation) {
        stored_job_free(&job);
        return false;
    }
    add_lease(within, &job,
              (lease){.node = node, .held = *held, .shift = job.id, .purpose = LEASE_SPARE});
    sql_run(within->db, "lease_again", SQL_INT(job.id));
    job_log(within, job.id, "it is slow on %s, so %s runs it too", straggler->node->name,
            node->name);
    stored_job_free(&job);
    return true;
}

/* Stopping */

stop_order stop_order_of(lease_stop why) {
    static const stop_order orders[] = {
        [STOP_NONE] = {ATTEMPT_INTERRUPTED, "its node lost its lease"},
        [STOP_OUTBID] = {ATTEMPT_INTERRUPTED, OUTBID_REASON},
        [STOP_MAINTENANCE] = {ATTEMPT_INTERRUPTED,
                              "its node went into maintenance, so it starts again"},
        [STOP_RANK] = {ATTEMPT_FAILED_FOR_NOW, "another of its ranks failed"},
        [STOP_DEADLINE] = {ATTEMPT_FAILED, "its deadline passed while it ran"},
        [STOP_RUN_TIME] = {ATTEMPT_FAILED, "it ran longer than its owner's max_run_time"},
        [STOP_BUDGET] = {ATTEMPT_FAILED, "it reached its budget"},
        [STOP_FUNDS] = {ATTEMPT_FAILED, "its owner's funds ran out"},
        [STOP_CANCELLED] = {ATTEMPT_FAILED, "it was cancelled"}};
    return orders[why < COUNT_OF(orders) ? why : STOP_NONE];
}

static void mark_stopped(transaction *within, lease *held, lease_stop why) {
    if (why <= held->stop || (held->stop && why == STOP_RANK))
        return;
    held->stopped_us = held->stop ? held->stopped_us : within->now_us;
    held->stop = why;
    lease_note_change(within, held);
}

/* The ranks of a job stop together. Its second run goes on, unless the job itself is at fault. */
void store_stop_lease(transaction *within, lease *held, lease_stop why) {
    for (lease *each = lease_of_job(within, held->job, NULL); each; each = each->next_of_job)
        if (each->job == held->job && (each->generation == held->generation || why > STOP_RANK))
            mark_stopped(within, each, why);
}

/* Taking back */

static void start_again(transaction *within, stored_job *job, const job_rules *rules) {
    if (job->is_cancelling)
        job_end_as_cancelled(within, job, rules);
    else if (++job->restarts > rules->max_restarts)
        store_fail_job(within, job,
                       "its node died under it more often than jobs.max_restarts allows", rules);
    else
        job_queue_again(within, job, 0, "its node died, so it starts again");
}

void store_take_back(transaction *within, lease *held, const job_rules *rules) {
    stored_job job;
    if (!job_load(within, 0, held->job, &job)) {
        lease_remove(within, held);
        return;
    }
    if (held->purpose == LEASE_BOUGHT)
        funds_release(within, &job, MOTLEY_MARKET_FAULT);
    if (!job_leave_to_rival(within, held)) {
        const lease ended = *held;
        const attempt_result lost = {.outcome = ATTEMPT_INTERRUPTED,
                                     .reason = stop_order_of(STOP_NONE).reason};
        job_drop_leases(within, job.id);
        if (claim_is_doubted(within, &ended, &job, &lost, rules))
            claim_make(within, &ended, &job, &lost, NULL);
        else if (!claim_hand_over(within, &ended, &job))
            start_again(within, &job, rules);
    }
    stored_job_free(&job);
}

void store_take_back_unleased(transaction *within, const job_rules *rules) {
    for (stored_job job;
         job_read(within, sql_query(within->db, "job_without_lease", SQL_NONE), &job);
         stored_job_free(&job)) {
        funds_release(within, &job, MOTLEY_MARKET_FAULT);
        start_again(within, &job, rules);
    }
}
