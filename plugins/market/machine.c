/* Checks each command, hands it to its part of the market, and keeps the time. */
#include "machine.h"

#include "accounts.h"
#include "auctions.h"
#include "buying.h"
#include "jobs.h"
#include "orders.h"
#include "pricing.h"
#include "queries.h"
#include "supply.h"

#define LATEST_MS INT64_C(253402300799999) /* the end of the year 9999 */

motley_status machine_open(void *instance, const void *snapshot, uint64_t size, void **out_state,
                           motley_error *error) {
    (void)instance;
    machine *market = calloc(1, sizeof *market);
    if (!market)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    market->error = error;
    market->orders.ids_rise = true;
    market->outside.kind = MOTLEY_ACCOUNT_OUTSIDE;
    market->grants.kind = MOTLEY_ACCOUNT_GRANTS;
    market->house = owner_get(market, MOTLEY_MARKET_HOUSE);
    motley_status status = !market->house ? NO_MEMORY(market)
                           : size         ? machine_restore(market, snapshot, size)
                                          : MOTLEY_OK;
    if (status == MOTLEY_OK)
        *out_state = market;
    else
        machine_close(market);
    return status;
}

void machine_close(void *state) {
    machine *market = state;
    FOR_EACH_RECORD (node, seller, &market->nodes)
        for (uint32_t resource = 0; resource < RESOURCES; resource++)
            holdings_clear(&seller->listings[resource].holdings);
    FOR_EACH_RECORD (auction, open, &market->auctions)
        table_clear(&open->bids);
    for (uint32_t i = 0; i < market->region_count; i++) {
        for (uint32_t resource = 0; resource < RESOURCES; resource++) {
            side_free(&market->regions[i]->books[resource].sides[BIDS]);
            side_free(&market->regions[i]->books[resource].sides[ASKS]);
        }
        table_clear(&market->regions[i]->tariffs);
        free(market->regions[i]);
    }
    table_clear(&market->orders);
    table_clear(&market->owners);
    table_clear(&market->nodes);
    table_clear(&market->jobs);
    table_clear(&market->auctions);
    free(market->timers.slots);
    free(market);
}

void timer_set(machine *market, timer *set, timer_kind kind, int64_t due_ms) {
    set->kind = kind;
    if (due_ms == NEVER) {
        if (set->serial)
            heap_remove(&market->timers, set->place);
        set->serial = 0;
    } else if (set->serial) {
        heap_replace(&market->timers, set->place, (slot){due_ms, set->serial, &set->place});
    } else if (heap_push(&market->timers, (slot){due_ms, market->serial + 1, &set->place})) {
        set->serial = ++market->serial;
    } else {
        market->is_spoiled = true;
    }
}

int64_t machine_due_ms(void *state) {
    const machine *market = state;
    return market->timers.count ? market->timers.slots[0].key : NEVER;
}

/* Each timer acts at its own time, so it does not matter how often the host ticks. */
static motley_status apply_tick(machine *market, const command *given) {
    (void)given;
    const int64_t end_ms = market->now_ms;
    while (machine_due_ms(market) <= end_ms && !market->is_spoiled) {
        timer *due = CONTAINER(market->timers.slots[0].place, timer, place);
        market->now_ms = machine_due_ms(market);
        if (due->kind == ORDER_ENDS)
            order_retire(market, CONTAINER(due, order, expiry), MOTLEY_ORDER_EXPIRED);
        else if (due->kind == AUCTION_CLOSES)
            auction_close(market, CONTAINER(due, auction, closing));
        else if (due->kind == LISTING_RUNS_OUT)
            listing_run_out(market, CONTAINER(due, listing, end));
        else
            allowance_renew(market, CONTAINER(due, owner, renewal), end_ms);
    }
    market->now_ms = end_ms;
    return MOTLEY_OK;
}

