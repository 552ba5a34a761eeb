#include "shift.h"

#include "daemon/market/billing.h"

#include <stdlib.h>

shift *shift_new(const machine *here, const grant *held, const stored_job *first) {
    shift *work = malloc(sizeof *work);
    if (!work)
        return NULL;
    *work = (shift){.held = *held,
                    .devices = machine_devices(here, held),
                    .preferred = machine_preferred(here, held, &first->spec.needs)};
    for (int i = 0; i < here->has.gpu_count; i++)
        if (held->gpus >> i & 1)
            work->gpus[work->gpu_count++] = here->gpus[i];
    if (work->devices && work->preferred)
        return work;
    shift_free(work);
    return NULL;
}

bool shift_add(shift *work, const machine *here, attempt *tried) {
    if (tried && (work->count == MAX_SHIFT_LENGTH ||
                  !(tried->used = tally_new(billing_meters(tried->daemon), here, &work->held)))) {
        attempt_free(tried);
        return false;
    }
    if (!tried)
        return false;
    work->attempts[work->count++] = tried;
    const json_t *names = tried->stored.spec.needs.prefer;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!machine_grants(here, &work->held, name))
            attempt_log(tried, "it prefers \"%.100s\", but its devices are %s", name,
                        work->devices);
    }
    return true;
}

void shift_free(shift *work) {
    for (size_t i = 0; i < work->count; i++)
        if (work->attempts[i])
            attempt_free(work->attempts[i]);
    free(work->devices);
    free(work->preferred);
    free(work);
}

static void run_attempts(chore *self) {
    shift *work = (shift *)self;
    for (size_t next; (next = atomic_fetch_add(&work->taken, 1)) < work->count;) {
        attempt *tried = work->attempts[next];
        attempt_run(tried);
        chore_post(tried->daemon, &tried->ended);
    }
}

void shift_start(motleyd *daemon, shift *work, void (*ended)(chore *), void (*done)(chore *)) {
    for (size_t i = 0; i < work->count; i++) {
        attempt *tried = work->attempts[i];
        tried->shift = work;
        tried->ended.done = ended;
        tried->job.devices = work->devices;
        tried->job.prefer = work->preferred;
        tried->job.gpus = work->gpus;
        tried->job.gpu_count = work->gpu_count;
    }
    work->daemon = daemon;
    work->started_ns = steady_ns();
    work->chore = (chore){.work = run_attempts, .done = done};
    chore_start(daemon, &work->chore);
}

void shift_give_back(shift *work) {
    for (size_t i = atomic_exchange(&work->taken, work->count); i < work->count; i++)
        work->attempts[i]->ended.done(&work->attempts[i]->ended);
}

void shift_interrupt(shift *work, const char *reason) {
    shift_give_back(work);
    for (size_t i = 0; i < work->count; i++)
        if (work->attempts[i])
            attempt_stop(work->attempts[i], ATTEMPT_INTERRUPTED, reason);
}
