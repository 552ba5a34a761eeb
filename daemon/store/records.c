#include "records.h"

#include "internal.h"

#include <stdlib.h>

#define MINUTE_US INT64_C(60000000)

typedef struct record_head {
    uint64_t id, owner, seller;
    bool is_open;
} record_head;

static void set_record(transaction *within, const motley_market_event *event, record_head head) {
    json_t *json = transaction_need(within, event_json(within, event));
    const bool is_trade = event->kind == MOTLEY_EVENT_TRADE;
    if (is_trade && json_object_set_new(json, "id", id_json((int64_t)head.id)) != 0)
        transaction_lacks_memory(within);
    char *text = transaction_dump(within, json);
    sql_run(within->db, "set_record", SQL_INT(event->kind), SQL_INT(head.id), SQL_INT(head.owner),
            SQL_INT_IF(is_trade, head.seller), SQL_INT_IF(!head.is_open, within->now_us),
            SQL_TEXT(text));
    free(text);
    json_decref(json);
}

/* What a job buys is on its receipt, so it counts only for the prices. */
static void keep_trade(transaction *within, const motley_market_event *event) {
    const motley_market_trade *made = &event->trade;
    sql_run(within->db, "add_price", SQL_INT(made->resource), SQL_TEXT(made->region),
            SQL_INT(event->time_ms * 1000 / MINUTE_US), SQL_INT(made->price),
            SQL_INT(made->quantity), SQL_INT(MOTLEY_MARKET_MAX));
    if (made->job && !made->sell_order)
        return;
    int64_t last = sql_int(sql_query(within->db, "last_record", SQL_INT(event->kind)), "id");
    set_record(within, event, (record_head){(uint64_t)last + 1, made->buyer, made->seller, false});
}

void records_keep(transaction *within, const motley_market_event *event) {
    if (event->kind == MOTLEY_EVENT_TRADE)
        keep_trade(within, event);
    else if (event->kind == MOTLEY_EVENT_ORDER)
        set_record(within, event,
                   (record_head){event->order.id, event->order.owner, 0,
                                 event->order.state == MOTLEY_ORDER_OPEN});
    else if (event->kind == MOTLEY_EVENT_AUCTION)
        set_record(within, event,
                   (record_head){event->auction.id, event->auction.owner, 0,
                                 event->auction.state == MOTLEY_ORDER_OPEN});
}

json_t *store_get_record(transaction *within, uint32_t kind, int64_t id, int64_t *out_owner) {
    sql_rows *row = sql_query(within->db, "record", SQL_INT(kind), SQL_INT(id));
    *out_owner = sql_int(row, "owner");
    return row ? transaction_need(within, row_json(row, "json")) : NULL;
}

json_t *store_list_records(transaction *within, const char *name, const record_range *range) {
    json_t *list = transaction_need(within, json_array());
    for (sql_rows *row = sql_query(within->db, range->is_open_only ? "open_records" : "records",
                                   SQL_INT(range->kind), SQL_INT(range->before),
                                   SQL_INT(range->owner), SQL_INT(range->limit + 1));
         row; row = sql_next(row))
        transaction_append(within, list, row_json(row, "json"));
    return page_of(name, list, range->limit, "id");
}

/* Prices */

/* Joins this minute and the earlier ones of its step, and leaves `*row` at the next. */
static json_t *join_minutes(sql_rows **row, int64_t step_minutes) {
    const int64_t first = sql_int(*row, "minute") / step_minutes * step_minutes;
    const int64_t close = sql_int(*row, "close");
    int64_t open = 0, high = 0, low = INT64_MAX, volume = 0, trades = 0;
    for (; *row && sql_int(*row, "minute") >= first; *row = sql_next(*row)) {
        open = sql_int(*row, "open");
        high = sql_int(*row, "high") > high ? sql_int(*row, "high") : high;
        low = sql_int(*row, "low") < low ? sql_int(*row, "low") : low;
        volume += sql_int(*row, "volume");
        volume = volume < MOTLEY_MARKET_MAX ? volume : MOTLEY_MARKET_MAX;
        trades += sql_int(*row, "trades");
    }
    return json_pack("{s:s,s:o,s:o,s:o,s:o,s:o,s:I}", "time", text_of_time(first * MINUTE_US).text,
                     "open", amount_json(open), "high", amount_json(high), "low", amount_json(low),
                     "close", amount_json(close), "volume", amount_json(volume), "trades",
                     (json_int_t)trades);
}

json_t *store_price_history(transaction *within, const price_range *range) {
    json_t *list = transaction_need(within, json_array());
    sql_rows *row =
        sql_query(within->db, "prices", SQL_INT(range->resource), SQL_TEXT(range->region),
                  SQL_INT(range->from_us / MINUTE_US), SQL_INT((range->to_us - 1) / MINUTE_US + 1));
    while (row && (int64_t)json_array_size(list) < range->limit)
        if (json_array_insert_new(list, 0, join_minutes(&row, range->step_minutes)) != 0)
            transaction_lacks_memory(within);
    return list;
}

/* Answers */

motley_status store_find_answer(transaction *within, int64_t owner, const char *key,
                                const char *request, json_t **out_answer, motley_error *error) {
    sql_rows *row = sql_query(within->db, "market_answer", SQL_INT(owner), SQL_TEXT(key));
    if (row && strcmp(sql_text(row, "request"), request) != 0)
        return MOTLEY_FAIL(error, STORE_CONFLICT,
                           "an earlier request had this idempotency_key, and asked for something "
                           "else");
    *out_answer = row ? transaction_need(within, row_json(row, "answer")) : NULL;
    return MOTLEY_OK;
}

void store_keep_answer(transaction *within, int64_t owner, const char *key, const char *request,
                       const json_t *answer) {
    char *text = transaction_dump(within, answer);
    sql_run(within->db, "add_market_answer", SQL_INT(owner), SQL_TEXT(key), SQL_TEXT(request),
            SQL_TEXT(text), SQL_INT(within->now_us));
    free(text);
}

void store_expire_records(transaction *within, int64_t keep_us) {
    sql_run(within->db, "forget_records", SQL_INT(within->now_us - keep_us));
    sql_run(within->db, "forget_answers", SQL_INT(within->now_us - keep_us));
}
