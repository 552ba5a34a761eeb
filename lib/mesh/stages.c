/* The phase of each node. Stages are runs of the graph's order that are alike in work and in
 * weights, and end where little data crosses. */
#include "layout.h"

#include <math.h>

/* A boundary may stray by this much of a stage to avoid the widest crossing. */
#define CROSSING_WEIGHT 0.2

typedef struct position {
    double flops, bytes; /* its own, and those of the nodes that only prepare its weights */
    double crossing;     /* of the values that are made up to it, and read after it */
    double doubled;      /* of the weights that are read on both sides */
    uint32_t last_reader;
} position;

static uint32_t most(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static bool can_end_stage(const mesh_layout *self, uint32_t id) {
    return self->nodes[id].is_forward && self->nodes[id].follows_data &&
           !(self->info->nodes[id]->flags & MOTLEY_NODE_BOUND);
}

static void weigh(const mesh_layout *self, position *all) {
    FOR_EACH_NEEDED (node, self) {
        position *own = &all[node->id];
        if (!self->nodes[node->id].is_forward)
            continue;
        own->flops = node->expected_flops;
        own->bytes = weight_bytes_of(self, node);
        for (uint32_t i = 0; i < node->input_count; i++) {
            const node_place *maker = maker_of(self, node->inputs[i]);
            position *theirs = maker ? &all[maker - self->nodes] : NULL;
            if (theirs && !maker->follows_data) {
                own->bytes += theirs->bytes;
                theirs->bytes = 0;
            } else if (theirs) {
                theirs->last_reader = node->id;
            }
        }
    }
    for (uint32_t id = 0; id < self->info->node_count; id++) {
        const motley_value *output = motley_node_output(self->info->nodes[id], 0);
        const double bytes = output && all[id].last_reader ? output->expected_bytes : 0;
        all[id].crossing += bytes + (id ? all[id - 1].crossing : 0);
        all[most(id, all[id].last_reader)].crossing -= bytes;
    }
}

static void weigh_doubles(const mesh_layout *self, position *all) {
    for (uint32_t id = 0; id < self->info->value_count; id++) {
        const motley_value *value = self->info->values[id];
        if (is_constant(value) && value->reader_count) {
            all[value->readers[0]->id].doubled += value->expected_bytes;
            all[value->readers[value->reader_count - 1]->id].doubled -= value->expected_bytes;
        }
    }
    for (uint32_t id = 1; id < self->info->node_count; id++)
        all[id].doubled += all[id - 1].doubled;
}

/* The last node of a stage that starts at `first`, when `left` stages are still to be filled. */
static uint32_t find_end(const mesh_layout *self, const position *all, const position *total,
                         uint32_t first, uint32_t left) {
    double rest = 0, sum = 0, least = INFINITY;
    uint32_t places = 0, best = first;
#define COST(id) (all[id].flops / fmax(total->flops, 1) + all[id].bytes / fmax(total->bytes, 1))
    for (uint32_t id = first; id < self->info->node_count; id++) {
        rest += COST(id);
        places += can_end_stage(self, id);
    }
    for (uint32_t id = first; places >= left; id++) {
        sum += COST(id);
        if (!can_end_stage(self, id))
            continue;
        places--;
        const double badness = fabs(sum * left / fmax(rest, 1e-9) - 1) +
                               CROSSING_WEIGHT * all[id].crossing / fmax(total->crossing, 1) +
                               left * all[id].doubled / fmax(total->bytes, 1);
        best = badness < least ? id : best;
        least = fmin(least, badness);
    }
    return best;
}

static motley_status balance(mesh_layout *self, position *all, motley_error *error) {
    position total = {0};
    uint32_t places = 0;
    weigh(self, all);
    weigh_doubles(self, all);
    for (uint32_t id = 0; id < self->info->node_count; id++) {
        total = (position){total.flops + all[id].flops, total.bytes + all[id].bytes,
                           .crossing = fmax(total.crossing, all[id].crossing)};
        places += can_end_stage(self, id);
    }
    if (places < self->stages)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it has too few nodes, %u, for %u stages",
                           places, self->stages);
    for (uint32_t stage = 0, id = 0; stage < self->stages; stage++)
        for (const uint32_t end = stage + 1 < self->stages
                                      ? find_end(self, all, &total, id, self->stages - stage) + 1
                                      : self->info->node_count;
             id < end; id++)
            self->nodes[id].phase = self->nodes[id].follows_data ? stage : self->stages - 1;
    return MOTLEY_OK;
}

