/* The routes that only look at the market, the ledger and the usage. */
#include "internal.h"
#include "lib/market/cloud.h"
#include "lib/market/statement.h"

#include <stdlib.h>

enum { MAX_CSV_ENTRIES = 50000, DEFAULT_STEPS = 240, MINUTE_US = 60000000 };

/* The market's own answers */

typedef struct gathering {
    transaction *within;
    json_t *list;
} gathering;

static void gather(void *context, const motley_market_event *event) {
    const gathering *into = context;
    json_t *item = event_json(into->within, event);
    if (item)
        (void)json_array_append_new(into->list, item);
}

/* Adds the query's events to the reply, under `name`. A market that lacks the query has none. */
static motley_status add_answer(market_request *call, transaction *within, const char *name,
                                motley_market_command *query, motley_error *error) {
    gathering into = {within, json_array()};
    if (!call->asked.reply)
        call->asked.reply = json_object();
    if (json_object_set_new(call->asked.reply, name, into.list) != 0)
        return OUT_OF_MEMORY(error);
    motley_status status = books_call(within, query, gather, &into, error);
    return status == MOTLEY_UNSUPPORTED ? MOTLEY_OK : status;
}

/* The one that the request names; else the caller, or for an administrator ANY_OWNER. */
static motley_status read_scope(const market_request *call, transaction *within, int64_t *out_owner,
                                motley_error *error) {
    *out_owner = is_administrator(call) ? ANY_OWNER : caller_of(call->asked.request)->owner_id;
    return read_owner(call, within, "owner", out_owner, error);
}

static motley_status show_market(market_request *call, transaction *within, motley_error *error) {
    motley_market_event listed;
    seller node;
    MOTLEY_TRY(books_call_for(within, &MARKET_QUERY(PRICES, .flags = 0), MOTLEY_EVENT_OFFER,
                              &listed, error));
    json_t *nodes = transaction_need(within, json_array());
    FOR_EACH_NODE (member, within) {
        store_get_seller(within, member, &node);
        if (member->traits.has.cores)
            transaction_append(within, nodes, seller_json(within, &node));
    }
    json_t *prices = transaction_need(within, json_array());
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++)
        (void)json_array_append_new(prices, json_pack("{s:s,s:s,s:o}", "resource",
                                                      motley_resource_name(resource), "unit",
                                                      market_resource_unit(resource), "price",
                                                      amount_json(listed.offer.prices[resource])));
    call->asked.reply = json_pack("{s:o,s:o,s:o}", "market", text_json(books_market_name(within)),
                                  "prices", prices, "nodes", nodes);
    return MOTLEY_OK;
}

static void add_account(void *context, int64_t owner) {
    const gathering *into = context;
    (void)json_array_append_new(into->list, describe_account(into->within, owner));
}

static motley_status list_accounts(market_request *call, transaction *within, motley_error *error) {
    int64_t owner;
    MOTLEY_TRY(read_scope(call, within, &owner, error));
    gathering into = {within, transaction_need(within, json_array())};
    add_account(&into, owner == ANY_OWNER ? MOTLEY_MARKET_HOUSE : owner);
    if (owner == ANY_OWNER)
        store_visit_owners(within, add_account, &into);
    call->asked.reply = json_pack("{s:o}", "accounts", into.list);
    return MOTLEY_OK;
}

