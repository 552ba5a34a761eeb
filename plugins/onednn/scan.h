/* Turns a list of nodes into operations. Claiming and preparing both do it, and so agree. */
#ifndef PLUGINS_ONEDNN_SCAN_H
#define PLUGINS_ONEDNN_SCAN_H

#include "operation.h"

/* An operation and its nodes; or, with `op` NULL, one node and why it cannot run. */
typedef struct finding {
    const operation *op;
    const char *reason;
    const motley_node *const *nodes;
    uint32_t node_count;
} finding;

typedef motley_status (*scan_visitor)(void *context, const finding *found, motley_error *error);

/* Visits in the order of `nodes`, with each pattern at the place of its last node. */
motley_status scan_nodes(const motley_node *const *nodes, uint32_t count, scan_visitor visit,
                         void *context, motley_error *error);

#endif
