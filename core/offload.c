/* One admitted job, on the dispatcher's thread: room, inputs, the run, and its end. */
#include "jobs.h"

#define FOR_EACH_JOB_USE(use, self)                                                                \
    for (job_use * (use) = (self)->uses.items; (use) < (self)->uses.items + (self)->uses.count;    \
         (use)++)

static memory_space *space_for(const job *self) {
    return &self->graph->runtime->dispatcher->spaces[job_choice(self)->device->info.space];
}

static void set_pinned(job *self, bool is_pinned) {
    if (self->is_pinned == is_pinned)
        return;
    uint32_t change = is_pinned ? 1 : (uint32_t)-1;
    self->is_pinned = is_pinned;
    space_for(self)->jobs += change;
    FOR_EACH_JOB_USE(use, self) {
        use_replica(self, use)->pins += change;
    }
    if (space_for(self)->reserved_by == self)
        space_for(self)->reserved_by = NULL;
}

/* The end */

static motley_status check_inputs_arrived(const job *self, motley_error *error) {
    FOR_EACH_JOB_USE(use, self) {
        replica *copy = use_replica(self, use);
        if (use->writes || copy->failed_copies == use->failed_copies)
            continue;
        (void)fence_result(&copy->arrival, error);
        motley_status status = space_for(self)->is_lost ? MOTLEY_DEVICE_LOST : MOTLEY_FAILED;
        return MOTLEY_FAIL(error, status, "\"%s\" never arrived: %s", use->bytes->name,
                           error_text(error));
    }
    if (space_for(self)->is_lost)
        return MOTLEY_FAIL(error, MOTLEY_DEVICE_LOST, "the device is lost");
    return MOTLEY_OK;
}

static bool overwrites_input(const job *self) {
    const job_use *first_write = self->uses.items;
    while (!first_write->writes)
        first_write++;
    for (const job_use *use = self->uses.items; use < first_write; use++)
        if (use->bytes == first_write->bytes)
            return true;
    return false;
}

/* A job that was queued behind its inputs' copies is good only if they turn out to be. */
static bool conclude(watcher *waiting) {
    job *self = CONTAINER_OF(waiting, job, gathering);
    const device *where = job_choice(self)->device;
    bool is_asynchronous = where->info.flags & MOTLEY_DEVICE_ASYNCHRONOUS;
    FOR_EACH_JOB_USE(use, self) {
        if (use_replica(self, use)->state == REPLICA_ARRIVING)
            return false;
    }
    motley_error error;
    motley_status status = fence_result(&self->end, error_clear(&error));
    bool is_named = status != MOTLEY_OK && !is_asynchronous; /* by the worker that ran it */
    if (status == MOTLEY_DEVICE_LOST)
        device_lose(self->graph->runtime, where, error_text(&error));
    if (status == MOTLEY_OK)
        status = check_inputs_arrived(self, &error);
    bool is_good = status == MOTLEY_OK;
    bool goes_elsewhere = job_can_go_elsewhere(self, status) && !overwrites_input(self);
    if (!is_good && !goes_elsewhere)
        jobs_fail(self->graph, is_named ? status : error_within(&error, status, where->info.name),
                  &error);

    uint64_t since = admission_leave(self);
    FOR_EACH_JOB_USE(use, self) {
        replica *copy = use_replica(self, use);
        if (use->writes && is_good)
            copy->state = REPLICA_VALID;
        if (!use->writes && copy->arrival.end_ns > since)
            since = copy->arrival.end_ns;
    }
    if (is_good && is_asynchronous)
        step_record(self->bound, self->chosen, &self->forecast,
                    self->end.knows_start ? self->end.start_ns : since, self->end.end_ns);
    set_pinned(self, false);
    if (goes_elsewhere)
        admission_offer_elsewhere(self, &error);
    else
        job_finish(self);
    return true;
}

static void job_ended(event *happened) {
    job *self = CONTAINER_OF(happened, job, end.ended);
    self->gathering = (watcher){.look = conclude, .breadth = self->uses.count};
    dispatcher_watch(self->graph->runtime->dispatcher, &self->gathering);
}

/* The start */

