#include "dispatcher.h"

#include "thread.h"

motley_status dispatcher_create(motley_runtime *runtime, motley_error *error) {
    dispatcher *loop;
    if (!ARENA_NEW(&runtime->memory, loop, 1))
        return OUT_OF_MEMORY(error);
    *loop = (dispatcher){.runtime = runtime,
                         .last_watcher = &loop->watchers,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .last_due = &loop->due};
    runtime->dispatcher = loop;
    return MOTLEY_OK;
}

static void make_due(dispatcher *loop, event *happening) {
    happening->next = NULL;
    *loop->last_due = happening;
    loop->last_due = &happening->next;
}

void dispatcher_post(dispatcher *loop, event *happening, uint64_t at_ns) {
    (void)pthread_mutex_lock(&loop->lock);
    if (at_ns > loop->runtime->simulated_ns) {
        happening->when = (heap_node){.major = (int64_t)at_ns, .tie = loop->posted++};
        heap_push(&loop->timed, &happening->when);
    } else {
        make_due(loop, happening);
    }
    (void)pthread_cond_signal(&loop->changed);
    (void)pthread_mutex_unlock(&loop->lock);
}

static void keep_watcher(dispatcher *loop, watcher *waiting) {
    waiting->next = NULL;
    *loop->last_watcher = waiting;
    loop->last_watcher = &waiting->next;
}

void dispatcher_watch(dispatcher *loop, watcher *waiting) {
    waiting->rests_until = 0;
    keep_watcher(loop, waiting);
}

void clock_hold(motley_runtime *runtime) {
    dispatcher *loop = runtime->dispatcher;
    (void)pthread_mutex_lock(&loop->lock);
    loop->clock_holds++;
    (void)pthread_mutex_unlock(&loop->lock);
}

void clock_release(motley_runtime *runtime) {
    dispatcher *loop = runtime->dispatcher;
    (void)pthread_mutex_lock(&loop->lock);
    if (--loop->clock_holds == 0)
        (void)pthread_cond_signal(&loop->changed);
    (void)pthread_mutex_unlock(&loop->lock);
}

static void advance_clock(dispatcher *loop) {
    int64_t next = loop->timed->major;
    loop->runtime->simulated_ns = (uint64_t)next;
    while (loop->timed && loop->timed->major == next)
        make_due(loop, CONTAINER_OF(heap_pop(&loop->timed), event, when));
}

/* NULL when it is time to stop. A watcher that is left waits for a copy, whose end will come. */
static event *take_due(dispatcher *loop) {
    (void)pthread_mutex_lock(&loop->lock);
    while (!loop->due && (loop->timed || loop->watchers || !loop->is_stopping))
        if (loop->timed && !loop->clock_holds)
            advance_clock(loop);
        else
            (void)pthread_cond_wait(&loop->changed, &loop->lock);
    event *due = loop->due;
    loop->due = NULL;
    loop->last_due = &loop->due;
    (void)pthread_mutex_unlock(&loop->lock);
    return due;
}

/* A look at a thousand data after each of their thousand copies would cost the square. So a broad
 * watcher rests until a small part of the copies under way have ended, as they all will. */
static bool is_done(const dispatcher *loop, watcher *waiting) {
    enum { PARTS = 32 };
    if (loop->copies_ended < waiting->rests_until)
        return false;
    if (waiting->look(waiting))
        return true;
    const uint64_t under_way = loop->copies_started - loop->copies_ended;
    waiting->rests_until =
        loop->copies_ended + (waiting->breadth < under_way ? waiting->breadth : under_way) / PARTS;
    return false;
}

/* In the order in which they came. Says whether any was done, which may let another go on. */
static bool look_at_watchers(dispatcher *loop) {
    watcher *waiting = loop->watchers;
    bool any_done = false;
    loop->watchers = NULL;
    loop->last_watcher = &loop->watchers;
    for (watcher *next; waiting; waiting = next) {
        next = waiting->next;
        if (is_done(loop, waiting))
            any_done = true;
        else
            keep_watcher(loop, waiting);
    }
    return any_done;
}

static void *dispatch(void *argument) {
    dispatcher *loop = argument;
    (void)pthread_setname_np(pthread_self(), "motley-dispatch");
    for (event *due; (due = take_due(loop));) {
        for (event *next; due; due = next) {
            next = due->next;
            due->handle(due);
        }
        while (look_at_watchers(loop))
            ;
    }
    return NULL;
}

motley_status dispatcher_start(dispatcher *loop, motley_error *error) {
    (void)pthread_mutex_lock(&loop->lock);
    int cause = loop->is_started ? 0 : thread_start(&loop->thread, dispatch, loop);
    loop->is_started = cause == 0;
    (void)pthread_mutex_unlock(&loop->lock);
    if (cause)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "cannot start a thread: %s", strerror(cause));
    return MOTLEY_OK;
}

void dispatcher_stop(dispatcher *loop) {
    if (!loop || !loop->is_started)
        return;
    (void)pthread_mutex_lock(&loop->lock);
    loop->is_stopping = true;
    (void)pthread_cond_signal(&loop->changed);
    (void)pthread_mutex_unlock(&loop->lock);
    (void)pthread_join(loop->thread, NULL);
}
