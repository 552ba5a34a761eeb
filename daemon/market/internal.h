/* What billing and the market's routes share. */
#ifndef DAEMON_MARKET_INTERNAL_H
#define DAEMON_MARKET_INTERNAL_H

#include "billing.h"
#include "daemon/access/access.h"
#include "daemon/fields.h"
#include "daemon/store/funds.h"
#include "daemon/store/ledger.h"
#include "daemon/store/records.h"
#include "daemon/store/sellers.h"
#include "meters.h"

typedef struct payer {
    tally *unpaid; /* NULL if there is nothing */
    bool is_billed, has_funds;
} payer;

/* The energy counter of one piece of hardware. */
typedef struct counter {
    bool is_there;
    int64_t last_uj, risen_uj, working_uj; /* the last two since they were last stored */
} counter;

struct billing {
    motleyd *daemon;
    meters *meters;
    int64_t node;
    payer *payers; /* by owner */
    size_t payer_count;
    counter *counters; /* by device */
    uint64_t read_ns, forwarded_ns;
    int64_t due_us, stored_us, expired_us;
    bool are_funds_required, has_counter, has_worked, has_news, has_stopped;
    struct settlement *undone; /* a list, to try again */
    struct event *each_second;
    struct route_binding *bindings;
};

/* Has the store take what has gathered, before any later write. */
void billing_flush(struct billing *state);
void billing_note_payer(struct billing *state, int64_t owner, bool has_funds);

/* Routes. Each runs in a write, after what has fallen due; a long one then goes on in a read. */

typedef struct market_request {
    store_request asked; /* its `body` has the fields, from the query if there is no body */
    const struct market_route *route;
    int64_t node;
    char *cloud_file; /* NULL for the shipped one */

    /* For the route to set: */
    char *csv; /* an answer in place of the reply */
    audit check;
    int64_t payer; /* an owner whose funds have changed, or 0 */
    bool has_funds;
    int64_t due_us;
} market_request;

typedef motley_status (*market_step)(market_request *call, transaction *within,
                                     motley_error *error);

enum {
    ROUTE_FLUSHES = 1 << 0, /* it must see all serving so far */
    ROUTE_READS_CLOUDS = 1 << 1
};

typedef struct market_route {
    http_route http;    /* without its handler */
    const char *fields; /* those that it knows, between spaces; a "!" before one that it needs */
    market_step write, read;
    uint32_t flags;
} market_route;

/* Each ends with a NULL method. */
extern const market_route trading_routes[], viewing_routes[];

motley_status market_add_routes(struct billing *state, motley_error *error);

/* terms.c: the fields that many routes have. Each leaves its result as it is if there is none. */

bool is_administrator(const market_request *call);

/* Only an administrator may name another owner, or the house. */
motley_status read_owner(const market_request *call, transaction *within, const char *key,
                         int64_t *out_owner, motley_error *error);
motley_status read_resource(const market_request *call, uint32_t *out_resource,
                            motley_error *error);
motley_status read_region(const market_request *call, char region[MOTLEY_MARKET_REGION_SIZE],
                          motley_error *error);

/* Without a `name` it is this node; but if `provider` has others and not this, the first of those.
 */
motley_status find_seller(const market_request *call, transaction *within, const char *name,
                          int64_t provider, seller *out_seller, motley_error *error);

/* "from" and "to", each a day or a time; all time by default. */
motley_status read_span(const market_request *call, int64_t *out_from_us, int64_t *out_to_us,
                        motley_error *error);

/* The order or auction in the path. With `is_private`, another owner's is refused. */
motley_status find_record(const market_request *call, transaction *within, uint32_t kind,
                          bool is_private, json_t **out_record, motley_error *error);

/* An owner's account, as the API gives it. */
json_t *describe_account(transaction *within, int64_t owner);

#endif
