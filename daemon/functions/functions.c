/* /v1/functions. */
#include "daemon/store/functions.h"
#include "daemon/fields.h"
#include "daemon/jobs/scheduler.h"
#include "daemon/prometheus.h"
#include "daemon/store/owners.h"
#include "internal.h"

#include <stdlib.h>

enum { SWEEP_US = 60000000 };

typedef struct change {
    store_request asked;
    job_spec spec;
    int64_t most, keep_blobs_us;
} change;

static const char *name_in(const http_request *request) {
    return http_parameter(request, "name");
}

static int64_t owner_in(const http_request *request) {
    return caller_of(request)->owner_id;
}

static void add_counts(const store_request *asked, json_t *function) {
    const char *name = json_string_value(json_object_get(function, "name"));
    const called_function *called =
        name ? cache_find(asked->daemon->functions, owner_in(asked->request), name) : NULL;
    if (name)
        (void)json_object_update_new(
            function, json_pack("{s:I,s:I}", "calls", (json_int_t)(called ? called->calls : 0),
                                "failures", (json_int_t)(called ? called->failures : 0)));
}

static void finish(store_call *call, const motley_error *error) {
    const store_request *asked = (store_request *)call;
    const json_t *list = json_object_get(asked->reply, "functions");
    const char *method = http_method(asked->request);
    const bool removes = strcmp(method, "DELETE") == 0;
    add_counts(asked, asked->reply);
    for (size_t i = 0; i < json_array_size(list); i++)
        add_counts(asked, json_array_get(list, i));
    if (!error && (removes || strcmp(method, "PUT") == 0))
        cache_drop(asked->daemon->functions, owner_in(asked->request), name_in(asked->request),
                   removes);
    store_request_done(call, error);
}

static change *change_new(const struct functions *part, http_request *request, json_t *body,
                          motley_status (*run)(store_call *, transaction *, motley_error *)) {
    change *made = store_request_new(part->daemon, request, body, sizeof *made, run);
    if (made) {
        made->asked.call.done = finish;
        made->most = setting_int(part->daemon->settings, "functions.max_per_owner");
        made->keep_blobs_us = setting_int(part->daemon->settings, "blobs.keep") / 1000;
    }
    return made;
}

static motley_status run_show(store_call *call, transaction *within, motley_error *error) {
    store_request *asked = (store_request *)call;
    if (name_in(asked->request))
        return store_get_function(within, owner_in(asked->request), name_in(asked->request),
                                  &asked->reply, error);
    asked->reply = store_list_functions(within, owner_in(asked->request));
    return MOTLEY_OK;
}

static void show(http_request *request, void *context) {
    change *wish = change_new(context, request, NULL, run_show);
    if (wish)
        store_read(wish->asked.daemon, &wish->asked.call);
}

static motley_status run_deploy(store_call *call, transaction *within, motley_error *error) {
    const change *wish = (change *)call;
    const http_request *request = wish->asked.request;
    owner_record owner;
    if (store_get_owner(within, owner_in(request), &owner) &&
        wish->spec.priority > owner.caps.max_priority)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN, "its priority is above %s's max_priority",
                           owner.name);
    MOTLEY_TRY(store_put_function(within, owner_in(request), name_in(request), &wish->spec,
                                  wish->most, wish->keep_blobs_us, error));
    return run_show(call, within, error);
}

static motley_status read_function(change *wish, motley_error *error) {
    json_t *body = wish->asked.body, *needs = NULL;
    MOTLEY_TRY(check_plain_name("a function's name", name_in(wish->asked.request),
                                FUNCTION_NAME_SIZE - 1, error));
    MOTLEY_TRY(fields_check(body, "model inputs parameters priority requirements", error));
    MOTLEY_TRY(field_object(body, "requirements", &needs, error));
    MOTLEY_TRY(fields_check(needs, "cores memory", error));
    if (json_object_set_new(body, "kind", json_string("function")) != 0)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(spec_read(body, &wish->spec, error));
    if (json_object_get(wish->spec.inputs, "argument") ||
        json_object_get(wish->spec.parameters, "argument"))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "each call brings its own \"argument\"");
    MOTLEY_TRY(scheduler_check(wish->asked.daemon, &wish->spec,
                               caller_of(wish->asked.request)->owner, &(const char *){NULL},
                               error));
    return capacity_check(&wish->asked.daemon->node->here.has, &wish->spec, error);
}

