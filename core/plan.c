/* Makes a plan: claim, place, cut into stages, prepare. */
#include "plan.h"

#include "dispatcher.h"
#include "team.h"

static motley_status plan_graph(motley_graph *graph, const device_filter *filter,
                                motley_plan **out_plan, motley_error *error);

motley_plan *plan_retain(motley_plan *plan) {
    plan->references++;
    return plan;
}

void motley_plan_release(motley_plan *plan) {
    if (!plan || --plan->references)
        return;
    for (uint32_t i = 0; i < plan->regions.count; i++) {
        const plan_region *region = plan->regions.items[i];
        for (uint32_t k = 0; k < region->choices.count; k++) {
            const region_choice *choice = &region->choices.items[k];
            if (choice->is_prepared)
                choice->device->owner->processor.release(choice->prepared);
        }
    }
    for (uint32_t i = 0; i < plan->children.count; i++)
        motley_plan_release(plan->children.items[i]);
    motley_graph_release(plan->graph);
    arena_free(&plan->memory);
}

const motley_region_info *motley_plan_region(const motley_plan *plan, uint32_t index) {
    return index < plan->all_regions.count ? plan->all_regions.items[index] : NULL;
}

static motley_status plan_children(motley_plan *plan, plan_step *step, const device_filter *filter,
                                   motley_error *error) {
    const graph_node *node = step->control;
    if (!ARENA_NEW(&plan->memory, step->children, node->info.child_count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < node->info.child_count; i++) {
        if (node->children[i]->problem)
            continue;
        if (!LIST_PUSH(&plan->memory, plan->children, NULL))
            return OUT_OF_MEMORY(error);
        motley_status status = plan_graph(node->children[i], filter, &step->children[i], error);
        plan->children.items[plan->children.count - 1] = step->children[i];
        if (status != MOTLEY_OK)
            return error_at_node(error, status, &node->info);
    }
    return MOTLEY_OK;
}

static bool gather_regions(motley_plan *plan) {
    plan->suspends = plan->manner != RUNS_IN_ORDER;
    for (uint32_t i = 0; i < plan->regions.count; i++) {
        const plugin *owner = plan->regions.items[i]->choices.items->device->owner;
        if (!plan->lender && owner->processor.run_team)
            plan->lender = owner;
        if (!LIST_PUSH(&plan->memory, plan->all_regions, &plan->regions.items[i]->info))
            return false;
    }
    for (uint32_t i = 0; i < plan->children.count; i++) {
        const motley_plan *child = plan->children.items[i];
        plan->suspends |= child->suspends;
        plan->lender = plan->lender ? plan->lender : child->lender;
        for (uint32_t k = 0; k < child->all_regions.count; k++)
            if (!LIST_PUSH(&plan->memory, plan->all_regions, child->all_regions.items[k]))
                return false;
    }
    return true;
}

static motley_status place_and_cut(motley_plan *plan, const device_filter *filter, arena *scratch,
                                   motley_error *error) {
    claims gathered;
    MOTLEY_TRY(claims_gather(scratch, plan->graph, filter, &gathered, error));
    MOTLEY_TRY(claims_check(&gathered, filter, error));
    MOTLEY_TRY(claims_place(&gathered, error));
    MOTLEY_TRY(plan_build_regions(plan, &gathered, error));
    MOTLEY_TRY(plan_build_stages(plan, scratch, error));
    if (plan->manner == RUNS_DISPATCHED)
        MOTLEY_TRY(dispatcher_start(plan->graph->runtime->dispatcher, error));
    for (uint32_t i = 0; i < plan->graph->stage_count; i++) {
        plan_stage *stage = &plan->stages[i];
        for (uint32_t k = 0; k < stage->steps.count; k++)
            if (stage->steps.items[k].control)
                MOTLEY_TRY(plan_children(plan, &stage->steps.items[k], filter, error));
    }
    return gather_regions(plan) ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

/* The caller releases `*out_plan`, whatever the result. */
static motley_status plan_graph(motley_graph *graph, const device_filter *filter,
                                motley_plan **out_plan, motley_error *error) {
    arena memory = {0}, scratch = {0};
    motley_plan *plan;
    if (!ARENA_NEW(&memory, plan, 1))
        return OUT_OF_MEMORY(error);
    atomic_init(&plan->references, 1);
    plan->memory = memory;
    plan->graph = motley_graph_retain(graph);
    *out_plan = plan;
    motley_status status = place_and_cut(plan, filter, &scratch, error);
    arena_free(&scratch);
    return status;
}

motley_status region_prepare(const motley_plan *plan, const plan_region *region,
                             region_choice *choice, motley_team *crew, motley_error *error) {
    const device *where = choice->device;
    motley_status status = MOTLEY_OK;
    (void)pthread_mutex_lock(&choice->lock);
    if (!choice->is_prepared) {
        uint64_t start = span_start(plan->graph->runtime);
        status = where->owner->processor.prepare(where->owner->instance, where->local_index,
                                                 &region->shown, crew, &choice->prepared, error);
        choice->is_prepared = status == MOTLEY_OK;
        span_end(plan->graph->runtime, start, "prepare", region->shown.nodes[0]->op, where);
    }
    (void)pthread_mutex_unlock(&choice->lock);
    return status == MOTLEY_OK ? status : error_within(error, status, where->info.name);
}

/* On the planned devices. Any other is prepared when a run first sends it the region. */
static motley_status prepare_regions(const motley_plan *plan, team *crew, motley_error *error) {
    for (uint32_t i = 0; i < plan->regions.count; i++) {
        const plan_region *region = plan->regions.items[i];
        MOTLEY_TRY(region_prepare(plan, region, region->choices.items, &crew->shown, error));
    }
    for (uint32_t i = 0; i < plan->children.count; i++)
        MOTLEY_TRY(prepare_regions(plan->children.items[i], crew, error));
    return MOTLEY_OK;
}

static motley_status prepare_plan(const motley_plan *plan, motley_error *error) {
    const motley_runtime *runtime = plan->graph->runtime;
    team crew = {.shown.threads = pool_team_limit(runtime->pool, MOTLEY_PRIORITY_NORMAL),
                 .workers = runtime->pool,
                 .lender = plan->lender};
    team_begin(&crew);
    motley_status status = prepare_regions(plan, &crew, error);
    team_end(&crew);
    return status;
}

motley_status motley_plan_create(motley_graph *graph, const motley_plan_options *options,
                                 motley_plan **out_plan, motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_FINISHED && out_plan, error);
    *out_plan = NULL;
    device_filter filter;
    MOTLEY_TRY(filter_read(graph->runtime, options, &filter, error));
    motley_plan *plan = NULL;
    motley_error problem;
    motley_graph *planned;
    motley_status status =
        graph_transform(graph, options, &filter, &planned, error_clear(&problem));
    if (status == MOTLEY_OK)
        status = plan_graph(planned, &filter, &plan, &problem);
    motley_graph_release(planned);
    if (status == MOTLEY_OK)
        status = prepare_plan(plan, &problem);
    if (status != MOTLEY_OK) {
        motley_plan_release(plan);
        return error_from(error, status, graph->info.name, &problem);
    }
    *out_plan = plan;
    return MOTLEY_OK;
}
