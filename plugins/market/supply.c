#include "supply.h"

#include "accounts.h"
#include "auctions.h"
#include "jobs.h"
#include "orders.h"
#include "pricing.h"

/* How far ahead a listing with no end may sell. */
#define HORIZON_MS (HOUR * DAY_HOURS * 30)

node *node_add(machine *market, uint64_t id) {
    node *added = table_add(&market->nodes, id, sizeof *added);
    for (uint32_t resource = 0; added && resource < RESOURCES; resource++)
        added->listings[resource] = (listing){.node = added, .resource = resource};
    return added;
}

static bool has_stake(const machine *market, const owner *provider) {
    return !market->min_stake || provider == market->house ||
           provider->stake.amount >= market->min_stake;
}

bool node_sells(const machine *market, const node *seller) {
    return !seller->is_offline && has_stake(market, seller->provider);
}

void listing_count(const listing *counted, int sign) {
    if (counted->node->is_offline || !counted->capacity)
        return;
    book_of(counted)->capacity += (wide)sign * counted->capacity;
    book_of(counted)->in_use += (wide)sign * counted->in_use;
}

static wide spoken_for(const listing *listed) {
    return listed->expected + listed->asked + listed->auctioned + listed->owed;
}

/* The quantity that it has from `from_ms` on, times HOUR. */
static wide capacity_ms(const listing *listed, int64_t from_ms) {
    return (wide)listed->capacity * (listed->until_ms ? listed->until_ms - from_ms : HORIZON_MS);
}

int64_t listing_unsold(const listing *listed, int64_t from_ms) {
    return bounded(bounded(capacity_ms(listed, from_ms) / HOUR) - spoken_for(listed));
}

static motley_status check_stake(machine *market, const owner *provider) {
    if (has_stake(market, provider))
        return MOTLEY_OK;
    return REFUSE(market, MOTLEY_LIMIT, "a provider needs a stake of %s credits, and has %s",
                  TEXT(market->min_stake), TEXT(provider->stake.amount));
}

static motley_status find_node(machine *market, const command *given, node **out_node) {
    node *found = *out_node = table_find(&market->nodes, given->node);
    return check_access(market, given, "node", given->node, found ? found->provider : NULL);
}

motley_status listing_for_sale(machine *market, const command *given, listing **out_listing) {
    node *seller;
    MOTLEY_TRY(find_node(market, given, &seller));
    *out_listing = &seller->listings[given->resource];
    if (!(*out_listing)->capacity)
        return REFUSE(market, MOTLEY_USAGE, "node %llu does not list %s", (printed_id)given->node,
                      motley_resource_name(given->resource));
    return check_stake(market, seller->provider);
}

motley_status check_unsold(machine *market, const listing *listed, int64_t quantity,
                           int64_t from_ms) {
    wide needed = spoken_for(listed) + quantity;
    if (needed <= MOST && needed * HOUR <= capacity_ms(listed, from_ms))
        return MOTLEY_OK;
    return REFUSE(market, MOTLEY_LIMIT, "node %llu has only %s of %s left to sell, not %s",
                  (printed_id)listed->node->entry.id, TEXT(listing_unsold(listed, from_ms)),
                  motley_resource_name(listed->resource), TEXT(quantity));
}

/* Hours that pass unsold are gone, so there comes a time when the asks promise too many. */
static int64_t overdrawn_ms(const listing *watched) {
    if (!watched->asked)
        return watched->until_ms;
    wide needed_ms = (spoken_for(watched) * HOUR + watched->capacity - 1) / watched->capacity;
    return least(bounded(watched->until_ms - needed_ms + 1), watched->until_ms);
}

void listing_watch(machine *market, listing *watched) {
    if (watched->until_ms)
        timer_set(market, &watched->end, LISTING_RUNS_OUT, overdrawn_ms(watched));
}

