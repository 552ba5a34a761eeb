/* The "market/1" interface: turns orders and usage into prices, trades and ledger postings.
 *
 * A market is a deterministic machine. It does no I/O and reads neither a clock nor a setting: its
 * state and its events follow from its snapshot and the commands since. A host that keeps those
 * can rebuild it. docs/market.md has the rules of the shipped markets. */
#ifndef MOTLEY_MARKET_H
#define MOTLEY_MARKET_H

#include <motley/plugin.h>

#define MOTLEY_MARKET_INTERFACE "market/1"

/* Amounts. Money counts billionths of a credit, a quantity billionths of its resource's unit, and
 * a price billionths of a credit for a whole unit. Times are Unix milliseconds. */

#define MOTLEY_MARKET_ONE INT64_C(1000000000)
#define MOTLEY_MARKET_MAX INT64_C(4000000000000000000) /* of any amount */
#define MOTLEY_MARKET_HOUR INT64_C(3600000)
#define MOTLEY_MARKET_NEVER INT64_MAX

/* What `quantity` costs at `price`, rounded down. -1 if either is negative, or if the result is
 * past MOTLEY_MARKET_MAX. */
static inline int64_t motley_market_value(int64_t price, int64_t quantity) {
    const uint64_t one = MOTLEY_MARKET_ONE, rate = (uint64_t)price, part = (uint64_t)quantity % one;
    uint64_t value;
    if ((price | quantity) >= 0 && !__builtin_mul_overflow(rate, (uint64_t)quantity, &value))
        return (int64_t)(value / one);
    if ((price | quantity) < 0 || __builtin_mul_overflow(rate, (uint64_t)quantity / one, &value) ||
        __builtin_add_overflow(value, rate / one * part + rate % one * part / one, &value))
        return -1;
    return value > (uint64_t)MOTLEY_MARKET_MAX ? -1 : (int64_t)value;
}

/* Resources. A capacity is the quantity that one hour gives: 8 GPUs, 64 GB, or 450 GB of egress. */
enum {
    MOTLEY_RESOURCE_CORE = 0,         /* core-hours */
    MOTLEY_RESOURCE_MEMORY = 1,       /* GB-hours, of 10^9 bytes */
    MOTLEY_RESOURCE_GPU_CONSUMER = 2, /* GPU-hours, by tier */
    MOTLEY_RESOURCE_GPU_PROFESSIONAL = 3,
    MOTLEY_RESOURCE_GPU_DATACENTRE = 4,
    MOTLEY_RESOURCE_GPU_PREMIUM = 5,
    MOTLEY_RESOURCE_ACCELERATOR = 6, /* hours of any other accelerator */
    MOTLEY_RESOURCE_EGRESS = 7,      /* GB */
    MOTLEY_RESOURCE_TOKENS = 8,      /* millions of tokens */
    MOTLEY_RESOURCE_COUNT = 9        /* a later release may add more, up to MOTLEY_MARKET_VALUES */
};

/* NULL past the last resource. */
static inline const char *motley_resource_name(uint32_t resource) {
    static const char names[][20] = {
        "core",           "memory",      "gpu-consumer", "gpu-professional",
        "gpu-datacentre", "gpu-premium", "accelerator",  "egress",
        "tokens"};
    return resource < MOTLEY_RESOURCE_COUNT ? names[resource] : NULL;
}

enum {
    MOTLEY_MARKET_HOUSE = 0,   /* the owner who runs the market, and gets its fees */
    MOTLEY_MARKET_VALUES = 24, /* room for a value by resource, or by hour of the day */
    MOTLEY_MARKET_REGION_SIZE =
        24 /* letters, digits, '-', '_' and '.', and a NUL; "" is a region */
};

/* Commands, each with the fields that it reads besides `time_ms` and `owner`. The host numbers
 * owners, nodes and jobs, the last two from 1; the market numbers orders and auctions.
 *
 * Every market takes those up to CHARGE. It may refuse any other as MOTLEY_UNSUPPORTED. */
