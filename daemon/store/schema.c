/* The schema's versions, and the statements that need the latest. */
#include "internal.h"
#include "support/embedded.h"

EMBED_FILE(version_table_sql, "daemon/store/migrations/0-version.sql");
EMBED_FILE(jobs_tables_sql, "daemon/store/migrations/1-jobs.sql");
EMBED_FILE(market_tables_sql, "daemon/store/migrations/2-market.sql");
EMBED_FILE(function_tables_sql, "daemon/store/migrations/3-functions.sql");
EMBED_FILE(pool_tables_sql, "daemon/store/migrations/4-pool.sql");

/* Entry N leads from version N to the next. One that was released never changes. */
static const char *const migrations[] = {jobs_tables_sql, market_tables_sql, function_tables_sql,
                                         pool_tables_sql};

EMBED_FILE(version_sql, "daemon/store/version.sql");
EMBED_FILE(owners_sql, "daemon/store/owners.sql");
EMBED_FILE(blobs_sql, "daemon/store/blobs.sql");
EMBED_FILE(jobs_sql, "daemon/store/jobs.sql");
EMBED_FILE(leases_sql, "daemon/store/leases.sql");
EMBED_FILE(market_sql, "daemon/store/market.sql");
EMBED_FILE(usage_sql, "daemon/store/usage.sql");
EMBED_FILE(functions_sql, "daemon/store/functions.sql");
EMBED_FILE(pool_sql, "daemon/store/pool.sql");

static const char *const statements[] = {owners_sql, blobs_sql, jobs_sql,      leases_sql,
                                         market_sql, usage_sql, functions_sql, pool_sql};

/* All steps are one transaction, so a crash leaves the old version whole. */
static motley_status migrate(sql *db, motley_error *error) {
    const int64_t latest = COUNT_OF(migrations);
    (void)sql_begin(db);
    sql_script(db, version_table_sql);
    motley_error problem = MOTLEY_ERROR_INIT;
    if (sql_prepare(db, version_sql, &problem) != MOTLEY_OK)
        sql_abort(db, problem.status, problem.message);
    int64_t found = problem.status ? 0 : sql_int(sql_query(db, "version", SQL_NONE), "version");
    if (found < 0 || found > latest) {
        motley_error_set(&problem, MOTLEY_INVALID,
                         "its schema has version %lld, and this release knows up to %lld; use a "
                         "newer motleyd",
                         (long long)found, (long long)latest);
        sql_abort(db, problem.status, problem.message);
        return sql_end(db, error);
    }
    sql_run(db, "version", SQL_NONE); /* an open query would keep tables from changing */
    for (int64_t version = found; version < latest; version++) {
        sql_script(db, migrations[version]);
        sql_run(db, "add_version", SQL_INT(version + 1));
    }
    return sql_end(db, error);
}

void schema_check_version(sql *db, int64_t found) {
    if (found > (int64_t)COUNT_OF(migrations))
        sql_abort(
            db, MOTLEY_DEVICE_LOST,
            "a newer motleyd has upgraded the store, so this one writes no more; upgrade it too");
}

motley_status schema_open(const sql_options *options, sql **out_db, motley_error *error) {
    MOTLEY_TRY(sql_open(options, out_db, error));
    if (options->may_write)
        MOTLEY_TRY(migrate(*out_db, error));
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        MOTLEY_TRY(sql_prepare(*out_db, statements[i], error));
    return MOTLEY_OK;
}
