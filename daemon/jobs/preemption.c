/* Making room for an urgent job, by stopping background work and second runs. */
#include "preemption.h"

#include <stdlib.h>

static bool yields(const lease *held) {
    return held->priority == MOTLEY_PRIORITY_BACKGROUND || held->purpose == LEASE_SPARE;
}

/* Whether it fits once the shifts that are stopping have gone, and those that yield but are not
 * `spared`, which has an entry for each shift. */
static bool fits_among(const planning *plan, const pool_node *node, const job_spec *spec,
                       const bool *spared, grant *out_grant) {
    machine_load load = node->kept;
    size_t place = 0;
    for (const lease *held = node->leases; held; held = lease_next_shift(held), place++)
        if (held->leased_us != transaction_now(plan->within) && !held->stop &&
            (!yields(held) || (spared && spared[place])))
            load_add(&load, &held->held);
    return capacity_fit(&node->traits.has, &load, spec, spec->needs.min_gpus, out_grant, NULL) ==
           FITS;
}

bool preemption_would_help(const planning *plan, const job_spec *spec, seat *place) {
    grant freed;
    if (spec->priority == MOTLEY_PRIORITY_BACKGROUND || spec->ranks > 1 ||
        !fits_among(plan, place->node, spec, NULL, &freed))
        return false;
    place->held = freed;
    return true;
}

void preemption_stop(planning *plan, lease *held) {
    plan->preemptions += !held->stop && held->purpose != LEASE_SPARE;
    const lease *end = lease_next_shift(held);
    for (; held != end; held = held->next)
        store_stop_lease(plan->within, held, STOP_OUTBID);
}

/* It spares, from the oldest, each that is not in the way. */
void preemption_make_room(planning *plan, const job_spec *spec, seat *place) {
    size_t count = 0;
    for (const lease *held = place->node->leases; held; held = lease_next_shift(held))
        count++;
    bool *spared = calloc(count + 1, sizeof *spared), *next = spared;
    if (!spared)
        return;
    for (lease *held = place->node->leases; held; held = lease_next_shift(held), next++) {
        *next = true;
        if (yields(held) && !held->stop &&
            !fits_among(plan, place->node, spec, spared, &place->held)) {
            *next = false;
            preemption_stop(plan, held);
        }
    }
    (void)fits_among(plan, place->node, spec, spared, &place->held);
    free(spared);
}
