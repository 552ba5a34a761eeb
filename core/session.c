/* The public face of runs: on the caller's thread, or as tasks. */
#include "session.h"

#include "dispatcher.h"
#include "tracked.h"

void motley_session_release(motley_session *session) {
    if (!session || --session->references)
        return;
    frame_destroy(session->root);
    for (uint32_t i = 0; session->dense_inputs && i < session->plan->graph->inputs.count; i++)
        motley_tensor_release(session->dense_inputs[i]);
    motley_tensor_release(session->turn);
    motley_plan_release(session->plan);
    arena_free(&session->memory);
}

/* A tensor that is there to be written later. */
static motley_status create_empty(motley_runtime *runtime, motley_tensor **tensor,
                                  motley_error *error) {
    motley_view empty = MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT8, .rank = 1);
    return tensor_fit(runtime, tensor, &empty, error);
}

static motley_status fill_session(motley_session *session, const motley_session_options *options,
                                  motley_error *error) {
    arena *memory = &session->memory;
    const motley_graph *graph = session->plan->graph;
    MOTLEY_TRY(cpu_mask_create(memory, options->cpus, options->cpu_count, &session->cpus, error));
    if (session->cpus && cpu_mask_count(session->cpus) < session->threads)
        session->threads = cpu_mask_count(session->cpus);
    if (!ARENA_NEW(memory, session->dense_inputs, graph->inputs.count) ||
        !ARENA_NEW(memory, session->is_new_output, graph->outputs.count) ||
        !ARENA_NEW(memory, session->is_shared_output, graph->outputs.count) ||
        !ARENA_NEW(memory, session->spans, (size_t)graph->inputs.count + graph->outputs.count) ||
        !ARENA_NEW(memory, session->symbols, graph->symbol_limit) ||
        !ARENA_NEW(memory, session->resident, graph->values.count) ||
        !ARENA_NEW(memory, session->reports, session->plan->all_regions.count) ||
        !frame_create(session, session->plan, NULL, &session->root))
        return OUT_OF_MEMORY(error);
    return create_empty(graph->runtime, &session->turn, error);
}

motley_status motley_session_create(motley_plan *plan, const motley_session_options *options,
                                    motley_session **out_session, motley_error *error) {
    REQUIRE(plan && out_session, error);
    *out_session = NULL;
    motley_session_options ours;
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_session_options, options, error));
    READ_SIZED(ours, options);
    const motley_graph *graph = plan->graph;
    REQUIRE(ours.priority >= MOTLEY_PRIORITY_BACKGROUND &&
                ours.priority <= MOTLEY_PRIORITY_CRITICAL,
            error);
    REQUIRE(ours.cpus || !ours.cpu_count, error);
    arena memory = {0};
    motley_session *session;
    if (!ARENA_NEW(&memory, session, 1))
        return OUT_OF_MEMORY(error);
    *session = (motley_session){.references = 1,
                                .memory = memory,
                                .runtime = graph->runtime,
                                .plan = plan_retain(plan),
                                .threads = ours.threads ? ours.threads : graph->runtime->threads,
                                .priority = ours.priority,
                                .memory_limit = ours.memory_limit};
    motley_status status = fill_session(session, &ours, error);
    if (status == MOTLEY_OK)
        *out_session = session;
    else
        motley_session_release(session);
    return status;
}

/* Beginning and ending a run */

static void form_team(motley_session *session, motley_task *task) {
    team *crew = &session->crew;
    *crew = (team){.workers = session->runtime->pool,
                   .lender = session->plan->lender,
                   .cancelled = task ? &task->cancelled : NULL,
                   .cpus = session->cpus,
                   .deadline_ns = task ? task->options.deadline_ns : 0,
                   .priority = task ? task->options.priority : session->priority};
    uint32_t threads = pool_team_limit(crew->workers, crew->priority);
    threads = session->threads < threads ? session->threads : threads;
    crew->shown.threads = crew->lender ? lent_share_take(crew->workers, threads) : threads;
    session->task = task;
}

static motley_status begin_run(motley_session *session, motley_tensor *const *inputs,
                               motley_tensor **outputs, motley_task *task, motley_error *error) {
    MOTLEY_TRY(ports_connect(session, inputs, outputs, error));
    form_team(session, task);
    return MOTLEY_OK;
}

static motley_status continue_run(motley_session *session, motley_error *error) {
    motley_status status = run_advance(session, error);
    if (status != MOTLEY_PENDING && session->plan->lender)
        lent_share_return(session->runtime->pool);
    return status;
}

static motley_status check_tensors(const motley_session *session, motley_tensor *const *inputs,
                                   uint32_t input_count, motley_tensor *const *outputs,
                                   uint32_t output_count, motley_error *error) {
    REQUIRE(session && (inputs || !input_count) && outputs, error);
    const motley_graph *graph = session->plan->graph;
    if (input_count != graph->inputs.count || output_count != graph->outputs.count)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s has %u inputs and %u outputs, not %u and %u",
                           graph->info.name, graph->inputs.count, graph->outputs.count, input_count,
                           output_count);
    for (uint32_t i = 0; i < input_count; i++) {
        if (!inputs[i])
            return input_check(graph->inputs.items[i], NULL, error);
        REQUIRE(inputs[i]->runtime == session->runtime, error);
    }
    for (uint32_t i = 0; i < output_count; i++)
        REQUIRE(!outputs[i] || outputs[i]->runtime == session->runtime, error);
    return MOTLEY_OK;
}

