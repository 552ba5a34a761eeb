/* What the parts of motleyd share. All of it belongs to the loop's thread, except as noted. */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "daemon/http/http.h"
#include "lib/settings/settings.h"
#include "lib/text/text.h"

#include <motley/motley.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define OUT_OF_MEMORY(error) MOTLEY_FAIL((error), MOTLEY_NO_MEMORY, "out of memory")

typedef struct motleyd {
    struct event_base *base;
    motley_runtime *runtime; /* any thread; the loop calls motley_runtime_dispatch */
    http_server *http;
    const motley_runtime_options *options;
    program_settings *settings; /* replaced by a reload, so keep no pointer into it */
    const char *data_dir;       /* absolute; any thread */
    int64_t started_us;
    bool is_draining;

    /* Each part's own state. */
    struct chores *chores;
    struct store *store;
    struct access *access;
    struct blobs *blobs;
    struct billing *billing;
    struct scheduler *scheduler;
    struct serving *serving;
    struct language *language;
    struct language_group *language_group;
    struct functions *functions;
    struct kernels *kernels;
    struct monitor *monitor;
} motleyd;

/* Parts start in the order of daemon.c's list, and stop in the reverse. Only `start` is needed. */
typedef struct motleyd_part {
    motley_status (*start)(motleyd *daemon, motley_error *error);
    /* Reads the settings that a reload may change. Also called right after `start`. */
    void (*configure)(motleyd *daemon);
    /* Asked again and again once a drain has begun: whether its work is finished. */
    bool (*is_idle)(motleyd *daemon);
    /* Ends its work and its threads. The store, chores and tasks still call back afterwards. */
    void (*stop)(motleyd *daemon);
    /* Frees its state, once nothing calls back any more. Also called if `start` failed. */
    void (*destroy)(motleyd *daemon);
    /* Appends to /metrics, in Prometheus's text format; and adds its keys to /v1/stats. */
    void (*metrics)(motleyd *daemon, struct evbuffer *text);
    void (*statistics)(motleyd *daemon, json_t *into);
} motleyd_part;

/* NULL past the last. */
const motleyd_part *daemon_part(size_t index);

/* Starts the parts, serves until a signal has drained them, and stops them. */
motley_status daemon_run(const motley_runtime_options *options, motley_error *error);

/* Has a timer fire after so long, or at once if that is negative. */
void timer_set(struct event *timer, int64_t us);

/* Any thread may call the rest. */

/* Microseconds since 1970; and a clock that never steps. */
int64_t wall_us(void);
uint64_t steady_ns(void);

/* The HTTP status that tells a client of such an error. */
int http_status_of(motley_status status);

#endif
