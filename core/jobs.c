/* Makes a stage's jobs, launches them, runs those that are for the workers, and ends the stage. */
#include "jobs.h"

#include "tracked.h"

static bool is_dispatched(const job_graph *graph) {
    return graph->owner->plan->manner == RUNS_DISPATCHED;
}

/* Its kernel asks for its memory, in the host's space. */
static bool is_sized_late(const plan_slot *slot) {
    return slot->writer != MOTLEY_NONE && (slot->value->producer->info.flags & MOTLEY_NODE_LATE);
}

/* Making */

static datum *new_datum(const job_graph *graph, const char *name) {
    uint32_t space_count = is_dispatched(graph) ? graph->runtime->spaces.count : 1;
    datum *made = arena_allocate(&graph->sized->memory, 1, datum_size(space_count));
    if (made)
        datum_init(made, graph->runtime, space_count, name);
    return made;
}

static bool connect_job(job_graph *graph, job *made) {
    arena *memory = &graph->sized->memory;
    const plan_step *step = made->bound->step;
    for (uint32_t i = 0; i < step->reads.count; i++) {
        const plan_slot *slot = step->reads.items[i];
        made->predecessor_count += slot->writer != MOTLEY_NONE;
        if (!LIST_PUSH(memory, made->uses, (job_use){.slot = slot}) ||
            (slot->writer != MOTLEY_NONE &&
             !LIST_PUSH(memory, graph->jobs[slot->writer].successors, made)))
            return false;
    }
    for (uint32_t i = 0; i < step->writes.count; i++) {
        job_use use = {.slot = step->writes.items[i], .writes = true};
        if (!is_sized_late(use.slot) && !LIST_PUSH(memory, made->uses, use))
            return false;
    }
    job_use scratch = {.bytes = new_datum(graph, "scratch"), .writes = true};
    return scratch.bytes && LIST_PUSH(memory, made->uses, scratch) &&
           ARENA_NEW(memory, made->waits, step->reads.count) &&
           ARENA_NEW(memory, made->is_ruled_out, step->region->choices.count);
}

motley_status jobs_create(frame *owner, binding *sized, const plan_stage *stage,
                          motley_error *error) {
    arena *memory = &sized->memory;
    job_graph *graph;
    if (!ARENA_NEW(memory, graph, 1) || !ARENA_NEW(memory, graph->jobs, stage->region_count) ||
        !ARENA_NEW(memory, graph->local, stage->slots.count) ||
        !ARENA_NEW(memory, graph->data, stage->slots.count) ||
        !ARENA_NEW(memory, graph->uses_left, stage->slots.count))
        return OUT_OF_MEMORY(error);
    graph->owner = owner;
    graph->sized = sized;
    graph->stage = stage;
    graph->runtime = owner->session->runtime;
    graph->count = stage->region_count;
    for (uint32_t i = 0; i < stage->slots.count; i++) {
        const plan_slot *slot = stage->slots.items[i];
        if (slot->home == slot && slot->storage != SLOT_CONSTANT && !is_sized_late(slot) &&
            !(graph->local[i] = new_datum(graph, slot->value->info.name)))
            return OUT_OF_MEMORY(error);
    }
    for (uint32_t i = 0; i < graph->count; i++) {
        graph->jobs[i].graph = graph;
        graph->jobs[i].bound = &sized->steps[i];
        if (!connect_job(graph, &graph->jobs[i]))
            return OUT_OF_MEMORY(error);
    }
    sized->jobs = graph;
    return MOTLEY_OK;
}

/* Ending */

void jobs_fail(job_graph *graph, motley_status status, const motley_error *error) {
    motley_status none = MOTLEY_OK;
    if (atomic_compare_exchange_strong(&graph->status, &none, status))
        motley_error_set(&graph->failure, status, "%s", error_text(error));
}

