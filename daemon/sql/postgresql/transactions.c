/* Writers take turns under one lock, which ends with their transaction or their connection. So one
 * that is paused or cut off loses it, and can then commit nothing. */
#include "server.h"
#include "support/embedded.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED_FILE(setup_sql, "daemon/sql/postgresql/setup.sql");
EMBED_FILE(evict_sql, "daemon/sql/postgresql/evict.sql");

enum { LOCK_TRIES = 3, DOUBT_PAUSE_US = 200000 };

#define LOCK_TIMED_OUT "55P03"

typedef struct number_text {
    char text[24];
} number_text;

static number_text text_of(int64_t number) {
    number_text made;
    (void)snprintf(made.text, sizeof made.text, "%lld", (long long)number);
    return made;
}

/* It keeps the failure that there was. */
static void roll_back(sql *db) {
    server *link = db->own;
    const motley_error failure = db->failure;
    if (link->unanswered) /* one that fails would have the rest skipped */
        PQclear(server_await(db));
    db->failure.status = MOTLEY_OK;
    if (link->connection) {
        server_send(db, "ROLLBACK", 0, NULL);
        PQclear(server_await(db));
    }
    if (!is_sound(db))
        server_disconnect(db);
    link->is_in_transaction = false;
    db->failure = failure;
}

/* Each statement takes a new view of the tables, so those after the lock see all earlier writes. */
static int64_t take_lock(sql *db) {
    server *link = db->own;
    for (int tries = 1;; tries++) {
        *link->code = '\0';
        link->is_in_transaction = true;
        server_send(db, "BEGIN ISOLATION LEVEL READ COMMITTED", 0, NULL);
        server_send(db,
                    "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint "
                    "FROM pg_advisory_xact_lock(" LOCK_KEY ")",
                    0, NULL);
        const int64_t now_us = server_await_number(db);
        if (strcmp(link->code, LOCK_TIMED_OUT) != 0 || tries == LOCK_TRIES)
            return now_us;
        roll_back(db);
        if (!link->connection)
            return 0;
        db->failure.status = MOTLEY_OK;
        server_send(db, evict_sql, 2,
                    (const char *const[]){LOCK_CLASS, text_of(db->options.stall_us).text});
        PQclear(server_await(db));
    }
}

static int64_t read_last_commit(sql *db) {
    server_send(db, "SELECT last_commit FROM writers WHERE name = $1", 1, &db->options.writer);
    return server_await_number(db);
}

/* An old primary that was started again takes writes too, but lacks those since the failover. */
static int64_t check_history(sql *db) {
    const server *link = db->own;
    const int64_t found = read_last_commit(db);
    if (is_sound(db) && found < link->last_commit) {
        sql_fail(db, MOTLEY_DEVICE_LOST,
                 "the store at %s lacks commits that it had acknowledged, so it may be an old "
                 "primary; if it is the right one, start motleyd again to accept that loss",
                 PQhost(link->connection));
        server_disconnect(db);
    }
    return found;
}

