/* What is the same for both databases: statements and columns by name, and the failure that sticks.
 */
#include "daemon/common.h"
#include "driver.h"
#include "lib/files/files.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME_MARK "-- name: "

void sql_abort(sql *db, motley_status status, const char *cause) {
    sql_fail(db, status, "%s", cause);
}

bool sql_has_failed(const sql *db) {
    return db->failure.status != MOTLEY_OK;
}

static motley_status take_failure(sql *db, motley_error *error) {
    motley_status status = db->failure.status;
    if (status != MOTLEY_OK)
        motley_error_set(error, status, "%s", db->failure.message);
    db->failure.status = MOTLEY_OK;
    return status;
}

/* Connections */

bool sql_is_server(const char *place) {
    return strncmp(place, "postgresql://", strlen("postgresql://")) == 0 ||
           strncmp(place, "postgres://", strlen("postgres://")) == 0;
}

static motley_status load_postgresql(const char *tools, const sql_driver **out_driver,
                                     motley_error *error) {
    char path[PATH_MAX];
    if (path_print(path, "%s/store/postgresql.so", tools) || access(path, F_OK) != 0)
        return MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "PostgreSQL needs %s; install motley-postgresql, or build with libpq-dev", path);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const sql_driver *(*give)(void) = NULL;
    if (module)
        *(void **)&give = dlsym(module, "motley_postgresql_driver");
    if (!give)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s", dlerror());
    if (strcmp(give()->release, PACKAGE_VERSION) != 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s is of the release %s, and motleyd of %s", path,
                           give()->release, PACKAGE_VERSION);
    *out_driver = give();
    return MOTLEY_OK;
}

motley_status sql_open(const sql_options *options, sql **out_db, motley_error *error) {
    const sql_driver *driver = &sqlite_driver;
    *out_db = NULL;
    if (sql_is_server(options->place))
        MOTLEY_TRY(load_postgresql(options->tools, &driver, error));
    sql *db = *out_db = malloc(sizeof *db);
    if (!db)
        return OUT_OF_MEMORY(error);
    *db = (sql){.driver = driver, .options = *options, .failure = MOTLEY_ERROR_INIT};
    driver->open(db);
    return take_failure(db, error);
}

void sql_close(sql *db) {
    if (!db)
        return;
    for (sql_rows *rows = db->statements; rows < db->statements + db->count; rows++) {
        if (rows->own)
            db->driver->forget(rows);
        for (int i = 0; i < rows->column_count; i++)
            free(rows->columns[i]);
        free(rows->columns);
    }
    db->driver->close(db);
    free(db->statements);
    free(db);
}

int64_t sql_begin(sql *db) {
    return db->driver->begin(db);
}

motley_status sql_end(sql *db, motley_error *error) {
    db->driver->end(db);
    return take_failure(db, error);
}

void sql_script(sql *db, const char *text) {
    if (!sql_has_failed(db))
        db->driver->script(db, text);
}

motley_status sql_check_exclusion(sql *db, motley_error *error) {
    db->driver->check_exclusion(db);
    return take_failure(db, error);
}

void sql_announce(sql *db, const char *text) {
    if (!sql_has_failed(db))
        db->driver->announce(db, text);
}

void sql_listen(sql *db, int64_t wait_us, void (*hear)(void *context, const char *text),
                void *context) {
    db->driver->listen(db, wait_us, hear, context);
    (void)take_failure(db, NULL);
}

/* Statements */

static int by_name(const void *a, const void *b) {
    return strcmp(a, b);
}

static int count_arguments(const sql_rows *rows) {
    long most = 0;
    for (const char *at = rows->text; at < rows->text + rows->length; at++) {
        const long number = *at == '$' ? strtol(at + 1, NULL, 10) : 0;
        most = number > most ? number : most;
    }
    return (int)most;
}