void tell_listing(machine *market, const listing *told) {
    const node *seller = told->node;
    TELL(market, LISTING, listing, .node = seller->entry.id, .provider = seller->provider->entry.id,
         .resource = told->resource, .flags = seller->is_offline ? MOTLEY_MARKET_OFFLINE : 0,
         .capacity = told->capacity, .in_use = told->in_use,
         .unsold = listing_unsold(told, market->now_ms), .hardware_price = told->hardware_price,
         .watts = told->watts, .until_ms = told->until_ms, .price = listing_price_now(market, told),
         .stake = seller->provider->stake.amount, .reputation = seller->provider->reputation,
         .region = seller->region->name);
}

void tell_holding(machine *market, const listing *listed, const holding *told) {
    TELL(market, HOLDING, holding, .owner = told->owner_id, .node = listed->node->entry.id,
         .resource = listed->resource, .quantity = told->quantity, .paid = told->paid,
         .until_ms = listed->until_ms);
}

void sell_ahead(machine *market, listing *sold, owner *buyer, motley_market_trade *trade) {
    trade->buyer = buyer->entry.id;
    tell_trade(market, sold, trade);
    int64_t fee = worth(fee_share(market), trade->value);
    post(market, &buyer->cash, &sold->node->provider->cash, trade->value - fee,
         MOTLEY_POSTING_TRADE, 0);
    post(market, &buyer->cash, &market->house->cash, fee, MOTLEY_POSTING_FEE, 0);
    if (!holdings_add(&sold->holdings, (holding){buyer->entry.id, trade->quantity, trade->value}))
        market->is_spoiled = true;
    sold->owed += trade->quantity;
    listing_watch(market, sold);
}

holding holding_use(machine *market, listing *listed, uint64_t owner_id, int64_t quantity) {
    holding *own = holdings_find(&listed->holdings, owner_id), used = {0};
    if (!own)
        return used;
    used.quantity = least(quantity, own->quantity);
    used.paid = (int64_t)((wide)own->paid * used.quantity / own->quantity);
    own->paid -= used.paid;
    listed->owed -= used.quantity;
    if (!(own->quantity -= used.quantity))
        holdings_remove(&listed->holdings, own);
    listing_watch(market, listed);
    return used;
}

/* From the provider's stake and then its cash, as far as those go. */
static void refund_holding(machine *market, owner *provider, const holding *lost) {
    account *payee = &owner_get(market, lost->owner_id)->cash;
    int64_t from_stake = least(lost->paid, provider->stake.amount);
    post(market, &provider->stake, payee, from_stake, MOTLEY_POSTING_REFUND, 0);
    post(market, &provider->cash, payee, least(lost->paid - from_stake, free_cash(provider)),
         MOTLEY_POSTING_REFUND, 0);
}

/* Running jobs keep what they have. */
static void listing_empty(machine *market, listing *emptied, uint32_t state) {
    while (emptied->asks)
        order_retire(market, emptied->asks, state);
    if (emptied->auctioned)
        auctions_call_off(market, emptied);
    holdings_merge(&emptied->holdings);
    for (uint32_t i = 0; i < emptied->holdings.count; i++) {
        holding *lost = &emptied->holdings.items[i];
        if (state == MOTLEY_ORDER_CANCELLED)
            refund_holding(market, emptied->node->provider, lost);
        lost->quantity = lost->paid = 0;
        tell_holding(market, emptied, lost);
    }
    holdings_clear(&emptied->holdings);
    emptied->owed = 0;
}

static void listing_set(machine *market, listing *set, const command *terms) {
    listing_count(set, -1);
    set->capacity = terms->quantity;
    set->hardware_price = terms->price;
    set->watts = terms->watts;
    set->until_ms = terms->quantity ? terms->until_ms : 0;
    listing_count(set, 1);
    timer_set(market, &set->end, LISTING_RUNS_OUT, set->until_ms ? overdrawn_ms(set) : NEVER);
    tell_listing(market, set);
}

static void listing_withdraw(machine *market, listing *withdrawn, uint32_t state) {
    static const command nothing;
    listing_empty(market, withdrawn, state);
    listing_set(market, withdrawn, &nothing);
}

void listing_run_out(machine *market, listing *due) {
    if (market->now_ms >= due->until_ms)
        listing_withdraw(market, due, MOTLEY_ORDER_EXPIRED);
    else
        order_retire(market, due->asks, MOTLEY_ORDER_EXPIRED);
}