/* All that a worker's token may see of the market. */
static motley_status show_earner(market_request *call, transaction *within, motley_error *error) {
    const caller *who = caller_of(call->asked.request);
    call->asked.reply = json_pack("{s:o,s:b}", "account", describe_account(within, who->owner_id),
                                  "trusted", caller_is_house(who));
    return call->asked.reply ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static motley_status list_holdings(market_request *call, transaction *within, motley_error *error) {
    int64_t owner;
    MOTLEY_TRY(read_scope(call, within, &owner, error));
    return add_answer(call, within, "holdings",
                      &MARKET_QUERY(HOLDINGS, .owner = owner < 0 ? 0 : (uint64_t)owner,
                                    .flags = owner < 0 ? MOTLEY_MARKET_OPERATOR : 0),
                      error);
}

static motley_status list_listings(market_request *call, transaction *within, motley_error *error) {
    return add_answer(call, within, "listings", &MARKET_QUERY(LISTINGS, .node = 0), error);
}

static motley_status list_books(market_request *call, transaction *within, motley_error *error) {
    return add_answer(call, within, "stats", &MARKET_QUERY(STATISTICS, .flags = 0), error);
}

/* The region is this node's by default. */
static motley_status read_book(market_request *call, transaction *within,
                               motley_market_command *book, motley_error *error) {
    seller node;
    MOTLEY_TRY(find_seller(call, within, NULL, MOTLEY_MARKET_HOUSE, &node, error));
    memcpy(book->region, node.region, sizeof book->region);
    MOTLEY_TRY(read_region(call, book->region, error));
    MOTLEY_TRY(read_resource(call, &book->resource, error));
    call->asked.reply = json_pack("{s:s,s:s}", "resource", motley_resource_name(book->resource),
                                  "region", book->region);
    return MOTLEY_OK;
}

static motley_status show_depth(market_request *call, transaction *within, motley_error *error) {
    motley_market_command query = MARKET_QUERY(DEPTH, .flags = 0);
    int64_t levels = DEFAULT_PAGE;
    MOTLEY_TRY(query_int(call->asked.request, "limit", 1, MAX_PAGE, &levels, error));
    MOTLEY_TRY(read_book(call, within, &query, error));
    query.id = (uint64_t)levels;
    return add_answer(call, within, "levels", &query, error);
}

/* Only a write knows the nodes. */
static motley_status name_region(market_request *call, transaction *within, motley_error *error) {
    motley_market_command book = {0};
    MOTLEY_TRY(read_book(call, within, &book, error));
    return json_object_set_new(call->asked.body, "region", json_string(book.region)) == 0
               ? MOTLEY_OK
               : OUT_OF_MEMORY(error);
}

static motley_status show_history(market_request *call, transaction *within, motley_error *error) {
    motley_market_command book = {0};
    price_range range = {.region = book.region, .limit = DEFAULT_STEPS};
    int64_t step_us = MINUTE_US;
    MOTLEY_TRY(field_duration(call->asked.body, "step", &step_us, error));
    if (step_us % MINUTE_US)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"step\" takes whole minutes, such as \"15min\"");
    MOTLEY_TRY(query_int(call->asked.request, "limit", 1, MAX_PAGE, &range.limit, error));
    MOTLEY_TRY(read_span(call, &range.from_us, &range.to_us, error));
    MOTLEY_TRY(read_region(call, book.region, error));
    MOTLEY_TRY(read_resource(call, &book.resource, error));
    range.resource = book.resource;
    range.step_minutes = step_us / MINUTE_US;
    return json_object_set_new(call->asked.reply, "prices", store_price_history(within, &range)) ==
                   0
               ? MOTLEY_OK
               : OUT_OF_MEMORY(error);
}

/* Quotes and clouds */

static motley_status read_wants(const market_request *call, transaction *within,
                                motley_market_command *wants, motley_error *error) {
    const json_t *fields = call->asked.body;
    int64_t duration_us = MOTLEY_MARKET_HOUR * 1000, deadline_us = 0, any = 0;
    *wants = MARKET_QUERY(QUOTE, .owner = (uint64_t)caller_of(call->asked.request)->owner_id);
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++) {
        MOTLEY_TRY(
            field_amount(fields, motley_resource_name(resource), &wants->values[resource], error));
        any |= wants->values[resource];
    }
    if (!any)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "name what to price, such as core=2");
    MOTLEY_TRY(field_duration(fields, "duration", &duration_us, error));
    MOTLEY_TRY(field_time(fields, "deadline", transaction_now(within), &deadline_us, error));
    MOTLEY_TRY(field_amount(fields, "min_reputation", &wants->reputation, error));
    wants->duration_ms = (duration_us + 999) / 1000;
    wants->until_ms = deadline_us / 1000;
    return read_region(call, wants->region, error);
}

static motley_status quote(market_request *call, transaction *within, motley_error *error) {
    motley_market_command wants;
    MOTLEY_TRY(read_wants(call, within, &wants, error));
    return add_answer(call, within, "offers", &wants, error);
}

/* A file that has gone bad since the start is no fault of the caller's. */
static motley_status read_clouds(const market_request *call, cloud_prices *out_prices,
                                 motley_error *error) {
    return cloud_prices_read(call->asked.daemon->runtime, call->cloud_file, out_prices, error)
               ? MOTLEY_FAILED
               : MOTLEY_OK;
}

static json_t *describe_cloud_price(const cloud_price *entry) {
    return json_pack("{s:s,s:o,s:s,s:s,s:s,s:s}", "resource", motley_resource_name(entry->resource),
                     "price", amount_json(entry->price), "cloud", entry->cloud, "offer",
                     entry->offer, "date", entry->date, "source", entry->source);
}

