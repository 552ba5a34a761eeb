/* An HTTP/1.1 server on a libevent loop. It knows no route of Motley's. Everything here is called,
 * and calls back, on the loop's thread. No callback runs from within one of these calls, but for
 * `answered`, and a receiver's `end` once the server is being destroyed. */
#ifndef DAEMON_HTTP_H
#define DAEMON_HTTP_H

#include <event2/buffer.h>
#include <event2/event.h>
#include <jansson.h>
#include <motley/base.h>
#include <stdbool.h>

typedef struct http_server http_server;

/* Valid from its handler's call until it is answered, which happens exactly once, then or later.
 * That holds even if the client has gone: the answer is then dropped. */
typedef struct http_request http_request;

enum {
    /* The handler is called once the headers are in, and takes the body with http_receive. */
    HTTP_STREAMS_BODY = 1 << 0,
    /* The body may be as large as `max_tensor_body`, and not only `max_body`. */
    HTTP_TENSOR_BODY = 1 << 1,
    /* An error is an object with a "message", as OpenAI's clients expect, and not a text. */
    HTTP_NESTS_ERRORS = 1 << 2,
    /* `divert` is offered the request, once its body is in. */
    HTTP_MAY_DIVERT = 1 << 3
};

typedef struct http_route {
    const char *method;  /* a GET route answers HEAD too */
    const char *pattern; /* such as "/v1/jobs/{id}/logs"; a name in braces is one whole segment */
    void (*handle)(http_request *request, void *context);
    uint32_t access; /* for `admit` alone */
    uint32_t flags;
} http_route;

typedef struct http_limits {
    uint64_t max_headers; /* bytes */
    uint64_t max_body;    /* before and after decompression */
    uint64_t max_tensor_body;
    uint64_t max_buffered; /* all bodies that are held at one time */
    uint64_t max_connections;
    uint64_t header_timeout_ns; /* for all of a request's headers */
    uint64_t idle_timeout_ns;   /* between requests */
    uint64_t stall_timeout_ns;  /* a body, in or out, that moves slower than min_rate this long */
    uint64_t min_rate;          /* bytes a second */
} http_limits;

typedef struct http_options {
    const char *listen;   /* "HOST:PORT" or "[V6]:PORT"; port 0 takes a free one */
    const char *tls_cert; /* PEM files; both "" for plain HTTP */
    const char *tls_key;
    bool allow_plain;         /* without it, plain HTTP beyond loopback is refused */
    const char *const *hosts; /* names by which clients may call it, besides its addresses */
    uint32_t host_count;
    http_limits limits;
    /* Called when the headers of a request with a route are in, before any of its body is read.
     * To turn it away, answer it and return false. */
    bool (*admit)(http_request *request, const http_route *route, void *context);
    /* Returns true if it answers the request in the handler's place. */
    bool (*divert)(http_request *request, const http_route *route, void *context);
    /* Called for each answer, for logs and metrics. `route` is NULL if none matched. */
    void (*answered)(const http_request *request, const http_route *route, int status,
                     uint64_t elapsed_ns, void *context);
    void *context;
} http_options;

/* The server */

motley_status http_server_create(struct event_base *base, const http_options *options,
                                 http_server **out_server, motley_error *error);

/* `routes` is static. The handlers get `context`. Of two routes that match, the one with fewer
 * parameters wins. */
motley_status http_server_add_routes(http_server *server, const http_route *routes, size_t count,
                                     void *context, motley_error *error);

/* In the order of their adding; NULL past the last. */
const http_route *http_server_route(const http_server *server, size_t index);

/* It takes so many connections beyond its max_connections. */
void http_server_allow_extra(http_server *server, uint64_t connections);

/* Takes new limits and hosts, and reads the certificate again. A failure changes nothing. */
motley_status http_server_reload(http_server *server, const http_options *options,
                                 motley_error *error);

/* Such as "http://127.0.0.1:8000", with the port that it really has. */
const char *http_server_url(const http_server *server);
bool http_server_is_loopback(const http_server *server);
uint64_t http_server_connections(const http_server *server);

