/* Estimates the time of a graph on each grid that the ranks can form. */
#include "gauge.h"
#include "script.h"

#include <math.h>

enum { MAX_ESTIMATES = 128 };

/* What a processor could compute while a byte comes from memory. */
#define FLOPS_A_BYTE 8.0

typedef struct trial {
    const mesh_gauge *gauge;
    const mesh_demand *demand;
    mesh_layout layout;
    double rate;
    double share; /* of the graph's rows, in a micro-batch */
} trial;

static double node_seconds(const trial *self, const motley_node *node, double *held) {
    const double weights = weight_bytes_of(&self->layout, node);
    const double part = part_of_work(&self->layout, node, 0);
    const double flops = node->expected_flops * self->share;
    /* A node that does little with its weights, such as a look-up, does not read them all. */
    const double read = fmin(weights, 4 * node->expected_flops);
    *held += self->layout.nodes[node->id].is_forward && !(node->flags & MOTLEY_NODE_BOUND)
                 ? weights * part
                 : 0;
    return part * fmax(flops, FLOPS_A_BYTE * read) / self->rate;
}

/* For one micro-batch. */
static double stage_seconds(const trial *self, uint32_t stage, double *out_held) {
    const mesh_layout *layout = &self->layout;
    double seconds = 0;
    FOR_EACH_NEEDED (node, layout)
        if (stage_of(layout, layout->nodes[node->id].phase) == stage)
            seconds += node_seconds(self, node, out_held);
    rank_script script;
    if (script_write(&script, layout, stage, NULL) != MOTLEY_OK)
        seconds = INFINITY;
    for (uint32_t i = 0; i < script.step_count; i++) {
        const script_step *step = &script.steps[i];
        if (step->kind == STEP_RUN)
            continue;
        const motley_value *value = layout->info->values[step->subject];
        const double bytes = value->expected_bytes * (is_weight(layout, value) ? 1 : self->share);
        seconds += message_seconds(self->gauge, bytes) * (step->kind == STEP_SUM ? 2 : 1);
    }
    script_free(&script);
    return seconds;
}

static void estimate(trial *self, mesh_estimate *made) {
    const mesh_layout *layout = &self->layout;
    const mesh_demand *demand = self->demand;
    const uint32_t replicas = made->sizes[MESH_DATA];
    const int64_t rows = mesh_share_length(demand->rows, replicas, 0);
    const uint32_t batches = mesh_batch_count(layout->stages, rows);
    const bool is_alone = replicas * layout->stages * layout->parts == 1;
    double slowest = 0, held = 0, results = 0;
    self->rate = is_alone ? self->gauge->alone_rate : self->gauge->shared_rate;
    self->share = demand->scale * (double)rows / (double)demand->rows / batches;
    for (uint32_t stage = 0; stage < layout->stages; stage++) {
        double own = 0;
        const double seconds = stage_seconds(self, stage, &own);
        made->seconds += seconds;
        slowest = fmax(slowest, seconds);
        held = fmax(held, own);
    }
    for (uint32_t i = 0; !demand->sums_weights && i < layout->info->output_count; i++)
        results += layout->info->outputs[i]->expected_bytes * demand->scale;
    made->seconds += (batches - 1) * slowest;
    if (replicas > 1 && demand->sums_weights)
        made->seconds += 2 * message_seconds(self->gauge, held);
    if (!is_alone)
        made->seconds += 2 * message_seconds(self->gauge, results);
    made->bytes = held * demand->weight_times;
}

static size_t try_grid(const mesh *ranks, const mesh_work *work, trial *self, mesh_estimate *made) {
    const bool can_run = made->sizes[MESH_DATA] <= self->demand->rows &&
                         layout_make(&self->layout, ranks, work, made->sizes, true,
                                     &(motley_error)MOTLEY_ERROR_INIT) == MOTLEY_OK;
    if (can_run)
        estimate(self, made);
    layout_free(&self->layout);
    self->layout = (mesh_layout){0};
    return can_run;
}

motley_status mesh_choose(mesh *ranks, const mesh_work *work, const mesh_demand *demand,
                          motley_error *error) {
    if (!ranks->is_open)
        return MOTLEY_OK;
    mesh_gauge gauge;
    mesh_estimate estimates[MAX_ESTIMATES] = {{.sizes = {1, 1, 1}}};
    trial self = {&gauge, .demand = demand};
    MOTLEY_TRY(gauge_measure(ranks, &gauge, error));
    size_t count = ranks->rank ? 0 : try_grid(ranks, work, &self, estimates);
    if (!ranks->rank && !count)
        return OUT_OF_MEMORY(error);
    const uint32_t all = count && ranks->count > 1 ? ranks->count : 0;
    for (uint32_t stages = 1; stages <= all && stages <= MAX_STAGES; stages++)
        for (uint32_t parts = 1; stages * parts <= all && count < MAX_ESTIMATES; parts++)
            if (all % (stages * parts) == 0) {
                estimates[count] = (mesh_estimate){.sizes = {all / stages / parts, stages, parts}};
                count += try_grid(ranks, work, &self, &estimates[count]);
            }
    return gauge_settle(ranks, &gauge, estimates, count, error);
}
