/* The state of a market. `fixed` and `spot` are one machine under different rules, so that either
 * can take over the other's money.
 *
 * Each command checks everything first, and only then changes anything. */
#ifndef MARKET_STATE_H
#define MARKET_STATE_H

#include "holdings.h"
#include "side.h"
#include "support/amount.h"
#include "table.h"

#define ONE MOTLEY_MARKET_ONE
#define MOST MOTLEY_MARKET_MAX
#define HOUR MOTLEY_MARKET_HOUR
#define NEVER MOTLEY_MARKET_NEVER

enum { RESOURCES = MOTLEY_RESOURCE_COUNT, DAY_HOURS = 24, MAX_REGIONS = 256 };

typedef __int128 wide;
typedef motley_market_command command;
typedef unsigned long long printed_id; /* for "%llu" */

typedef struct account {
    int64_t amount;
    uint64_t id;
    uint32_t kind;
} account;

typedef enum timer_kind {
    ORDER_ENDS,
    AUCTION_CLOSES,
    LISTING_RUNS_OUT,
    ALLOWANCE_RENEWS
} timer_kind;

typedef struct timer {
    uint32_t place;
    timer_kind kind;
    uint64_t serial; /* orders timers that are due together; 0 while it is not set */
} timer;

typedef struct owner {
    entry entry;
    int64_t held; /* of its cash, by bids */
    account cash;
    uint32_t open_count; /* orders and auctions */
    account allowance;
    account stake;
    int64_t escrowed;
    int64_t allowed;
    int64_t period_ms;
    int64_t renews_ms;
    timer renewal;
    int64_t reputation;
    uint64_t completed;
    uint64_t faults;
    uint64_t wrong;
} owner;

enum { BIDS = 0, ASKS = 1 };

/* One resource in one region. */
typedef struct book {
    side sides[2]; /* keyed by price, which is negated for bids */
    struct region *region;
    uint32_t resource;
    wide capacity; /* of the listings of nodes that are online */
    wide in_use;
    int64_t last;
    int64_t low;
    int64_t high;
    int64_t volume;
    int64_t turnover;
    uint64_t trade_count;
} book;

typedef struct tariff {
    entry entry; /* by owner */
    int64_t prices[DAY_HOURS];
} tariff;

typedef struct region {
    char name[MOTLEY_MARKET_REGION_SIZE];
    uint32_t index;
    table tariffs;
    book books[RESOURCES];
} region;

/* Owners, listings and orders have what an order touches first, in as few cache lines as may be. */
typedef struct listing {
    _Alignas(64) int64_t capacity; /* 0 while it is not listed */
    int64_t until_ms;
    struct order *asks; /* the newest first */
    /* The quantities that are spoken for: */
    int64_t asked;
    int64_t auctioned;
    int64_t owed;  /* to holdings */
    wide expected; /* by running jobs, beyond their holdings */

    struct node *node;
    uint32_t resource;
    holding_list holdings;
    int64_t in_use;
    int64_t in_background; /* the part of that which may be outbid */
    int64_t hardware_price;
    int64_t watts;
    timer end;
} listing;

typedef struct node {
    entry entry;
    owner *provider;
    region *region;
    bool is_offline;
    struct job *jobs; /* those that hold capacity, the newest first */
    listing listings[RESOURCES];
    int64_t has[RESOURCES];
} node;

typedef struct order {
    entry entry;
    owner *owner;
    book *book;
    int64_t price;
    int64_t left;
    int64_t held;
    uint32_t flags;
    seat seat;
    int64_t filled;
    int64_t until_ms;
    uint64_t node_id;
    listing *listing; /* NULL for a bid */
    struct order *newer;
    struct order *older;
    timer expiry;
} order;

typedef struct bid {
    entry entry; /* by owner */
    uint64_t serial;
    int64_t price;
    int64_t quantity; /* of a block */
    uint64_t node_id; /* for a job */
} bid;

