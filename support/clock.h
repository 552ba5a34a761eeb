/* Real time. A runtime's own clock is simulated while a simulated device is loaded. */
#ifndef SUPPORT_CLOCK_H
#define SUPPORT_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_ns(clockid_t which) {
    struct timespec now;
    (void)clock_gettime(which, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* A clock that never steps. */
static inline uint64_t steady_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static inline double steady_seconds(void) {
    return (double)steady_ns() / 1e9;
}

static inline struct timespec timespec_of(uint64_t ns) {
    return (struct timespec){(time_t)(ns / 1000000000U), (long)(ns % 1000000000U)};
}

#endif
