/* The scheduler's life, and what it tells of the jobs. */
#include "daemon/fields.h"
#include "daemon/log.h"
#include "daemon/prometheus.h"
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

/* Not at once, so that one step follows all that this turn of the loop brings. */
void scheduler_wake(motleyd *daemon) {
    event_active(daemon->scheduler->on_due, 0, 0);
}

static int by_line(const void *a, const void *b) {
    return strcmp(a, b);
}

static json_t *waiting_reason(const struct scheduler *jobs, const char *line, const char *id) {
    if (jobs->is_lone && jobs->daemon->is_draining)
        return json_string("it waits for the daemon to start again");
    if (jobs->is_lone && jobs->state != NODE_ONLINE)
        return json_sprintf("it waits for a node that is online; this one is set to %s",
                            node_state_names[jobs->state]);
    if (jobs->is_lone && jobs->lacks_disk)
        return json_string("it waits for room on the disk, which is full");
    const held_line *held =
        jobs->held_count ? bsearch(line, jobs->held_lines, jobs->held_count, sizeof *held, by_line)
                         : NULL;
    if (!held)
        return json_string("it waits for its turn");
    if (strtoll(id, NULL, 10) <= held->first_job)
        return json_sprintf("it waits for %s", held->why);
    return json_sprintf("it waits behind job %" PRId64 ", which waits for %s", held->first_job,
                        held->why);
}

void scheduler_explain(const struct scheduler *jobs, json_t *job) {
    const char *line = json_string_value(json_object_get(job, "line"));
    const char *earlier = json_string_value(json_object_get(job, "reason"));
    json_t *reason =
        line ? waiting_reason(jobs, line, json_string_value(json_object_get(job, "id"))) : NULL;
    if (reason)
        (void)json_object_set_new(
            job, "reason",
            json_sprintf("%s%s%s", earlier, *earlier ? "; " : "", json_string_value(reason)));
    json_decref(reason);
    (void)json_object_del(job, "line");
}

static void hear_of_end(motleyd *daemon, const ended_job *job) {
    if (job->state < JOB_STATE_COUNT)
        daemon->scheduler->ended[job->state]++;
    if (job->state < JOB_STATE_COUNT && log_is_on(LOG_DEBUG))
        log_event(LOG_DEBUG, "job ended", "{s:I,s:s}", "job", (json_int_t)job->id, "state",
                  job_state_names[job->state]);
    watchers_tell(daemon->scheduler, job->id);
    checkpoints_forget(daemon, job->id);
}

static void hear(motleyd *daemon, uint32_t notices) {
    if (notices & NOTICE_WORK)
        scheduler_wake(daemon);
    if (notices & NOTICE_ENDS)
        watchers_look_again(daemon->scheduler);
}

static motley_status read_credits(const program_settings *values, const char *key,
                                  int64_t *out_amount, motley_error *error) {
    json_t *written = json_pack("{s:o}", key, text_json(setting_text(values, key, 0)));
    const motley_status status =
        written ? field_amount(written, key, out_amount, error) : OUT_OF_MEMORY(error);
    json_decref(written);
    return status == MOTLEY_INVALID ? error->status = MOTLEY_USAGE : status;
}

static motley_status read_rules(const program_settings *values, job_rules *out_rules,
                                motley_error *error) {
    job_rules rules = {.max_queued = setting_int(values, "jobs.max_queued"),
                       .max_restarts = setting_int(values, "jobs.max_restarts"),
                       .keep_blobs_us = setting_int(values, "blobs.keep") / 1000,
                       .keep_jobs_us = setting_int(values, "jobs.keep") / 1000,
                       .retry_delay_us = setting_int(values, "jobs.retry_delay") / 1000,
                       .lease_us = setting_int(values, "jobs.lease") / 1000,
                       .half_life_us = setting_int(values, "jobs.share_half_life") / 1000,
                       .max_nodes = setting_int(values, "pool.max_nodes"),
                       .forget_us = setting_int(values, "pool.keep_offline") / 1000,
                       .max_stranger_output = setting_int(values, "pool.max_stranger_output"),
                       .check_share = setting_float(values, "pool.check_share"),
                       .straggler_factor = setting_float(values, "pool.straggler_factor")};
    MOTLEY_TRY(read_credits(values, "pool.forfeit", &rules.forfeit, error));
    MOTLEY_TRY(read_credits(values, "pool.max_stranger_cost", &rules.max_stranger_cost, error));
    *out_rules = rules;
    return MOTLEY_OK;
}

static void configure(motleyd *daemon) {
    motley_error error = MOTLEY_ERROR_INIT;
    if (read_rules(daemon->settings, &daemon->scheduler->rules, &error) != MOTLEY_OK)
        log_event(LOG_ERROR, "jobs keep their old settings", "{s:o}", "error",
                  text_json(error.message));
    scheduler_wake(daemon);
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct scheduler *jobs = daemon->scheduler = calloc(1, sizeof *jobs);
    if (!jobs)
        return OUT_OF_MEMORY(error);
    jobs->daemon = daemon;
    jobs->on_due = event_new(daemon->base, -1, 0, step_start, jobs);
    jobs->on_retry = event_new(daemon->base, -1, 0, own_retry, jobs);
    if (!jobs->on_due || !jobs->on_retry)
        return OUT_OF_MEMORY(error);
    daemon->node->keeper = &own_keeper;
    MOTLEY_TRY(read_rules(daemon->settings, &jobs->rules, error));
    MOTLEY_TRY(step_join(jobs, error));
    store_watch_jobs(daemon, hear_of_end);
    MOTLEY_TRY(own_sweep_checkpoints(daemon, error));
    MOTLEY_TRY(jobs_add_routes(daemon, error));
    MOTLEY_TRY(workers_add_routes(daemon, error));
    return nodes_add_routes(daemon, error);
}

