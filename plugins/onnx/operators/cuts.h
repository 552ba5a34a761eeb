/* Which axes of each operator are independent. A rule answers as the front end's `cut` does, for a
 * node whose inputs all have ranks. It may name an axis that is a symbol; its caller refuses that.
 */
#ifndef PLUGINS_ONNX_CUTS_H
#define PLUGINS_ONNX_CUTS_H

#include "plugins/onnx/onnx.h"

typedef bool cut_rule(const motley_node *node, motley_cut *cut);

cut_rule cut_first_input, cut_samples, cut_leading, cut_paired_samples, cut_elementwise,
    cut_dropout;
cut_rule cut_einsum, cut_matmul, cut_gemm, cut_conv, cut_pool;
cut_rule cut_softmax, cut_batch_normalization, cut_layer_normalization;
cut_rule cut_reduce, cut_arg_extreme, cut_cumulative, cut_beside_axis, cut_beside_first_axis,
    cut_mean_variance;
cut_rule cut_transpose, cut_concat, cut_slice, cut_gather;
cut_rule cut_view, cut_squeeze, cut_reshape, cut_expand;

/* For MOTLEY_SUMMED, which suits the operators whose `rule` is that of a plain product. */
bool cut_depth(const motley_node *node, cut_rule *rule, motley_cut *cut);

#endif
