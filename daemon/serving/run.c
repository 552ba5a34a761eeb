/* Runs a batch: joins its inputs, has the runtime compute, and hands each request its rows. */
#include "internal.h"

#include "support/hash.h"

static const motley_graph_info *graph_of(const instance *runner) {
    return runner->engine->signature.graph;
}

static motley_tensor **outputs_of(const instance *runner) {
    return runner->tensors + graph_of(runner)->input_count;
}

static void release_all(motley_tensor **tensors, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        motley_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
}

/* What runs have shown */

static uint64_t *known_time(const instance *runner) {
    __typeof__(&runner->engine->times[0]) entry =
        &runner->engine->times[runner->shape_hash % KNOWN_SHAPES];
    return entry->hash == runner->shape_hash && entry->ns ? &entry->ns : NULL;
}

/* One run that lost its processor for a while must not count for much, and a first run is slow. */
static double blend(double known, double sample) {
    return sample < known ? (known + sample) / 2
                          : (3 * known + (sample < 4 * known ? sample : 4 * known)) / 4;
}

static void learn(const instance *runner, uint64_t ns) {
    engine *model = runner->engine;
    const uint64_t *known = known_time(runner);
    const size_t slot = runner->shape_hash % KNOWN_SHAPES;
    model->times[slot].ns = known ? (uint64_t)blend((double)*known, (double)ns) + 1 : ns + 1;
    model->times[slot].hash = runner->shape_hash;
    const double each = (double)(ns + 1) / (double)(runner->elements + 1);
    model->ns_per_element = model->ns_per_element > 0 ? blend(model->ns_per_element, each) : each;
}

/* A task's own time, without its wait for a worker and for the loop. The reports cannot tell that
 * if the run took some regions and not others. */
static uint64_t time_computing(const instance *runner, uint64_t elapsed_ns) {
    motley_region_report report = MOTLEY_INIT(motley_region_report, .samples = 0);
    if (graph_of(runner)->flags & MOTLEY_GRAPH_STEERED_BY_DATA)
        return elapsed_ns;
    double ns = 0;
    for (uint32_t i = 0; motley_session_report(runner->session, i, &report, NULL) == MOTLEY_OK; i++)
        ns += report.seconds * 1e9;
    return ns < (double)elapsed_ns ? (uint64_t)ns : elapsed_ns;
}

/* Ending */

/* A model that only claims independent rows may turn out to have none. */
static bool has_all_rows(const instance *runner) {
    for (uint32_t i = 0; i < graph_of(runner)->output_count; i++) {
        const motley_view *view = motley_tensor_view(outputs_of(runner)[i]);
        if (!view->rank || (uint64_t)view->dims[0] != runner->rows)
            return false;
    }
    return true;
}

static motley_status take_results(const instance *runner, inference *request, uint64_t first_row,
                                  motley_error *error) {
    for (uint32_t i = 0; i < graph_of(runner)->output_count; i++) {
        motley_view *view = &runner->results[i];
        *view = *motley_tensor_view(outputs_of(runner)[i]);
        if (runner->size == 1)
            continue;
        view->data = (char *)view->data + motley_view_bytes(view) / runner->rows * first_row;
        view->dims[0] = (int64_t)request->rows;
    }
    for (wanted_output *output = request->outputs;
         output < request->outputs + request->output_count; output++) {
        const port *stated = output->port;
        const motley_view *promised = stated->inner.rank < 0 ? &stated->shape : &stated->inner;
        output->view = runner->results[stated->index];
        if (stated->stated && !shapes_agree(&output->view, promised))
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "output \"%s\" has the shape %s, but the config says %s",
                               stated->name, SHAPE_TEXT(&output->view), SHAPE_TEXT(promised));
        if (stated->inner.rank >= 0)
            port_reshape(&output->view, &stated->inner, &stated->shape);
    }
    MOTLEY_TRY(answer_check_size(request, error));
    return request->sequence ? sequence_advance(request, runner->results, error) : MOTLEY_OK;
}

