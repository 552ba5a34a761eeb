/* What "auto" measures, and how it settles on the fastest of some estimates. */
#ifndef LIB_MESH_GAUGE_H
#define LIB_MESH_GAUGE_H

#include "internal.h"

/* The worst of any rank. */
typedef struct mesh_gauge {
    double latency, bandwidth; /* of a message between the leader and another rank */
    double alone_rate;         /* flop/s of the leader while the others rest */
    double shared_rate;        /* and of a rank while all work */
    double alone_memory;       /* the bytes that the leader may take */
    double shared_memory;
} mesh_gauge;

/* Only the leader gets the results. */
motley_status gauge_measure(mesh *ranks, mesh_gauge *out_gauge, motley_error *error);

static inline double message_seconds(const mesh_gauge *gauge, double bytes) {
    return gauge->latency + bytes / gauge->bandwidth;
}

typedef struct mesh_estimate {
    uint32_t sizes[MESH_AXES];
    double seconds;
    double bytes; /* of memory, on the fullest rank */
} mesh_estimate;

/* The leader's first estimate is for itself alone. It says what it chose, and why. */
motley_status gauge_settle(mesh *ranks, const mesh_gauge *gauge, const mesh_estimate *estimates,
                           size_t count, motley_error *error);

#endif
