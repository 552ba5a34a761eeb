#include "blobs.h"

#include "internal.h"
#include "owners.h"

static sql_rows *find_holding(transaction *within, int64_t owner, const char *cid) {
    return owner ? sql_query(within->db, "holding", SQL_TEXT(cid), SQL_INT(owner))
                 : sql_query(within->db, "any_holding", SQL_TEXT(cid));
}

bool store_get_blob(transaction *within, int64_t owner, const char *cid, stored_blob *out_blob) {
    if (!find_holding(within, owner, cid))
        return false;
    if (!out_blob)
        return true;
    sql_rows *row = sql_query(within->db, "blob", SQL_TEXT(cid));
    size_t size;
    const void *content = sql_bytes(row, "content", &size);
    *out_blob = (stored_blob){.size = content ? (int64_t)size : sql_int(row, "size"),
                              .content = content ? transaction_copy(within, content, size) : NULL};
    (void)snprintf(out_blob->cid.text, sizeof out_blob->cid.text, "%s", cid);
    return row != NULL;
}

int64_t store_blob_size(transaction *within, int64_t owner, const char *cid) {
    return sql_int(find_holding(within, owner, cid), "size");
}

void holding_change(transaction *within, int64_t owner, const char *cid, int64_t keep_us,
                    int more_jobs) {
    sql_run(within->db, "keep_holding", SQL_TEXT(cid), SQL_INT(owner),
            SQL_INT(within->now_us + keep_us), SQL_INT(more_jobs));
}

bool store_keep_blob(transaction *within, int64_t owner, const char *cid, int64_t keep_us) {
    return sql_count(within->db, "keep_holding", SQL_TEXT(cid), SQL_INT(owner),
                     SQL_INT(within->now_us + keep_us), SQL_INT(0));
}

motley_status store_check_room(transaction *within, int64_t owner, const stored_blob *const *blobs,
                               size_t count, motley_error *error) {
    owner_record holder;
    if (!store_get_owner(within, owner, &holder) || holder.caps.max_stored_bytes == NO_CAP)
        return MOTLEY_OK;
    int64_t more = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_new = !find_holding(within, owner, blobs[i]->cid.text);
        for (size_t earlier = 0; earlier < i; earlier++)
            is_new &= strcmp(blobs[earlier]->cid.text, blobs[i]->cid.text) != 0;
        more += is_new ? blobs[i]->size : 0;
    }
    if (!more || holder.stored_bytes + more <= holder.caps.max_stored_bytes)
        return MOTLEY_OK;
    char texts[3][BYTES_TEXT_SIZE];
    return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                       "%s has stored %s, so %s more would pass its max_stored_bytes of %s; delete "
                       "some blobs",
                       holder.name, bytes_text((uint64_t)holder.stored_bytes, texts[0]),
                       bytes_text((uint64_t)more, texts[1]),
                       bytes_text((uint64_t)holder.caps.max_stored_bytes, texts[2]));
}

void store_add_blob(transaction *within, int64_t owner, const stored_blob *blob, int64_t keep_us) {
    const char *cid = blob->cid.text;
    sql_run(within->db, "add_blob", SQL_TEXT(cid), SQL_INT(blob->size),
            SQL_BYTES(blob->content, blob->size));
    if (store_keep_blob(within, owner, cid, keep_us))
        return;
    sql_run(within->db, "add_holding", SQL_TEXT(cid), SQL_INT(owner), SQL_INT(blob->size),
            SQL_INT(within->now_us + keep_us));
    sql_run(within->db, "count_stored", SQL_INT(owner), SQL_INT(blob->size));
}

static void end_holding(transaction *within, int64_t owner, const char *cid, int64_t size) {
    sql_run(within->db, "remove_holding", SQL_TEXT(cid), SQL_INT(owner));
    sql_run(within->db, "count_stored", SQL_INT(owner), SQL_INT(-size));
    if (!find_holding(within, 0, cid) && !sql_count(within->db, "remove_small_blob", SQL_TEXT(cid)))
        sql_run(within->db, "mark_unheld", SQL_TEXT(cid), SQL_INT(within->now_us));
}

motley_status store_drop_blob(transaction *within, int64_t owner, const char *cid,
                              motley_error *error) {
    sql_rows *row = find_holding(within, owner, cid);
    if (!row)
        return MOTLEY_FAIL(error, STORE_ABSENT, "you have no blob %s", cid);
    if (sql_int(row, "needed_by"))
        return MOTLEY_FAIL(error, STORE_CONFLICT, "a job that has not ended needs the blob %s",
                           cid);
    end_holding(within, owner, cid, sql_int(row, "size"));
    return MOTLEY_OK;
}

json_t *store_list_blobs(transaction *within, int64_t owner, int64_t after, int64_t limit) {
    json_t *list = transaction_need(within, json_array());
    sql_rows *row =
        sql_query(within->db, "holdings", SQL_INT(owner), SQL_INT(after), SQL_INT(limit + 1));
    for (; row && limit-- > 0; row = sql_next(row)) {
        after = sql_int(row, "id");
        transaction_append(within, list,
                           json_pack("{s:s,s:o,s:o}", "cid", sql_text(row, "cid"), "size",
                                     row_int(row, "size"), "expires_at",
                                     row_time(row, "expires_us")));
    }
    return json_pack("{s:o,s:o}", "blobs", list, "next",
                     row ? json_sprintf("%lld", (long long)after) : json_null());
}

int64_t store_expire_blobs(transaction *within, int64_t most) {
    int64_t count = 0;
    for (sql_rows *row;
         count < most && (row = sql_query(within->db, "expired_holding", SQL_INT(within->now_us)));
         count++) {
        content_id cid;
        (void)snprintf(cid.text, sizeof cid.text, "%s", sql_text(row, "cid"));
        end_holding(within, sql_int(row, "owner"), cid.text, sql_int(row, "size"));
    }
    return count;
}

bool store_take_unheld_blob(transaction *within, content_id *out_cid) {
    sql_rows *row = sql_query(within->db, "take_unheld", SQL_INT(within->now_us));
    if (row)
        (void)snprintf(out_cid->text, sizeof out_cid->text, "%s", sql_text(row, "cid"));
    return row != NULL;
}

bool store_knows_blob(transaction *within, const char *cid) {
    /* A failed transaction gives no rows, which must not pass for a "no". */
    return sql_query(within->db, "blob", SQL_TEXT(cid)) || sql_has_failed(within->db);
}

void store_get_blob_folder(transaction *within, blob_folder *out_folder) {
    sql_rows *row = sql_query(within->db, "pool", SQL_NONE);
    const char *identity = sql_text(row, "identity"), *path = sql_text(row, "blob_folder");
    (void)snprintf(out_folder->identity, sizeof out_folder->identity, "%s",
                   identity ? identity : "");
    (void)snprintf(out_folder->path, sizeof out_folder->path, "%s", path ? path : "");
}

void store_set_blob_folder(transaction *within, const blob_folder *folder) {
    sql_run(within->db, "set_blob_folder", SQL_TEXT(folder->identity), SQL_TEXT(folder->path));
}
