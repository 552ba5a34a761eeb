/* The inside of a session.
 *
 * A run is a machine that one thread at a time advances, stage by stage. It takes the regions of
 * most plans in order, itself. Those of any other it launches as jobs; the run is then a task,
 * which gives up its worker until they are done. Each plan, and each child, has a frame that keeps
 * its place and its memory. */
#ifndef CORE_SESSION_H
#define CORE_SESSION_H

#include "costs.h"
#include "evaluate.h"
#include "plan.h"
#include "team.h"
#include "tensor.h"

typedef struct frame frame;

/* A region on one of its devices, at one set of sizes. */
typedef struct step_variant {
    bool is_ready; /* prepared and bound */
    void *bound;
    uint64_t scratch_bytes;
    cost_cell *cell;
} step_variant;

/* One step, at one set of sizes. */
typedef struct bound_step {
    motley_work work;
    frame *owner;
    const plan_step *step;
    /* For a region: */
    step_variant *variants; /* by choice */
    const device *running;  /* during a `submit` whose steps are traced */
    uint32_t threads;
    double size;              /* of its work */
    motley_lifetime *scratch; /* in the arena of a plan that runs in order */
} bound_step;

typedef struct sized_value {
    uint32_t id;
    motley_view *view;
} sized_value;

/* The size that a symbol was found to have, in the making of one binding. */
typedef struct symbol_size {
    uint64_t binding_number;
    int64_t size;
} symbol_size;

/* One stage, at one set of sizes. */
typedef struct binding {
    arena memory;
    struct binding *older;
    const plan_stage *stage;
    uint32_t threads;
    /* What its frame's tables hold while it is in use: */
    LIST(sized_value) values; /* the stage's entries come first */
    motley_view **slot_views; /* by space, then by slot; NULL for a space that is not used */
    bound_step *steps;
    uint32_t step_count;
    struct job_graph *jobs;     /* NULL if it runs in order; then it has: */
    motley_lifetime **of_slots; /* by slot; NULL unless it is in the arena */
    uint64_t arena_bytes;
    cost_cell *pace_cell; /* if the plan's leader is in this stage */
    bool has_run;
} binding;

/* The memory of a tensor that a run is given. */
typedef struct port_span {
    heap_node start;        /* its `tie` counts the inputs, and then the outputs */
    struct port_span *next; /* among the outputs, or the inputs, that it may overlap */
} port_span;

/* A node with children. */
typedef struct control {
    motley_flow flow;
    const plugin *owner;
    uint32_t child_count;
    frame **frames; /* NULL for a child that cannot run */
    const motley_view **inputs, **results;
} control;

struct frame {
    motley_session *session;
    const motley_plan *plan;
    frame *parent;
    inquiry *room;
    binding **bindings; /* by stage, the latest first */
    /* The bindings take turns with these tables, since each is as long as the whole graph. */
    const binding *shown;
    double *node_sizes;  /* by node id: its work, while a binding is made */
    motley_view **sizes; /* by value id: what processors bind to */
    /* By space, then by value id: what they run on. A plan that runs in order has bound all its
     * regions before it runs, so it uses `sizes` for this too. */
    motley_view ***views;
    char *arena_memory; /* the stages take turns with it */
    uint64_t arena_bytes;
    motley_region_report *reports; /* by region */
    control *controls;
    motley_tensor **own;     /* by value id: host memory that outlives a stage */
    motley_tensor **results; /* a child's outputs: two sets, used in turn */

    /* The run in progress: */
    const motley_view **current; /* by value id: inputs, captures, and the exits of past stages */
    motley_tensor **outputs;
    uint32_t *written_to; /* by value id: the output that it is computed into, or MOTLEY_NONE */
    binding *bound;       /* NULL between stages */
    uint32_t stage, step;
    bool has_launched;
};

