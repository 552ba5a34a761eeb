/* Nodes and patterns as this plugin runs them. Reading one decides, from symbolic shapes alone,
 * whether oneDNN computes it as ONNX says at every size. */
#ifndef PLUGINS_ONEDNN_OPERATION_H
#define PLUGINS_ONEDNN_OPERATION_H

#include "library.h"
#include "plugins/shared/constants.h"
#include "plugins/shared/patterns.h"

typedef enum operation_kind {
    OPERATION_CONVOLUTION,
    OPERATION_PRODUCT,
    OPERATION_POOL,
    OPERATION_GLOBAL_POOL,
    OPERATION_BATCH_NORMALIZATION,
    OPERATION_LAYER_NORMALIZATION,
    OPERATION_SOFTMAX,
    OPERATION_UNARY,
    OPERATION_BINARY,
    OPERATION_VIEW,
    OPERATION_TRANSPOSE,
    OPERATION_CONCAT
} operation_kind;

typedef struct operation {
    operation_kind kind;
    const motley_node *node; /* of a pattern, the last */
    const motley_value *output;

    /* The inputs whose elements a run reads; operation_input gives them. */
    uint32_t input_count;
    const motley_value *pattern_inputs[3];

    dnnl_alg_kind_t algorithm; /* of a pool or a binary operation */
    uint32_t activation_count; /* a unary operation is one function, or two in a row */
    activation activations[2];
    int32_t axis; /* from 0 */
    float epsilon;

    /* It computes `factor * x + shift`, with finite constants, from its input `variable`. */
    bool is_affine;
    uint32_t variable;
} operation;

/* These give MOTLEY_UNSUPPORTED and the reason for what the plugin must decline. */
motley_status operation_from_node(const motley_node *node, operation *out_operation,
                                  motley_error *reason);
motley_status operation_from_pattern(const pattern *found, operation *out_operation,
                                     motley_error *reason);

/* NULL for an input that is left out. */
const motley_value *operation_input(const operation *op, uint32_t index);

/* The constants of an affine operation for one channel. Each is the same for all, or has one
 * element for each. */
affine operation_affine(const operation *op, int64_t channel);

/* Whether a convolution or a product has constant weights that can be packed. */
bool operation_packs(const operation *op);

#endif
