/* LISTEN and NOTIFY, on a channel for each schema. */
#include "server.h"

#include <unistd.h>

#define CHANNEL "'motley_' || " LOCK_OBJECT

void notices_announce(sql *db, const char *text) {
    server_send(db, "SELECT pg_notify(" CHANNEL ", $1)", 1, &text);
}

static void hand_on(const server *link, void (*hear)(void *, const char *), void *context) {
    for (PGnotify *notice; link->connection && (notice = PQnotifies(link->connection));) {
        hear(context, notice->extra);
        PQfreemem(notice);
    }
}

void notices_listen(sql *db, int64_t wait_us, void (*hear)(void *, const char *), void *context) {
    server *link = db->own;
    if (!link->is_listening) {
        if (server_connect(db))
            server_script(db, "DO $$ BEGIN EXECUTE 'LISTEN ' || " CHANNEL "; END $$");
        link->is_listening = is_sound(db);
        link->heard_us = server_clock_us();
        if (link->is_listening)
            hear(context, NULL);
        else
            (void)usleep((useconds_t)wait_us);
    } else if (server_wait(db, server_clock_us() + wait_us)) {
        link->heard_us = server_clock_us();
    } else if (server_clock_us() - link->heard_us > db->options.stall_us) {
        PQclear(server_await(db)); /* or a connection that was cut would seem quiet for ever */
        link->heard_us = server_clock_us();
    }
    hand_on(link, hear, context);
}
