/* Floating-point loops that reduce a row, and those built on them. See vector.h. */
#ifndef CPU_LOOPS_FOLDS_H
#define CPU_LOOPS_FOLDS_H

#include "maps.h"

/* Sums run in several chains to hide their latency, and in blocks to bound their rounding. */
enum { FOLD_CHAINS = 4, FOLD_STRIDE = FOLD_CHAINS * LANES, FOLD_BLOCK = 128 * FOLD_STRIDE };

INLINE real fold_lanes(vector x, vector_pair pair) {
    UNROLLED for (int distance = LANES / 2; distance; distance /= 2) {
        x = pair(x, (vector)swap_lanes((vector_bits)x, distance));
    }
    return x[0];
}

INLINE real fold_row(const real *in, int64_t count, vector_map map, const vector *parameters,
                     vector_pair pair, real identity) {
    const vector none = splat(identity);
    vector total = none;
    int64_t i = 0;
    while (i + FOLD_STRIDE <= count) {
        int64_t end = count - i < FOLD_BLOCK ? count : i + FOLD_BLOCK;
        vector chains[FOLD_CHAINS] = {none, none, none, none};
        for (; i + FOLD_STRIDE <= end; i += FOLD_STRIDE) {
            UNROLLED for (int64_t k = 0; k < FOLD_CHAINS; k++) {
                chains[k] = pair(chains[k], map(load(in + i + k * LANES), parameters));
            }
        }
        total = pair(total, pair(pair(chains[0], chains[1]), pair(chains[2], chains[3])));
    }
    for (; i + LANES <= count; i += LANES)
        total = pair(total, map(load(in + i), parameters));
    if (i < count) {
        vector last = map(load_first(in + i, count - i), parameters);
        total = pair(total, choose(first_lanes(count - i), last, none));
    }
    return fold_lanes(total, pair);
}

INLINE vector unchanged(vector x, const vector *unused) {
    (void)unused;
    return x;
}

INLINE vector squared_distance(vector x, const vector *center) {
    return (x - *center) * (x - *center);
}

INLINE vector exp_from(vector x, const vector *top) {
    return exp_of(x - *top);
}

#define VECTOR_FOLD(name, identity)                                                                \
    static void name##_fold(void *out, const void *in, int64_t rows, int64_t columns) {            \
        for (int64_t row = 0; row < rows; row++)                                                   \
            ((real *)out)[row] = fold_row((const real *)in + row * columns, columns, unchanged,    \
                                          NULL, name##_pair, (identity));                          \
    }

VECTOR_FOLD(add, 0)
VECTOR_FOLD(max, -INFINITY)
VECTOR_FOLD(min, INFINITY)

/* Two passes, since the mean of squares less the squared mean cancels. */
static void moments_loop(const void *in, int64_t count, double *out_mean, double *out_variance) {
    real sum = 0;
    add_fold(&sum, in, 1, count);
    *out_mean = sum / (double)count;
    vector center = splat((real)*out_mean);
    *out_variance = fold_row(in, count, squared_distance, &center, add_pair, 0) / (double)count;
}

INLINE vector exp_below(vector x, const vector *top) {
    return choose(x - *top == 0, splat(0), exp_of(x - *top));
}

INLINE vector one_at(vector x, const vector *top) {
    return choose(x == *top, splat(1), splat(0));
}

/* The largest element's term, 1, is kept out of the sum, where it would swallow the small ones. */
static void log_softmax_row(real *out, const real *in, int64_t count, vector top) {
    double others = fold_row(in, count, exp_below, &top, add_pair, 0);
    others += fold_row(in, count, one_at, &top, add_pair, 0) - 1;
    affine_loop(out, in, count, &(affine_map){top[0], 1, -log1p(others), -INFINITY, INFINITY});
}

/* The search may miss a NaN, which reaches every result through the sum. */
INLINE vector top_of(const real *in, int64_t count) {
    return splat(fold_row(in, count, unchanged, NULL, larger, -INFINITY));
}

static void softmax_loop(void *out, const void *in, int64_t count, bool logarithm) {
    const vector top = top_of(in, count);
    if (logarithm) {
        log_softmax_row(out, in, count, top);
        return;
    }
    map_row(out, in, count, exp_from, &top);
    real scale = 1 / fold_row(out, count, unchanged, NULL, add_pair, 0);
    pair_row(out, out, true, &scale, false, count, mul_pair);
}

#endif
