/* A request's body: its limits, its decompression, and the memory or the receiver that takes it. */
#include "internal.h"
#include "lib/text/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, FIRST_CAPACITY = 4096, UNPACK_SIZE = 32 << 10 };

static bool is_streamed(const http_request *request) {
    return request->route->flags & HTTP_STREAMS_BODY;
}

static bool refuse_size(http_request *request, bool is_unpacked) {
    const char *setting = is_streamed(request) ? request->receiver.max_size_setting
                          : request->body.limit == request->server->options.limits.max_buffered
                              ? "http.max_buffered"
                          : request->route->flags & HTTP_TENSOR_BODY ? "http.max_tensor_body"
                                                                     : "http.max_body";
    parse_refuse(request->connection, 413, "the body %s %" PRIu64 " bytes (%s)",
                 is_unpacked ? "decompresses to more than" : "is larger than", request->body.limit,
                 setting);
    return false;
}

/* Large blocks grow by remapping, which keeps their alignment and copies nothing. */
static bool grow(http_request *request, uint64_t capacity) {
    request_body *body = &request->body;
    http_server *server = request->server;
    if (capacity &&
        server->buffered + capacity - body->capacity > server->options.limits.max_buffered) {
        parse_refuse(request->connection, 429,
                     "the bodies of other requests leave no room in %" PRIu64
                     " bytes (http.max_buffered); try again later",
                     server->options.limits.max_buffered);
        return false;
    }
    size_t old_offset = body->memory ? (size_t)(body->bytes - body->memory) : 0;
    char *memory = realloc(body->memory, capacity + ALIGNMENT);
    if (!memory) {
        parse_refuse(request->connection, 503, "out of memory");
        return false;
    }
    size_t offset = -(uintptr_t)memory % ALIGNMENT;
    if (offset != old_offset)
        memmove(memory + offset, memory + old_offset, body->size);
    server->buffered += capacity - body->capacity;
    body->memory = memory;
    body->bytes = memory + offset;
    body->capacity = capacity;
    return true;
}

static bool read_coding(http_request *request) {
    const char *name = http_header(request, "Content-Encoding");
    if (!name || !*name || !strcasecmp(name, "identity"))
        return true;
    if (!strcasecmp(name, "gzip") || !strcasecmp(name, "x-gzip")) {
        request->body.coding = CODING_GZIP;
    } else if (!strcasecmp(name, "deflate")) {
        request->body.coding = CODING_DEFLATE;
    } else {
        http_set_header(request, "Accept-Encoding", "gzip, deflate");
        parse_refuse(request->connection, 415,
                     "Content-Encoding is \"%.64s\", but only gzip and deflate are known", name);
        return false;
    }
    return true;
}

bool body_start(http_request *request) {
    request_body *body = &request->body;
    const http_limits *limits = &request->server->options.limits;
    body->is_started = true;
    body->limit =
        request->route->flags & HTTP_TENSOR_BODY ? limits->max_tensor_body : limits->max_body;
    if (is_streamed(request))
        body->limit = request->receiver.max_size;
    else if (body->limit > limits->max_buffered)
        body->limit = limits->max_buffered;
    uint64_t declared = request->declared_size > 0 ? (uint64_t)request->declared_size : 0;
    if (declared > body->limit)
        return refuse_size(request, false);
    if (!read_coding(request) || (!is_streamed(request) && !grow(request, declared)))
        return false;
    if (request->awaits_continue) {
        static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
        request->awaits_continue = false;
        evbuffer_add(request->connection->output, go_on, sizeof go_on - 1);
        connection_send(request->connection);
    }
    return true;
}

/* Returns whether the request is still being read. If not, it may be gone. */
static bool deliver(http_request *request, const char *bytes, size_t size) {
    request_body *body = &request->body;
    connection *client = request->connection;
    if (size > body->limit - body->size)
        return refuse_size(request, true);
    if (is_streamed(request)) {
        body->size += size;
        request->receiver.chunk(request->receiver.context, bytes, size);
        return client->phase == PHASE_BODY;
    }
    if (size > body->capacity - body->size) {
        uint64_t wanted = body->size + body->size / 2 + size + FIRST_CAPACITY;
        if (!grow(request, wanted < body->limit ? wanted : body->limit))
            return false;
    }
    if (bytes != body->bytes + body->size) /* else it was read in place */
        memcpy(body->bytes + body->size, bytes, size);
    body->size += size;
    return true;
}

