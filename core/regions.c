/* Which groups share a region, and which other devices could take it over. */
#include "costs.h"
#include "residency.h"
#include "rivals.h"

typedef struct region_builder {
    motley_plan *plan;
    const claims *placed;
    bool spans_hardware;
    const plan_region **region_of; /* by node id */
    uint32_t *positions;           /* by node id: where it is in its region */
} region_builder;

static uint32_t hardware_of(const node_group *group) {
    return group && group->device ? group->device->info.hardware_index : MOTLEY_NONE;
}

static const node_group *group_of(const region_builder *build, const motley_node *node) {
    return node ? build->placed->group_of[node->id] : NULL;
}

/* Merging */

/* A region is one task, so others wait for all of it and it waits for all of its inputs. Across
 * hardware, it therefore ends where another needs its result... */
static bool is_awaited_elsewhere(const region_builder *build, const node_group *group) {
    for (uint32_t i = 0; i < group->nodes.count; i++) {
        FOR_EACH_OUTPUT (output, group->nodes.items[i]) {
            for (uint32_t k = 0; k < output->readers.count; k++)
                if (hardware_of(group_of(build, output->readers.items[k])) != hardware_of(group))
                    return true;
        }
    }
    return false;
}

/* ...and takes in only what follows from it and waits for no other hardware. */
static bool follows_only(const region_builder *build, const node_group *group,
                         const plan_region *region) {
    bool follows = false;
    for (uint32_t i = 0; i < group->nodes.count; i++) {
        FOR_EACH_USE (use, group->nodes.items[i]) {
            const node_group *source = group_of(build, use->value->info.producer);
            if (!source || use->shape_only)
                continue;
            if (hardware_of(source) != hardware_of(group))
                return false;
            follows |= build->region_of[use->value->info.producer->id] == region;
        }
    }
    return follows;
}

/* An estimate of what a region needs of its device: its constants, and a working set. */
typedef struct region_size {
    double constant_bytes, largest_node_bytes;
} region_size;

static double add_to_size(region_size *size, const node_group *group) {
    for (uint32_t i = 0; i < group->nodes.count; i++) {
        const graph_node *node = group->nodes.items[i];
        double bytes = node->info.expected_bytes;
        FOR_EACH_USE (use, node) {
            double constant = use->value->constant ? use->value->info.expected_bytes : 0;
            size->constant_bytes += constant;
            bytes -= constant;
        }
        size->largest_node_bytes =
            bytes > size->largest_node_bytes ? bytes : size->largest_node_bytes;
    }
    return size->constant_bytes + 2 * size->largest_node_bytes;
}

/* A model too large for a device runs in pieces of half its memory: one computes while the next
 * one's weights arrive. */
static bool can_merge(const region_builder *build, const plan_region *region, region_size *size,
                      const node_group *last, const node_group *next) {
    const graph_node *a = last->nodes.items[0], *b = next->nodes.items[0];
    const motley_device_info *where = &last->device->info;
    const memory_space *spaces = build->plan->graph->runtime->dispatcher->spaces;
    if (last->device != next->device || !(where->flags & MOTLEY_DEVICE_MERGES) ||
        a->stage != b->stage || last->is_pinned != next->is_pinned ||
        ((a->info.flags | b->info.flags) & (MOTLEY_NODE_LATE | MOTLEY_NODE_TILE)))
        return false;
    if (build->spans_hardware &&
        (is_awaited_elsewhere(build, last) || !follows_only(build, next, region)))
        return false;
    return where->space == HOST_SPACE ||
           add_to_size(size, next) <= (double)spaces[where->space].limit / 2;
}

/* Choices */

/* False unless the device has offered every group, and can take them as one region. */
static bool sum_offers(const device *candidate, node_group *const *groups, uint32_t count,
                       region_choice *sum) {
    *sum = (region_choice){.device = candidate, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (count > 1 && !(candidate->info.flags & MOTLEY_DEVICE_MERGES))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t k = 0;
        while (k < groups[i]->offers.count && groups[i]->offers.items[k].device != candidate->index)
            k++;
        if (k == groups[i]->offers.count)
            return false;
        double seconds = sum->offered.seconds + groups[i]->offers.items[k].seconds;
        sum->offered = groups[i]->offers.items[k];
        sum->offered.seconds = seconds;
        sum->is_fallback |= k >= groups[i]->choices.count;
    }
    return true;
}

static bool add_choice(arena *memory, plan_region *region, const region_choice *added) {
    for (uint32_t i = 0; i < region->choices.count; i++) {
        region_choice *kept = &region->choices.items[i];
        if (kept->device->info.hardware_index != added->device->info.hardware_index)
            continue;
        if (i && added->offered.seconds < kept->offered.seconds)
            *kept = *added;
        return true;
    }
    return LIST_PUSH(memory, region->choices, *added);
}