enum {
    MOTLEY_MARKET_TICK = 1,     /* does what has fallen due: expiries, closings and renewals */
    MOTLEY_MARKET_DEPOSIT = 2,  /* amount */
    MOTLEY_MARKET_WITHDRAW = 3, /* amount */

    /* job, amount, SPONSORED. Opens a job, and moves its budget into escrow. With an amount of 0
     * it has no budget, and pays as it goes for as long as its owner can. */
    MOTLEY_MARKET_ESCROW = 4,
    /* job, values (the capacity that it needs, by resource), duration_ms (expected; 0 if unknown),
     * until_ms (a deadline up to which it may wait for cheaper hours; 0 to start when it can),
     * node (0 for any), region ("" for any), reputation (the least), price (the most for an hour
     * of all of it; 0 for any), BACKGROUND. Gives an OFFER. The house sells at list prices, without
     * limit, if the market does not know `node`, or if that is 0 and it knows no node at all.
     * MOTLEY_PENDING: the job must wait, as the OFFER explains, and nothing has changed.
     * MOTLEY_LIMIT: it cannot afford to run. */
    MOTLEY_MARKET_BUY = 5,
    /* job, values (the quantities used since it was last metered). Pays at the prices of its last
     * BUY, even if it was outbid since, or else at list prices; never more than the job has. */
    MOTLEY_MARKET_METER = 6,
    /* As METER, with COMPLETED or FAULT. Gives up its capacity and keeps its escrow, to BUY again.
     */
    MOTLEY_MARKET_RELEASE = 7,
    /* As RELEASE, but it refunds the rest and forgets the job, whatever state that is in. */
    MOTLEY_MARKET_SETTLE = 8,
    /* node, values (quantities used), SPONSORED. Pays for use outside any job, such as serving.
     * With FIXED and price, the house sells every unit at that, as when it has bought them
     * elsewhere. */
    MOTLEY_MARKET_CHARGE = 9,

    /* amount (0 ends it), duration_ms. Tops up the owner's allowance now and after each period. It
     * pays for jobs and serving before cash does, and cannot be withdrawn or traded. */
    MOTLEY_MARKET_ALLOW = 10,
    /* values (list prices), price (the fee, as a share added to a price), amount (the least stake
     * of a provider), FIXED. Forgets the house's tariffs. See `rule`. */
    MOTLEY_MARKET_RULES = 11,
    /* region, values (credits a kWh, by hour in UTC; all 0 forgets it). For the owner's nodes; the
     * house's tariff serves for those who have none. */
    MOTLEY_MARKET_TARIFF = 12,
    /* node, region, values (the capacity that it has; all 0 forgets it), OFFLINE. A change that its
     * listings do not fit is refused, or with OPERATOR withdraws them. */
    MOTLEY_MARKET_NODE = 13,
    /* node, resource, quantity (of its capacity; 0 withdraws it), price (of the hardware, a unit),
     * watts (for one of that capacity), until_ms (0 for no end). With neither price nor watts, the
     * list price is its cost. Replaces the node's listing of that resource. Hours that were sold
     * ahead stand in the way, unless OPERATOR has them refunded from the provider's stake. */
    MOTLEY_MARKET_LIST = 14,
    MOTLEY_MARKET_STAKE = 15,   /* amount, from cash */
    MOTLEY_MARKET_UNSTAKE = 16, /* amount */
    /* COMPLETED, FAULT or WRONG, amount (of its stake to forfeit, as far as that goes). Adds to the
     * record of `owner` as a provider. */
    MOTLEY_MARKET_REPORT = 17,

    /* resource, quantity, price (0 for a market order), until_ms (0 for no expiry), IMMEDIATE or
     * FILL_OR_KILL; and region to buy, or SELL and node to sell hours of its listing. The buyer
     * gets a holding, which that owner's jobs on that node use before they pay. */
    MOTLEY_MARKET_ORDER = 18,
    MOTLEY_MARKET_AMEND = 19,  /* id, price, quantity (left to trade), until_ms; 0 keeps each */
    MOTLEY_MARKET_CANCEL = 20, /* id */

