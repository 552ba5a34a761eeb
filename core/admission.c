/* Each hardware has a queue: the jobs that wait for it, and the few that it has admitted. */
#include "jobs.h"

#include "policies.h"

/* On an asynchronous device, one job computes while the next one's inputs arrive. Any more would
 * only hold memory, and fix the order before the more urgent jobs are ready. */
enum { ADMITTED_PER_DEVICE = 2 };

typedef struct job_lane {
    heap_node *waiting;
    uint32_t passes;
} job_lane;

typedef struct hardware_queue {
    job_lane lanes[PRIORITY_COUNT]; /* the most urgent first */
    uint32_t waiting_count;
    double waiting_seconds;
    job *admitted;
    uint64_t last_end_ns;
} hardware_queue;

typedef struct admission {
    motley_runtime *runtime;
    hardware_queue *queues; /* by hardware index */
    heap_node *ready;
    uint64_t arrivals;
    event round; /* comes after the present events, so that jobs ready together go by rank */
    bool is_round_due;
    /* Room for one decision: */
    motley_choice *choices;
    const motley_choice **choice_list;
    uint32_t *indices;
} admission;

static admission *board_of(const job *self) {
    return self->graph->runtime->dispatcher->admission;
}

static void call_round(admission *board) {
    if (!board->is_round_due)
        dispatcher_post(board->runtime->dispatcher, &board->round, 0);
    board->is_round_due = true;
}

static int32_t priority_of(const job *self) {
    return self->graph->owner->session->crew.priority;
}

static void line_up(job *self, heap_node **queue, int64_t precedence) {
    admission *board = board_of(self);
    self->turn = (heap_node){.major = precedence, .minor = -self->rank, .tie = board->arrivals++};
    heap_push(queue, &self->turn);
    call_round(board);
}

void admission_offer(job *ready) {
    line_up(ready, &board_of(ready)->ready, -priority_of(ready));
}

void admission_offer_elsewhere(job *refused, const motley_error *reason) {
    job_graph *graph = refused->graph;
    graph->last_refused = reason->message[0] ? refused : NULL;
    (void)snprintf(graph->refusal, sizeof graph->refusal, "%.250s", reason->message);
    datum_drop(refused->uses.items[refused->uses.count - 1].bytes);
    refused->is_ruled_out[refused->chosen] = true;
    admission_offer(refused);
}

static double hardware_seconds(const job *self) {
    return self->forecast.seconds * self->forecast.share;
}

/* Choosing */

static bool is_asynchronous(const job *self) {
    return job_choice(self)->device->info.flags & MOTLEY_DEVICE_ASYNCHRONOUS;
}

/* A job queued on a device starts no earlier than the one before it ended. */
static uint64_t computing_since(const hardware_queue *line, const job *self) {
    return is_asynchronous(self) && line->last_end_ns > self->started_ns ? line->last_end_ns
                                                                         : self->started_ns;
}

static double backlog_of(const hardware_queue *line, uint64_t now) {
    double seconds = line->waiting_seconds;
    bool is_taken = false;
    for (const job *each = line->admitted; each; each = each->next_admitted) {
        double left = each->forecast.seconds;
        if (each->started_ns && !is_taken)
            left -= (double)(now - computing_since(line, each)) * 1e-9;
        is_taken |= each->started_ns && is_asynchronous(each);
        seconds += left > 0 ? left * each->forecast.share : 0;
    }
    return seconds;
}

static double link_seconds(const motley_runtime *runtime, uint32_t space_index, uint64_t bytes) {
    const motley_profile *profile = device_with_space(runtime, space_index)->info.profile;
    return profile->link_seconds +
           (profile->link_bandwidth > 0 ? (double)bytes / profile->link_bandwidth : 0);
}

