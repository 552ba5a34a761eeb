/* What sql.c asks of a database. PostgreSQL's driver is a module, so that a machine without libpq
 * runs all the rest; it is of the same build, and calls nothing of the daemon's. */
#ifndef DAEMON_SQL_DRIVER_H
#define DAEMON_SQL_DRIVER_H

#include "sql.h"

enum { SQL_MAX_ARGUMENTS = 40 };

struct sql_rows {
    char name[48]; /* first, so that a name is a key to search by */
    sql *db;
    const char *text;
    size_t length;
    int argument_count;
    char **columns; /* known by its first row */
    int column_count;
    void *own; /* the driver's */
};

struct sql {
    const struct sql_driver *driver;
    void *own;
    sql_options options;
    motley_error failure;
    sql_rows *statements; /* by name */
    size_t count;
};

/* Each call tells of a failure through sql_fail. Only `end`, `close` and `forget` follow one. */
typedef struct sql_driver {
    const char *release;
    void (*open)(sql *db);
    void (*close)(sql *db);
    void (*forget)(sql_rows *rows);
    int64_t (*begin)(sql *db);
    void (*end)(sql *db);
    void (*script)(sql *db, const char *text);

    void (*start)(sql_rows *rows, const sql_value *values, bool is_awaited);
    bool (*next)(sql_rows *rows);
    int64_t (*changes)(sql_rows *rows);

    /* Of the current row. The name is NULL past the last column. */
    const char *(*column_name)(sql_rows *row, int place);
    bool (*is_null)(sql_rows *row, int place);
    int64_t (*integer)(sql_rows *row, int place);
    double (*real)(sql_rows *row, int place);
    const char *(*text)(sql_rows *row, int place);
    const void *(*bytes)(sql_rows *row, int place, size_t *out_size);

    void (*check_exclusion)(sql *db);
    void (*announce)(sql *db, const char *text);
    void (*listen)(sql *db, int64_t wait_us, void (*hear)(void *, const char *), void *context);
} sql_driver;

#define sql_fail(db, status_, ...)                                                                 \
    ((db)->failure.status == MOTLEY_OK ? motley_error_set(&(db)->failure, (status_), __VA_ARGS__)  \
                                       : (void)0)

static inline bool sql_value_is_null(const sql_value *value) {
    return value->type >= SQL_IS_TEXT ? !value->pointer : value->is_absent;
}

extern const sql_driver sqlite_driver;
MOTLEY_API const sql_driver *motley_postgresql_driver(void);

#endif