static const char *explain(const region_builder *build, const region_choice *planned,
                           const region_choice *rival) {
    arena *memory = &build->plan->memory;
    const char *policy = motley_runtime_policy(build->plan->graph->runtime);
    if (!rival)
        return "no other allowed device takes all of its nodes";
    if (rival->is_fallback)
        return "it is the preferred device";
    double here = build->placed->paces[planned->device->index],
           there = build->placed->paces[rival->device->index];
    if (here != there && planned->device->info.hardware_index == rival->device->info.hardware_index)
        return arena_print(
            memory, "chosen by %s; by runs of this model on both, %s would take %.3g times as long",
            policy, rival->device->info.name,
            rival->offered.seconds * there / (planned->offered.seconds * here));
    return arena_print(
        memory, "chosen by %s, with first estimates of %.3g ms here and %.3g ms on %s", policy,
        planned->offered.seconds * 1e3, rival->offered.seconds * 1e3, rival->device->info.name);
}

static bool list_choices(const region_builder *build, plan_region *region,
                         node_group *const *groups, uint32_t count) {
    motley_runtime *runtime = build->plan->graph->runtime;
    arena *memory = &build->plan->memory;
    region_choice planned, other, rival = {0};
    (void)sum_offers(groups[0]->device, groups, count, &planned);
    if (!add_choice(memory, region, &planned))
        return false;
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        const device *candidate = runtime->devices.items[i];
        if (candidate == planned.device || !sum_offers(candidate, groups, count, &other))
            continue;
        if (!rival.device || other.offered.seconds < rival.offered.seconds)
            rival = other;
        if (!add_choice(memory, region, &other))
            return false;
    }
    region->info.reason = explain(build, &planned, rival.device ? &rival : NULL);
    return region->info.reason != NULL;
}

/* Regions */

/* Takes the groups from `*next` on that belong together. */
static bool add_region(const region_builder *build, uint32_t *next) {
    motley_plan *plan = build->plan;
    node_group *const *groups = build->placed->groups.items;
    LIST(const motley_node *) nodes = {0};
    plan_region *region;
    if (!ARENA_NEW(&plan->memory, region, 1) || !LIST_PUSH(&plan->memory, plan->regions, region))
        return false;
    uint32_t first = *next;
    region_size size = {0};
    (void)add_to_size(&size, groups[first]);
    do {
        for (uint32_t i = 0; i < groups[*next]->nodes.count; i++) {
            const motley_node *node = &groups[*next]->nodes.items[i]->info;
            build->region_of[node->id] = region;
            build->positions[node->id] = nodes.count;
            region->expected_work += node_work(node, node->expected_flops, node->expected_bytes);
            if (!LIST_PUSH(&plan->memory, nodes, node))
                return false;
        }
    } while (++*next < build->placed->groups.count &&
             can_merge(build, region, &size, groups[*next - 1], groups[*next]));

    const graph_node *head = groups[first]->nodes.items[0];
    region->index = plan->regions.count - 1;
    region->stage = head->stage;
    region->is_tile = head->info.flags & MOTLEY_NODE_TILE;
    region->signature = cost_signature(nodes.items, nodes.count, build->positions);
    region->shown = (motley_region)MOTLEY_INIT(motley_region, .node_count = nodes.count,
                                               .nodes = nodes.items, .graph = &plan->graph->info);
    region->info = (motley_region_info)MOTLEY_INIT(motley_region_info, .node_count = nodes.count,
                                                   .nodes = nodes.items,
                                                   .device = &groups[first]->device->info);
    bool is_listed = list_choices(build, region, groups + first, *next - first);
    plan->can_move |= region->choices.count > 1;
    return is_listed;
}

static plan_manner manner_of(const region_builder *build) {
    const motley_plan *plan = build->plan;
    plan_manner manner = RUNS_IN_ORDER;
    for (uint32_t i = 0; i < plan->regions.count; i++) {
        const plan_region *region = plan->regions.items[i];
        const motley_device_info *where = region->info.device;
        if (plan->can_move || where->space != HOST_SPACE || build->spans_hardware ||
            (where->flags & MOTLEY_DEVICE_ASYNCHRONOUS) || plan->graph->runtime->is_simulated)
            return RUNS_DISPATCHED;
        manner = region->is_tile ? RUNS_AS_TASKS : manner;
    }
    return manner;
}

motley_status plan_build_regions(motley_plan *plan, const claims *placed, motley_error *error) {
    region_builder build = {.plan = plan, .placed = placed};
    uint32_t some_hardware = MOTLEY_NONE;
    for (uint32_t i = 0; i < placed->groups.count; i++) {
        uint32_t hardware = hardware_of(placed->groups.items[i]);
        some_hardware = some_hardware == MOTLEY_NONE ? hardware : some_hardware;
        build.spans_hardware |= hardware != MOTLEY_NONE && hardware != some_hardware;
    }
    if (!ARENA_NEW(placed->memory, build.region_of, plan->graph->nodes.count) ||
        !ARENA_NEW(placed->memory, build.positions, plan->graph->nodes.count))
        return OUT_OF_MEMORY(error);
    for (uint32_t next = 0; next < placed->groups.count;)
        if (!placed->groups.items[next]->device)
            next++;
        else if (!add_region(&build, &next))
            return OUT_OF_MEMORY(error);
    plan->manner = manner_of(&build);
    rivals_find_leader(plan, placed);
    return MOTLEY_OK;
}