struct motley_session {
    atomic_uint references;
    arena memory;
    motley_runtime *runtime;
    motley_plan *plan;
    uint32_t threads;
    int32_t priority;
    uint64_t memory_limit; /* 0 for none */
    const cpu_mask *cpus;
    frame *root;
    motley_region_report *reports; /* as motley_plan_region counts them */
    uint32_t reports_given;        /* to frames */
    motley_tensor *turn;           /* each submitted run writes it, which puts them in order */
    motley_tensor **dense_inputs;  /* copies of strided inputs */
    bool *is_new_output, *is_shared_output;
    port_span *spans;     /* room for one for each input and output */
    symbol_size *symbols; /* by negated symbol */
    uint64_t bindings_made;

    /* The run in progress: */
    frame *active; /* NULL once it has ended */
    team crew;
    motley_task *task; /* NULL on the caller's thread */
    /* By value id: the tracked tensors that the run uses where they are, and not at home. */
    const motley_tensor **resident;
};

/* frame.c. False when memory is out; the caller destroys `*out_frame` all the same. */
bool frame_create(motley_session *session, const motley_plan *plan, frame *parent,
                  frame **out_frame);
void frame_destroy(frame *dying);
/* The caller has set `current` for the inputs and captures. `is_shared`, which may be NULL, marks
 * the outputs that cannot be written until the end. */
void frame_begin(frame *next, motley_tensor **outputs, const bool *is_shared);
motley_status frame_enter_stage(frame *running, motley_error *error);
motley_status frame_leave_stage(frame *running, motley_error *error);
motley_status frame_write_outputs(frame *running, motley_error *error);
/* Host memory of `shape` for a value that needs its own, which the stage's view of it then has. */
motley_status frame_hold(frame *running, const motley_value *value, const motley_view *shape,
                         motley_error *error);

/* ports.c. Whether a view, which may be NULL, is what a graph takes as this input. */
motley_status input_check(const motley_value *input, const motley_view *given, motley_error *error);
/* Checks the inputs, and begins the root frame on the caller's tensors. */
motley_status ports_connect(motley_session *session, motley_tensor *const *inputs,
                            motley_tensor **outputs, motley_error *error);
/* Fills `resident` from the inputs and then the outputs. False if tracked ones must come home. */
bool ports_stay_resident(motley_session *session, motley_tensor *const *tensors);

/* binding.c. Finds or makes the binding of the current stage for the frame's current values. */
motley_status binding_select(frame *running, motley_error *error);
void binding_destroy(binding *dying);

/* step.c. `choice` is among the region's. */
motley_status step_bind(bound_step *bound, uint32_t choice, motley_team *crew, motley_error *error);
void step_unbind(bound_step *bound);
/* The device's own, scaled to the real size. */
double step_first_estimate(const bound_step *bound, uint32_t choice);
motley_choice step_forecast(const bound_step *bound, uint32_t choice);
/* Runs the step's `work` on a synchronous device, and records it. */
motley_status step_compute(bound_step *bound, uint32_t choice, const motley_choice *forecast,
                           motley_team *crew, uint64_t *out_end_ns, motley_error *error);
/* Adds a run to the learned costs, the session's report and the trace. */
void step_record(const bound_step *bound, uint32_t choice, const motley_choice *forecast,
                 uint64_t start_ns, uint64_t end_ns);
/* See motley_host. */
motley_status work_late_output(const motley_work *work, const motley_value *value,
                               const motley_view *shape, void **out_data, motley_error *error);

/* run.c. Advances the run until it ends, or until it suspends its task with MOTLEY_PENDING. */
motley_status run_advance(motley_session *session, motley_error *error);

/* jobs.c. Launching suspends the run's task. So may asking for the result, to try again. */
motley_status jobs_create(frame *owner, binding *sized, const plan_stage *stage,
                          motley_error *error);
motley_status jobs_launch(struct job_graph *graph, motley_error *error);
motley_status jobs_result(struct job_graph *graph, motley_error *error);

/* flow.c. Asks the front end for the node's next move: enters a child, or ends the step. */
motley_status flow_turn(frame *running, const plan_step *step, motley_error *error);
void flow_reset(frame *running, const plan_step *step);

#endif