/* Watchers stay for as long as a job may still end here. */
static bool is_idle(motleyd *daemon) {
    struct scheduler *jobs = daemon->scheduler;
    if (!jobs->is_stepping && !jobs->step.is_dismissing)
        scheduler_wake(daemon);
    if (daemon->node->shifts || jobs->recording_count || jobs->is_stepping || jobs->visits)
        return false;
    watchers_dismiss(jobs);
    return true;
}

static void stop(motleyd *daemon) {
    struct scheduler *jobs = daemon->scheduler;
    visit *waiting = jobs->visits;
    jobs->has_stopped = true;
    jobs->visits = NULL;
    visits_finish(jobs, waiting, NULL);
    watchers_dismiss(jobs);
}

static motley_status run_leave(store_call *call, transaction *within, motley_error *error) {
    const struct scheduler *jobs = ((step *)call)->daemon->scheduler;
    pool_node *own = store_node_in_epoch(within, jobs->own_node, jobs->epoch);
    (void)error;
    if (own)
        store_leave(within, own, &jobs->rules);
    return MOTLEY_OK;
}

static void destroy(motleyd *daemon) {
    struct scheduler *jobs = daemon->scheduler;
    if (!jobs)
        return;
    jobs->step.call.run = run_leave;
    if (jobs->epoch && store_is_shared(daemon))
        (void)store_write_now(daemon, &jobs->step.call, NULL);
    if (jobs->on_due)
        event_free(jobs->on_due);
    if (jobs->on_retry)
        event_free(jobs->on_retry);
    free(jobs->held_lines);
    free(jobs);
}

static json_int_t count_queued(const struct scheduler *jobs) {
    json_int_t queued = jobs->unended - jobs->leased;
    return queued > 0 ? queued : 0;
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    const struct scheduler *jobs = daemon->scheduler;
    metric_single(text, "motley_jobs_queued", "gauge", "Jobs that wait",
                  (double)count_queued(jobs));
    metric_single(text, "motley_jobs_running", "gauge", "Jobs that run", (double)jobs->leased);
    metric_single(text, "motley_jobs_submitted_total", "counter", "Submissions that were accepted",
                  (double)jobs->submitted);
    metric_single(text, "motley_jobs_preempted_total", "counter",
                  "Background jobs that were stopped and queued again", (double)jobs->preemptions);
    metric_single(text, "motley_coordinator_syncs_total", "counter",
                  "Requests in which workers renewed their leases", (double)jobs->syncs);
    metric_family(text, "motley_jobs_ended_total", "counter", "Jobs that have ended");
    for (job_state state = JOB_COMPLETED; state < JOB_STATE_COUNT; state++)
        metric_sample(text, "motley_jobs_ended_total", LABELS("state", job_state_names[state]),
                      (double)jobs->ended[state]);
    census_metrics(&jobs->pool, text);
}

static void statistics(motleyd *daemon, json_t *into) {
    const struct scheduler *jobs = daemon->scheduler;
    json_t *counts = json_pack("{s:I,s:I,s:I,s:I}", "queued", count_queued(jobs), "running",
                               (json_int_t)jobs->leased, "submitted", (json_int_t)jobs->submitted,
                               "preempted", (json_int_t)jobs->preemptions);
    for (job_state state = JOB_COMPLETED; state < JOB_STATE_COUNT; state++)
        (void)json_object_set_new(counts, job_state_names[state],
                                  json_integer((json_int_t)jobs->ended[state]));
    (void)json_object_set_new(into, "jobs", counts);
}

/* Where this node cannot run the kind, another may, and that one's runner looks at the job later.
 */
motley_status scheduler_check(const motleyd *daemon, const job_spec *spec, const char *owner,
                              const char **out_version, motley_error *error) {
    const job_kind *kind;
    *out_version = "";
    if (spec->ranks > 1)
        MOTLEY_TRY(ranks_check(spec, error));
    motley_status status = kinds_get(daemon->node->kinds, spec->kind, &kind, error);
    if (status == MOTLEY_OK)
        *out_version = kind->version;
    if (status != MOTLEY_OK || kind->obstacle.status != MOTLEY_OK) {
        if (!daemon->scheduler->is_lone)
            return MOTLEY_OK;
        MOTLEY_TRY(status);
    }
    motley_job_request request;
    status = job_request_make(spec, owner, &request, error);
    if (status == MOTLEY_OK)
        status = kind_check(kind, &request, error);
    job_request_free(&request);
    return status ? error->status = status : status;
}

const motleyd_part scheduler_part = {.start = start,
                                     .configure = configure,
                                     .hear = hear,
                                     .is_idle = is_idle,
                                     .stop = stop,
                                     .destroy = destroy,
                                     .metrics = metrics,
                                     .statistics = statistics};
