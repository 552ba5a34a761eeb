/* What processors make of a model's constants when they prepare a region. */
#ifndef PLUGINS_SHARED_CONSTANTS_H
#define PLUGINS_SHARED_CONSTANTS_H

#include "operands.h"

#include <math.h>

/* The elements of a float32 constant; NULL for any other value, and for NULL. */
static inline const float *constant_floats(const motley_value *value) {
    const bool fits =
        value && (value->flags & MOTLEY_VALUE_CONSTANT) && value->view->dtype == MOTLEY_FLOAT32;
    return fits ? value->view->data : NULL;
}

/* `factor * x + shift`. */
typedef struct affine {
    double factor, shift;
} affine;

/* What a BatchNormalization whose other inputs are constants does to one channel. */
static inline affine batch_norm_affine(const motley_node *node, int64_t channel) {
    enum { NORM_SCALE, NORM_BIAS, NORM_MEAN, NORM_VARIANCE, NORM_TERMS };
    double terms[NORM_TERMS];
    for (uint32_t i = 0; i < NORM_TERMS; i++) {
        const motley_view *given = node->inputs[i + 1]->view;
        terms[i] = operand_float(given, motley_view_count(given) == 1 ? 0 : channel);
    }
    const double factor =
        terms[NORM_SCALE] / sqrt(terms[NORM_VARIANCE] + motley_node_float(node, "epsilon", 1e-5F));
    return (affine){factor, terms[NORM_BIAS] - terms[NORM_MEAN] * factor};
}

#endif