/* Constants count for nothing: they go once, and a device that never got them could never win. */
static double transfer_seconds(const job *self, uint32_t where) {
    double seconds = 0;
    for (const job_use *use = self->uses.items; !use->writes; use++) {
        datum *bytes = use->bytes;
        if (use->slot->storage == SLOT_CONSTANT || bytes->replicas[where].state != REPLICA_STALE)
            continue;
        uint32_t holder = HOST_SPACE;
        while (holder < bytes->space_count && bytes->replicas[holder].state == REPLICA_STALE)
            holder++;
        if (holder != HOST_SPACE && holder < bytes->space_count && !datum_peer(bytes, where))
            seconds += link_seconds(bytes->runtime, holder, bytes->bytes);
        if (where != HOST_SPACE)
            seconds += link_seconds(bytes->runtime, where, bytes->bytes);
    }
    return seconds;
}

static motley_status refuse(const job *self, motley_error *error) {
    const plan_region *region = self->bound->step->region;
    const region_choice *alive = region->choices.items, *end = alive + region->choices.count;
    while (alive < end && alive->device->is_lost)
        alive++;
    motley_status status = alive < end ? MOTLEY_NO_MEMORY : MOTLEY_DEVICE_LOST;
    motley_error_set(error, status, "%s %s, and no other allowed device can take its region",
                     alive < end ? alive->device->info.name : region->info.device->name,
                     alive < end ? "has too little memory" : "is lost");
    if (alive < end && self->graph->last_refused == self)
        motley_error_set(error, status, "%s (%s)", error->message, self->graph->refusal);
    return error_at_node(error, status, region->shown.nodes[0]);
}

static motley_status choose_device(admission *board, job *self, motley_error *error) {
    const job_graph *graph = self->graph;
    uint64_t now = motley_runtime_now_ns(board->runtime);
    motley_decision decision = MOTLEY_INIT(
        motley_decision, .choice_count = job_list_choices(self, board->choices, board->indices),
        .choices = board->choice_list, .planned = MOTLEY_NONE, .region_count = graph->count,
        .rank = self->rank, .planned_start = self->planned_start,
        .elapsed_seconds = (double)(now - graph->launched_ns) * 1e-9,
        .deadline_seconds = seconds_to_deadline(graph));
    if (!decision.choice_count)
        return refuse(self, error);
    for (uint32_t i = 0; i < decision.choice_count; i++) {
        motley_choice *choice = &board->choices[i];
        choice->backlog_seconds = backlog_of(&board->queues[choice->hardware], now);
        choice->transfer_seconds =
            transfer_seconds(self, board->runtime->devices.items[choice->device]->info.space);
        decision.planned = board->indices[i] == self->planned ? i : decision.planned;
    }
    uint32_t answer =
        decision.choice_count > 1 ? policies_choose(board->runtime->policies, &decision) : 0;
    self->chosen = board->indices[answer];
    self->forecast = board->choices[answer];
    return MOTLEY_OK;
}

/* Earlier runs go first. Ranks compare only within a run, and across runs they would let the
 * beginnings of new ones keep the end of an old one waiting for ever. */
static void join_queue(job *self) {
    hardware_queue *line = &board_of(self)->queues[self->forecast.hardware];
    line->waiting_count++;
    line->waiting_seconds += hardware_seconds(self);
    line_up(self, &line->lanes[MOTLEY_PRIORITY_CRITICAL - priority_of(self)].waiting,
            (int64_t)self->graph->launched_ns);
}

static void follow_binding(job *self, motley_status status, const motley_error *error) {
    if (status == MOTLEY_DEVICE_LOST)
        device_lose(self->graph->runtime, job_choice(self)->device, error_text(error));
    if (status == MOTLEY_OK) {
        join_queue(self);
    } else if (job_can_go_elsewhere(self, status)) {
        admission_offer_elsewhere(self, error);
    } else {
        jobs_fail(self->graph, status, error);
        job_finish(self);
    }
}

static void bound_on_worker(event *happened) {
    job *self = CONTAINER_OF(happened, job, bound_elsewhere);
    motley_error error;
    follow_binding(self, fence_result(&self->end, error_clear(&error)), &error);
}

/* Preparing may take long, so it is a worker's job; but on a simulated clock it takes no time,
 * and doing it here keeps the order of events the same from run to run. */
