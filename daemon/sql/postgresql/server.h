/* What the files of the driver for PostgreSQL share.
 *
 * The connection is in pipeline mode: statements go out without a wait, and `server_await` collects
 * their answers when one is needed. No call of libpq blocks but that which connects. */
#ifndef DAEMON_SQL_POSTGRESQL_SERVER_H
#define DAEMON_SQL_POSTGRESQL_SERVER_H

#include "daemon/sql/driver.h"

#include <libpq-fe.h>

/* The advisory lock that a writer holds: "MOTL", and a number for the schema. */
#define LOCK_CLASS "1297044556"
#define LOCK_OBJECT "(hashtext(current_schema()) & 2147483647)"
#define LOCK_KEY LOCK_CLASS ", " LOCK_OBJECT

typedef struct server {
    PGconn *connection; /* NULL while there is none */
    uint64_t session;   /* counts connections, as each prepares its own statements */
    int unanswered;
    char code[6]; /* the SQLSTATE of the first failure, or "" */
    bool is_in_transaction, is_listening;
    int64_t heard_us;
    /* The numbers of this writer's commits, which the table `writers` keeps too. */
    bool knows_commits;
    int64_t last_commit;
} server;

static inline bool is_sound(const sql *db) {
    return db->failure.status == MOTLEY_OK;
}

/* connection.c */

int64_t server_clock_us(void);

/* Whether there is a connection, which may be new. */
bool server_connect(sql *db);
void server_disconnect(sql *db);

/* Counts a request that libpq has taken, or fails if `was_sent` says that it has not. */
void server_sent(sql *db, int was_sent);
void server_send(sql *db, const char *text, int count, const char *const *arguments);

/* Waits for all answers, and gives the last, which the caller clears; NULL after a failure. The
 * second gives the first column of that as a number. */
PGresult *server_await(sql *db);
int64_t server_await_number(sql *db);

void server_script(sql *db, const char *text);

/* Waits until the server sends something. False if the time passed first. */
bool server_wait(sql *db, int64_t until_us);

/* dialect.c: the caller frees it; NULL when memory is out. */
char *dialect_translate(const char *text, size_t length);

/* transactions.c */
void transactions_open(sql *db);
int64_t transactions_begin(sql *db);
void transactions_end(sql *db);
void transactions_check_exclusion(sql *db);

/* notices.c */
void notices_announce(sql *db, const char *text);
void notices_listen(sql *db, int64_t wait_us, void (*hear)(void *, const char *), void *context);

#endif