static void hand_back(job_graph *graph) {
    for (uint32_t i = 0; i < graph->stage->slots.count; i++)
        if (graph->local[i])
            datum_drop(graph->local[i]);
    task_resume(graph->owner->session->task);
}

static bool must_come_home(const job_graph *graph, const plan_slot *slot) {
    return slot->storage == SLOT_KEPT && graph->local[slot->index] &&
           graph->data[slot->index] == graph->local[slot->index];
}

/* Even after a failure, no copy may be left to touch the caller's memory. */
static bool settle(watcher *waiting) {
    job_graph *graph = CONTAINER_OF(waiting, job_graph, settling);
    bool is_quiet = true;
    for (uint32_t i = 0; i < graph->stage->slots.count; i++) {
        motley_error error;
        motley_status status = MOTLEY_OK;
        if (graph->status == MOTLEY_OK && must_come_home(graph, graph->stage->slots.items[i]))
            status = replica_fetch(&graph->local[i]->replicas[HOST_SPACE], error_clear(&error));
        if (status > MOTLEY_PENDING)
            jobs_fail(graph, status, &error);
        is_quiet &= !graph->local[i] || !graph->local[i]->transfers;
    }
    if (is_quiet)
        hand_back(graph);
    return is_quiet;
}

static void leave_graph(job_graph *graph) {
    if (--graph->active)
        return;
    if (!is_dispatched(graph)) {
        hand_back(graph);
        return;
    }
    graph->settling = (watcher){.look = settle, .breadth = graph->stage->slots.count};
    dispatcher_watch(graph->runtime->dispatcher, &graph->settling);
}

void job_make_ready(job *ready) {
    ready->graph->active++;
    if (is_dispatched(ready->graph))
        admission_offer(ready);
    else
        job_send_to_worker(ready, false);
}

/* A result starts for home at once, while other jobs compute; one that nothing will read again
 * makes room. */
static void let_go(job_graph *graph, const job_use *use) {
    const plan_slot *home = use->slot ? use->slot->home : NULL;
    bool is_spent = !home || (home->storage == SLOT_INNER && --graph->uses_left[home->index] == 0);
    if (is_spent && !use->bytes->transfers)
        datum_drop(use->bytes);
    else if (!is_spent && use->writes && use->slot == home && must_come_home(graph, home) &&
             !graph->status)
        (void)replica_fetch(&use->bytes->replicas[HOST_SPACE], NULL); /* `settle` asks again */
}

void job_finish(job *ended) {
    job_graph *graph = ended->graph;
    for (uint32_t i = 0; i < ended->uses.count; i++)
        let_go(graph, &ended->uses.items[i]);
    for (uint32_t i = 0; graph->status == MOTLEY_OK && i < ended->successors.count; i++)
        if (--ended->successors.items[i]->blockers == 0)
            job_make_ready(ended->successors.items[i]);
    leave_graph(graph);
}

/* Computing */

static team job_team(const job *self) {
    const team *runs = &self->graph->owner->session->crew;
    return (team){.shown.threads = self->bound->threads,
                  .workers = runs->workers,
                  .lender = self->bound->threads > 1 ? runs->lender : NULL,
                  .cancelled = runs->cancelled,
                  .cpus = runs->cpus,
                  .deadline_ns = runs->deadline_ns,
                  .priority = runs->priority};
}

team job_team_here(const job *self) {
    team crew = job_team(self);
    if (crew.priority == MOTLEY_PRIORITY_BACKGROUND)
        crew.priority = MOTLEY_PRIORITY_NORMAL;
    return crew;
}

motley_status job_bind(job *self, team *crew, motley_error *error) {
    return step_bind(self->bound, self->chosen, &crew->shown, error);
}

/* Other jobs may be reading a view, so one that is right already is left alone. */
void job_locate(job *self) {
    uint32_t where = job_choice(self)->device->info.space;
    motley_work *work = &self->bound->work;
    motley_view **views = self->graph->owner->views[where];
    work->values = (const motley_view *const *)views;
    work->scratch = use_replica(self, &self->uses.items[self->uses.count - 1])->handle;
    for (const job_use *use = self->uses.items; use->slot; use++) {
        motley_view *view = views[use->slot->value->info.id];
        void *handle = use_replica(self, use)->handle;
        if (view->data != handle)
            view->data = handle;
    }
}

