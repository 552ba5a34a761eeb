#include "rule.h"

#include "support/fnv.h"
#include "support/splitmix.h"

#include <stdlib.h>

/* Each model has its own, or clients that alternate between two would pin each to one node. */
typedef struct turns {
    uint32_t next[256];
} turns;

static bool is_taken(const motley_replica *replica) {
    return replica->rank == 0 && replica->group_kind < 32 &&
           (rule.takes >> replica->group_kind & 1);
}

/* Mixed once more, since names that differ in their last letter must weigh independently. */
static uint64_t weigh(const char *session, const char *node) {
    return splitmix_finish(fnv_text(fnv_bytes(FNV_START, session, strlen(session) + 1), node));
}

static double load_of(const motley_replica *replica) {
    const double cores = (double)replica->cores * replica->group_size;
    return rule.prefers == IN_TURN           ? 0
           : rule.prefers == FEWEST_REQUESTS ? replica->requests
                                             : replica->requests / (cores > 0 ? cores : 1);
}

static bool is_better(const motley_route *asked, const motley_replica *a, const motley_replica *b) {
    return *asked->session ? weigh(asked->session, a->node) > weigh(asked->session, b->node)
                           : load_of(a) < load_of(b);
}

static motley_status route(void *instance, const motley_route *asked, uint32_t *out_index,
                           motley_error *error) {
    turns *self = instance;
    uint32_t *turn = &self->next[fnv_text(FNV_START, asked->model) % 256], best = MOTLEY_NONE;
    for (uint32_t i = 0; i < asked->replica_count; i++) {
        const uint32_t index = (*turn + i) % asked->replica_count;
        const motley_replica *each = asked->replicas[index];
        if (is_taken(each) &&
            (best == MOTLEY_NONE || is_better(asked, each, asked->replicas[best])))
            best = index;
    }
    if (best == MOTLEY_NONE)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "no %s that is online has the model \"%.200s\"", rule.lacking,
                           asked->model);
    *turn = *asked->session ? *turn : best + 1;
    *out_index = best;
    return MOTLEY_OK;
}

static const motley_router table = MOTLEY_INIT(motley_router, .route = route);
const motley_interface rule_interface =
    MOTLEY_INIT(motley_interface, .name = MOTLEY_ROUTER_INTERFACE, .table = &table);

motley_status rule_create(const motley_host *host, void **out_instance, motley_error *error) {
    (void)host;
    *out_instance = calloc(1, sizeof(turns));
    return *out_instance ? MOTLEY_OK : MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
}

void rule_destroy(void *instance) {
    free(instance);
}
