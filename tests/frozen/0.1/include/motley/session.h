/* Plans and sessions. A plan is a graph cut into regions, each prepared for a device; it holds no
 * state of a run, so threads may share it. A session holds the buffers and bound sizes of one
 * stream of runs, and is used by one thread at a time. */
#ifndef MOTLEY_SESSION_H
#define MOTLEY_SESSION_H

#include <motley/graph.h>
#include <motley/runtime.h>
#include <motley/task.h>

typedef struct motley_plan motley_plan;
typedef struct motley_session motley_session;

typedef struct motley_plan_options {
    uint32_t struct_size;
    uint32_t input_shape_count; /* 0, or one for each input of the graph */
    /* Comma-separated lists of plugin or device names; NULL takes the runtime's setting. */
    const char *devices; /* no other device is used */
    const char *prefer;  /* these get all that they claim, the first before the second */
    /* A promise that every run has inputs of these shapes; the plan may refuse others. Without it,
     * work is never split among devices along a free dimension, such as a batch of N. */
    const motley_view *const *input_shapes;
} motley_plan_options;

typedef struct motley_region_info {
    uint32_t struct_size;
    uint32_t node_count;
    const motley_node *const *nodes;
    const motley_device_info *device; /* as planned; a run may choose another */
    const char *reason;               /* why there, in words */
} motley_region_info;

/* How a region did when the session last ran it. Joules and price are the time at the profile's
 * busy power and price, so they are estimates. */
typedef struct motley_region_report {
    uint32_t struct_size;
    uint32_t samples; /* the measurements behind the prediction; with 0 it is a first estimate */
    const motley_device_info *device; /* NULL if it has not run */
    double predicted_seconds;         /* before it ran */
    double predicted_joules;
    double predicted_price;
    double seconds;
    double joules;
    double price;
} motley_region_report;

typedef struct motley_session_options {
    uint32_t struct_size;
    uint32_t threads; /* the most cores that a run uses; 0 is the runtime's whole budget */
    int32_t priority; /* of motley_session_run; a submitted run has its task's */
    uint32_t cpu_count;
    const uint32_t *cpus; /* the only processors, as Linux numbers them, that its runs compute on */
    /* Bounds, in host memory, a run's arena and each value that lies outside it, such as an output.
     * A run that needs more fails with MOTLEY_LIMIT before it takes the memory. 0 is no bound. */
    uint64_t memory_limit;
} motley_session_options;

/* `reason` is valid during the call. */
typedef void (*motley_report_unsupported)(void *context, const motley_node *node,
                                          const char *reason);

/* Reports each node, those of children too, that no allowed device can run, and then returns
 * MOTLEY_UNSUPPORTED if there was one. Prepares nothing. `options` and `report` may be NULL.
 * Any thread; `report` is called on it. */
MOTLEY_API motley_status motley_graph_check(motley_graph *graph, const motley_plan_options *options,
                                            motley_report_unsupported report, void *context,
                                            motley_error *error);

/* Claims, places and prepares a finished graph, which the plan retains. `options` may be NULL. The
 * caller releases the plan. Any thread. */
MOTLEY_API motley_status motley_plan_create(motley_graph *graph, const motley_plan_options *options,
                                            motley_plan **out_plan, motley_error *error);

/* What runs where: the regions in order, then those of children; NULL past the last. The plan
 * owns the result. Any thread. */
MOTLEY_API const motley_region_info *motley_plan_region(const motley_plan *plan, uint32_t index);

/* Drops the caller's reference; NULL is ignored. Sessions hold their own. Any thread. */
MOTLEY_API void motley_plan_release(motley_plan *plan);

/* The session retains the plan, and the caller releases the session. `options` may be NULL.
 * Any thread. */
MOTLEY_API motley_status motley_session_create(motley_plan *plan,
                                               const motley_session_options *options,
                                               motley_session **out_session, motley_error *error);

/* Runs the plan on this thread and the idle cores, after earlier tasks on the same tensors.
 *
 * The arrays are in the graph's order. An entry of `outputs` that is NULL gets a new tensor, which
 * the caller releases; after a failure it is NULL still. Any other entry is written over: a dense
 * tensor takes the output's type and shape, and grows if Motley owns it and it has no alias. So a
 * run at sizes seen before, with the outputs of that run, allocates nothing. An output may be the
 * same tensor as an input. One thread at a time for a session. */
MOTLEY_API motley_status motley_session_run(motley_session *session, motley_tensor *const *inputs,
                                            uint32_t input_count, motley_tensor **outputs,
                                            uint32_t output_count, motley_error *error);

/* The same as a task, after the session's earlier runs. NULL outputs get their tensors at once,
 * so later tasks can name them; they have their shapes when the task ends. The task retains the
 * session and the tensors; `options` and `out_task` are as for motley_task_submit. One thread at a
 * time for a session. */
MOTLEY_API motley_status motley_session_submit(motley_session *session,
                                               motley_tensor *const *inputs, uint32_t input_count,
                                               motley_tensor **outputs, uint32_t output_count,
                                               const motley_task_options *options,
                                               motley_task **out_task, motley_error *error);

/* `index` is as for motley_plan_region, and the caller sets `out_report->struct_size`. Not while a
 * run is going on, on any thread. The runtime owns the report's device. */
MOTLEY_API motley_status motley_session_report(const motley_session *session, uint32_t index,
                                               motley_region_report *out_report,
                                               motley_error *error);

/* Drops the caller's reference; NULL is ignored. Submitted runs go on. Any thread. */
MOTLEY_API void motley_session_release(motley_session *session);

#endif