/* What the dispatcher does for its jobs, for one that has only the host's memory to think of. */
static motley_status gather_here(job *self, motley_error *error) {
    MOTLEY_TRY(self->graph->status);
    datum_begin(self->uses.items[self->uses.count - 1].bytes, self->bound->variants->scratch_bytes,
                NULL, false);
    for (job_use *use = self->uses.items; use < self->uses.items + self->uses.count; use++) {
        if (!use->writes)
            continue;
        MOTLEY_TRY(datum_allocate_host(use->bytes, error));
        use_replica(self, use)->state = REPLICA_VALID;
    }
    self->forecast = step_forecast(self->bound, 0);
    job_locate(self);
    return MOTLEY_OK;
}

static motley_status compute(job *self, team *crew, motley_error *error) {
    if (!is_dispatched(self->graph))
        MOTLEY_TRY(gather_here(self, error));
    MOTLEY_TRY(motley_checkpoint(&crew->shown, error));
    return step_compute(self->bound, self->chosen, &self->forecast, &crew->shown, &self->end.end_ns,
                        error);
}

bool job_can_go_elsewhere(const job *self, motley_status status) {
    return status == MOTLEY_NO_MEMORY && job_choice(self)->device->info.space != HOST_SPACE;
}

/* The dispatcher takes a failure from the job's fence, as it does a device's. */
static void come_back(job *self, bool only_binds, motley_status status, motley_error *error) {
    job_graph *graph = self->graph;
    dispatcher *loop = graph->runtime->dispatcher;
    if (!is_dispatched(graph)) {
        if (status != MOTLEY_OK)
            jobs_fail(graph, status, error);
        job_finish(self);
        return;
    }
    error->status = status;
    fence_note_failure(&self->end, status == MOTLEY_OK ? NULL : error);
    if (only_binds)
        dispatcher_post(loop, &self->bound_elsewhere, 0);
    else
        dispatcher_post(loop, &self->end.ended,
                        graph->runtime->is_simulated ? self->end.end_ns : 0);
}

/* Its failures are the run's, not this task's. */
static motley_status work_on_job(motley_task *task, motley_error *error) {
    job *self = task->context;
    bool only_binds = *(bool *)task_extra(task);
    team crew = job_team(self);
    team_begin(&crew);
    motley_status status = only_binds ? job_bind(self, &crew, error) : compute(self, &crew, error);
    team_end(&crew);
    come_back(self, only_binds, status, error);
    return MOTLEY_OK;
}

void job_send_to_worker(job *sent, bool only_binds) {
    static const task_kind job_kind = {.advance = work_on_job};
    motley_task_options options =
        MOTLEY_INIT(motley_task_options, .priority = sent->graph->owner->session->crew.priority);
    motley_task *task =
        task_create(sent->graph->runtime, &job_kind, 0, sizeof only_binds, &options);
    motley_error error;
    if (!task) {
        come_back(sent, only_binds, OUT_OF_MEMORY(&error), &error);
        return;
    }
    *(bool *)task_extra(task) = only_binds;
    task->context = sent;
    task->is_internal = true;
    task->ticket.rank = sent->rank;
    task_start(task, NULL);
}

/* Launching */

/* The tensor whose copies on devices outlast the run, if the slot is one. */
static const motley_tensor *lasting_tensor(const job_graph *graph, const plan_slot *slot) {
    if (slot->storage == SLOT_CONSTANT)
        return slot->value->constant;
    return graph->owner->parent ? NULL : graph->owner->session->resident[slot->value->info.id];
}

