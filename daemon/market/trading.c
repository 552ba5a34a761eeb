/* The routes that change the market: each makes one command of its fields. */
#include "internal.h"
#include "support/tariff.h"

#include <stdlib.h>

typedef struct trade_call {
    market_request *call;
    transaction *within;
    const json_t *fields;
    motley_market_command command;
    seller node;
    uint32_t answer_kind; /* the event that answers it, or 0 */
} trade_call;

/* Reads every field that means the same in all routes; a route's table says which it takes. */
static motley_status begin(trade_call *made, market_request *call, transaction *within,
                           uint32_t kind, motley_error *error) {
    const json_t *fields = call->asked.body;
    *made = (trade_call){.call = call, .within = within, .fields = fields};
    motley_market_command *command = &made->command;
    int64_t owner = caller_of(call->asked.request)->owner_id, until_us = 0;
    const char *node = NULL;
    MOTLEY_TRY(read_owner(call, within, "owner", &owner, error));
    MOTLEY_TRY(field_text(fields, "node", sizeof made->node.name - 1, &node, error));
    MOTLEY_TRY(find_seller(call, within, node, owner, &made->node, error));
    MOTLEY_TRY(field_time(fields, "until", transaction_now(within), &until_us, error));
    *command = (motley_market_command)MOTLEY_INIT(
        motley_market_command, .kind = kind, .owner = (uint64_t)owner,
        .flags = is_administrator(call) ? MOTLEY_MARKET_OPERATOR : 0,
        .until_ms = (until_us + 999) / 1000);
    memcpy(command->region, made->node.region, sizeof command->region);
    MOTLEY_TRY(read_region(call, command->region, error));
    MOTLEY_TRY(read_resource(call, &command->resource, error));
    MOTLEY_TRY(field_amount(fields, "amount", &command->amount, error));
    MOTLEY_TRY(field_amount(fields, "price", &command->price, error));
    MOTLEY_TRY(field_amount(fields, "reserve", &command->price, error));
    MOTLEY_TRY(field_amount(fields, "quantity", &command->quantity, error));
    return field_amount(fields, "watts", &command->watts, error);
}

static bool has(const trade_call *made, const char *key) {
    const json_t *value = json_object_get(made->fields, key);
    return value && !json_is_null(value);
}

static motley_status refuse_zero(const trade_call *made, const char *key, int64_t value,
                                 motley_error *error) {
    return value || !has(made, key)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" must be above 0", key);
}

/* The last of its kind is the command's own. */
static void take_answer(void *context, const motley_market_event *event) {
    const trade_call *made = context;
    if (event->kind != made->answer_kind)
        return;
    json_decref(made->call->asked.reply);
    made->call->asked.reply = transaction_need(made->within, event_json(made->within, event));
}

/* `shortage` is the status for want of something: of funds, or of capacity. */
static motley_status issue(trade_call *made, uint32_t answer_kind, motley_status shortage,
                           motley_error *error) {
    made->answer_kind = answer_kind;
    motley_status status = books_call(made->within, &made->command, take_answer, made, error);
    if (status != MOTLEY_OK)
        seller_name_in(error->message, sizeof error->message, made->node.id, made->node.name);
    return status == MOTLEY_LIMIT ? shortage : status;
}

/* After a change that may put an end to a job's wait. */
static motley_status then_wake(const trade_call *made, motley_status status) {
    if (status == MOTLEY_OK)
        store_wake_buyers(made->within);
    return status;
}

static motley_status sell_from_node(trade_call *made, motley_error *error) {
    made->command.node = (uint64_t)made->node.id;
    if (is_administrator(made->call) || made->node.provider == (int64_t)made->command.owner)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, STORE_FORBIDDEN, "the node \"%.256s\" is another provider's",
                       made->node.name);
}

/* Accounts */

/* For serving, which does not ask the store. */
static void note_funds(market_request *call, transaction *within, int64_t owner) {
    call->payer = store_is_billed(within, owner) ? owner : 0;
    call->has_funds = store_spendable(within, owner) > 0;
}

