/* This machine as a node of its pool: it says what it has, and runs the attempts that it is given.
 * Who gives those and takes their results is its keeper: the scheduler on a coordinator, and the
 * link to one on a worker. All of this belongs to the loop's thread. */
#ifndef DAEMON_NODE_H
#define DAEMON_NODE_H

#include "daemon/matching/traits.h"
#include "shift.h"

typedef struct node_keeper {
    /* Optional, and on the attempt's thread: brings its blobs, and takes its outputs away. */
    motley_status (*fetch)(attempt *tried, motley_error *error);
    motley_status (*send)(attempt *tried, motley_error *error);

    void (*tick)(attempt *tried, int64_t now_us); /* while it runs */
    /* These two end with node_dispose. The outputs of `copy` are a running attempt's checkpoints.
     */
    void (*record)(attempt *tried);
    void (*carry)(attempt *copy);
    void (*wake)(motleyd *daemon); /* a shift has ended, or the node has changed */
} node_keeper;

struct node {
    motleyd *daemon;
    const node_keeper *keeper;
    char name[NODE_NAME_SIZE], secret[NODE_SECRET_SIZE];
    bool may_rename, has_stopped;
    bool is_stranger; /* so no job goes on from its checkpoints */
    machine here;
    job_kind *kinds; /* any thread may read them */
    json_t *formats;
    json_t *description;                       /* a reload replaces it, and none is ever changed */
    char mpiexec[PATH_MAX], command[PATH_MAX]; /* "" without MPI; any thread */
    char host[NODE_NAME_SIZE];                 /* as other nodes know it; any thread */
    shift *shifts;
    attempt *attempts; /* from their start until they are disposed of */
    size_t attempt_count;
    struct event *on_tick, *on_idle;
};

/* Takes the shift, and starts its attempts. */
void node_start(struct node *self, shift *work);

void node_interrupt(struct node *self, const char *reason);

/* NULL once it has ended. */
attempt *node_find(const struct node *self, int64_t job, int64_t generation);

/* These two do nothing if it has. */
void node_stop(const struct node *self, int64_t job, int64_t generation, lease_stop why);
void node_meet(const struct node *self, int64_t job, int64_t generation, const char *meeting);

void node_dispose(attempt *tried);

/* A lease as its holder knows it. */
typedef struct tenure {
    int64_t job, generation;
    bool is_stopping, has_met;
} tenure;

/* As many as it has attempts. The caller frees them; NULL when memory is out. */
tenure *node_list_tenures(const struct node *self);

/* Whether it is neither stopping nor short of room on its disk. */
bool node_takes_work(const struct node *self);

/* description.c */
motley_status node_describe(struct node *self, motley_error *error);
json_t *node_report(const struct node *self, double measured_bandwidth);
json_t *node_list_models(const struct node *self); /* {NAME: whether it is a language model} */

/* ranks.c */
void ranks_find_programs(struct node *self);
motley_status ranks_check(const job_spec *spec, motley_error *error);
motley_status ranks_run(attempt *tried, motley_error *error);

/* carrying.c: has the keeper carry the attempt's checkpoints, if they are new and that is due. */
void carrying_tick(struct node *self, attempt *tried, int64_t now_us);

extern const motleyd_part node_part;

#endif