static void deploy(http_request *request, void *context) {
    json_t *body = http_body_json(request);
    change *wish = body ? change_new(context, request, body, run_deploy) : NULL;
    motley_error error = MOTLEY_ERROR_INIT;
    if (wish && read_function(wish, &error) != MOTLEY_OK)
        store_request_done(&wish->asked.call, &error);
    else if (wish)
        store_write(wish->asked.daemon, &wish->asked.call);
}

static motley_status run_remove(store_call *call, transaction *within, motley_error *error) {
    const change *wish = (change *)call;
    MOTLEY_TRY(run_show(call, within, error));
    return store_remove_function(within, owner_in(wish->asked.request),
                                 name_in(wish->asked.request), wish->keep_blobs_us, error);
}

static void remove_function(http_request *request, void *context) {
    change *wish = change_new(context, request, NULL, run_remove);
    if (wish)
        store_write(wish->asked.daemon, &wish->asked.call);
}

static void finish_log(store_call *call, const motley_error *error) {
    store_request *asked = (store_request *)call;
    const called_function *called =
        cache_find(asked->daemon->functions, owner_in(asked->request), name_in(asked->request));
    json_decref(asked->reply);
    asked->reply = json_pack("{s:o}", "lines", called ? json_incref(called->log) : json_array());
    store_request_done(call, error);
}

static void show_log(http_request *request, void *context) {
    change *wish = change_new(context, request, NULL, run_show);
    if (!wish)
        return;
    wish->asked.call.done = finish_log;
    store_read(wish->asked.daemon, &wish->asked.call);
}

static motley_status start(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {
        {"GET", "/v1/functions", show, ROLE_USER, 0},
        {"PUT", "/v1/functions/{name}", deploy, ROLE_USER, 0},
        {"GET", "/v1/functions/{name}", show, ROLE_USER, 0},
        {"DELETE", "/v1/functions/{name}", remove_function, ROLE_USER, 0},
        {"GET", "/v1/functions/{name}/logs", show_log, ROLE_USER, 0},
        {"POST", "/v1/functions/{name}/call", calls_take, ROLE_CLIENT, HTTP_TENSOR_BODY}};
    struct functions *part = daemon->functions = calloc(1, sizeof *part);
    if (!part)
        return OUT_OF_MEMORY(error);
    part->daemon = daemon;
    part->waiting_end = &part->waiting;
    part->on_tick = event_new(daemon->base, -1, 0, calls_tick, part);
    part->on_sweep = event_new(daemon->base, -1, EV_PERSIST, cache_sweep, part);
    if (!part->on_tick || !part->on_sweep)
        return OUT_OF_MEMORY(error);
    timer_set(part->on_sweep, SWEEP_US);
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), part, error);
}

static void hear(motleyd *daemon, uint32_t notices) {
    if (notices & NOTICE_FUNCTIONS)
        cache_unload_all(daemon->functions);
}

static bool is_idle(motleyd *daemon) {
    return !daemon->functions->running && !daemon->functions->loading_count;
}

static void stop(motleyd *daemon) {
    calls_stop(daemon->functions);
}

static void destroy(motleyd *daemon) {
    struct functions *part = daemon->functions;
    if (!part)
        return;
    cache_free(part);
    if (part->on_tick)
        event_free(part->on_tick);
    if (part->on_sweep)
        event_free(part->on_sweep);
    free(part);
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    metric_single(text, "motley_function_calls_total", "counter", "Calls of functions over HTTP",
                  (double)daemon->functions->calls);
    metric_single(text, "motley_function_failures_total", "counter", "Those that failed",
                  (double)daemon->functions->failures);
}

const motleyd_part functions_part = {.start = start,
                                     .hear = hear,
                                     .is_idle = is_idle,
                                     .stop = stop,
                                     .destroy = destroy,
                                     .metrics = metrics};