static motley_status issue_for_account(trade_call *made, motley_error *error) {
    const uint32_t kind = made->command.kind;
    const int64_t owner = (int64_t)made->command.owner;
    MOTLEY_TRY(then_wake(made, issue(made, 0,
                                     kind == MOTLEY_MARKET_WITHDRAW || kind == MOTLEY_MARKET_STAKE
                                         ? STORE_UNFUNDED
                                         : STORE_CONFLICT,
                                     error)));
    if (kind == MOTLEY_MARKET_DEPOSIT || (kind == MOTLEY_MARKET_ALLOW && made->command.amount))
        store_bill_owner(made->within, owner);
    FOR_EACH_NODE (node, made->within) { /* which may have been waiting for it to be listed */
        if (kind != MOTLEY_MARKET_STAKE || node->provider != owner)
            continue;
        store_get_seller(made->within, node, &made->node);
        (void)store_offer_seller(made->within, &made->node, &(motley_error)MOTLEY_ERROR_INIT);
    }
    transaction_announce(made->within, NOTICE_FUNDS);
    made->call->asked.reply = describe_account(made->within, owner);
    note_funds(made->call, made->within, owner);
    return MOTLEY_OK;
}

#define MOVING_ROUTE(name, KIND)                                                                   \
    static motley_status name(market_request *call, transaction *within, motley_error *error) {    \
        trade_call made;                                                                           \
        MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_##KIND, error));                       \
        MOTLEY_TRY(refuse_zero(&made, "amount", made.command.amount, error));                      \
        return issue_for_account(&made, error);                                                    \
    }

MOVING_ROUTE(deposit, DEPOSIT)
MOVING_ROUTE(withdraw, WITHDRAW)
MOVING_ROUTE(stake, STAKE)
MOVING_ROUTE(unstake, UNSTAKE)

static motley_status allow(market_request *call, transaction *within, motley_error *error) {
    trade_call made;
    int64_t period_us = 0;
    MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_ALLOW, error));
    MOTLEY_TRY(field_duration(made.fields, "period", &period_us, error));
    made.command.duration_ms = period_us / 1000;
    return issue_for_account(&made, error);
}

static motley_status report(market_request *call, transaction *within, motley_error *error) {
    static const char *const outcomes[] = {"completed", "fault", "wrong", NULL};
    static const uint32_t flags[] = {MOTLEY_MARKET_COMPLETED, MOTLEY_MARKET_FAULT,
                                     MOTLEY_MARKET_WRONG};
    trade_call made;
    int outcome = 0;
    MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_REPORT, error));
    MOTLEY_TRY(field_choice(made.fields, "outcome", outcomes, &outcome, error));
    made.command.flags |= flags[outcome];
    return issue_for_account(&made, error);
}

/* Supply */

static motley_status change_node(market_request *call, transaction *within, motley_error *error) {
    seller old, node;
    MOTLEY_TRY(
        find_seller(call, within, http_parameter(call->asked.request, "name"), 0, &old, error));
    node = old;
    MOTLEY_TRY(read_owner(call, within, "provider", &node.provider, error));
    MOTLEY_TRY(read_region(call, node.region, error));
    MOTLEY_TRY(field_amount(call->asked.body, "egress", &node.has[MOTLEY_RESOURCE_EGRESS], error));
    MOTLEY_TRY(field_amount(call->asked.body, "tokens", &node.has[MOTLEY_RESOURCE_TOKENS], error));
    motley_status status = store_change_seller(within, &old, &node, error);
    if (status != STORE_UNFUNDED) /* then it is listed once its provider has staked */
        MOTLEY_TRY(status == MOTLEY_LIMIT ? STORE_CONFLICT : status);
    store_bill_owner(within, node.provider); /* or it would earn what its own use is granted */
    note_funds(call, within, node.provider);
    store_wake_buyers(within);
    call->asked.reply = seller_json(within, &node);
    return MOTLEY_OK;
}

static motley_status list(market_request *call, transaction *within, motley_error *error) {
    trade_call made;
    MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_LIST, error));
    MOTLEY_TRY(sell_from_node(&made, error));
    MOTLEY_TRY(then_wake(&made, issue(&made, MOTLEY_EVENT_LISTING, STORE_CONFLICT, error)));
    store_note_listed_by_hand(within, &made.node, made.command.resource);
    return MOTLEY_OK;
}