/* Going over to fixed prices frees all that orders and auctions hold. */
static motley_status apply_rules(machine *market, const command *given) {
    if (given->price > ONE)
        return REFUSE(market, MOTLEY_INVALID, "the fee is a share from 0 to 1, not %s",
                      TEXT(given->price));
    market->fee = given->price;
    market->min_stake = given->amount;
    market->is_fixed = given->flags & MOTLEY_MARKET_FIXED;
    memcpy(market->list_prices, given->values, sizeof market->list_prices);
    for (uint32_t i = 0; i < market->region_count; i++) {
        tariff *own = table_find(&market->regions[i]->tariffs, MOTLEY_MARKET_HOUSE);
        if (own)
            table_delete(&market->regions[i]->tariffs, own);
    }
    if (!market->is_fixed)
        return MOTLEY_OK;
    auctions_call_off(market, NULL);
    void **orders = table_sorted(&market->orders);
    if (!orders)
        return NO_MEMORY(market);
    for (void **at = orders; *at; at++)
        order_retire(market, *at, MOTLEY_ORDER_CANCELLED);
    free(orders);
    return MOTLEY_OK;
}

/* Beyond the flags that a command takes, the arrays that it reads. */
enum {
    REGION = 1 << 28,
    BY_RESOURCE = 1 << 29,
    BY_HOUR = 1 << 30,
    ARRAYS = REGION | BY_RESOURCE | BY_HOUR,
    OUTCOMES = MOTLEY_MARKET_COMPLETED | MOTLEY_MARKET_FAULT | MOTLEY_MARKET_WRONG,
    WANTS = REGION | BY_RESOURCE | MOTLEY_MARKET_BACKGROUND,
    FIRST_QUERY = MOTLEY_QUERY_ACCOUNTS
};

typedef struct handler {
    motley_status (*run)(machine *market, const command *given);
    uint32_t takes;
} handler;

static const handler commands[] = {
    [MOTLEY_MARKET_TICK] = {apply_tick, 0},
    [MOTLEY_MARKET_DEPOSIT] = {apply_deposit, 0},
    [MOTLEY_MARKET_WITHDRAW] = {apply_withdraw, 0},
    [MOTLEY_MARKET_ESCROW] = {apply_escrow, MOTLEY_MARKET_SPONSORED},
    [MOTLEY_MARKET_BUY] = {apply_buy, WANTS},
    [MOTLEY_MARKET_METER] = {apply_meter, BY_RESOURCE},
    [MOTLEY_MARKET_RELEASE] = {apply_meter, BY_RESOURCE | OUTCOMES},
    [MOTLEY_MARKET_SETTLE] = {apply_meter, BY_RESOURCE | OUTCOMES},
    [MOTLEY_MARKET_CHARGE] = {apply_charge,
                              BY_RESOURCE | MOTLEY_MARKET_SPONSORED | MOTLEY_MARKET_FIXED},
    [MOTLEY_MARKET_ALLOW] = {apply_allow, 0},
    [MOTLEY_MARKET_RULES] = {apply_rules, BY_RESOURCE | MOTLEY_MARKET_FIXED},
    [MOTLEY_MARKET_TARIFF] = {apply_tariff, REGION | BY_HOUR},
    [MOTLEY_MARKET_NODE] = {apply_node, REGION | BY_RESOURCE | MOTLEY_MARKET_OFFLINE},
    [MOTLEY_MARKET_LIST] = {apply_list, 0},
    [MOTLEY_MARKET_STAKE] = {apply_stake, 0},
    [MOTLEY_MARKET_UNSTAKE] = {apply_unstake, 0},
    [MOTLEY_MARKET_REPORT] = {apply_report, OUTCOMES},
    [MOTLEY_MARKET_ORDER] = {apply_order, MOTLEY_MARKET_SELL | MOTLEY_MARKET_IMMEDIATE |
                                              MOTLEY_MARKET_FILL_OR_KILL},
    [MOTLEY_MARKET_AMEND] = {apply_amend, 0},
    [MOTLEY_MARKET_CANCEL] = {apply_cancel, 0},
    [MOTLEY_MARKET_AUCTION] = {apply_auction, REGION | MOTLEY_MARKET_SELL},
    [MOTLEY_MARKET_BID] = {apply_bid, 0},
    [MOTLEY_MARKET_CALL_OFF] = {apply_call_off, 0}};

