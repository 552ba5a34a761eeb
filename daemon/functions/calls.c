/* A call's way: to its function's pattern, past its owner's other calls, and back to the client. */
#include "daemon/jobs/scheduler.h"
#include "daemon/market/billing.h"
#include "daemon/store/functions.h"
#include "internal.h"
#include "lib/text/buffer.h"

enum { TICK_US = 100000 };

typedef struct function_call {
    chore chore; /* first */
    struct function_call *next;
    struct functions *part;
    http_request *request;
    pattern *used;
    attempt *tried;
    text_buffer answer;
    bool is_json;
} function_call;

static const char *name_in(const http_request *request) {
    return http_parameter(request, "name");
}

/* On the call's own thread */

static motley_status keep_answer(motley_job *job, const char *name, const void *bytes,
                                 uint64_t size, motley_error *error) {
    const attempt *tried = (attempt *)job;
    function_call *call = tried->caller;
    call->is_json = strstr(name, ".json") != NULL;
    if (call->answer.size + size > (uint64_t)tried->output_room)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "its answer is longer than http.max_tensor_body");
    text_add(&call->answer, bytes, size);
    return call->answer.failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

static void run_call(chore *self) {
    attempt_run(((function_call *)self)->tried);
}

/* Ending */

static void free_bytes(const void *bytes, size_t size, void *context) {
    (void)size, (void)context;
    free((void *)bytes);
}

static void answer(function_call *call) {
    const attempt *tried = call->tried;
    const motley_status status = tried->failure.status;
    if (tried->result.outcome != ATTEMPT_COMPLETED) {
        /* Only a refusal of the argument is the caller's fault. */
        http_fail(call->request,
                  status == MOTLEY_INVALID || status == MOTLEY_LIMIT ||
                          (status == MOTLEY_CANCELLED && !call->part->has_stopped)
                      ? 500
                  : status == MOTLEY_UNSUPPORTED ? 503
                                                 : http_status_of(status),
                  "%s", tried->failure.message);
        return;
    }
    struct evbuffer *body = evbuffer_new();
    if (body &&
        (!call->answer.size || evbuffer_add_reference(body, call->answer.data, call->answer.size,
                                                      free_bytes, NULL) == 0)) {
        call->answer.data = call->answer.size ? NULL : call->answer.data;
        http_reply(call->request, 200,
                   call->is_json ? "application/json" : "application/octet-stream", body, false);
    } else {
        http_fail(call->request, 503, "out of memory");
    }
    if (body)
        evbuffer_free(body);
}

static void free_call(function_call *call) {
    if (call->tried)
        attempt_free(call->tried);
    pattern_release(call->used);
    free(call->answer.data);
    free(call);
}

static size_t count_of_owner(const function_call *list, int64_t owner) {
    size_t count = 0;
    for (; list; list = list->next)
        count += list->tried->stored.owner == owner;
    return count;
}

static void start_call(function_call *call) {
    struct functions *part = call->part;
    call->next = part->running;
    part->running = call;
    if (!event_pending(part->on_tick, EV_TIMEOUT, NULL))
        timer_set(part->on_tick, TICK_US);
    chore_start(part->daemon, &call->chore);
}

static function_call *take_waiting(struct functions *part, function_call **place) {
    function_call *call = *place;
    if (!(*place = call->next))
        part->waiting_end = place;
    return call;
}

static void end_call(chore *self) {
    function_call *call = (function_call *)self, **place = &call->part->running;
    struct functions *part = call->part;
    const attempt *tried = call->tried;
    const int64_t owner = tried->stored.owner;
    const bool has_failed = tried->result.outcome != ATTEMPT_COMPLETED;
    while (*place != call)
        place = &(*place)->next;
    *place = call->next;
    called_function *called = cache_find(part, owner, name_in(call->request));
    part->failures += has_failed;
    if (called) {
        called->calls++;
        called->failures += has_failed;
        cache_log(called, tried->stored.generation, tried->lines);
    }
    billing_charge(part->daemon, owner,
                   &(served){.ns = (uint64_t)tried->result.duration_us * 1000,
                             .cores = tried->job.threads ? tried->job.threads : 1,
                             .sent_bytes = (int64_t)call->answer.size});
    answer(call);
    free_call(call);
    for (place = &part->waiting; *place && (*place)->tried->stored.owner != owner;)
        place = &(*place)->next;
    if (*place)
        start_call(take_waiting(part, place));
}

/* Beginning */

