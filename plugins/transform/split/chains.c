/* Grows a chain from each node, the slowest first, along whichever of its axes gains most. */
#include "split.h"

#include <math.h>
#include <stdlib.h>

/* A node may make a chain's units coarser, as a Reshape does, but not fewer than this. */
enum { FINE_ENOUGH = 16 };
/* Each try costs as much as the reader has inputs, so one with more than this gets no more tries
 * in vain along an axis. */
enum { MOST_MISSES = 16 };

typedef struct seed {
    const motley_node *node;
    const motley_group *group;
    double seconds;
} seed;

typedef struct search {
    const splitter *self;
    cut_chain *chain;
    node_list members;
} search;

static bool frontend_cuts(const motley_host *host, const motley_node *node, motley_cut *cut) {
    const motley_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = host->api->runtime_plugin(host->runtime, i)); i++) {
        void *instance = NULL;
        const motley_frontend *frontend = host->api->runtime_interface(
            host->runtime, plugin->name, MOTLEY_FRONTEND_INTERFACE, &instance);
        if (frontend && frontend->has_domain(instance, node->domain))
            return MOTLEY_HAS(frontend, cut) && frontend->cut && frontend->cut(instance, node, cut);
    }
    return false;
}

static int32_t rank_of(const motley_node *node) {
    const motley_value *output = motley_node_output(node, 0);
    return output ? output->view->rank : 0;
}

/* Whether the node is free to join the chain, cut along `axis`. The cut is left in its state. */
static bool can_cut(const search *at, const motley_node *node, int32_t axis) {
    const motley_group *group = at->self->groups[node->id];
    node_state *state = &at->self->nodes[node->id];
    if (!group || state->chain || (node->flags & (MOTLEY_NODE_IMPURE | MOTLEY_NODE_LATE)) ||
        axis >= rank_of(node) || node->outputs[0]->view->dims[axis] < 2)
        return false;
    for (uint32_t i = 0; i < at->chain->share_count; i++)
        if (!share_choice(&at->chain->shares[i], group))
            return false;
    state->cut.axis = axis;
    state->cut.shape_input = MOTLEY_NONE;
    for (uint32_t i = 0; i < node->input_count; i++)
        state->cut.input_axes[i] = MOTLEY_UNCUT;
    return frontend_cuts(at->self->host, node, &state->cut);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* For a node that can be cut. */
static void join(search *at, const motley_node *node) {
    node_state *state = &at->self->nodes[node->id];
    int64_t units = common_divisor(node->outputs[0]->view->dims[state->cut.axis], at->chain->units);
    for (uint32_t i = 0; i < node->input_count; i++)
        if (state->cut.input_axes[i] != MOTLEY_UNCUT)
            units = common_divisor(node->inputs[i]->view->dims[state->cut.input_axes[i]], units);
    if (units < at->chain->units && units < FINE_ENOUGH)
        return;
    at->chain->units = units;
    state->chain = at->chain;
    state->tried_axes |= 1U << state->cut.axis;
    at->members.items[at->members.count++] = node;
}

/* Whether some cut of the reader takes the value in pieces along `cut_axis`. */
static bool can_follow(const search *at, const motley_node *reader, const motley_value *value,
                       int32_t cut_axis) {
    const motley_cut *cut = &at->self->nodes[reader->id].cut;
    for (int32_t axis = 0; axis < rank_of(reader); axis++) {
        if (!can_cut(at, reader, axis))
            continue;
        for (uint32_t i = 0; i < reader->input_count; i++)
            if (reader->inputs[i] == value && cut->input_axes[i] == cut_axis)
                return true;
    }
    return false;
}

static void join_reader(search *at, const motley_node *reader, const motley_value *value,
                        int32_t cut_axis) {
    node_state *state = &at->self->nodes[reader->id];
    if (state->misses[cut_axis] < MOST_MISSES && can_follow(at, reader, value, cut_axis))
        join(at, reader);
    if (!state->chain && reader->input_count > MOST_MISSES && state->misses[cut_axis] < MOST_MISSES)
        state->misses[cut_axis]++;
}

static void join_neighbours(search *at, const motley_node *node) {
    const motley_cut *cut = &at->self->nodes[node->id].cut;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const motley_node *producer =
            cut->input_axes[i] == MOTLEY_UNCUT ? NULL : node->inputs[i]->producer;
        if (producer && can_cut(at, producer, cut->input_axes[i]))
            join(at, producer);
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        for (uint32_t k = 0; node->outputs[i] && k < node->outputs[i]->reader_count; k++)
            join_reader(at, node->outputs[i]->readers[k], node->outputs[i], cut->axis);
}

/* Makes the largest chain that cuts the node along `axis`, and returns the seconds that it saves:
 * 0 if they are too few. */
static double grow(search *at, const seed *from, int32_t axis, double min_gain) {
    at->chain->units = 0;
    at->members.count = 0;
    shares_begin(at->chain, from->group);
    if (at->chain->share_count < 2 || !can_cut(at, from->node, axis))
        return 0;
    join(at, from->node);
    for (uint32_t i = 0; i < at->members.count; i++)
        join_neighbours(at, at->members.items[i]);
    shares_settle(at->self, at->chain, &at->members);
    const double saved = at->chain->whole_seconds - at->chain->split_seconds;
    return at->chain->share_count > 1 && saved >= min_gain * at->chain->whole_seconds ? saved : 0;
}

/* The axis of the best chain, or MOTLEY_UNCUT. Each chain is weighed from one of its nodes only. */
static int32_t best_axis(search *at, const seed *from, double min_gain) {
    int32_t best = MOTLEY_UNCUT;
    double most_saved = 0;
    for (int32_t axis = 0; axis < rank_of(from->node); axis++) {
        if (at->self->nodes[from->node->id].tried_axes >> axis & 1)
            continue;
        const double saved = grow(at, from, axis, min_gain);
        for (uint32_t i = 0; i < at->members.count; i++)
            at->self->nodes[at->members.items[i]->id].chain = NULL;
        if (saved > most_saved) {
            most_saved = saved;
            best = axis;
        }
    }
    return best;
}

static int by_group(const void *a, const void *b) {
    const uintptr_t left = (uintptr_t)((const seed *)a)->group;
    const uintptr_t right = (uintptr_t)((const seed *)b)->group;
    return (left > right) - (left < right);
}

static int slowest_first(const void *a, const void *b) {
    const seed *left = a, *right = b;
    if (left->seconds != right->seconds)
        return left->seconds < right->seconds ? 1 : -1;
    return (left->node->id > right->node->id) - (left->node->id < right->node->id);
}

/* The nodes of a group count for equal parts of its time. */
static void share_group_times(const splitter *self, seed *seeds, uint32_t count) {
    qsort(seeds, count, sizeof *seeds, by_group);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        const motley_group *group = seeds[first].group;
        double seconds = INFINITY;
        for (uint32_t i = 0; i < group->choice_count; i++)
            seconds = fmin(seconds, group->choices[i]->seconds);
        while (end < count && seeds[end].group == group)
            end++;
        for (uint32_t i = first; i < end; i++) {
            self->nodes[seeds[i].node->id].group_part = 1.0 / (end - first);
            seeds[i].seconds = seconds / (end - first);
        }
    }
}