static motley_status set_tariff(market_request *call, transaction *within, motley_error *error) {
    trade_call made;
    const char *text = "";
    MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_TARIFF, error));
    MOTLEY_TRY(field_text(made.fields, "tariff", 1024, &text, error));
    MOTLEY_TRY(tariff_parse(text, made.command.values, error));
    if (made.command.owner == MOTLEY_MARKET_HOUSE)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the house's tariffs are the setting plugins.spot.tariffs");
    if ((int64_t)made.command.owner != made.node.provider)
        return MOTLEY_FAIL(error, STORE_CONFLICT, "only the provider of a node has a tariff");
    bool has_node_there = false;
    FOR_EACH_NODE (node, within)
        has_node_there |=
            node->provider == made.node.provider && !strcmp(node->region, made.command.region);
    if (!has_node_there)
        return MOTLEY_FAIL(error, STORE_CONFLICT, "the provider has no node in the region \"%s\"",
                           made.command.region);
    MOTLEY_TRY(then_wake(&made, issue(&made, 0, STORE_CONFLICT, error)));
    json_t *prices = transaction_need(within, json_array());
    for (int hour = 0; hour < TARIFF_HOURS; hour++)
        (void)json_array_append_new(prices, amount_json(made.command.values[hour]));
    call->asked.reply =
        json_pack("{s:o,s:s,s:o}", "owner", owner_json(within, (int64_t)made.command.owner),
                  "region", made.command.region, "prices", prices);
    return MOTLEY_OK;
}

/* Orders */

static motley_status place_order(market_request *call, transaction *within, motley_error *error) {
    static const char *const sides[] = {"buy", "sell", NULL};
    static const char *const types[] = {"limit", "market", "immediate-or-cancel", "fill-or-kill",
                                        NULL};
    static const uint32_t flags[] = {0, 0, MOTLEY_MARKET_IMMEDIATE, MOTLEY_MARKET_FILL_OR_KILL};
    enum { LIMIT, MARKET };
    trade_call made;
    int sells = 0, type = LIMIT;
    MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_ORDER, error));
    MOTLEY_TRY(field_choice(made.fields, "side", sides, &sells, error));
    MOTLEY_TRY(field_choice(made.fields, "type", types, &type, error));
    MOTLEY_TRY(refuse_zero(&made, "price", made.command.price, error));
    if (type == LIMIT && !made.command.price)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "a limit order needs a \"price\"; the type \"market\" takes any");
    if (type == MARKET && made.command.price)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "a market order takes no \"price\"");
    if (has(&made, sells ? "region" : "node"))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "an order buys in a \"region\", or sells from a \"node\"");
    if (sells)
        MOTLEY_TRY(sell_from_node(&made, error));
    made.command.flags |= flags[type] | (sells ? MOTLEY_MARKET_SELL : 0);
    return issue(&made, MOTLEY_EVENT_ORDER, sells ? STORE_CONFLICT : STORE_UNFUNDED, error);
}

/* Leaves the record as the reply. */
static motley_status begin_on_record(trade_call *made, market_request *call, transaction *within,
                                     uint32_t kind, motley_error *error) {
    const bool is_order = kind == MOTLEY_MARKET_AMEND || kind == MOTLEY_MARKET_CANCEL;
    MOTLEY_TRY(begin(made, call, within, kind, error));
    made->answer_kind = is_order ? MOTLEY_EVENT_ORDER : MOTLEY_EVENT_AUCTION;
    MOTLEY_TRY(find_record(call, within, made->answer_kind, kind != MOTLEY_MARKET_BID,
                           &call->asked.reply, error));
    made->command.id = strtoull(http_parameter(call->asked.request, "id"), NULL, 10);
    return MOTLEY_OK;
}

static bool record_is(const market_request *call, const char *key, const char *text) {
    const char *found = json_string_value(json_object_get(call->asked.reply, key));
    return found && strcmp(found, text) == 0;
}

static motley_status check_open(const market_request *call, const char *noun, motley_error *error) {
    if (record_is(call, "state", "open"))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, STORE_CONFLICT, "%s %s is no longer open, but %s", noun,
                       http_parameter(call->asked.request, "id"),
                       json_string_value(json_object_get(call->asked.reply, "state")));
}