/* `session` is NULL after a run that failed. */
static void charge(const inference *request, const motley_session *session, double share) {
    billing_charge(request->serving->daemon, caller_of(request->http)->owner_id,
                   &(served){request->own_ns, request->cores, session, share, 0, 0});
}

static void answer_batch(instance *runner, uint64_t computing_ns, uint64_t ended_ns) {
    uint64_t ns[STAGE_COUNT] = {runner->submitted_ns - runner->began_ns, computing_ns},
             first_row = 0;
    bool are_outputs_kept = false;
    for (inference *request; (request = inference_at(waiter_take(&runner->batch)));) {
        memcpy(request->stage_ns, ns, sizeof ns);
        request->ended_ns = ended_ns;
        request->own_ns =
            runner->size == 1 ? computing_ns : computing_ns / runner->rows * request->rows;
        request->cores = runner->cores;
        charge(request, runner->session,
               runner->size == 1 ? 1 : (double)request->rows / (double)runner->rows);
        const motley_status status = take_results(runner, request, first_row, &request->error);
        first_row += request->rows;
        if (status == MOTLEY_OK)
            are_outputs_kept |= answer_send(request, outputs_of(runner));
        else
            inference_fail(request, &request->error);
    }
    if (are_outputs_kept)
        release_all(outputs_of(runner), graph_of(runner)->output_count);
    ns[STAGE_OUTPUT] = steady_ns() - ended_ns;
    statistics_note_run(runner->engine, runner->rows, ns);
}

static void fail_alone(instance *runner, const motley_error *error, uint64_t elapsed_ns) {
    inference *request = inference_at(waiter_take(&runner->batch));
    const char *setting = error->status == MOTLEY_LIMIT       ? " (serving.max_run_memory)"
                          : error->status == MOTLEY_TIMED_OUT ? " (serving.max_run_time)"
                                                              : "";
    request->own_ns = elapsed_ns;
    request->cores = runner->cores;
    charge(request, NULL, 0);
    motley_error_set(&request->error, error->status, "%s%s", error->message, setting);
    inference_fail(request, &request->error);
}

/* Whose input made a batch fail shows only when each runs alone. */
static void end_run(instance *runner, const motley_error *error, bool was_task) {
    engine *model = runner->engine;
    const uint64_t now_ns = steady_ns(), elapsed_ns = now_ns - runner->submitted_ns;
    model->holds++;
    model->serving->runs--;
    model->was_last_run_quick = !was_task;
    if (!was_task)
        polling_note_quick_run(model->serving, now_ns);
    if (runner->size > 1 && (error || !has_all_rows(runner))) {
        queue_retry(model, &runner->batch);
    } else if (error) {
        fail_alone(runner, error, elapsed_ns);
    } else {
        const uint64_t computing_ns = was_task ? time_computing(runner, elapsed_ns) : elapsed_ns;
        learn(runner, computing_ns);
        answer_batch(runner, computing_ns, now_ns);
    }
    if (runner->tensors)
        release_all(runner->tensors, graph_of(runner)->input_count);
    runner->size = 0;
    model->busy--;
    queue_pump(model);
    engine_release(model);
}

static void on_task_end(void *context, const motley_error *error) {
    instance *runner = context;
    motley_task_release(runner->task);
    runner->task = NULL;
    end_run(runner, error, true);
}

/* Starting */

static motley_status join_input(instance *runner, uint32_t index, motley_error *error) {
    motley_tensor *first = inference_at(TAILQ_FIRST(&runner->batch))->inputs[index];
    if (runner->size == 1) {
        runner->tensors[index] = motley_tensor_retain(first);
        return MOTLEY_OK;
    }
    motley_view shape = *motley_tensor_view(first);
    shape.dims[0] = (int64_t)runner->rows;
    shape.data = NULL;
    MOTLEY_TRY(motley_tensor_create(runner->engine->serving->daemon->runtime, &shape,
                                    &runner->tensors[index], error));
    void *to = motley_tensor_view(runner->tensors[index])->data;
    waiter *place;
    TAILQ_FOREACH(place, &runner->batch, link) {
        const motley_view *part = motley_tensor_view(inference_at(place)->inputs[index]);
        to = mempcpy(to, part->data, motley_view_bytes(part));
    }
    return MOTLEY_OK;
}

