#include "region.h"

#include "scan.h"
#include "weights.h"

#include <stdlib.h>

static value_use *use_of(region *prepared, const motley_value *value) {
    uint32_t *number = &prepared->use_numbers[place_of(&prepared->values, value->id)];
    if (!*number) {
        prepared->uses[prepared->use_count] = (value_use){.value = value};
        *number = ++prepared->use_count;
    }
    return &prepared->uses[*number - 1];
}

static motley_status add_operation(void *context, const finding *found, motley_error *error) {
    region *prepared = context;
    if (!found->op)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "onednn cannot run %s: %s",
                           found->nodes[0]->op, found->reason);
    for (uint32_t i = 0; i < found->op->input_count; i++) {
        const motley_value *input = operation_input(found->op, i);
        if (!input)
            continue;
        value_use *use = use_of(prepared, input);
        use->reads++;
        use->reader = prepared->operation_count;
    }
    use_of(prepared, found->op->output)->is_made = true;
    prepared->operations[prepared->operation_count++] = *found->op;
    return MOTLEY_OK;
}

static motley_status fill(region *prepared, const motley_region *nodes, motley_error *error) {
    size_t most_operations = (size_t)nodes->node_count + 1;
    size_t most_values = 1;
    for (uint32_t i = 0; i < nodes->node_count; i++)
        most_values += (size_t)nodes->nodes[i]->input_count + 1;
    prepared->operations = calloc(most_operations, sizeof *prepared->operations);
    prepared->packs = calloc(most_operations, sizeof *prepared->packs);
    prepared->uses = calloc(most_values, sizeof *prepared->uses);
    if (numbering_of_values(&prepared->values, nodes->nodes, nodes->node_count))
        prepared->use_numbers = calloc(prepared->values.length, sizeof *prepared->use_numbers);
    if (!prepared->operations || !prepared->packs || !prepared->uses || !prepared->use_numbers)
        return OUT_OF_MEMORY(error);

    MOTLEY_TRY(scan_nodes(nodes->nodes, nodes->node_count, add_operation, prepared, error));
    for (uint32_t i = 0; i < nodes->output_count; i++)
        use_of(prepared, nodes->outputs[i])->is_output = true;
    return MOTLEY_OK;
}

motley_status region_create(const device *owner, const motley_region *nodes, region **out_region,
                            motley_error *error) {
    region *prepared = malloc(sizeof *prepared);
    if (!prepared)
        return OUT_OF_MEMORY(error);
    *prepared = (region){.owner = owner, .lock = PTHREAD_MUTEX_INITIALIZER};
    motley_status status = fill(prepared, nodes, error);
    if (status == MOTLEY_OK)
        *out_region = prepared;
    else
        region_destroy(prepared);
    return status;
}

void region_destroy(region *prepared) {
    for (uint32_t i = 0; i < prepared->operation_count; i++)
        weights_release(prepared->owner, prepared->packs[i]);
    pthread_mutex_destroy(&prepared->lock);
    free(prepared->operations);
    free(prepared->packs);
    free(prepared->uses);
    free(prepared->use_numbers);
    numbering_free(&prepared->values);
    free(prepared);
}

const operation *region_only_reader(const region *prepared, const motley_value *value) {
    const value_use *use = &prepared->uses[region_use_index(prepared, value)];
    return use->reads == 1 && !use->is_output ? &prepared->operations[use->reader] : NULL;
}