static motley_status list_clouds(market_request *call, transaction *within, motley_error *error) {
    cloud_prices prices;
    MOTLEY_TRY(read_clouds(call, &prices, error));
    json_t *list = transaction_need(within, json_array());
    for (size_t i = 0; i < prices.count; i++)
        (void)json_array_append_new(list, describe_cloud_price(&prices.entries[i]));
    call->asked.reply =
        json_pack("{s:o,s:O?}", "prices", list, "note", json_object_get(prices.document, "note"));
    cloud_prices_free(&prices);
    return MOTLEY_OK;
}

/* The cost is null if the file lacks a price that it needs. */
static motley_status compare_quote(market_request *call, transaction *within, motley_error *error) {
    motley_market_command wants;
    cloud_prices prices;
    MOTLEY_TRY(read_wants(call, within, &wants, error));
    MOTLEY_TRY(read_clouds(call, &prices, error));
    json_t *used = transaction_need(within, json_array());
    int64_t cost = 0;
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++) {
        const cloud_price *lowest = cloud_prices_lowest(&prices, resource);
        if (!wants.values[resource])
            continue;
        const int64_t quantity =
            market_quantity(wants.values[resource], (double)wants.duration_ms / 1e3);
        const int64_t value = lowest ? motley_market_value(lowest->price, quantity) : -1;
        cost = cost < 0 || value < 0 || value > MOTLEY_MARKET_MAX - cost ? -1 : cost + value;
        if (lowest)
            (void)json_array_append_new(used, describe_cloud_price(lowest));
    }
    cloud_prices_free(&prices);
    json_t *cloud =
        json_pack("{s:o,s:o}", "cost", cost < 0 ? json_null() : amount_json(cost), "prices", used);
    return json_object_set_new(call->asked.reply, "cloud", cloud) == 0 ? MOTLEY_OK
                                                                       : OUT_OF_MEMORY(error);
}

/* Records */

static motley_status list_records(market_request *call, transaction *within, uint32_t kind,
                                  const char *name, motley_error *error) {
    static const char *const states[] = {"open", "all", NULL};
    record_range range = {
        .kind = kind, .owner = ANY_OWNER, .before = INT64_MAX, .limit = DEFAULT_PAGE};
    int shows_all = kind == MOTLEY_EVENT_TRADE;
    MOTLEY_TRY(field_choice(call->asked.body, "state", states, &shows_all, error));
    MOTLEY_TRY(query_int(call->asked.request, "after", 0, INT64_MAX, &range.before, error));
    MOTLEY_TRY(query_int(call->asked.request, "limit", 1, MAX_PAGE, &range.limit, error));
    if (kind != MOTLEY_EVENT_AUCTION)
        MOTLEY_TRY(read_scope(call, within, &range.owner, error));
    range.is_open_only = !shows_all;
    call->asked.reply = store_list_records(within, name, &range);
    return MOTLEY_OK;
}

static motley_status list_orders(market_request *call, transaction *within, motley_error *error) {
    return list_records(call, within, MOTLEY_EVENT_ORDER, "orders", error);
}

static motley_status list_auctions(market_request *call, transaction *within, motley_error *error) {
    return list_records(call, within, MOTLEY_EVENT_AUCTION, "auctions", error);
}

static motley_status list_trades(market_request *call, transaction *within, motley_error *error) {
    return list_records(call, within, MOTLEY_EVENT_TRADE, "trades", error);
}

static motley_status show_order(market_request *call, transaction *within, motley_error *error) {
    return find_record(call, within, MOTLEY_EVENT_ORDER, true, &call->asked.reply, error);
}

static motley_status show_auction(market_request *call, transaction *within, motley_error *error) {
    return find_record(call, within, MOTLEY_EVENT_AUCTION, false, &call->asked.reply, error);
}

/* The ledger */

static motley_status begin_audit(market_request *call, transaction *within, motley_error *error) {
    (void)error;
    audit_begin(within, &call->check);
    return MOTLEY_OK;
}

static motley_status finish_audit(market_request *call, transaction *within, motley_error *error) {
    (void)error;
    call->asked.reply = audit_finish(within, &call->check);
    return MOTLEY_OK;
}

