/* The driver for SQLite. */
#include "driver.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct statement {
    sqlite3_stmt *compiled;
    uint8_t
        places[SQL_MAX_ARGUMENTS]; /* SQLite numbers $2 and $1 in the order that it meets them */
} statement;

static sqlite3_stmt *compiled_of(const sql_rows *rows) {
    return ((const statement *)rows->own)->compiled;
}

/* sqlite3_system_errno misses a commit's write to the log, so the log is asked too. */
static int system_cause(const sql *db) {
    int cause = sqlite3_system_errno(db->own);
    sqlite3_file *log = NULL;
    if (!cause)
        (void)sqlite3_file_control(db->own, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods)
        (void)log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static void note_failure(sql *db) {
    int code = sqlite3_errcode(db->own) & 0xff;
    int cause = code == SQLITE_IOERR ? system_cause(db) : 0;
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        sql_fail(db, MOTLEY_LIMIT, "the store cannot write: the disk is full");
    else if (code == SQLITE_BUSY)
        sql_fail(db, MOTLEY_DEVICE_LOST,
                 "another program has locked the store for longer than daemon.store_timeout");
    else
        sql_fail(db, code == SQLITE_NOMEM ? MOTLEY_NO_MEMORY : MOTLEY_FAILED,
                 "the store failed: %s", sqlite3_errmsg(db->own));
}

static void script(sql *db, const char *text) {
    if (!sql_has_failed(db) && sqlite3_exec(db->own, text, NULL, NULL, NULL) != SQLITE_OK)
        note_failure(db);
}

/* Functions that PostgreSQL has */

static void least(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    sqlite3_result_value(call,
                         values[sqlite3_value_int64(values[1]) < sqlite3_value_int64(values[0])]);
}

static void greatest(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    sqlite3_result_value(call,
                         values[sqlite3_value_int64(values[1]) > sqlite3_value_int64(values[0])]);
}

static void hour_text(sqlite3_context *call, int count, sqlite3_value **values) {
    const time_t seconds = (time_t)sqlite3_value_int64(values[0]) * 3600;
    struct tm parts = {0};
    char text[32];
    (void)count, (void)gmtime_r(&seconds, &parts);
    sqlite3_result_text(call, text, (int)strftime(text, sizeof text, "%Y-%m-%dT%H:00Z", &parts),
                        SQLITE_TRANSIENT); /* NOLINT(performance-no-int-to-ptr) */
}

static void add_function(sql *db, const char *name, int count,
                         void (*function)(sqlite3_context *, int, sqlite3_value **)) {
    if (!sql_has_failed(db) &&
        sqlite3_create_function(db->own, name, count, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                function, NULL, NULL) != SQLITE_OK)
        note_failure(db);
}

/* Connections */

/* This may be called only before SQLite's first use. */
static void configure_library(void) {
    (void)sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* its counting takes a lock */
}

/* Where SQLite cannot change the mode it answers with the old one, and with no error. */
static int check_journal(void *context, int count, char **values, char **names) {
    sql *db = context;
    (void)count, (void)names;
    if (!*values || strcmp(*values, "wal") != 0)
        sql_fail(db, MOTLEY_USAGE, "SQLite cannot keep a write-ahead log there");
    return 0;
}

static void open_file(sql *db) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sqlite3 *connection = NULL;
    (void)pthread_once(&once, configure_library);
    const int code = sqlite3_open_v2(db->options.place, &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    db->own = connection;
    if (code != SQLITE_OK)
        note_failure(db);
    else
        (void)sqlite3_busy_timeout(connection, (int)(db->options.silence_us / 1000));
    add_function(db, "least", 2, least);
    add_function(db, "greatest", 2, greatest);
    add_function(db, "hour_text", 1, hour_text);
    script(db, "PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF");
    if (db->options.may_write && !sql_has_failed(db) &&
        sqlite3_exec(connection, "PRAGMA journal_mode = WAL", check_journal, db, NULL) != SQLITE_OK)
        note_failure(db);
    script(db, db->options.may_write
                   ? "PRAGMA synchronous = FULL;"
                     "PRAGMA cache_size = -4096; PRAGMA wal_autocheckpoint = 4000;"
                     "PRAGMA journal_size_limit = 33554432"
                   : "PRAGMA query_only = ON");
}

static void close_file(sql *db) {
    (void)sqlite3_close(db->own);
}

static int64_t begin(sql *db) {
    script(db, db->options.may_write ? "BEGIN IMMEDIATE" : "BEGIN");
    return 0;
}

static void reset(sql_rows *rows) {
    if (rows->own && sqlite3_stmt_busy(compiled_of(rows)) &&
        sqlite3_reset(compiled_of(rows)) != SQLITE_OK)
        note_failure(rows->db);
}

static void end(sql *db) {
    for (size_t i = 0; i < db->count; i++)
        reset(&db->statements[i]);
    script(db, "COMMIT");
    if (!sqlite3_get_autocommit(db->own))
        (void)sqlite3_exec(db->own, "ROLLBACK", NULL, NULL, NULL);
}

/* Statements */

static bool compile(sql_rows *rows) {
    statement *made = calloc(1, sizeof *made);
    if (!made)
        sql_fail(rows->db, MOTLEY_NO_MEMORY, "out of memory");
    else if (sqlite3_prepare_v3(rows->db->own, rows->text, (int)rows->length,
                                SQLITE_PREPARE_PERSISTENT, &made->compiled, NULL) != SQLITE_OK)
        note_failure(rows->db);
    if (!made || !made->compiled) {
        free(made);
        return false;
    }
    for (int i = 0; i < rows->argument_count; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "$%d", i + 1);
        made->places[i] = (uint8_t)sqlite3_bind_parameter_index(made->compiled, name);
    }
    rows->own = made;
    return true;
}

