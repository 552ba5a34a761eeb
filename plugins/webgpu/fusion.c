/* Turns a region's nodes into operations. Each stands where the last of its nodes stood, so all
 * that it reads is made before it. */
#include "lower/lower.h"
#include "plugins/shared/patterns.h"

#include <stdlib.h>

typedef struct value_use {
    uint32_t count;  /* being an output of the region counts too */
    operation *last; /* that reads it */
} value_use;

enum { FUSED_READS = 4 };

uint32_t operation_read_count(const operation *reader) {
    return FUSED_READS + (reader->is_spelled ? 0 : reader->node->input_count - 1);
}

const motley_value *operation_read(const operation *reader, uint32_t index) {
    const motley_value *fused[FUSED_READS] = {reader->input, reader->scale, reader->bias,
                                              reader->addend};
    return index < FUSED_READS ? fused[index] : reader->node->inputs[index - FUSED_READS + 1];
}

static operation operation_of_node(const motley_node *node) {
    const operator_rule *rule = operator_find(node);
    operation made = {.lower = rule->lower,
                      .variant = rule->variant,
                      .node = node,
                      .input = node->inputs[0],
                      .output = node->outputs[0],
                      .activation = rule->activation};
    (void)activation_parameters(node, made.parameters);
    if (strcmp(motley_node_text(node, "approximate", "none"), "tanh") == 0)
        made.activation = GELU_TANH;
    if (made.lower == lower_batch_norm)
        made.batch_norm = node;
    if (made.lower == lower_layer_norm) {
        made.scale = node->inputs[1];
        made.bias = motley_node_input(node, 2);
        made.axis = motley_node_int(node, "axis", -1);
        made.epsilon = (float)motley_node_float(node, "epsilon", 1e-5);
    }
    return made;
}

static operation operation_of_pattern(const pattern *found) {
    static const activation functions[] = {[PATTERN_GELU] = GELU,
                                           [PATTERN_GELU_TANH] = GELU_TANH,
                                           [PATTERN_SILU] = SILU,
                                           [PATTERN_HARD_SWISH] = HARD_SWISH,
                                           [PATTERN_LAYER_NORMALIZATION] = IDENTITY};
    operation made = {.lower = lower_map,
                      .node = found->output->producer,
                      .is_spelled = true,
                      .input = found->input,
                      .output = found->output,
                      .activation = functions[found->kind]};
    if (found->kind == PATTERN_LAYER_NORMALIZATION) {
        made.lower = lower_layer_norm;
        made.scale = found->scale;
        made.bias = found->bias;
        made.axis = found->axis;
        made.epsilon = (float)found->epsilon;
    }
    return made;
}

/* `of_node` has, by place, the operation of each node that is here and in no pattern yet. */
static void take_pattern(const pattern *found, const numbering *nodes, operation **of_node) {
    for (uint32_t i = 0; i < found->node_count; i++)
        if (!of_node[place_of(nodes, found->nodes[i]->id)])
            return;
    operation *place = of_node[place_of(nodes, found->output->producer->id)];
    for (uint32_t i = 0; i < found->node_count; i++) {
        of_node[place_of(nodes, found->nodes[i]->id)]->lower = NULL;
        of_node[place_of(nodes, found->nodes[i]->id)] = NULL;
    }
    *place = operation_of_pattern(found);
}

static bool is_product(const operation *first) {
    return first->lower == lower_conv || first->lower == lower_gemm || first->lower == lower_matmul;
}

/* The other operand, if `next` adds one to the result of `first` and keeps its shape. */
static const motley_value *added_to(const operation *first, const operation *next) {
    if (next->lower != lower_map || next->variant != ADD || next->node->input_count != 2 ||
        !motley_view_same_shape(first->output->view, next->output->view))
        return NULL;
    return next->node->inputs[next->node->inputs[0] == first->output];
}

static bool can_be_bias(const operation *first, const motley_value *added) {
    const motley_view *result = first->output->view;
    return first->lower == lower_matmul && !first->bias && result->rank > 0 &&
           first->node->inputs[1]->view->rank > 1 &&
           spans_trailing_axes(added->view, result, result->rank - 1);
}

/* Makes `first` do the work of `next` too, which alone reads its result. */
static bool absorb(operation *first, const operation *next) {
    bool is_map = first->lower == lower_map || first->lower == lower_batch_norm;
    if (first->activation != IDENTITY || !(is_product(first) || is_map))
        return false;
    if (next->lower == lower_map && next->variant == PLAIN) {
        first->activation = next->activation;
        memcpy(first->parameters, next->parameters, sizeof first->parameters);
        return true;
    }
    if (is_map || first->addend)
        return false;
    if (next->lower == lower_batch_norm && first->lower == lower_conv && !first->batch_norm) {
        first->batch_norm = next->node;
        return true;
    }
    const motley_value *added = added_to(first, next);
    if (added && can_be_bias(first, added))
        first->bias = added;
    else if (added && motley_view_same_shape(added->view, first->output->view))
        first->addend = added;
    else
        return false;
    return true;
}

static void count_uses(const webgpu_region *region, value_use *uses) {
    const motley_region *source = region->source;
    for (uint32_t i = 0; i < source->output_count; i++)
        uses[place_of(&region->values, source->outputs[i]->id)].count++;
    for (uint32_t i = 0; i < source->node_count; i++) {
        operation *reader = &region->operations[i];
        for (uint32_t k = 0; reader->lower && k < operation_read_count(reader); k++) {
            const motley_value *value = operation_read(reader, k);
            value_use *use = value ? &uses[place_of(&region->values, value->id)] : NULL;
            if (use)
                *use = (value_use){use->count + 1, reader};
        }
    }
}

static void join_chains(webgpu_region *region, const value_use *uses) {
    for (uint32_t i = 0; i < region->source->node_count; i++) {
        operation first = region->operations[i];
        if (!first.lower)
            continue;
        value_use use = uses[place_of(&region->values, first.output->id)];
        if (use.count == 1 && use.last && absorb(&first, use.last)) {
            first.output = use.last->output;
            *use.last = first;
        } else {
            region->operations[region->operation_count++] = first;
        }
    }
}

motley_status region_fuse(webgpu_region *region, motley_error *error) {
    const motley_region *source = region->source;
    numbering nodes;
    operation **of_node = numbering_of_nodes(&nodes, source->nodes, source->node_count)
                              ? calloc(nodes.length, sizeof *of_node)
                              : NULL;
    value_use *uses = calloc(region->values.length, sizeof *uses);
    bool has_room = of_node && uses;
    if (has_room) {
        for (uint32_t i = 0; i < source->node_count; i++) {
            region->operations[i] = operation_of_node(source->nodes[i]);
            of_node[place_of(&nodes, source->nodes[i]->id)] = &region->operations[i];
        }
        pattern found;
        for (uint32_t i = 0; i < source->node_count; i++)
            if (pattern_find(source->nodes[i], &found))
                take_pattern(&found, &nodes, of_node);
        count_uses(region, uses);
        join_chains(region, uses);
    }
    numbering_free(&nodes);
    free(of_node);
    free(uses);
    return has_room ? MOTLEY_OK : OUT_OF_MEMORY(error);
}
