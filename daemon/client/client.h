/* Calls to the pool's other nodes, over HTTP with libcurl. They go through no proxy, and follow no
 * redirection. */
#ifndef DAEMON_CLIENT_H
#define DAEMON_CLIENT_H

#include "daemon/chores.h"
#include "lib/text/buffer.h"

/* The caller zeroes it and sets what it needs. All that it points to lasts until it has ended. */
typedef struct outgoing {
    chore ending; /* first */
    motleyd *daemon;
    const char *method;
    const void *body;
    int file; /* sent in the body's place if it is above 0 */
    size_t size;
    int64_t silence_us; /* after which it is given up; 0 for never */

    /* Optional. The first takes the answer's pieces if it returns true, and may set `error`. */
    bool (*on_bytes)(struct outgoing *self, const char *bytes, size_t size);
    bool (*is_unwanted)(struct outgoing *self);
    void (*done)(struct outgoing *self); /* for outgoing_start */

    /* Once it has ended. `error` tells of a failure to get an answer, whatever its status. */
    long status;
    bool was_sent; /* so the other node may have acted on it */
    text_buffer answer;
    motley_error error;

    /* The client's own. */
    void *curl, *headers;
    struct event *timer;
    struct outgoing *next, **place;
    int64_t moved;
    uint64_t heard_ns;
    char problem[256];
} outgoing;

void outgoing_add_header(outgoing *self, const char *name, const char *value);

/* Names the owner for whom the call is made. */
void outgoing_add_caller(outgoing *self, int64_t owner, const char *name);

/* On the loop's thread, which later calls `done`. */
void outgoing_start(outgoing *self, const char *url, const char *token);

/* On any other thread. It blocks. */
void outgoing_run(outgoing *self, const char *url, const char *token);

/* Of the answer; NULL when absent. */
const char *outgoing_header(const outgoing *self, const char *name);

/* Puts the status and the words of an answer other than 200 into `error`, and returns its status.
 */
motley_status outgoing_check(outgoing *self);

/* Not the struct itself. */
void outgoing_free(outgoing *self);

/* Has a handle of libcurl trust the authorities in that file, and no others. */
bool trust_only(void *curl, const char *ca_file);

/* Appends `text`, percent-encoded. */
void url_add_escaped(text_buffer *url, const char *text);

/* Whether it is http[s]://HOST[:PORT], perhaps with a path; and whether that host is this one. */
bool url_is_base(const char *url);
bool url_is_loopback(const char *url);
bool url_copy_host(const char *url, char *out_host, size_t size);

extern const motleyd_part client_part;

#endif