/* From now on each answer closes its connection. Returns whether no request is still being read,
 * handled or written. */
bool http_server_drain(http_server *server);

/* Closes every connection. Requests that are not answered yet stay valid until they are. */
void http_server_destroy(http_server *server);

/* Reading a request. It owns what these return. */

const char *http_method(const http_request *request);
const char *http_path(const http_request *request);

/* These are valid UTF-8 with no NUL, percent-decoded; NULL when absent. */
const char *http_parameter(const http_request *request, const char *name); /* of the pattern */
const char *http_query(const http_request *request, const char *name);

/* The query's fields in turn, with the value as the result; NULL past the last. */
const char *http_query_at(const http_request *request, uint32_t index, const char **out_name);

/* By a name in any case; NULL when absent. */
const char *http_header(const http_request *request, const char *name);

/* The whole body, decompressed, in one piece aligned to 64 bytes and followed by a NUL. The
 * handler may write to it. */
char *http_body(const http_request *request, size_t *out_size);

/* The body as a JSON object, which the caller releases; an empty body is {}. If it is anything
 * else, or has a key twice, this answers 400 with the cause and returns NULL. */
json_t *http_body_json(http_request *request);

/* HTTP_NOTE_SIZE zeroed and aligned bytes, in which `admit` tells the handler who calls. */
enum { HTTP_NOTE_SIZE = 128 };
void *http_note(const http_request *request);

/* Whether the client has gone, so that work for it may be dropped. */
bool http_is_abandoned(const http_request *request);

/* For HTTP_STREAMS_BODY. `chunk` gets the decompressed bytes as they come. Then `end` is called
 * once: with a NULL `problem` if the body is whole, else with the status and the words to answer
 * with. Neither is called after the request is answered, which `chunk` may do. `max_size` bounds
 * the body, whether or not it tells its length. */
typedef struct http_receiver {
    void (*chunk)(void *context, const void *bytes, size_t size);
    void (*end)(void *context, int status, const char *problem);
    void *context;
    uint64_t max_size;
    const char *max_size_setting; /* for the refusal to name; static */
} http_receiver;
void http_receive(http_request *request, const http_receiver *receiver);

/* The Content-Length, or -1 if the request tells none. */
int64_t http_declared_size(const http_request *request);

/* Hands a request that `divert` has taken to its route's handler after all. */
void http_handle(http_request *request);

/* Answering */

/* Adds a header to the answer; both are copied. */
void http_set_header(http_request *request, const char *name, const char *value);

/* Empties `body`, which may be NULL and may hold references, though not into the request. With
 * `may_compress`, it is compressed if the request accepts gzip or deflate. */
void http_reply(http_request *request, int status, const char *type, struct evbuffer *body,
                bool may_compress);

/* Takes `body`; NULL, as Jansson gives when memory is out, answers 503. */
void http_reply_json(http_request *request, int status, json_t *body);

/* {"error": "..."}, with any bytes that are not UTF-8 written as \xNN. */
__attribute__((format(printf, 3, 4))) void http_fail(http_request *request, int status,
                                                     const char *format, ...);

/* What that answers under HTTP_NESTS_ERRORS. A `code` of NULL gives the status's usual one. */
json_t *http_nested_error(int status, const char *code, const char *message);

/* An answer of status 200 whose length is not known: pieces, and then the end, which is the answer.
 * `bytes` of NULL says that a piece is lost. That closes the connection, and so does a client that
 * falls 64 MiB behind. */
void http_stream(http_request *request, const char *type, const char *bytes, size_t size);
void http_stream_end(http_request *request);
/* Whether pieces wait for the client, so that fewer and larger ones would serve it better. */
bool http_stream_is_behind(const http_request *request);

/* Sends `size` bytes of `file` a piece at a time, and closes it. It honours a Range. */
void http_reply_file(http_request *request, const char *type, int file, uint64_t size);

#endif
