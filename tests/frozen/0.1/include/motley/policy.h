/* The "policy/1" interface: decides where and when work runs. It sees estimates, never
 * operators. Devices are numbered as motley_runtime_device numbers them, and workers from 0 to
 * the runtime's thread count. */
#ifndef MOTLEY_POLICY_H
#define MOTLEY_POLICY_H

#include <motley/plugin.h>

#define MOTLEY_POLICY_INTERFACE "policy/1"

/* One device that could run a group. */
typedef struct motley_choice {
    uint32_t struct_size;
    uint32_t device;
    double seconds; /* learned where it has been measured, else an estimate */
    double edge_seconds;
    double edge_seconds_per_byte; /* with the link, for a device with its own memory */
    double joules;                /* for `seconds` at the profile's busy power and price */
    double price;
    uint32_t samples;  /* the measurements behind `seconds`; with 0 it may be far off */
    uint32_t hardware; /* its `hardware_index`: devices with the same one take turns */
    double share;      /* of the hardware, while it runs: 1, or less for a tile on one core */
    /* In a motley_decision only: */
    double backlog_seconds;  /* until the hardware has done what it was given before */
    double transfer_seconds; /* to bring it the inputs that it lacks */
} motley_choice;

typedef struct motley_group {
    uint32_t struct_size;
    uint32_t choice_count; /* at least 1 */
    const motley_choice *const *choices;
    uint32_t chosen; /* the policy's answer: an index into `choices` */
    /* Further answers, for regions; the last two come back in the motley_decision. */
    uint32_t follows;     /* MOTLEY_NONE at first, or a group that must be ready before it is */
    double rank;          /* of regions that wait for one device, the highest goes first */
    double planned_start; /* seconds into the run */
} motley_group;

/* A value that one group makes and a later one reads. If their devices differ, it costs the edge
 * estimates of both. An end that is MOTLEY_NONE is dense host memory: an input or an output. */
typedef struct motley_edge {
    uint32_t struct_size;
    uint32_t from;
    uint32_t to;
    uint32_t value; /* its id; the edges of one value come together, and share a copy to a space */
    double bytes;
} motley_edge;

enum {
    /* The groups are a plan's regions, at real sizes, and each will be a task that starts once its
     * inputs and its device are ready. A session asks this again as costs are learned. Without
     * the flag a plan is being made: the groups are nodes, and neighbours on one device merge. */
    MOTLEY_PLACEMENT_REGIONS = 1 << 0,
    /* The groups come with this policy's last answers for them. */
    MOTLEY_PLACEMENT_ANSWERED = 1 << 1
};

/* Valid during `place`. Each group comes after those that it reads from. */
typedef struct motley_placement {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t group_count;
    uint32_t edge_count;
    motley_group *const *groups;
    const motley_edge *const *edges;
    double deadline_seconds; /* the time that the run has; 0 for no limit */
} motley_placement;

/* A region is ready to run; or, where `region_count` is 0, an embedder's work is, and each choice
 * is a machine with a `hardware` of its own and a `device` of 0. Valid during `choose`. */
struct motley_decision {
    uint32_t struct_size;
    uint32_t choice_count; /* at least 1; lost and too small devices are left out */
    const motley_choice *const *choices;
    uint32_t planned;      /* the choice that `place` made, or MOTLEY_NONE if it is gone */
    uint32_t region_count; /* in that placement */
    double rank;
    double planned_start;
    double elapsed_seconds;  /* since the run began */
    double deadline_seconds; /* left until the run's deadline; 0 for no limit */
};

/* A task of normal priority that is ready for a worker; the core queues the others. It lasts from
 * `push` until `done` returns or `remove` succeeds. */
typedef struct motley_ticket {
    uint32_t struct_size;
    uint32_t reserved;
    void *slot[4]; /* the policy's own, such as links; NULL before the first push */
    double rank;   /* of its region; 0 for any other task */
} motley_ticket;

enum {
    /* The policy does its own locking. Without this, the core makes one call at a time. */
    MOTLEY_POLICY_CONCURRENT = 1 << 0
};

/* No function may block or call the host's `api`, runtime_device aside. */
typedef struct motley_policy {
    uint32_t struct_size;
    uint32_t flags;

    motley_status (*place)(void *instance, const motley_placement *placement, motley_error *error);

    /* `worker` made the task ready; it is MOTLEY_NONE for any other thread. */
    void (*push)(void *instance, motley_ticket *ticket, uint32_t worker);

    /* The next task for `worker`. Any worker may be parked, so this returns NULL only if no task
     * waits for any of them. */
    motley_ticket *(*pop)(void *instance, uint32_t worker);

    /* Optional. Takes back a cancelled task if it is still queued, and says whether it was. It may
     * be asked about a ticket that was popped, or not yet pushed. */
    int32_t (*remove)(void *instance, motley_ticket *ticket);

    /* Optional. The task has given back its worker after `seconds`. One that waits for a device is
     * pushed again later. */
    void (*done)(void *instance, motley_ticket *ticket, uint32_t worker, double seconds);

    /* Optional. Tells of each device at the start, and again, as not usable, if it is lost. */
    void (*device_changed)(void *instance, uint32_t device, int32_t usable);

    /* Optional. Returns an index into the decision's choices. Without it, the plan is followed. */
    uint32_t (*choose)(void *instance, const motley_decision *decision);
} motley_policy;

#endif