static const handler queries[] = {[MOTLEY_QUERY_ACCOUNTS - FIRST_QUERY] = {query_accounts, 0},
                                  [MOTLEY_QUERY_JOBS - FIRST_QUERY] = {query_jobs, 0},
                                  [MOTLEY_QUERY_PRICES - FIRST_QUERY] = {query_prices, BY_RESOURCE},
                                  [MOTLEY_QUERY_QUOTE - FIRST_QUERY] = {query_quote, WANTS},
                                  [MOTLEY_QUERY_OWNERS - FIRST_QUERY] = {query_owners, 0},
                                  [MOTLEY_QUERY_ORDERS - FIRST_QUERY] = {query_orders, 0},
                                  [MOTLEY_QUERY_HOLDINGS - FIRST_QUERY] = {query_holdings, 0},
                                  [MOTLEY_QUERY_LISTINGS - FIRST_QUERY] = {query_listings, 0},
                                  [MOTLEY_QUERY_AUCTIONS - FIRST_QUERY] = {query_auctions, 0},
                                  [MOTLEY_QUERY_DEPTH - FIRST_QUERY] = {query_depth, REGION},
                                  [MOTLEY_QUERY_STATISTICS - FIRST_QUERY] = {query_statistics, 0}};

motley_status check_until(machine *market, const command *given) {
    if (!given->until_ms || given->until_ms > market->now_ms)
        return MOTLEY_OK;
    return REFUSE(market, MOTLEY_INVALID, "its end passed %lld ms ago",
                  (long long)(market->now_ms - given->until_ms));
}

static motley_status check_amount(machine *market, const char *name, int64_t amount) {
    if (amount < 0)
        return REFUSE(market, MOTLEY_INVALID, "the %s %s is negative", name, TEXT(amount));
    if (amount > MOST)
        return REFUSE(market, MOTLEY_INVALID, "the %s %s is too large; the most is %s", name,
                      TEXT(amount), TEXT(MOST));
    return MOTLEY_OK;
}

static motley_status check_time(machine *market, const char *name, int64_t time_ms) {
    if (time_ms >= 0 && time_ms <= LATEST_MS)
        return MOTLEY_OK;
    return REFUSE(market, MOTLEY_INVALID, "the %s %lld ms is %s", name, (long long)time_ms,
                  time_ms < 0 ? "negative" : "past the year 9999");
}

__attribute__((cold, noinline)) static motley_status
check_each_field(machine *market, const command *given, uint32_t takes) {
    for (uint32_t at = sizeof *given; at < given->struct_size; at++)
        if (((const char *)given)[at])
            return REFUSE(market, MOTLEY_UNSUPPORTED, "the command has fields of a later release");
    if (given->flags & ~((takes & ~ARRAYS) | MOTLEY_MARKET_OPERATOR))
        return REFUSE(market, MOTLEY_INVALID, "command %u does not take the flags %#x", given->kind,
                      given->flags);
    if (given->resource >= RESOURCES)
        return REFUSE(market, MOTLEY_INVALID, "there is no resource %u", given->resource);
    if (given->reputation < 0 || given->reputation > 100 * ONE)
        return REFUSE(market, MOTLEY_INVALID, "a reputation is from 0 to 100, not %s",
                      TEXT(given->reputation));
    MOTLEY_TRY(check_amount(market, "price", given->price));
    MOTLEY_TRY(check_amount(market, "quantity", given->quantity));
    MOTLEY_TRY(check_amount(market, "amount", given->amount));
    MOTLEY_TRY(check_amount(market, "power", given->watts));
    MOTLEY_TRY(check_time(market, "time", given->time_ms));
    MOTLEY_TRY(check_time(market, "end", given->until_ms));
    return check_time(market, "duration", given->duration_ms);
}

