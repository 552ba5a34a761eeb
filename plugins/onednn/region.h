/* A prepared region: what holds for it at every size. All its bindings share it. */
#ifndef PLUGINS_ONEDNN_REGION_H
#define PLUGINS_ONEDNN_REGION_H

#include "device.h"
#include "operation.h"
#include "support/numbering.h"

#include <pthread.h>

/* A value that the region's operations read or write. */
typedef struct value_use {
    const motley_value *value;
    uint32_t reads;  /* an operation that has it twice counts twice */
    uint32_t reader; /* the index of the last */
    bool is_made;    /* by one of the operations */
    bool is_output;
} value_use;

typedef struct packed_weights packed_weights;

typedef struct region {
    const device *owner;
    operation *operations; /* in an order in which they can run */
    uint32_t operation_count;
    value_use *uses;
    uint32_t use_count;
    numbering values;
    uint32_t *use_numbers; /* by place in `values`: 1 more than its index in `uses`, or 0 */

    /* The only part that changes after region_create. */
    pthread_mutex_t lock;
    packed_weights **packs; /* a list for each operation */
} region;

motley_status region_create(const device *owner, const motley_region *nodes, region **out_region,
                            motley_error *error);
void region_destroy(region *prepared);

static inline uint32_t region_use_index(const region *prepared, const motley_value *value) {
    return prepared->use_numbers[place_of(&prepared->values, value->id)] - 1;
}

/* The one operation that needs `value`, inside the region or outside; otherwise NULL. */
const operation *region_only_reader(const region *prepared, const motley_value *value);

#endif
