/* motley market and motley usage. Most commands are one call, so they are rows of a table. */
#include "cli/fields.h"
#include "commands.h"
#include "lib/market/statement.h"
#include "remote.h"
#include "table.h"

enum { MAX_OPERANDS = 3, LARGEST_PAGE = 1000 };

typedef struct market_call {
    const char *method;
    const char *path;
    /* The fields that the operands fill, in order. "" puts one in the path, at its "%s". */
    const char *operands[MAX_OPERANDS];
    const char *side;
    const char *list; /* the key of the answer's list, or NULL for an answer that is one thing */
    bool has_pages;
    const column *columns;
} market_call;

static motley_status ask(invocation *call, const market_call *what, motley_error *error) {
    const text_list *operands = &call->options->operands;
    const char *in_path = "";
    bool has_failed =
        what->side && json_object_set_new(call->fields, "side", json_string(what->side));
    for (uint32_t i = 0; i < operands->count; i++)
        if (*what->operands[i])
            has_failed |=
                json_object_set_new(call->fields, what->operands[i], text_json(operands->items[i]));
        else
            in_path = operands->items[i];
    if (has_failed)
        return OUT_OF_MEMORY(error);
    if (*what->method == 'P') /* so that it can be sent again if its answer is lost */
        MOTLEY_TRY(remote_add_key(call->fields, error));
    if (what->has_pages) {
        const json_t *limit = json_object_get(call->fields, "limit");
        const size_t most = limit ? (size_t)json_integer_value(limit) : 0;
        (void)json_object_del(call->fields, "limit");
        return remote_list(call->server, what->path, call->fields, what->list, most, &call->report,
                           error);
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    return remote_call(call->server, what->method, call->fields, &call->report, error, what->path,
                       in_path);
#pragma GCC diagnostic pop
}

static motley_status ask_and_print(invocation *call, const market_call *what, motley_error *error) {
    MOTLEY_TRY(ask(call, what, error));
    if (what->list)
        print_table(call, what->list, what->columns);
    else
        print_fields(call, call->report, what->columns);
    return MOTLEY_OK;
}

/* What is shown */

#define SHOW(key)                                                                                  \
    { key, key, AS_IT_IS }
#define SHOW_AS(title, key)                                                                        \
    { title, key, AS_IT_IS }
#define TIME(key)                                                                                  \
    { key, key, AS_TIME }

static const column prices[] = {
    SHOW("resource"), SHOW_AS("list price", "price"), SHOW_AS("for a", "unit"), {0}};
static const column nodes[] = {
    SHOW_AS("node", "name"), SHOW("provider"), SHOW("region"), SHOW("has"), {0}};
static const column accounts[] = {SHOW("owner"),     SHOW("cash"),
                                  SHOW("held"),      SHOW("escrowed"),
                                  SHOW("allowance"), {"renews", "renews_at", AS_TIME},
                                  SHOW("stake"),     SHOW("reputation"),
                                  SHOW("sponsored"), {0}};
static const column listings[] = {SHOW("node"),     SHOW("provider"),   SHOW("region"),
                                  SHOW("resource"), SHOW("capacity"),   SHOW_AS("in use", "in_use"),
                                  SHOW("unsold"),   SHOW("price"),      TIME("until"),
                                  SHOW("stake"),    SHOW("reputation"), {0}};
static const column tariff[] = {SHOW("owner"), SHOW("region"), SHOW_AS("by hour", "prices"), {0}};
static const column orders[] = {SHOW("id"),
                                SHOW("owner"),
                                SHOW("state"),
                                SHOW("side"),
                                SHOW("resource"),
                                SHOW("region"),
                                SHOW("price"),
                                SHOW("left"),
                                SHOW("filled"),
                                TIME("until"),
                                {0}};
static const column trades[] = {SHOW("id"),       TIME("time"),     SHOW("buyer"),
                                SHOW("seller"),   SHOW("resource"), SHOW("price"),
                                SHOW("quantity"), SHOW("value"),    {0}};
static const column holdings[] = {
    SHOW("owner"), SHOW("node"), SHOW("resource"), SHOW("quantity"), SHOW("paid"),
    TIME("until"), {0}};
static const column auctions[] = {SHOW("id"),
                                  SHOW("owner"),
                                  SHOW("state"),
                                  SHOW("job"),
                                  SHOW("node"),
                                  SHOW("resource"),
                                  SHOW("quantity"),
                                  SHOW("reserve"),
                                  TIME("until"),
                                  SHOW("bids"),
                                  SHOW("price"),
                                  SHOW("sold"),
                                  {0}};
static const column offers[] = {SHOW("node"),   SHOW("provider"), SHOW("reputation"), TIME("start"),
                                SHOW("hourly"), SHOW("cost"),     SHOW("reason"),     {0}};
static const column levels[] = {SHOW("side"), SHOW("price"), SHOW("quantity"), SHOW("orders"), {0}};
static const column history[] = {TIME("time"),  SHOW("open"),   SHOW("high"),   SHOW("low"),
                                 SHOW("close"), SHOW("volume"), SHOW("trades"), {0}};
static const column statistics[] = {SHOW("resource"),
                                    SHOW("region"),
                                    SHOW("capacity"),
                                    SHOW_AS("in use", "in_use"),
                                    SHOW_AS("demand", "demand_factor"),
                                    SHOW("spot"),
                                    SHOW("bid"),
                                    SHOW("ask"),
                                    SHOW("last"),
                                    SHOW("volume"),
                                    SHOW("trades"),
                                    {0}};
static const column clouds[] = {SHOW("resource"),
                                SHOW("price"),
                                SHOW("cloud"),
                                SHOW("offer"),
                                SHOW("date"),
                                SHOW("source"),
                                {0}};
static const column entries[] = {
    SHOW("id"), TIME("time"),  SHOW("reason"), SHOW("from"),   SHOW("payer"),
    SHOW("to"), SHOW("payee"), SHOW("amount"), SHOW("change"), SHOW("job"),
    {0}};
static const column totals[] = {SHOW("balanced"),   SHOW("deposited"),
                                SHOW("granted"),    SHOW("cash"),
                                SHOW("allowances"), SHOW("staked"),
                                SHOW("escrowed"),   SHOW_AS("open jobs", "open_jobs"),
                                SHOW("postings"),   {0}};
static const column usage[] = {SHOW("period"),
                               SHOW("node"),
                               SHOW("owner"),
                               SHOW("device"),
                               {"time", "seconds", AS_SECONDS},
                               SHOW_AS("measured J", "joules"),
                               SHOW_AS("estimated J", "estimated_joules"),
                               SHOW("cost"),
                               SHOW("simulated"),
                               {0}};
static const column counters[] = {SHOW("period"),
                                  SHOW("node"),
                                  SHOW("device"),
                                  SHOW_AS("counter J", "joules"),
                                  SHOW_AS("shares J", "shared_joules"),
                                  SHOW_AS("idle J", "idle_joules"),
                                  {0}};

/* Commands that print more */

static motley_status show_market(invocation *call, const market_call *what, motley_error *error) {
    MOTLEY_TRY(ask(call, what, error));
    if (!call->options->json)
        say("The market is %s.", text_field(call->report, "market"));
    print_further_table(call, "prices", prices);
    print_further_table(call, "nodes", nodes);
    return MOTLEY_OK;
}

static motley_status show_quote(invocation *call, const market_call *what, motley_error *error) {
    MOTLEY_TRY(ask_and_print(call, what, error));
    invocation cloud = *call;
    cloud.report = json_object_get(call->report, "cloud");
    if (call->options->json)
        return MOTLEY_OK;
    say("%s", "");
    if (*text_field(cloud.report, "cost"))
        say("At clouds' list prices it would cost %s.", text_field(cloud.report, "cost"));
    else
        say("The clouds' list prices do not cover all of it.");
    print_further_table(&cloud, "prices", clouds);
    return MOTLEY_OK;
}

static motley_status show_audit(invocation *call, const market_call *what, motley_error *error) {
    MOTLEY_TRY(ask_and_print(call, what, error));
    const json_t *problems = json_object_get(call->report, "problems");
    for (size_t i = 0; !call->options->json && i < json_array_size(problems); i++)
        say("%s", json_string_value(json_array_get(problems, i)));
    return flag_field(call->report, "balanced")
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_FAILED, "the books do not balance");
}

