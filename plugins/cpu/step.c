#include "step.h"

#include "plugins/shared/operands.h"

/* Work below this, a few microseconds, costs more to hand over than to do. */
#define GRAIN_COST 32768.0

int64_t step_int(const cpu_step *step, uint32_t input, int64_t index) {
    motley_view view = *step->inputs[input];
    view.data = step->in[input];
    return operand_int(&view, index);
}

double step_real(const cpu_step *step, uint32_t input, int64_t index) {
    motley_view view = *step->inputs[input];
    view.data = step->in[input];
    return operand_float(&view, index);
}

motley_status step_late_output(const cpu_step *step, uint32_t index, motley_view shape,
                               void **out_data, motley_error *error) {
    const motley_value *value = motley_node_output(step->node, index);
    *out_data = NULL;
    if (!value)
        return MOTLEY_OK;
    motley_view dense = MOTLEY_INIT(motley_view, .dtype = value->view->dtype, .rank = shape.rank);
    memcpy(dense.dims, shape.dims, sizeof dense.dims);
    return step->device->host->late_output(step->work, value, &dense, out_data, error);
}

motley_status step_axis(const cpu_step *step, int64_t absent, int32_t *out_axis,
                        motley_error *error) {
    return onnx_axis(motley_node_int(step->node, "axis", absent), step->inputs[0]->rank, out_axis,
                     error);
}

void arrange_as_input(const cpu_step *step, arrangement *wanted) {
    wanted->in_order = wanted->out_order = order_of(step->inputs[0]);
    wanted->ordered_inputs = 1;
}

void arrange_image(const cpu_step *step, arrangement *wanted) {
    wanted->in_order = wanted->out_order = order_channels_last(step->inputs[0]->rank);
    wanted->ordered_inputs = 1;
}

void step_count_bytes(cpu_step *step, int64_t weights) {
    step->bytes = (double)weights * sizeof(float);
    for (uint32_t i = 0; i < step->input_count + step->output_count; i++)
        step->bytes += step->inputs[i] ? (double)motley_view_bytes(step->inputs[i]) : 0;
}

/* Sizes stop at INT64_MAX, which no binding accepts. */
static int64_t aligned_bytes(int64_t count, int64_t size) {
    const int64_t bytes = size_product(count, size);
    if (bytes < 0 || bytes > INT64_MAX - 63)
        return INT64_MAX;
    return (bytes + 63) / 64 * 64;
}

uint64_t step_reserve(cpu_step *step, int64_t count, int64_t size) {
    uint64_t offset = step->scratch_bytes;
    uint64_t end = offset + (uint64_t)aligned_bytes(count, size);
    step->scratch_bytes = end < INT64_MAX ? end : INT64_MAX;
    return offset;
}

thread_scratch step_reserve_each(cpu_step *step, int64_t count, int64_t size) {
    int64_t stride = aligned_bytes(count, size);
    return (thread_scratch){step_reserve(step, step->threads, stride), (uint64_t)stride};
}

void step_parallel(const cpu_step *step, int64_t count, double cost, motley_loop_body body,
                   const void *context) {
    if (count <= 0)
        return;
    if (step->threads == 1 || count == 1 || (double)count * cost < 2 * GRAIN_COST) {
        body((void *)context, 0, count, 0);
        return;
    }
    int64_t grain = cost < GRAIN_COST ? (int64_t)(GRAIN_COST / cost) : 1;
    step->device->host->parallel_for(step->team, count, grain, body, (void *)context);
}
