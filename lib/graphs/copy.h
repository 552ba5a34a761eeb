/* Makes a new graph of those parts of a finished one that some of its values need. */
#ifndef LIB_GRAPHS_COPY_H
#define LIB_GRAPHS_COPY_H

#include "builder.h"

#include <motley/frontend.h>

typedef struct graph_copy {
    graph_builder to;
    motley_graph *source;
    const motley_graph_info *info; /* of the source */
    uint32_t *ids;                 /* by the source's id; MOTLEY_NONE until it is there */
    bool *is_needed;
    const char *unread; /* ends the error for an input that is read, but was given no id */
} graph_copy;

void copy_begin(graph_copy *copy, const motley_api *api, motley_runtime *runtime,
                motley_graph *source, const char *name, motley_error *error);

/* Finishes the graph. The caller releases it, also after a failure. */
motley_status copy_end(graph_copy *copy, motley_graph **out_graph);

/* First, from the last node back: what is needed. `value` may be NULL. */
void copy_need(graph_copy *copy, const motley_value *value);
bool copy_needs(const graph_copy *copy, const motley_node *node);
void copy_need_inputs(graph_copy *copy, const motley_node *node);

/* The same for all that the values which are needed so far depend on. */
void copy_need_ancestors(graph_copy *copy);

/* Then, from the first node on. An input of the source must have been given an id. NULL gives
 * MOTLEY_NONE. */
uint32_t copy_value(graph_copy *copy, const motley_value *value);
/* `first` replaces input 0, unless it is MOTLEY_NONE. */
void copy_node(graph_copy *copy, const motley_node *node, uint32_t first);
/* The same with an id for each input. `restated`, unless NULL, replaces the attribute of its name.
 */
void copy_node_with(graph_copy *copy, const motley_node *node, const uint32_t *inputs,
                    const motley_attribute *restated);

/* All the nodes that the source's outputs need. */
void copy_all(graph_copy *copy);

/* The front end that knows a node, or NULL. */
const motley_frontend *frontend_of(const motley_api *api, motley_runtime *runtime,
                                   const motley_node *node, void **out_instance);

#endif
