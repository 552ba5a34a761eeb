/* A prepared region: its nodes fused into operations, whatever their sizes will be. */
#ifndef PLUGINS_WEBGPU_REGION_H
#define PLUGINS_WEBGPU_REGION_H

#include "buffers.h"
#include "operators.h"
#include "support/numbering.h"

/* A node or a spelled-out function, and what follows it in its kernel, in the order of these
 * fields: bias, batch normalisation, addend, activation. */
struct operation {
    lowering *lower;
    variant variant;
    const motley_node *node; /* of a spelled-out function, the last */
    bool is_spelled;
    const motley_value *input, *output;
    const motley_value *scale; /* these three for a layer normalisation */
    int64_t axis;
    float epsilon;
    const motley_value *bias;
    const motley_node *batch_norm;
    uint64_t table_offset; /* of its factors and terms, in bytes */
    const motley_value *addend;
    activation activation;
    float parameters[2];
};

/* Where a value of the graph lies. */
typedef struct value_home {
    const motley_value *owner; /* the value whose bytes it is, if it is only a view of them */
    uint32_t lifetime;         /* from 1 for a value in scratch memory; 0 if the core places it */
    bool is_output;            /* of the region */
} value_home;

typedef struct webgpu_region {
    webgpu_device *device;
    const motley_region *source;
    operation *operations;
    uint32_t operation_count;
    numbering values;
    value_home *homes;                 /* by place in `values` */
    motley_lifetime *lifetimes;        /* without their sizes; a step is an operation */
    const motley_value **inner_values; /* one for each lifetime */
    uint32_t lifetime_count;
    device_buffer *table; /* NULL without batch normalisations */
} webgpu_region;

static inline value_home *region_home(const webgpu_region *region, const motley_value *value) {
    return &region->homes[place_of(&region->values, value->id)];
}

motley_status region_prepare(webgpu_device *device, const motley_region *source,
                             webgpu_region **out_region, motley_error *error);
void region_release(webgpu_region *region);

/* Fills in `operations`, which has room for one for each node. */
motley_status region_fuse(webgpu_region *region, motley_error *error);

/* What a batch normalisation takes in the table; 0 for NULL. */
uint64_t table_bytes(const motley_node *batch_norm);

/* The values that an operation reads are those from 0 to `operation_read_count`, NULL aside. */
uint32_t operation_read_count(const operation *reader);
const motley_value *operation_read(const operation *reader, uint32_t index);

#endif
