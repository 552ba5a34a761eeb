/* The "processor/1" interface: devices that run nodes.
 *
 *     claim     for each plan      which nodes can you run, and how fast?
 *     prepare   for each region    symbolic shapes; pack the constants
 *     bind      for each new size  real shapes; say how much scratch memory a run needs
 *     submit    for each run
 *
 * `device`, `claim`, `prepare`, `submit` and `release` are required. Any of them may be called
 * from several threads at once, also for one prepared region; a bound state has one run at a time.
 * `device` arguments count the plugin's own devices from 0. The front end has checked each node's
 * inputs, attributes and shapes, but not the elements of inputs such as indices. */
#ifndef MOTLEY_PROCESSOR_H
#define MOTLEY_PROCESSOR_H

#include <motley/plugin.h>

#define MOTLEY_PROCESSOR_INTERFACE "processor/1"

enum {
    /* It computes in fewer bits than the model asks for, which the user must allow. */
    MOTLEY_OFFER_LOWER_PRECISION = 1 << 0
};

/* A group of nodes that a device runs whole or not at all. Offer nodes singly wherever they can
 * run alone, and price a likely fusion in the estimates; the policy then has more choices. */
typedef struct motley_offer {
    uint32_t struct_size;
    uint32_t node_count;
    const motley_node *const *nodes; /* no path from one to another may leave the group */
    double seconds;                  /* an estimate for the nodes' expected flops and bytes */
    /* What each value that comes from or goes to another device adds: a copy, a new layout, a
     * lost fusion. */
    double edge_seconds;
    double edge_seconds_per_byte;
    uint32_t flags;
    uint32_t reserved;
} motley_offer;

typedef struct motley_claim motley_claim;

/* Valid during `claim`. Both functions copy their arguments. A node is in at most one offer. */
struct motley_claim {
    uint32_t struct_size;
    uint32_t node_count;
    const motley_node *const *nodes; /* those to be placed, in order; every type is known */
    const motley_graph_info *graph;
    void (*offer)(motley_claim *claim, const motley_offer *offer);
    /* Says why, for the user who finds that no device takes the node. */
    void (*decline)(motley_claim *claim, const motley_node *node, const char *reason);
};

/* Nodes that run together on one device. This and all that it points to last until `release`. */
typedef struct motley_region {
    uint32_t struct_size;
    uint32_t node_count;
    const motley_node *const *nodes; /* in an order in which they can run */
    uint32_t input_count;
    uint32_t output_count;
    const motley_value *const *inputs;  /* read here and made elsewhere, constants aside */
    const motley_value *const *outputs; /* made here and needed elsewhere */
    const motley_graph_info *graph;
} motley_region;

/* Valid during `bind`, but the views themselves last until `unbind`. */
typedef struct motley_sizes {
    uint32_t struct_size;
    uint32_t reserved;
    /* By value id: the real shape of every value that the region's nodes read or write, late
     * outputs aside. `data` is set, in host memory, for the values that are the same in every run
     * of this binding: constants, shape arithmetic, and whatever decides a shape. For the others
     * it is NULL during `bind`. */
    const motley_view *const *values;
    motley_team *team; /* every run of this binding has a team with as many threads */
} motley_sizes;

/* The end of one submit or copy. */
struct motley_fence {
    uint32_t struct_size;
    uint32_t reserved;
    /* A plugin that can order work on its devices sets this to a number of its own, not 0, before
     * it returns MOTLEY_PENDING. The core then hands it later work at once, with the number in
     * `waits`, where it would otherwise wait. The earlier work may have ended by then. */
    uint64_t token;
};

