/* Answers a request with a job, once the job has ended or the request has waited long enough. */
#include "daemon/access/access.h"
#include "internal.h"

#include <stdlib.h>

/* A watcher outlives a client that has gone, so their number needs a bound of its own. */
enum { MAX_WATCHERS = 1 << 16 };

typedef struct watcher {
    store_request asked;
    struct watcher *next;
    int64_t id;
    struct event *timer;
    bool is_reading;
    bool is_due; /* the next read is the last */
    bool is_last_read;
} watcher;

static watcher **bucket_of(struct scheduler *jobs, int64_t id) {
    return &jobs->watchers[(uint64_t)id % WATCHER_BUCKETS];
}

static motley_status read_job(store_call *call, transaction *within, motley_error *error) {
    watcher *waiting = (watcher *)call;
    return store_get_job(within, caller_scope(waiting->asked.request), waiting->id,
                         &waiting->asked.reply, error);
}

static void start_reading(watcher *waiting) {
    if (waiting->is_reading)
        return;
    waiting->is_reading = true;
    waiting->is_last_read = waiting->is_due;
    store_read(waiting->asked.daemon, &waiting->asked.call);
}

static void fall_due(watcher *waiting) {
    waiting->is_due = true;
    start_reading(waiting);
}

static void on_timer(evutil_socket_t none, short what, void *waiting) {
    (void)none, (void)what;
    fall_due(waiting);
}

static void finish_reading(store_call *call, const motley_error *error) {
    watcher *waiting = (watcher *)call;
    struct scheduler *jobs = waiting->asked.daemon->scheduler;
    json_t *job = waiting->asked.reply;
    waiting->is_reading = false;
    if (!error && !waiting->is_last_read && json_is_null(json_object_get(job, "ended_at"))) {
        json_decref(job);
        waiting->asked.reply = NULL;
        if (waiting->is_due)
            start_reading(waiting);
        return;
    }
    watcher **place = bucket_of(jobs, waiting->id);
    while (*place != waiting)
        place = &(*place)->next;
    *place = waiting->next;
    jobs->watcher_count--;
    if (waiting->timer)
        event_free(waiting->timer);
    scheduler_explain(jobs, job);
    store_request_done(call, error);
}

/* It is listed before it reads, so it cannot miss the end. */
void watchers_add(motleyd *daemon, http_request *request, int64_t id, int64_t wait_us) {
    struct scheduler *jobs = daemon->scheduler;
    watcher *waiting = store_request_new(daemon, request, NULL, sizeof *waiting, read_job);
    if (!waiting)
        return;
    waiting->asked.call.done = finish_reading;
    waiting->id = id;
    waiting->next = *bucket_of(jobs, id);
    *bucket_of(jobs, id) = waiting;
    if (jobs->watcher_count++ < MAX_WATCHERS && wait_us && !jobs->has_stopped)
        waiting->timer = event_new(daemon->base, -1, 0, on_timer, waiting);
    if (waiting->timer)
        timer_set(waiting->timer, wait_us);
    waiting->is_due = !waiting->timer;
    start_reading(waiting);
}

void watchers_tell(struct scheduler *jobs, int64_t id) {
    for (watcher *waiting = *bucket_of(jobs, id); waiting; waiting = waiting->next)
        if (waiting->id == id)
            fall_due(waiting);
}

void watchers_look_again(struct scheduler *jobs) {
    for (size_t i = 0; i < WATCHER_BUCKETS; i++)
        for (watcher *waiting = jobs->watchers[i]; waiting; waiting = waiting->next)
            start_reading(waiting);
}

void watchers_dismiss(struct scheduler *jobs) {
    for (size_t i = 0; i < WATCHER_BUCKETS; i++)
        for (watcher *waiting = jobs->watchers[i]; waiting; waiting = waiting->next)
            fall_due(waiting);
}
