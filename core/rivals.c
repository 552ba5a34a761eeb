#include "rivals.h"

#include "pool.h"
#include "session.h"
#include "support/hash.h"

static bool are_rivals(const device *a, const device *b) {
    return a != b && a->info.hardware_index == b->info.hardware_index;
}

/* 0 for a graph of tiles, which never runs in order. */
static uint64_t model_signature(const motley_graph *graph) {
    uint64_t hash = hash_text(0, "pace");
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        const motley_node *node = &graph->nodes.items[i]->info;
        if (node->flags & MOTLEY_NODE_TILE)
            return 0;
        if (node_is_placed(graph->nodes.items[i]))
            hash = hash_word(hash, cost_signature(&node, 1, NULL));
    }
    return hash;
}

/* Paces count only against each other, so one that is known alone changes nothing. */
bool rivals_recall(claims *gathered) {
    motley_runtime *runtime = gathered->graph->runtime;
    uint32_t threads = pool_team_limit(runtime->pool, MOTLEY_PRIORITY_NORMAL);
    if (!ARENA_NEW(gathered->memory, gathered->paces, runtime->devices.count))
        return false;
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        const device *later = runtime->devices.items[i];
        gathered->paces[i] = 1;
        for (uint32_t k = 0; k < i; k++) {
            const device *earlier = runtime->devices.items[k];
            if (!are_rivals(earlier, later))
                continue;
            gathered->model = gathered->model ? gathered->model : model_signature(gathered->graph);
            double ratio = costs_compare_paces(runtime, gathered->model, later, earlier, threads);
            if (ratio > 0)
                gathered->paces[i] = ratio * gathered->paces[k];
        }
    }
    return true;
}

static bool are_partners(const plan_region *a, const plan_region *b) {
    return a->stage == b->stage && a->info.device == b->info.device;
}

/* Boyer and Moore's majority vote, with weights. */
void rivals_find_leader(motley_plan *plan, const claims *placed) {
    const plan_region *leader = NULL;
    double lead = 0;
    for (uint32_t i = 0; i < plan->regions.count; i++) {
        const plan_region *region = plan->regions.items[i];
        lead +=
            leader && are_partners(leader, region) ? region->expected_work : -region->expected_work;
        if (lead < 0) {
            leader = region;
            lead = -lead;
        }
    }
    lead = 0;
    for (uint32_t i = 0; leader && i < plan->regions.count; i++) {
        const plan_region *region = plan->regions.items[i];
        lead += are_partners(leader, region) ? region->expected_work : -region->expected_work;
    }
    plan->model = placed->model;
    plan->leader = lead > 0 && placed->model ? leader : NULL;
}

/* The size is the whole stage's, which is the same however the stage is shared out. */
void rivals_bind(binding *sized, const frame *running) {
    const plan_region *leader = running->plan->leader;
    if (!leader || leader->stage != running->stage)
        return;
    double size = 0;
    for (uint32_t i = 0; i < sized->stage->inferred.count; i++)
        size += running->node_sizes[sized->stage->inferred.items[i]->info.id];
    sized->pace_cell = costs_cell(running->session->runtime, running->plan->model,
                                  leader->choices.items->device, sized->threads, size);
}

void rivals_record(binding *sized, const frame *running) {
    bool is_cold = !sized->has_run;
    sized->has_run = true;
    if (is_cold || running->session->crew.priority == MOTLEY_PRIORITY_BACKGROUND)
        return;
    double measured = 0, estimated = 0;
    for (const bound_step *each = sized->steps; each < sized->steps + running->step; each++) {
        if (are_partners(running->plan->leader, each->step->region)) {
            measured += running->reports[each->step->region->index].seconds;
            estimated += step_first_estimate(each, 0);
        }
    }
    costs_record_pace(sized->pace_cell, measured / estimated);
}
