/* Places in a table for the nodes of a region, or for their values. A table by id would be as long
 * as the whole graph, and a graph may have thousands of regions. */
#ifndef SUPPORT_NUMBERING_H
#define SUPPORT_NUMBERING_H

#include <motley/graph.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct numbering {
    uint32_t *keys; /* by place: 1 more than an id, or 0 */
    size_t length;  /* of a table; a power of two, and never full */
} numbering;

/* The id of anything else gets a place that belongs to nothing, which is only to be read. */
static inline size_t place_of(const numbering *self, uint32_t id) {
    size_t at = (size_t)(id * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (self->length - 1);
    while (self->keys[at] && self->keys[at] != id + 1)
        at = (at + 1) & (self->length - 1);
    return at;
}

/* For up to `most` ids. The functions that make a numbering return false when memory is out. */
static inline bool numbering_init(numbering *self, size_t most) {
    for (self->length = 2; self->length < 2 * most;)
        self->length *= 2;
    self->keys = calloc(self->length, sizeof *self->keys);
    return self->keys != NULL;
}

static inline void numbering_add(numbering *self, uint32_t id) {
    self->keys[place_of(self, id)] = id + 1;
}

static inline void numbering_free(numbering *self) {
    free(self->keys);
}

static inline bool numbering_of_nodes(numbering *self, const motley_node *const *nodes,
                                      size_t count) {
    if (!numbering_init(self, count))
        return false;
    for (size_t i = 0; i < count; i++)
        numbering_add(self, nodes[i]->id);
    return true;
}

/* All that the nodes read or make. */
static inline bool numbering_of_values(numbering *self, const motley_node *const *nodes,
                                       size_t count) {
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most += (size_t)nodes[i]->input_count + nodes[i]->output_count;
    if (!numbering_init(self, most))
        return false;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t k = 0; k < nodes[i]->input_count; k++)
            if (nodes[i]->inputs[k])
                numbering_add(self, nodes[i]->inputs[k]->id);
        for (uint32_t k = 0; k < nodes[i]->output_count; k++)
            if (nodes[i]->outputs[k])
                numbering_add(self, nodes[i]->outputs[k]->id);
    }
    return true;
}

#endif
