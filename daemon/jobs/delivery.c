/* A node says which leases it knows of, and is told the rest. So nothing is lost with an answer,
 * and any coordinator can give the next. */
#include "daemon/store/owners.h"
#include "internal.h"

#include <stdlib.h>

static int by_lease(const void *left, const void *right) {
    const tenure *a = left, *b = right;
    return a->job != b->job ? (a->job > b->job) - (a->job < b->job)
                            : (a->generation > b->generation) - (a->generation < b->generation);
}

void deliver(transaction *within, pool_node *node, tenure *tenures, size_t count,
             const courier *to) {
    qsort(tenures, count, sizeof *tenures, by_lease);
    const lease *last = NULL;
    for (lease *held = node->leases; held; held = held->next) {
        const tenure wanted = {held->job, held->generation, false, false};
        const tenure *known = bsearch(&wanted, tenures, count, sizeof *tenures, by_lease);
        if (!known && lease_job(within, held)) {
            to->start(to->context, held,
                      !last || last->shift != held->shift || last->leased_us != held->leased_us);
            last = held;
        }
        if (held->stop && !(known && known->is_stopping))
            to->stop(to->context, held->job, held->generation, held->stop);
        if (held->meeting && !(known && known->has_met))
            to->meet(to->context, held);
    }
    for (const tenure *known = tenures; known < tenures + count; known++)
        if (!known->is_stopping && !lease_find(within, node, known->job, known->generation))
            to->stop(to->context, known->job, known->generation, STOP_NONE);
    node->has_news = false;
}

attempt_terms terms_of_lease(const step *doing, const lease *held) {
    transaction *within = doing->plan.within;
    owner_record owner;
    (void)store_get_owner(within, held->owner, &owner);
    const int64_t room = owner.caps.max_stored_bytes;
    attempt_terms terms = {.max_run_us = owner.caps.max_run_us,
                           .max_log_bytes = doing->max_log_bytes,
                           .max_output_bytes = room != NO_CAP && room < doing->max_blob_size
                                                   ? room
                                                   : doing->max_blob_size,
                           .carries_checkpoints = !roster_is_lone(within)};
    memcpy(terms.owner, owner.name, sizeof terms.owner);
    return terms;
}
