/* POST /v1/jobs, and the same for many jobs with one flush. */
#include "daemon/blobs/blobs.h"
#include "daemon/fields.h"
#include "internal.h"

#include <stdlib.h>

/* A job is sent on inside other JSON, and a worker that could not parse that would get no order. */
enum { MAX_BATCH = 1000, MAX_DEPTH = 500 };

typedef struct submission {
    job_spec spec;
    new_job job;
    motley_error *problem; /* its refusal, or its job's `obstacle` */
    int64_t id;
} submission;

typedef struct submissions {
    store_request asked;
    job_rules rules;
    size_t count;
    submission items[];
} submissions;

/* Reading */

/* All that may have changed since the same job was first sent. */
static motley_status find_obstacle(const store_request *asked, submission *sent,
                                   const motley_error *shortage, motley_error *error) {
    MOTLEY_TRY(scheduler_check(asked->daemon, &sent->spec, caller_of(asked->request)->owner,
                               &sent->job.runner_version, error));
    if (sent->job.deadline_us && sent->job.deadline_us <= wall_us())
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it can never run: its deadline, %s, has passed",
                           text_of_time(sent->job.deadline_us).text);
    if (asked->daemon->is_draining)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "the daemon is stopping, and takes no new job");
    return shortage->status ? MOTLEY_FAIL(error, shortage->status, "%s", shortage->message)
                            : MOTLEY_OK;
}

static bool is_deeper(json_t *value, int levels) {
    bool has_deeper = levels < 0;
    for (size_t i = 0; !has_deeper && i < json_array_size(value); i++)
        has_deeper = is_deeper(json_array_get(value, i), levels - 1);
    for (void *at = json_object_iter(value); !has_deeper && at;
         at = json_object_iter_next(value, at))
        has_deeper = is_deeper(json_object_iter_value(at), levels - 1);
    return has_deeper;
}

static motley_status read_job(const store_request *asked, const json_t *body, submission *sent,
                              motley_error *error) {
    sent->spec.retries = setting_int(asked->daemon->settings, "jobs.retries");
    sent->job = (new_job){
        .owner = caller_of(asked->request)->owner_id, .spec = &sent->spec, .request = body};
    if (!json_is_object(body))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "a job is an object");
    MOTLEY_TRY(spec_read(body, &sent->spec, error));
    if (is_deeper(sent->spec.parameters, MAX_DEPTH))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"parameters\" are nested over %d deep",
                           MAX_DEPTH);
    return field_time(body, "deadline", wall_us(), &sent->job.deadline_us, error);
}

/* Without the memory for that, it has neither a problem nor an id. */
static void keep_problem(submission *sent, const motley_error *problem) {
    if (!sent->problem)
        sent->problem = malloc(sizeof *problem);
    if (sent->problem)
        *sent->problem = *problem;
    else
        sent->job.spec = NULL;
}

static void read_submission(const store_request *asked, const json_t *body, submission *sent,
                            const motley_error *shortage) {
    motley_error problem = MOTLEY_ERROR_INIT;
    const bool is_read = read_job(asked, body, sent, &problem) == MOTLEY_OK;
    if (is_read && find_obstacle(asked, sent, shortage, &problem) == MOTLEY_OK)
        return;
    keep_problem(sent, &problem);
    sent->job.obstacle = sent->problem;
    if (!is_read || !sent->spec.idempotency_key)
        sent->job.spec = NULL;
}

/* Writing */

static void add_jobs(submissions *all, transaction *within) {
    for (submission *sent = all->items; sent < all->items + all->count; sent++) {
        motley_error problem = MOTLEY_ERROR_INIT;
        if (!sent->job.spec ||
            !(problem.status = store_add_job(within, &sent->job, &all->rules, &sent->id, &problem)))
            continue;
        sent->id = 0;
        keep_problem(sent, &problem);
    }
}

