#include "region.h"

#include "convert.h"
#include "fusion/fusion.h"

#include <stdlib.h>

/* The value's slot, or the free one where it would go. A slot counts the values from 1. */
static uint32_t *find_slot(const cpu_region *region, const motley_value *value) {
    uint32_t slot = value->id * 2654435761U & region->slot_mask;
    while (region->slots[slot] && region->values[region->slots[slot] - 1].value != value)
        slot = (slot + 1) & region->slot_mask;
    return &region->slots[slot];
}

region_value *region_find(const cpu_region *region, const motley_value *value) {
    const uint32_t number = value ? *find_slot(region, value) : 0;
    return number ? &region->values[number - 1] : NULL;
}

static region_value *add_value(cpu_region *region, const motley_value *value) {
    uint32_t *slot = value ? find_slot(region, value) : NULL;
    if (slot && !*slot) {
        region->values[region->value_count].value = value;
        *slot = ++region->value_count;
    }
    return region_find(region, value);
}

static const loop_table *choose_loops(const cpu_device *device, const region_step *step) {
    if (!step->kernel->computed_inputs && !step->kernel->computed_outputs)
        return NULL;
    motley_dtype dtype = step->kernel->arithmetic
                             ? step->kernel->arithmetic(step->node, step->variant)
                             : dtype_widened(step->node->inputs[0]->view->dtype);
    const loop_table *tables[] = {device->float32, &int64_loops, &bool_loops, &float64_loops,
                                  &uint64_loops};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (tables[i]->dtype == dtype)
            return tables[i];
    return NULL;
}

static uint32_t port_room(const motley_node *node) {
    return (uint32_t)greatest((int64_t)node->input_count + node->output_count, MAX_FUSED_PORTS);
}

static motley_status add_step(cpu_region *region, const motley_node *node, motley_error *error) {
    const cpu_operator *found = operator_find(node);
    if (!found)
        return operator_check(found, node, error);
    region_step *step = &region->steps[region->step_count++];
    *step = (region_step){.node = node,
                          .kernel = kernel_for(node, found),
                          .variant = found->variant,
                          .input_count = node->input_count,
                          .output_count = node->output_count,
                          .ports = &region->ports[region->port_count]};
    region->port_count += port_room(node);
    step->loops = choose_loops(region->device, step);
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const bool is_input = i < node->input_count;
        const uint32_t index = is_input ? i : i - node->input_count;
        const motley_value *value = (is_input ? node->inputs : node->outputs)[index];
        if (!is_input && (node->flags & MOTLEY_NODE_LATE)) {
            add_value(region, value);
            continue;
        }
        const bool computed = ports_hold(
            is_input ? step->kernel->computed_inputs : step->kernel->computed_outputs, index);
        step->ports[i].value = add_value(region, value);
        step->ports[i].converted =
            value && computed && step->loops && value->view->dtype != step->loops->dtype;
    }
    return MOTLEY_OK;
}

/* One block, with room for the case in which no two ports share a value. */
static cpu_region *allocate_region(const cpu_device *device, const motley_region *source) {
    size_t ports = 0, values = 0, slots = 2;
    for (uint32_t i = 0; i < source->node_count; i++) {
        ports += port_room(source->nodes[i]);
        values += (size_t)source->nodes[i]->input_count + source->nodes[i]->output_count;
    }
    while (slots < 2 * values)
        slots *= 2;
    cpu_region *region = calloc(1, sizeof *region + source->node_count * sizeof(region_step) +
                                       ports * sizeof(region_port) + values * sizeof(region_value) +
                                       slots * sizeof(uint32_t));
    if (!region)
        return NULL;
    region->device = device;
    store_init(&region->store, device->host);
    region->slot_mask = (uint32_t)(slots - 1);
    region->steps = (region_step *)(region + 1);
    region->ports = (region_port *)(region->steps + source->node_count);
    region->values = (region_value *)(region->ports + ports);
    region->slots = (uint32_t *)(region->values + values);
    return region;
}

motley_status region_draft(const cpu_device *device, const motley_region *source,
                           cpu_region **out_region, motley_error *error) {
    cpu_region *region = *out_region = allocate_region(device, source);
    if (!region)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < source->node_count; i++)
        MOTLEY_TRY(add_step(region, source->nodes[i], error));
    for (uint32_t i = 0; i < source->output_count; i++)
        region_find(region, source->outputs[i])->is_output = true;
    return device->fuses ? fuse_region(region, error) : MOTLEY_OK;
}

static motley_status convert_constant(const motley_host *host, const loop_table *loops,
                                      region_port *port, motley_error *error) {
    const motley_value *value = port->value->value;
    const motley_view *view = value->view;
    if (!(value->flags & MOTLEY_VALUE_CONSTANT) || !view->data || !motley_view_count(view))
        return MOTLEY_OK;
    port->constant = host->allocate(host, (uint64_t)(motley_view_count(view) * loops->size));
    if (!port->constant)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory for \"%s\" as %s", value->name,
                           motley_dtype_name(loops->dtype));
    convert(port->constant, loops->dtype, view->data, view->dtype, motley_view_count(view));
    port->converted = false;
    return MOTLEY_OK;
}

static motley_status prepare_step(cpu_region *region, region_step *step, motley_team *team,
                                  motley_error *error) {
    const cpu_device *device = region->device;
    for (uint32_t i = 0; i < step->input_count; i++)
        if (step->ports[i].converted)
            MOTLEY_TRY(convert_constant(device->host, step->loops, &step->ports[i], error));
    if (!step->kernel->prepare)
        return MOTLEY_OK;
    cpu_step shown = {.device = device,
                      .node = step->node,
                      .threads = team->threads,
                      .loops = step->loops,
                      .epilogue = step->epilogue,
                      .store = &region->store,
                      .team = team};
    motley_status status = step->kernel->prepare(&shown, error);
    step->prepared = shown.prepared;
    return error_at_node(error, status, step->node);
}

motley_status region_prepare(void *instance, uint32_t index, const motley_region *source,
                             motley_team *team, void **out_prepared, motley_error *error) {
    cpu_region *region = NULL;
    (void)index;
    motley_status status = region_draft(instance, source, &region, error);
    for (uint32_t i = 0; status == MOTLEY_OK && i < region->step_count; i++)
        if (region->steps[i].kernel && region->steps[i].kernel->prepare &&
            motley_node_input(region->steps[i].node, 1))
            region->store.expected += motley_view_bytes(region->steps[i].node->inputs[1]->view);
    for (uint32_t i = 0; status == MOTLEY_OK && i < region->step_count; i++)
        if (region->steps[i].kernel)
            status = prepare_step(region, &region->steps[i], team, error);
    if (status == MOTLEY_OK && region->device->fuses)
        status = fuse_prepared(region, error);
    if (status == MOTLEY_OK)
        *out_prepared = region;
    else
        region_release(region);
    return status;
}

void step_release(region_step *step) {
    for (uint32_t i = 0; i < step->part_count; i++)
        step_release((region_step *)step->prepared + i);
    step->part_count = 0;
    free(step->prepared);
    free(step->epilogue);
    step->kernel = NULL;
    step->prepared = step->epilogue = NULL;
}

void region_release(void *prepared) {
    cpu_region *region = prepared;
    if (!region)
        return;
    const motley_host *host = region->device->host;
    for (uint32_t i = 0; i < region->step_count; i++)
        step_release(&region->steps[i]);
    for (uint32_t i = 0; i < region->port_count; i++)
        if (region->ports[i].constant)
            host->free(host, region->ports[i].constant);
    store_free(&region->store);
    free(region);
}
