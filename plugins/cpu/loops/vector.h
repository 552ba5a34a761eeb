/* Vectors of `LANES` elements of the type `real`, in the compiler's own notation.
 *
 * The file of an instruction set defines those two, `lane_bits` (a signed integer as wide as
 * `real`), `REAL_DTYPE` and `TABLE_NAME`. It includes this, defines the primitives declared here,
 * and ends with table.h or table32.h, which build every loop from them. */
#ifndef CPU_LOOPS_VECTOR_H
#define CPU_LOOPS_VECTOR_H

#include "loops.h"

#include <math.h>
#include <string.h>

/* Loops take their operation as a function, and count on its being inlined. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define EACH_LANE UNROLLED for (int lane = 0; lane < LANES; lane++)

typedef real vector __attribute__((vector_size(LANES * sizeof(real))));
typedef lane_bits vector_bits __attribute__((vector_size(LANES * sizeof(real))));

/* The primitives. The first two touch `count` elements, fewer than LANES; other lanes read as 0. */
INLINE vector load_first(const real *from, int64_t count);
INLINE void store_first(real *to, vector value, int64_t count);
INLINE vector multiply_add(vector a, vector b, vector c);
INLINE vector choose(vector_bits mask, vector yes, vector no);
INLINE vector larger(vector a, vector b); /* these two give `b` if either is NaN */
INLINE vector smaller(vector a, vector b);
INLINE vector square_root(vector x);
INLINE vector even_lanes(vector low, vector high);
INLINE void transpose_square(vector rows[LANES]);

INLINE vector splat(real value) {
    return value - (vector){0};
}

INLINE vector load(const real *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(real *to, vector value) {
    memcpy(to, &value, sizeof value);
}

/* These take a `count` of up to LANES. */
INLINE vector load_some(const real *from, int64_t count) {
    return count < LANES ? load_first(from, count) : load(from);
}

INLINE void store_some(real *to, vector value, int64_t count) {
    if (count < LANES)
        store_first(to, value, count);
    else
        store(to, value);
}

INLINE vector_bits first_lanes(int64_t count) {
    vector_bits numbers = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers < (lane_bits)count;
}

/* Each lane takes the value of the one whose number differs from its own by the bit `distance`.
 * GCC 14 drops the first value of a vector whose every lane is then set, and warns of its lack. */
#pragma GCC diagnostic push
#if __GNUC__ >= 14 && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
INLINE vector_bits swap_lanes(vector_bits x, int distance) {
    vector_bits other = x;
    EACH_LANE other[lane] = x[lane ^ distance];
    return other;
}
#pragma GCC diagnostic pop

INLINE vector_bits sign_bits(vector x) {
    return (vector_bits)x & (vector_bits)-splat(0);
}

INLINE vector magnitude(vector x) {
    return (vector)((vector_bits)x ^ sign_bits(x));
}

/* NaN stays NaN. */
INLINE vector clamp(vector x, vector low, vector high) {
    return smaller(high, larger(low, x));
}

#endif
