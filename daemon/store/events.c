/* The market's events as JSON, with names for its numbers. */
#include "daemon/caller.h"
#include "internal.h"
#include "records.h"

json_t *amount_json(int64_t amount) {
    return json_string_nocheck(amount_print(amount).text);
}

json_t *id_json(int64_t id) {
    return id ? json_sprintf("%lld", (long long)id) : json_null();
}

static json_t *price_json(int64_t price) {
    return price ? amount_json(price) : json_null();
}

static json_t *time_json(int64_t ms) {
    return ms > 0 && ms < INT64_MAX / 1000 ? json_string(text_of_time(ms * 1000).text)
                                           : json_null();
}

json_t *owner_json(transaction *within, int64_t owner) {
    return text_json(owner == MOTLEY_MARKET_HOUSE
                         ? HOUSE_NAME
                         : sql_text(sql_query(within->db, "payer", SQL_INT(owner)), "name"));
}

#define OWNER(id) owner_json(within, (int64_t)(id))
#define ID(id) id_json((int64_t)(id))

static json_t *node_json(transaction *within, uint64_t node) {
    return node ? text_json(sql_text(sql_query(within->db, "seller", SQL_INT(node)), "name"))
                : json_null();
}

static const char *order_state(uint32_t state) {
    static const char *const names[] = {"unknown", "open",   "filled", "cancelled",
                                        "expired", "killed", "crossed"};
    return names[state < COUNT_OF(names) ? state : 0];
}

static const char *side_name(uint32_t flags) {
    return flags & MOTLEY_MARKET_SELL ? "sell" : "buy";
}

static json_t *order_json(transaction *within, const motley_market_order *told) {
    return json_pack("{s:o,s:o,s:s,s:s,s:s,s:s,s:o,s:o,s:o,s:o,s:o}", "id", ID(told->id), "owner",
                     OWNER(told->owner), "state", order_state(told->state), "side",
                     side_name(told->flags), "resource", motley_resource_name(told->resource),
                     "region", told->region, "node", node_json(within, told->node), "price",
                     price_json(told->price), "left", amount_json(told->left), "filled",
                     amount_json(told->filled), "until", time_json(told->until_ms));
}

static json_t *auction_json(transaction *within, const motley_market_auction *told) {
    return json_pack("{s:o,s:o,s:s,s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:I,s:o,s:o}", "id", ID(told->id),
                     "owner", OWNER(told->owner), "state", order_state(told->state), "resource",
                     motley_resource_name(told->resource), "region", told->region, "job",
                     ID(told->job), "node", node_json(within, told->node), "quantity",
                     amount_json(told->quantity), "reserve", amount_json(told->reserve), "until",
                     time_json(told->until_ms), "bids", (json_int_t)told->bid_count, "price",
                     price_json(told->price), "sold", amount_json(told->sold));
}

static json_t *trade_json(transaction *within, const motley_market_trade *told, int64_t time_ms) {
    return json_pack("{s:o,s:o,s:o,s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "time",
                     time_json(time_ms), "buyer", OWNER(told->buyer), "seller", OWNER(told->seller),
                     "resource", motley_resource_name(told->resource), "region", told->region,
                     "node", node_json(within, told->node), "price", amount_json(told->price),
                     "quantity", amount_json(told->quantity), "value", amount_json(told->value),
                     "buy_order", ID(told->buy_order), "sell_order", ID(told->sell_order),
                     "auction", ID(told->auction));
}

static json_t *account_json(transaction *within, const motley_market_owner *told) {
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:f,s:I,s:I,s:I}", "owner",
                     OWNER(told->owner), "cash", amount_json(told->cash), "held",
                     amount_json(told->held), "escrowed", amount_json(told->escrowed), "allowance",
                     amount_json(told->allowance), "allowed", amount_json(told->allowed), "period",
                     told->period_ms ? json_real((double)told->period_ms / 1e3) : json_null(),
                     "renews_at", time_json(told->renews_ms), "stake", amount_json(told->stake),
                     "reputation", (double)told->reputation / MOTLEY_MARKET_ONE, "completed",
                     (json_int_t)told->completed, "faults", (json_int_t)told->faults, "wrong",
                     (json_int_t)told->wrong);
}

