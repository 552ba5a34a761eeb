/* The steps of a region at one set of sizes. */
#ifndef GPU_PROGRAM_H
#define GPU_PROGRAM_H

#include "device.h"
#include "tensor.h"

/* The ports of a library call. */
enum { CALL_OUTPUT, CALL_A, CALL_B, CALL_BIAS, CALL_ADDEND, CALL_WORKSPACE, CALL_PORTS };

typedef struct program_step {
    const motley_node *node;
    place ports[GPU_PORTS];
    bool is_call;
    void *plan;
    kernel_id kernel;
    uint32_t groups, argument_bytes;
    kernel_arguments arguments;
} program_step;

struct gpu_program {
    const gpu_device *device;
    program_step *steps;
    uint32_t step_count;
    place fault;  /* of no kind if no step can fault */
    void *tables; /* on the device, or NULL */
};

#endif
