#include "claims.h"
#include "policies.h"

/* Ordering */

typedef struct orderer {
    claims *gathered;
    heap_node **heaps; /* the ready groups of each device, and last those without one */
    uint32_t heap_count;
} orderer;

/* The earliest goes first: keeping close to the model's own order keeps values short-lived. */
static void make_ready(const orderer *order, node_group *group) {
    const graph_node *first = group->nodes.items[0];
    group->turn = (heap_node){.major = first->stage, .tie = first->info.id};
    heap_push(&order->heaps[group->device ? group->device->index : order->heap_count - 1],
              &group->turn);
}

/* Adds `change` to the missing inputs of each group that reads from this one. */
static void tell_readers(const orderer *order, const node_group *group, int change) {
    for (uint32_t i = 0; i < group->nodes.count; i++) {
        FOR_EACH_OUTPUT (output, group->nodes.items[i]) {
            for (uint32_t k = 0; k < output->readers.count; k++) {
                node_group *reader = order->gathered->group_of[output->readers.items[k]->id];
                if (reader != group && (reader->inputs_missing += (uint32_t)change) == 0)
                    make_ready(order, reader);
            }
        }
    }
}

/* NULL if nothing is ready. */
static heap_node **next_heap(const orderer *order, heap_node **current) {
    heap_node **earliest = NULL;
    for (heap_node **heap = order->heaps; heap < order->heaps + order->heap_count; heap++)
        if (*heap && (!earliest || heap_before(*heap, *earliest)))
            earliest = heap;
    bool can_stay = earliest && current && *current && (*current)->major == (*earliest)->major;
    return can_stay ? current : earliest;
}

/* Any stretch of the resulting order is convex, so neighbours on one device can be a region. */
static motley_status order_groups(claims *gathered, motley_error *error) {
    orderer order = {gathered, NULL, gathered->graph->runtime->devices.count + 1};
    node_group **groups = gathered->groups.items;
    if (!ARENA_NEW(gathered->memory, order.heaps, order.heap_count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < gathered->groups.count; i++)
        tell_readers(&order, groups[i], 1);
    for (uint32_t i = 0; i < gathered->groups.count; i++)
        if (!groups[i]->inputs_missing)
            make_ready(&order, groups[i]);

    heap_node **heap = NULL;
    for (uint32_t i = 0; i < gathered->groups.count; i++) {
        heap = next_heap(&order, heap);
        if (!heap)
            return MOTLEY_FAIL(error, MOTLEY_FAILED,
                               "the groups that the devices offered depend on each other");
        groups[i] = CONTAINER_OF(heap_pop(heap), node_group, turn);
        tell_readers(&order, groups[i], -1);
    }
    return MOTLEY_OK;
}

/* The policy's question */

typedef struct question {
    const claims *gathered;
    LIST(motley_group *) groups;
    LIST(const motley_edge *) edges;
} question;

static uint32_t group_index(const claims *gathered, const motley_node *node) {
    const node_group *group = node ? gathered->group_of[node->id] : NULL;
    return group ? group->index : MOTLEY_NONE;
}

static bool add_edge(question *asking, uint32_t from, uint32_t to, const graph_value *value) {
    if (from == to)
        return true;
    motley_edge edge = MOTLEY_INIT(motley_edge, .from = from, .to = to, .value = value->info.id,
                                   .bytes = value->info.expected_bytes);
    const motley_edge *kept = arena_copy(asking->gathered->memory, &edge, 1, sizeof edge);
    return kept && LIST_PUSH(asking->gathered->memory, asking->edges, kept);
}

/* What is known before a run costs nothing in it. */
static bool add_edges_of(question *asking, const graph_value *value) {
    if (value->info.flags & (MOTLEY_VALUE_CONSTANT | MOTLEY_VALUE_BOUND))
        return true;
    uint32_t from = group_index(asking->gathered, value->info.producer), previous = from;
    for (uint32_t k = 0; k < value->readers.count; k++) {
        uint32_t to = group_index(asking->gathered, value->readers.items[k]);
        if (to != previous && !add_edge(asking, from, to, value))
            return false;
        previous = to;
    }
    return !(value->info.flags & MOTLEY_VALUE_OUTPUT) || add_edge(asking, from, MOTLEY_NONE, value);
}

static motley_status ask_policy(const claims *gathered, motley_error *error) {
    const motley_graph *graph = gathered->graph;
    question asking = {.gathered = gathered};
    for (uint32_t i = 0; i < gathered->groups.count; i++) {
        node_group *group = gathered->groups.items[i];
        group->index = group->choices.count ? asking.groups.count : MOTLEY_NONE;
        if (group->choices.count && !LIST_PUSH(gathered->memory, asking.groups, &group->shown))
            return OUT_OF_MEMORY(error);
    }
    for (uint32_t i = 0; i < graph->values.count; i++)
        if (!add_edges_of(&asking, graph->values.items[i]))
            return OUT_OF_MEMORY(error);
    motley_placement placement = MOTLEY_INIT(
        motley_placement, .group_count = asking.groups.count, .edge_count = asking.edges.count,
        .groups = asking.groups.items, .edges = asking.edges.items);
    MOTLEY_TRY(policies_place(graph->runtime->policies, &placement, error));

    for (uint32_t i = 0; i < asking.groups.count; i++) {
        node_group *group = (node_group *)asking.groups.items[i];
        if (group->shown.chosen >= group->choices.count)
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "it chose a device that was not on offer");
        uint32_t chosen = group->choices.items[group->shown.chosen]->device;
        group->device = graph->runtime->devices.items[chosen];
    }
    return MOTLEY_OK;
}

motley_status claims_place(claims *gathered, motley_error *error) {
    MOTLEY_TRY(order_groups(gathered, error));
    motley_status status = ask_policy(gathered, error);
    if (status != MOTLEY_OK)
        return error_within(error, status, motley_runtime_policy(gathered->graph->runtime));
    return order_groups(gathered, error);
}
