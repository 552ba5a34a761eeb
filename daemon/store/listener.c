#include "daemon/chores.h"
#include "internal.h"
#include "jobs.h"

#include <pthread.h>
#include <stdlib.h>

/* A notice is only a hint to look, and all are given now and then in case one was lost. */
enum { TURN_US = 100000, BACKSTOP_US = 5000000 };

struct listener {
    motleyd *daemon;
    const char *writer;
    sql *db;
    pthread_t thread;
    bool is_running;
    atomic_bool is_stopping;
    struct event *backstop;
};

typedef struct heard {
    chore chore;
    motleyd *daemon;
    char text[]; /* after the writer's name */
} heard;

static void deliver(chore *self) {
    heard *news = (heard *)self;
    char *at = news->text;
    const uint32_t notices = *at ? (uint32_t)strtoul(at, &at, 10) : NOTICE_ALL;
    for (int64_t id; (id = strtoll(at, &at, 10)) > 0;)
        store_tell_ended(news->daemon, &(ended_job){.id = id, .state = JOB_STATE_COUNT});
    daemon_notify(news->daemon, notices);
    free(news);
}

static void hear(void *context, const char *text) {
    const listener *self = context;
    if (text && strncmp(text, self->writer, strlen(self->writer)) == 0)
        return;
    text = text ? text + strcspn(text, " ") : "";
    heard *news = malloc(sizeof *news + strlen(text) + 1);
    if (!news)
        return;
    *news = (heard){{.done = deliver}, self->daemon};
    memcpy(news->text, text, strlen(text) + 1);
    chore_post(self->daemon, &news->chore);
}

static void *listen_to_server(void *context) {
    listener *self = context;
    while (!self->is_stopping)
        sql_listen(self->db, TURN_US, hear, self);
    return NULL;
}

static void on_backstop(evutil_socket_t none, short what, void *daemon) {
    (void)none, (void)what;
    daemon_notify(daemon, NOTICE_ALL);
}

motley_status listener_start(motleyd *daemon, const store_place *place, listener **out_listener,
                             motley_error *error) {
    listener *self = *out_listener = calloc(1, sizeof *self);
    if (!self || !(self->backstop = event_new(daemon->base, -1, EV_PERSIST, on_backstop, daemon)))
        return OUT_OF_MEMORY(error);
    self->daemon = daemon;
    self->writer = place->writer;
    MOTLEY_TRY(sql_open(&place->options, &self->db, error));
    timer_set(self->backstop, BACKSTOP_US);
    const int cause = pthread_create(&self->thread, NULL, listen_to_server, self);
    self->is_running = !cause;
    return cause ? MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot start a thread: %s", strerror(cause))
                 : MOTLEY_OK;
}

void listener_stop(listener *self) {
    if (!self || !self->is_running)
        return;
    self->is_stopping = true;
    (void)pthread_join(self->thread, NULL);
    self->is_running = false;
}

void listener_free(listener *self) {
    if (!self)
        return;
    if (self->backstop)
        event_free(self->backstop);
    sql_close(self->db);
    free(self);
}
