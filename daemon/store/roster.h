/* The pool's nodes and their leases. They are the tables `nodes` and `leases`, held in memory by
 * the store's writes, which alone may use them. A pointer lasts until its transaction ends.
 *
 * A node works under one lease that it renews, and its epoch grows whenever its jobs are taken from
 * it. Each attempt at a job has a generation of its own, and whatever a node says of a job counts
 * only while it holds that lease. So one that was paused or cut off can record nothing. */
#ifndef DAEMON_STORE_ROSTER_H
#define DAEMON_STORE_ROSTER_H

#include "daemon/matching/traits.h"
#include "jobs.h"

typedef enum node_state { NODE_ONLINE, NODE_DRAINING, NODE_MAINTENANCE } node_state;

/* Ends with a NULL. */
extern const char *const node_state_names[];

/* These numbers are stored, as are those of the next two lists. */
enum {
    NODE_COORDINATES = 1 << 0,
    NODE_IS_TRUSTED = 1 << 1, /* it is the house's own; any other is a stranger's */
    NODE_TAKES_WORK = 1 << 2  /* as far as it is concerned */
};

typedef enum lease_purpose {
    LEASE_BOUGHT = 0,
    LEASE_SPARE = 1, /* a second run beside a straggler, which buys only if it ends first */
    LEASE_CHECK = 2  /* of a stranger's result */
} lease_purpose;

typedef enum lease_stop {
    STOP_NONE = 0,
    STOP_OUTBID = 1,
    STOP_MAINTENANCE = 2,
    STOP_RANK = 3,
    STOP_DEADLINE = 4,
    STOP_RUN_TIME = 5,
    STOP_BUDGET = 6, /* or for a job without one, pool.max_stranger_cost */
    STOP_FUNDS = 7,
    STOP_CANCELLED = 8
} lease_stop;

typedef struct lease {
    struct lease *next;        /* of its node, the oldest first */
    struct lease *next_of_job; /* the roster's own */
    struct pool_node *node;
    int64_t job, generation, owner;
    int64_t shift, leased_us; /* leases in which both are equal share one grant */
    int64_t hourly;           /* its price */
    uint64_t likeness;        /* equal for jobs that surely take about as long */
    int32_t priority, rank;
    lease_purpose purpose;
    grant held;
    lease_stop stop;
    int64_t stopped_us;
    char *meeting;
    int64_t log_bytes, blob_bytes; /* that this coordinator has been sent */
    bool was_raced;                /* as far as this coordinator knows */
    stored_job loaded;             /* see lease_job */
} lease;

typedef enum node_fact { FACT_DESCRIPTION, FACT_REPORT, FACT_CACHED, FACT_MODELS, FACTS } node_fact;

typedef struct pool_node {
    int64_t id; /* the market's too */
    char name[NODE_NAME_SIZE], instance[INSTANCE_SIZE], secret[NODE_SECRET_SIZE];
    int64_t owner, provider;
    char region[MOTLEY_MARKET_REGION_SIZE];
    node_state state;
    uint32_t flags;
    int64_t epoch, seen_us, last_batch;
    int64_t lease_until_us; /* 0 while it is offline */
    json_t *facts[FACTS];   /* each may be NULL, but for the first */
    node_traits traits;     /* of its description */
    lease *leases;
    /* Differs from all that any node had before, whenever there is something to tell this one. */
    uint64_t version;
    bool has_news; /* from this transaction, which it was not told yet */

    /* The scheduler's own. */
    const void *visitor; /* its latest request here, only to tell that by */
    uint64_t round;
    machine_load load, kept;

    /* The roster's own. */
    uint64_t fact_hashes[FACTS], shape;
    struct pool_node *next_changed;
    bool is_changed;
} pool_node;

/* The next after `*place`, which starts at 0; NULL past the last. Forgotten ones are left out. */
pool_node *roster_next(transaction *within, size_t *place);
#define FOR_EACH_NODE(each, within)                                                                \
    for (size_t place_of_##each = 0, each##_once = 1; each##_once; each##_once = 0)                \
        for (pool_node * (each); ((each) = roster_next((within), &place_of_##each));)

/* Every id is below it. */
size_t roster_span(const transaction *within);

/* NULL if there is none. */
pool_node *roster_node(transaction *within, int64_t id);
pool_node *roster_find(transaction *within, const char *name);

/* Also one that is forgotten or new, which has no description yet. NULL after a failure. */
pool_node *roster_admit(transaction *within, const char *name);

/* Whether there is one node, which coordinates and takes jobs itself. */
bool roster_is_lone(transaction *within);

/* It changes when nodes come and go, and with their states, descriptions and models. */
uint64_t roster_shape(const transaction *within);

/* After a change to a node's fields. `is_news` if the node must hear of it. */
void roster_note_change(transaction *within, pool_node *node, bool is_news);

/* A description must have passed traits_read. With none, the node is forgotten. */
void roster_set_fact(transaction *within, pool_node *node, node_fact which, json_t *value);

static inline bool node_is_online(const pool_node *node) {
    return node->lease_until_us && node->state == NODE_ONLINE && (node->flags & NODE_TAKES_WORK);
}

/* Fails, with the reason, if the job could not run there even with nothing else running. */
motley_status node_suits(const pool_node *node, const job_spec *spec, motley_error *error);

static inline bool node_is_in_region(const pool_node *node, const job_spec *spec) {
    const char *region = spec->needs.region;
    return !region || !*region || strcmp(region, node->region) == 0;
}

/* "offline", or what it is set to. */
const char *node_state_name(const pool_node *node);

/* Leases */

/* Copies `terms`, and takes its `loaded`. NULL after a failure. */
lease *lease_add(transaction *within, const lease *terms);
void lease_remove(transaction *within, lease *held);

/* After a change to its stop or its meeting, which its node must hear of. */
void lease_note_change(transaction *within, lease *held);

/* One that a node holds; or any of a job but `other_than`. NULL if there is none. */
lease *lease_find(transaction *within, const pool_node *node, int64_t job, int64_t generation);
lease *lease_of_job(transaction *within, int64_t job, const lease *other_than);

/* It lasts as long as the lease. NULL after a failure. */
const stored_job *lease_job(transaction *within, lease *held);

/* The owner who holds what its node sends, until a result names it. A stranger's uploads so take
 * none of the room of the job's owner. */
static inline int64_t lease_uploader(const lease *held) {
    return held->node->flags & NODE_IS_TRUSTED ? held->owner : held->node->owner;
}

/* The first lease of the next shift of its node, or NULL. */
lease *lease_next_shift(const lease *held);

#endif