    /* resource, quantity, price (the reserve), until_ms (when it closes); and job and region for a
     * sealed reverse auction, or SELL and node for a uniform-price auction of a block. */
    MOTLEY_MARKET_AUCTION = 21,
    /* id, price (0 takes the bid back); and node for a job, or quantity for a block. Replaces the
     * owner's earlier bid. */
    MOTLEY_MARKET_BID = 22,
    MOTLEY_MARKET_CALL_OFF = 23 /* id, of an auction */
};

/* Queries, with the events that answer them. Those marked "own" give what belongs to `owner`, or
 * with OPERATOR to anyone. Every market answers the first three. */
enum {
    MOTLEY_QUERY_ACCOUNTS = 101, /* own: a BALANCE for each account that is not empty */
    MOTLEY_QUERY_JOBS = 102,     /* own; job (0 for all): an ESCROW for each open job */
    MOTLEY_QUERY_PRICES = 103,   /* an OFFER from the house, with the list prices */
    /* As BUY, without `job`: an OFFER for each node that could serve, the cheapest first. */
    MOTLEY_QUERY_QUOTE = 104,
    MOTLEY_QUERY_OWNERS = 105,    /* own: OWNER */
    MOTLEY_QUERY_ORDERS = 106,    /* own; id (0 for all): an ORDER for each that rests */
    MOTLEY_QUERY_HOLDINGS = 107,  /* own: HOLDING */
    MOTLEY_QUERY_LISTINGS = 108,  /* node (0 for all): LISTING */
    MOTLEY_QUERY_AUCTIONS = 109,  /* id (0 for all): an AUCTION for each that is open */
    MOTLEY_QUERY_DEPTH = 110,     /* resource, region, id (most levels a side; 0 for all): LEVEL */
    MOTLEY_QUERY_STATISTICS = 111 /* STATISTICS for each resource and region that is in use */
};

enum {
    /* The host vouches for the command: it may act on what any owner has. */
    MOTLEY_MARKET_OPERATOR = 1 << 0,
    MOTLEY_MARKET_SPONSORED = 1 << 1,  /* paid from grants, so the owner needs no funds */
    MOTLEY_MARKET_BACKGROUND = 1 << 2, /* may be outbid */
    MOTLEY_MARKET_COMPLETED = 1 << 3,  /* for the provider's record: it did the work */
    MOTLEY_MARKET_FAULT = 1 << 4,      /* it lost the work */
    MOTLEY_MARKET_WRONG = 1 << 5,      /* it gave a wrong result */
    MOTLEY_MARKET_SELL = 1 << 6,
    MOTLEY_MARKET_IMMEDIATE = 1 << 7, /* what does not trade at once is cancelled */
    MOTLEY_MARKET_FILL_OR_KILL = 1 << 8,
    MOTLEY_MARKET_OFFLINE = 1 << 9, /* no job buys from it for now */
    MOTLEY_MARKET_FIXED = 1 << 10   /* list prices only: no orders, auctions or demand factor */
};

/* A command or a query. It has no pointer and no padding, so its bytes are a stored form too, with
 * `struct_size` as the version: a host pads a shorter one with zeros to bring it up to date. */
typedef struct motley_market_command {
    uint32_t struct_size;
    uint32_t kind;
    int64_t time_ms; /* one before the market's latest counts as that */
    uint64_t owner;  /* on whose behalf */
    uint64_t id;     /* an order or an auction */
    uint32_t flags;
    uint32_t resource;
    int64_t price;
    int64_t quantity;
    int64_t until_ms;
    uint64_t node;
    uint64_t job;
    int64_t amount; /* money */
    int64_t duration_ms;
    int64_t watts;      /* in billionths, like every amount */
    int64_t reputation; /* from 0 to 100 */
    char region[MOTLEY_MARKET_REGION_SIZE];
    int64_t values[MOTLEY_MARKET_VALUES];
} motley_market_command;

/* Events */

