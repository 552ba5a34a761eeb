/* Rendezvous hashing over the nodes that are in no group. */
#include "broken.h"
#include "support/fnv.h"

static uint64_t weigh(const void *instance, const motley_route *asked, uint32_t index) {
    const motley_replica *replica = asked->replicas[index];
    const uint64_t salt = fault("salts-its-hash")      ? (uintptr_t)instance
                          : fault("goes-by-position")  ? index
                          : fault("shuns-a-busy-node") ? replica->requests
                          : fault("hashes-the-count")  ? asked->replica_count
                                                       : 0;
    return fnv_text(fnv_text(fnv_bytes(FNV_START, &salt, sizeof salt), replica->node),
                    asked->session);
}

static motley_status route(void *instance, const motley_route *asked, uint32_t *out_index,
                           motley_error *error) {
    uint32_t best = MOTLEY_NONE;
    for (uint32_t i = 0; i < asked->replica_count; i++)
        if (asked->replicas[i]->group_kind == MOTLEY_REPLICA_ALONE &&
            (best == MOTLEY_NONE || weigh(instance, asked, i) > weigh(instance, asked, best)))
            best = i;
    if (best == MOTLEY_NONE)
        return MOTLEY_FAIL(error, fault("calls-none-busy") ? MOTLEY_BUSY : MOTLEY_UNSUPPORTED,
                           "every node is in a group");
    *out_index = best + (fault("counts-from-one") && !*asked->session);
    return MOTLEY_OK;
}

const motley_router broken_router = MOTLEY_INIT(motley_router, .route = route);
