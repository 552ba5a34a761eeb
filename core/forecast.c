/* What the policy is told about a stage's jobs, and its plan for them. */
#include "jobs.h"

#include "policies.h"

/* Costs settle within a few runs, so the plan is made again less and less often. */
enum { EAGER_RUNS = 4, LONGEST_BETWEEN_PLANS = 256 };

/* Planning takes time, so a plan serves for runs whose deadlines are within this ratio of its own.
 */
#define DEADLINE_DRIFT 1.03

double seconds_to_deadline(const job_graph *graph) {
    uint64_t deadline = graph->owner->session->crew.deadline_ns;
    uint64_t now = motley_runtime_now_ns(graph->runtime);
    return !deadline ? 0 : deadline > now ? (double)(deadline - now) * 1e-9 : 1e-9;
}

static bool could_hold(const job *self, uint32_t index) {
    const motley_device_info *where = &self->bound->step->region->choices.items[index].device->info;
    uint64_t needed = footprint_of(self->bound->variants[index].scratch_bytes);
    for (const job_use *use = self->uses.items; use->slot; use++)
        if (use->writes || use->slot->home == use->slot) /* else it is overwritten in place */
            needed += footprint_of(
                motley_view_bytes(self->graph->owner->sizes[use->slot->value->info.id]));
    return needed <= self->graph->runtime->dispatcher->spaces[where->space].limit;
}

uint32_t job_list_choices(const job *self, motley_choice *out_choices, uint32_t *out_indices) {
    const plan_region *region = self->bound->step->region;
    uint32_t count = 0;
    for (int falls_back = 0; falls_back < 2 && !count; falls_back++)
        for (uint32_t i = 0; i < region->choices.count; i++) {
            const region_choice *choice = &region->choices.items[i];
            if (choice->is_fallback != falls_back || choice->device->is_lost ||
                self->is_ruled_out[i] || !could_hold(self, i))
                continue;
            out_choices[count] = step_forecast(self->bound, i);
            out_indices[count++] = i;
        }
    return count;
}

typedef struct job_question {
    arena memory;
    motley_group *groups, **group_list;
    uint32_t **indices; /* by group, then by choice */
    LIST(const motley_edge *) edges;
} job_question;

static bool describe_job(job_question *asking, job *self, uint32_t index) {
    uint32_t most = self->bound->step->region->choices.count;
    motley_choice *choices;
    const motley_choice **list;
    if (!ARENA_NEW(&asking->memory, choices, most) || !ARENA_NEW(&asking->memory, list, most) ||
        !ARENA_NEW(&asking->memory, asking->indices[index], most))
        return false;
    memset(self->is_ruled_out, 0, most * sizeof(bool));
    uint32_t count = job_list_choices(self, choices, asking->indices[index]);
    if (!count) /* the run will fail here, and say why */
        choices[count++] = step_forecast(self->bound, 0);
    for (uint32_t i = 0; i < count; i++)
        list[i] = &choices[i];
    asking->groups[index] = (motley_group)MOTLEY_INIT(motley_group, .choice_count = count,
                                                      .choices = list, .follows = MOTLEY_NONE);
    asking->group_list[index] = &asking->groups[index];
    return true;
}

static void recall_answers(job_question *asking, const job_graph *graph) {
    for (uint32_t i = 0; i < graph->count; i++) {
        const job *self = &graph->jobs[i];
        motley_group *group = &asking->groups[i];
        for (uint32_t k = 0; k < group->choice_count; k++)
            group->chosen = asking->indices[i][k] == self->planned ? k : group->chosen;
        group->follows = self->follows ? (uint32_t)(self->follows - graph->jobs) : MOTLEY_NONE;
        group->rank = self->rank;
        group->planned_start = self->planned_start;
    }
}

static bool add_edge(job_question *asking, const job_graph *graph, const plan_slot *slot,
                     uint32_t to) {
    uint32_t id = slot->value->info.id;
    motley_edge edge = MOTLEY_INIT(motley_edge, .from = slot->writer, .to = to, .value = id,
                                   .bytes = (double)motley_view_bytes(graph->owner->sizes[id]));
    const motley_edge *kept = arena_copy(&asking->memory, &edge, 1, sizeof edge);
    return kept && LIST_PUSH(&asking->memory, asking->edges, kept);
}

/* Constants are taken to be where they are needed, as they are from the second run on. */
static bool describe_edges(job_question *asking, const job_graph *graph) {
    const plan_stage *stage = graph->stage;
    LIST(uint32_t) * readers;
    if (!ARENA_NEW(&asking->memory, readers, stage->slots.count))
        return false;
    for (uint32_t i = 0; i < graph->count; i++)
        for (const job_use *use = graph->jobs[i].uses.items; !use->writes; use++)
            if (use->slot->storage != SLOT_CONSTANT &&
                !LIST_PUSH(&asking->memory, readers[use->slot->index], i))
                return false;
    for (uint32_t i = 0; i < stage->slots.count; i++) {
        const plan_slot *slot = stage->slots.items[i];
        for (uint32_t k = 0; k < readers[i].count; k++)
            if (!add_edge(asking, graph, slot, readers[i].items[k]))
                return false;
        if (slot->storage == SLOT_KEPT && slot->writer < graph->count &&
            !add_edge(asking, graph, slot, MOTLEY_NONE))
            return false;
    }
    return true;
}

