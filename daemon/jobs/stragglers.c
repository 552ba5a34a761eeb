/* A job that takes far longer than it would on a node that is idle runs there too. */
#include "placement.h"
#include "purchase.h"

enum {
    LEAST_GAIN_US = 20000, /* less is lost in starting it */
    SURVEYS_A_ROUND = 16,
    LOOK_AGAIN_US = 1000000
};

/* When it is worth racing by a node on which it takes `other_us`. That is at once if its own node
 * is known to be that much slower. */
static int64_t overdue_at(const planning *plan, const lease *held, int64_t other_us) {
    const int64_t now_us = transaction_now(plan->within);
    const int64_t allowed_us =
        (int64_t)(plan->rules.straggler_factor * (double)other_us) + LEAST_GAIN_US;
    const int64_t own_us = durations_recall(plan->known, held->likeness, held->node->id);
    return held->leased_us + own_us - now_us > allowed_us ? now_us : held->leased_us + allowed_us;
}

/* A job without retries has asked not to be run again. */
static bool may_race(transaction *within, lease *held) {
    const stored_job *job = held->stop || held->was_raced || held->purpose != LEASE_BOUGHT ||
                                    lease_of_job(within, held->job, held)
                                ? NULL
                                : lease_job(within, held);
    return job && job->spec.retries && job->spec.ranks == 1 && !job->spec.needs.max_gpus;
}

/* False if no node is idle that the market would sell to it. */
static bool race(planning *plan, lease *held) {
    survey found;
    placement_survey(plan, &held->loaded, 0, &found);
    const seat *best = NULL;
    for (const seat *each = found.free; each && each < found.free + found.free_count; each++)
        if (each->node != held->node &&
            (!best || placement_expected_us(plan, held->likeness, each->node) <
                          placement_expected_us(plan, held->likeness, best->node)) &&
            purchase_quote(plan->within, &held->loaded, each->node, &each->held,
                           &(motley_market_offer){0}))
            best = each;
    if (!best)
        return false;
    const int64_t due_us =
        overdue_at(plan, held, placement_expected_us(plan, held->likeness, best->node));
    if (due_us > transaction_now(plan->within)) {
        plan->due_us = sooner(plan->due_us, due_us);
        return true;
    }
    if (store_lease_spare(plan->within, held, best->node, &best->held))
        placement_take(plan, best->node, &best->held);
    return true;
}

static bool has_idle_core(const planning *plan) {
    FOR_EACH_NODE (node, plan->within)
        if (node_is_online(node) &&
            placement_visit(plan, node)->load.cores < node->traits.has.cores)
            return true;
    return false;
}

void planner_race_stragglers(planning *plan) {
    const int64_t now_us = transaction_now(plan->within);
    int surveys = 0;
    if (plan->rules.straggler_factor <= 0 || roster_is_lone(plan->within) || !has_idle_core(plan))
        return;
    FOR_EACH_NODE (node, plan->within)
        for (lease *held = node->leases; held && surveys < SURVEYS_A_ROUND; held = held->next) {
            const int64_t usual_us = durations_recall(plan->known, held->likeness, ANY_NODE);
            const int64_t due_us = usual_us < 0 ? 0 : overdue_at(plan, held, usual_us);
            if (!due_us || !may_race(plan->within, held))
                continue;
            if (due_us > now_us)
                plan->due_us = sooner(plan->due_us, due_us);
            else if (++surveys, !race(plan, held))
                plan->due_us = sooner(plan->due_us, now_us + LOOK_AGAIN_US);
        }
}