static motley_status write_csv(market_request *call, const json_t *page, motley_error *error) {
    if (!page)
        return OUT_OF_MEMORY(error);
    if (!json_is_null(json_object_get(page, "next")))
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "the statement has over %d entries; narrow it with \"from\" and \"to\", "
                           "or use `motley market statement --csv`",
                           MAX_CSV_ENTRIES);
    size_t size;
    FILE *stream = open_memstream(&call->csv, &size);
    if (!stream)
        return OUT_OF_MEMORY(error);
    statement_write_csv(stream, json_object_get(page, "entries"), true);
    const bool has_failed = ferror(stream);
    return fclose(stream) != 0 || has_failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

static motley_status show_statement(market_request *call, transaction *within,
                                    motley_error *error) {
    static const char *const formats[] = {"json", "csv", NULL};
    statement_range range = {.owner = caller_of(call->asked.request)->owner_id,
                             .limit = DEFAULT_PAGE};
    int is_csv = 0;
    MOTLEY_TRY(field_choice(call->asked.body, "format", formats, &is_csv, error));
    MOTLEY_TRY(read_owner(call, within, "owner", &range.owner, error));
    MOTLEY_TRY(read_span(call, &range.from_us, &range.to_us, error));
    MOTLEY_TRY(query_int(call->asked.request, "after", 0, INT64_MAX, &range.after, error));
    MOTLEY_TRY(query_int(call->asked.request, "limit", 1, MAX_PAGE, &range.limit, error));
    range.limit = is_csv ? MAX_CSV_ENTRIES : range.limit;
    json_t *page = store_statement(within, &range);
    if (!is_csv) {
        call->asked.reply = page;
        return MOTLEY_OK;
    }
    motley_status status = write_csv(call, page, error);
    json_decref(page);
    return status;
}

static motley_status show_usage(market_request *call, transaction *within, motley_error *error) {
    usage_range range = {0};
    int period = BY_DAY;
    MOTLEY_TRY(field_choice(call->asked.body, "period", usage_period_names, &period, error));
    MOTLEY_TRY(field_text(call->asked.body, "node", 255, &range.node, error));
    MOTLEY_TRY(read_scope(call, within, &range.owner, error));
    MOTLEY_TRY(read_span(call, &range.from_us, &range.to_us, error));
    if (range.node && !store_knows_seller(within, range.node))
        return MOTLEY_FAIL(error, STORE_ABSENT, "there is no node \"%.100s\"", range.node);
    range.period = period;
    call->asked.reply = store_usage(within, &range);
    return MOTLEY_OK;
}

#define ROUTE(path, role, known, ...)                                                              \
    { .http = {"GET", "/v1/" path, NULL, ROLE_##role, 0}, .fields = (known), __VA_ARGS__ }

const market_route viewing_routes[] = {
    ROUTE("market", USER, "", .write = show_market),
    ROUTE("market/accounts", USER, "owner", .write = list_accounts, .flags = ROUTE_FLUSHES),
    ROUTE("worker/account", WORKER, "", .write = show_earner),
    ROUTE("market/holdings", USER, "owner", .write = list_holdings),
    ROUTE("market/listings", USER, "", .write = list_listings),
    ROUTE("market/stats", USER, "", .write = list_books),
    ROUTE("market/depth", USER, "!resource region", .write = show_depth),
    ROUTE("market/history", USER, "!resource region step from to", .write = name_region,
          .read = show_history),
    ROUTE("market/quote", USER,
          "core memory gpu-consumer gpu-professional gpu-datacentre gpu-premium accelerator egress "
          "tokens duration deadline region min_reputation",
          .write = quote, .read = compare_quote, .flags = ROUTE_READS_CLOUDS),
    ROUTE("market/clouds", USER, "", .read = list_clouds, .flags = ROUTE_READS_CLOUDS),
    ROUTE("market/orders", USER, "owner state", .read = list_orders),
    ROUTE("market/orders/{id}", USER, "", .write = show_order),
    ROUTE("market/auctions", USER, "state", .read = list_auctions),
    ROUTE("market/auctions/{id}", USER, "", .write = show_auction),
    ROUTE("market/trades", USER, "owner", .read = list_trades),
    ROUTE("market/audit", ADMIN, "", .write = begin_audit, .read = finish_audit,
          .flags = ROUTE_FLUSHES),
    ROUTE("market/statement", USER, "owner from to format", .read = show_statement,
          .flags = ROUTE_FLUSHES),
    ROUTE("usage", USER, "owner node period from to", .read = show_usage, .flags = ROUTE_FLUSHES),
    {.fields = NULL}};
