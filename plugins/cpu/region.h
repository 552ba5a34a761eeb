/* A region as a list of steps. Preparing it (region.c) settles all that does not depend on sizes:
 * a step for each node, which fusion/ then rewrites into fewer. Binding it does the rest. */
#ifndef CPU_REGION_H
#define CPU_REGION_H

#include "operators.h"
#include "packed/store.h"

#include <motley/processor.h>

/* Every step has room for so many ports, so that fusion can give it others than its node's. */
enum { MAX_FUSED_INPUTS = 5, MAX_FUSED_PORTS = MAX_FUSED_INPUTS + 1 };

typedef struct region_step region_step;

/* A value that the region reads or makes. */
typedef struct region_value {
    const motley_value *value;
    bool is_output;
    bool is_counted;     /* only while one step's inputs are counted */
    region_step *writer; /* NULL if it comes from outside */
    region_step *reader; /* the last */
    uint32_t reader_count;
} region_value;

/* An input or output of a step. */
typedef struct region_port {
    region_value *value; /* NULL where an optional one is left out */
    bool converted;      /* the kernel works on a copy in the type of its loops */
    void *constant;      /* that copy, if it was made once and for all; owned */
} region_port;

struct region_step {
    const motley_node *node;  /* of a fused step, the one that names it */
    const cpu_kernel *kernel; /* NULL once another step does its work */
    int32_t variant;
    const loop_table *loops;
    cpu_epilogue *epilogue; /* owned */
    void *prepared;         /* owned */
    uint32_t part_count;    /* if not 0, `prepared` is so many steps that this one runs */
    uint32_t input_count, output_count;
    region_port *ports; /* the inputs, and then the outputs */
};

typedef struct cpu_region {
    const cpu_device *device;
    weight_store store;
    uint32_t step_count, port_count, value_count, slot_mask;
    region_step *steps; /* by node at first; a fused step takes the place of its last node */
    region_port *ports;
    region_value *values;
    uint32_t *slots; /* the values, hashed by id: a region may be one node of a huge graph */
} cpu_region;

static inline region_value *step_result(const region_step *step) {
    return step->output_count ? step->ports[step->input_count].value : NULL;
}

/* Frees what the step owns, and leaves it without a kernel. */
void step_release(region_step *step);

/* NULL for a value that the region does not touch. */
region_value *region_find(const cpu_region *region, const motley_value *value);

/* The steps of nodes that all have kernels, with no weights packed yet. Of `source` it needs only
 * the nodes and the outputs. The caller releases the result. */
motley_status region_draft(const cpu_device *device, const motley_region *source,
                           cpu_region **out_region, motley_error *error);

/* The functions of motley_processor. */
motley_status region_prepare(void *instance, uint32_t index, const motley_region *source,
                             motley_team *team, void **out_prepared, motley_error *error);
void region_release(void *prepared);

#endif
