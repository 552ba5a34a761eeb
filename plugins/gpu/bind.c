/* Goes through a region's units at real sizes. */
#include "chain.h"
#include "operators.h"

#include <stdlib.h>

static motley_status check_sizes(const builder *self, const motley_value *const *values,
                                 uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (values[i] && self->views[values[i]->id])
            MOTLEY_TRY(operator_check_size(values[i], self->views[values[i]->id], self->error));
    return MOTLEY_OK;
}

static bool makes_nothing(const builder *self) {
    for (uint32_t i = 0; i < self->node->output_count; i++)
        if (self->node->outputs[i] && motley_view_count(self->views[self->node->outputs[i]->id]))
            return false;
    return true;
}

static motley_status lower_unit(builder *self) {
    const region_unit *unit = self->unit;
    if (makes_nothing(self)) {
        for (uint32_t i = 0; i < self->node->output_count; i++)
            (void)builder_output(self, i);
    } else if (unit->row) {
        MOTLEY_TRY(unit->row->lower(self));
    } else if (unit->spelled.kind == PATTERN_LAYER_NORMALIZATION) {
        MOTLEY_TRY(lower_spelled_layer_norm(self));
    } else {
        MOTLEY_TRY(lower_elementwise(self));
    }
    return self->status;
}

static motley_status build(builder *self, uint64_t *out_scratch_bytes) {
    const motley_region *shown = self->region->shown;
    for (uint32_t i = 0; i < shown->node_count; i++) {
        const motley_node *node = shown->nodes[i];
        MOTLEY_TRY(check_sizes(self, node->inputs, node->input_count));
        MOTLEY_TRY(check_sizes(self, node->outputs, node->output_count));
    }
    for (uint32_t i = 0; i < shown->node_count; i++) {
        self->unit = &self->region->units[i];
        self->node = self->unit->node;
        if (self->node && !self->is_fused[i])
            MOTLEY_TRY(error_at_node(self->error, lower_unit(self), self->node));
    }
    return builder_finish(self, out_scratch_bytes);
}

motley_status gpu_bind(const gpu_region *region, const motley_sizes *sizes,
                       gpu_program **out_program, uint64_t *out_scratch_bytes,
                       motley_error *error) {
    gpu_program *program = calloc(1, sizeof *program);
    if (!program)
        return OUT_OF_MEMORY(error);
    program->device = region->device;
    builder self = {.region = region,
                    .views = sizes->values,
                    .program = program,
                    .error = error,
                    .is_fused = calloc(region->shown->node_count, sizeof(bool)),
                    .made = calloc((size_t)region->slot_count + 1, sizeof(tensor))};
    motley_status status =
        self.is_fused && self.made ? build(&self, out_scratch_bytes) : OUT_OF_MEMORY(error);
    free(self.is_fused);
    free(self.made);
    free(self.blocks);
    free(self.tables);
    if (status == MOTLEY_OK)
        *out_program = program;
    else
        gpu_unbind(program);
    return status;
}