/* True of nearly every good command, and of no bad one: each bound is a power of two at or below
 * the real one. */
static inline bool is_plainly_good(const command *given, uint32_t takes) {
    uint64_t excess =
        (uint64_t)(given->price | given->quantity | given->amount | given->watts) >> 61 |
        (uint64_t)(given->time_ms | given->until_ms | given->duration_ms) >> 47 |
        (uint64_t)given->reputation | (given->struct_size ^ sizeof *given) |
        (given->flags & ~((takes & ~ARRAYS) | MOTLEY_MARKET_OPERATOR));
    return !excess && given->resource < RESOURCES;
}

static motley_status check_arrays(machine *market, const command *given, uint32_t takes) {
    if (takes & REGION)
        MOTLEY_TRY(check_region(market, given));
    for (uint32_t i = 0; takes & (BY_RESOURCE | BY_HOUR) && i < MOTLEY_MARKET_VALUES; i++) {
        if (!given->values[i])
            continue;
        const char *name = takes & BY_HOUR ? "tariff's price" : motley_resource_name(i);
        if (!name)
            return REFUSE(market, MOTLEY_INVALID, "there is no resource %u", i);
        MOTLEY_TRY(check_amount(market, name, given->values[i]));
    }
    return MOTLEY_OK;
}

static motley_status refuse_spoiled(machine *market) {
    market->is_spoiled = true;
    return REFUSE(market, MOTLEY_NO_MEMORY, "the market ran out of memory, and must be rebuilt");
}

/* Leaves the market at the command's time, even if it is refused. */
__attribute__((always_inline)) static inline motley_status handle(machine *market,
                                                                  const command *given,
                                                                  const handler *handlers,
                                                                  size_t count, uint32_t index) {
    if (market->is_spoiled)
        return refuse_spoiled(market);
    if (given->struct_size < sizeof *given)
        return REFUSE(market, MOTLEY_INVALID, "the command's struct_size is too small");
    if (index >= count || !handlers[index].run)
        return REFUSE(market, MOTLEY_UNSUPPORTED, "there is no such %s: %u",
                      handlers == commands ? "command" : "query", given->kind);
    const handler *chosen = &handlers[index];
    if (!is_plainly_good(given, chosen->takes))
        MOTLEY_TRY(check_each_field(market, given, chosen->takes));
    if (chosen->takes & ARRAYS)
        MOTLEY_TRY(check_arrays(market, given, chosen->takes));
    if (handlers == commands && given->time_ms >= machine_due_ms(market) &&
        index != MOTLEY_MARKET_TICK)
        return REFUSE(market, MOTLEY_BUSY, "a tick is due first");
    market->now_ms = greatest(market->now_ms, given->time_ms);
    return chosen->run(market, given);
}

motley_status machine_apply(void *state, const command *given,
                            const motley_market_listener *listener, motley_error *error) {
    machine *market = state;
    const int64_t before_ms = market->now_ms;
    market->listener = listener;
    market->error = error;
    motley_status status =
        handle(market, given, commands, sizeof commands / sizeof *commands, given->kind);
    if (status != MOTLEY_OK)
        market->now_ms = before_ms;
    return status == MOTLEY_NO_MEMORY || market->is_spoiled ? refuse_spoiled(market) : status;
}

motley_status machine_query(void *state, const command *given,
                            const motley_market_listener *listener, motley_error *error) {
    machine *market = state;
    const int64_t before_ms = market->now_ms;
    market->listener = listener;
    market->error = error;
    motley_status status =
        handle(market, given, queries, sizeof queries / sizeof *queries, given->kind - FIRST_QUERY);
    market->now_ms = before_ms;
    return status;
}
