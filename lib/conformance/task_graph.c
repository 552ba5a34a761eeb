/* Puts a policy in force, and runs a seeded graph of tasks whose result depends on their order. */
#include "checks.h"
#include "rig.h"

enum { CELLS = 16, TASKS = 2000 };

static uint64_t mix(uint64_t from, uint64_t into) {
    uint64_t state = from * 3 + into;
    return splitmix_next(&state);
}

static motley_status mix_cells(void *context, motley_team *team, const motley_view *const *views,
                               motley_error *error) {
    (void)context, (void)team, (void)error;
    uint64_t *into = views[1]->data;
    *into = mix(*(const uint64_t *)views[0]->data, *into);
    return MOTLEY_OK;
}

static motley_task *submit_mix(motley_runtime *runtime, motley_tensor *from, motley_tensor *into) {
    static const uint32_t modes[] = {MOTLEY_READ, MOTLEY_READ_WRITE};
    motley_task_desc desc =
        MOTLEY_INIT(motley_task_desc, .tensor_count = 2, .tensors = (motley_tensor *[]){from, into},
                    .modes = modes, .function = mix_cells);
    motley_task *task;
    MUST(motley_task_submit(runtime, &desc, NULL, &task, &error));
    return task;
}

static void run_graph(motley_runtime *runtime, motley_tensor *const *cells, uint64_t *serial) {
    motley_task **tasks = take(TASKS, sizeof *tasks);
    uint64_t seed = 1;
    for (size_t i = 0; i < TASKS; i++) {
        uint32_t from = random_below(&seed, CELLS);
        uint32_t into = (from + 1 + random_below(&seed, CELLS - 1)) % CELLS;
        serial[into] = mix(serial[from], serial[into]);
        tasks[i] = submit_mix(runtime, cells[from], cells[into]);
    }
    for (size_t i = 0; i < TASKS; i++) {
        step("waiting for task %zu of a graph of %d", i, TASKS);
        motley_error error = MOTLEY_ERROR_INIT;
        motley_status status = motley_task_wait_for(tasks[i], patience_ns(), &error);
        REQUIRE_OR_STOP(RULE_SERIAL_RESULT, status == MOTLEY_OK, "%s",
                        status == MOTLEY_PENDING ? "no worker ever got it" : error.message);
        motley_task_release(tasks[i]);
    }
    free(tasks);
}

void check_task_graph(void) {
    rig tested = rig_start(subject_load()->plugin.name, RULE_STARTS);
    step("submitting a graph of %d tasks", TASKS);
    uint64_t serial[CELLS];
    motley_tensor *cells[CELLS];
    for (size_t i = 0; i < CELLS; i++) {
        serial[i] = i;
        motley_view view = MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT64, .data = &serial[i]);
        MUST(motley_tensor_create(tested.runtime, &view, &cells[i], &error));
    }
    run_graph(tested.runtime, cells, serial);
    for (size_t i = 0; i < CELLS; i++) {
        require(RULE_SERIAL_RESULT, *(uint64_t *)motley_tensor_view(cells[i])->data == serial[i],
                "tensor %zu differs from the serial result", i);
        motley_tensor_release(cells[i]);
    }
    rig_end(&tested);
}