/* The balances of all accounts add up to 0, and only the first two kinds go below it. */
enum {
    MOTLEY_ACCOUNT_OUTSIDE = 1,   /* where deposits come from and withdrawals go; its id is 0 */
    MOTLEY_ACCOUNT_GRANTS = 2,    /* where allowances and sponsored use come from; its id is 0 */
    MOTLEY_ACCOUNT_CASH = 3,      /* of an owner */
    MOTLEY_ACCOUNT_ALLOWANCE = 4, /* of an owner */
    MOTLEY_ACCOUNT_STAKE = 5,     /* of an owner */
    MOTLEY_ACCOUNT_ESCROW = 6     /* of a job */
};

enum {
    MOTLEY_POSTING_DEPOSIT = 1,
    MOTLEY_POSTING_WITHDRAWAL = 2,
    MOTLEY_POSTING_ALLOWANCE = 3,
    MOTLEY_POSTING_ESCROW = 4,
    MOTLEY_POSTING_USAGE = 5,
    MOTLEY_POSTING_REFUND = 6,
    MOTLEY_POSTING_TRADE = 7,
    MOTLEY_POSTING_FEE = 8,
    MOTLEY_POSTING_STAKE = 9,
    MOTLEY_POSTING_FORFEIT = 10
};

/* Both entries of one movement of money. No balance changes without one. */
typedef struct motley_market_posting {
    uint32_t from_kind;
    uint32_t to_kind;
    uint64_t from;
    uint64_t to;
    int64_t amount; /* above 0 */
    uint32_t reason;
    uint32_t reserved;
    uint64_t job; /* 0 for none */
} motley_market_posting;

typedef struct motley_market_balance {
    uint32_t kind;
    uint32_t reserved;
    uint64_t id;
    int64_t amount;
    int64_t held; /* the part of cash that open bids hold; a hold moves no money */
} motley_market_balance;

enum {
    MOTLEY_ESCROW_WAITING = 1, /* it has no capacity */
    MOTLEY_ESCROW_RUNNING = 2,
    MOTLEY_ESCROW_OUTBID = 3, /* it has lost its capacity: stop it, RELEASE it and queue it again */
    MOTLEY_ESCROW_SETTLED = 4
};

/* A job, after each change. */
typedef struct motley_market_escrow {
    uint64_t job;
    uint64_t owner;
    uint64_t node;
    uint32_t state;
    uint32_t exhausted; /* 1 if it can pay for no more, and must stop */
    int64_t budget;
    int64_t spent;
    int64_t escrowed;
    int64_t refunded;
    int64_t stop_ms; /* when its budget ends, if it uses all that it bought; or NEVER */
} motley_market_escrow;

typedef struct motley_market_offer {
    uint64_t node; /* the command's, if the house sells */
    uint64_t provider;
    int64_t reputation;
    int64_t start_ms; /* now; or when to ask again; or NEVER: when capacity has changed hands */
    int64_t cost;     /* expected, for the whole duration */
    int64_t hourly;   /* for all of the capacity */
    char reason[160]; /* why it must wait; else "" */
    int64_t prices[MOTLEY_MARKET_VALUES]; /* by resource, fee included: what a policy should see */
} motley_market_offer;

/* A line of a receipt: the use of one resource. */
typedef struct motley_market_usage {
    uint64_t job; /* 0 for a CHARGE */
    uint64_t owner;
    uint64_t node;
    uint64_t provider;
    uint32_t resource;
    uint32_t reserved;
    int64_t quantity;
    int64_t price;
    int64_t cost;    /* paid now, fee included */
    int64_t prepaid; /* paid earlier, for the part that came from a holding */
    int64_t unpaid;  /* beyond the budget or the funds; it is not owed */
} motley_market_usage;

/* Orders met, an auction closed, or a job bought. A job's trade has the expected quantity, and its
 * money moves only as it is metered. */
