/* Lowering: from an operation and its sizes to kernels and their arguments. */
#ifndef PLUGINS_WEBGPU_LOWER_H
#define PLUGINS_WEBGPU_LOWER_H

#include "plugins/shared/operands.h"
#include "plugins/webgpu/program.h"

struct builder {
    program *built;
    const motley_sizes *sizes;
    const motley_lifetime *lifetimes; /* laid out */
    uint32_t capacity;                /* of the program's steps */
};

/* A step, as a lowering asks for it. Every value must pass check_binding, and so any count of its
 * elements fits an argument. */
typedef struct launch {
    kernel_id kernel;
    variant variant;
    bool is_partial; /* a later step finishes the result, so this one does not activate it */
    const motley_value *output, *a, *b, *bias;
    int64_t count; /* of whatever the kernel hands out; with none, there is no step */
    int64_t turns; /* about how often one thread goes round its loops */
    kernel_arguments arguments;
} launch;

/* Adds the operation's batch normalisation, addend and activation. */
motley_status emit(builder *build, const operation *lowered, const launch *wanted,
                   motley_error *error);

/* MOTLEY_NO_MEMORY if the adapter cannot give a kernel so many bytes at once. */
motley_status check_binding(const webgpu_device *device, const motley_value *value, uint64_t bytes,
                            motley_error *error);

static inline const motley_view *shape_of(const builder *build, const motley_value *value) {
    return value ? build->sizes->values[value->id] : NULL;
}

/* As operands.h wants them. */
enum { MOST_OPERANDS = 5 };
void shapes_of_inputs(const builder *build, const motley_node *node,
                      const motley_view *out_views[MOST_OPERANDS]);

/* The stride of a dense view along an axis of a result of `rank` axes; 0 where it is broadcast. */
int64_t broadcast_stride(const motley_view *view, int32_t rank, int32_t axis);

/* Adds an axis outside those so far, and merges it where it can. `*count` is
 * 0 to begin with, and at least 1 afterwards. */
void add_axis(kernel_axis *axes, int32_t *count, int64_t size, int64_t first_stride,
              int64_t second_stride, int64_t third_stride);

/* Fills in the arguments that describe a convolution's or a pool's window. */
motley_status read_window(const builder *build, const motley_node *node,
                          kernel_arguments *arguments, motley_error *error);

lowering lower_map, lower_batch_norm, lower_cast, lower_pool;    /* elements.c */
lowering lower_view, lower_transpose, lower_expand, lower_slice; /* movement.c */
lowering lower_concat, lower_split, lower_gather;
lowering lower_conv, lower_gemm, lower_matmul;                             /* products.c */
lowering lower_reduce, lower_global_pool, lower_softmax, lower_layer_norm; /* rows.c */

#endif
