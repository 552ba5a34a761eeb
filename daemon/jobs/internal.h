/* What the scheduler's files share. All of it belongs to the loop's thread, except as noted. */
#ifndef DAEMON_JOBS_INTERNAL_H
#define DAEMON_JOBS_INTERNAL_H

#include "census.h"
#include "daemon/store/members.h"
#include "planner.h"
#include "scheduler.h"

enum { WATCHER_BUCKETS = 256 };

/* A worker's request to sync. The scheduler keeps it until there is something to answer. */
typedef struct visit {
    struct visit *next;
    http_request *request;
    json_t *body;
    uint64_t until_ns;
    bool is_abandoned;

    /* The store's thread sets these. */
    bool was_heard;
    int64_t node, epoch, seen_us;
    uint64_t version; /* of the node, when it last had nothing to be told */
    tenure *tenures;
    size_t tenure_count;
    json_t *reply;
    motley_error *refusal;
} visit;

typedef struct own_news {
    struct own_news *next;
    int64_t job, generation;
    lease_stop why;
    char meeting[]; /* or "" for a stop */
} own_news;

/* One write, which renews the leases, hears the workers, plans, and hands out what it has planned.
 * The store's thread has it from its start to its end. */
typedef struct step {
    store_call call;
    motleyd *daemon;
    planning plan;
    visit *visits;
    uint64_t now_ns;
    int64_t max_log_bytes, max_blob_size;
    bool may_reap, may_supervise, is_dismissing;

    /* Of this node. */
    int64_t epoch;
    machine here;
    joining member; /* it has a reference to the description */
    json_t *report, *models;
    tenure *tenures;
    size_t tenure_count;

    /* Learned: */
    shift *shifts;
    own_news *news;
    motley_error warning;
    node_state state;
    bool has_lost_lease, is_lone;
    int64_t wait_us, unended, leased;
    census pool;
    uint64_t shape;
} step;

struct scheduler {
    motleyd *daemon;
    step step;
    bool is_stepping, is_wanted, has_stopped, lacks_disk, is_lone;
    int64_t own_node, epoch;
    node_state state;
    uint64_t shape;
    uint64_t stepped_ns, sound_since_ns, supervised_ns, reported_ns;
    job_rules rules;
    durations known; /* the store's thread's */
    held_line *held_lines;
    size_t held_count;
    visit *visits;
    size_t recording_count;
    attempt *unrecorded; /* ended, but the store could not write that yet */
    struct event *on_due, *on_retry;

    struct watcher *watchers[WATCHER_BUCKETS];
    size_t watcher_count;

    int64_t unended, leased;
    census pool;
    uint64_t submitted, preemptions, syncs, ended[JOB_STATE_COUNT];
};

/* step.c */
motley_status step_join(struct scheduler *jobs, motley_error *error);
void step_start(evutil_socket_t none, short what, void *context);

/* delivery.c, on the store's thread: tells a node how its leases differ from those that it knows
 * of. It sorts `tenures`. */
typedef struct courier {
    void (*start)(void *context, lease *held, bool begins_shift);
    void (*stop)(void *context, int64_t job, int64_t generation, lease_stop why);
    void (*meet)(void *context, const lease *held);
    void *context;
} courier;

void deliver(transaction *within, pool_node *node, tenure *tenures, size_t count,
             const courier *to);
attempt_terms terms_of_lease(const step *doing, const lease *held);

/* own_node.c: the keeper of this node. The first is for the store's thread. */
void own_deliver(step *doing, pool_node *node);
void own_follow(struct scheduler *jobs, step *done, bool was_undone);
void own_retry(evutil_socket_t none, short what, void *context);
motley_status own_sweep_checkpoints(motleyd *daemon, motley_error *error);
extern const node_keeper own_keeper;

/* visits.c. The first two are for the store's thread, and the third takes the list. */
void visits_hear(step *doing);
void visits_answer(step *doing);
void visits_finish(struct scheduler *jobs, visit *list, const motley_error *error);
motley_status workers_add_routes(motleyd *daemon, motley_error *error);

void route_sync(http_request *request, void *context);

/* orders.c and batches.c, on the store's thread: the JSON that goes to a worker, or NULL if there
 * is nothing to tell; and that which comes from one. */
json_t *orders_write(step *doing, pool_node *node, tenure *tenures, size_t count);
motley_status batch_read(step *doing, pool_node *node, const json_t *batch, motley_error *error);

/* watchers.c: requests that wait for a job to end. Each is answered with the job as it is then. */
void watchers_add(motleyd *daemon, http_request *request, int64_t id, int64_t wait_us);
void watchers_tell(struct scheduler *jobs, int64_t id);
void watchers_look_again(struct scheduler *jobs);
void watchers_dismiss(struct scheduler *jobs);

/* Makes a job of the store's fit to send: one that waits says what for. */
void scheduler_explain(const struct scheduler *jobs, json_t *job);

motley_status jobs_add_routes(motleyd *daemon, motley_error *error);
motley_status nodes_add_routes(motleyd *daemon, motley_error *error);

/* submitting.c */
void route_submit(http_request *request, void *context);
void route_submit_batch(http_request *request, void *context);

#endif