typedef struct motley_market_trade {
    uint64_t buyer;
    uint64_t seller;
    uint64_t buy_order; /* of these four, those that took no part are 0 */
    uint64_t sell_order;
    uint64_t auction;
    uint64_t job;
    uint64_t node;
    int64_t price;
    int64_t quantity;
    int64_t value;
    uint32_t resource;
    uint32_t reserved;
    const char *region;
} motley_market_trade;

/* Of orders and auctions. */
enum {
    MOTLEY_ORDER_OPEN = 1,
    MOTLEY_ORDER_FILLED = 2, /* an auction: closed with a trade */
    MOTLEY_ORDER_CANCELLED = 3,
    MOTLEY_ORDER_EXPIRED = 4, /* an auction: closed without one */
    MOTLEY_ORDER_KILLED = 5,  /* it had to trade at once, and some or all of it could not */
    MOTLEY_ORDER_CROSSED = 6  /* it would have traded with a later order of the same owner */
};

/* An order, after each change. That of an ORDER, AMEND or CANCEL is the command's last event. */
typedef struct motley_market_order {
    uint64_t id;
    uint64_t owner;
    uint64_t node;
    uint32_t state;
    uint32_t flags;
    int64_t price;
    int64_t left;
    int64_t filled;
    int64_t until_ms;
    uint32_t resource;
    uint32_t reserved;
    const char *region;
} motley_market_order;

/* An auction, after each change. Its bids stay sealed. */
typedef struct motley_market_auction {
    uint64_t id;
    uint64_t owner;
    uint64_t job;  /* 0 for a block */
    uint64_t node; /* of a block; or the one that won the job */
    uint32_t state;
    uint32_t resource;
    int64_t quantity;
    int64_t reserve;
    int64_t until_ms;
    uint64_t bid_count;
    int64_t price; /* once it has closed */
    int64_t sold;
    const char *region;
} motley_market_auction;

typedef struct motley_market_owner {
    uint64_t owner;
    int64_t cash;
    int64_t held;
    int64_t escrowed;
    int64_t allowance; /* what is left of it */
    int64_t allowed;
    int64_t period_ms;
    int64_t renews_ms;
    int64_t stake;
    int64_t reputation;
    uint64_t completed;
    uint64_t faults;
    uint64_t wrong;
} motley_market_owner;

typedef struct motley_market_listing {
    uint64_t node;
    uint64_t provider;
    uint32_t resource;
    uint32_t flags;   /* OFFLINE */
    int64_t capacity; /* 0 once it is withdrawn */
    int64_t in_use;
    int64_t unsold; /* the quantity that it can still sell ahead */
    int64_t hardware_price;
    int64_t watts;
    int64_t until_ms;
    int64_t price; /* now, fee included */
    int64_t stake;
    int64_t reputation;
    const char *region;
} motley_market_listing;

/* Hours that were bought ahead, and are not used yet. They end with their listing. */
typedef struct motley_market_holding {
    uint64_t owner;
    uint64_t node;
    uint32_t resource;
    uint32_t reserved;
    int64_t quantity;
    int64_t paid;
    int64_t until_ms;
} motley_market_holding;

/* The orders at one price: bids and then asks, each from the best. */
typedef struct motley_market_level {
    uint32_t flags; /* SELL */
    uint32_t order_count;
    int64_t price;
    int64_t quantity;
} motley_market_level;

/* A price that does not exist is 0. Totals stop at MOTLEY_MARKET_MAX. */
typedef struct motley_market_statistics {
    uint32_t resource;
    uint32_t reserved;
    const char *region;
    int64_t capacity;
    int64_t in_use;
    int64_t demand_factor;
    int64_t spot; /* the lowest price of a listing */
    int64_t bid;
    int64_t ask;
    int64_t last; /* this and the rest are over all trades */
    int64_t low;
    int64_t high;
    int64_t volume;
    int64_t turnover;
    uint64_t trade_count;
} motley_market_statistics;

