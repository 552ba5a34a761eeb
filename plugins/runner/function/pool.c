#include "pool.h"

#include "support/clock.h"

#include <stdlib.h>

enum { PAUSE_AFTER_NS = 100000000 };

void pool_discard(function_pool *pool, function_instance *used) {
    if (!used)
        return;
    pool->kind.table->close(used->confined);
    if (*used->home)
        (void)remove_tree(used->home);
    free(used->key);
    free(used);
}

/* Gives one that is to end, or else when it must look again; INT64_MAX for never. */
static function_instance *tend(function_pool *pool, int64_t *out_due_ns) {
    const motley_host *host = pool->kind.host;
    const int64_t time = (int64_t)steady_ns(), keep = host->setting_int(host, "keep_warm");
    int64_t room = host->setting_int(host, "max_idle");
    *out_due_ns = INT64_MAX;
    pool->is_keeper_resting = true;
    for (function_instance **place = &pool->idle, *each; (each = *place); place = &each->next) {
        const int64_t waited = time - each->idle_since_ns;
        if (waited >= keep || room-- <= 0 || pool->is_closing) {
            *place = each->next;
            return each;
        }
        const bool pauses = waited >= PAUSE_AFTER_NS;
        const int64_t left = (pauses || keep < PAUSE_AFTER_NS ? keep : PAUSE_AFTER_NS) - waited;
        if (pauses)
            pool->kind.table->pause(each->confined);
        pool->is_keeper_resting &= pauses;
        *out_due_ns = left < *out_due_ns - time ? time + left : *out_due_ns;
    }
    return NULL;
}

static void *keep_pool(void *context) {
    function_pool *pool = context;
    (void)pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing || pool->idle) {
        int64_t due_ns;
        function_instance *ended = tend(pool, &due_ns);
        if (!ended) {
            const struct timespec due = timespec_of((uint64_t)due_ns);
            (void)pthread_cond_clockwait(&pool->has_changed, &pool->lock, CLOCK_MONOTONIC, &due);
            continue;
        }
        (void)pthread_mutex_unlock(&pool->lock);
        pool_discard(pool, ended);
        (void)pthread_mutex_lock(&pool->lock);
    }
    (void)pthread_mutex_unlock(&pool->lock);
    return NULL;
}

function_instance *pool_take(function_pool *pool, const char *key) {
    for (;;) {
        (void)pthread_mutex_lock(&pool->lock);
        function_instance **place = &pool->idle;
        while (*place && strcmp((*place)->key, key) != 0)
            place = &(*place)->next;
        function_instance *found = *place;
        if (found)
            *place = found->next;
        (void)pthread_mutex_unlock(&pool->lock);
        if (!found || pool->kind.table->resume(found->confined))
            return found;
        pool_discard(pool, found);
    }
}

void pool_give_back(function_pool *pool, function_instance *used) {
    (void)pthread_mutex_lock(&pool->lock);
    pool->has_keeper =
        pool->has_keeper || pthread_create(&pool->keeper, NULL, keep_pool, pool) == 0;
    if (pool->has_keeper) {
        used->idle_since_ns = (int64_t)steady_ns();
        used->next = pool->idle;
        pool->idle = used;
        used = NULL;
    }
    /* Otherwise it looks soon anyway, and a call need not wake it. */
    if (pool->is_keeper_resting)
        (void)pthread_cond_signal(&pool->has_changed);
    (void)pthread_mutex_unlock(&pool->lock);
    pool_discard(pool, used);
}

void pool_close(function_pool *pool) {
    (void)pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    (void)pthread_cond_signal(&pool->has_changed);
    (void)pthread_mutex_unlock(&pool->lock);
    if (pool->has_keeper)
        (void)pthread_join(pool->keeper, NULL);
}
