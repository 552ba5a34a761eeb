/* What the files of the HTTP server share. */
#ifndef DAEMON_HTTP_INTERNAL_H
#define DAEMON_HTTP_INTERNAL_H

#include "daemon/common.h"
#include "http.h"

#include <http_parser.h>
#include <openssl/ssl.h>
#include <sys/queue.h>
#include <time.h>
#include <zlib.h>

enum {
    READ_SIZE = 64 << 10,
    /* The bytes that one connection may work through before the others have their turn. */
    TURN_SIZE = 256 << 10,
    MAX_SEGMENTS = 16,
    MAX_QUERY = 32
};

#define NS_PER_SECOND UINT64_C(1000000000)

typedef struct mounted_route {
    const http_route *route;
    void *context;
    uint32_t segments;
    uint32_t parameters;
} mounted_route;

struct http_server {
    struct event_base *base;
    http_options options; /* without its texts, which are the creator's */
    char *hosts;          /* each ends with a NUL, and an empty one ends them all */
    SSL_CTX *tls;
    char url[320];
    uint64_t extra_connections;
    bool is_loopback;
    bool is_draining;
    bool is_destroyed; /* and then it lives on until the last request is answered */

    int listener;
    struct event *acceptable;
    struct event *accept_later;

    mounted_route *routes;
    size_t route_count;

    LIST_HEAD(, connection) connections;
    uint64_t connection_count;
    uint64_t request_count;
    uint64_t buffered;

    time_t date_time;
    char date[48];
    struct evbuffer *json; /* empty between calls */
    char input[READ_SIZE]; /* shared, so a connection that waits holds no buffer */
};

static inline uint64_t most_connections(const http_server *server) {
    return server->options.limits.max_connections + server->extra_connections;
}

typedef enum connection_phase {
    PHASE_IDLE,
    PHASE_HEAD,
    PHASE_BODY,
    PHASE_SKIP,    /* reading past the short body of a request that was turned away */
    PHASE_HANDLED, /* the handler has the request */
    PHASE_ANSWER,
    PHASE_LINGER, /* all is sent; a close with bytes unread would reset the answer away */
    PHASE_CLOSED  /* to be freed on its next turn */
} connection_phase;

/* What the parser stopped at. It stops at each, so that no handler runs from within it. */
typedef enum parsed {
    PARSED_NOTHING,
    PARSED_HEAD,
    PARSED_CHUNK_SIZE,
    PARSED_PIECE,
    PARSED_END
} parsed;

typedef enum coding { CODING_NONE, CODING_GZIP, CODING_DEFLATE } coding;

/* The part of an answer that is made a piece at a time. */
typedef struct answer_source {
    int file; /* or -1 */
    uint64_t offset;
    uint64_t left;
    z_stream *packer; /* from `plain` into `packed`, which is sent when its length is known */
    struct evbuffer *plain;
    struct evbuffer *packed;
} answer_source;

typedef struct connection {
    LIST_ENTRY(connection) link;
    http_server *server;
    int socket;
    struct bufferevent *tls; /* owns the socket */
    struct event *readable;
    struct event *writable;
    struct event *timer;
    struct evbuffer *input; /* read, but not yet parsed */
    struct evbuffer *output;
    answer_source source;

    connection_phase phase;
    uint64_t since_ns;    /* when the phase began */
    uint64_t deadline_ns; /* 0 for none */
    uint64_t timer_ns;    /* when the timer fires, which may be earlier; 0 if it is not set */
    uint64_t moved;       /* bytes in the current span of stall_timeout_ns */
    uint64_t in_flight;   /* written but not delivered when that span began */
    uint64_t work;        /* bytes in this turn */

    http_parser parser;
    parsed parsed;
    const char *piece;
    size_t piece_size;
    const char *owed; /* the bytes that must come next */
    http_request *request;

    bool is_new;     /* it has sent nothing yet */
    bool is_surplus; /* past max_connections, and only here to be told so */
    bool is_reading;
    bool is_writing;
    bool is_running; /* within its turn */
    bool wants_turn;
    bool is_mid_message;
    bool has_ended; /* the client will send no more */
    bool must_close;
} connection;

