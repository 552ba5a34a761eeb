/* What a kernel sees: one node at bound sizes. */
#ifndef CPU_STEP_H
#define CPU_STEP_H

#include "keep.h"
#include "layout.h"
#include "loops/codes.h"
#include "loops/loops.h"
#include "plugins/shared/operands.h"
#include "support/errors.h"

#include <motley/processor.h>

/* The plugin's instance. */
typedef struct cpu_device {
    const motley_host *host;
    const loop_table *float32;
    const code_loops *codes;
    bool fuses; /* otherwise each node but a view is a step, on row-major tensors */
    bool uses_winograd;
    int64_t cache_bytes; /* the second cache of one core */
    motley_device_info info;
} cpu_device;

typedef struct cpu_epilogue cpu_epilogue;

typedef struct cpu_step {
    const cpu_device *device;
    const motley_node *node;
    int32_t variant;              /* from the operator's row */
    uint32_t threads;             /* of every run */
    const loop_table *loops;      /* for the type that it computes in; NULL if it only moves data */
    const cpu_epilogue *epilogue; /* the nodes fused into it; NULL for none */
    struct weight_store *store;   /* during `prepare`: the region's */
    void *prepared;               /* from fusion or the kernel's `prepare`; bindings share it */
    uint32_t input_count, output_count;
    const motley_view **inputs; /* for shapes and strides; NULL where an optional one is left out */
    const motley_view **outputs;
    axis_order order;       /* of the ordered inputs: see arrangement */
    void *state;            /* the kernel's own: written by `bind`, and not cleared before */
    keep *memory;           /* for what else `bind` wants to last as long as the binding */
    uint64_t scratch_bytes; /* see step_reserve */

    /* For profiles; `bind` may change them. */
    const char *method;
    double flops, bytes;

    /* During a run: */
    void **in; /* read-only */
    void **out;
    char *scratch;
    motley_team *team;
    const motley_work *work;
} cpu_step;

#define EVERY_PORT UINT32_MAX

/* How a kernel wants its ports to lie. An input in neither set is row-major. */
typedef struct arrangement {
    axis_order in_order, out_order;
    uint32_t ordered_inputs; /* are dense in `in_order` */
    uint32_t strided_inputs; /* lie however they do */
} arrangement;

/* An output as elements of input 0. */
typedef struct view_recipe {
    int64_t first, strides[MOTLEY_MAX_RANK];
    bool needs_dense_input; /* instead: it is the input in row-major order, with another shape */
} view_recipe;

/* How to run a family of operators. A step whose outputs are all empty is neither bound nor run. */
typedef struct cpu_kernel {
    /* Only `run` or `view` is required. `check` declines a node that the kernel cannot run. */
    motley_status (*check)(const motley_node *node, motley_error *error);
    /* Sets `prepared`, before any port has a size. That is one allocation, which the region frees.
     */
    motley_status (*prepare)(cpu_step *step, motley_error *error);
    /* Sees the inputs as they lie. It is not asked where a port is converted to another type. */
    void (*arrange)(const cpu_step *step, arrangement *wanted);
    motley_status (*bind)(cpu_step *step, motley_error *error);
    motley_status (*run)(const cpu_step *step, motley_error *error);
    /* For an operator that moves no element. The recipe starts as zeros. */
    motley_status (*view)(const cpu_step *step, uint32_t output, view_recipe *recipe,
                          motley_error *error);
    const char *method; /* for profiles */
    size_t state_size;
    /* The type to compute in, where that is not simply the widened type of input 0.
     * MOTLEY_DTYPE_UNKNOWN says that the node only moves data. */
    motley_dtype (*arithmetic)(const motley_node *node, int32_t variant);
    /* Sets of ports, as bits; the top bit stands for all later ports too. */
    uint32_t computed_inputs; /* the kernel gets these in the type of `loops` */
    uint32_t computed_outputs;
    uint32_t in_place_inputs; /* output 0 may be written over one of these that has its size */
    bool fuses;               /* it has one output, and applies the step's epilogue to it */
    bool adds;                /* its epilogue can add a tensor, which is input PACKED_ADDEND */
} cpu_kernel;

static inline bool ports_hold(uint32_t ports, uint32_t index) {
    return ports >> (index < 31 ? index : 31) & 1;
}

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a count that is not negative. */
static inline int64_t divide_up(int64_t count, int64_t by) {
    return by == 1 ? count : count / by + (count % by != 0); /* a division is slow */
}

/* Of two sizes. It stops at INT64_MAX, which no binding accepts. */
static inline int64_t size_product(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t dtype_size(motley_dtype dtype) {
    return motley_dtype_bits(dtype) / 8;
}

static inline bool dtype_is_real(motley_dtype dtype) {
    return motley_dtype_code(dtype) >= MOTLEY_CODE_FLOAT && dtype != MOTLEY_BOOL;
}

/* A tensor as three axes: those before some that are of interest, these, and those after. */
typedef struct axis_split {
    int64_t outer, length, inner;
} axis_split;

static inline axis_split split_around(const motley_view *view, int32_t from, int32_t to) {
    return (axis_split){dims_product(view, 0, from), dims_product(view, from, to),
                        dims_product(view, to, view->rank)};
}

/* The elements of an optional port, or NULL. */
static inline const void *step_optional_in(const cpu_step *step, uint32_t index) {
    return index < step->input_count && step->inputs[index] ? step->in[index] : NULL;
}

static inline void *step_optional_out(const cpu_step *step, uint32_t index) {
    return index < step->output_count && step->outputs[index] ? step->out[index] : NULL;
}

/* Element `index` of an input that the kernel gets in the input's own type. */
int64_t step_int(const cpu_step *step, uint32_t input, int64_t index);
double step_real(const cpu_step *step, uint32_t input, int64_t index);

/* The outputs of a MOTLEY_NODE_LATE node are left out of its step. This makes one during the run,
 * with the rank and dimensions of `shape`; it gives NULL if the node has no such output. */
motley_status step_late_output(const cpu_step *step, uint32_t index, motley_view shape,
                               void **out_data, motley_error *error);

/* The attribute "axis" of input 0, counted from 0. */
motley_status step_axis(const cpu_step *step, int64_t absent, int32_t *out_axis,
                        motley_error *error);

/* An `arrange` that keeps input 0 in the order that it has, and gives that to the outputs. */
void arrange_as_input(const cpu_step *step, arrangement *wanted);

/* One that makes input 0 and the outputs channels-last. */
void arrange_image(const cpu_step *step, arrangement *wanted);

/* During `bind`: sets `bytes` to those of the ports and of so many packed float32 weights. */
void step_count_bytes(cpu_step *step, int64_t weights);

/* During `bind`: adds `count` items to the step's scratch memory, and returns where they start,
 * at a multiple of 64. The binding fails if the total is beyond reason. */
uint64_t step_reserve(cpu_step *step, int64_t count, int64_t size);

/* The same, once for each thread. */
typedef struct thread_scratch {
    uint64_t offset, stride;
} thread_scratch;
thread_scratch step_reserve_each(cpu_step *step, int64_t count, int64_t size);

static inline void *step_scratch_of(const cpu_step *step, thread_scratch scratch, uint32_t slot) {
    return step->scratch + scratch.offset + slot * scratch.stride;
}

/* Runs `body` over `count` items, on several threads if they are worth it. `cost` is the work of
 * an item, in units of one float32 addition streamed from the cache. */
void step_parallel(const cpu_step *step, int64_t count, double cost, motley_loop_body body,
                   const void *context);

#endif
