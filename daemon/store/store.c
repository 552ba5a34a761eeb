/* Gathers calls into transactions, and runs each as a chore. The loop's thread owns a lane except
 * while its chore runs, so nothing here takes a lock. */
#include "daemon/chores.h"
#include "daemon/log.h"
#include "daemon/prometheus.h"
#include "internal.h"

#include <stdlib.h>

enum { DOUBT_CHECK_US = 500000 };

typedef struct lane {
    chore chore;
    motleyd *daemon;
    transaction within;
    motley_error failure;
    store_call *waiting, *last_waiting, *running;
    struct event *soon; /* lets the calls of one turn of the loop gather */
} lane;

struct store {
    lane writes, reads;
    store_place place;
    listener *listener;
    struct event *on_doubt;
    void (*hear)(motleyd *daemon, const ended_job *job);
    uint64_t commits, calls, failures;
    bool is_failing;
};

static void run_calls(chore *self) {
    lane *path = (lane *)self;
    transaction *within = &path->within;
    transaction_begin(within, path == &path->daemon->store->writes);
    for (store_call *call = path->running; call && !sql_has_failed(within->db); call = call->next)
        call->error.status = call->run(call, within, &call->error);
    path->failure.status = transaction_end(within, &path->failure);
    if (path->failure.status == MOTLEY_LIMIT)
        path->failure.status = STORE_FULL;
    for (store_call *call = path->running; call; call = call->next) {
        call->was_undone = path->failure.status != MOTLEY_OK;
        if (call->was_undone)
            call->error = path->failure;
    }
}

static void start_waiting(lane *path) {
    if (path->running || !path->waiting)
        return;
    path->running = path->waiting;
    path->waiting = NULL;
    chore_start(path->daemon, &path->chore);
}

/* While it is not known what became of a commit, those behind it need not wait to be refused. */
static void on_doubt(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct store *store = context;
    if (!store->place.health.is_in_doubt)
        return;
    store_call *waiting = store->writes.waiting;
    store->writes.waiting = NULL;
    for (store_call *call = waiting, *next; call; call = next) {
        next = call->next;
        call->was_undone = true;
        motley_error_set(&call->error, MOTLEY_DEVICE_LOST, "the store cannot be reached");
        call->done(call, &call->error);
    }
}

void store_tell_ended(motleyd *daemon, const ended_job *job) {
    if (daemon->store->hear)
        daemon->store->hear(daemon, job);
}

static void on_soon(evutil_socket_t none, short what, void *path) {
    (void)none, (void)what;
    start_waiting(path);
}

static void finish_calls(chore *self) {
    lane *path = (lane *)self;
    struct store *store = path->daemon->store;
    bool has_failed = path->failure.status != MOTLEY_OK;
    store->failures += has_failed;
    if (path == &store->writes) {
        store->commits += !has_failed;
        if (has_failed && !store->is_failing)
            log_event(LOG_ERROR, path->failure.message, NULL);
        if (!has_failed && store->is_failing)
            log_event(LOG_INFO, "the store works again", NULL);
        store->is_failing = has_failed;
    }
    /* The next transaction runs while this one's callers are answered. */
    store_call *finished = path->running;
    ended_job *ended_jobs = path->within.ended_jobs;
    size_t ended_count = has_failed ? 0 : path->within.ended_count;
    path->within.ended_jobs = NULL;
    path->within.ended_room = 0;
    path->running = NULL;
    start_waiting(path);
    for (store_call *call = finished, *next; call; call = next) {
        next = call->next;
        store->calls++;
        call->done(call, call->error.status == MOTLEY_OK ? NULL : &call->error);
    }
    for (size_t i = 0; i < ended_count; i++)
        store_tell_ended(path->daemon, &ended_jobs[i]);
    free(ended_jobs);
}

static void add_call(lane *path, store_call *call) {
    call->next = NULL;
    call->error.struct_size = sizeof call->error;
    if (!path->waiting && !path->running)
        event_active(path->soon, 0, 0);
    *(path->waiting ? &path->last_waiting->next : &path->waiting) = call;
    path->last_waiting = call;
    if (path->daemon->is_draining) /* the loop may have ended */
        start_waiting(path);
}

void store_write(motleyd *daemon, store_call *call) {
    add_call(&daemon->store->writes, call);
}

void store_read(motleyd *daemon, store_call *call) {
    add_call(&daemon->store->reads, call);
}

motley_status store_write_now(motleyd *daemon, store_call *call, motley_error *error) {
    lane *path = &daemon->store->writes;
    call->next = NULL;
    path->running = call;
    run_calls(&path->chore);
    path->running = NULL;
    if (call->error.status != MOTLEY_OK)
        motley_error_set(error, call->error.status, "%s", call->error.message);
    return call->error.status;
}

void store_watch_jobs(motleyd *daemon, void (*hear)(motleyd *daemon, const ended_job *job)) {
    daemon->store->hear = hear;
}

bool store_is_shared(const motleyd *daemon) {
    return daemon->store->writes.within.writer != NULL;
}

static motley_status open_lane(motleyd *daemon, lane *path, motley_error *error) {
    *path = (lane){.chore = {.work = run_calls, .done = finish_calls},
                   .daemon = daemon,
                   .failure = MOTLEY_ERROR_INIT,
                   .soon = event_new(daemon->base, -1, 0, on_soon, path)};
    return path->soon ? place_open(&daemon->store->place, path == &daemon->store->writes,
                                   &path->within, error)
                      : OUT_OF_MEMORY(error);
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct store *store = daemon->store = calloc(1, sizeof *store);
    if (!store || !(store->on_doubt = event_new(daemon->base, -1, EV_PERSIST, on_doubt, store)))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(place_find(daemon, setting_text(daemon->settings, "daemon.store", 0), &store->place,
                          error));
    MOTLEY_TRY(open_lane(daemon, &store->writes, error));
    MOTLEY_TRY(open_lane(daemon, &store->reads, error));
    if (!store_is_shared(daemon))
        return MOTLEY_OK;
    timer_set(store->on_doubt, DOUBT_CHECK_US);
    return listener_start(daemon, &store->place, &store->listener, error);
}

static void stop(motleyd *daemon) {
    daemon->store->place.health.gives_up = true;
    listener_stop(daemon->store->listener);
    start_waiting(&daemon->store->writes);
    start_waiting(&daemon->store->reads);
}

static void destroy(motleyd *daemon) {
    struct store *store = daemon->store;
    if (!store)
        return;
    lane *lanes[] = {&store->reads, &store->writes};
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        transaction_close(&lanes[i]->within);
        if (lanes[i]->soon)
            event_free(lanes[i]->soon);
    }
    if (store->on_doubt)
        event_free(store->on_doubt);
    listener_free(store->listener);
    place_release(&store->place);
    free(store);
}

static void statistics(motleyd *daemon, json_t *into) {
    const struct store *store = daemon->store;
    (void)json_object_set_new(into, "store",
                              json_pack("{s:I,s:I,s:I}", "operations", (json_int_t)store->calls,
                                        "commits", (json_int_t)store->commits, "failures",
                                        (json_int_t)store->failures));
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    const struct store *store = daemon->store;
    metric_single(text, "motley_store_operations_total", "counter", "Reads and writes",
                  (double)store->calls);
    metric_single(text, "motley_store_commits_total", "counter", "Transactions of writes",
                  (double)store->commits);
    metric_single(text, "motley_store_failures_total", "counter", "Transactions that were undone",
                  (double)store->failures);
}

const motleyd_part store_part = {
    .start = start, .stop = stop, .destroy = destroy, .metrics = metrics, .statistics = statistics};