static void start(job *self) {
    motley_runtime *runtime = self->graph->runtime;
    const region_choice *choice = job_choice(self);
    job_locate(self);
    fence_arm(&self->end, runtime, job_ended);
    self->started_ns = self->end.start_ns;
    if (!(choice->device->info.flags & MOTLEY_DEVICE_ASYNCHRONOUS)) {
        job_send_to_worker(self, false);
        return;
    }
    team crew = job_team_here(self);
    motley_work *work = &self->bound->work;
    work->fence = &self->end.shown;
    work->team = &crew.shown;
    motley_error error;
    team_begin(&crew);
    motley_status status = choice->device->owner->processor.submit(
        choice->prepared, self->bound->variants[self->chosen].bound, work, error_clear(&error));
    team_end(&crew);
    fence_take_answer(&self->end, status, &error);
}

static motley_status reserve_all(job *self, motley_error *error) {
    memory_space *memory = space_for(self);
    if (self->is_pinned && memory->reserved_by != self)
        return MOTLEY_OK;
    if (memory->reserved_by && memory->reserved_by != self)
        return MOTLEY_PENDING;
    set_pinned(self, true);
    memory->reserved_by = self;
    FOR_EACH_JOB_USE(use, self) {
        motley_status status = replica_reserve(use_replica(self, use), error);
        if (status == MOTLEY_DEVICE_LOST)
            device_lose(self->graph->runtime, job_choice(self)->device, error_text(error));
        if (status != MOTLEY_OK)
            return status;
    }
    memory->reserved_by = NULL;
    return MOTLEY_OK;
}

/* Starts every copy at once. A device that gave a copy a token can wait for it by itself. */
static motley_status fetch_inputs(job *self, motley_error *error) {
    bool takes_tokens = job_choice(self)->device->info.flags & MOTLEY_DEVICE_ASYNCHRONOUS;
    motley_work *work = &self->bound->work;
    bool must_wait = false;
    work->waits = self->waits;
    work->wait_count = 0;
    FOR_EACH_JOB_USE(use, self) {
        replica *copy = use_replica(self, use);
        motley_status status = use->writes ? MOTLEY_OK : replica_fetch(copy, error);
        if (status > MOTLEY_PENDING)
            return status;
        use->failed_copies = copy->failed_copies;
        if (status == MOTLEY_PENDING && takes_tokens && copy->space != HOST_SPACE &&
            copy->state == REPLICA_ARRIVING && copy->arrival.shown.token)
            self->waits[work->wait_count++] = copy->arrival.shown.token;
        else
            must_wait |= status == MOTLEY_PENDING || (use->writes && use->bytes->transfers);
    }
    return must_wait ? MOTLEY_PENDING : MOTLEY_OK;
}

static motley_status check_wanted(const job *self, motley_error *error) {
    const team *runs = &self->graph->owner->session->crew;
    MOTLEY_TRY(self->graph->status);
    return check_may_go_on(self->graph->runtime, runs->cancelled, runs->deadline_ns, error);
}

static bool gather(watcher *waiting) {
    job *self = CONTAINER_OF(waiting, job, gathering);
    const device *where = job_choice(self)->device;
    motley_error error;
    motley_status status = check_wanted(self, error_clear(&error));
    bool goes_elsewhere = status == MOTLEY_OK && where->is_lost;
    if (status == MOTLEY_OK && !goes_elsewhere) {
        status = reserve_all(self, &error);
        goes_elsewhere = job_can_go_elsewhere(self, status);
    }
    if (status == MOTLEY_OK && !goes_elsewhere)
        status = fetch_inputs(self, &error);
    if (status == MOTLEY_PENDING)
        return false;
    if (status == MOTLEY_OK && !goes_elsewhere) {
        FOR_EACH_JOB_USE(use, self) {
            if (use->writes)
                replica_make_sole(use_replica(self, use));
        }
        start(self);
        return true;
    }
    set_pinned(self, false);
    (void)admission_leave(self);
    if (goes_elsewhere) {
        admission_offer_elsewhere(self, &error);
    } else {
        jobs_fail(self->graph, error_within(&error, status, where->info.name), &error);
        job_finish(self);
    }
    return true;
}

void offload_begin(job *admitted) {
    datum_begin(admitted->uses.items[admitted->uses.count - 1].bytes,
                admitted->bound->variants[admitted->chosen].scratch_bytes, NULL, false);
    admitted->gathering = (watcher){.look = gather, .breadth = admitted->uses.count};
    dispatcher_watch(admitted->graph->runtime->dispatcher, &admitted->gathering);
}