static void note_new_outputs(motley_session *session, motley_tensor *const *outputs) {
    for (uint32_t i = 0; i < session->plan->graph->outputs.count; i++)
        session->is_new_output[i] = !outputs[i];
}

static void drop_new_outputs(const motley_session *session, motley_tensor **outputs) {
    for (uint32_t i = 0; i < session->plan->graph->outputs.count; i++)
        if (session->is_new_output[i]) {
            motley_tensor_release(outputs[i]);
            outputs[i] = NULL;
        }
}

/* As a task. Its extra bytes hold the inputs and then the outputs. */

static motley_status advance_task(motley_task *task, motley_error *error) {
    motley_session *session = task->context;
    motley_tensor **tensors = task_extra(task);
    if (!session->active)
        MOTLEY_TRY(
            begin_run(session, tensors, tensors + session->plan->graph->inputs.count, task, error));
    return continue_run(session, error);
}

static bool gather_tracked(motley_task *task) {
    return !ports_stay_resident(task->context, task_extra(task)) && tracked_bring_home(task);
}

static void end_task(motley_task *task) {
    motley_session_release(task->context);
}

static motley_status submit_run(motley_session *session, motley_tensor *const *inputs,
                                motley_tensor **outputs, const motley_task_options *options,
                                motley_task **out_task, motley_error *error) {
    static const task_kind run_kind = {
        .advance = advance_task, .end = end_task, .ready = gather_tracked};
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_task_options, options, error));
    const motley_graph *graph = session->plan->graph;
    for (uint32_t i = 0; i < graph->outputs.count; i++)
        if (!outputs[i])
            MOTLEY_TRY(create_empty(session->runtime, &outputs[i], error));
    uint32_t count = graph->inputs.count + graph->outputs.count;
    motley_task *task =
        task_create(session->runtime, &run_kind, count + 1, count * sizeof *inputs, options);
    if (!task)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(task_admit(task, error));
    motley_tensor **tensors = task_extra(task);
    for (uint32_t i = 0; i < count; i++) {
        bool is_input = i < graph->inputs.count;
        tensors[i] = is_input ? inputs[i] : outputs[i - graph->inputs.count];
        task_set_access(task, i, tensors[i], is_input ? MOTLEY_READ : MOTLEY_WRITE);
    }
    task_set_access(task, count, session->turn, MOTLEY_WRITE);
    session->references++;
    task->context = session;
    task_start(task, out_task);
    return MOTLEY_OK;
}

motley_status motley_session_submit(motley_session *session, motley_tensor *const *inputs,
                                    uint32_t input_count, motley_tensor **outputs,
                                    uint32_t output_count, const motley_task_options *options,
                                    motley_task **out_task, motley_error *error) {
    MOTLEY_TRY(check_tensors(session, inputs, input_count, outputs, output_count, error));
    note_new_outputs(session, outputs);
    motley_status status = submit_run(session, inputs, outputs, options, out_task, error);
    if (status != MOTLEY_OK)
        drop_new_outputs(session, outputs);
    return status;
}

/* On the caller's thread */

static bool are_settled(const motley_session *session, motley_tensor *const *tensors,
                        uint32_t count, uint32_t mode) {
    for (uint32_t i = 0; i < count; i++) {
        buffer *storage = tensors[i] ? tensors[i]->storage : NULL;
        if (storage && ((storage->is_tracked && session->runtime->dispatcher->is_started) ||
                        !history_is_settled(session->runtime->board, &storage->history, mode)))
            return false;
    }
    return true;
}

static motley_status run_in_turn(motley_session *session, motley_tensor *const *inputs,
                                 motley_tensor **outputs, motley_error *error) {
    motley_task *task;
    motley_task_options options =
        MOTLEY_INIT(motley_task_options, .name = "run", .priority = session->priority);
    MOTLEY_TRY(submit_run(session, inputs, outputs, &options, &task, error));
    motley_status status = motley_task_wait(task, error);
    motley_task_release(task);
    return status;
}

static motley_status run_here(motley_session *session, motley_tensor *const *inputs,
                              motley_tensor **outputs, motley_error *error) {
    MOTLEY_TRY(begin_run(session, inputs, outputs, NULL, error));
    return continue_run(session, error);
}

motley_status motley_session_run(motley_session *session, motley_tensor *const *inputs,
                                 uint32_t input_count, motley_tensor **outputs,
                                 uint32_t output_count, motley_error *error) {
    MOTLEY_TRY(check_tensors(session, inputs, input_count, outputs, output_count, error));
    /* A task cannot wait, and has had its turn for the tensors that it declared. */
    bool in_task = pool_worker(session->runtime->pool) != MOTLEY_NONE;
    bool is_free = are_settled(session, &session->turn, 1, MOTLEY_WRITE);
    if (in_task && !is_free)
        return MOTLEY_FAIL(error, MOTLEY_BUSY, "the session has submitted runs still to end");
    if (in_task && session->plan->suspends)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "a task may not wait for this plan's tasks; submit the run");
    is_free = in_task || (is_free && !session->plan->suspends &&
                          are_settled(session, inputs, input_count, MOTLEY_READ) &&
                          are_settled(session, outputs, output_count, MOTLEY_WRITE));
    note_new_outputs(session, outputs);
    motley_status status = is_free ? run_here(session, inputs, outputs, error)
                                   : run_in_turn(session, inputs, outputs, error);
    if (status != MOTLEY_OK)
        drop_new_outputs(session, outputs);
    return status;
}