/* One run of a region. It lasts until the work completes, except for `team`. */
struct motley_work {
    uint32_t struct_size;
    uint32_t wait_count;
    const uint64_t *waits; /* for an asynchronous device: tokens of work that must end first */
    motley_fence *fence;
    /* By value id, with the shapes of motley_sizes; the views may be others. The region's inputs,
     * constants and outputs have `data`: dense, in the device's space, aligned at least to the
     * element type, and at addresses that may differ from run to run. No output overlaps another
     * value, but for MOTLEY_NODE_IN_PLACE. Inputs are read-only. */
    const motley_view *const *values;
    void *scratch; /* as many bytes as `bind` asked for, aligned to 64; kept for this run only */
    uint64_t scratch_offset; /* as a view's offset */
    motley_team *team;       /* valid during `submit` */
    /* NULL unless the user is profiling. A processor may then report each of its kernels, during
     * `submit`. The core fills in the span's kind, worker and device. */
    void (*trace_step)(const motley_work *work, const motley_span *span);
};

/* Bytes to move between host memory and a device's space, or between two MOTLEY_DEVICE_HAS_PEERS
 * spaces; MOTLEY_DEVICE_LOST then speaks of the destination. It lasts until the work completes. */
typedef struct motley_copy {
    uint32_t struct_size;
    uint32_t wait_count;
    const uint64_t *waits;
    motley_fence *fence;
    uint32_t from_space; /* as the plugin numbers its spaces; 0 is the host */
    uint32_t to_space;
    const motley_view *from; /* dense, and of one type and shape */
    const motley_view *to;
} motley_copy;

typedef struct motley_processor {
    uint32_t struct_size;
    uint32_t reserved;

    /* NULL past the last device. The result lasts as long as the instance. A device with memory
     * of its own numbers its space from 1. */
    const motley_device_info *(*device)(void *instance, uint32_t device);

    /* Declines any node with an attribute that it does not know. */
    motley_status (*claim)(void *instance, uint32_t device, motley_claim *claim,
                           motley_error *error);

    /* The region is one offer or, with MOTLEY_DEVICE_MERGES, any number of whole offers. A late
     * node is always alone. */
    motley_status (*prepare)(void *instance, uint32_t device, const motley_region *region,
                             motley_team *team, void **out_prepared, motley_error *error);

    /* Returns MOTLEY_OK or an error if the work has ended, and MOTLEY_PENDING if it will end with
     * the host's `complete`. `bound` is NULL for a processor without `bind`. After
     * MOTLEY_DEVICE_LOST the device gets no more work, and what it had runs again elsewhere. */
    motley_status (*submit)(void *prepared, void *bound, const motley_work *work,
                            motley_error *error);

    /* Called after the last `unbind`. */
    void (*release)(void *prepared);

    /* Optional, as a pair. A sentence or a decoder brings new sizes on every run, so keep it
     * cheap. A session keeps its latest bindings and uses them again. */
    motley_status (*bind)(void *prepared, const motley_sizes *sizes, void **out_bound,
                          uint64_t *out_scratch_bytes, motley_error *error);
    void (*unbind)(void *prepared, void *bound);

    /* Required of a processor with a space of its own. `copy` returns as `submit` does. */
    motley_status (*allocate)(void *instance, uint32_t space, uint64_t bytes, void **out_handle,
                              motley_error *error);
    void (*free)(void *instance, uint32_t space, void *handle);
    motley_status (*copy)(void *instance, const motley_copy *copy, motley_error *error);

    /* For a processor whose library brings threads of its own, such as an OpenMP team. A run that
     * uses it borrows the team's cores, whose workers park, and the other devices' parallel loops
     * come here too, so that two sets of threads never compete. It calls `body` once on each of at
     * most `threads` threads, this one among them, each with a different slot below `threads`,
     * and returns when all have. */
    void (*run_team)(void *instance, uint32_t threads, void (*body)(void *context, uint32_t slot),
                     void *context);

    /* Optional. Measures the device, and overwrites the figures that it can. */
    motley_status (*calibrate)(void *instance, uint32_t device, motley_team *team,
                               motley_profile *profile, motley_error *error);

    /* Optional. See motley_runtime_energy. */
    motley_status (*read_energy)(void *instance, uint32_t device, double *out_joules,
                                 motley_error *error);

    /* Optional. See motley_runtime_temperature. */
    motley_status (*read_temperature)(void *instance, uint32_t device, double *out_celsius,
                                      motley_error *error);
} motley_processor;

#endif
