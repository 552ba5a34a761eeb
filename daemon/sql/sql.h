/* A connection to SQLite or PostgreSQL, for the store alone. One thread uses it at a time.
 *
 * Statements stand in .sql files, each after a line "-- name: NAME", and take $1, $2 and so on.
 * They are in what both databases understand, but for the few words of postgresql/dialect.c. The
 * first failure sticks: later calls do nothing and give no rows, and sql_end reports it. So an
 * operation needs no check after each statement. */
#ifndef DAEMON_SQL_H
#define DAEMON_SQL_H

#include <motley/base.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct sql sql;
typedef struct sql_rows sql_rows;

/* An argument has the same type in every run of its statement, also where it is NULL. */
typedef struct sql_value {
    enum { SQL_IS_INT, SQL_IS_REAL, SQL_IS_TEXT, SQL_IS_BYTES } type;
    bool is_absent;
    int64_t integer; /* or the count of bytes */
    double real;
    const void *pointer; /* NULL is SQL's NULL; it outlives the reading of the rows */
} sql_value;

#define SQL_INT(number) SQL_INT_IF(true, number)
#define SQL_INT_IF(condition, number)                                                              \
    { .type = SQL_IS_INT, .is_absent = !(condition), .integer = (int64_t)(number) }
#define SQL_REAL(number) SQL_REAL_IF(true, number)
#define SQL_REAL_IF(condition, number)                                                             \
    { .type = SQL_IS_REAL, .is_absent = !(condition), .real = (number) }
#define SQL_TEXT(text)                                                                             \
    { .type = SQL_IS_TEXT, .pointer = (text) }
#define SQL_BYTES(bytes, size)                                                                     \
    { .type = SQL_IS_BYTES, .pointer = (bytes), .integer = (int64_t)(size) }
#define SQL_NONE SQL_INT_IF(false, 0) /* the arguments of a statement that has none */

/* How a connection to a server stands. Any thread may use it. */
typedef struct sql_health {
    atomic_bool is_in_doubt; /* it waits for the server, to learn whether a commit happened */
    atomic_bool gives_up;    /* its owner ends that wait with this */
} sql_health;

/* What it points to outlives the connection. The first two are all that SQLite needs. */
typedef struct sql_options {
    const char *place; /* a file, or postgresql://... */
    bool may_write;
    const char *writer; /* no other process that writes has this name */
    int64_t silence_us; /* after which a server counts as lost, or a file as locked */
    int64_t stall_us;   /* after which a writer that does nothing loses its transaction */
    const char *tools;  /* the folder of the module for PostgreSQL */
    sql_health *health;
} sql_options;

bool sql_is_server(const char *place);

/* The caller closes it, also after a failure. A connection that is lost is made again by the next
 * transaction; until then, each fails with MOTLEY_DEVICE_LOST. */
motley_status sql_open(const sql_options *options, sql **out_db, motley_error *error);
void sql_close(sql *db);

/* Makes the statements of one text known, which outlives the connection. */
motley_status sql_prepare(sql *db, const char *statements, motley_error *error);

/* A transaction, which sees one state throughout. Those that may write run one at a time, whichever
 * process they are in. Returns the server's time in microseconds since 1970 for those, else 0. */
int64_t sql_begin(sql *db);

/* After MOTLEY_OK the changes are on the disk, and after any failure they are undone. A full disk
 * is MOTLEY_LIMIT. */
motley_status sql_end(sql *db, motley_error *error);

/* Fails the transaction for a cause of the caller's, such as want of memory. */
void sql_abort(sql *db, motley_status status, const char *cause);

bool sql_has_failed(const sql *db);

/* Runs unnamed statements with no arguments, such as a migration's. */
void sql_script(sql *db, const char *text);

#define SQL_VALUES(...)                                                                            \
    (const sql_value[]){__VA_ARGS__}, sizeof((const sql_value[]){__VA_ARGS__}) / sizeof(sql_value)

/* It need not wait for a server, so its failure may show only later. */
#define sql_run(db, name, ...) sql_send((db), (name), SQL_VALUES(__VA_ARGS__))
void sql_send(sql *db, const char *name, const sql_value *values, size_t count);

/* Returns how many rows it changed. */
#define sql_count(db, name, ...) sql_finish(sql_start((db), (name), SQL_VALUES(__VA_ARGS__)))

/* The first row, or NULL. It lasts until sql_next, the statement's next start or sql_end.
 *     for (sql_rows *row = sql_query(db, "tokens", SQL_NONE); row; row = sql_next(row)) */
#define sql_query(db, name, ...) sql_next(sql_start((db), (name), SQL_VALUES(__VA_ARGS__)))
sql_rows *sql_next(sql_rows *rows);

sql_rows *sql_start(sql *db, const char *name, const sql_value *values, size_t count);
int64_t sql_finish(sql_rows *rows);

/* NULL reads as 0 or as NULL, and so does every column if `row` is NULL. */
bool sql_is_null(sql_rows *row, const char *column);
int64_t sql_int(sql_rows *row, const char *column);
double sql_real(sql_rows *row, const char *column);
const char *sql_text(sql_rows *row, const char *column);
const void *sql_bytes(sql_rows *row, const char *column, size_t *out_size);

/* The rest is for a server alone. */

/* Tries, outside a transaction, that one writer keeps out another, and that one who stalls does not
 * for long. */
motley_status sql_check_exclusion(sql *db, motley_error *error);

enum { SQL_MAX_ANNOUNCEMENT = 7900 };

/* Those who listen hear it once the transaction has committed. */
void sql_announce(sql *db, const char *text);

/* Waits for up to `wait_us`, outside a transaction. `hear` gets NULL when it may have missed some.
 */
void sql_listen(sql *db, int64_t wait_us, void (*hear)(void *context, const char *text),
                void *context);

#endif
