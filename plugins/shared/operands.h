/* Operands that ONNX moved from attributes to inputs over the versions, read by the rules of the
 * node's version and checked. The front end and every processor read them here.
 *
 * `inputs` has one view per input of the node, NULL where it is left out. Input 0 has a known
 * rank, and the operands that decide the output's shape have their `data`. */
#ifndef PLUGINS_SHARED_OPERANDS_H
#define PLUGINS_SHARED_OPERANDS_H

#include <motley/node.h>
#include <stdbool.h>

#define ONNX_DOMAIN "ai.onnx"
#define MICROSOFT_DOMAIN "com.microsoft"
#define MOTLEY_DOMAIN "motley"

/* Element `index` of a dense view of any type. */
int64_t operand_int(const motley_view *view, int64_t index);
double operand_float(const motley_view *view, int64_t index);

/* The product of dimensions `from` to `to - 1`. */
static inline int64_t dims_product(const motley_view *view, int32_t from, int32_t to) {
    uint64_t product = 1;
    for (int32_t axis = from; axis < to; axis++)
        product *= (uint64_t)view->dims[axis];
    return (int64_t)product;
}

/* Whether any output after the first is asked for. */
static inline bool has_further_outputs(const motley_node *node) {
    for (uint32_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return true;
    return false;
}

/* Turns an axis from `-rank` to `rank - 1` into one from 0. */
motley_status onnx_axis(int64_t axis, int32_t rank, int32_t *out_axis, motley_error *error);

/* Which of the space-separated `choices` a text attribute is; the first if it is absent. */
motley_status onnx_choice(const motley_node *node, const char *name, const char *choices,
                          int32_t *out_index, motley_error *error);

/* A list of numbers, read in place with operand_int or operand_float. */
typedef struct onnx_list {
    const char *name;
    int64_t count; /* 0 when absent */
    motley_view view;
} onnx_list;

/* The attribute `name` or, if the node has none, its input `input`. */
motley_status onnx_list_read(const motley_node *node, const motley_view *const *inputs,
                             const char *name, uint32_t input, onnx_list *out_list,
                             motley_error *error);

/* Distinct axes of a tensor, each from 0, in the order given and as bits. */
typedef struct onnx_axes {
    int32_t count;
    uint32_t mask;
    int32_t axes[MOTLEY_MAX_RANK];
} onnx_axes;
motley_status onnx_axes_read(const onnx_list *list, int32_t rank, onnx_axes *out_axes,
                             motley_error *error);

/* The axes that a Reduce operator reduces, as bits; 0 under noop_with_empty_axes. */
motley_status onnx_reduced_axes(const motley_node *node, const motley_view *const *inputs,
                                uint32_t *out_mask, motley_error *error);

/* Those over which MeanVarianceNormalization takes its statistics. */
motley_status onnx_standardised_axes(const motley_node *node, const motley_view *const *inputs,
                                     uint32_t *out_mask, motley_error *error);

/* The axis of DFT, which is never the last. */
motley_status onnx_transformed_axis(const motley_node *node, const motley_view *const *inputs,
                                    int32_t *out_axis, motley_error *error);

/* Output axis `i` of Transpose is input axis `out_order[i]`. */
motley_status onnx_permutation(const motley_node *node, int32_t rank,
                               int32_t out_order[MOTLEY_MAX_RANK], motley_error *error);

/* Slice, for every axis of the input, clamped: element `i` is input `start + i * step`.
 * On a symbolic axis the count is that symbol if all of it is taken, else MOTLEY_UNKNOWN_DIM. */
typedef struct onnx_slice {
    int64_t start[MOTLEY_MAX_RANK], step[MOTLEY_MAX_RANK], count[MOTLEY_MAX_RANK];
} onnx_slice;
motley_status onnx_slice_read(const motley_node *node, const motley_view *const *inputs,
                              onnx_slice *out_slice, motley_error *error);

/* Pad, for every axis of the input. A negative amount crops; in the mode "constant" it may crop
 * into the padding of the other end. */
typedef struct onnx_pads {
    int64_t begin[MOTLEY_MAX_RANK], end[MOTLEY_MAX_RANK];
} onnx_pads;
motley_status onnx_pads_read(const motley_node *node, const motley_view *const *inputs,
                             onnx_pads *out_pads, motley_error *error);

/* Resize and Upsample, for every axis of the input, with `axes` and keep_aspect_ratio_policy
 * applied. `scale` is the one that maps coordinates: as given, or else output over input. The
 * region of interest is 0 to 1 except under tf_crop_and_resize. */
typedef struct onnx_resize {
    int64_t output[MOTLEY_MAX_RANK];
    double scale[MOTLEY_MAX_RANK], roi_begin[MOTLEY_MAX_RANK], roi_end[MOTLEY_MAX_RANK];
} onnx_resize;
motley_status onnx_resize_read(const motley_node *node, const motley_view *const *inputs,
                               onnx_resize *out_resize, motley_error *error);

/* False where A may be a vector or a stack of matrices, as it may from opset 29. */
static inline bool onnx_gemm_is_plain(const motley_node *node) {
    return node->version < 29 || node->inputs[0]->view->rank == 2;
}

/* The bounds of Clip in a floating-point type, infinite where absent. False if one is an input
 * without `data`. */
bool onnx_clip_bounds(const motley_node *node, const motley_view *const *inputs, double *out_low,
                      double *out_high);

#endif
