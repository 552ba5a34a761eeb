/* A call is an attempt that is in no queue and no store, so it costs no flush. All of this belongs
 * to the loop's thread. */
#ifndef DAEMON_FUNCTIONS_INTERNAL_H
#define DAEMON_FUNCTIONS_INTERNAL_H

#include "daemon/node/attempt.h"
#include "functions.h"

enum { FUNCTION_NAME_SIZE = 65, FUNCTION_BUCKETS = 256 };

/* What calls are copied from. Those that are under way keep it beyond a new deployment. */
typedef struct pattern {
    attempt *made;
    size_t users;
} pattern;

/* A function that has been called since the daemon started. */
typedef struct called_function {
    struct called_function *next;
    int64_t owner;
    char name[FUNCTION_NAME_SIZE];
    pattern *loaded; /* or NULL */
    bool was_called; /* since the last sweep */
    json_t *log;     /* its latest lines */
    uint64_t calls, failures, lines;
} called_function;

struct functions {
    motleyd *daemon;
    called_function *buckets[FUNCTION_BUCKETS];
    uint64_t changes; /* of any deployment */
    struct function_call *running, *waiting, **waiting_end;
    size_t loading_count;
    bool has_stopped;
    int64_t calls, failures;
    struct event *on_tick, *on_sweep;
};

/* cache.c. The second adds it if it is not there, and gives NULL when memory is out. */
called_function *cache_find(const struct functions *part, int64_t owner, const char *name);
called_function *cache_add(struct functions *part, int64_t owner, const char *name);
/* With `forgets`, its log and its counts go too. */
void cache_drop(struct functions *part, int64_t owner, const char *name, bool forgets);
void cache_sweep(evutil_socket_t none, short what, void *context);
void cache_log(called_function *called, int64_t call, const log_line *lines);
void cache_unload_all(struct functions *part); /* when another coordinator may have deployed one */
void cache_free(struct functions *part);
void pattern_release(pattern *used);

/* calls.c */
void calls_take(http_request *request, void *context);
void calls_tick(evutil_socket_t none, short what, void *context);
void calls_stop(struct functions *part);

#endif
