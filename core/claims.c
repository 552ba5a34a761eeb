#include "claims.h"

#include "costs.h"
#include "rivals.h"

/* One device's answers. */
typedef struct device_claims {
    motley_claim shown; /* first: this is what the plugin gets */
    arena *memory;
    const motley_graph *graph;
    const device *device;
    uint32_t preference;           /* MOTLEY_NONE unless it is preferred */
    const motley_offer **offer_of; /* by node id */
    const char **reason_of;
    motley_status status;
    double correction; /* of its estimates, by what has been measured */
} device_claims;

motley_status filter_read(const motley_runtime *runtime, const motley_plan_options *options,
                          device_filter *out_filter, motley_error *error) {
    motley_plan_options ours;
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_plan_options, options, error));
    READ_SIZED(ours, options);
    out_filter->allowed = ours.devices ? ours.devices : runtime->allowed_devices;
    out_filter->preferred = ours.prefer ? ours.prefer : runtime->preferred_devices;
    MOTLEY_TRY(devices_check_names(runtime, out_filter->allowed, "", error));
    return devices_check_names(runtime, out_filter->preferred, "", error);
}

static bool filter_allows(const device_filter *filter, const device *candidate) {
    if (candidate->is_lost)
        return false;
    if (*filter->allowed)
        return device_position(candidate, filter->allowed) != MOTLEY_NONE;
    return !(candidate->info.flags & MOTLEY_DEVICE_ON_REQUEST) ||
           device_position(candidate, filter->preferred) != MOTLEY_NONE;
}

bool filter_spans_hardware(const motley_runtime *runtime, const device_filter *filter) {
    uint32_t first = MOTLEY_NONE;
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        const device *candidate = runtime->devices.items[i];
        if (!filter_allows(filter, candidate))
            continue;
        if (first != MOTLEY_NONE && candidate->info.hardware_index != first)
            return true;
        first = candidate->info.hardware_index;
    }
    return false;
}

static bool is_on_offer(const graph_node *node) {
    return node_is_placed(node) && !node->unsupported && !node->is_blocked;
}

/* Asking the devices */

static bool was_asked_about(const device_claims *answers, const motley_node *node) {
    const motley_graph *graph = answers->graph;
    return node && node->id < graph->nodes.count && graph->nodes.items[node->id] == node_of(node) &&
           is_on_offer(node_of(node));
}

static void take_decline(motley_claim *claim, const motley_node *node, const char *reason) {
    device_claims *answers = (device_claims *)claim;
    if (!was_asked_about(answers, node))
        answers->status = MOTLEY_FAILED;
    else if (!(answers->reason_of[node->id] = arena_text(answers->memory, reason)))
        answers->status = MOTLEY_NO_MEMORY;
}

/* Why the core cannot use an offer that has this node, or NULL. */
static const char *objection(const device_claims *answers, const motley_offer *offer,
                             const graph_node *node) {
    if ((offer->flags & MOTLEY_OFFER_LOWER_PRECISION) &&
        !answers->graph->runtime->allow_lower_precision)
        return "it computes at a lower precision, which needs allow_lower_precision";
    if (node->stage != node_of(offer->nodes[0])->stage)
        return "its group needs a shape that is known only part way through";
    if ((node->info.flags & MOTLEY_NODE_LATE) &&
        (offer->node_count > 1 || answers->device->info.space != HOST_SPACE ||
         (answers->device->info.flags & MOTLEY_DEVICE_ASYNCHRONOUS)))
        return "a node whose shapes are known only once it has run must run alone, in host memory";
    return NULL;
}

static void take_offer(motley_claim *claim, const motley_offer *given) {
    device_claims *answers = (device_claims *)claim;
    motley_offer *offer;
    if (!ARENA_NEW(answers->memory, offer, 1)) {
        answers->status = MOTLEY_NO_MEMORY;
        return;
    }
    READ_SIZED(*offer, given);
    const char *refusal = NULL;
    for (uint32_t i = 0; i < offer->node_count; i++) {
        const motley_node *node = offer->nodes[i];
        if (!was_asked_about(answers, node) || answers->offer_of[node->id]) {
            answers->status = MOTLEY_FAILED;
            return;
        }
        answers->offer_of[node->id] = offer;
        refusal = refusal ? refusal : objection(answers, offer, node_of(node));
    }
    for (uint32_t i = 0; refusal && i < offer->node_count; i++) {
        answers->offer_of[offer->nodes[i]->id] = NULL;
        answers->reason_of[offer->nodes[i]->id] = refusal;
    }
    offer->nodes = arena_copy(answers->memory, offer->nodes, offer->node_count, sizeof(void *));
    if (!offer->nodes)
        answers->status = MOTLEY_NO_MEMORY;
}

