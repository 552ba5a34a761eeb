/* Copies a store from SQLite to PostgreSQL, table by table and in one transaction. */
#include "daemon/log.h"
#include "daemon/sql/driver.h"
#include "internal.h"
#include "lib/text/buffer.h"
#include "owners.h"
#include "support/embedded.h"

#include <stdlib.h>

EMBED_FILE(move_sql, "daemon/store/move.sql");

enum { MAX_TABLES = 64, NAME_SIZE = 32 };

/* The server takes a transaction that is silent for long as stalled, and blobs are copied in it. */
#define PATIENCE_US INT64_C(86400000000)

typedef struct table {
    char name[NAME_SIZE];
    size_t count;
    char columns[SQL_MAX_ARGUMENTS][NAME_SIZE];
    char types[SQL_MAX_ARGUMENTS]; /* their first letters */
    text_buffer statements;
} table;

typedef struct removal {
    store_place places[2];
    transaction from, to;
    table tables[MAX_TABLES];
    size_t table_count;
} removal;

static void add_texts(text_buffer *into, const char *const *texts) {
    for (; *texts; texts++)
        text_add_string(into, *texts);
}

#define ADD(...) add_texts(&copied->statements, (const char *const[]){__VA_ARGS__, NULL})

/* Its statements are named "NAME?" to read, "NAME-" to clear and "NAME+" to write. */
static void describe_table(sql *from, table *copied) {
    const char *name = copied->name;
    ADD("-- name: ", name, "?\nSELECT * FROM ", name, ";\n-- name: ", name, "-\nDELETE FROM ", name,
        ";\n-- name: ", name, "+\nINSERT INTO ", name, " (");
    for (sql_rows *row = sql_query(from, "columns", SQL_TEXT(name));
         row && copied->count < SQL_MAX_ARGUMENTS; row = sql_next(row)) {
        (void)snprintf(copied->columns[copied->count], NAME_SIZE, "%s", sql_text(row, "name"));
        copied->types[copied->count] = *sql_text(row, "type");
        ADD(copied->count++ ? ", " : "", sql_text(row, "name"));
    }
    for (size_t i = 0; i < copied->count; i++) {
        char number[24];
        (void)snprintf(number, sizeof number, "$%zu", i + 1);
        ADD(i ? ", " : ") VALUES (", number);
    }
    ADD(");\n");
}

static sql_value read_value(sql_rows *row, const char *column, char type) {
    size_t size;
    const bool is_there = !sql_is_null(row, column);
    if (type == 'I')
        return (sql_value)SQL_INT_IF(is_there, sql_int(row, column));
    if (type == 'R')
        return (sql_value)SQL_REAL_IF(is_there, sql_real(row, column));
    if (type == 'T')
        return (sql_value)SQL_TEXT(sql_text(row, column));
    const void *bytes = sql_bytes(row, column, &size);
    return (sql_value)SQL_BYTES(bytes, size);
}

static void copy_table(sql *from, sql *to, const table *copied) {
    char reading[NAME_SIZE + 1], clearing[NAME_SIZE + 1], writing[NAME_SIZE + 1];
    (void)snprintf(reading, sizeof reading, "%s?", copied->name);
    (void)snprintf(clearing, sizeof clearing, "%s-", copied->name);
    (void)snprintf(writing, sizeof writing, "%s+", copied->name);
    sql_run(to, clearing, SQL_NONE);
    json_int_t count = 0;
    for (sql_rows *row = sql_query(from, reading, SQL_NONE); row && !sql_has_failed(to);
         row = sql_next(row), count++) {
        sql_value values[SQL_MAX_ARGUMENTS];
        for (size_t i = 0; i < copied->count; i++)
            values[i] = read_value(row, copied->columns[i], copied->types[i]);
        sql_send(to, writing, values, copied->count);
    }
    log_event(LOG_DEBUG, "copied a table", "{s:s,s:I}", "table", copied->name, "rows", count);
}

static motley_status copy_tables(removal *doing, motley_error *error) {
    sql *from = doing->from.db, *to = doing->to.db;
    if (sql_int(sql_query(to, "count_access", SQL_NONE), "owners"))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "the store on PostgreSQL is in use already; give an empty database");
    for (sql_rows *row = sql_query(from, "tables", SQL_NONE);
         row && doing->table_count < MAX_TABLES; row = sql_next(row))
        (void)snprintf(doing->tables[doing->table_count++].name, NAME_SIZE, "%s",
                       sql_text(row, "name"));
    for (table *copied = doing->tables; copied < doing->tables + doing->table_count; copied++) {
        describe_table(from, copied);
        if (copied->statements.failed)
            return OUT_OF_MEMORY(error);
        MOTLEY_TRY(sql_prepare(from, copied->statements.data, error));
        MOTLEY_TRY(sql_prepare(to, copied->statements.data, error));
        copy_table(from, to, copied);
    }
    return MOTLEY_OK;
}

static motley_status open_both(motleyd *daemon, const char *url, removal *doing,
                               motley_error *error) {
    const char *old_url = setting_text(daemon->settings, "daemon.store", 0);
    if (sql_is_server(old_url) || !sql_is_server(url))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "--move-store takes postgresql://..., and moves a store on SQLite");
    MOTLEY_TRY(place_find(daemon, old_url, &doing->places[0], error));
    MOTLEY_TRY(place_open(&doing->places[0], true, &doing->from, error));
    MOTLEY_TRY(sql_prepare(doing->from.db, move_sql, error));
    (void)sql_begin(doing->from.db);
    if (!store_has_administrator(&doing->from))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s is empty; is that the right data folder?",
                           doing->places[0].name);
    MOTLEY_TRY(place_find(daemon, url, &doing->places[1], error));
    doing->places[1].options.stall_us = PATIENCE_US;
    return place_open(&doing->places[1], true, &doing->to, error);
}

motley_status store_move(motleyd *daemon, const char *url,
                         motley_status (*finish)(motleyd *, transaction *, motley_error *),
                         motley_error *error) {
    removal *doing = calloc(1, sizeof *doing);
    motley_status status = doing ? open_both(daemon, url, doing, error) : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK) {
        (void)sql_begin(doing->to.db);
        status = copy_tables(doing, error);
        status = status ? status : sql_end(doing->from.db, error);
        status = status ? status : finish(daemon, &doing->to, error);
        if (status != MOTLEY_OK)
            sql_abort(doing->to.db, status, error->message);
        status = sql_end(doing->to.db, error);
    }
    for (size_t i = 0; doing && i < doing->table_count; i++)
        free(doing->tables[i].statements.data);
    if (doing) {
        transaction_close(&doing->from);
        transaction_close(&doing->to);
        place_release(&doing->places[0]);
        place_release(&doing->places[1]);
    }
    free(doing);
    return status;
}
