/* Checks and copies of views in host memory. */
#ifndef CORE_VIEW_H
#define CORE_VIEW_H

#include "common.h"

/* Checks the type, the rank and that the size fits. Negative dimensions pass only as `symbolic`. */
motley_status view_check(const motley_view *view, bool symbolic, motley_error *error);

/* Just the type and shape: dense, and with no elements. */
motley_view view_shape(const motley_view *view);

/* Whether `given` has the rank and every dimension that `wanted` fixes. */
bool view_fits(const motley_view *wanted, const motley_view *given);

bool view_is_dense(const motley_view *view);

/* The bytes from a view's lowest element to the end of its highest, relative to its first
 * element. False if the strides overflow. */
bool view_extent(const motley_view *view, int64_t *out_low, int64_t *out_high);

/* The views have one type and shape, and do not overlap. */
void view_copy(const motley_view *to, const motley_view *from);

#endif
