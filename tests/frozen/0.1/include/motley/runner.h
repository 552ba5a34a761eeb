/* The "runner/1" interface: a kind of job. The plugin's name is the kind. The host, such as
 * motleyd, owns the queue, the files and the limits; a runner only does the work.
 *
 * A job may run more than once, after a crash or a preemption, and only one attempt's outputs are
 * kept. So a runner has no effect but through its job. Any thread may call the table, several at
 * once. */
#ifndef MOTLEY_RUNNER_H
#define MOTLEY_RUNNER_H

#include <motley/plugin.h>

#define MOTLEY_RUNNER_INTERFACE "runner/1"

/* What a job asks for. It is valid during the call that it is passed to. */
typedef struct motley_job_request {
    uint32_t struct_size;
    uint32_t input_count;
    const char *const *input_names;
    const char *const *input_ids; /* as `model`; "" for the argument of a call that is no job */
    const char *model;      /* an id that is equal only for equal bytes; "" if there is no model */
    const char *parameters; /* a JSON object */
    const char *owner;
} motley_job_request;

enum {
    MOTLEY_FOLDER_SCRATCH = 1, /* empty at first, and removed after the attempt */
    /* It lasts from attempt to attempt. It starts with the inputs whose names begin with
     * MOTLEY_CHECKPOINTS, and however the last attempt ends, its files become outputs named so. */
    MOTLEY_FOLDER_CHECKPOINTS = 2
};
#define MOTLEY_CHECKPOINTS "checkpoints/"

typedef struct motley_job motley_job;

/* One attempt at a job. It is valid during `run`, and so is all that it gives out; the runner has
 * released its tensors by the end. Only the thread of `run` calls it. */
struct motley_job {
    uint32_t struct_size;
    uint32_t attempt; /* from 1 */
    const char *id;
    const motley_job_request *request;

    /* What it was granted. */
    uint32_t threads; /* for motley_session_options: 0 lets it use idle cores */
    int32_t priority;
    const char *devices; /* these two for motley_plan_options */
    const char *prefer;
    uint64_t memory_bytes; /* 0 if it asked for none */
    uint32_t gpu_count;
    uint32_t reserved;
    const motley_device_info *const *gpus;

    /* The model's main file, in a folder with its other files and nothing else. */
    motley_status (*model_path)(motley_job *job, const char **out_path, motley_error *error);

    /* An input as it was sent, or read as a tensor file. Neither is to be written to. They are
     * mapped where they can be, so an input may be larger than memory. The runner releases the
     * tensor. */
    motley_status (*input_bytes)(motley_job *job, uint32_t index, const void **out_bytes,
                                 uint64_t *out_size, motley_error *error);
    motley_status (*input_tensor)(motley_job *job, uint32_t index, motley_tensor **out_tensor,
                                  motley_error *error);

    /* A new tensor in another type, which the runner releases. Floats may round; any other change
     * of a value is refused. */
    motley_status (*convert)(motley_job *job, const motley_view *view, motley_dtype dtype,
                             motley_tensor **out_tensor, motley_error *error);

    /* motley_session_run, at the job's priority, metered, and stopped when the job is. */
    motley_status (*run_session)(motley_job *job, motley_session *session,
                                 motley_tensor *const *inputs, uint32_t input_count,
                                 motley_tensor **outputs, uint32_t output_count,
                                 motley_error *error);

    /* Appends to the output of this name, which the first call makes. */
    motley_status (*write_bytes)(motley_job *job, const char *name, const void *bytes,
                                 uint64_t size, motley_error *error);

    /* Appends `part` along axis 0 to a tensor file that will have `rows` there in the end. For a
     * scalar, `rows` is ignored. */
    motley_status (*write_rows)(motley_job *job, const char *name, const motley_view *part,
                                int64_t rows, motley_error *error);

    /* Adds a line to the job's log. A log that is over its limit stops the job. */
    void (*log)(motley_job *job, const char *line);

    /* Tells how far the work is, from 0 to 1. Call it when the work proper starts, and then often.
     * Unless it returns MOTLEY_OK, stop and return that; the same goes for every call above. */
    motley_status (*checkpoint)(motley_job *job, double progress, motley_error *error);

    /* Vouches that the same request gives the same outputs, so that they may be used again. */
    void (*mark_repeatable)(motley_job *job);

    /* The rest is for kinds that work on files. */

    /* Makes a folder. All are on one file system, with that of the runner's `start`. */
    motley_status (*folder)(motley_job *job, uint32_t which, const char **out_path,
                            motley_error *error);

    /* Put an input, under its name, or the model's files into a folder on that file system. Anyone
     * may read and execute the files, which must never be written to. */
    motley_status (*place_input)(motley_job *job, uint32_t index, const char *folder,
                                 motley_error *error);
    motley_status (*place_model)(motley_job *job, const char *folder, const char **out_main_file,
                                 motley_error *error);

    /* Makes an output of each plain file below `path`, named by its path from there. */
    motley_status (*write_folder)(motley_job *job, const char *path, motley_error *error);
};

typedef struct motley_runner {
    uint32_t struct_size;
    uint32_t reserved;

    /* Refuses, with MOTLEY_INVALID or MOTLEY_UNSUPPORTED, a request that can never run. It is quick
     * and does no I/O: a client is waiting. */
    motley_status (*check)(void *instance, const motley_job_request *request, motley_error *error);

    /* Does the work of a request that passed `check`, on a thread that may block. The host tries
     * again after MOTLEY_FAILED, _NO_MEMORY, _BUSY and _DEVICE_LOST, and after no other. */
    motley_status (*run)(void *instance, motley_job *job, motley_error *error);

    /* Optional. Releases what it keeps between jobs, such as plans, unless a job is using it. The
     * host calls it when it has been idle, and before it destroys the runtime. */
    void (*forget)(void *instance);

    /* Optional. Called once, before any other, with a folder of the kind's own that outlasts
     * restarts; it may not be there yet. After a failure the kind's jobs are refused with that. */
    motley_status (*start)(void *instance, const char *folder, motley_error *error);
} motley_runner;

#endif