static json_t *listing_json(transaction *within, const motley_market_listing *told) {
    return json_pack("{s:o,s:o,s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:f}", "node",
                     node_json(within, told->node), "provider", OWNER(told->provider), "resource",
                     motley_resource_name(told->resource), "region", told->region, "capacity",
                     amount_json(told->capacity), "in_use", amount_json(told->in_use), "unsold",
                     amount_json(told->unsold), "hardware_price", amount_json(told->hardware_price),
                     "watts", amount_json(told->watts), "until", time_json(told->until_ms), "price",
                     amount_json(told->price), "stake", amount_json(told->stake), "reputation",
                     (double)told->reputation / MOTLEY_MARKET_ONE);
}

static json_t *holding_json(transaction *within, const motley_market_holding *told) {
    return json_pack("{s:o,s:o,s:s,s:o,s:o,s:o}", "owner", OWNER(told->owner), "node",
                     node_json(within, told->node), "resource",
                     motley_resource_name(told->resource), "quantity", amount_json(told->quantity),
                     "paid", amount_json(told->paid), "until", time_json(told->until_ms));
}

static json_t *offer_json(transaction *within, const motley_market_offer *told) {
    json_t *prices = json_object();
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++)
        (void)json_object_set_new(prices, motley_resource_name(resource),
                                  amount_json(told->prices[resource]));
    return json_pack("{s:o,s:o,s:f,s:o,s:o,s:o,s:o,s:o}", "node", node_json(within, told->node),
                     "provider", OWNER(told->provider), "reputation",
                     (double)told->reputation / MOTLEY_MARKET_ONE, "start",
                     time_json(told->start_ms), "reason", text_json(told->reason), "hourly",
                     amount_json(told->hourly), "cost", amount_json(told->cost), "prices", prices);
}

static json_t *statistics_json(const motley_market_statistics *told) {
    return json_pack(
        "{s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:I}", "resource",
        motley_resource_name(told->resource), "region", told->region, "capacity",
        amount_json(told->capacity), "in_use", amount_json(told->in_use), "demand_factor",
        amount_json(told->demand_factor), "spot", price_json(told->spot), "bid",
        price_json(told->bid), "ask", price_json(told->ask), "last", price_json(told->last), "low",
        price_json(told->low), "high", price_json(told->high), "volume", amount_json(told->volume),
        "turnover", amount_json(told->turnover), "trades", (json_int_t)told->trade_count);
}

json_t *event_json(transaction *within, const motley_market_event *event) {
    switch (event->kind) {
    case MOTLEY_EVENT_ORDER:
        return order_json(within, &event->order);
    case MOTLEY_EVENT_AUCTION:
        return auction_json(within, &event->auction);
    case MOTLEY_EVENT_TRADE:
        return trade_json(within, &event->trade, event->time_ms);
    case MOTLEY_EVENT_OWNER:
        return account_json(within, &event->owner);
    case MOTLEY_EVENT_LISTING:
        return listing_json(within, &event->listing);
    case MOTLEY_EVENT_HOLDING:
        return holding_json(within, &event->holding);
    case MOTLEY_EVENT_OFFER:
        return offer_json(within, &event->offer);
    case MOTLEY_EVENT_STATISTICS:
        return statistics_json(&event->statistics);
    case MOTLEY_EVENT_LEVEL:
        return json_pack("{s:s,s:o,s:o,s:I}", "side", side_name(event->level.flags), "price",
                         amount_json(event->level.price), "quantity",
                         amount_json(event->level.quantity), "orders",
                         (json_int_t)event->level.order_count);
    default:
        return NULL;
    }
}
