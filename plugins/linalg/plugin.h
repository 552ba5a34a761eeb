/* What each file gives to the plugin's tables. The instance is the host table. */
#ifndef PLUGINS_LINALG_PLUGIN_H
#define PLUGINS_LINALG_PLUGIN_H

#include "support/arrays.h"

#include <motley/frontend.h>
#include <motley/linalg.h>

#define LINALG_VERSION 1

/* operators.c */
motley_status linalg_describe(void *instance, const motley_node *node, motley_traits *traits,
                              motley_error *error);
motley_status linalg_infer(void *instance, const motley_node *node,
                           const motley_inference *inference, motley_error *error);
double linalg_flops(void *instance, const motley_node *node, const motley_inference *inference);

/* graphs.c */
motley_status linalg_make_graph(void *instance, const motley_linalg_problem *problem,
                                motley_graph **out_graph, motley_error *error);

/* tiling.c */
motley_status linalg_locate(void *instance, const motley_linalg_problem *problem, uint32_t index,
                            motley_tile *out_tile, motley_error *error);

#endif
