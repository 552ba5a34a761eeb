/* Tasks: work for the runtime's workers. A task runs after every earlier task that writes a
 * buffer that it uses, and after every earlier one that reads a buffer that it writes. If what it
 * reads was left by a task that failed, it fails with the same error, without running. */
#ifndef MOTLEY_TASK_H
#define MOTLEY_TASK_H

#include <motley/tensor.h>

typedef struct motley_task motley_task;

/* The cores that one piece of work may use. It is valid during the call that it is passed to, on
 * that call's thread. */
typedef struct motley_team {
    uint32_t struct_size;
    uint32_t threads;
} motley_team;

/* Does items `begin` to `end - 1`. No two calls at one time have the same `slot`, which is below
 * the team's `threads`, so it can index scratch memory. It must not wait for another item. */
typedef void (*motley_loop_body)(void *context, int64_t begin, int64_t end, uint32_t slot);

/* `views` has one entry for each of the task's tensors. The function must not wait for a task. */
typedef motley_status (*motley_task_function)(void *context, motley_team *team,
                                              const motley_view *const *views, motley_error *error);

/* Work of a higher priority goes first, but none waits for ever. */
enum {
    MOTLEY_PRIORITY_BACKGROUND = -1, /* gives way to any other work at its next checkpoint */
    MOTLEY_PRIORITY_NORMAL = 0,
    MOTLEY_PRIORITY_HIGH = 1,
    MOTLEY_PRIORITY_CRITICAL = 2 /* may also use the cores that `reserved_cores` keeps free */
};

enum {
    /* With `max_pending` tasks unfinished, fail with MOTLEY_BUSY rather than wait for room. */
    MOTLEY_TASK_NO_WAIT = 1 << 0,
    /* It neither waits for `max_pending` nor counts: its submitter has a bound of its own. */
    MOTLEY_TASK_UNBOUNDED = 1 << 1,
    /* Its callback is called by whichever thread ends it, and not from motley_runtime_dispatch. It
     * is brief, and waits for nothing. */
    MOTLEY_TASK_CALL_AT_END = 1 << 2
};

/* What tasks of every kind take. */
typedef struct motley_task_options {
    uint32_t struct_size;
    uint32_t flags;
    const char *name; /* for traces; it outlives the task */
    /* Called once, from motley_runtime_dispatch, after the task has ended. `error` is NULL if
     * it succeeded. */
    void (*callback)(void *context, const motley_error *error);
    void *callback_context;
    /* On the runtime's clock; 0 for none. Past it the task does not start, or stops at its next
     * checkpoint, with MOTLEY_TIMED_OUT. Policies that save energy or money aim to meet it. */
    uint64_t deadline_ns;
    int32_t priority;
    uint32_t reserved;
} motley_task_options;

typedef struct motley_task_desc {
    uint32_t struct_size;
    uint32_t tensor_count;
    motley_tensor *const *tensors; /* retained until the task ends */
    const uint32_t *modes;         /* MOTLEY_READ and so on, one per tensor */
    motley_task_function function;
    void *context;
} motley_task_desc;

/* `options` may be NULL, and so may `out_task`; otherwise the caller releases the task. The
 * contexts are the caller's to keep alive until the task has ended and its callback has run.
 * Any thread. */
MOTLEY_API motley_status motley_task_submit(motley_runtime *runtime, const motley_task_desc *desc,
                                            const motley_task_options *options,
                                            motley_task **out_task, motley_error *error);

/* Blocks until the task has ended, and returns how. Any thread, but not in a task. */
MOTLEY_API motley_status motley_task_wait(motley_task *task, motley_error *error);

/* The same, but returns MOTLEY_PENDING if the task has not ended within `timeout_ns`.
 * Any thread, but not in a task. */
MOTLEY_API motley_status motley_task_wait_for(motley_task *task, uint64_t timeout_ns,
                                              motley_error *error);

/* A task that has not started never will; one that runs stops at its next checkpoint.
 * Any thread. */
MOTLEY_API void motley_task_cancel(motley_task *task);

/* Drops the caller's handle; the task goes on. NULL is ignored. Any thread. */
MOTLEY_API void motley_task_release(motley_task *task);

/* Blocks until no task is left. Any thread, but not in a task. */
MOTLEY_API motley_status motley_runtime_wait(motley_runtime *runtime, motley_error *error);

/* A descriptor, owned by the runtime, that is readable while callbacks wait. Any thread. */
MOTLEY_API int32_t motley_runtime_fd(const motley_runtime *runtime);

/* Runs the waiting callbacks on this thread, without blocking, and returns how many. */
MOTLEY_API uint32_t motley_runtime_dispatch(motley_runtime *runtime);

/* Runs `body` over items 0 to `count - 1`, on this thread and on the team's idle cores, and
 * returns when all are done. Ranges start at multiples of `grain`, the least work worth handing
 * over, and may be of any length. A body may not start a loop of its own. Only on the thread that
 * was given `team`. */
MOTLEY_API void motley_parallel_for(motley_team *team, int64_t count, int64_t grain,
                                    motley_loop_body body, void *context);

/* For long work to call between steps. Unless it returns MOTLEY_OK, stop and return that.
 * Only on the thread that was given `team`. */
MOTLEY_API motley_status motley_checkpoint(motley_team *team, motley_error *error);

#endif