/* CSV is written a page at a time, so a statement may be of any length. */
static motley_status show_statement(invocation *call, const market_call *what,
                                    motley_error *error) {
    if (!own_flag_text(call->options, "csv"))
        return ask_and_print(call, what, error);
    if (call->options->json)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--csv and --json exclude each other");
    json_t *next = NULL;
    do {
        if (json_object_set_new(call->fields, "limit", json_integer(LARGEST_PAGE)) != 0 ||
            (next && json_object_set(call->fields, "after", next) != 0))
            return OUT_OF_MEMORY(error);
        const bool is_first = !next;
        MOTLEY_TRY(remote_call(call->server, "GET", call->fields, &call->report, error,
                               "/v1/market/statement"));
        statement_write_csv(stdout, json_object_get(call->report, "entries"), is_first);
        next = json_object_get(call->report, "next");
    } while (json_is_string(next));
    return MOTLEY_OK;
}

static motley_status show_usage(invocation *call, const market_call *what, motley_error *error) {
    MOTLEY_TRY(ask_and_print(call, what, error));
    print_further_table(call, "counters", counters);
    return MOTLEY_OK;
}

/* Flags. Amounts go as they were written, so that the daemon can say what is wrong with one. */

#define FLAG(name, value, help)                                                                    \
    { name, value, help, name, FIELD_TEXT }