static void place_job(admission *board, job *self) {
    motley_error error;
    motley_status status = self->graph->status;
    for (job *held; status == MOTLEY_OK && (held = job_release_next(self));)
        if (!held->blockers)
            job_make_ready(held);
    if (status == MOTLEY_OK && (status = choose_device(board, self, &error)) != MOTLEY_OK)
        jobs_fail(self->graph, status, &error);
    if (status != MOTLEY_OK) {
        job_finish(self);
    } else if (self->bound->variants[self->chosen].is_ready) {
        join_queue(self);
    } else if (!board->runtime->is_simulated) {
        self->bound_elsewhere.handle = bound_on_worker;
        job_send_to_worker(self, true);
    } else {
        team crew = job_team_here(self);
        team_begin(&crew);
        status = job_bind(self, &crew, error_clear(&error));
        team_end(&crew);
        follow_binding(self, status, &error);
    }
}

/* Admitting */

/* Work on the host does not queue behind a long region of a lower priority, nor at all once it is
 * owed a turn: the workers make it room. */
static bool has_room_for(const hardware_queue *line, const job_lane *lane) {
    const job *next = CONTAINER_OF(lane->waiting, job, turn);
    double load = is_asynchronous(next) ? 1.0 / ADMITTED_PER_DEVICE : next->forecast.share;
    for (const job *each = line->admitted; each; each = each->next_admitted)
        if (is_asynchronous(each))
            load += 1.0 / ADMITTED_PER_DEVICE;
        else if (priority_of(each) >= priority_of(next) && lane->passes < PASSES_BEFORE_TURN)
            load += each->forecast.share;
    return load < 1.001;
}

static job_lane *next_lane(hardware_queue *line) {
    job_lane *next = NULL;
    for (job_lane *lane = line->lanes; lane < line->lanes + PRIORITY_COUNT; lane++)
        if (lane->waiting && (!next || lane->passes >= PASSES_BEFORE_TURN))
            next = lane;
    return next;
}

static void admit_jobs(hardware_queue *line) {
    for (job_lane *lane; (lane = next_lane(line)) && has_room_for(line, lane);) {
        job *next = CONTAINER_OF(heap_pop(&lane->waiting), job, turn), **last = &line->admitted;
        lane->passes = 0;
        while (++lane < line->lanes + PRIORITY_COUNT)
            lane->passes += lane->waiting != NULL;
        while (*last)
            last = &(*last)->next_admitted;
        *last = next;
        next->next_admitted = NULL;
        next->started_ns = 0;
        line->waiting_seconds =
            --line->waiting_count ? line->waiting_seconds - hardware_seconds(next) : 0;
        offload_begin(next);
    }
}

uint64_t admission_leave(job *leaving) {
    hardware_queue *line = &board_of(leaving)->queues[leaving->forecast.hardware];
    job **link = &line->admitted;
    while (*link != leaving)
        link = &(*link)->next_admitted;
    *link = leaving->next_admitted;
    uint64_t since = computing_since(line, leaving);
    if (leaving->started_ns)
        line->last_end_ns = leaving->end.end_ns;
    call_round(board_of(leaving));
    return since;
}

static void run_round(event *happened) {
    admission *board = CONTAINER_OF(happened, admission, round);
    while (board->ready)
        place_job(board, CONTAINER_OF(heap_pop(&board->ready), job, turn));
    board->is_round_due = false;
    for (uint32_t i = 0; i < board->runtime->devices.count; i++)
        admit_jobs(&board->queues[i]);
}

motley_status admission_create(motley_runtime *runtime, motley_error *error) {
    arena *memory = &runtime->memory;
    uint32_t count = runtime->devices.count;
    admission *board;
    if (!ARENA_NEW(memory, board, 1) || !ARENA_NEW(memory, board->queues, count) ||
        !ARENA_NEW(memory, board->choices, count) ||
        !ARENA_NEW(memory, board->choice_list, count) || !ARENA_NEW(memory, board->indices, count))
        return OUT_OF_MEMORY(error);
    board->runtime = runtime;
    board->round.handle = run_round;
    for (uint32_t i = 0; i < count; i++)
        board->choice_list[i] = &board->choices[i];
    runtime->dispatcher->admission = board;
    return MOTLEY_OK;
}
