/* Errors that all parts word alike. Each gives back its status, and `error` may be NULL. */
#ifndef SUPPORT_ERRORS_H
#define SUPPORT_ERRORS_H

#include <motley/node.h>

#define OUT_OF_MEMORY(error) MOTLEY_FAIL((error), MOTLEY_NO_MEMORY, "out of memory")

static inline const char *error_text(const motley_error *error) {
    return error && error->message[0] ? error->message : "no reason given";
}

/* Fails with `context` and then the message of `cause`. */
static inline motley_status error_from(motley_error *error, motley_status status,
                                       const char *context, const motley_error *cause) {
    return MOTLEY_FAIL(error, status, "%s: %s", context, error_text(cause));
}

/* Puts `context` before the message of a call that failed with `status`. */
static inline motley_status error_within(motley_error *error, motley_status status,
                                         const char *context) {
    return error_from(error, status, context, error);
}

/* The same with a node, such as: node "conv1" (Conv). MOTLEY_OK passes through. */
static inline motley_status error_at_node(motley_error *error, motley_status status,
                                          const motley_node *node) {
    if (status == MOTLEY_OK)
        return status;
    const motley_value *output = motley_node_output(node, 0);
    if (*node->name || !output)
        return MOTLEY_FAIL(error, status, "node \"%.120s\" (%.60s): %s", node->name, node->op,
                           error_text(error));
    return MOTLEY_FAIL(error, status, "the %.60s node that makes \"%.120s\": %s", node->op,
                       output->name, error_text(error));
}

#endif
