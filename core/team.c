#include "team.h"

#include "loops.h"

enum { YIELD_PERIOD_NS = 100000 };

static void move_thread(void *mask, uint32_t slot) {
    if (slot)
        cpu_mask_apply(mask);
}

/* A library's threads start out with the mask of the thread that they work for. */
static void move_lent_threads(const team *crew, const cpu_mask *mask) {
    if (crew->lender && crew->pin.has_moved)
        crew->lender->processor.run_team(crew->lender->instance, crew->shown.threads, move_thread,
                                         (void *)mask);
}

void team_begin(team *crew) {
    crew->shown.struct_size = sizeof crew->shown;
    crew->lease = (core_lease){.priority = crew->priority,
                               .cores = crew->lender ? crew->shown.threads : 1,
                               .threads = crew->shown.threads};
    pool_take_cores(crew->workers, &crew->lease);
    cpu_pin_begin(&crew->pin, crew->cpus);
    move_lent_threads(crew, crew->cpus);
}

void team_end(team *crew) {
    loops_leave(crew);
    move_lent_threads(crew, &crew->pin.before);
    cpu_pin_end(&crew->pin);
    pool_return_cores(crew->workers, &crew->lease);
}

motley_status check_may_go_on(const motley_runtime *runtime, const atomic_bool *cancelled,
                              uint64_t deadline_ns, motley_error *error) {
    if (cancelled && atomic_load_explicit(cancelled, memory_order_relaxed))
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "cancelled");
    if (deadline_ns && motley_runtime_now_ns(runtime) > deadline_ns)
        return MOTLEY_FAIL(error, MOTLEY_TIMED_OUT, "the deadline has passed");
    return MOTLEY_OK;
}

bool yield_is_due(void) {
    static _Thread_local uint64_t due_ns;
    uint64_t now = steady_ns();
    if (now < due_ns)
        return false;
    due_ns = now + YIELD_PERIOD_NS;
    return true;
}

static void yield_thread(void *unused, uint32_t slot) {
    (void)unused, (void)slot;
    (void)sched_yield();
}

static void give_way(team *crew) {
    if (yield_is_due()) {
        if (crew->lender)
            crew->lender->processor.run_team(crew->lender->instance, crew->shown.threads,
                                             yield_thread, NULL);
        else
            (void)sched_yield();
    }
    if (!pool_is_pressed(crew->workers, crew->shown.threads))
        return;
    team_end(crew);
    pool_give_way(crew->workers, crew->shown.threads);
    (void)sched_yield(); /* to whoever waited for that work */
    team_begin(crew);
}

motley_status motley_checkpoint(motley_team *shown, motley_error *error) {
    team *crew = (team *)shown;
    if (crew->priority == MOTLEY_PRIORITY_BACKGROUND)
        give_way(crew);
    return check_may_go_on(pool_runtime(crew->workers), crew->cancelled, crew->deadline_ns, error);
}
