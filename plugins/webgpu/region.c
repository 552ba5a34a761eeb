#include "lower/lower.h"
#include "plugins/shared/constants.h"

#include <math.h>
#include <stdlib.h>

static void house(webgpu_region *region, uint32_t position, const motley_value *made) {
    const operation *maker = &region->operations[position];
    if (!made || region_home(region, made)->is_output)
        return;
    if (maker->lower == lower_view) {
        value_home viewed = *region_home(region, maker->input);
        viewed.is_output = false;
        viewed.owner = viewed.owner ? viewed.owner : maker->input;
        *region_home(region, made) = viewed;
        return;
    }
    region->inner_values[region->lifetime_count] = made;
    region->lifetimes[region->lifetime_count++] =
        (motley_lifetime)MOTLEY_INIT(motley_lifetime, .first = position, .last = position);
    region_home(region, made)->lifetime = region->lifetime_count;
}

static void find_homes(webgpu_region *region) {
    for (uint32_t i = 0; i < region->source->output_count; i++)
        region_home(region, region->source->outputs[i])->is_output = true;
    for (uint32_t position = 0; position < region->operation_count; position++) {
        const operation *each = &region->operations[position];
        for (uint32_t i = 0; i < operation_read_count(each); i++) {
            const motley_value *read = operation_read(each, i);
            if (read && region_home(region, read)->lifetime)
                region->lifetimes[region_home(region, read)->lifetime - 1].last = position;
        }
        house(region, position, each->output);
        for (uint32_t i = 1; i < each->node->output_count; i++)
            house(region, position, each->node->outputs[i]);
    }
}

uint64_t table_bytes(const motley_node *batch_norm) {
    return batch_norm ? 2 * motley_view_bytes(batch_norm->inputs[1]->view) : 0;
}

static void fill_table(const motley_node *node, float *pairs) {
    for (int64_t i = 0; i < motley_view_count(node->inputs[1]->view); i++) {
        const affine folded = batch_norm_affine(node, i);
        pairs[2 * i] = (float)folded.factor;
        pairs[2 * i + 1] = (float)folded.shift;
    }
}

/* The core places the model's constants. These are derived from some of them. */
static motley_status upload_table(webgpu_region *region, motley_error *error) {
    webgpu_device *device = region->device;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < region->operation_count; i++) {
        region->operations[i].table_offset = bytes;
        bytes += table_bytes(region->operations[i].batch_norm);
    }
    if (!bytes)
        return MOTLEY_OK;
    MOTLEY_TRY(buffer_take(device, BUFFER_STORAGE, bytes, &region->table, error));
    float *table = malloc(bytes);
    if (!table)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < region->operation_count; i++) {
        const operation *each = &region->operations[i];
        if (each->batch_norm)
            fill_table(each->batch_norm, table + each->table_offset / sizeof *table);
    }
    device->wgpu->QueueWriteBuffer(device->submissions, region->table->handle, 0, table, bytes);
    free(table);
    return device_check(device, error);
}

static motley_status fill_region(webgpu_region *region, motley_error *error) {
    const motley_region *source = region->source;
    size_t results = 1;
    for (uint32_t i = 0; i < source->node_count; i++)
        results += source->nodes[i]->output_count;
    region->operations = calloc(source->node_count + 1, sizeof *region->operations);
    if (numbering_of_values(&region->values, source->nodes, source->node_count))
        region->homes = calloc(region->values.length, sizeof *region->homes);
    region->lifetimes = calloc(results, sizeof *region->lifetimes);
    region->inner_values = calloc(results, sizeof *region->inner_values);
    if (!region->operations || !region->homes || !region->lifetimes || !region->inner_values)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(region_fuse(region, error));
    find_homes(region);
    return upload_table(region, error);
}

motley_status region_prepare(webgpu_device *device, const motley_region *source,
                             webgpu_region **out_region, motley_error *error) {
    MOTLEY_TRY(device_open(device, error));
    webgpu_region *region = malloc(sizeof *region);
    if (!region)
        return OUT_OF_MEMORY(error);
    *region = (webgpu_region){.device = device, .source = source};
    motley_status status = fill_region(region, error);
    if (status == MOTLEY_OK)
        *out_region = region;
    else
        region_release(region);
    return status;
}

void region_release(webgpu_region *region) {
    buffer_give_back(region->device, region->table);
    free(region->operations);
    free(region->homes);
    numbering_free(&region->values);
    free(region->lifetimes);
    free(region->inner_values);
    free(region);
}
