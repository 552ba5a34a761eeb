/* What the store's own files share. */
#ifndef DAEMON_STORE_INTERNAL_H
#define DAEMON_STORE_INTERNAL_H

#include "daemon/sql/sql.h"
#include "store.h"

/* Those of the table `pool`. */
typedef struct pool_counts {
    int64_t job, posting, entry, snapshot_entry, change;
} pool_counts;

struct transaction {
    sql *db;
    const char *writer;  /* NULL unless other coordinators may share the store */
    struct books *books; /* these two are NULL in a read */
    struct roster *roster;
    struct owners_at_hand *owners;
    struct holdings_at_hand *holdings;

    int64_t now_us;
    pool_counts counts, stored_counts; /* of a write */
    uint32_t notices;
    ended_job *ended_jobs;
    size_t ended_count, ended_room;
};

/* Opens a database, which it makes or brings up to date if it may write. The caller closes it, also
 * after a failure. */
motley_status schema_open(const sql_options *options, sql **out_db, motley_error *error);

/* Fails the transaction if a newer coordinator has migrated the store since this one started. */
void schema_check_version(sql *db, int64_t found);

/* transaction.c. A write first catches up with what other coordinators have written. */
void transaction_begin(transaction *within, bool is_write);
motley_status transaction_end(transaction *within, motley_error *error);
void transaction_close(transaction *within);
void transaction_note_ended(transaction *within, int64_t job, int64_t owner, int state);

/* At the start of a write, before its commit, after that, and at the end. Each takes a store that
 * lacks the part. */
void books_begin(transaction *within);
void books_write(transaction *within);
void books_end(struct books *kept, bool was_undone);
void books_close(struct books *kept);
void roster_begin(transaction *within);
void roster_write(transaction *within);
void roster_end(struct roster *kept, bool was_undone);
void roster_close(struct roster *kept);

/* A transaction keeps the owners and holdings that it has lately used, and writes each row once
 * however many jobs change it. These write what is due and forget all. They come before a statement
 * that reads what they would write, and at the end. */
void owners_write(transaction *within);
void holdings_write(transaction *within);

/* Its counts and its use may be changed, until the next call about an owner. NULL if there is none.
 */
struct owner_record *owner_to_change(transaction *within, int64_t id);
void owner_count(transaction *within, int64_t id, int64_t more_jobs, int64_t more_bytes);

/* -1 if the owner does not hold it. */
int64_t holding_size(transaction *within, int64_t owner, const char *cid);

/* place.c: where the store is. It holds the locks of a file until `place_release`. */
typedef struct store_place {
    char *text;
    const char *name; /* for messages, as a URL may hold a password */
    int lock;
    char writer[INSTANCE_SIZE];
    sql_health health;
    sql_options options; /* to read with */
} store_place;

motley_status place_find(const motleyd *daemon, const char *url, store_place *out_place,
                         motley_error *error);
motley_status place_open(store_place *place, bool may_write, transaction *out_within,
                         motley_error *error);
void place_release(store_place *place);

/* listener.c: hears of other coordinators' writes, on a thread of its own. */
typedef struct listener listener;
motley_status listener_start(motleyd *daemon, const store_place *place, listener **out_listener,
                             motley_error *error);
void listener_stop(listener *self); /* it may still call back */
void listener_free(listener *self);
void store_tell_ended(motleyd *daemon, const ended_job *job);

/* Adds to the jobs that need a blob, and keeps it for at least `keep_us` more. */
void holding_change(transaction *within, int64_t owner, const char *cid, int64_t keep_us,
                    int more_jobs);

/* {NAME: list, next}. It takes a `list` that has one item past `limit` if there are more. `next` is
 * then the `key` of the last item, and else null. */
json_t *page_of(const char *name, json_t *list, int64_t limit, const char *key);

/* These fail the transaction when memory is out, and then give NULL. */
void *transaction_copy(transaction *within, const void *bytes, size_t size);
char *transaction_dump(transaction *within, const json_t *value); /* to be freed */

/* A column as JSON, with null for NULL. */
json_t *row_time(sql_rows *row, const char *column);
json_t *row_int(sql_rows *row, const char *column);
json_t *row_json(sql_rows *row, const char *column);

/* The same for one that holds an object. If it holds anything else, this gives null and sets
 * `*damage` to the column. NULL only when memory is out. */
json_t *row_object(sql_rows *row, const char *column, const char **damage);

#endif
