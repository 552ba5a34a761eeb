/* A region at one set of sizes: the dispatches of one command buffer. */
#ifndef PLUGINS_WEBGPU_PROGRAM_H
#define PLUGINS_WEBGPU_PROGRAM_H

#include "pipelines.h"
#include "region.h"

/* What a port is given. With no bytes, it is not used. */
typedef struct operand {
    enum { IN_VALUE, IN_SCRATCH, IN_TABLE, IN_FAULT } place;
    uint32_t value; /* the id of one that the core places */
    uint64_t offset, bytes;
} operand;

/* Where an operand was in the last run. */
typedef struct location {
    uint64_t serial, offset;
} location;

typedef struct step {
    const motley_node *node;
    kernel_choice choice; /* its detours follow the bindings */
    WGPUComputePipeline pipeline;
    uint32_t groups;
    operand operands[PORT_COUNT];
    kernel_arguments arguments;

    /* Kept by the device's thread, for as long as the operands stay where they are. */
    WGPUBindGroup bindings;
    location locations[PORT_COUNT];
} step;

typedef struct program {
    const webgpu_region *region;
    step *steps;
    uint32_t step_count;
    uint64_t argument_stride;
    device_buffer *arguments;
    device_buffer *fault; /* NULL if no step follows indices */
} program;

motley_status program_bind(const webgpu_region *region, const motley_sizes *sizes,
                           program **out_program, uint64_t *out_scratch_bytes, motley_error *error);
void program_unbind(program *bound);

/* A processor's `submit`. */
motley_status program_post(program *bound, const motley_work *work, motley_error *error);

#endif
