/* /v1/jobs. */
#include "daemon/fields.h"
#include "daemon/store/owners.h"
#include "internal.h"

#include <stdlib.h>

#define CANCEL_WAIT_US INT64_C(2000000)

/* One job */

static motley_status read_id(const http_request *request, int64_t *out_id, motley_error *error) {
    const char *text = http_parameter(request, "id");
    return parse_id(text, out_id)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, STORE_ABSENT, "you have no job \"%.100s\"", text);
}

static void show_job(http_request *request, void *daemon) {
    motley_error error = MOTLEY_ERROR_INIT;
    int64_t id, wait_us;
    if (read_id(request, &id, &error) || query_wait(request, &wait_us, &error))
        store_fail_request(request, &error);
    else
        watchers_add(daemon, request, id, wait_us);
}

typedef struct cancellation {
    store_request asked;
    job_rules rules;
    int64_t id;
} cancellation;

static motley_status run_cancel(store_call *call, transaction *within, motley_error *error) {
    cancellation *wish = (cancellation *)call;
    MOTLEY_TRY(read_id(wish->asked.request, &wish->id, error));
    return store_cancel_job(within, caller_scope(wish->asked.request), wish->id, &wish->rules,
                            error);
}

/* A job that runs usually stops at once, and then the answer can say so. */
static void finish_cancel(store_call *call, const motley_error *error) {
    cancellation *wish = (cancellation *)call;
    motleyd *daemon = wish->asked.daemon;
    if (error) {
        store_request_done(call, error);
        return;
    }
    scheduler_wake(daemon);
    watchers_add(daemon, wish->asked.request, wish->id, CANCEL_WAIT_US);
    free(wish);
}

static void cancel_job(http_request *request, void *context) {
    motleyd *daemon = context;
    cancellation *wish = store_request_new(daemon, request, NULL, sizeof *wish, run_cancel);
    if (!wish)
        return;
    wish->asked.call.done = finish_cancel;
    wish->rules = daemon->scheduler->rules;
    store_write(daemon, &wish->asked.call);
}

static motley_status run_log(store_call *call, transaction *within, motley_error *error) {
    store_request *asked = (store_request *)call;
    int64_t id, after = 0;
    MOTLEY_TRY(read_id(asked->request, &id, error));
    MOTLEY_TRY(query_int(asked->request, "after", 0, INT64_MAX, &after, error));
    return store_get_log(within, caller_scope(asked->request), id, after, &asked->reply, error);
}

static void show_log(http_request *request, void *daemon) {
    store_answer_read(daemon, request, run_log);
}

/* The list */

static motley_status read_state(const http_request *request, job_state *out_state,
                                motley_error *error) {
    const char *name = http_query(request, "state");
    for (*out_state = 0; *out_state < JOB_STATE_COUNT; ++*out_state)
        if (name && strcmp(job_state_names[*out_state], name) == 0)
            return MOTLEY_OK;
    return name ? MOTLEY_FAIL(error, MOTLEY_INVALID,
                              "\"state\" takes queued, starting, running, completed, failed or "
                              "cancelled, not \"%.100s\"",
                              name)
                : MOTLEY_OK;
}

static motley_status read_scope(transaction *within, const http_request *request,
                                int64_t *out_scope, motley_error *error) {
    const char *name = http_query(request, "owner");
    *out_scope = caller_scope(request);
    if (!name)
        return MOTLEY_OK;
    if (*out_scope && strcmp(name, caller_of(request)->owner) != 0)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN, "only an administrator sees other owners' jobs");
    owner_record owner;
    MOTLEY_TRY(store_find_owner(within, name, &owner, error));
    *out_scope = owner.id;
    return MOTLEY_OK;
}

static motley_status run_list(store_call *call, transaction *within, motley_error *error) {
    store_request *asked = (store_request *)call;
    int64_t scope, before = INT64_MAX, limit = DEFAULT_PAGE;
    job_state state;
    MOTLEY_TRY(read_state(asked->request, &state, error));
    MOTLEY_TRY(query_int(asked->request, "after", 0, INT64_MAX, &before, error));
    MOTLEY_TRY(query_int(asked->request, "limit", 1, MAX_PAGE, &limit, error));
    MOTLEY_TRY(read_scope(within, asked->request, &scope, error));
    asked->reply = store_list_jobs(within, scope, state, before, limit);
    return MOTLEY_OK;
}

static void finish_list(store_call *call, const motley_error *error) {
    const store_request *asked = (store_request *)call;
    const json_t *list = json_object_get(asked->reply, "jobs");
    for (size_t i = 0; i < json_array_size(list); i++)
        scheduler_explain(asked->daemon->scheduler, json_array_get(list, i));
    store_request_done(call, error);
}

static void list_jobs(http_request *request, void *daemon) {
    store_call *call = store_request_new(daemon, request, NULL, sizeof(store_request), run_list);
    if (!call)
        return;
    call->done = finish_list;
    store_read(daemon, call);
}

motley_status jobs_add_routes(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {
        {"POST", "/v1/jobs", route_submit, ROLE_USER, 0},
        {"POST", "/v1/jobs/batch", route_submit_batch, ROLE_USER, 0},
        {"GET", "/v1/jobs", list_jobs, ROLE_USER, 0},
        {"GET", "/v1/jobs/{id}", show_job, ROLE_USER, 0},
        {"DELETE", "/v1/jobs/{id}", cancel_job, ROLE_USER, 0},
        {"GET", "/v1/jobs/{id}/logs", show_log, ROLE_USER, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), daemon, error);
}
