#include "workers.h"

#include "daemon/fields.h"

#include <inttypes.h>

motley_status find_worker(transaction *within, const http_request *request, int64_t id,
                          int64_t epoch, pool_node **out_node, motley_error *error) {
    pool_node *node = *out_node = store_node_in_epoch(within, id, epoch);
    const caller *who = caller_of(request);
    /* A token that could not have joined a trusted node may not speak for one. */
    if (node && !(node->flags & NODE_COORDINATES) && node->owner == who->owner_id &&
        (caller_is_house(who) || !(node->flags & NODE_IS_TRUSTED)))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, STORE_CONFLICT,
                       "you have no node %" PRId64 " in epoch %" PRId64 "; join again", id, epoch);
}

motley_status lease_of_request(transaction *within, const http_request *request, lease **out_lease,
                               motley_error *error) {
    int64_t id = 0, epoch = 0, job = 0, generation = 0;
    pool_node *node;
    MOTLEY_TRY(query_int(request, "node", 1, INT64_MAX, &id, error));
    MOTLEY_TRY(query_int(request, "epoch", 1, INT64_MAX, &epoch, error));
    MOTLEY_TRY(query_int(request, "job", 1, INT64_MAX, &job, error));
    MOTLEY_TRY(query_int(request, "generation", 1, INT64_MAX, &generation, error));
    MOTLEY_TRY(find_worker(within, request, id, epoch, &node, error));
    return store_find_lease(within, node, job, generation, out_lease, error);
}
