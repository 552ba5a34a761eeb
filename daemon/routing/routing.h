/* A coordinator passes requests for inference on to the nodes that have the model, and those for
 * kernels to the node that they name. Only trusted nodes get any. All of this belongs to the loop's
 * thread, and on a worker does nothing. */
#ifndef DAEMON_ROUTING_H
#define DAEMON_ROUTING_H

#include "daemon/matching/traits.h"

/* For http_options.divert, with the daemon as its context. */
bool routing_divert(http_request *request, const http_route *route, void *context);

/* Sets the names of the models that other nodes have: language models, or all the others. */
void routing_add_models(const motleyd *daemon, bool are_language, json_t *names);

/* How a trusted node that is online is called. They last until the loop's next turn. */
motley_status routing_find_node(const motleyd *daemon, const char *name, const char **out_address,
                                const char **out_secret, motley_error *error);

/* As /v1/pool has it. */
json_t *routing_describe(const motleyd *daemon);

extern const motleyd_part routing_part;

#endif