/* A weight, and what is made of weights alone, belongs to the first stage that reads it. */
static void place_weights(mesh_layout *self) {
    for (uint32_t i = 0; i < self->work->weight_count; i++)
        self->work->homes[i].stage = self->stages - 1;
    for (uint32_t id = self->info->node_count; id-- > 0;) {
        const motley_node *node = self->info->nodes[id];
        for (uint32_t i = 0; self->nodes[id].is_forward && i < node->input_count; i++) {
            node_place *maker = maker_of(self, node->inputs[i]);
            mesh_home *home = node->inputs[i] ? self->homes[node->inputs[i]->id] : NULL;
            uint32_t *phase = home ? &home->stage : maker ? &maker->phase : NULL;
            if (phase && *phase > self->nodes[id].phase)
                *phase = self->nodes[id].phase;
        }
    }
}

static uint32_t first_phase_of(const mesh_layout *self, const motley_value *value) {
    const node_place *maker = maker_of(self, value);
    return maker                             ? maker->phase
           : value && self->homes[value->id] ? self->homes[value->id]->stage
                                             : 0;
}

static void follow_homes(mesh_layout *self) {
    FOR_EACH_NEEDED (node, self) {
        node_place *place = &self->nodes[node->id];
        place->phase = 0;
        for (uint32_t i = 0; place->is_forward && i < node->input_count; i++)
            place->phase = most(place->phase, first_phase_of(self, node->inputs[i]));
    }
}

/* A step back waits for the last stage that had each value of the way forward that it reads. */
static motley_status go_back(mesh_layout *self, uint32_t *last_stages, motley_error *error) {
    const uint32_t end = 2 * self->stages - 1;
    FOR_EACH_NEEDED (node, self)
        for (uint32_t i = 0; self->nodes[node->id].is_forward && i < node->input_count; i++)
            if (node->inputs[i])
                last_stages[node->inputs[i]->id] =
                    most(last_stages[node->inputs[i]->id], self->nodes[node->id].phase);
    FOR_EACH_NEEDED (node, self) {
        node_place *place = &self->nodes[node->id];
        for (uint32_t i = 0; !place->is_forward && i < node->input_count; i++) {
            const motley_value *input = node->inputs[i];
            const uint32_t phase = first_phase_of(self, input);
            if (input && !is_constant(input))
                place->phase =
                    most(place->phase,
                         phase >= self->stages ? phase : end - most(phase, last_stages[input->id]));
        }
    }
    for (uint32_t i = 0; i < self->work->weight_count; i++) {
        node_place *last = maker_of(self, self->info->outputs[1 + i]);
        if (!last || last->phase > end - self->work->homes[i].stage)
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                               "the gradient of a weight is not made by the stages that use it");
        last->phase = end - self->work->homes[i].stage;
    }
    return MOTLEY_OK;
}

motley_status stages_assign(mesh_layout *self, motley_error *error) {
    position *positions = NULL;
    uint32_t *last_stages = NULL;
    if (self->stages == 1)
        return MOTLEY_OK;
    motley_status status = NEW_ARRAY(positions, self->info->node_count) &&
                                   NEW_ARRAY(last_stages, self->info->value_count)
                               ? MOTLEY_OK
                               : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK && self->finds_homes &&
        (status = balance(self, positions, error)) == MOTLEY_OK)
        place_weights(self);
    if (status == MOTLEY_OK && self->work->weight_count)
        follow_homes(self);
    if (status == MOTLEY_OK && self->work->has_gradients)
        status = go_back(self, last_stages, error);
    free(positions);
    free(last_stages);
    return status;
}