static motley_status ask_device(claims *gathered, const motley_claim *question, const device *asked,
                                uint32_t preference, motley_error *error) {
    arena *memory = gathered->memory;
    device_claims *answers;
    if (!ARENA_NEW(memory, answers, 1) || !LIST_PUSH(memory, gathered->asked, answers))
        return OUT_OF_MEMORY(error);
    double correction =
        gathered->spans_hardware ? costs_correction(gathered->graph->runtime, asked) : 1;
    *answers = (device_claims){.shown = *question,
                               .memory = memory,
                               .graph = gathered->graph,
                               .device = asked,
                               .preference = preference,
                               .correction = correction * gathered->paces[asked->index]};
    if (!ARENA_NEW(memory, answers->offer_of, gathered->graph->nodes.count) ||
        !ARENA_NEW(memory, answers->reason_of, gathered->graph->nodes.count))
        return OUT_OF_MEMORY(error);
    device_claims **order = gathered->asked.items;
    for (uint32_t i = gathered->asked.count - 1; i && order[i - 1]->preference > preference; i--) {
        order[i] = order[i - 1];
        order[i - 1] = answers;
    }

    const plugin *owner = asked->owner;
    motley_status status =
        owner->processor.claim(owner->instance, asked->local_index, &answers->shown, error);
    if (status == MOTLEY_OK && answers->status == MOTLEY_NO_MEMORY)
        return OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK && answers->status != MOTLEY_OK)
        status = MOTLEY_FAIL(error, MOTLEY_FAILED,
                             "it offered a node twice, or one that it was not asked about");
    return status == MOTLEY_OK ? status : error_within(error, status, asked->info.name);
}

static motley_status ask_devices(claims *gathered, const device_filter *filter,
                                 motley_error *error) {
    const motley_graph *graph = gathered->graph;
    const motley_node **nodes;
    if (!ARENA_NEW(gathered->memory, nodes, graph->nodes.count))
        return OUT_OF_MEMORY(error);
    motley_claim question = MOTLEY_INIT(motley_claim, .nodes = nodes, .graph = &graph->info,
                                        .offer = take_offer, .decline = take_decline);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (is_on_offer(graph->nodes.items[i]))
            nodes[question.node_count++] = &graph->nodes.items[i]->info;
    for (uint32_t i = 0; i < graph->runtime->devices.count; i++) {
        const device *candidate = graph->runtime->devices.items[i];
        if (filter_allows(filter, candidate))
            MOTLEY_TRY(ask_device(gathered, &question, candidate,
                                  device_position(candidate, filter->preferred), error));
    }
    return MOTLEY_OK;
}

/* Forming groups */

/* Offers of several devices may overlap in part. The first one that is wholly free shapes the
 * group, and so always has a device; a preferred device's offers come first, even single ones. */
static bool take_as_group(claims *gathered, const motley_offer *offer) {
    for (uint32_t i = 0; i < offer->node_count; i++)
        if (gathered->group_of[offer->nodes[i]->id])
            return true;
    node_group *group;
    if (!ARENA_NEW(gathered->memory, group, 1))
        return false;
    for (uint32_t i = 0; i < offer->node_count; i++)
        gathered->group_of[offer->nodes[i]->id] = group;
    return true;
}

static bool form_groups(claims *gathered) {
    const motley_graph *graph = gathered->graph;
    for (uint32_t k = 0; k < gathered->asked.count; k++) {
        const device_claims *answers = gathered->asked.items[k];
        for (uint32_t i = 0; i < graph->nodes.count; i++) {
            const motley_offer *offer = answers->offer_of[i];
            bool shapes_a_group = offer && offer->nodes[0]->id == i &&
                                  (offer->node_count > 1 || answers->preference != MOTLEY_NONE);
            if (shapes_a_group && !take_as_group(gathered, offer))
                return false;
        }
    }
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        node_group **group = &gathered->group_of[i];
        if (!node_runs(graph->nodes.items[i]))
            continue;
        if ((!*group && !ARENA_NEW(gathered->memory, *group, 1)) ||
            (!(*group)->nodes.count && !LIST_PUSH(gathered->memory, gathered->groups, *group)) ||
            !LIST_PUSH(gathered->memory, (*group)->nodes, graph->nodes.items[i]))
            return false;
    }
    return true;
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

/* Adds up the device's offers, if they cover the group and nothing else. */
static bool price_group(const claims *gathered, const node_group *group,
                        const device_claims *answers, motley_choice *choice) {
    *choice = (motley_choice)MOTLEY_INIT(motley_choice, .device = answers->device->index);
    for (uint32_t i = 0; i < group->nodes.count; i++) {
        const motley_node *node = &group->nodes.items[i]->info;
        const motley_offer *offer = answers->offer_of[node->id];
        if (!offer || gathered->group_of[offer->nodes[0]->id] != group)
            return false;
        if (offer->nodes[0] != node)
            continue;
        for (uint32_t k = 1; k < offer->node_count; k++)
            if (gathered->group_of[offer->nodes[k]->id] != group)
                return false;
        choice->seconds += larger(offer->seconds, 0);
        choice->edge_seconds = larger(offer->edge_seconds, choice->edge_seconds);
        choice->edge_seconds_per_byte =
            larger(offer->edge_seconds_per_byte, choice->edge_seconds_per_byte);
    }
    return true;
}

