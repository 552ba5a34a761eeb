/* SplitMix64: numbers that follow from a seed, in any order. They are no secret. */
#ifndef SUPPORT_SPLITMIX_H
#define SUPPORT_SPLITMIX_H

#include <stdint.h>

#define SPLITMIX_STEP UINT64_C(0x9e3779b97f4a7c15)

/* Each bit of the result depends on all of `bits`. */
static inline uint64_t splitmix_finish(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint64_t splitmix_next(uint64_t *state) {
    return splitmix_finish(*state += SPLITMIX_STEP);
}

/* Number `index` of the seed's series. */
static inline uint64_t splitmix_at(uint64_t seed, uint64_t index) {
    return splitmix_finish(seed + (index + 1) * SPLITMIX_STEP);
}

/* From 0 to below 1. */
static inline double fraction_from_bits(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

#endif
