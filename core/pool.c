#include "pool.h"

#include "bulk.h"
#include "loops.h"
#include "shift.h"
#include "thread.h"

/* Waking a thread takes tens of microseconds, so an idle worker spins for a while first, and for
 * longer while a run that may hand it a loop is going on. */
enum { IDLE_SPIN_NS = 100000, TEAM_SPIN_NS = 2000000, POLLS_PER_YIELD = 256 };

/* Background work gives way for at most so long at one checkpoint, so that it too gets on. */
enum { GIVE_WAY_NS = 20000000, NAP_NS = 100000 };

typedef struct worker {
    alignas(CACHE_LINE) pool *owner;
    shift *group;
    lane_reader reader;
    atomic_int demand; /* the threads of its team, unless that is in the background */
    bool is_about_to_pop, is_giving_way;
    uint64_t task_start; /* 0 unless the policy wants to know */
    pthread_t thread;
} worker;

struct pool {
    lanes ready;
    shift common, reserved;
    alignas(CACHE_LINE) atomic_int callers_demand; /* as a worker's, for all other threads */
    alignas(CACHE_LINE) const motley_runtime *runtime;
    pool_executor execute;
    loop_board *loops;
    uint32_t started;
    worker workers[];
};

static _Thread_local worker *this_worker;

static worker *calling_worker(const pool *workers) {
    return this_worker && this_worker->owner == workers ? this_worker : NULL;
}

uint32_t pool_worker(const pool *workers) {
    const worker *self = calling_worker(workers);
    return self ? self->reader.worker : MOTLEY_NONE;
}

const motley_runtime *pool_runtime(const pool *workers) {
    return workers->runtime;
}

loop_board *pool_loops(pool *workers) {
    return workers->loops;
}

/* The budget */

uint32_t pool_team_limit(pool *workers, int32_t priority) {
    const motley_runtime *runtime = workers->runtime;
    return runtime->threads - (priority == MOTLEY_PRIORITY_CRITICAL ? 0 : runtime->reserved_cores);
}

void pool_call_helpers(pool *workers, uint32_t count, int32_t priority) {
    if (priority == MOTLEY_PRIORITY_CRITICAL)
        shift_wake(&workers->reserved, (int)count);
    shift_wake(&workers->common, (int)count);
}

bool pool_recalls(const pool *workers, uint32_t index, int32_t priority) {
    return lanes_waiting(&workers->ready, priority + 1) ||
           shift_must_park(workers->workers[index].group);
}

static void return_cores(shift *group, int count) {
    if (!count)
        return;
    group->free_cores += count;
    shift_wake_for_tasks(group);
}

static int demand_of(const core_lease *lease) {
    return lease->priority == MOTLEY_PRIORITY_BACKGROUND ? 0 : (int)lease->threads;
}

void pool_take_cores(pool *workers, core_lease *lease) {
    worker *self = calling_worker(workers);
    if (self) {
        lease->outer_demand = self->demand;
        atomic_store_explicit(&self->demand, demand_of(lease), memory_order_relaxed);
    } else {
        workers->callers_demand += demand_of(lease);
    }
    int wanted = (int)lease->cores - (self != NULL);
    int spare = lease->priority == MOTLEY_PRIORITY_CRITICAL ? workers->reserved.free_cores : 0;
    lease->reserved_taken = spare < 0 ? 0 : spare < wanted ? spare : wanted;
    lease->common_taken = wanted - lease->reserved_taken;
    if (!wanted)
        return;
    workers->reserved.free_cores -= lease->reserved_taken;
    workers->common.free_cores -= lease->common_taken;
    if (lease->priority == MOTLEY_PRIORITY_BACKGROUND)
        workers->common.background_cores += wanted;
}

void pool_return_cores(pool *workers, const core_lease *lease) {
    worker *self = calling_worker(workers);
    if (self)
        atomic_store_explicit(&self->demand, lease->outer_demand, memory_order_relaxed);
    else
        workers->callers_demand -= demand_of(lease);
    if (lease->priority == MOTLEY_PRIORITY_BACKGROUND && lease->common_taken)
        workers->common.background_cores -= lease->common_taken;
    return_cores(&workers->reserved, lease->reserved_taken);
    return_cores(&workers->common, lease->common_taken);
}

/* Tasks */

void pool_push(pool *workers, motley_ticket *ticket, int32_t priority) {
    worker *self = calling_worker(workers);
    if (self && self->is_about_to_pop && priority == MOTLEY_PRIORITY_NORMAL) {
        self->is_about_to_pop = false;
        lanes_push_claimed(&workers->ready, ticket, &self->reader);
        return;
    }
    lanes_push(&workers->ready, ticket, priority, self ? self->reader.worker : MOTLEY_NONE);
    if (priority == MOTLEY_PRIORITY_CRITICAL)
        shift_wake_for_tasks(&workers->reserved);
    shift_wake_for_tasks(&workers->common);
}

bool pool_remove(pool *workers, motley_ticket *ticket, int32_t priority) {
    return lanes_remove(&workers->ready, ticket, priority);
}

void pool_done(pool *workers, motley_ticket *ticket) {
    worker *self = this_worker;
    self->is_about_to_pop = self->group == &workers->common && !self->is_giving_way;
    if (self->task_start)
        policies_done(workers->ready.policies, ticket, self->reader.worker,
                      (double)(steady_ns() - self->task_start) * 1e-9);
}

