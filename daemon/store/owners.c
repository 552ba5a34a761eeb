#include "owners.h"

#include "daemon/matching/spec.h"
#include "internal.h"

#include <stdlib.h>

static int64_t cap_of(sql_rows *row, const char *column) {
    return sql_is_null(row, column) ? NO_CAP : sql_int(row, column);
}

static bool read_owner(transaction *within, int64_t id, owner_record *out_owner) {
    sql_rows *row = sql_query(within->db, "owner", SQL_INT(id));
    *out_owner = (owner_record){.id = id,
                                .caps = {.weight = row ? sql_real(row, "weight") : 1,
                                         .max_priority = sql_int(row, "max_priority"),
                                         .max_gpus = cap_of(row, "max_gpus"),
                                         .max_queued = cap_of(row, "max_queued"),
                                         .max_stored_bytes = cap_of(row, "max_stored_bytes"),
                                         .max_run_us = cap_of(row, "max_run_us")},
                                .queued = sql_int(row, "queued"),
                                .stored_bytes = sql_int(row, "stored_bytes"),
                                .recent_use = sql_real(row, "recent_use"),
                                .used_us = sql_int(row, "used_us")};
    if (row)
        (void)snprintf(out_owner->name, sizeof out_owner->name, "%s", sql_text(row, "name"));
    return row != NULL;
}

enum { OWNERS_AT_HAND = 16 };

struct owners_at_hand {
    struct kept_owner {
        owner_record record; /* its id is 0 while the place is free */
        bool has_changed;
    } places[OWNERS_AT_HAND];
};

static void put_away(transaction *within, struct kept_owner *place) {
    const owner_record *owner = &place->record;
    if (place->has_changed)
        sql_run(within->db, "set_owner_use", SQL_INT(owner->id), SQL_INT(owner->queued),
                SQL_INT(owner->stored_bytes), SQL_REAL(owner->recent_use), SQL_INT(owner->used_us));
    place->record.id = place->has_changed = 0;
}

void owners_write(transaction *within) {
    for (size_t i = 0; within->owners && i < OWNERS_AT_HAND; i++)
        put_away(within, &within->owners->places[i]);
}

static struct kept_owner *keep_owner(transaction *within, int64_t id) {
    if (!within->owners && !(within->owners = calloc(1, sizeof *within->owners)))
        transaction_lacks_memory(within);
    if (!id || !within->owners || sql_has_failed(within->db))
        return NULL;
    struct kept_owner *place = &within->owners->places[(uint64_t)id % OWNERS_AT_HAND];
    if (place->record.id != id) {
        put_away(within, place);
        if (!read_owner(within, id, &place->record))
            place->record.id = 0;
    }
    return place->record.id ? place : NULL;
}

bool store_get_owner(transaction *within, int64_t id, owner_record *out_owner) {
    const struct kept_owner *place = keep_owner(within, id);
    if (!place)
        return read_owner(within, id, out_owner);
    *out_owner = place->record;
    return true;
}

owner_record *owner_to_change(transaction *within, int64_t id) {
    struct kept_owner *place = keep_owner(within, id);
    if (!place)
        return NULL;
    place->has_changed = true;
    return &place->record;
}

void owner_count(transaction *within, int64_t id, int64_t more_jobs, int64_t more_bytes) {
    owner_record *owner = owner_to_change(within, id);
    if (!owner)
        return;
    owner->queued += more_jobs;
    owner->stored_bytes += more_bytes;
}

motley_status store_find_owner(transaction *within, const char *name, owner_record *out_owner,
                               motley_error *error) {
    int64_t id = sql_int(sql_query(within->db, "owner_named", SQL_TEXT(name)), "id");
    return store_get_owner(within, id, out_owner)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, STORE_ABSENT, "there is no owner \"%.100s\"", name);
}

#define SQL_CAP(cap) SQL_INT_IF((cap) != NO_CAP, cap)

void store_set_caps(transaction *within, int64_t id, const owner_caps *caps) {
    owners_write(within);
    sql_run(within->db, "set_caps", SQL_INT(id), SQL_REAL(caps->weight),
            SQL_INT(caps->max_priority), SQL_CAP(caps->max_gpus), SQL_CAP(caps->max_queued),
            SQL_CAP(caps->max_stored_bytes), SQL_CAP(caps->max_run_us));
}