typedef struct auction {
    entry entry;
    owner *owner;
    listing *listing; /* of a block; NULL for a job */
    uint64_t job_id;
    char region[MOTLEY_MARKET_REGION_SIZE];
    uint32_t resource;
    int64_t quantity;
    int64_t reserve;
    int64_t until_ms;
    table bids;
    timer closing;
} auction;

/* A quantity at a price of its own, from an ask or an auction. */
typedef struct deal {
    int64_t price;
    int64_t quantity;
} deal;

/* What a job bought of one resource. */
typedef struct part {
    int64_t capacity;
    int64_t expected; /* its share of the listing's */
    int64_t price;
    deal deal;
} part;

typedef struct job {
    entry entry;
    owner *owner;
    account escrow;
    uint32_t state;
    uint32_t flags; /* SPONSORED, BACKGROUND */
    bool fell_short;
    int64_t budget;
    int64_t spent;
    int64_t from_allowance; /* the part of the escrow that is spent first */
    /* Of its last purchase: */
    owner *provider; /* NULL before the first */
    uint64_t node_id;
    uint64_t serial;
    int64_t fee_share;
    int64_t metered_ms;
    part parts[RESOURCES];
    node *holder; /* NULL unless it holds a node's capacity */
    struct job *newer;
    struct job *older;
    /* Of its reverse auction: */
    uint64_t auction_id; /* while that is open */
    uint64_t winner_id;
    uint32_t won_resource;
    deal won;
} job;

typedef struct machine {
    int64_t now_ms;
    const motley_market_listener *listener; /* during a call */
    motley_error *error;                    /* likewise */
    bool is_spoiled;                        /* memory ran out in the middle of a command */
    bool is_fixed;
    uint64_t serial; /* the last that was given out */
    uint64_t last_order;
    uint64_t last_auction;
    heap timers;
    table orders;
    table owners;
    table nodes;
    table jobs;
    table auctions;
    owner *house;
    account outside;
    account grants;
    int64_t fee;
    int64_t min_stake;
    int64_t list_prices[RESOURCES];
    uint32_t region_count;
    region *regions[MAX_REGIONS];
} machine;

#define TELL(market, ...) MOTLEY_MARKET_TELL((market)->listener, (market)->now_ms, __VA_ARGS__)
#define REFUSE(market, ...) MOTLEY_FAIL((market)->error, __VA_ARGS__)
#define NO_MEMORY(market) REFUSE(market, MOTLEY_NO_MEMORY, "out of memory")
#define TEXT(amount) amount_print(amount).text
#define CONTAINER(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* From 0 to MOST. */
static inline int64_t bounded(wide amount) {
    return amount < 0 ? 0 : amount > MOST ? MOST : (int64_t)amount;
}

/* motley_market_value, for prices and estimates, which may stop at MOST. Money may not. */
static inline int64_t worth(int64_t price, int64_t quantity) {
    int64_t value = motley_market_value(price, quantity);
    return value < 0 ? MOST : value;
}

static inline bool may_use(const command *given, uint64_t owner_id) {
    return given->owner == owner_id || given->flags & MOTLEY_MARKET_OPERATOR;
}

/* `found` owns the thing that the command names, or is NULL if there is no such thing. */
static inline motley_status check_access(machine *market, const command *given, const char *noun,
                                         uint64_t id, const owner *found) {
    if (!found)
        return REFUSE(market, MOTLEY_USAGE, "there is no %s %llu", noun, (printed_id)id);
    if (!may_use(given, found->entry.id))
        return REFUSE(market, MOTLEY_USAGE, "%s %llu is another owner's", noun, (printed_id)id);
    return MOTLEY_OK;
}

/* Refuses an `until_ms` that is neither 0 nor in the future. */
motley_status check_until(machine *market, const command *given);

/* NEVER clears the timer. */
void timer_set(machine *market, timer *set, timer_kind kind, int64_t due_ms);

#endif