static motley_status refusal_of(const submission *sent, motley_error *error) {
    return sent->problem ? MOTLEY_FAIL(error, sent->problem->status, "%s", sent->problem->message)
                         : OUT_OF_MEMORY(error);
}

static motley_status run_single(store_call *call, transaction *within, motley_error *error) {
    submissions *all = (submissions *)call;
    add_jobs(all, within);
    return all->items->id ? store_get_job(within, 0, all->items->id, &all->asked.reply, error)
                          : refusal_of(all->items, error);
}

static motley_status run_batch(store_call *call, transaction *within, motley_error *error) {
    submissions *all = (submissions *)call;
    add_jobs(all, within);
    json_t *list = transaction_need(within, json_array());
    for (const submission *sent = all->items; sent < all->items + all->count; sent++) {
        const motley_status status = sent->id ? MOTLEY_OK : refusal_of(sent, error);
        transaction_append(within, list,
                           sent->id
                               ? json_pack("{s:o}", "id", json_sprintf("%lld", (long long)sent->id))
                               : json_pack("{s:o,s:i}", "error", text_json(error->message),
                                           "status", store_http_status(status)));
    }
    all->asked.reply = json_pack("{s:o}", "jobs", list);
    return MOTLEY_OK;
}

static void finish(store_call *call, const motley_error *error) {
    submissions *all = (submissions *)call;
    struct scheduler *jobs = all->asked.daemon->scheduler;
    for (size_t i = 0; i < all->count; i++) {
        jobs->submitted += !error && all->items[i].id;
        free(all->items[i].problem);
    }
    scheduler_explain(jobs, all->asked.reply);
    store_request_done(call, error);
}

/* Takes `body`, of which `list` is a part; without that, `body` is the one job. */
static void submit(motleyd *daemon, http_request *request, json_t *body, const json_t *list) {
    const size_t count = list ? json_array_size(list) : 1;
    submissions *all =
        store_request_new(daemon, request, body, sizeof *all + count * sizeof *all->items,
                          list ? run_batch : run_single);
    if (!all)
        return;
    all->asked.call.done = finish;
    all->rules = daemon->scheduler->rules;
    motley_error problem = MOTLEY_ERROR_INIT;
    problem.status = blobs_check_disk(daemon, 0, &problem);
    for (; all->count < count; all->count++)
        read_submission(&all->asked, list ? json_array_get(list, all->count) : body,
                        &all->items[all->count], &problem);
    if (!list && !all->items->job.spec) {
        (void)refusal_of(all->items, &problem);
        finish(&all->asked.call, &problem);
        return;
    }
    /* Woken first, the scheduler's step is due before the store's, and so one flush serves both. */
    scheduler_wake(daemon);
    store_write(daemon, &all->asked.call);
}

static void refuse(http_request *request, json_t *body, const motley_error *error) {
    json_decref(body);
    store_fail_request(request, error);
}

void route_submit(http_request *request, void *context) {
    motley_error error = MOTLEY_ERROR_INIT;
    json_t *body = http_body_json(request);
    if (body && field_idempotency_key(request, body, &(const char *){NULL}, &error) != MOTLEY_OK)
        refuse(request, body, &error);
    else if (body)
        submit(context, request, body, NULL);
}

void route_submit_batch(http_request *request, void *context) {
    motley_error error = MOTLEY_ERROR_INIT;
    json_t *body = http_body_json(request), *list = json_object_get(body, "jobs");
    if (!body)
        return;
    if (!json_is_array(list) || json_array_size(list) > MAX_BATCH)
        motley_error_set(&error, MOTLEY_INVALID, "\"jobs\" takes a list of at most %d jobs",
                         MAX_BATCH);
    else if (http_header(request, "Idempotency-Key"))
        motley_error_set(&error, MOTLEY_INVALID,
                         "in a batch, each job has its own idempotency_key");
    if (error.status != MOTLEY_OK || fields_check(body, "jobs", &error) != MOTLEY_OK)
        refuse(request, body, &error);
    else
        submit(context, request, body, list);
}
