/* What the reader and the operators have in common, and what each gives to the plugin's table.
 * The instance is the host table. */
#ifndef PLUGINS_ONNX_ONNX_H
#define PLUGINS_ONNX_ONNX_H

#include "plugins/shared/operands.h"
#include "support/arrays.h"

#include <inttypes.h>
#include <motley/frontend.h>

/* Raise it only after comparing the new versions of the operators with their rows. */
#define ONNX_NEWEST_OPSET 29

/* The children of If. */
enum { ONNX_THEN_BRANCH, ONNX_ELSE_BRANCH, ONNX_BRANCH_COUNT };
extern const char *const onnx_branch_names[ONNX_BRANCH_COUNT];

/* For a TensorProto.DataType: MOTLEY_DTYPE_UNKNOWN where Motley has no such type, and a phrase
 * such as "a tensor of strings" for that case. */
motley_dtype onnx_dtype(int64_t data_type);
const char *onnx_foreign_type(int64_t data_type);

motley_status onnx_load_graph(void *instance, const char *path, const motley_load_options *options,
                              motley_graph *graph, motley_error *error);
motley_status onnx_load_tensor(void *instance, const char *path, motley_tensor **out_tensor,
                               motley_error *error);

motley_status onnx_describe(void *instance, const motley_node *node, motley_traits *traits,
                            motley_error *error);
motley_status onnx_infer(void *instance, const motley_node *node, const motley_inference *inference,
                         motley_error *error);
double onnx_flops(void *instance, const motley_node *node, const motley_inference *inference);
int32_t onnx_cut(void *instance, const motley_node *node, motley_cut *cut);
int32_t onnx_follow_rows(void *instance, const motley_node *node, const motley_inference *inference,
                         motley_rows *rows);
motley_status onnx_steer(void *instance, const motley_node *node, motley_flow *flow,
                         motley_error *error);
void onnx_end_flow(void *instance, void *state);
void onnx_type_argument(void *instance, const motley_node *node, uint32_t child, uint32_t input,
                        motley_view *view);
motley_status onnx_gradient(void *instance, const motley_node *node,
                            const motley_gradient *gradient, motley_error *error);

#endif