static motley_status amend_order(market_request *call, transaction *within, motley_error *error) {
    trade_call made;
    MOTLEY_TRY(begin_on_record(&made, call, within, MOTLEY_MARKET_AMEND, error));
    MOTLEY_TRY(refuse_zero(&made, "price", made.command.price, error));
    MOTLEY_TRY(refuse_zero(&made, "quantity", made.command.quantity, error));
    MOTLEY_TRY(check_open(call, "order", error));
    return issue(&made, MOTLEY_EVENT_ORDER,
                 record_is(call, "side", "sell") ? STORE_CONFLICT : STORE_UNFUNDED, error);
}

/* One that has ended stays as it is. */
static motley_status end_record(market_request *call, transaction *within, uint32_t kind,
                                motley_error *error) {
    trade_call made;
    MOTLEY_TRY(begin_on_record(&made, call, within, kind, error));
    if (!record_is(call, "state", "open"))
        return MOTLEY_OK;
    MOTLEY_TRY(issue(&made, made.answer_kind, STORE_CONFLICT, error));
    return kind == MOTLEY_MARKET_CALL_OFF ? then_wake(&made, MOTLEY_OK) : MOTLEY_OK;
}

static motley_status cancel_order(market_request *call, transaction *within, motley_error *error) {
    return end_record(call, within, MOTLEY_MARKET_CANCEL, error);
}

/* Auctions. One for a job is opened by the job itself. */

static motley_status open_auction(market_request *call, transaction *within, motley_error *error) {
    trade_call made;
    MOTLEY_TRY(begin(&made, call, within, MOTLEY_MARKET_AUCTION, error));
    MOTLEY_TRY(sell_from_node(&made, error));
    made.command.flags |= MOTLEY_MARKET_SELL;
    return issue(&made, MOTLEY_EVENT_AUCTION, STORE_CONFLICT, error);
}

static motley_status bid(market_request *call, transaction *within, motley_error *error) {
    trade_call made;
    MOTLEY_TRY(begin_on_record(&made, call, within, MOTLEY_MARKET_BID, error));
    MOTLEY_TRY(check_open(call, "auction", error));
    const bool is_for_job = json_is_string(json_object_get(call->asked.reply, "job"));
    if (has(&made, is_for_job ? "quantity" : "node"))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "a bid for a job names a \"node\", and one for a block a \"quantity\"");
    if (is_for_job) {
        MOTLEY_TRY(sell_from_node(&made, error));
        made.command.owner = (uint64_t)made.node.provider;
    }
    return issue(&made, MOTLEY_EVENT_AUCTION, is_for_job ? STORE_CONFLICT : STORE_UNFUNDED, error);
}

static motley_status call_off(market_request *call, transaction *within, motley_error *error) {
    return end_record(call, within, MOTLEY_MARKET_CALL_OFF, error);
}

#define ROUTE(method, path, role, known, step)                                                     \
    {                                                                                              \
        .http = {method, "/v1/market/" path, NULL, ROLE_##role, 0}, .fields = (known),             \
        .write = (step)                                                                            \
    }

const market_route trading_routes[] = {
    ROUTE("POST", "deposit", ADMIN, "!owner !amount", deposit),
    ROUTE("POST", "withdraw", ADMIN, "!owner !amount", withdraw),
    ROUTE("POST", "allow", ADMIN, "!owner !amount period", allow),
    ROUTE("POST", "stake", USER, "owner !amount", stake),
    ROUTE("POST", "unstake", USER, "owner !amount", unstake),
    ROUTE("POST", "report", ADMIN, "!owner !outcome amount", report),
    ROUTE("PATCH", "nodes/{name}", ADMIN, "provider region egress tokens", change_node),
    ROUTE("POST", "listings", USER, "node !resource !quantity price watts until", list),
    ROUTE("POST", "tariffs", USER, "owner region !tariff", set_tariff),
    ROUTE("POST", "orders", USER, "owner !side type !resource region node !quantity price until",
          place_order),
    ROUTE("PATCH", "orders/{id}", USER, "price quantity until", amend_order),
    ROUTE("DELETE", "orders/{id}", USER, "", cancel_order),
    ROUTE("POST", "auctions", USER, "node !resource !quantity !reserve !until", open_auction),
    ROUTE("POST", "auctions/{id}/bids", USER, "owner !price quantity node", bid),
    ROUTE("DELETE", "auctions/{id}", USER, "", call_off),
    {.fields = NULL}};
