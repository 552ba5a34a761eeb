/* The instances that wait for a call. One that has waited a moment is paused, so that it can use no
 * core, and one that has waited for `keep` is ended. Any thread may call these. */
#ifndef PLUGINS_RUNNER_FUNCTION_POOL_H
#define PLUGINS_RUNNER_FUNCTION_POOL_H

#include "lib/files/files.h"
#include "plugins/runner/sandbox/kind.h"

#include <pthread.h>

typedef struct function_instance {
    struct function_instance *next;
    char *key; /* equal for calls that it may answer */
    box *confined;
    char home[PATH_MAX];
    int64_t idle_since_ns;
} function_instance;

typedef struct function_pool {
    sandboxed kind;
    char folder[PATH_MAX];
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    function_instance *idle; /* the latest first */
    pthread_t keeper;
    bool has_keeper, is_keeper_resting, is_closing;
} function_pool;

/* NULL if none with this key waits. */
function_instance *pool_take(function_pool *pool, const char *key);
void pool_give_back(function_pool *pool, function_instance *used);
void pool_discard(function_pool *pool, function_instance *used); /* which may be NULL */
void pool_close(function_pool *pool);

#endif