int64_t transactions_begin(sql *db) {
    server *link = db->own;
    const uint64_t session = link->connection ? link->session : 0;
    if (!server_connect(db))
        return 0;
    if (!db->options.may_write) {
        link->is_in_transaction = true;
        server_send(db, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", 0, NULL);
        return 0;
    }
    const int64_t now_us = take_lock(db);
    if (link->session != session && link->knows_commits)
        (void)check_history(db);
    if (link->session != session && !is_sound(db)) /* or the next would skip that check */
        server_disconnect(db);
    return now_us;
}

/* Once it has the lock again, its earlier transaction has ended one way or the other. */
static void settle_doubt(sql *db) {
    server *link = db->own;
    sql_health *health = db->options.health;
    const motley_error failure = db->failure;
    health->is_in_doubt = true;
    for (; !health->gives_up; (void)usleep(DOUBT_PAUSE_US)) {
        db->failure.status = MOTLEY_OK;
        (void)transactions_begin(db);
        const int64_t found = is_sound(db) ? read_last_commit(db) : 0;
        roll_back(db);
        if (!is_sound(db))
            continue;
        if (found == link->last_commit)
            db->failure = failure;
        link->last_commit = found;
        break;
    }
    health->is_in_doubt = false;
}

/* A transaction that has changed nothing leaves no number, and so costs no flush. */
static void commit(sql *db) {
    server *link = db->own;
    if (link->knows_commits)
        server_send(db,
                    "UPDATE writers SET last_commit = $2 "
                    "WHERE name = $1 AND pg_current_xact_id_if_assigned() IS NOT NULL",
                    2,
                    (const char *const[]){db->options.writer, text_of(link->last_commit + 1).text});
    server_send(db, "COMMIT", 0, NULL);
    const bool may_have_happened = link->knows_commits && is_sound(db);
    if (link->knows_commits)
        server_send(db, "SELECT last_commit FROM writers WHERE name = $1", 1, &db->options.writer);
    const int64_t found = server_await_number(db);
    if (is_sound(db)) {
        link->last_commit = found;
        link->is_in_transaction = false;
    } else if (may_have_happened && db->failure.status == MOTLEY_DEVICE_LOST) {
        server_disconnect(db);
        settle_doubt(db);
    }
}

void transactions_end(sql *db) {
    if (is_sound(db))
        commit(db);
    if (((server *)db->own)->is_in_transaction)
        roll_back(db);
}

void transactions_open(sql *db) {
    server *link = db->own;
    if (!server_connect(db) || !db->options.may_write)
        return;
    server_send(db, "SELECT (current_schema() IS NULL)::int", 0, NULL);
    if (server_await_number(db))
        sql_fail(db, MOTLEY_USAGE, "its search_path names no schema that exists");
    if (is_sound(db))
        (void)take_lock(db);
    if (is_sound(db))
        server_script(db, setup_sql);
    server_send(db, "INSERT INTO writers VALUES ($1, 0) ON CONFLICT DO NOTHING", 1,
                &db->options.writer);
    const int64_t found = read_last_commit(db);
    transactions_end(db);
    link->last_commit = found;
    link->knows_commits = true;
}

static bool is_alive(sql *db) {
    server_send(db, "SELECT 1", 0, NULL);
    return server_await_number(db);
}

/* The rival has a connection of its own, as another coordinator would. A connection that is lost
 * meanwhile says nothing against the server. */
static void try_rival(sql *db, sql *rival) {
    server_send(rival, "SELECT (current_setting('fsync') = 'on')::int", 0, NULL);
    if (!server_await_number(rival))
        sql_fail(rival, MOTLEY_USAGE, "its server runs with fsync off, and may lose commits");
    if (is_sound(rival))
        (void)take_lock(rival);
    if (!is_sound(rival))
        return;
    server_send(db, "SELECT pg_try_advisory_xact_lock(" LOCK_KEY ")::int", 0, NULL);
    if (server_await_number(db) && is_alive(rival))
        sql_fail(db, MOTLEY_USAGE,
                 "it gave its lock to two writers at once; connect to one server, and not through "
                 "a balancer or a pool of transactions");
    server_send(rival, "SET LOCAL idle_in_transaction_session_timeout = 20", 0, NULL);
    PQclear(server_await(rival));
    if (!is_sound(db) || !is_sound(rival))
        return;
    (void)take_lock(db);
    roll_back(db);
    if (is_alive(rival)) {
        db->failure.status = MOTLEY_OK;
        sql_fail(db, MOTLEY_USAGE, "it does not take its lock from a writer that has stalled");
    }
    rival->failure.status = MOTLEY_OK;
}

void transactions_check_exclusion(sql *db) {
    server other = {0};
    sql rival = {.own = &other, .options = db->options, .failure = MOTLEY_ERROR_INIT};
    if (server_connect(&rival))
        try_rival(db, &rival);
    if (!is_sound(&rival))
        sql_fail(db, rival.failure.status, "%s", rival.failure.message);
    server_disconnect(&rival);
}
