/* The module's table, and statements with their rows. */
#include "lib/text/text.h"
#include "server.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_UNANSWERED = 256 };

typedef struct statement {
    uint64_t session; /* that has prepared it */
    PGresult *result;
    int row;
    void *bytes; /* of the column that was last read as such */
} statement;

static void open_server(sql *db) {
    PQconninfoOption *parsed = PQconninfoParse(db->options.place, NULL);
    if (!parsed) /* libpq's message would quote it, password and all */
        sql_fail(
            db, MOTLEY_USAGE,
            "it is not a URL as libpq takes it: postgresql://USER@HOST:PORT/DATABASE?KEY=VALUE");
    else if (!(db->own = calloc(1, sizeof(server))))
        sql_fail(db, MOTLEY_NO_MEMORY, "out of memory");
    else
        transactions_open(db);
    PQconninfoFree(parsed);
}

static void close_server(sql *db) {
    if (db->own)
        server_disconnect(db);
    free(db->own);
}

static void script(sql *db, const char *text) {
    char *translated = dialect_translate(text, strlen(text));
    if (translated)
        server_script(db, translated);
    else
        sql_fail(db, MOTLEY_NO_MEMORY, "out of memory");
    free(translated);
}

/* Statements */

static void forget(sql_rows *rows) {
    statement *own = rows->own;
    PQclear(own->result);
    PQfreemem(own->bytes);
    free(own);
}

/* Its answer is awaited, since a failure before it in the pipeline would have it skipped. */
static bool prepare(sql_rows *rows, const sql_value *values) {
    static const Oid known[] = {
        [SQL_IS_INT] = 20, [SQL_IS_REAL] = 701, [SQL_IS_TEXT] = 25, [SQL_IS_BYTES] = 17};
    sql *db = rows->db;
    const server *link = db->own;
    statement *own = rows->own = rows->own ? rows->own : calloc(1, sizeof *own);
    if (own && own->session == link->session)
        return true;
    Oid types[SQL_MAX_ARGUMENTS];
    for (int i = 0; i < rows->argument_count; i++)
        types[i] = known[values[i].type];
    char *text = own ? dialect_translate(rows->text, rows->length) : NULL;
    if (!text) {
        sql_fail(db, MOTLEY_NO_MEMORY, "out of memory");
        return false;
    }
    server_sent(db, PQsendPrepare(link->connection, rows->name, text, rows->argument_count, types));
    free(text);
    PQclear(server_await(db));
    own->session = is_sound(db) ? link->session : 0;
    return is_sound(db);
}

static bool is_ascii(const char *text) {
    while (*text > 0 && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

/* The server refuses bytes that are not UTF-8, so they are kept as the API would give them. */
static const char *fit_text(sql *db, const char *text, char **out_copy) {
    if (is_ascii(text))
        return text;
    if (!(*out_copy = malloc(strlen(text) * TEXT_ESCAPE_SIZE + 1))) {
        sql_fail(db, MOTLEY_NO_MEMORY, "out of memory");
        return "";
    }
    text_escape(text, true, *out_copy);
    return *out_copy;
}

static void send_values(sql_rows *rows, const sql_value *values) {
    const char *pointers[SQL_MAX_ARGUMENTS];
    char *copies[SQL_MAX_ARGUMENTS] = {0};
    int sizes[SQL_MAX_ARGUMENTS], are_binary[SQL_MAX_ARGUMENTS];
    uint64_t numbers[SQL_MAX_ARGUMENTS];
    sql *db = rows->db;
    for (int i = 0; i < rows->argument_count; i++) {
        const sql_value *value = &values[i];
        memcpy(&numbers[i],
               value->type == SQL_IS_REAL ? (const void *)&value->real : &value->integer,
               sizeof *numbers);
        numbers[i] = htobe64(numbers[i]);
        pointers[i] = sql_value_is_null(value)      ? NULL
                      : value->type == SQL_IS_TEXT  ? fit_text(db, value->pointer, &copies[i])
                      : value->type == SQL_IS_BYTES ? value->pointer
                                                    : (const char *)&numbers[i];
        sizes[i] = value->type == SQL_IS_BYTES ? (int)value->integer : (int)sizeof *numbers;
        are_binary[i] = value->type != SQL_IS_TEXT;
    }
    if (is_sound(db))
        server_sent(db, PQsendQueryPrepared(((server *)db->own)->connection, rows->name,
                                            rows->argument_count, pointers, sizes, are_binary, 0));
    for (int i = 0; i < rows->argument_count; i++)
        free(copies[i]);
}

static void start(sql_rows *rows, const sql_value *values, bool is_awaited) {
    if (!prepare(rows, values))
        return;
    send_values(rows, values);
    if (!is_awaited && ((server *)rows->db->own)->unanswered < MOST_UNANSWERED)
        return;
    statement *own = rows->own;
    PGresult *result = server_await(rows->db);
    PQclear(own->result);
    own->result = result;
    own->row = -1;
}

static bool next(sql_rows *rows) {
    statement *own = rows->own;
    return ++own->row < PQntuples(own->result);
}

static int64_t changes(sql_rows *rows) {
    return strtoll(PQcmdTuples(((statement *)rows->own)->result), NULL, 10);
}

/* Columns */

static const char *column_name(sql_rows *row, int place) {
    const PGresult *result = ((statement *)row->own)->result;
    return place < PQnfields(result) ? PQfname(result, place) : NULL;
}

static bool is_null(sql_rows *row, int place) {
    const statement *own = row->own;
    return PQgetisnull(own->result, own->row, place);
}

static const char *text(sql_rows *row, int place) {
    const statement *own = row->own;
    return PQgetvalue(own->result, own->row, place);
}

static int64_t integer(sql_rows *row, int place) {
    return strtoll(text(row, place), NULL, 10);
}

static double real(sql_rows *row, int place) {
    return strtod(text(row, place), NULL);
}

static const void *bytes(sql_rows *row, int place, size_t *out_size) {
    statement *own = row->own;
    PQfreemem(own->bytes);
    if (!(own->bytes = PQunescapeBytea((const unsigned char *)text(row, place), out_size))) {
        *out_size = 0;
        sql_fail(row->db, MOTLEY_NO_MEMORY, "out of memory");
    }
    return own->bytes;
}

const sql_driver *motley_postgresql_driver(void) {
    static const sql_driver driver = {.release = PACKAGE_VERSION,
                                      .open = open_server,
                                      .close = close_server,
                                      .forget = forget,
                                      .begin = transactions_begin,
                                      .end = transactions_end,
                                      .script = script,
                                      .start = start,
                                      .next = next,
                                      .changes = changes,
                                      .column_name = column_name,
                                      .is_null = is_null,
                                      .integer = integer,
                                      .real = real,
                                      .text = text,
                                      .bytes = bytes,
                                      .check_exclusion = transactions_check_exclusion,
                                      .announce = notices_announce,
                                      .listen = notices_listen};
    return &driver;
}