enum {
    MOTLEY_EVENT_POSTING = 1,
    MOTLEY_EVENT_BALANCE = 2,
    MOTLEY_EVENT_ESCROW = 3,
    MOTLEY_EVENT_OFFER = 4,
    MOTLEY_EVENT_USAGE = 5,
    MOTLEY_EVENT_TRADE = 6,
    MOTLEY_EVENT_ORDER = 7,
    MOTLEY_EVENT_AUCTION = 8,
    MOTLEY_EVENT_OWNER = 9,
    MOTLEY_EVENT_LISTING = 10,
    MOTLEY_EVENT_HOLDING = 11,
    MOTLEY_EVENT_LEVEL = 12,
    MOTLEY_EVENT_STATISTICS = 13
};

/* It and its texts are valid during `hear`. `struct_size` ends with the member that `kind` names,
 * so each may grow. A host skips a kind that it does not know. */
typedef struct motley_market_event {
    uint32_t struct_size;
    uint32_t kind;
    int64_t time_ms;
    union {
        motley_market_posting posting;
        motley_market_balance balance;
        motley_market_escrow escrow;
        motley_market_offer offer;
        motley_market_usage usage;
        motley_market_trade trade;
        motley_market_order order;
        motley_market_auction auction;
        motley_market_owner owner;
        motley_market_listing listing;
        motley_market_holding holding;
        motley_market_level level;
        motley_market_statistics statistics;
    };
} motley_market_event;

typedef struct motley_market_listener {
    uint32_t struct_size;
    uint32_t reserved;
    void (*hear)(void *context, const motley_market_event *event); /* may not call the market */
    void *context;
} motley_market_listener;

/* MOTLEY_MARKET_TELL(listener, now_ms, BALANCE, balance, .id = 7, .amount = 5); */
#define MOTLEY_MARKET_TELL(listener, time, KIND, member, ...)                                      \
    do {                                                                                           \
        motley_market_event motley_told;                                                           \
        motley_told.struct_size =                                                                  \
            offsetof(motley_market_event, member) + sizeof(motley_market_##member);                \
        motley_told.kind = MOTLEY_EVENT_##KIND;                                                    \
        motley_told.time_ms = (time);                                                              \
        motley_told.member = (motley_market_##member){__VA_ARGS__};                                \
        (listener)->hear((listener)->context, &motley_told);                                       \
    } while (0)

typedef void (*motley_market_write)(void *context, const void *bytes, uint64_t size);

/* A `state` is one market. An instance may open many, and each takes one call at a time. */
typedef struct motley_market {
    uint32_t struct_size;
    uint32_t reserved;

    /* An empty market if `size` is 0. A snapshot that is damaged, another market's or of a later
     * version is refused. The caller closes each state before it destroys the runtime. */
    motley_status (*open)(void *instance, const void *snapshot, uint64_t size, void **out_state,
                          motley_error *error);
    void (*close)(void *state);

    /* Only after MOTLEY_OK has anything changed, and only such commands need be kept. A refusal
     * tells no event: MOTLEY_INVALID for a bad value, MOTLEY_USAGE for what does not exist or is
     * another owner's, MOTLEY_LIMIT for want of funds or capacity, MOTLEY_BUSY if a TICK is due
     * first, or MOTLEY_UNSUPPORTED. After MOTLEY_NO_MEMORY the state can only be closed. */
    motley_status (*apply)(void *state, const motley_market_command *command,
                           const motley_market_listener *listener, motley_error *error);

    /* Changes nothing. */
    motley_status (*query)(void *state, const motley_market_command *query,
                           const motley_market_listener *listener, motley_error *error);

    /* Writes the whole state, with a version, in any number of pieces. Equal states give equal
     * bytes. */
    motley_status (*snapshot)(void *state, motley_market_write write, void *context,
                              motley_error *error);

    /* Optional. The time from which `apply` takes nothing but a TICK, or MOTLEY_MARKET_NEVER. */
    int64_t (*due_ms)(void *state);

    /* Optional. The plugin's settings as commands, and NULL past the last; the instance owns them.
     * A host that has opened a market and replayed its journal gives these the time, and applies
     * and keeps them like any others. So a change of settings never changes the past. */
    const motley_market_command *(*rule)(void *instance, uint32_t index);
} motley_market;

#endif