motley_choice choice_price(const motley_runtime *runtime, const motley_choice *offered,
                           double seconds, bool is_tile) {
    const motley_device_info *where = &runtime->devices.items[offered->device]->info;
    const motley_profile *profile = where->profile;
    bool is_on_workers = where->space == HOST_SPACE && !(where->flags & MOTLEY_DEVICE_ASYNCHRONOUS);
    motley_choice priced = *offered;
    priced.seconds = seconds;
    priced.hardware = where->hardware_index;
    priced.share = is_tile && is_on_workers ? 1.0 / runtime->threads : 1;
    priced.joules = seconds * priced.share * profile->busy_watts;
    const device *first = runtime->devices.items[where->hardware_index];
    priced.price =
        seconds * priced.share * (first->has_price ? first->price : profile->price_per_hour) / 3600;
    if (where->space != HOST_SPACE) {
        priced.edge_seconds += profile->link_seconds;
        priced.edge_seconds_per_byte +=
            profile->link_bandwidth > 0 ? 1 / profile->link_bandwidth : 0;
    }
    return priced;
}

/* Lower is better. A device that cannot even hold one of the nodes comes last. */
static uint64_t standing_of(const device_claims *answers, const node_group *group) {
    const motley_device_info *where = &answers->device->info;
    double memory = where->space == HOST_SPACE ? 0 : (double)where->profile->memory_bytes;
    for (uint32_t i = 0; memory > 0 && i < group->nodes.count; i++)
        if (group->nodes.items[i]->info.expected_bytes > memory)
            return UINT64_MAX;
    const char *asked_for = group->nodes.items[0]->info.device;
    return asked_for && strcmp(asked_for, where->name) == 0 ? 0 : 1 + (uint64_t)answers->preference;
}

static bool list_choices(const claims *gathered, node_group *group) {
    motley_runtime *runtime = gathered->graph->runtime;
    bool is_tile = group->nodes.items[0]->info.flags & MOTLEY_NODE_TILE;
    uint64_t best = UINT64_MAX;
    motley_choice offered;
    for (uint32_t k = 0; k < gathered->asked.count; k++)
        if (standing_of(gathered->asked.items[k], group) < best &&
            price_group(gathered, group, gathered->asked.items[k], &offered))
            best = standing_of(gathered->asked.items[k], group);
    for (uint32_t turn = 0; turn < 2 * gathered->asked.count; turn++) {
        const device_claims *answers = gathered->asked.items[turn % gathered->asked.count];
        bool is_best = standing_of(answers, group) == best;
        if (is_best != (turn < gathered->asked.count) ||
            !price_group(gathered, group, answers, &offered))
            continue;
        motley_choice priced =
            choice_price(runtime, &offered, offered.seconds * answers->correction, is_tile);
        const motley_choice *kept = arena_copy(gathered->memory, &priced, 1, sizeof priced);
        if (!kept || !LIST_PUSH(gathered->memory, group->offers, offered) ||
            (is_best && !LIST_PUSH(gathered->memory, group->choices, kept)))
            return false;
    }
    group->is_pinned = best == 0;
    group->shown =
        (motley_group)MOTLEY_INIT(motley_group, .choice_count = group->choices.count,
                                  .choices = group->choices.items, .follows = MOTLEY_NONE);
    return true;
}

motley_status claims_gather(arena *memory, const motley_graph *graph, const device_filter *filter,
                            claims *out_claims, motley_error *error) {
    *out_claims = (claims){.memory = memory,
                           .graph = graph,
                           .spans_hardware = filter_spans_hardware(graph->runtime, filter)};
    if (!ARENA_NEW(memory, out_claims->group_of, graph->nodes.count) || !rivals_recall(out_claims))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(ask_devices(out_claims, filter, error));
    if (!form_groups(out_claims))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < out_claims->groups.count; i++)
        if (!list_choices(out_claims, out_claims->groups.items[i]))
            return OUT_OF_MEMORY(error);
    return MOTLEY_OK;
}

const char *claims_refusal(const claims *gathered, const graph_node *node, char *text,
                           size_t size) {
    if (!node_runs(node))
        return NULL;
    if (node->unsupported)
        return node->unsupported;
    if (!is_on_offer(node) || gathered->group_of[node->info.id]->choices.count)
        return NULL;
    size_t used = 0;
    for (uint32_t k = 0; k < gathered->asked.count && used < size; k++) {
        const device_claims *answers = gathered->asked.items[k];
        const char *reason = answers->reason_of[node->info.id];
        if (answers->offer_of[node->info.id])
            reason = "it is offered only together with nodes that another device has";
        used += (size_t)snprintf(text + used, size - used, "%s%s: %s", k ? "; " : "",
                                 answers->device->info.name, reason ? reason : "not claimed");
    }
    const motley_runtime *runtime = gathered->graph->runtime;
    for (uint32_t i = 0; i < runtime->devices.count && used < size; i++)
        if (runtime->devices.items[i]->is_lost)
            used += (size_t)snprintf(text + used, size - used, "%s%s is lost", used ? "; " : "",
                                     runtime->devices.items[i]->info.name);
    return used ? text : "no device is available";
}
