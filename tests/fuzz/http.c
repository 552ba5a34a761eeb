/* A connection's bytes, given to the HTTP server through a socket pair: at once, and then in
 * pieces. Its handlers must see the same both times. */
#include "daemon/http/internal.h"
#include "support.h"
#include "support/hash.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BODY = 20000, FILE_SIZE = 300 };

typedef struct site {
    uint64_t seen;   /* a hash of the requests that were whole */
    uint64_t upload; /* of the body that is being streamed */
    http_request *uploading;
} site;

static void see_text(site *self, const char *text) {
    json_t *checked = json_string(text ? text : "");
    expect(checked, "parameters and queries are UTF-8");
    json_decref(checked);
    self->seen = hash_more(self->seen, text, text ? strlen(text) : 0);
}

static const char *see(site *self, const http_request *request, size_t *out_size) {
    const char *name, *value, *note = http_header(request, "X-Note");
    see_text(self, http_method(request));
    see_text(self, http_parameter(request, "name"));
    for (uint32_t i = 0; (value = http_query_at(request, i, &name)); i++)
        see_text(self, name), see_text(self, value);
    const char *body = http_body(request, out_size);
    expect(!body || ((uintptr_t)body % 64 == 0 && !body[*out_size] && *out_size <= MOST_BODY),
           "a body is aligned, ended and within its limit");
    self->seen = hash_more(hash_more(self->seen, body, *out_size), note, note ? strlen(note) : 0);
    return body;
}

static void echo(http_request *request, void *context) {
    size_t size;
    const char *body = see(context, request, &size);
    struct evbuffer *answer = evbuffer_new();
    expect(answer && evbuffer_add(answer, body, size) == 0, "there is memory");
    http_reply(request, 200, "text/plain", answer, true);
    evbuffer_free(answer);
}

static void echo_json(http_request *request, void *context) {
    (void)see(context, request, &(size_t){0});
    json_t *body = http_body_json(request);
    if (body)
        http_reply_json(request, 200, body);
}

static void send_file(http_request *request, void *context) {
    (void)see(context, request, &(size_t){0});
    const int file = memfd_create("file", MFD_CLOEXEC);
    expect(ftruncate(file, FILE_SIZE) == 0, "a file is made");
    http_reply_file(request, "text/plain", file, FILE_SIZE);
}

static void send_stream(http_request *request, void *context) {
    (void)see(context, request, &(size_t){0});
    http_stream(request, "text/event-stream", "data: 1\n\n", strlen("data: 1\n\n"));
    http_stream_end(request);
}

static void on_chunk(void *context, const void *bytes, size_t size) {
    site *self = context;
    for (size_t i = 0; i < size; i++)
        self->upload = self->upload * 257 + ((const uint8_t *)bytes)[i] + 1;
}

static void on_upload_end(void *context, int status, const char *problem) {
    site *self = context;
    if (problem) {
        http_fail(self->uploading, status, "%s", problem);
        return;
    }
    self->seen = hash_more(self->seen, &self->upload, sizeof self->upload);
    http_reply_json(self->uploading, 200, json_object());
}

static void upload(http_request *request, void *context) {
    site *self = context;
    self->uploading = request;
    self->upload = 0;
    http_receive(request, &(http_receiver){.chunk = on_chunk,
                                           .end = on_upload_end,
                                           .context = self,
                                           .max_size = MOST_BODY,
                                           .max_size_setting = "blobs.max_size"});
}

static const http_route routes[] = {{"POST", "/echo/{name}", echo, 0, HTTP_TENSOR_BODY},
                                    {"GET", "/", echo, 0, 0},
                                    {"POST", "/json", echo_json, 0, HTTP_NESTS_ERRORS},
                                    {"GET", "/file", send_file, 0, 0},
                                    {"GET", "/stream", send_stream, 0, 0},
                                    {"PUT", "/upload", upload, 0, HTTP_STREAMS_BODY}};

static void take_turn(struct event_base *base, int socket) {
    char answer[1 << 16];
    expect(event_base_loop(base, EVLOOP_NONBLOCK) >= 0, "the loop runs");
    while (recv(socket, answer, sizeof answer, MSG_DONTWAIT) > 0)
        continue;
}

/* A `cuts` of 0 sends all at once; any other chooses the pieces. */
static void converse(http_server *server, const uint8_t *bytes, size_t size, uint64_t cuts) {
    int ends[2];
    expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0,
           "there are sockets");
    connection_open(server, ends[1]);
    for (size_t done = 0; done < size;) {
        size_t piece = !cuts ? size : cuts % 2 ? 1 : cuts / 2 % (size / 4 + 1) + 1;
        piece = piece < size - done ? piece : size - done;
        const ssize_t sent = send(ends[0], bytes + done, piece, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            break;
        done += sent > 0 ? (size_t)sent : 0;
        cuts = cuts ? hash_more(cuts, &done, sizeof done) : 0;
        take_turn(server->base, ends[0]);
    }
    (void)shutdown(ends[0], SHUT_WR);
    while (http_server_connections(server))
        take_turn(server->base, ends[0]);
    expect(!server->buffered, "no body outlives its connection");
    (void)close(ends[0]);
}

motley_status read_http(const uint8_t *bytes, size_t size, motley_error *error) {
    const http_options options = {.listen = "127.0.0.1:0",
                                  .tls_cert = "",
                                  .tls_key = "",
                                  .limits = {.max_headers = 2048,
                                             .max_body = 1024,
                                             .max_tensor_body = MOST_BODY,
                                             .max_buffered = 1 << 20,
                                             .max_connections = 1}};
    struct event_base *base = event_base_new();
    http_server *server;
    site whole = {0}, self = {0};
    expect(base && http_server_create(base, &options, &server, error) == MOTLEY_OK &&
               http_server_add_routes(server, routes, COUNT_OF(routes), &self, error) == MOTLEY_OK,
           "a server starts");
    converse(server, bytes, size, 0);
    whole = self;
    self = (site){0};
    converse(server, bytes, size, hash_more(1, bytes, size));
    expect(whole.seen == self.seen, "requests do not depend on how their bytes arrive");
    http_server_destroy(server);
    event_base_free(base);
    return whole.seen ? MOTLEY_OK : MOTLEY_FAIL(error, MOTLEY_INVALID, "no request was handled");
}
