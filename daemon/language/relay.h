/* A request to an outside endpoint. relay.c has the loop's part, and transfer.c the thread's. */
#ifndef DAEMON_LANGUAGE_RELAY_H
#define DAEMON_LANGUAGE_RELAY_H

#include "internal.h"
#include "lib/text/buffer.h"

typedef struct relay {
    chore chore;
    struct relay *next; /* among those that hold funds */
    completion *asked;
    endpoint where;
    char *body;
    atomic_bool is_unwanted;
    struct event *watch;
    int64_t most_cost;
    int64_t tokens, event_count; /* the first is -1 until the endpoint tells it */
    bool has_told_failure;

    /* The thread's, until it is done: */
    void *curl;
    text_buffer answer; /* of a stream, the line that is not whole yet */
    text_buffer event;  /* the data of the lines before it */
    size_t received;
    uint64_t started_ns, heard_ns;
    long status;
    bool is_stream, has_returned, has_ended;
    motley_error error;
    char folder[];
} relay;

/* The work of a relay's chore. */
void relay_transfer(chore *item);

/* It takes `event`, which reaches the loop before the end of the relay. False for no memory. */
bool relay_post_event(relay *self, json_t *event);

#endif
