#include "placement.h"

#include "purchase.h"
#include "support/fnv.h"

#include <math.h>
#include <motley/policy.h>
#include <stdlib.h>

/* What a job, a core and a link count for until they are known. */
#define UNKNOWN_SECONDS 1.0
#define USUAL_CORE_FLOPS 5e10
#define USUAL_BANDWIDTH 1e8

/* Whether the job may run there, now or when there is room. */
static bool allows(const pool_node *node, const stored_job *job) {
    return node->traits.has.cores && node_suits(node, &job->spec, NULL) == MOTLEY_OK &&
           (!json_is_object(job->claim) || (node->flags & NODE_IS_TRUSTED)) &&
           node_is_in_region(node, &job->spec);
}

/* ", \"NAME\"" for each of the first few. */
static void list_regions(const planning *plan, char *list, size_t size) {
    *list = '\0';
    FOR_EACH_NODE (node, plan->within) {
        char item[sizeof node->region + sizeof ", \"\""];
        (void)snprintf(item, sizeof item, ", \"%s\"", node->region);
        if (*node->region && !strstr(list, item) && strlen(list) + strlen(item) < size)
            memcpy(list + strlen(list), item, strlen(item) + 1);
    }
}

void placement_explain(const planning *plan, const stored_job *job, motley_error *why) {
    int64_t in_region = 0, allowed = 0;
    FOR_EACH_NODE (node, plan->within) {
        in_region += node->traits.has.cores && node_is_in_region(node, &job->spec);
        allowed += allows(node, job);
    }
    const char *region = job->spec.needs.region;
    char found[200];
    if (region && *region && !in_region) {
        list_regions(plan, found, sizeof found);
        motley_error_set(why, MOTLEY_PENDING, "no node is in the region \"%s\"; found: %s", region,
                         *found ? found + strlen(", ") : "none");
    } else if (allowed >= job->spec.ranks) {
        motley_error_set(why, MOTLEY_PENDING, "too few of those are online");
    } else if (json_is_object(job->claim)) {
        motley_error_set(why, MOTLEY_PENDING, "it needs a trusted node now, and none suits it");
    } else {
        motley_error_set(why, MOTLEY_PENDING, "too few of those are in the region \"%s\"",
                         region ? region : "");
    }
}

pool_node *placement_visit(const planning *plan, pool_node *node) {
    if (node->round == plan->round)
        return node;
    node->round = plan->round;
    node->load = node->kept = (machine_load){0};
    for (const lease *held = node->leases; held; held = lease_next_shift(held))
        load_add(&node->load, &held->held);
    return node;
}

void placement_take(const planning *plan, pool_node *node, const grant *held) {
    load_add(&placement_visit(plan, node)->load, held);
    load_add(&node->kept, held);
}

static void look_at(const planning *plan, const stored_job *job, int64_t most_gpus, pool_node *node,
                    survey *found) {
    if (!node_is_online(node) || !node->traits.has.cores)
        return;
    found->has_online_node = true;
    seat place = {.node = placement_visit(plan, node)};
    const bool fits = capacity_fit(&node->traits.has, &node->load, &job->spec, most_gpus,
                                   &place.held, NULL) == FITS;
    if ((!fits && found->full_count == MAX_SEATS) || !allows(node, job))
        return;
    if (fits)
        found->free[found->free_count++] = place;
    else
        found->full[found->full_count++] = place;
}

void placement_survey(const planning *plan, const stored_job *job, int64_t most_gpus,
                      survey *out_survey) {
    out_survey->free_count = out_survey->full_count = out_survey->has_online_node = 0;
    const size_t span = roster_span(plan->within);
    const size_t first =
        span > MAX_SEATS && job->spec.model ? fnv_text(FNV_START, job->spec.model) % span : 0;
    for (size_t i = 0; i < span && out_survey->free_count < MAX_SEATS; i++) {
        pool_node *node = roster_node(plan->within, (int64_t)((first + i) % span));
        if (node)
            look_at(plan, job, most_gpus, node, out_survey);
    }
}

/* Choosing */

int64_t placement_expected_us(const planning *plan, uint64_t likeness, const pool_node *node) {
    const int64_t us = durations_recall(plan->known, likeness, node->id);
    return us >= 0 ? us : durations_recall(plan->known, likeness, ANY_NODE);
}

