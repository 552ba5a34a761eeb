/* The optimisers, which are those of PyTorch: Adam, whose weight decay is AdamW's, and SGD with
 * momentum. */
#include "internal.h"

#include <math.h>

#define ADAM_SQUARES 0.999
#define ADAM_EPSILON 1e-8

/* It keeps the moments of a weight that gets no gradient from decaying into subnormal numbers, on
 * which some processors are a hundred times slower. */
#define FLOOR 1e-30

uint32_t update_moment_count(const train_settings *settings) {
    return settings->optimizer == OPTIMIZER_ADAM ? 2 : settings->momentum > 0;
}

void update_dials(const trainer *self, int64_t total_steps, float out_dials[DIALS]) {
    const train_settings *settings = self->settings;
    const double done = (double)self->past.steps;
    double rate = settings->learning_rate;
    if (settings->schedule == SCHEDULE_COSINE)
        rate *= (1 + cos(M_PI * done / (double)total_steps)) / 2;
    out_dials[DIAL_KEEP] = (float)(1 - rate * settings->weight_decay);
    /* Adam's moments start at 0, and so are too small at first. */
    const double spread = sqrt(1 - pow(ADAM_SQUARES, done + 1));
    if (settings->optimizer == OPTIMIZER_ADAM)
        rate *= spread / (1 - pow(settings->momentum, done + 1));
    out_dials[DIAL_RATE] = (float)rate;
    out_dials[DIAL_EPSILON] = (float)(ADAM_EPSILON * spread);
}

void update_weight(graph_builder *b, const train_settings *settings, const uint32_t *dials,
                   uint32_t gradient, uint32_t *value, uint32_t *moments) {
    const double kept = settings->momentum;
    uint32_t direction = gradient;
    if (settings->optimizer == OPTIMIZER_ADAM) {
        moments[0] = ADD(AFFINE(moments[0], kept, FLOOR), AFFINE(gradient, 1 - kept, 0));
        moments[1] = ADD(AFFINE(moments[1], ADAM_SQUARES, FLOOR),
                         AFFINE(MUL(gradient, gradient), 1 - ADAM_SQUARES, 0));
        direction = DIV(moments[0], ADD(APPLY("Sqrt", moments[1]), dials[DIAL_EPSILON]));
        *value = settings->weight_decay > 0 ? MUL(*value, dials[DIAL_KEEP]) : *value;
    } else {
        if (settings->weight_decay > 0)
            direction = ADD(gradient, AFFINE(*value, settings->weight_decay, 0));
        if (kept > 0)
            direction = moments[0] = ADD(AFFINE(moments[0], kept, FLOOR), direction);
    }
    *value = SUB(*value, MUL(direction, dials[DIAL_RATE]));
}

/* Gives each weight's gradient, or a statistic's next value, by its id in the copy. */
static void add_gradients(const trainer *self, graph_copy *copy, uint32_t *out_ids) {
    const motley_graph_info *info = copy->info;
    const uint32_t count = self->model.weight_count;
    const motley_value *const *weights = info->inputs + info->input_count - count;
    graph_builder *b = &copy->to;
    bool *is_active = calloc(info->value_count, sizeof *is_active);
    uint32_t *gradients = calloc(info->value_count, sizeof *gradients);
    if (!is_active || !gradients)
        BUILD_TRY(b, OUT_OF_MEMORY(self->error));
    for (uint32_t i = 0; is_active && i < count; i++)
        is_active[weights[i]->id] = !self->model.weights[i].is_statistic;
    copy_all(copy);
    if (is_active && gradients)
        backward_add(copy, is_active, gradients);
    for (uint32_t i = 0, statistics = 0; gradients && i < count; i++) {
        out_ids[i] = self->model.weights[i].is_statistic
                         ? copy_value(copy, info->outputs[++statistics])
                         : gradients[weights[i]->id];
        if (out_ids[i] == MOTLEY_NONE)
            out_ids[i] = AFFINE(copy_value(copy, weights[i]), 0, 0);
    }
    build_output(b, copy_value(copy, info->outputs[0]));
    free(is_active);
    free(gradients);
}

static void add_step(const trainer *self, graph_copy *copy, uint32_t *state) {
    const uint32_t count = self->model.weight_count, each = update_moment_count(self->settings);
    const motley_value *const *weights = copy->info->inputs + copy->info->input_count - count;
    graph_builder *b = &copy->to;
    uint32_t dials[DIALS], *moments = state + count;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t k = 0; !self->model.weights[i].is_statistic && k < each; k++)
            *moments++ = build_input(b, "moment", weights[i]->view);
    for (uint32_t i = 0; i < DIALS; i++)
        dials[i] = build_input(b, "dial", SCALAR_SHAPE);
    add_gradients(self, copy, state);
    moments = state + count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t gradient = state[i];
        if (self->model.weights[i].is_statistic)
            continue;
        state[i] = copy_value(copy, weights[i]);
        update_weight(b, self->settings, dials, gradient, &state[i], moments);
        moments += each;
    }
    for (uint32_t i = 0; i < self->state_count; i++)
        build_output(b, state[i]);
}

static void add_gradients_alone(const trainer *self, graph_copy *copy, uint32_t *ids) {
    add_gradients(self, copy, ids);
    for (uint32_t i = 0; i < self->model.weight_count; i++)
        build_output(&copy->to, ids[i]);
}

static void add_movable_gradients(const trainer *self, graph_copy *copy, uint32_t *ids) {
    add_gradients(self, copy, ids);
    for (uint32_t i = 0; i < self->model.weight_count; i++)
        build_output(&copy->to, build_unary(&copy->to, "Identity", ids[i]));
}

static motley_status grow_graph(const trainer *self, motley_graph *forward,
                                void (*add)(const trainer *self, graph_copy *copy, uint32_t *ids),
                                motley_graph **out_graph) {
    graph_copy copy;
    copy_begin(&copy, self->api, self->request->runtime, forward, self->request->model,
               self->error);
    const motley_graph_info *info = copy.info;
    uint32_t *ids = calloc((size_t)self->model.weight_count + self->state_count, sizeof *ids);
    if (!ids)
        BUILD_TRY(&copy.to, OUT_OF_MEMORY(self->error));
    for (uint32_t i = 0; copy.to.status == MOTLEY_OK && i < info->input_count; i++)
        copy.ids[info->inputs[i]->id] =
            build_input(&copy.to, info->inputs[i]->name, info->inputs[i]->view);
    if (ids && copy.to.status == MOTLEY_OK)
        add(self, &copy, ids);
    free(ids);
    return copy_end(&copy, out_graph);
}

motley_status update_graph(const trainer *self, motley_graph *forward, motley_graph **out_graph) {
    return grow_graph(self, forward, add_step, out_graph);
}

motley_status gradient_graph(const trainer *self, motley_graph *forward, bool move,
                             motley_graph **out_graph) {
    return grow_graph(self, forward, move ? add_movable_gradients : add_gradients_alone, out_graph);
}