motley_status sql_prepare(sql *db, const char *statements, motley_error *error) {
    for (const char *next = statements; (next = strstr(next, NAME_MARK));) {
        sql_rows *grown = reallocarray(db->statements, db->count + 1, sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY(error);
        db->statements = grown;
        next += strlen(NAME_MARK);
        const int length = (int)strcspn(next, "\r\n");
        sql_rows *rows = &grown[db->count++];
        *rows = (sql_rows){.db = db, .text = next + length, .length = strcspn(next + length, ";")};
        (void)snprintf(rows->name, sizeof rows->name, "%.*s", length, next);
        if ((rows->argument_count = count_arguments(rows)) > SQL_MAX_ARGUMENTS)
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "the statement %s has too many arguments",
                               rows->name);
    }
    if (db->count)
        qsort(db->statements, db->count, sizeof *db->statements, by_name);
    for (size_t i = 1; i < db->count; i++)
        if (by_name(&db->statements[i - 1], &db->statements[i]) == 0)
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "two statements are named %s",
                               db->statements[i].name);
    return MOTLEY_OK;
}

static sql_rows *start(sql *db, const char *name, const sql_value *values, size_t count,
                       bool is_awaited) {
    sql_rows *rows = bsearch(name, db->statements, db->count, sizeof *rows, by_name);
    if (!rows || (rows->argument_count ? rows->argument_count : 1) != (int)count)
        sql_fail(db, MOTLEY_FAILED, "a fault in motleyd: no statement \"%s\" has these arguments",
                 name);
    if (!rows || sql_has_failed(db))
        return NULL;
    db->driver->start(rows, values, is_awaited);
    return rows;
}

void sql_send(sql *db, const char *name, const sql_value *values, size_t count) {
    (void)start(db, name, values, count, false);
}

sql_rows *sql_start(sql *db, const char *name, const sql_value *values, size_t count) {
    return start(db, name, values, count, true);
}

static bool learn_columns(sql_rows *row) {
    for (const char *name; (name = row->db->driver->column_name(row, row->column_count));) {
        char **grown = reallocarray(row->columns, (size_t)row->column_count + 1, sizeof *grown);
        row->columns = grown ? grown : row->columns;
        if (!grown || !(grown[row->column_count] = strdup(name))) {
            sql_fail(row->db, MOTLEY_NO_MEMORY, "out of memory");
            return false;
        }
        row->column_count++;
    }
    return true;
}

sql_rows *sql_next(sql_rows *rows) {
    return rows && !sql_has_failed(rows->db) && rows->db->driver->next(rows) && learn_columns(rows)
               ? rows
               : NULL;
}

int64_t sql_finish(sql_rows *rows) {
    while (sql_next(rows))
        continue;
    return rows && !sql_has_failed(rows->db) ? rows->db->driver->changes(rows) : 0;
}

/* Columns */

/* -1 if there is no row, or the column is NULL. */
static int place_of(sql_rows *row, const char *column) {
    for (int i = 0; row && i < row->column_count; i++)
        if (*row->columns[i] == *column && strcmp(row->columns[i], column) == 0)
            return row->db->driver->is_null(row, i) ? -1 : i;
    if (row)
        sql_fail(row->db, MOTLEY_FAILED, "a fault in motleyd: no column is named \"%s\"", column);
    return -1;
}

bool sql_is_null(sql_rows *row, const char *column) {
    return place_of(row, column) < 0;
}

int64_t sql_int(sql_rows *row, const char *column) {
    const int place = place_of(row, column);
    return place < 0 ? 0 : row->db->driver->integer(row, place);
}

double sql_real(sql_rows *row, const char *column) {
    const int place = place_of(row, column);
    return place < 0 ? 0 : row->db->driver->real(row, place);
}

const char *sql_text(sql_rows *row, const char *column) {
    const int place = place_of(row, column);
    return place < 0 ? NULL : row->db->driver->text(row, place);
}

const void *sql_bytes(sql_rows *row, const char *column, size_t *out_size) {
    const int place = place_of(row, column);
    *out_size = 0;
    if (place < 0)
        return NULL;
    const void *bytes = row->db->driver->bytes(row, place, out_size);
    return *out_size ? bytes : "";
}