typedef struct request_body {
    char *memory;
    char *bytes; /* aligned, within `memory` */
    uint64_t size;
    uint64_t capacity; /* charged to the server's `buffered` */
    uint64_t wire_size;
    uint64_t limit;
    coding coding;
    z_stream *unpacker;
    bool is_unpacked; /* the compressed stream has ended */
    bool is_started;
} request_body;

struct http_request {
    http_server *server;
    connection *connection; /* NULL once it is closed */
    const http_route *route;
    void *context;
    uint64_t started_ns;
    const char *method;
    int64_t declared_size;
    bool is_head;
    bool is_chunked;
    bool is_old; /* HTTP/1.0 */
    bool awaits_continue;
    bool is_handled; /* its handler has been called, and must answer it */

    /* The target, then each header's name and value, then the decoded target; NULs part them. */
    char *text;
    size_t text_size;
    size_t text_capacity;
    size_t head_size; /* as it was sent */
    uint32_t field_count;
    const char *headers;
    const char *headers_end;
    const char *authority; /* of an absolute URL, which overrules Host; else NULL */
    const char *path;
    uint32_t segment_count;
    uint32_t query_count;

    request_body body;
    http_receiver receiver;
    struct event *late_end; /* tells a receiver that came after the client had gone */
    struct evbuffer *answer_headers;
    bool has_cache_control;
    bool is_streaming;
    bool lacks_header; /* for want of memory */
    _Alignas(16) unsigned char note[HTTP_NOTE_SIZE];

    /* These are not zeroed. */
    const char *segments[MAX_SEGMENTS];
    const char *query[MAX_QUERY][2];
    char first_text[1024];
};

/* server.c */
void server_release(http_server *server);

/* listener.c */
motley_status listener_open(http_server *server, const http_options *options, motley_error *error);
void listener_close(http_server *server);

/* tls.c */
motley_status tls_load(const http_options *options, SSL_CTX **out_tls, motley_error *error);
bool tls_begin(connection *client);

/* Tells a client of TLS that all was sent. Not for an answer that is cut short. */
void tls_end(connection *client);

/* connection.c */
void connection_open(http_server *server, int socket);
void connection_free(connection *client);
void connection_enter(connection *client, connection_phase phase);
/* Does all that can be done now, after parsing `bytes`. It may free the connection. */
void connection_run(connection *client, const char *bytes, size_t size);
/* Has it run soon, once the other connections have had a turn. */
void connection_wake(connection *client);
/* Sends what the socket takes, and moves on when the answer is out. It calls no handler. */
void connection_send(connection *client);

/* parse.c */
size_t parse_step(connection *client, const char *bytes, size_t size);
/* Stops reading a request that cannot be read, and has it answered. */
__attribute__((format(printf, 3, 4))) void parse_refuse(connection *client, int status,
                                                        const char *format, ...);

/* request.c. Here and below, a function that returns false for a request has refused it. */
http_request *request_create(connection *client);
void request_free(http_request *request);
bool request_append(http_request *request, const char *bytes, size_t size); /* false: no memory */
bool request_read_head(http_request *request);

/* route.c */
bool route_request(http_request *request);

/* origin.c */
motley_status origin_list_hosts(const http_options *options, char **out_hosts, motley_error *error);
bool origin_check(http_request *request);

/* body.c */
bool body_start(http_request *request);
void body_add(http_request *request, const char *bytes, size_t size);
void body_finish(http_request *request);
void body_free(http_request *request);

/* source.c */
coding source_choose_coding(const char *accepted);
bool source_pack(answer_source *source, struct evbuffer *body, coding wanted);
/* Adds the next piece to the output, if it is ready. Returns false if that failed. */
bool source_next(connection *client);
bool source_is_open(const answer_source *source);
void source_close(answer_source *source);

#endif