void jobs_block(job_graph *graph) {
    for (job *each = graph->jobs; each < graph->jobs + graph->count; each++) {
        atomic_store_explicit(&each->blockers, each->predecessor_count + (each->follows != NULL),
                              memory_order_relaxed);
        each->first_held = NULL;
    }
    for (job *each = graph->jobs; each < graph->jobs + graph->count; each++) {
        if (each->follows) {
            each->next_held = each->follows->first_held;
            each->follows->first_held = each;
        }
    }
}

job *job_release_next(job *ready) {
    job *held = ready->first_held;
    if (held) {
        ready->first_held = held->next_held;
        held->blockers--;
    }
    return held;
}

/* Goes through the jobs as a run would, so that no plan can make one hang. */
static motley_status check_order(job_graph *graph, arena *memory, motley_error *error) {
    job **ready;
    uint32_t count = 0;
    if (!ARENA_NEW(memory, ready, graph->count))
        return OUT_OF_MEMORY(error);
    jobs_block(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        if (!graph->jobs[i].blockers)
            ready[count++] = &graph->jobs[i];
    for (uint32_t i = 0; i < count; i++) {
        for (job *held; (held = job_release_next(ready[i]));)
            if (!held->blockers)
                ready[count++] = held;
        for (uint32_t k = 0; k < ready[i]->successors.count; k++)
            if (--ready[i]->successors.items[k]->blockers == 0)
                ready[count++] = ready[i]->successors.items[k];
    }
    if (count < graph->count)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "it made regions wait for each other");
    return MOTLEY_OK;
}

static motley_status ask_for_plan(job_question *asking, job_graph *graph, motley_error *error) {
    bool has_room = ARENA_NEW(&asking->memory, asking->groups, graph->count) &&
                    ARENA_NEW(&asking->memory, asking->group_list, graph->count) &&
                    ARENA_NEW(&asking->memory, asking->indices, graph->count) &&
                    describe_edges(asking, graph);
    for (uint32_t i = 0; has_room && i < graph->count; i++)
        has_room = describe_job(asking, &graph->jobs[i], i);
    if (!has_room)
        return OUT_OF_MEMORY(error);
    motley_placement placement = MOTLEY_INIT(
        motley_placement, .flags = MOTLEY_PLACEMENT_REGIONS, .group_count = graph->count,
        .edge_count = asking->edges.count, .groups = asking->group_list,
        .edges = asking->edges.items, .deadline_seconds = seconds_to_deadline(graph));
    if (graph->policy == motley_runtime_policy(graph->runtime)) {
        placement.flags |= MOTLEY_PLACEMENT_ANSWERED;
        recall_answers(asking, graph);
    }
    MOTLEY_TRY(policies_place(graph->runtime->policies, &placement, error));
    bool has_holds = false;
    for (uint32_t i = 0; i < graph->count; i++) {
        const motley_group *group = &asking->groups[i];
        if (group->chosen >= group->choice_count)
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "it chose a device that was not on offer");
        graph->jobs[i].planned = asking->indices[i][group->chosen];
        graph->jobs[i].rank = group->rank > 0 ? group->rank : 0;
        graph->jobs[i].planned_start = group->planned_start;
        bool is_held =
            group->follows != MOTLEY_NONE && graph->owner->plan->manner == RUNS_DISPATCHED;
        if (is_held && group->follows >= graph->count)
            return MOTLEY_FAIL(error, MOTLEY_FAILED,
                               "it made a region follow one that is not there");
        graph->jobs[i].follows = is_held ? &graph->jobs[group->follows] : NULL;
        has_holds |= is_held;
    }
    return has_holds ? check_order(graph, &asking->memory, error) : MOTLEY_OK;
}

motley_status jobs_replan(job_graph *graph, motley_error *error) {
    const char *policy = motley_runtime_policy(graph->runtime);
    uint32_t losses = devices_lost(graph->runtime);
    uint64_t runs = ++graph->runs;
    bool is_due =
        runs <= EAGER_RUNS || (runs & (runs - 1)) == 0 || runs % LONGEST_BETWEEN_PLANS == 0;
    double deadline = seconds_to_deadline(graph);
    is_due |= deadline > graph->deadline_seconds * DEADLINE_DRIFT ||
              deadline * DEADLINE_DRIFT < graph->deadline_seconds;
    if (!is_due && policy == graph->policy && losses == graph->losses)
        return MOTLEY_OK;
    job_question asking = {0};
    motley_status status = ask_for_plan(&asking, graph, error);
    arena_free(&asking.memory);
    graph->policy = status == MOTLEY_OK ? policy : NULL;
    graph->deadline_seconds = deadline;
    graph->losses = losses;
    return status == MOTLEY_OK ? status : error_within(error, status, policy);
}
