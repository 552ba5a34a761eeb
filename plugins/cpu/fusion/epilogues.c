#include "fusion.h"

#include "plugins/cpu/epilogue.h"
#include "plugins/cpu/packed/kernels.h"

#include <math.h>
#include <stdlib.h>

/* More channels than any layer has are not worth their memory. */
#define MAX_CHANNELS (1 << 20)

/* A larger scale might overflow a weight, though the result itself would fit. */
#define MAX_SCALE 1e9F

/* A step that might be fused. */
typedef struct follower {
    region_step *step;
    const region_value *value; /* what it reads of the head */
    int32_t channel_axis;
    int64_t channels; /* 0 if they are not known */
} follower;

static follower find_follower(const region_step *head) {
    const region_value *value = step_result(head);
    const motley_view *view = value->value->view;
    const bool convolves = strcmp(head->node->op, "Conv") == 0;
    follower next = {only_reader(value), value, convolves ? 1 : view->rank - 1, 0};
    if (next.step && (!step_is_float32(next.step) || next.step->output_count != 1 ||
                      view->rank < 0 || step_result(next.step)->value->view->rank != view->rank))
        next.step = NULL;
    /* The last axis of a product with a vector is its rows. */
    if (view->rank > 0 && head->node->inputs[1]->view->rank > 1 &&
        view->dims[next.channel_axis] <= MAX_CHANNELS)
        next.channels = greatest(view->dims[next.channel_axis], 0);
    return next;
}

static bool read_batch_norm(const follower *next, int64_t channel, affine_map *out_map) {
    const affine folded = batch_norm_affine(next->step->node, channel);
    out_map->scale = folded.factor;
    out_map->shift = folded.shift;
    return true;
}

static bool is_fixed_batch_norm(const follower *next) {
    const motley_node *node = next->step->node;
    if (next->step->kernel != &batch_norm_kernel || next->channel_axis != 1 ||
        motley_node_int(node, "training_mode", 0) || !motley_node_int(node, "spatial", 1))
        return false;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (!constant_floats(node->inputs[i]) ||
            motley_view_count(node->inputs[i]->view) != next->channels)
            return false;
    return true;
}

/* A number, or an element of a constant that varies by channel only. */
static bool read_operand(const follower *next, const chain_term *term, int64_t channel,
                         double *out_operand) {
    *out_operand = term->number;
    if (term->kind != TERM_INPUT)
        return term->kind == TERM_NUMBER;
    const motley_value *other = next->step->ports[term->index].value->value;
    const int32_t axis = next->channel_axis - (next->value->value->view->rank - other->view->rank);
    if (!constant_floats(other) || axis < 0 || motley_view_count(other->view) != next->channels ||
        other->view->dims[axis] != next->channels)
        return false;
    *out_operand = constant_floats(other)[channel];
    return true;
}

static bool read_arithmetic(const follower *next, int64_t channel, affine_map *out_map) {
    const chain_link *link = only_link(next->step);
    if (!link)
        return false;
    const chain_term *first = &link->terms[0];
    const bool leads =
        first->kind == TERM_INPUT && next->step->ports[first->index].value == next->value;
    double operand = 0;
    if (!read_operand(next, &link->terms[leads], channel, &operand))
        return false;
    if (link->binary == BINARY_ADD || (link->binary == BINARY_SUB && leads))
        *out_map =
            (affine_map){.scale = 1, .shift = link->binary == BINARY_ADD ? operand : -operand};
    else if (link->binary == BINARY_MUL || (link->binary == BINARY_DIV && leads))
        *out_map = (affine_map){.scale = link->binary == BINARY_MUL ? operand : 1 / operand};
    else
        return false;
    return true;
}

/* Follows the epilogue's scales and shifts with the follower's, into `terms`. */
static bool compose(const follower *next, const cpu_epilogue *epilogue, float *terms) {
    const bool normalizes = is_fixed_batch_norm(next);
    for (int64_t channel = 0; channel < next->channels; channel++) {
        affine_map map = epilogue_channel_map(epilogue, channel), own;
        if (!(normalizes ? read_batch_norm : read_arithmetic)(next, channel, &own))
            return false;
        terms[channel] = (float)(map.scale * own.scale);
        terms[next->channels + channel] = (float)(map.shift * own.scale + own.shift);
        if (!(fabsf(terms[channel]) <= MAX_SCALE) || !isfinite(terms[next->channels + channel]))
            return false;
    }
    return next->channels > 0;
}

/* These three return false if the follower does not fit, or if there is no memory for it. */
static bool absorb_affine(region_step *head, const follower *next) {
    cpu_epilogue *grown = calloc(1, sizeof *grown + 2 * (size_t)next->channels * sizeof(float));
    if (!grown || !compose(next, head->epilogue, grown->terms)) {
        free(grown);
        return false;
    }
    grown->channels = next->channels;
    for (int64_t channel = 0; channel < next->channels; channel++) {
        grown->scales |= grown->terms[channel] != 1;
        grown->shifts |= grown->terms[next->channels + channel] != 0;
    }
    free(head->epilogue);
    head->epilogue = grown;
    return true;
}

static bool absorb_activation(region_step *head, const chain_link *link) {
    if (!head->epilogue && !(head->epilogue = calloc(1, sizeof *head->epilogue)))
        return false;
    head->epilogue->activates = true;
    head->epilogue->activation =
        link->unary.op == UNARY_RELU ? (unary_call){UNARY_CLIP, 0, INFINITY} : link->unary;
    return true;
}

static bool absorb_addend(const region_step *head, const follower *next, region_value **inputs) {
    const chain_link *link = only_link(next->step);
    if (!head->kernel->adds || !link || next->step->input_count != 2 || link->binary != BINARY_ADD)
        return false;
    region_value *other = next->step->ports[next->step->ports[0].value == next->value].value;
    if (!motley_view_same_shape(other->value->view, next->value->value->view))
        return false;
    inputs[PACKED_ADDEND] = other;
    return true;
}

static bool absorb(region_step *head, const follower *next, region_value **inputs) {
    const chain_link *link = only_link(next->step);
    if (head->epilogue && head->epilogue->activates)
        return false;
    if (link && link->terms[1].kind == TERM_NONE)
        return absorb_activation(head, link);
    if (head->kernel->adds && inputs[PACKED_ADDEND])
        return false;
    return absorb_affine(head, next) || absorb_addend(head, next, inputs);
}

bool fuse_epilogue(cpu_region *region, region_step *head) {
    if (!head->kernel->fuses)
        return true;
    const cpu_kernel *packed =
        head->kernel->adds ? NULL : packed_kernel_for(region->device, head->node);
    if (packed && head->kernel != packed) {
        head->kernel = packed;
        region_value *ports[] = {head->ports[0].value, NULL, head->ports[1].value,
                                 head->input_count > 2 ? head->ports[2].value : NULL};
        step_connect(head, ports, weights_vary(head->node) ? VARYING_INPUTS : PACKED_INPUTS,
                     step_result(head));
    }
    region_value *inputs[MAX_FUSED_INPUTS] = {0};
    for (uint32_t i = 0; i < head->input_count; i++)
        inputs[i] = head->ports[i].value;
    /* The head moves down to the follower's place, where the pass meets it again. */
    const follower next = find_follower(head);
    if (next.step && absorb(head, &next, inputs)) {
        region_value *result = step_result(next.step);
        step_drop(next.step);
        step_connect(head, inputs, head->input_count, result);
        step_move(head, next.step);
    }
    return true;
}
