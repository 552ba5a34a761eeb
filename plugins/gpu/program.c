/* Runs a program, and explains its faults. */
#include "program.h"

#include <inttypes.h>
#include <stdlib.h>

static gpu_buffer locate(const gpu_program *program, const motley_work *work, place where) {
    const uint64_t offset = (uint64_t)where.offset;
    switch (where.kind) {
    case PLACE_VALUE:
        return (gpu_buffer){work->values[where.index]->data,
                            work->values[where.index]->offset + offset};
    case PLACE_SCRATCH:
        return (gpu_buffer){work->scratch, work->scratch_offset + offset};
    case PLACE_TABLES:
        return (gpu_buffer){program->tables, offset};
    default:
        return (gpu_buffer){0};
    }
}

static motley_status enqueue_step(const gpu_program *program, const program_step *step,
                                  const motley_work *work, void *queue, motley_error *error) {
    const gpu_device_options *options = &program->device->options;
    gpu_buffer ports[GPU_PORTS];
    for (uint32_t i = 0; i < GPU_PORTS; i++)
        ports[i] = locate(program, work, step->ports[i]);
    if (step->is_call) {
        const gpu_operands operands = {ports[CALL_A],      ports[CALL_B],
                                       ports[CALL_BIAS],   ports[CALL_ADDEND],
                                       ports[CALL_OUTPUT], ports[CALL_WORKSPACE]};
        return options->backend->call(options->context, queue, step->plan, &operands, error);
    }
    kernel_arguments arguments;
    gpu_launch launch = {.kernel = program->device->kernels[step->kernel],
                         .groups = step->groups,
                         .arguments = &arguments,
                         .argument_bytes = step->argument_bytes};
    memcpy(&arguments, &step->arguments, step->argument_bytes);
    for (uint32_t i = 0; i < GPU_PORTS; i++) {
        launch.handles[i] = ports[i].handle;
        arguments.head.offsets[i] = ports[i].offset;
    }
    return options->backend->launch(options->context, queue, &launch, error);
}

motley_status gpu_enqueue(const gpu_program *program, const motley_work *work, void *queue,
                          motley_error *error) {
    for (uint32_t i = 0; i < program->step_count; i++) {
        const program_step *step = &program->steps[i];
        MOTLEY_TRY(
            error_at_node(error, enqueue_step(program, step, work, queue, error), step->node));
    }
    return MOTLEY_OK;
}

bool gpu_fault_place(const gpu_program *program, const motley_work *work, gpu_buffer *out_place) {
    *out_place = locate(program, work, program->fault);
    return program->fault.kind != PLACE_NONE;
}

static motley_status explain(const program_step *step, const gpu_fault *fault,
                             motley_error *error) {
    const motley_node *node = step->node;
    if (step->kernel == KERNEL_MAP_INTEGERS)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "integer division by zero: \"%s\" holds a 0",
                           node->inputs[strcmp(node->op, "Pow") != 0]->name);
    if (step->kernel == KERNEL_SCAN)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "axis %" PRId64 " is out of range", fault->value);
    index_arguments arguments;
    memcpy(&arguments, &step->arguments, sizeof arguments);
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "index %" PRId64 " in \"%s\" is out of range for axis %u, of size %u",
                       fault->value, node->inputs[1]->name, fault->axis,
                       arguments.dims[(fault->axis - arguments.axis) % MAX_RANK]);
}

motley_status gpu_fault_check(const gpu_program *program, const gpu_fault *fault,
                              motley_error *error) {
    if (!fault->step)
        return MOTLEY_OK;
    if (fault->step > program->step_count ||
        program->steps[fault->step - 1].ports[FAULT_PORT].kind == PLACE_NONE)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the device returned a damaged status");
    const program_step *step = &program->steps[fault->step - 1];
    return error_at_node(error, explain(step, fault, error), step->node);
}

void gpu_unbind(gpu_program *program) {
    const gpu_device_options *options = &program->device->options;
    for (uint32_t i = 0; i < program->step_count; i++)
        if (program->steps[i].is_call)
            options->backend->drop_plan(options->context, program->steps[i].plan);
    if (program->tables)
        options->backend->free(options->context, program->tables);
    free(program->steps);
    free(program);
}