typedef struct appraisal {
    const planning *plan;
    const survey *found;
    int64_t owner;
    double missing_bytes[MAX_SEATS];
} appraisal;

/* A coordinator has every blob, and a worker those that it has told of. */
static bool count_missing(void *context, const char *what, const char *name, const char *cid) {
    (void)what, (void)name;
    appraisal *doing = context;
    const int64_t size = store_blob_size(doing->plan->within, doing->owner, cid);
    for (size_t i = 0; i < doing->found->free_count; i++) {
        const pool_node *node = doing->found->free[i].node;
        if (!(node->flags & NODE_COORDINATES) && !json_object_get(node->facts[FACT_CACHED], cid))
            doing->missing_bytes[i] += (double)size;
    }
    return true;
}

static double reported(const pool_node *node, const char *key, double otherwise) {
    const json_t *value = json_object_get(node->facts[FACT_REPORT], key);
    return value ? json_number_value(value) : otherwise;
}

static double expected_seconds(const planning *plan, const stored_job *job, uint64_t likeness,
                               const pool_node *node) {
    const int64_t us = placement_expected_us(plan, likeness, node);
    const double flops = node->traits.core_flops > 0 ? node->traits.core_flops : USUAL_CORE_FLOPS;
    const int64_t told_us = job->spec.needs.duration_us;
    return us >= 0 ? (double)(us + 1) / 1e6
                   : (told_us ? (double)told_us / 1e6 : UNKNOWN_SECONDS) * USUAL_CORE_FLOPS / flops;
}

/* Work on a node of poor repute may have to be done again, so it counts for up to twice as much. A
 * node that is partly busy has fewer idle cores to lend, and one that is overloaded is slower. */
static motley_choice appraise(const planning *plan, const stored_job *job, uint64_t likeness,
                              const seat *place, const motley_market_offer *offer) {
    const pool_node *node = place->node;
    const double busy = (double)node->load.cores / (double)node->traits.has.cores;
    const double risk = 2 - (double)offer->reputation / (100.0 * MOTLEY_MARKET_ONE);
    const double seconds = expected_seconds(plan, job, likeness, node) * risk * (1 + busy / 4) *
                           fmax(1, sqrt(reported(node, "load", 0)));
    const double share = capacity_share(&node->traits.has, &place->held);
    return (motley_choice)MOTLEY_INIT(
        motley_choice, .hardware = (uint32_t)node->id, .seconds = seconds, .share = share,
        .joules = seconds * share * node->traits.watts,
        .price = seconds * (double)offer->hourly / MOTLEY_MARKET_ONE / 3600,
        .samples = 1); /* or a policy would try a dear node at the owner's expense */
}

/* Those that the market would refuse are left out, unless all are. */
static size_t choose_index(const planning *plan, const stored_job *job, const survey *found) {
    appraisal doing = {.plan = plan, .found = found, .owner = job->owner};
    (void)stored_job_visit_blobs(job, count_missing, &doing);
    motley_choice choices[MAX_SEATS];
    const motley_choice *listed[MAX_SEATS];
    size_t indices[MAX_SEATS];
    uint32_t count = 0;
    const uint64_t likeness = job_likeness(job);
    for (size_t i = 0; i < found->free_count; i++) {
        const seat *place = &found->free[i];
        motley_market_offer offer;
        if (!purchase_quote(plan->within, job, place->node, &place->held, &offer))
            continue;
        choices[count] = appraise(plan, job, likeness, place, &offer);
        choices[count].transfer_seconds =
            doing.missing_bytes[i] / fmax(1, reported(place->node, "bandwidth", USUAL_BANDWIDTH));
        listed[count] = &choices[count];
        indices[count++] = i;
    }
    const double left_us = (double)(job->deadline_us - transaction_now(plan->within));
    const motley_decision decision = MOTLEY_INIT(
        motley_decision, .choice_count = count, .choices = listed, .planned = MOTLEY_NONE,
        .deadline_seconds = job->deadline_us ? fmax(left_us, 1) / 1e6 : 0);
    return count ? indices[motley_runtime_choose(plan->meters->runtime, &decision)] : 0;
}

seat placement_choose(const planning *plan, const stored_job *job, survey *found) {
    seat *chosen = &found->free[found->free_count > 1 ? choose_index(plan, job, found) : 0];
    const seat taken = *chosen;
    *chosen = found->free[--found->free_count];
    return taken;
}
