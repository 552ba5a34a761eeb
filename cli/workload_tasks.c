/* motley bench --workload tasks: the cost of an empty task whose order is inferred from a tensor.
 */
#include "trace.h"
#include "workload.h"

#include <stdlib.h>

enum { MAX_CELLS = 64, DEFAULT_COUNT = 100000 };

/* Task number i uses cell i % `cells`. */
typedef struct task_shape {
    const char *name;
    uint32_t cells, mode;
    motley_task_function function;
} task_shape;

typedef struct task_work {
    motley_runtime *runtime;
    const task_shape *shape;
    motley_tensor *cells[MAX_CELLS];
    size_t count;
    uint32_t *turns; /* one for each task: 1 more than it found in its cell */
    double *run_ms;
} task_work;

static motley_status read_cell(void *turn, motley_team *team, const motley_view *const *views,
                               motley_error *error) {
    (void)team, (void)error;
    *(uint32_t *)turn = *(const uint32_t *)views[0]->data + 1;
    return MOTLEY_OK;
}

static motley_status raise_cell(void *turn, motley_team *team, const motley_view *const *views,
                                motley_error *error) {
    (void)team, (void)error;
    *(uint32_t *)turn = ++*(uint32_t *)views[0]->data;
    return MOTLEY_OK;
}

static const task_shape shapes[] = {{"independent", MAX_CELLS, MOTLEY_READ, read_cell},
                                    {"chain", 1, MOTLEY_READ_WRITE, raise_cell},
                                    {"chains", MAX_CELLS, MOTLEY_READ_WRITE, raise_cell}};

static motley_status find_shape(const char *name, const task_shape **out_shape,
                                motley_error *error) {
    for (*out_shape = shapes; *out_shape < shapes + COUNT_OF(shapes); ++*out_shape)
        if (name && strcmp(name, (*out_shape)->name) == 0)
            return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "--workload tasks needs a --shape of independent, chain or chains");
}

static motley_status submit_all(const task_work *work, motley_error *error) {
    motley_task_desc desc =
        MOTLEY_INIT(motley_task_desc, .tensor_count = 1, .modes = &work->shape->mode,
                    .function = work->shape->function);
    for (size_t i = 0, cell = 0; i < work->count; i++) {
        desc.tensors = &work->cells[cell];
        cell = cell + 1 < work->shape->cells ? cell + 1 : 0;
        desc.context = &work->turns[i];
        MOTLEY_TRY(motley_task_submit(work->runtime, &desc, NULL, NULL, error));
    }
    return MOTLEY_OK;
}

static motley_status check_turns(const task_work *work, motley_error *error) {
    for (size_t i = 0; i < work->count; i++)
        if (work->turns[i] != 1 + (work->shape->mode == MOTLEY_READ ? 0 : i / work->shape->cells))
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "task %zu %s", i,
                               work->turns[i] ? "ran out of turn" : "never ran");
    return MOTLEY_OK;
}

static motley_status run_once(const task_work *work, double *out_ms, motley_error *error) {
    memset(work->turns, 0, work->count * sizeof *work->turns);
    for (uint32_t i = 0; i < work->shape->cells; i++)
        *(uint32_t *)motley_tensor_view(work->cells[i])->data = 0;
    uint64_t start_ns = steady_ns();
    motley_status status = submit_all(work, error);
    MOTLEY_TRY(motley_runtime_wait(work->runtime, error));
    *out_ms = ms_since(start_ns);
    return status == MOTLEY_OK ? check_turns(work, error) : status;
}

static motley_status measure(invocation *call, task_work *work, motley_error *error) {
    const cli_options *options = call->options;
    const motley_view cell = MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT32);
    for (uint32_t i = 0; i < work->shape->cells; i++)
        MOTLEY_TRY(motley_tensor_create(work->runtime, &cell, &work->cells[i], error));
    for (int64_t run = -options->warmup; run < options->runs; run++)
        MOTLEY_TRY(run_once(work, &work->run_ms[run < 0 ? 0 : run], error));

    json_t *times = describe_samples(work->run_ms, (size_t)options->runs);
    double us_per_task = number_field(times, "p50_ms") * 1000 / (double)work->count;
    uint32_t threads = motley_runtime_threads(work->runtime);
    const char *policy = motley_runtime_policy(work->runtime);
    call->report = report_merge(json_pack("{s:s, s:s, s:I, s:I, s:o, s:f}", "workload", "tasks",
                                          "shape", work->shape->name, "count",
                                          (json_int_t)work->count, "threads", (json_int_t)threads,
                                          "policy", text_json(policy), "us_per_task", us_per_task),
                                times);
    if (call->report && !options->json)
        say("%.3f us a task: %zu in the shape \"%s\", under %s on %u thread%s", us_per_task,
            work->count, work->shape->name, policy, threads, plural(threads));
    return MOTLEY_OK;
}

motley_status bench_tasks(invocation *call, motley_error *error) {
    const cli_options *options = call->options;
    task_work work = {.runtime = call->runtime,
                      .count = options->count ? (size_t)options->count : DEFAULT_COUNT};
    MOTLEY_TRY(find_shape(options->shape, &work.shape, error));
    work.turns = calloc(work.count, sizeof *work.turns);
    work.run_ms = calloc((size_t)options->runs, sizeof *work.run_ms);
    motley_status status =
        work.turns && work.run_ms ? measure(call, &work, error) : OUT_OF_MEMORY(error);
    for (size_t i = 0; i < MAX_CELLS; i++)
        motley_tensor_release(work.cells[i]);
    free(work.turns);
    free(work.run_ms);
    return status;
}
