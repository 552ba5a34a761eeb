#include "region.h"

#include "buffers.h"
#include "lower.h"
#include "operators.h"
#include "programs.h"
#include "support/numbering.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct region {
    device *on;
    const motley_region *nodes;
    numbering values;
    PJRT_Buffer *weights[]; /* by place in `values`; NULL for any other value */
} region;

typedef struct binding {
    lowered module;
    program *compiled; /* NULL if every output is empty */
    /* For the run under way: */
    PJRT_Buffer **arguments, **results;
    int64_t *extremes;
} binding;

static motley_status upload_weights(region *self, motley_error *error) {
    uint64_t uploaded = 0;
    for (uint32_t i = 0; i < self->nodes->node_count; i++) {
        const motley_node *node = self->nodes->nodes[i];
        for (uint32_t k = 0; k < node->input_count; k++) {
            const motley_value *input = node->inputs[k];
            if (is_weight(node, k) && !self->weights[place_of(&self->values, input->id)])
                MOTLEY_TRY(weight_acquire(self->on, input,
                                          &self->weights[place_of(&self->values, input->id)],
                                          &uploaded, error));
        }
    }
    if (uploaded)
        device_note(self->on, "uploaded %" PRIu64 " bytes of weights", uploaded);
    return MOTLEY_OK;
}

motley_status region_prepare(device *on, const motley_region *nodes, void **out_prepared,
                             motley_error *error) {
    numbering values;
    if (!numbering_of_values(&values, nodes->nodes, nodes->node_count))
        return OUT_OF_MEMORY(error);
    region *self = calloc(1, sizeof *self + values.length * sizeof *self->weights);
    if (!self) {
        numbering_free(&values);
        return OUT_OF_MEMORY(error);
    }
    self->values = values;
    self->on = on;
    self->nodes = nodes;
    motley_status status = upload_weights(self, error);
    if (status == MOTLEY_OK)
        *out_prepared = self;
    else
        region_release(self);
    return status;
}

void region_release(void *prepared) {
    region *self = prepared;
    for (size_t i = 0; i < self->values.length; i++)
        if (self->weights[i])
            weight_release(self->on, self->nodes->graph->values[self->values.keys[i] - 1]);
    numbering_free(&self->values);
    free(self);
}

static motley_status fill_binding(const region *self, const motley_sizes *sizes, binding *sized,
                                  motley_error *error) {
    lowered *module = &sized->module;
    MOTLEY_TRY(lower_region(self->nodes, sizes->values, self->on->precision, module, error));
    sized->arguments = calloc((size_t)module->parameter_count + 1, sizeof *sized->arguments);
    sized->results = calloc((size_t)module->result_count + 1, sizeof *sized->results);
    sized->extremes = calloc((size_t)module->check_count + 1, 2 * sizeof *sized->extremes);
    if (!sized->arguments || !sized->results || !sized->extremes)
        return OUT_OF_MEMORY(error);
    if (module->result_count || module->check_count)
        MOTLEY_TRY(program_acquire(self->on, module->text, &sized->compiled, error));
    free(module->text);
    module->text = NULL;
    return MOTLEY_OK;
}

motley_status region_bind(void *prepared, const motley_sizes *sizes, void **out_bound,
                          uint64_t *out_scratch_bytes, motley_error *error) {
    binding *sized = calloc(1, sizeof *sized);
    if (!sized)
        return OUT_OF_MEMORY(error);
    *out_scratch_bytes = 0;
    motley_status status = fill_binding(prepared, sizes, sized, error);
    if (status == MOTLEY_OK)
        *out_bound = sized;
    else
        region_unbind(prepared, sized);
    return status;
}

void region_unbind(void *prepared, void *bound) {
    binding *sized = bound;
    if (sized->compiled)
        program_release(((region *)prepared)->on, sized->compiled);
    lowered_free(&sized->module);
    free(sized->arguments);
    free(sized->results);
    free(sized->extremes);
    free(sized);
}

/* Running */

static motley_status check_indices(const device *on, const binding *sized, motley_error *error) {
    const lowered *module = &sized->module;
    motley_view pairs =
        MOTLEY_INIT(motley_view, .dtype = MOTLEY_INT64, .rank = 1,
                    .dims = {2 * (int64_t)module->check_count}, .data = sized->extremes);
    MOTLEY_TRY(buffer_download(on, sized->results[module->result_count], &pairs, error));
    for (int64_t i = 0; i < pairs.dims[0]; i++) {
        const index_check *check = &module->checks[i / 2];
        int64_t index = sized->extremes[i];
        if (index < -check->size || index >= check->size)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "%s \"%s\": index %" PRId64
                               " in \"%s\" is out of range for axis %d, of size %" PRId64,
                               check->node->op, check->node->name, index,
                               check->node->inputs[1]->name, check->axis, check->size);
    }
    return MOTLEY_OK;
}

static motley_status run(const region *self, binding *sized, const motley_work *work,
                         motley_error *error) {
    const lowered *module = &sized->module;
    for (uint32_t i = 0; i < module->parameter_count; i++) {
        uint32_t id = module->parameters[i]->id;
        if (!(sized->arguments[i] = self->weights[place_of(&self->values, id)]))
            MOTLEY_TRY(buffer_upload(self->on, work->values[id], &sized->arguments[i], error));
    }
    MOTLEY_TRY(program_run(self->on, sized->compiled, sized->arguments, module->parameter_count,
                           sized->results, error));
    if (module->check_count)
        MOTLEY_TRY(check_indices(self->on, sized, error));
    for (uint32_t i = 0; i < module->result_count; i++)
        MOTLEY_TRY(buffer_download(self->on, sized->results[i],
                                   work->values[module->results[i]->id], error));
    return MOTLEY_OK;
}

motley_status region_submit(void *prepared, void *bound, const motley_work *work,
                            motley_error *error) {
    const region *self = prepared;
    binding *sized = bound;
    if (!sized->compiled)
        return MOTLEY_OK;
    motley_status status = run(self, sized, work, error);
    for (uint32_t i = 0; i < sized->module.parameter_count; i++) {
        if (!self->weights[place_of(&self->values, sized->module.parameters[i]->id)])
            buffer_free(self->on, sized->arguments[i]);
        sized->arguments[i] = NULL;
    }
    for (uint32_t i = 0; i <= sized->module.result_count; i++) {
        buffer_free(self->on, sized->results[i]);
        sized->results[i] = NULL;
    }
    return status;
}