motley_status apply_list(machine *market, const command *given) {
    node *seller;
    MOTLEY_TRY(find_node(market, given, &seller));
    MOTLEY_TRY(check_until(market, given));
    listing *listed = &seller->listings[given->resource];
    const char *name = motley_resource_name(given->resource);
    if (given->quantity > seller->has[given->resource])
        return REFUSE(market, MOTLEY_LIMIT, "node %llu has %s of %s, so it cannot list %s",
                      (printed_id)given->node, TEXT(seller->has[given->resource]), name,
                      TEXT(given->quantity));
    if (given->quantity)
        MOTLEY_TRY(check_stake(market, seller->provider));
    bool shrinks = given->quantity < listed->capacity ||
                   (given->until_ms && (!listed->until_ms || given->until_ms < listed->until_ms));
    if (shrinks && listed->owed && !(given->flags & MOTLEY_MARKET_OPERATOR))
        return REFUSE(market, MOTLEY_LIMIT,
                      "node %llu still owes %s of %s that it sold, so its listing cannot shrink",
                      (printed_id)given->node, TEXT(listed->owed), name);
    if (shrinks)
        listing_empty(market, listed, MOTLEY_ORDER_CANCELLED);
    listing_set(market, listed, given);
    return MOTLEY_OK;
}

static bool still_fits(const listing *listed, const command *given) {
    return !listed->capacity || (listed->capacity <= given->values[listed->resource] &&
                                 strcmp(listed->node->region->name, given->region) == 0);
}

static void node_move(node *moved, region *where, bool is_offline) {
    for (uint32_t resource = 0; resource < RESOURCES; resource++)
        listing_count(&moved->listings[resource], -1);
    moved->region = where;
    moved->is_offline = is_offline;
    for (uint32_t resource = 0; resource < RESOURCES; resource++)
        listing_count(&moved->listings[resource], 1);
}

static motley_status check_node_change(machine *market, const command *given, bool forgets) {
    node *changed = table_find(&market->nodes, given->node);
    if (!given->node)
        return REFUSE(market, MOTLEY_INVALID, "a node's id must be above 0");
    if (!changed && !forgets)
        return MOTLEY_OK;
    MOTLEY_TRY(find_node(market, given, &changed));
    for (uint32_t resource = 0; resource < RESOURCES; resource++)
        if (!still_fits(&changed->listings[resource], given) &&
            !(given->flags & MOTLEY_MARKET_OPERATOR))
            return REFUSE(market, MOTLEY_LIMIT,
                          "node %llu lists %s of %s in \"%s\"; change that listing first",
                          (printed_id)given->node, TEXT(changed->listings[resource].capacity),
                          motley_resource_name(resource), changed->region->name);
    return MOTLEY_OK;
}

motley_status apply_node(machine *market, const command *given) {
    static const int64_t none[RESOURCES];
    bool forgets = memcmp(given->values, none, sizeof none) == 0;
    region *where = NULL;
    MOTLEY_TRY(check_node_change(market, given, forgets));
    if (!forgets)
        MOTLEY_TRY(region_get(market, given->region, &where));
    node *changed = table_find(&market->nodes, given->node);
    if (!changed && (!(changed = node_add(market, given->node)) ||
                     !(changed->provider = owner_get(market, given->owner))))
        return NO_MEMORY(market);
    for (uint32_t resource = 0; resource < RESOURCES; resource++)
        if (!still_fits(&changed->listings[resource], given))
            listing_withdraw(market, &changed->listings[resource], MOTLEY_ORDER_CANCELLED);
    if (forgets) {
        while (changed->jobs)
            job_evict(market, changed->jobs, MOTLEY_ESCROW_WAITING);
        table_delete(&market->nodes, changed);
        return MOTLEY_OK;
    }
    memcpy(changed->has, given->values, sizeof changed->has);
    node_move(changed, where, given->flags & MOTLEY_MARKET_OFFLINE);
    return MOTLEY_OK;
}
