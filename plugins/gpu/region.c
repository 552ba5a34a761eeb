/* What can be known of a region before it has sizes. */
#include "operators.h"

#include <stdlib.h>

static uint32_t *unit_of(const gpu_region *region, const motley_node *node) {
    return &region->unit_of[place_of(&region->nodes, node->id)];
}

static bool has_own_unit(const gpu_region *region, const motley_node *node) {
    const uint32_t unit = *unit_of(region, node);
    return unit != MOTLEY_NONE && region->units[unit].row;
}

static void join_pattern(gpu_region *region, const motley_node *anchor) {
    pattern found;
    if (!pattern_find(anchor, &found) || !is_real(found.input->view->dtype))
        return;
    for (uint32_t i = 0; i < found.node_count; i++)
        if (!has_own_unit(region, found.nodes[i]))
            return;
    const motley_node *last = found.output->producer;
    const uint32_t joined = *unit_of(region, last);
    for (uint32_t i = 0; i < found.node_count; i++) {
        uint32_t *unit = unit_of(region, found.nodes[i]);
        region->units[*unit] = (region_unit){0};
        *unit = joined;
    }
    region->units[joined] = (region_unit){.node = last, .spelled = found};
}

static void number_values(gpu_region *region) {
    const motley_region *shown = region->shown;
    for (uint32_t i = 0; i < shown->output_count; i++)
        *region_slot(region, shown->outputs[i]) = region->slot_count++;
    for (uint32_t i = 0; i < shown->node_count; i++) {
        for (uint32_t k = 0; k < shown->nodes[i]->output_count; k++) {
            const motley_value *output = shown->nodes[i]->outputs[k];
            if (output && *region_slot(region, output) == MOTLEY_NONE)
                *region_slot(region, output) = region->slot_count++;
        }
    }
}

static uint32_t *table_of_none(const numbering *places) {
    const size_t bytes = places->length * sizeof(uint32_t);
    uint32_t *table = malloc(bytes);
    return table ? memset(table, 0xff, bytes) : NULL;
}

motley_status gpu_prepare(gpu_device *device, const motley_region *shown, gpu_region **out_region,
                          motley_error *error) {
    MOTLEY_TRY(device_compile(device, error));
    gpu_region *region = malloc(sizeof *region);
    if (!region)
        return OUT_OF_MEMORY(error);
    *region = (gpu_region){
        .device = device, .shown = shown, .units = calloc(shown->node_count, sizeof(region_unit))};
    if (numbering_of_nodes(&region->nodes, shown->nodes, shown->node_count))
        region->unit_of = table_of_none(&region->nodes);
    if (numbering_of_values(&region->values, shown->nodes, shown->node_count))
        region->slot_of = table_of_none(&region->values);
    if (!region->units || !region->unit_of || !region->slot_of) {
        gpu_release(region);
        return OUT_OF_MEMORY(error);
    }
    for (uint32_t i = 0; i < shown->node_count; i++) {
        const motley_node *node = shown->nodes[i];
        region->units[i] = (region_unit){.node = node, .row = operator_find(node)};
        *unit_of(region, node) = i;
    }
    for (uint32_t i = 0; i < shown->node_count; i++)
        join_pattern(region, shown->nodes[i]);
    number_values(region);
    *out_region = region;
    return MOTLEY_OK;
}

void gpu_release(gpu_region *region) {
    free(region->units);
    free(region->unit_of);
    free(region->slot_of);
    numbering_free(&region->nodes);
    numbering_free(&region->values);
    free(region);
}

const region_unit *region_sole_reader(const gpu_region *region, const motley_value *value) {
    if (!value->reader_count || *region_slot(region, value) < region->shown->output_count)
        return NULL;
    const uint32_t unit = *unit_of(region, value->readers[0]);
    for (uint32_t i = 1; i < value->reader_count; i++)
        if (*unit_of(region, value->readers[i]) != unit)
            return NULL;
    return unit == MOTLEY_NONE ? NULL : &region->units[unit];
}
