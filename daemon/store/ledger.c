#include "ledger.h"

#include "internal.h"
#include "records.h"

static bool is_owned(uint32_t kind) {
    return kind >= MOTLEY_ACCOUNT_CASH;
}

static int64_t owner_of(uint32_t kind, uint64_t id, uint64_t job_owner) {
    return (int64_t)(kind == MOTLEY_ACCOUNT_ESCROW || !is_owned(kind) ? job_owner : id);
}

void ledger_post(transaction *within, const motley_market_event *event, uint64_t owner) {
    const motley_market_posting *moved = &event->posting;
    const bool is_use =
        moved->reason == MOTLEY_POSTING_USAGE || moved->reason == MOTLEY_POSTING_FEE;
    sql_run(within->db, "add_posting", SQL_INT(++within->counts.posting),
            SQL_INT(event->time_ms * 1000), SQL_INT(moved->from_kind), SQL_INT(moved->from),
            SQL_INT(moved->to_kind), SQL_INT(moved->to), SQL_INT(moved->amount),
            SQL_INT(moved->reason), SQL_INT_IF(moved->job, moved->job),
            SQL_INT_IF(is_owned(moved->from_kind) || is_use,
                       owner_of(moved->from_kind, moved->from, owner)),
            SQL_INT_IF(is_owned(moved->to_kind), owner_of(moved->to_kind, moved->to, owner)));
}

const char *account_kind_name(uint32_t kind) {
    static const char *const names[] = {"unknown",   "outside", "grants", "cash",
                                        "allowance", "stake",   "escrow"};
    return names[kind < COUNT_OF(names) ? kind : 0];
}

static const char *reason_name(int64_t reason) {
    static const char *const names[] = {"unknown", "deposit", "withdrawal", "allowance",
                                        "escrow",  "usage",   "refund",     "trade",
                                        "fee",     "stake",   "forfeit"};
    return names[(uint64_t)reason < COUNT_OF(names) ? reason : 0];
}

/* Its `change` is to all that the owner has, escrow included. */
static json_t *describe_posting(transaction *within, sql_rows *row, int64_t owner) {
    const uint32_t from_kind = (uint32_t)sql_int(row, "from_kind");
    const uint32_t to_kind = (uint32_t)sql_int(row, "to_kind");
    const int64_t payer = sql_int(row, "payer"), payee = sql_int(row, "payee");
    const int64_t sign =
        (is_owned(to_kind) && payee == owner) - (is_owned(from_kind) && payer == owner);
    json_t *spec = row_json(row, "spec"), *name = json_incref(json_object_get(spec, "name"));
    json_decref(spec);
    return json_pack("{s:o,s:o,s:s,s:s,s:o,s:s,s:o,s:o,s:o,s:o,s:o}", "id",
                     id_json(sql_int(row, "id")), "time", row_time(row, "time_us"), "reason",
                     reason_name(sql_int(row, "reason")), "from", account_kind_name(from_kind),
                     "payer", sql_is_null(row, "payer") ? json_null() : owner_json(within, payer),
                     "to", account_kind_name(to_kind), "payee",
                     sql_is_null(row, "payee") ? json_null() : owner_json(within, payee), "amount",
                     amount_json(sql_int(row, "amount")), "change",
                     amount_json(sign * sql_int(row, "amount")), "job",
                     id_json(sql_int(row, "job")), "job_name", name ? name : json_null());
}

json_t *store_statement(transaction *within, const statement_range *range) {
    json_t *list = transaction_need(within, json_array());
    for (sql_rows *found =
             sql_query(within->db, range->owner ? "own_posting_ids" : "house_posting_ids",
                       SQL_INT(range->owner), SQL_INT(range->after), SQL_INT(range->from_us),
                       SQL_INT(range->to_us), SQL_INT(range->limit + 1));
         found; found = sql_next(found)) {
        sql_rows *row = sql_query(within->db, "posting", SQL_INT(sql_int(found, "id")));
        transaction_append(within, list, describe_posting(within, row, range->owner));
    }
    return page_of("entries", list, range->limit, "id");
}
