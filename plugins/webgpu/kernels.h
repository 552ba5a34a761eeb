/* What the C code and the WGSL in kernels/ agree on. */
#ifndef PLUGINS_WEBGPU_KERNELS_H
#define PLUGINS_WEBGPU_KERNELS_H

#include <motley/base.h>

/* clang-format off */
/* Each is an entry point. */
#define WEBGPU_KERNELS(X) \
    X(map) X(widen) X(rearrange) X(gather) X(pool) X(tiled_product) X(thin_product) \
    X(reduce) X(softmax) X(normalize_layer)

/* WGSL gets each of the following as a constant of the same name. */

/* What a kernel does, where it can do several things. */
#define WEBGPU_VARIANTS(X) \
    X(PLAIN) X(ADD) X(SUBTRACT) X(MULTIPLY) X(DIVIDE) X(POWER) X(LEAST) X(GREATEST) X(LEAK) \
    X(AFFINE) X(MEAN) X(SQUARES) X(LOGARITHMS) X(WINDOWED)

/* A function of one number, which `map`, `reduce` and the products apply last. */
#define WEBGPU_ACTIVATIONS(X) \
    X(IDENTITY) X(RELU) X(CLIP) X(LEAKY_RELU) X(SIGMOID) X(HARD_SIGMOID) X(HARD_SWISH) X(SILU) \
    X(TANH) X(ERF) X(GELU) X(GELU_TANH) X(NEGATE) X(ABS) X(FLOOR) X(CEIL) X(EXP) X(LOG) X(SQRT) \
    X(RECIPROCAL)
/* clang-format on */

/* Bit numbers in `flags`. */
#define WEBGPU_FLAGS(X) X(HAS_BIAS) X(HAS_TABLE) X(HAS_ADDEND) X(HAS_SCALE) X(COUNTS_PADDING)

#define WEBGPU_ENUMERATOR(name) name,
#define WEBGPU_KERNEL_ENUMERATOR(name) KERNEL_##name,
typedef enum kernel_id { WEBGPU_KERNELS(WEBGPU_KERNEL_ENUMERATOR) KERNEL_COUNT } kernel_id;
typedef enum variant { WEBGPU_VARIANTS(WEBGPU_ENUMERATOR) } variant;
typedef enum activation { WEBGPU_ACTIVATIONS(WEBGPU_ENUMERATOR) } activation;
enum { WEBGPU_FLAGS(WEBGPU_ENUMERATOR) };

enum {
    GROUP_SIZE = 64, /* threads in a workgroup, but for tiled_product */
    TILE_SIZE = 64,  /* rows and columns that one of its workgroups computes */
    TILE_DEPTH = 16,
    MOST_AXES = MOTLEY_MAX_RANK + 1 /* the last is that of the words in an element */
};
#define WEBGPU_SIZES(X) X(GROUP_SIZE) X(TILE_SIZE) X(TILE_DEPTH) X(MOST_AXES)

/* The storage buffers of every kernel. The arguments are binding PORT_COUNT. */
typedef enum port {
    PORT_OUTPUT,
    PORT_A,
    PORT_B,
    PORT_BIAS,
    PORT_ADDEND,
    PORT_TABLE,
    PORT_FAULT,
    PORT_COUNT
} port;

/* WebGPU forbids writable bindings that overlap. Operands that do are bound once, at the first of
 * their ports. A set of detours has PORT_BITS for each port: how many ports back its words are. */
enum { PORT_BITS = 4 };
#define WEBGPU_PORTS(X) X(PORT_OUTPUT) X(PORT_A) X(PORT_B) X(PORT_BIAS) X(PORT_ADDEND) X(PORT_BITS)

typedef struct kernel_axis {
    int32_t size;
    int32_t strides[3]; /* in words; each kernel says of what */
} kernel_axis;

/* `Arguments` in common.wgsl, which explains the fields. */
typedef struct kernel_arguments {
    int32_t starts[PORT_FAULT];
    int32_t count, step;
    int32_t rank, inner_rank, length;
    uint32_t flags;
    float alpha, beta, parameters[2];
    int32_t m, n, k, words;
    int32_t a_strides[2], b_strides[2], bias_strides[2];
    int32_t input[2], output[2], kernel[2], stride[2], dilation[2], pad_begin[2], pad_end[2];
    kernel_axis axes[MOST_AXES];
} kernel_arguments;

/* What `gather` leaves at PORT_FAULT. */
typedef struct kernel_fault {
    uint32_t has_happened, step;
    int64_t index;
} kernel_fault;

#endif
