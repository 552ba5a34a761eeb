/* Connecting, and waiting for answers no longer than a server that is alive would take. */
#include "server.h"
#include "support/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_UNANSWERED = 512, OLDEST_SERVER = 130000 };

int64_t server_clock_us(void) {
    return (int64_t)(steady_ns() / 1000);
}

void server_disconnect(sql *db) {
    server *link = db->own;
    PQfinish(link->connection);
    link->connection = NULL;
    link->unanswered = 0;
    link->is_in_transaction = link->is_listening = false;
}

static void lose(sql *db, const char *cause) {
    sql_fail(db, MOTLEY_DEVICE_LOST, "the store cannot be reached: %.*s", (int)strcspn(cause, "\n"),
             cause);
    server_disconnect(db);
}

static void lose_as_told(sql *db) {
    lose(db, PQerrorMessage(((server *)db->own)->connection));
}

/* Waiting */

bool server_wait(sql *db, int64_t until_us) {
    PGconn *connection = ((server *)db->own)->connection;
    const int is_unsent = PQflush(connection);
    struct pollfd watched = {PQsocket(connection), POLLIN | (is_unsent ? POLLOUT : 0), 0};
    const int64_t left_us = until_us - server_clock_us();
    const int ready =
        is_unsent < 0 ? 1 : poll(&watched, 1, left_us > 0 ? (int)((left_us + 999) / 1000) : 0);
    if (ready > 0 && (is_unsent < 0 || !PQconsumeInput(connection)))
        lose_as_told(db);
    return ready > 0 || (ready < 0 && errno == EINTR);
}

/* False if the connection is lost. A result of NULL ends the answer to one request. */
static bool read_result(sql *db, PGresult **out_result) {
    const server *link = db->own;
    while (link->connection && PQisBusy(link->connection))
        if (!server_wait(db, server_clock_us() + db->options.silence_us))
            lose(db, "it was silent for longer than daemon.store_timeout");
    *out_result = link->connection ? PQgetResult(link->connection) : NULL;
    return link->connection != NULL;
}

/* Class 53 is want of resources; 08, 25, 40, 55 and 57 may pass, as when the server is restarted
 * or has broken a deadlock with another client. */
static void note_refusal(sql *db, const PGresult *result) {
    const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    code = code ? code : "08006";
    cause = cause ? cause : PQresultErrorMessage(result);
    if (is_sound(db))
        (void)snprintf(((server *)db->own)->code, sizeof((server *)0)->code, "%s", code);
    const char code_class[] = {code[0], code[1], '\0'};
    if (strcmp(code, "53100") == 0)
        sql_fail(db, MOTLEY_LIMIT, "the store cannot write: the disk is full");
    else
        sql_fail(db, strstr("08 25 40 53 55 57", code_class) ? MOTLEY_DEVICE_LOST : MOTLEY_FAILED,
                 "the store failed: %.*s", (int)strcspn(cause, "\n"), cause);
    /* It has become a standby, and another host of the list may be the primary. */
    if (strcmp(code, "25006") == 0 || strncmp(code, "08", 2) == 0)
        server_disconnect(db);
}

PGresult *server_await(sql *db) {
    server *link = db->own;
    PGresult *last = NULL;
    if (link->connection && !PQpipelineSync(link->connection))
        lose_as_told(db);
    for (PGresult *result; read_result(db, &result);) {
        const ExecStatusType status = result ? PQresultStatus(result) : PGRES_EMPTY_QUERY;
        if (!result && PQstatus(link->connection) != CONNECTION_OK)
            lose_as_told(db);
        if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
            note_refusal(db, result);
        const bool is_answer = status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK;
        PQclear(is_answer ? last : result);
        last = is_answer ? result : last;
        if (status == PGRES_PIPELINE_SYNC)
            break;
    }
    link->unanswered = 0;
    if (is_sound(db))
        return last;
    PQclear(last);
    return NULL;
}

int64_t server_await_number(sql *db) {
    PGresult *result = server_await(db);
    const int64_t number = PQntuples(result) ? strtoll(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);
    return number;
}

/* Sending */

void server_sent(sql *db, int was_sent) {
    if (was_sent)
        ((server *)db->own)->unanswered++;
    else
        lose_as_told(db);
}

void server_send(sql *db, const char *text, int count, const char *const *arguments) {
    server *link = db->own;
    if (link->unanswered > MOST_UNANSWERED)
        PQclear(server_await(db));
    if (is_sound(db))
        server_sent(
            db, PQsendQueryParams(link->connection, text, count, NULL, arguments, NULL, NULL, 0));
}

/* A pipeline takes one statement at a time. */
void server_script(sql *db, const char *text) {
    server *link = db->own;
    PQclear(server_await(db));
    if (is_sound(db) &&
        (!PQexitPipelineMode(link->connection) || !PQsendQuery(link->connection, text)))
        lose_as_told(db);
    for (PGresult *result; PQpipelineStatus(link->connection) == PQ_PIPELINE_OFF &&
                           read_result(db, &result) && result;
         PQclear(result))
        if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            note_refusal(db, result);
    if (link->connection && !PQenterPipelineMode(link->connection))
        lose_as_told(db);
}

/* Connecting */

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

/* Every statement has an index, and its plan must not be made for the tables of a new store. */
static void configure(sql *db) {
    const long long stall_ms = db->options.stall_us / 1000 + 1;
    char text[512];
    (void)snprintf(text, sizeof text,
                   "SET idle_in_transaction_session_timeout = %lld; SET lock_timeout = %lld;"
                   "SET statement_timeout = 0; SET bytea_output = hex; SET extra_float_digits = 3;"
                   "SET plan_cache_mode = force_generic_plan; SET jit = off;"
                   "SET enable_seqscan = off; SET enable_bitmapscan = off;"
                   "SELECT set_config('synchronous_commit', 'on', false)"
                   "WHERE current_setting('synchronous_commit') = 'off'",
                   db->options.may_write ? stall_ms : 60000, stall_ms + stall_ms / 2);
    server_script(db, text);
}

/* A proxy in front of the server may not pass the parameter on. */
static bool holds_utf8(const PGconn *connection) {
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    return encoding && (strcmp(encoding, "UTF8") == 0 || strcmp(encoding, "SQL_ASCII") == 0);
}

bool server_connect(sql *db) {
    server *link = db->own;
    /* One that the server has closed meanwhile shows it when it is read. */
    while (link->connection && server_wait(db, 0))
        db->failure.status = MOTLEY_OK;
    if (link->connection)
        return true;
    char seconds[24];
    (void)snprintf(seconds, sizeof seconds, "%lld",
                   (long long)db->options.silence_us / 1000000 + 1);
    /* Those before "dbname" are defaults, and the one after it stands. */
    const char *const keys[] = {"connect_timeout",      "fallback_application_name",
                                "target_session_attrs", "dbname",
                                "client_encoding",      NULL};
    const char *const values[] = {seconds,           "motleyd", "read-write",
                                  db->options.place, "UTF8",    NULL};
    link->connection = PQconnectdbParams(keys, values, true);
    link->session++;
    (void)PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
    if (PQstatus(link->connection) != CONNECTION_OK || PQsetnonblocking(link->connection, true) ||
        !PQenterPipelineMode(link->connection))
        lose_as_told(db);
    else if (PQserverVersion(link->connection) < OLDEST_SERVER)
        lose(db, "it needs PostgreSQL 13 or later");
    else if (!holds_utf8(link->connection))
        lose(db, "its database must have the encoding UTF8, and report it");
    else
        configure(db);
    if (!is_sound(db))
        server_disconnect(db);
    return is_sound(db);
}