#define FLAGS(...)                                                                                 \
    (const own_flag[]) {                                                                           \
        __VA_ARGS__, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }

#define OWNER FLAG("owner", "NAME", "for an administrator: another owner, or `house`")
#define NODE FLAG("node", "NAME", "by default the daemon's own")
#define REGION FLAG("region", "NAME", "by default that of the daemon's node")
#define PRICE FLAG("price", "AMOUNT", "for one unit")
#define SPAN                                                                                       \
    FLAG("from", "WHEN", "a day such as 2030-01-31, in UTC, or a time"),                           \
        FLAG("to", "WHEN", "up to which, likewise")
#define UNTIL(help)                                                                                \
    { "until", "WHEN", help, "until", FIELD_TIME }
#define LIMIT                                                                                      \
    { "limit", "N", "the most to show", "limit", FIELD_COUNT }
#define STATE                                                                                      \
    { "state", "open|all", "open by default", "state", FIELD_CHOICE }
#define TERMS                                                                                      \
    PRICE,                                                                                         \
        {"type", "limit|market|immediate-or-cancel|fill-or-kill", "limit by default", "type",      \
         FIELD_CHOICE},                                                                            \
        UNTIL("a time or a duration, after which it expires")
#define WANTS(name) FLAG(name, "N", "how much of it at one time")

/* The table: a command's name in C and for users, what runs it, its operands, its flags, its
 * summary, and the fields of its market_call. */