static bool run_task(worker *self, int32_t lowest_priority) {
    pool *workers = self->owner;
    motley_ticket *ticket = lanes_pop(&workers->ready, &self->reader, lowest_priority);
    if (!ticket)
        return false;
    /* A push may have counted on this worker while it was already on its way to another task. */
    shift_wake_for_tasks(self->group);
    uint64_t outer_start = self->task_start;
    self->task_start = policies_want_done(workers->ready.policies, ticket) ? steady_ns() : 0;
    workers->execute(ticket);
    self->task_start = outer_start;
    self->is_about_to_pop = false;
    return true;
}

/* Giving way */

bool pool_is_pressed(pool *workers, uint32_t threads) {
    if (lanes_waiting(&workers->ready, MOTLEY_PRIORITY_NORMAL))
        return true;
    const worker *self = calling_worker(workers);
    int demand = workers->callers_demand;
    for (uint32_t i = 0; i < workers->runtime->threads; i++)
        if (&workers->workers[i] != self)
            demand += workers->workers[i].demand;
    return demand > 0 && (uint32_t)demand + threads > workers->runtime->threads;
}

/* One level only, or tasks that run background sessions would pile up on the stack. */
static bool run_task_inline(worker *self) {
    if (!self || self->is_giving_way)
        return false;
    self->is_giving_way = true;
    int32_t lowest = self->group->lowest_priority;
    bool has_run =
        run_task(self, lowest > MOTLEY_PRIORITY_NORMAL ? lowest : MOTLEY_PRIORITY_NORMAL);
    self->is_giving_way = false;
    return has_run;
}

/* Polling costs the work that is given way to nothing, as a signal from it would. */
static void nap(worker *self) {
    if (self)
        return_cores(self->group, 1);
    (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    if (self)
        self->group->free_cores--;
}

void pool_give_way(pool *workers, uint32_t threads) {
    worker *self = calling_worker(workers);
    uint64_t start = steady_ns();
    while (pool_is_pressed(workers, threads) && steady_ns() - start < GIVE_WAY_NS)
        if (!run_task_inline(self))
            nap(self);
}

/* Workers */

/* Helps with loops while it waits. True if there may be a task, false if it is time to park. */
static bool wait_for_task(worker *self) {
    loop_board *loops = self->owner->loops;
    shift *group = self->group;
    loop_helper helper = {.workers = self->owner,
                          .worker = self->reader.worker,
                          .lowest_priority = group->lowest_priority};
    uint64_t idle_since = 0;
    bool patient = true;
    group->spinning++;
    for (unsigned polls = 1; patient && !shift_waiting_tasks(group) && !shift_must_park(group);
         polls++) {
        if (loops_help(loops, &helper))
            polls = idle_since = 0;
        else if (polls % POLLS_PER_YIELD)
            cpu_relax();
        else if (!idle_since)
            idle_since = steady_ns();
        else if (steady_ns() - idle_since < (loops_expected(loops) ? TEAM_SPIN_NS : IDLE_SPIN_NS))
            (void)sched_yield();
        else
            patient = false;
    }
    group->spinning--;
    return patient;
}

static void *work(void *argument) {
    worker *self = this_worker = argument;
    (void)pthread_setname_np(pthread_self(), "motley-worker");
    while (shift_park(self->group)) {
        while (!shift_must_park(self->group) &&
               (run_task(self, self->group->lowest_priority) || wait_for_task(self)))
            ;
        lanes_drop_claim(&self->owner->ready, &self->reader);
    }
    return NULL;
}

static int start_workers(pool *workers, uint32_t count) {
    int cause = 0;
    while (!cause && workers->started < count) {
        worker *next = &workers->workers[workers->started];
        cause = thread_start(&next->thread, work, next);
        workers->started += !cause;
    }
    return cause;
}

motley_status pool_create(const motley_runtime *runtime, pool_executor execute, pool **out_pool,
                          motley_error *error) {
    uint32_t cores = runtime->threads, common = cores - runtime->reserved_cores;
    pool *workers = bulk_allocate(sizeof *workers + cores * sizeof(worker));
    if (!workers)
        return OUT_OF_MEMORY(error);
    *workers = (pool){.ready.policies = runtime->policies,
                      .runtime = runtime,
                      .execute = execute,
                      .loops = loops_create(cores)};
    shift_init(&workers->common, &workers->ready, workers->loops, MOTLEY_PRIORITY_BACKGROUND);
    shift_init(&workers->reserved, &workers->ready, workers->loops, MOTLEY_PRIORITY_CRITICAL);
    for (uint32_t i = 0; i < cores; i++)
        workers->workers[i] = (worker){.owner = workers,
                                       .group = i < common ? &workers->common : &workers->reserved,
                                       .reader.worker = i};
    *out_pool = workers;
    if (!workers->loops)
        return OUT_OF_MEMORY(error);
    int cause = start_workers(workers, cores);
    if (cause)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "cannot start %u threads: %s", cores,
                           strerror(cause));
    return MOTLEY_OK;
}

void pool_stop(pool *workers) {
    shift_stop(&workers->common);
    shift_stop(&workers->reserved);
    for (uint32_t i = 0; i < workers->started; i++)
        (void)pthread_join(workers->workers[i].thread, NULL);
}

void pool_destroy(pool *workers) {
    if (workers)
        loops_destroy(workers->loops);
    bulk_free(workers);
}
