/* A device, and the regions that are prepared for it. */
#ifndef GPU_DEVICE_H
#define GPU_DEVICE_H

#include "gpu.h"
#include "kernels.h"
#include "plugins/shared/patterns.h"
#include "support/errors.h"
#include "support/numbering.h"

#include <pthread.h>

struct gpu_device {
    gpu_device_options options;
    pthread_mutex_t lock; /* for compiling */
    bool is_compiled;
    void *kernels[KERNEL_COUNT];
};

motley_status device_compile(gpu_device *device, motley_error *error);

/* A node, or the nodes that spell out one function. */
typedef struct region_unit {
    const motley_node *node; /* a pattern's last; NULL where a node is part of a later unit */
    const struct gpu_operator *row; /* NULL for a pattern */
    pattern spelled;
} region_unit;

struct gpu_region {
    const gpu_device *device;
    const motley_region *shown;
    region_unit *units;      /* one for each node */
    numbering nodes, values; /* give the places in the next two */
    uint32_t *unit_of;       /* MOTLEY_NONE outside the region */
    uint32_t *slot_of;       /* the region's outputs are first, then all else that it makes */
    uint32_t slot_count;
};

static inline uint32_t *region_slot(const gpu_region *region, const motley_value *value) {
    return &region->slot_of[place_of(&region->values, value->id)];
}

/* The one unit that reads a value which nothing outside the region needs, or NULL. */
const region_unit *region_sole_reader(const gpu_region *region, const motley_value *value);

#endif
