/* One thread for each runtime, started when a plan first needs it, that owns the devices' memory
 * and queues. Others only post events to it, so what it owns needs no lock. It never waits for a
 * device: whatever must wait is a watcher, looked at again after each round of events.
 *
 * On a simulated clock it is a discrete-event loop: once no worker has anything left to do at the
 * present moment, the clock jumps to the next event. */
#ifndef CORE_DISPATCHER_H
#define CORE_DISPATCHER_H

#include "heap.h"
#include "runtime.h"

#include <pthread.h>

typedef struct event {
    heap_node when;
    struct event *next;
    void (*handle)(struct event *happened);
} event;

typedef struct watcher {
    struct watcher *next;
    /* True once it is done, by when the watcher may have been freed or be watching again. */
    bool (*look)(struct watcher *waiting);
    uint32_t breadth;     /* how many data a look goes through, if that may be many */
    uint64_t rests_until; /* a count of copies ended */
} watcher;

typedef struct dispatcher {
    /* The thread's own: */
    struct memory_space *spaces;
    struct admission *admission;
    watcher *watchers, **last_watcher;
    uint64_t copies_started, copies_ended;

    motley_runtime *runtime;
    pthread_t thread;
    atomic_bool is_started;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    event *due, **last_due;
    heap_node *timed;
    uint64_t posted;
    uint32_t clock_holds;
    bool is_stopping;
} dispatcher;

/* These two are for the runtime's creation and end. Stopping first sees all events out. */
motley_status dispatcher_create(motley_runtime *runtime, motley_error *error);
void dispatcher_stop(dispatcher *loop);

/* Any thread may call these. `at_ns` is on the simulated clock, or 0 for at once. */
motley_status dispatcher_start(dispatcher *loop, motley_error *error);
void dispatcher_post(dispatcher *loop, event *happening, uint64_t at_ns);

/* A simulated clock may not move while a worker has something to do. Call these only if the runtime
 * is simulated: the first when a task is queued for a worker, and the second once that worker has
 * finished with it and made its successors ready, or it was removed. */
void clock_hold(motley_runtime *runtime);
void clock_release(motley_runtime *runtime);

/* For the dispatcher's own thread. */
void dispatcher_watch(dispatcher *loop, watcher *waiting);

#endif
