/* One way to ask oneDNN 2 and oneDNN 3 for a primitive. No other file knows the version. */
#ifndef PLUGINS_ONEDNN_LIBRARY_H
#define PLUGINS_ONEDNN_LIBRARY_H

#include "layout.h"

#include <oneapi/dnnl/dnnl.h>

/* A layout that oneDNN chose. It belongs to the descriptor or memory object that gave it. */
#if DNNL_VERSION_MAJOR < 3
typedef const dnnl_memory_desc_t *opaque_layout;
#else
typedef const_dnnl_memory_desc_t opaque_layout;
#endif

typedef struct activation {
    dnnl_alg_kind_t algorithm;
    float alpha, beta;
} activation;

enum { MAX_ACTIVATIONS = 4 };

/* What a primitive does to its result before it stores it, in this order. */
typedef struct post_ops {
    bool scales; /* only a product without a bias may */
    float scale;
    bool accumulates; /* adds what the destination held */
    uint32_t activation_count;
    activation activations[MAX_ACTIVATIONS];
} post_ops;

typedef struct sliding_window {
    dnnl_dims_t kernel, strides, gaps, pad_begin, pad_end; /* a gap is a dilation less 1 */
} sliding_window;

/* A float32 primitive for inference. A layout of rank 0 is absent. */
typedef struct request {
    dnnl_primitive_kind_t kind;
    dnnl_alg_kind_t algorithm;
    layout source;
    layout weights; /* or a second source */
    layout bias;
    layout destination;
    bool packs;           /* oneDNN chooses the layout of the weights... */
    opaque_layout packed; /* ...unless this is set. For a reorder it is the destination's. */
    bool fits_all_sizes;  /* a convolution's layout must not depend on the size of its source */
    sliding_window window;
    float alpha, beta; /* an element-wise function's; a normalisation's epsilon is `alpha` */
    unsigned flags;    /* a normalisation's */
    post_ops after;
} request;

/* The caller destroys the descriptor. A softmax is over axis 1. */
dnnl_status_t library_describe(dnnl_engine_t engine, const request *wanted,
                               dnnl_primitive_desc_t *out_descriptor);

/* The argument that goes with `after.scales`; its memory, the caller's, is NULL if none does. */
dnnl_status_t library_scale_argument(dnnl_engine_t engine, float scale,
                                     dnnl_exec_arg_t *out_argument);

opaque_layout library_argument_layout(const_dnnl_primitive_desc_t descriptor, int argument);

/* Such as "brgconv:avx512_core". The descriptor owns it. */
const char *library_implementation(const_dnnl_primitive_desc_t descriptor);

/* Whether it is oneDNN's plain code, which is some hundred times slower than the rest. */
bool library_is_reference(const_dnnl_primitive_desc_t descriptor);

/* Whether it is a kernel made for the problem, and not a call of the general matrix product,
 * which packs its operands on every run. */
bool library_is_direct(const_dnnl_primitive_desc_t descriptor);

/* The floats in a vector register. */
int library_vector_width(void);

/* MOTLEY_OK, or else an error that says what oneDNN could not do. */
motley_status library_check(dnnl_status_t status, const char *action, motley_error *error);

#endif