static bool find_datum(job_graph *graph, const plan_slot *slot) {
    if (slot->storage == SLOT_CONSTANT && graph->data[slot->index])
        return true;
    const motley_tensor *lasting = lasting_tensor(graph, slot);
    const motley_view *view = graph->owner->views[HOST_SPACE][slot->value->info.id];
    datum *local = graph->local[slot->index];
    if (local && !lasting)
        datum_begin(local, motley_view_bytes(view), slot->storage == SLOT_INNER ? NULL : view->data,
                    slot->writer == MOTLEY_NONE);
    graph->data[slot->index] = lasting ? tracked_datum(lasting, slot->value->info.name) : local;
    graph->uses_left[slot->index] = 0;
    return graph->data[slot->index] || !lasting;
}

/* Where the caller's output is its input, a chain of tiles has one datum from end to end. */
static void join_chain(job_graph *graph, const plan_slot *home) {
    datum **entry = &graph->data[home->chain_entry->index], *result = graph->data[home->index];
    if (!result->bytes || (*entry)->replicas->handle != result->replicas->handle)
        return;
    if (*entry != result)
        result->replicas[HOST_SPACE].state = REPLICA_VALID;
    *entry = result;
    graph->has_overwritten_input = true;
}

static void reset_job(job_graph *graph, job *next) {
    memset(next->is_ruled_out, 0, next->bound->step->region->choices.count * sizeof(bool));
    for (job_use *use = next->uses.items; use->slot; use++) {
        use->bytes = graph->data[use->slot->home->index];
        graph->uses_left[use->slot->home->index]++;
    }
}

static void start_jobs(event *happened) {
    job_graph *graph = CONTAINER_OF(happened, job_graph, launched);
    const plan_stage *stage = graph->stage;
    motley_error error;
    for (uint32_t i = 0; i < stage->slots.count; i++)
        if (!find_datum(graph, stage->slots.items[i]))
            jobs_fail(graph, OUT_OF_MEMORY(&error), &error);
    for (uint32_t i = 0; graph->status == MOTLEY_OK && i < stage->slots.count; i++)
        if (stage->slots.items[i]->chain_entry)
            join_chain(graph, stage->slots.items[i]);
    for (uint32_t i = 0; graph->status == MOTLEY_OK && i < graph->count; i++)
        reset_job(graph, &graph->jobs[i]);
    jobs_block(graph);
    for (uint32_t i = 0; graph->status == MOTLEY_OK && i < graph->count; i++)
        if (!graph->jobs[i].predecessor_count && !graph->jobs[i].follows)
            job_make_ready(&graph->jobs[i]);
    leave_graph(graph);
}

motley_status jobs_launch(job_graph *graph, motley_error *error) {
    MOTLEY_TRY(jobs_replan(graph, error));
    graph->status = MOTLEY_OK;
    graph->active = 1; /* the launch itself, so that the stage cannot end during it */
    graph->has_overwritten_input = false;
    graph->launched_ns = motley_runtime_now_ns(graph->runtime);
    graph->launched.handle = start_jobs;
    task_suspend(graph->owner->session->task);
    if (is_dispatched(graph))
        dispatcher_post(graph->runtime->dispatcher, &graph->launched, 0);
    else
        start_jobs(&graph->launched);
    return MOTLEY_PENDING;
}

/* The stage's inputs are in host memory, so whatever a lost device had can be computed again. */
motley_status jobs_result(job_graph *graph, motley_error *error) {
    motley_status status = graph->status;
    if (status == MOTLEY_DEVICE_LOST && graph->has_overwritten_input)
        return MOTLEY_FAIL(error, status, "%s; the run works in place, so it cannot start again",
                           graph->failure.message);
    if (status == MOTLEY_DEVICE_LOST && graph->owner->plan->can_move &&
        graph->losses != devices_lost(graph->runtime))
        return jobs_launch(graph, error);
    return status == MOTLEY_OK ? status : MOTLEY_FAIL(error, status, "%s", graph->failure.message);
}