static void begin_call(struct functions *part, http_request *request, called_function *called) {
    const program_settings *settings = part->daemon->settings;
    const bool waits = count_of_owner(part->running, called->owner) >=
                       (size_t)setting_int(settings, "functions.max_calls");
    if (waits && count_of_owner(part->waiting, called->owner) >=
                     (size_t)setting_int(settings, "functions.max_queued")) {
        http_fail(request, 429, "as many of your calls wait as functions.max_queued allows");
        return;
    }
    size_t size;
    const char *argument = http_body(request, &size);
    function_call *call = malloc(sizeof *call);
    attempt *tried =
        call ? attempt_for_call(called->loaded->made, ++part->calls, "argument", argument, size)
             : NULL;
    if (!tried) {
        free(call);
        http_fail(request, 503, "out of memory");
        return;
    }
    *call = (function_call){
        {run_call, .done = end_call}, NULL, part, request, called->loaded, .tried = tried};
    called->loaded->users++;
    called->was_called = true;
    tried->caller = call;
    tried->job.write_bytes = keep_answer;
    tried->terms.max_run_us = caller_of(request)->max_run_us;
    tried->terms.max_log_bytes = setting_int(settings, "jobs.max_log");
    tried->output_room = setting_int(settings, "http.max_tensor_body");
    if (waits) {
        *part->waiting_end = call;
        part->waiting_end = &call->next;
    } else {
        start_call(call);
    }
}

typedef struct loading {
    store_request asked;
    uint64_t changes;
    attempt *made;
} loading;

static motley_status run_load(store_call *self, transaction *within, motley_error *error) {
    loading *load = (loading *)self;
    const http_request *request = load->asked.request;
    attempt_terms terms = {0};
    stored_job job;
    memcpy(terms.owner, caller_of(request)->owner, sizeof terms.owner);
    MOTLEY_TRY(
        store_load_function(within, caller_of(request)->owner_id, name_in(request), &job, error));
    load->made = attempt_from_store(load->asked.daemon, within, &job, &terms);
    return load->made ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

/* If a deployment came between, it looks again. */
static void finish_load(store_call *self, const motley_error *error) {
    loading *load = (loading *)self;
    struct functions *part = load->asked.daemon->functions;
    http_request *request = load->asked.request;
    const bool is_current = !error && load->changes == part->changes;
    called_function *called =
        is_current ? cache_add(part, caller_of(request)->owner_id, name_in(request)) : NULL;
    part->loading_count--;
    if (called && !called->loaded && (called->loaded = malloc(sizeof *called->loaded)))
        *called->loaded = (pattern){load->made, 1};
    else if (load->made)
        attempt_free(load->made);
    if (error)
        store_fail_request(request, error);
    else if (is_current && !(called && called->loaded))
        http_fail(request, 503, "out of memory");
    else
        calls_take(request, part);
    free(load); /* `error` is in it */
}

void calls_take(http_request *request, void *context) {
    struct functions *part = context;
    const int64_t owner = caller_of(request)->owner_id;
    if (part->has_stopped) {
        http_fail(request, 503, "the daemon is stopping");
        return;
    }
    if (!billing_admits(part->daemon, request, owner))
        return;
    called_function *called = cache_find(part, owner, name_in(request));
    if (called && called->loaded) {
        begin_call(part, request, called);
        return;
    }
    loading *load = store_request_new(part->daemon, request, NULL, sizeof *load, run_load);
    if (!load)
        return;
    load->changes = part->changes;
    load->asked.call.done = finish_load;
    part->loading_count++;
    store_read(part->daemon, &load->asked.call);
}

/* Stopping */

static void dismiss_waiting(struct functions *part) {
    for (function_call **place = &part->waiting; *place;) {
        if (!part->has_stopped && !http_is_abandoned((*place)->request)) {
            place = &(*place)->next;
            continue;
        }
        function_call *call = take_waiting(part, place);
        http_fail(call->request, 503, "the daemon is stopping");
        free_call(call);
    }
}

void calls_tick(evutil_socket_t none, short what, void *context) {
    struct functions *part = context;
    (void)none, (void)what;
    for (const function_call *call = part->running; call; call = call->next) {
        attempt_enforce_limits(call->tried, wall_us());
        if (part->has_stopped || http_is_abandoned(call->request))
            attempt_stop(call->tried, ATTEMPT_FAILED, "the daemon stopped, or the client has gone");
    }
    dismiss_waiting(part);
    if (part->running)
        timer_set(part->on_tick, TICK_US);
}

void calls_stop(struct functions *part) {
    part->has_stopped = true;
    calls_tick(-1, 0, part);
}