static void forget(sql_rows *rows) {
    (void)sqlite3_finalize(compiled_of(rows));
    free(rows->own);
}

static int bind_value(sqlite3_stmt *compiled, int place, const sql_value *value) {
    if (sql_value_is_null(value))
        return sqlite3_bind_null(compiled, place);
    switch (value->type) {
    case SQL_IS_INT:
        return sqlite3_bind_int64(compiled, place, value->integer);
    case SQL_IS_REAL:
        return sqlite3_bind_double(compiled, place, value->real);
    case SQL_IS_TEXT:
        return sqlite3_bind_text(compiled, place, value->pointer, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_blob64(compiled, place, value->pointer, (uint64_t)value->integer,
                                   SQLITE_STATIC);
    }
}

static bool next(sql_rows *rows) {
    const int result = sqlite3_step(compiled_of(rows));
    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        note_failure(rows->db);
    (void)sqlite3_reset(compiled_of(rows));
    return false;
}

static void start(sql_rows *rows, const sql_value *values, bool is_awaited) {
    if (!rows->own && !compile(rows))
        return;
    const statement *made = rows->own;
    reset(rows);
    for (int i = 0; i < rows->argument_count; i++)
        if (made->places[i] && bind_value(made->compiled, made->places[i], &values[i]) != SQLITE_OK)
            note_failure(rows->db);
    while (!is_awaited && !sql_has_failed(rows->db) && next(rows))
        continue;
}

static int64_t changes(sql_rows *rows) {
    return sqlite3_changes(rows->db->own);
}

/* Columns */

static const char *column_name(sql_rows *row, int place) {
    return place < sqlite3_column_count(compiled_of(row))
               ? sqlite3_column_name(compiled_of(row), place)
               : NULL;
}

static bool is_null(sql_rows *row, int place) {
    return sqlite3_column_type(compiled_of(row), place) == SQLITE_NULL;
}

static int64_t integer(sql_rows *row, int place) {
    return sqlite3_column_int64(compiled_of(row), place);
}

static double real(sql_rows *row, int place) {
    return sqlite3_column_double(compiled_of(row), place);
}

static const char *text(sql_rows *row, int place) {
    return (const char *)sqlite3_column_text(compiled_of(row), place);
}

static const void *bytes(sql_rows *row, int place, size_t *out_size) {
    const void *found = sqlite3_column_blob(compiled_of(row), place);
    *out_size = (size_t)sqlite3_column_bytes(compiled_of(row), place);
    return found;
}

const sql_driver sqlite_driver = {.open = open_file,
                                  .close = close_file,
                                  .forget = forget,
                                  .begin = begin,
                                  .end = end,
                                  .script = script,
                                  .start = start,
                                  .next = next,
                                  .changes = changes,
                                  .column_name = column_name,
                                  .is_null = is_null,
                                  .integer = integer,
                                  .real = real,
                                  .text = text,
                                  .bytes = bytes};
