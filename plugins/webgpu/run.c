/* One run of a program, on the device's thread: a command buffer with a single compute pass. */
#include "jobs.h"
#include "program.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct run_job {
    device_job job;
    program *bound;
    const motley_work *work;
} run_job;

static const device_buffer *find_operand(const run_job *run, const operand *wanted,
                                         uint64_t *out_offset) {
    *out_offset = wanted->offset;
    switch (wanted->place) {
    case IN_VALUE:
        *out_offset = run->work->values[wanted->value]->offset;
        return run->work->values[wanted->value]->data;
    case IN_SCRATCH:
        *out_offset += run->work->scratch_offset;
        return run->work->scratch;
    case IN_TABLE:
        return run->bound->region->table;
    default:
        return run->bound->fault;
    }
}

/* Widens `first` to cover `second` too, if they overlap. Two operands that are together past the
 * limit on a binding stay apart: they share only bytes before the later one, which it never uses.
 */
static bool absorb(const webgpu_device *device, WGPUBindGroupEntry *first,
                   const WGPUBindGroupEntry *second) {
    uint64_t first_end = first->offset + first->size, second_end = second->offset + second->size;
    uint64_t start = first->offset < second->offset ? first->offset : second->offset;
    uint64_t size = (first_end > second_end ? first_end : second_end) - start;
    if (first->buffer != second->buffer || size >= first->size + second->size ||
        size > device->limits.maxStorageBufferBindingSize || size > INT32_MAX)
        return false;
    first->offset = start;
    first->size = size;
    return true;
}

/* A value may be read twice, or summed in place. And a binding begins at a multiple of the
 * adapter's alignment, which may lie in the value before. `homes` says where each port is bound. */
static void merge_overlaps(const webgpu_device *device, WGPUBindGroupEntry *entries,
                           uint32_t *homes) {
    for (uint32_t first = 0; first < PORT_COUNT; first++) {
        for (uint32_t second = first + 1; second < PORT_COUNT; second++) {
            if (!absorb(device, &entries[first], &entries[second]))
                continue;
            entries[second] = pipelines_plug(device, second);
            homes[second] = first;
            second = first; /* the wider binding may reach one that was passed over */
        }
    }
}

static motley_status bind_step(const run_job *run, step *each, motley_error *error) {
    webgpu_device *device = run->job.device;
    WGPUBindGroupEntry entries[PORT_COUNT + 1];
    location locations[PORT_COUNT] = {0};
    uint32_t homes[PORT_COUNT];
    for (uint32_t i = 0; i < PORT_COUNT; i++) {
        const operand *wanted = &each->operands[i];
        homes[i] = i;
        entries[i] = pipelines_plug(device, i);
        locations[i].offset = entries[i].offset;
        if (!wanted->bytes)
            continue;
        uint64_t offset;
        const device_buffer *buffer = find_operand(run, wanted, &offset);
        uint64_t lead = offset % device->limits.minStorageBufferOffsetAlignment;
        locations[i] = (location){buffer->serial, offset};
        entries[i] = (WGPUBindGroupEntry){.binding = i,
                                          .buffer = buffer->handle,
                                          .offset = offset - lead,
                                          .size = lead + wanted->bytes};
    }
    if (each->bindings && memcmp(locations, each->locations, sizeof locations) == 0)
        return MOTLEY_OK;

    memset(each->locations, 0, sizeof each->locations);
    merge_overlaps(device, entries, homes);
    each->choice.detours = 0;
    for (uint32_t i = 0; i < PORT_FAULT; i++) {
        each->choice.detours |= (i - homes[i]) << i * PORT_BITS;
        each->arguments.starts[i] =
            (int32_t)((locations[i].offset - entries[homes[i]].offset) / WORD_BYTES);
    }
    MOTLEY_TRY(pipeline_find(device, each->choice, &each->pipeline, error));

    WGPUBindGroupEntry *arguments = &entries[PORT_COUNT];
    *arguments =
        (WGPUBindGroupEntry){.binding = PORT_COUNT,
                             .buffer = run->bound->arguments->handle,
                             .offset = (uint64_t)each->arguments.step * run->bound->argument_stride,
                             .size = sizeof each->arguments};
    device->wgpu->QueueWriteBuffer(device->submissions, arguments->buffer, arguments->offset,
                                   &each->arguments, sizeof each->arguments);
    if (each->bindings)
        device->wgpu->BindGroupRelease(each->bindings);
    each->bindings = device->wgpu->DeviceCreateBindGroup(
        device->handle, &(WGPUBindGroupDescriptor){.layout = pipelines_ports(device),
                                                   .entryCount = PORT_COUNT + 1,
                                                   .entries = entries});
    MOTLEY_TRY(device_check(device, error));
    memcpy(each->locations, locations, sizeof locations);
    return MOTLEY_OK;
}

static void dispatch(const webgpu_device *device, WGPUComputePassEncoder pass, const step *each) {
    uint32_t widest = device->limits.maxComputeWorkgroupsPerDimension;
    uint32_t height = (each->groups - 1) / widest + 1;
    device->wgpu->ComputePassEncoderSetPipeline(pass, each->pipeline);
    device->wgpu->ComputePassEncoderSetBindGroup(pass, 0, each->bindings, 0, NULL);
    device->wgpu->ComputePassEncoderDispatchWorkgroups(pass, (each->groups - 1) / height + 1,
                                                       height, 1);
}

static motley_status record(device_job *job, WGPUCommandEncoder commands, motley_error *error) {
    const run_job *run = (run_job *)job;
    const program *bound = run->bound;
    const wgpu_library *wgpu = job->device->wgpu;
    for (uint32_t i = 0; i < bound->step_count; i++)
        MOTLEY_TRY(bind_step(run, &bound->steps[i], error));
    if (bound->fault)
        wgpu->CommandEncoderClearBuffer(commands, bound->fault->handle, 0, bound->fault->bytes);
    WGPUComputePassEncoder pass = wgpu->CommandEncoderBeginComputePass(commands, NULL);
    for (uint32_t i = 0; i < bound->step_count; i++)
        dispatch(job->device, pass, &bound->steps[i]);
    wgpu->ComputePassEncoderEnd(pass);
    wgpu->ComputePassEncoderRelease(pass);
    return bound->fault ? job_read_back(job, commands, bound->fault, 0, sizeof(kernel_fault), error)
                        : MOTLEY_OK;
}

static motley_status report_fault(device_job *job, const void *bytes, motley_error *error) {
    kernel_fault fault;
    memcpy(&fault, bytes, sizeof fault);
    if (!fault.has_happened)
        return MOTLEY_OK;
    const step *failed = &((run_job *)job)->bound->steps[fault.step];
    motley_error_set(error, MOTLEY_INVALID,
                     "index %" PRId64 " in \"%s\" is out of range for an axis of size %d",
                     fault.index, failed->node->inputs[1]->name, failed->arguments.length);
    return error_at_node(error, MOTLEY_INVALID, failed->node);
}

motley_status program_post(program *bound, const motley_work *work, motley_error *error) {
    run_job *run = malloc(sizeof *run);
    if (!run)
        return OUT_OF_MEMORY(error);
    *run = (run_job){{.record = record,
                      .conclude = report_fault,
                      .device = bound->region->device,
                      .fence = work->fence},
                     bound,
                     work};
    return job_post(&run->job);
}