static const char *coding_name(const request_body *body) {
    return body->coding == CODING_GZIP ? "gzip" : "deflate";
}

static bool open_unpacker(request_body *body) {
    body->unpacker = calloc(1, sizeof *body->unpacker);
    return body->unpacker &&
           inflateInit2(body->unpacker, MAX_WBITS + (body->coding == CODING_GZIP ? 16 : 0)) == Z_OK;
}

static void unpack(http_request *request, const char *bytes, size_t size) {
    request_body *body = &request->body;
    connection *client = request->connection;
    if (!body->unpacker && !open_unpacker(body)) {
        parse_refuse(client, 503, "out of memory");
        return;
    }
    z_stream *stream = body->unpacker;
    stream->next_in = (Bytef *)bytes;
    stream->avail_in = (uInt)size;
    do {
        /* A gzip file may have several members. */
        if (body->is_unpacked && (body->coding != CODING_GZIP || inflateReset(stream) != Z_OK)) {
            parse_refuse(client, 400, "the body goes on after its deflate stream has ended");
            return;
        }
        char plain[UNPACK_SIZE];
        stream->next_out = (Bytef *)plain;
        stream->avail_out = sizeof plain;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            parse_refuse(client, result == Z_MEM_ERROR ? 503 : 400, "the body is not valid %s: %s",
                         coding_name(body), stream->msg ? stream->msg : zError(result));
            return;
        }
        body->is_unpacked = result == Z_STREAM_END;
        size_t made = sizeof plain - stream->avail_out;
        client->work += made;
        if (made && !deliver(request, plain, made))
            return;
    } while (stream->avail_in || (!stream->avail_out && !body->is_unpacked));
}

void body_add(http_request *request, const char *bytes, size_t size) {
    request->body.wire_size += size;
    if (request->body.wire_size > request->body.limit)
        refuse_size(request, false);
    else if (size && request->body.coding)
        unpack(request, bytes, size);
    else if (size)
        deliver(request, bytes, size);
}

static void close_unpacker(request_body *body) {
    if (body->unpacker)
        inflateEnd(body->unpacker);
    free(body->unpacker);
    body->unpacker = NULL;
}

void body_finish(http_request *request) {
    request_body *body = &request->body;
    if (body->unpacker && !body->is_unpacked) {
        parse_refuse(request->connection, 400, "the body ends in the middle of its %s stream",
                     coding_name(body));
        return;
    }
    close_unpacker(body);
    connection_enter(request->connection, PHASE_HANDLED);
    const http_receiver receiver = request->receiver;
    request->receiver.end = NULL;
    if (receiver.end) {
        receiver.end(receiver.context, 200, NULL);
        return;
    }
    body->bytes[body->size] = '\0';
    request->is_handled = true;
    const http_options *options = &request->server->options;
    if (!(request->route->flags & HTTP_MAY_DIVERT) ||
        !options->divert(request, request->route, options->context))
        http_handle(request);
}

void http_handle(http_request *request) {
    request->route->handle(request, request->context);
}

void body_free(http_request *request) {
    close_unpacker(&request->body);
    request->server->buffered -= request->body.capacity;
    free(request->body.memory);
}

static void end_late(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    const http_request *request = context;
    request->receiver.end(request->receiver.context, 400, "the connection ended before the body");
}

void http_receive(http_request *request, const http_receiver *receiver) {
    request->receiver = *receiver;
    if (request->connection) {
        connection_enter(request->connection, PHASE_BODY);
        connection_wake(request->connection);
        return;
    }
    if (!request->server->is_destroyed)
        request->late_end = evtimer_new(request->server->base, end_late, request);
    if (request->late_end)
        event_active(request->late_end, EV_TIMEOUT, 0);
    else
        end_late(-1, 0, request);
}

char *http_body(const http_request *request, size_t *out_size) {
    if (out_size)
        *out_size = request->body.bytes ? request->body.size : 0;
    return request->body.bytes;
}

json_t *http_body_json(http_request *request) {
    size_t size = 0;
    const char *bytes = http_body(request, &size);
    json_error_t error;
    json_t *value = text_load_json(size ? bytes : "{}", size ? size : 2,
                                   JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (json_is_object(value))
        return value;
    if (value)
        http_fail(request, 400, "the body must be a JSON object");
    else
        http_fail(request, 400, "the body is not valid JSON: line %d, column %d: %s", error.line,
                  error.column, error.text);
    json_decref(value);
    return NULL;
}