json_t *store_list_owners(transaction *within, int64_t id) {
    owners_write(within);
    json_t *list = transaction_need(within, json_array());
    for (sql_rows *row = sql_query(within->db, "owners", SQL_INT(id)); row; row = sql_next(row))
        transaction_append(
            within, list,
            json_pack("{s:s,s:f,s:s,s:o,s:o,s:o,s:o,s:o,s:o}", "name", sql_text(row, "name"),
                      "weight", sql_real(row, "weight"), "max_priority",
                      priority_name((int32_t)sql_int(row, "max_priority")), "max_gpus",
                      row_int(row, "max_gpus"), "max_queued", row_int(row, "max_queued"),
                      "max_stored_bytes", row_int(row, "max_stored_bytes"), "max_run_time",
                      sql_is_null(row, "max_run_us") ? json_null()
                                                     : json_real(sql_real(row, "max_run_us") / 1e6),
                      "queued", row_int(row, "queued"), "stored_bytes",
                      row_int(row, "stored_bytes")));
    return list;
}

static json_t *describe_token(sql_rows *row) {
    return json_pack("{s:s,s:s,s:s,s:s,s:o,s:o}", "id", sql_text(row, "id"), "owner",
                     sql_text(row, "owner_name"), "role", sql_text(row, "role"), "name",
                     sql_text(row, "name"), "created_at", row_time(row, "created_us"), "expires_at",
                     row_time(row, "expires_us"));
}

json_t *store_add_token(transaction *within, const new_token *token) {
    sql *db = within->db;
    int32_t max_priority =
        token->role == ROLE_ADMIN ? MOTLEY_PRIORITY_CRITICAL : MOTLEY_PRIORITY_NORMAL;
    sql_run(db, "add_owner", SQL_TEXT(token->owner), SQL_INT(max_priority));
    sql_run(db, "add_token", SQL_TEXT(token->id), SQL_BYTES(token->hash, TOKEN_HASH_SIZE),
            SQL_TEXT(token->owner), SQL_TEXT(role_names[token->role]), SQL_TEXT(token->name),
            SQL_INT(within->now_us),
            SQL_INT_IF(token->lifetime_us, within->now_us + token->lifetime_us));
    return transaction_need(within, describe_token(sql_query(db, "tokens", SQL_TEXT(token->id))));
}

json_t *store_list_tokens(transaction *within) {
    json_t *list = transaction_need(within, json_array());
    for (sql_rows *row = sql_query(within->db, "tokens", SQL_TEXT(NULL)); row; row = sql_next(row))
        transaction_append(within, list, describe_token(row));
    return list;
}

static bool has_other_administrator(transaction *within, const char *id) {
    return sql_query(within->db, "other_administrator", SQL_TEXT(id), SQL_INT(within->now_us));
}

bool store_has_administrator(transaction *within) {
    return has_other_administrator(within, "");
}

motley_status store_revoke_token(transaction *within, const char *id, motley_error *error) {
    if (!sql_query(within->db, "tokens", SQL_TEXT(id)))
        return MOTLEY_FAIL(error, STORE_ABSENT, "there is no token with this id");
    if (!has_other_administrator(within, id))
        return MOTLEY_FAIL(error, STORE_CONFLICT,
                           "this is the last administrator's token; make another one first");
    sql_run(within->db, "remove_token", SQL_TEXT(id));
    return MOTLEY_OK;
}

static int by_hash(const void *a, const void *b) {
    return memcmp(a, b, TOKEN_HASH_SIZE);
}

static void read_token(sql_rows *row, token_record *token) {
    size_t size;
    const void *hash = sql_bytes(row, "hash", &size);
    if (size == TOKEN_HASH_SIZE)
        memcpy(token->hash, hash, size);
    token->expires_us = sql_int(row, "expires_us");
    token->holder.owner_id = sql_int(row, "owner");
    token->holder.max_stored_bytes = cap_of(row, "max_stored_bytes");
    token->holder.max_run_us = cap_of(row, "max_run_us");
    (void)snprintf(token->holder.owner, OWNER_SIZE, "%s", sql_text(row, "owner_name"));
    for (role known = ROLE_CLIENT; role_names[known]; known++)
        if (strcmp(sql_text(row, "role"), role_names[known]) == 0)
            token->holder.role = known;
}

token_table *store_token_table(transaction *within) {
    sql_rows *counts = sql_query(within->db, "count_access", SQL_NONE);
    size_t room = (size_t)sql_int(counts, "tokens");
    token_table *table = calloc(1, sizeof *table + room * sizeof *table->tokens);
    if (!table) {
        sql_abort(within->db, MOTLEY_NO_MEMORY, "out of memory");
        return NULL;
    }
    table->owner_count = sql_int(counts, "owners");
    for (sql_rows *row = sql_query(within->db, "tokens", SQL_TEXT(NULL));
         row && table->count < room; row = sql_next(row))
        read_token(row, &table->tokens[table->count++]);
    qsort(table->tokens, table->count, sizeof *table->tokens, by_hash);
    return table;
}