static uint32_t list_seeds(const splitter *self, seed *seeds) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->info->node_count; i++)
        if (self->groups[i])
            seeds[count++] = (seed){self->info->nodes[i], self->groups[i], 0};
    share_group_times(self, seeds, count);
    qsort(seeds, count, sizeof *seeds, slowest_first);
    return count;
}

static motley_status try_seeds(search *at, seed *seeds, double min_gain, uint32_t *out_count,
                               motley_error *error) {
    const uint32_t count = list_seeds(at->self, seeds);
    for (const seed *from = seeds; from < seeds + count; from++) {
        if (!at->chain && !(at->chain = malloc(sizeof *at->chain)))
            return OUT_OF_MEMORY(error);
        const int32_t axis = best_axis(at, from, min_gain);
        if (axis == MOTLEY_UNCUT)
            continue;
        grow(at, from, axis, min_gain);
        at->self->nodes[from->node->id].owns_chain = true;
        at->chain = NULL;
        ++*out_count;
    }
    return MOTLEY_OK;
}

motley_status chains_find(const splitter *self, double min_gain, uint32_t *out_count,
                          motley_error *error) {
    search at = {.self = self};
    at.members.items = calloc(self->info->node_count, sizeof *at.members.items);
    seed *seeds = calloc(self->info->node_count, sizeof *seeds);
    motley_status status = at.members.items && seeds
                               ? try_seeds(&at, seeds, min_gain, out_count, error)
                               : OUT_OF_MEMORY(error);
    free(at.chain);
    free(at.members.items);
    free(seeds);
    return status;
}
