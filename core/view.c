#include "view.h"

/* Far above any memory, and low enough that a size in bits, or a sum of sizes, cannot overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 48)

motley_status view_check(const motley_view *view, bool symbolic, motley_error *error) {
    if (strcmp(motley_dtype_name(view->dtype), "unknown") == 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "unknown element type %#x", view->dtype);
    if (view->rank > MOTLEY_MAX_RANK)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "%d dimensions are more than the limit of %d",
                           view->rank, MOTLEY_MAX_RANK);
    char text[MOTLEY_SHAPE_TEXT_SIZE];
    if (!symbolic && motley_view_count(view) < 0) {
        bool negative = view->rank < 0;
        for (int32_t axis = 0; axis < view->rank; axis++)
            negative |= view->dims[axis] < 0;
        if (negative)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "shape %s is not a list of sizes",
                               motley_shape_text(view, NULL, text));
    }
    /* Zeros are left out, so that the product of any of the dimensions fits as well. */
    int64_t count = 1;
    for (int32_t axis = 0; axis < view->rank; axis++)
        if (view->dims[axis] > 0 &&
            (__builtin_mul_overflow(count, view->dims[axis], &count) || count > MAX_ELEMENTS))
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "shape %s has more than 2^48 elements",
                               motley_shape_text(view, NULL, text));
    return MOTLEY_OK;
}

motley_view view_shape(const motley_view *view) {
    motley_view shape = MOTLEY_INIT(motley_view, .dtype = view->dtype, .rank = view->rank);
    for (int32_t axis = 0; axis < view->rank && axis < MOTLEY_MAX_RANK; axis++)
        shape.dims[axis] = view->dims[axis];
    return shape;
}

static void fill_strides(const motley_view *view, int64_t strides[MOTLEY_MAX_RANK]) {
    int64_t dense = 1;
    for (int32_t axis = view->rank; axis-- > 0;) {
        strides[axis] = view->strides ? view->strides[axis] : dense;
        dense *= view->dims[axis];
    }
}

bool view_fits(const motley_view *wanted, const motley_view *given) {
    bool fits = wanted->rank < 0 || wanted->rank == given->rank;
    for (int32_t axis = 0; fits && axis < wanted->rank; axis++)
        fits = wanted->dims[axis] < 0 || wanted->dims[axis] == given->dims[axis];
    return fits;
}

bool view_is_dense(const motley_view *view) {
    if (!view->strides || motley_view_count(view) == 0)
        return true;
    int64_t dense = 1;
    for (int32_t axis = view->rank; axis-- > 0;) {
        if (view->dims[axis] != 1 && view->strides[axis] != dense)
            return false;
        dense *= view->dims[axis];
    }
    return true;
}

bool view_extent(const motley_view *view, int64_t *out_low, int64_t *out_high) {
    *out_low = *out_high = 0;
    if (motley_view_count(view) == 0)
        return true;
    int64_t strides[MOTLEY_MAX_RANK] = {0}, size = motley_dtype_bits(view->dtype) / 8;
    fill_strides(view, strides);
    *out_high = size;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        int64_t reach, *end = strides[axis] < 0 ? out_low : out_high;
        if (__builtin_mul_overflow(strides[axis], (view->dims[axis] - 1) * size, &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
    }
    return true;
}

typedef struct strided_copy {
    const motley_view *shape;
    int64_t to_strides[MOTLEY_MAX_RANK], from_strides[MOTLEY_MAX_RANK];
    int64_t element_bytes;
    int32_t outer_rank; /* the axes from here on are one run of bytes on both sides */
    size_t run_bytes;
} strided_copy;

static void copy_axis(const strided_copy *copy, int32_t axis, char *to, const char *from) {
    if (axis == copy->outer_rank) {
        memcpy(to, from, copy->run_bytes);
        return;
    }
    for (int64_t i = 0; i < copy->shape->dims[axis]; i++)
        copy_axis(copy, axis + 1, to + i * copy->to_strides[axis] * copy->element_bytes,
                  from + i * copy->from_strides[axis] * copy->element_bytes);
}

void view_copy(const motley_view *to, const motley_view *from) {
    if (motley_view_count(from) == 0)
        return;
    strided_copy copy = {.shape = from, .outer_rank = from->rank};
    copy.element_bytes = motley_dtype_bits(from->dtype) / 8;
    fill_strides(to, copy.to_strides);
    fill_strides(from, copy.from_strides);
    int64_t run = 1;
    while (copy.outer_rank > 0 && copy.to_strides[copy.outer_rank - 1] == run &&
           copy.from_strides[copy.outer_rank - 1] == run)
        run *= from->dims[--copy.outer_rank];
    copy.run_bytes = (size_t)(run * copy.element_bytes);
    copy_axis(&copy, 0, to->data, from->data);
}