static motley_status open_session(instance *runner, motley_error *error) {
    const uint64_t limit = runner->engine->serving->max_run_memory;
    if (runner->session && runner->memory_limit == limit)
        return MOTLEY_OK;
    motley_session_release(runner->session);
    runner->memory_limit = limit;
    const motley_session_options options =
        MOTLEY_INIT(motley_session_options, .memory_limit = limit);
    return motley_session_create(runner->engine->plan, &options, &runner->session, error);
}

static motley_status prepare(instance *runner, motley_error *error) {
    const motley_graph_info *graph = graph_of(runner);
    if (!runner->tensors)
        runner->tensors = (motley_tensor **)calloc(graph->input_count + graph->output_count + 1,
                                                   sizeof(motley_tensor *));
    if (!runner->results)
        runner->results = calloc(graph->output_count + 1, sizeof *runner->results);
    if (!runner->tensors || !runner->results)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(open_session(runner, error));
    runner->shape_hash = 0;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        MOTLEY_TRY(join_input(runner, i, error));
        const motley_view *view = motley_tensor_view(runner->tensors[i]);
        runner->shape_hash = hash_more(hash_word(runner->shape_hash, i), view->dims,
                                       (size_t)view->rank * sizeof *view->dims);
    }
    return MOTLEY_OK;
}

/* MOTLEY_PENDING if a task has it. Waking a worker and then the loop takes longer than a quick run.
 */
static motley_status compute(instance *runner, motley_error *error) {
    const engine *model = runner->engine;
    const serving *part = model->serving;
    const motley_graph_info *graph = graph_of(runner);
    const uint64_t *known = known_time(runner);
    runner->submitted_ns = steady_ns();
    runner->cores = 1;
    if (model->may_run_on_loop && known && *known < part->loop_limit_ns)
        return motley_session_run(runner->session, runner->tensors, graph->input_count,
                                  outputs_of(runner), graph->output_count, error);
    const uint32_t threads = motley_runtime_threads(part->daemon->runtime);
    if (threads > part->runs)
        runner->cores = (double)threads / (double)part->runs;
    const motley_task_options options =
        MOTLEY_INIT(motley_task_options, .flags = MOTLEY_TASK_NO_WAIT, .name = "serve",
                    .deadline_ns = motley_runtime_now_ns(part->daemon->runtime) + part->max_run_ns,
                    .callback = on_task_end, .callback_context = runner);
    MOTLEY_TRY(motley_session_submit(runner->session, runner->tensors, graph->input_count,
                                     outputs_of(runner), graph->output_count, &options,
                                     &runner->task, error));
    return MOTLEY_PENDING;
}

void run_start(instance *runner) {
    runner->began_ns = runner->submitted_ns = steady_ns();
    runner->rows = runner->elements = 0;
    waiter *place;
    TAILQ_FOREACH(place, &runner->batch, link) {
        inference *request = inference_at(place);
        inference_set_waiting(request, false);
        request->began_ns = runner->began_ns;
        runner->rows += request->rows;
        runner->elements += request->elements;
        runner->size++;
    }
    runner->engine->busy++;
    runner->engine->serving->runs++;
    motley_error error;
    error.struct_size = sizeof error;
    error.status = prepare(runner, &error);
    if (error.status == MOTLEY_OK)
        error.status = compute(runner, &error);
    if (error.status != MOTLEY_PENDING)
        end_run(runner, error.status == MOTLEY_OK ? NULL : &error, false);
}