/* clang-format off */
#define V1 "/v1/market/"
#define COMMANDS(ROW) \
    ROW(show, "market show", show_market, NULL, NULL, \
        "Shows the market, its list prices and its nodes", "GET", "/v1/market", .list = NULL) \
    ROW(quote, "market quote", show_quote, NULL, \
        FLAGS(WANTS("core"), WANTS("memory"), WANTS("gpu-consumer"), WANTS("gpu-professional"), \
              WANTS("gpu-datacentre"), WANTS("gpu-premium"), WANTS("accelerator"), \
              WANTS("egress"), WANTS("tokens"), \
              {"duration", "DURATION", "an hour by default", "duration", FIELD_DURATION}, \
              {"deadline", "WHEN", "up to which it may wait", "deadline", FIELD_TIME}, \
              FLAG("region", "NAME", "any by default"), \
              {"min-reputation", "N", "of the provider", "min_reputation", FIELD_TEXT}), \
        "Prices work, here and at clouds' list prices", \
        "GET", V1 "quote", .list = "offers", .columns = offers) \
    ROW(clouds, "market clouds", ask_and_print, NULL, NULL, \
        "Lists clouds' prices, with their dates and sources", \
        "GET", V1 "clouds", .list = "prices", .columns = clouds) \
    ROW(accounts, "market accounts", ask_and_print, NULL, FLAGS(OWNER), \
        "Shows balances, allowances, stakes and reputations", \
        "GET", V1 "accounts", .list = "accounts", .columns = accounts) \
    ROW(deposit, "market deposit", ask_and_print, "OWNER AMOUNT", NULL, \
        "Adds credits to an owner's cash (administrators)", \
        "POST", V1 "deposit", {"owner", "amount"}, .columns = accounts) \
    ROW(withdraw, "market withdraw", ask_and_print, "OWNER AMOUNT", NULL, \
        "Takes credits from an owner's cash (administrators)", \
        "POST", V1 "withdraw", {"owner", "amount"}, .columns = accounts) \
    ROW(allow, "market allow", ask_and_print, "OWNER AMOUNT", \
        FLAGS({"period", "DURATION", "after which it is topped up", "period", FIELD_DURATION}), \
        "Gives an owner an allowance that renews, or with 0 ends it (administrators)", \
        "POST", V1 "allow", {"owner", "amount"}, .columns = accounts) \
    ROW(statement, "market statement", show_statement, NULL, \
        FLAGS(OWNER, SPAN, {.name = "csv", .help = "write CSV"}), \
        "Lists an owner's postings", \
        "GET", V1 "statement", .list = "entries", .has_pages = true, .columns = entries) \
    ROW(audit, "market audit", show_audit, NULL, NULL, \
        "Proves that the ledger, the balances and all escrow agree (administrators)", \
        "GET", V1 "audit", .columns = totals) \
    ROW(node, "market node", ask_and_print, "NAME", \
        FLAGS(FLAG("provider", "OWNER", "who is paid for it; at first `house`"), \
              FLAG("region", "NAME", "where it is"), \
              FLAG("egress", "N", "the GB that it can send in an hour"), \
              FLAG("tokens", "N", "the millions of tokens that it can serve in an hour")), \
        "Sets a node's provider and region (administrators)", \
        "PATCH", V1 "nodes/%s", {""}, .columns = nodes) \
    ROW(provide, "market provide", ask_and_print, "RESOURCE QUANTITY", \
        FLAGS(NODE, FLAG("price", "AMOUNT", "of the hardware, for one unit"), \
              FLAG("watts", "N", "the power of one"), UNTIL("when the listing ends")), \
        "Lists a part of a node for sale, or with 0 withdraws it", \
        "POST", V1 "listings", {"resource", "quantity"}, .columns = listings) \
    ROW(listings, "market listings", ask_and_print, NULL, NULL, "Shows what is for sale", \
        "GET", V1 "listings", .list = "listings", .columns = listings) \
    ROW(tariff, "market tariff", ask_and_print, "TARIFF", FLAGS(OWNER, REGION), \
        "Sets a provider's credits a kWh by hour in UTC, such as \"0.08 7=0.21 22=0.08\"", \
        "POST", V1 "tariffs", {"tariff"}, .columns = tariff) \
    ROW(stake, "market stake", ask_and_print, "AMOUNT", FLAGS(OWNER), \
        "Moves cash to a provider's stake", "POST", V1 "stake", {"amount"}, .columns = accounts) \
    ROW(unstake, "market unstake", ask_and_print, "AMOUNT", FLAGS(OWNER), \
        "Moves stake back to cash", "POST", V1 "unstake", {"amount"}, .columns = accounts) \
    ROW(report, "market report", ask_and_print, "OWNER OUTCOME", \
        FLAGS(FLAG("amount", "AMOUNT", "of its stake to forfeit")), \
        "Adds `completed`, `fault` or `wrong` to a provider's record (administrators)", \
        "POST", V1 "report", {"owner", "outcome"}, .columns = accounts) \
    ROW(buy, "market buy", ask_and_print, "RESOURCE QUANTITY", FLAGS(TERMS, REGION, OWNER), \
        "Bids for hours ahead", \
        "POST", V1 "orders", {"resource", "quantity"}, "buy", .columns = orders) \
    ROW(sell, "market sell", ask_and_print, "RESOURCE QUANTITY", FLAGS(TERMS, NODE), \
        "Offers hours of a listing ahead", \
        "POST", V1 "orders", {"resource", "quantity"}, "sell", .columns = orders) \
    ROW(amend, "market amend", ask_and_print, "ID", \
        FLAGS(PRICE, FLAG("quantity", "N", "that is left to trade"), UNTIL("its expiry")), \
        "Changes an open order", "PATCH", V1 "orders/%s", {""}, .columns = orders) \
    ROW(cancel, "market cancel", ask_and_print, "ID", NULL, "Cancels an order", \
        "DELETE", V1 "orders/%s", {""}, .columns = orders) \
    ROW(orders, "market orders", ask_and_print, NULL, FLAGS(STATE, OWNER, LIMIT), \
        "Lists orders, the newest first", \
        "GET", V1 "orders", .list = "orders", .has_pages = true, .columns = orders) \
    ROW(trades, "market trades", ask_and_print, NULL, FLAGS(OWNER, LIMIT), \
        "Lists trades, the newest first", \
        "GET", V1 "trades", .list = "trades", .has_pages = true, .columns = trades) \
    ROW(holdings, "market holdings", ask_and_print, NULL, FLAGS(OWNER), \
        "Lists the hours that were bought ahead", \
        "GET", V1 "holdings", .list = "holdings", .columns = holdings) \
    ROW(depth, "market depth", ask_and_print, "RESOURCE", FLAGS(REGION, LIMIT), \
        "Shows a book's bids and asks, each from the best", \
        "GET", V1 "depth", {"resource"}, .list = "levels", .columns = levels) \
    ROW(history, "market history", ask_and_print, "RESOURCE", \
        FLAGS(REGION, {"step", "DURATION", "a minute by default", "step", FIELD_DURATION}, SPAN, \
              LIMIT), \
        "Shows the prices of past trades", \
        "GET", V1 "history", {"resource"}, .list = "prices", .columns = history) \
    ROW(statistics, "market stats", ask_and_print, NULL, NULL, \
        "Shows capacity, demand and prices by resource and region", \
        "GET", V1 "stats", .list = "stats", .columns = statistics) \
    ROW(auction, "market auction", ask_and_print, "RESOURCE QUANTITY", \
        FLAGS(FLAG("reserve", "AMOUNT", "the least price"), UNTIL("when it closes"), NODE), \
        "Auctions a block of a listing's hours at one price", \
        "POST", V1 "auctions", {"resource", "quantity"}, .columns = auctions) \
    ROW(auctions, "market auctions", ask_and_print, NULL, FLAGS(STATE, LIMIT), \
        "Lists auctions, the newest first", \
        "GET", V1 "auctions", .list = "auctions", .has_pages = true, .columns = auctions) \
    ROW(bid, "market bid", ask_and_print, "ID PRICE", \
        FLAGS(FLAG("quantity", "N", "of a block"), FLAG("node", "NAME", "to run a job on"), OWNER), \
        "Makes a sealed bid, or with a price of 0 takes it back", \
        "POST", V1 "auctions/%s/bids", {"", "price"}, .columns = auctions) \
    ROW(call_off, "market call-off", ask_and_print, "ID", NULL, "Ends an auction without a trade", \
        "DELETE", V1 "auctions/%s", {""}, .columns = auctions) \
    ROW(usage, "usage", show_usage, NULL, \
        FLAGS({"period", "hour|day|month|all", "day by default", "period", FIELD_CHOICE}, SPAN, \
              FLAG("owner", "NAME", "only this one"), FLAG("node", "NAME", "only this one")), \
        "Shows time, energy and cost by owner, node and period", \
        "GET", "/v1/usage", .list = "usage", .columns = usage)
/* clang-format on */

#define DEFINE(id, words, doer, operands, flags, text, ...)                                        \
    static motley_status run_##id(invocation *call, motley_error *error) {                         \
        static const market_call what = {.method = __VA_ARGS__};                                   \
        return doer(call, &what, error);                                                           \
    }                                                                                              \
    const cli_command market_##id##_command = {                                                    \
        .name = (words),                                                                           \
        .summary = (text),                                                                         \
        .details = "",                                                                             \
        .syntax = {(operands), .takes = TAKES_SERVER, .own_flags = (flags)},                       \
        .run = run_##id};
COMMANDS(DEFINE)
