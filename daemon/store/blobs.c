#include "blobs.h"

#include "internal.h"
#include "owners.h"
#include "support/fnv.h"

#include <stdlib.h>

enum { HOLDINGS_AT_HAND = 64 };

typedef struct holding {
    int64_t owner; /* 0 while the place is free */
    content_id cid;
    bool is_read;
    int64_t size;                     /* once it is read; -1 if the owner does not hold it */
    void *content;                    /* of a small one, once it has been asked for */
    int64_t keep_until_us, more_jobs; /* which are not written yet, unless the first is 0 */
} holding;

struct holdings_at_hand {
    holding places[HOLDINGS_AT_HAND];
};

static void put_away(transaction *within, holding *place) {
    if (place->keep_until_us)
        sql_run(within->db, "keep_holding", SQL_TEXT(place->cid.text), SQL_INT(place->owner),
                SQL_INT(place->keep_until_us), SQL_INT(place->more_jobs));
    free(place->content);
    *place = (holding){0};
}

void holdings_write(transaction *within) {
    for (size_t i = 0; within->holdings && i < HOLDINGS_AT_HAND; i++)
        if (within->holdings->places[i].owner)
            put_away(within, &within->holdings->places[i]);
}

/* It lasts until the next call. NULL after a failure, and for what cannot be a holding. */
static holding *at_hand(transaction *within, int64_t owner, const char *cid) {
    if (!within->holdings && !(within->holdings = calloc(1, sizeof *within->holdings)))
        transaction_lacks_memory(within);
    if (!within->holdings || sql_has_failed(within->db) || !owner ||
        strlen(cid) >= sizeof(content_id))
        return NULL;
    holding *place = &within->holdings->places[fnv_text(FNV_START, cid) % HOLDINGS_AT_HAND];
    if (place->owner != owner || strcmp(place->cid.text, cid) != 0) {
        put_away(within, place);
        place->owner = owner;
        memcpy(place->cid.text, cid, strlen(cid) + 1);
    }
    return place;
}

static sql_rows *find_holding(transaction *within, int64_t owner, const char *cid) {
    return owner ? sql_query(within->db, "holding", SQL_TEXT(cid), SQL_INT(owner))
                 : sql_query(within->db, "any_holding", SQL_TEXT(cid));
}

int64_t holding_size(transaction *within, int64_t owner, const char *cid) {
    holding *place = at_hand(within, owner, cid);
    if (place && place->is_read)
        return place->size;
    sql_rows *row = find_holding(within, owner, cid);
    const int64_t size = row ? sql_int(row, "size") : -1;
    if (place) {
        place->size = size;
        place->is_read = true;
    }
    return size;
}

bool store_get_blob(transaction *within, int64_t owner, const char *cid, stored_blob *out_blob) {
    if (!out_blob)
        return holding_size(within, owner, cid) >= 0;
    holding *place = at_hand(within, owner, cid);
    const void *content = place ? place->content : NULL;
    size_t size = content ? (size_t)place->size : 0;
    if (!content) {
        sql_rows *row = owner ? sql_query(within->db, "held_blob", SQL_TEXT(cid), SQL_INT(owner))
                              : sql_query(within->db, "any_held_blob", SQL_TEXT(cid));
        if (!row)
            return false;
        content = sql_bytes(row, "content", &size);
        size = content ? size : (size_t)sql_int(row, "size");
        if (place && (int64_t)size == sql_int(row, "size")) { /* and so not damaged that way */
            place->size = (int64_t)size;
            place->is_read = true;
            place->content = content ? transaction_copy(within, content, size) : NULL;
        }
    }
    *out_blob = (stored_blob){.size = (int64_t)size,
                              .content = content ? transaction_copy(within, content, size) : NULL};
    (void)snprintf(out_blob->cid.text, sizeof out_blob->cid.text, "%s", cid);
    return true;
}

int64_t store_blob_size(transaction *within, int64_t owner, const char *cid) {
    const int64_t size = holding_size(within, owner, cid);
    return size < 0 ? 0 : size;
}

void holding_change(transaction *within, int64_t owner, const char *cid, int64_t keep_us,
                    int more_jobs) {
    holding *place = at_hand(within, owner, cid);
    if (!place)
        return;
    place->more_jobs += more_jobs;
    if (within->now_us + keep_us > place->keep_until_us)
        place->keep_until_us = within->now_us + keep_us;
}

void store_note_blob_named(transaction *within, int64_t owner, const char *cid) {
    sql_run(within->db, "shorten_holding", SQL_TEXT(cid), SQL_INT(owner), SQL_INT(within->now_us),
            SQL_INT(within->now_us + WORKER_KEEP_US));
}

bool store_keep_blob(transaction *within, int64_t owner, const char *cid, int64_t keep_us) {
    if (holding_size(within, owner, cid) < 0)
        return false;
    holding_change(within, owner, cid, keep_us, 0);
    return true;
}

motley_status store_check_room(transaction *within, int64_t owner, const stored_blob *const *blobs,
                               size_t count, motley_error *error) {
    owner_record holder;
    if (!store_get_owner(within, owner, &holder) || holder.caps.max_stored_bytes == NO_CAP)
        return MOTLEY_OK;
    int64_t more = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_new = holding_size(within, owner, blobs[i]->cid.text) < 0;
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
    holding *place = at_hand(within, owner, cid);
    if (!place)
        return;
    free(place->content); /* which may be what this mends */
    place->content = NULL;
    sql_run(within->db, "add_blob", SQL_TEXT(cid), SQL_INT(blob->size),
            SQL_BYTES(blob->content, blob->size));
    if (store_keep_blob(within, owner, cid, keep_us))
        return;
    put_away(within, place);
    sql_run(within->db, "add_holding", SQL_TEXT(cid), SQL_INT(owner), SQL_INT(blob->size),
            SQL_INT(within->now_us + keep_us));
    owner_count(within, owner, 0, blob->size);
}

static void end_holding(transaction *within, int64_t owner, const char *cid, int64_t size) {
    sql_run(within->db, "remove_holding", SQL_TEXT(cid), SQL_INT(owner));
    owner_count(within, owner, 0, -size);
    if (!find_holding(within, 0, cid) && !sql_count(within->db, "remove_small_blob", SQL_TEXT(cid)))
        sql_run(within->db, "mark_unheld", SQL_TEXT(cid), SQL_INT(within->now_us));
}

motley_status store_drop_blob(transaction *within, int64_t owner, const char *cid,
                              motley_error *error) {
    holdings_write(within);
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
    holdings_write(within);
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
    holdings_write(within);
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
