/* Answers. */
#include "internal.h"
#include "lib/text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TYPE = 128, HEAD_SIZE = 768, SMALL_BACKLOG = 64 << 10, MAX_BACKLOG = 64 << 20 };

#define JSON_TYPE "application/json"
#define UNKNOWN_SIZE UINT64_MAX

void http_set_header(http_request *request, const char *name, const char *value) {
    if (!request->answer_headers)
        request->answer_headers = evbuffer_new();
    /* A line break in a value would let whoever chose it write headers. */
    if (!request->answer_headers ||
        evbuffer_add_printf(request->answer_headers, "%s: %.*s\r\n", name,
                            (int)strcspn(value, "\r\n"), value) < 0)
        request->lacks_header = true;
    request->has_cache_control |= !strcasecmp(name, "Cache-Control");
}

static char *put_number(char *to, uint64_t number) {
    if (number >= 10)
        to = put_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

static const char *date_header(http_server *server) {
    time_t now = time(NULL);
    struct tm parts;
    if (now != server->date_time && gmtime_r(&now, &parts)) {
        server->date_time = now;
        (void)strftime(server->date, sizeof server->date, "Date: %a, %d %b %Y %T GMT\r\n", &parts);
    }
    return server->date;
}

/* Whether what is left of the request is too much to read past, or may never come. */
static bool leaves_body(const http_request *request) {
    return request->connection->is_mid_message &&
           (request->is_chunked || request->awaits_continue || request->declared_size > READ_SIZE);
}

static bool may_be_cached(const http_request *request) {
    return request->is_head || !strcmp(request->method, "GET");
}

/* With UNKNOWN_SIZE the head is left open for its Content-Length. */
static bool write_head(http_request *request, int status, const char *type, uint64_t size) {
    connection *client = request->connection;
    client->must_close |= request->server->is_draining || leaves_body(request);
    char head[HEAD_SIZE], *to = put_number(stpcpy(head, "HTTP/1.1 "), (uint64_t)status);
    to = stpcpy(stpcpy(to, " "), http_status_str((enum http_status)status));
    to = stpcpy(stpcpy(to, "\r\n"), date_header(request->server));
    if (type) {
        to = mempcpy(stpcpy(to, "Content-Type: "), type, strnlen(type, MAX_TYPE));
        to = stpcpy(to, "\r\nX-Content-Type-Options: nosniff\r\n");
    }
    /* Only a GET can be framed, embedded or cached, and every header costs a client time. */
    if (may_be_cached(request)) {
        to = stpcpy(to, "X-Frame-Options: DENY\r\nCross-Origin-Resource-Policy: same-origin\r\n"
                        "Cross-Origin-Opener-Policy: same-origin\r\n");
        to = stpcpy(to, request->has_cache_control ? "" : "Cache-Control: no-store\r\n");
    }
    if (client->must_close || request->is_old)
        to =
            stpcpy(to, client->must_close ? "Connection: close\r\n" : "Connection: keep-alive\r\n");
    if (request->answer_headers) {
        if (evbuffer_add(client->output, head, (size_t)(to - head)) ||
            evbuffer_add_buffer(client->output, request->answer_headers))
            return false;
        to = head;
    }
    if (status == 204 || status == 304)
        to = stpcpy(to, "\r\n");
    else if (size != UNKNOWN_SIZE)
        to = stpcpy(put_number(stpcpy(to, "Content-Length: "), size), "\r\n\r\n");
    return !request->lacks_header && evbuffer_add(client->output, head, (size_t)(to - head)) == 0;
}

/* The answer leaves first: its client need not wait for the bookkeeping. */
static void finish(http_request *request, int status, bool is_whole) {
    connection *client = request->connection;
    const http_options *options = &request->server->options;
    if (client) {
        client->request = NULL;
        connection_enter(client, is_whole ? PHASE_ANSWER : PHASE_CLOSED);
        connection_send(client);
    }
    if (options->answered)
        options->answered(request, request->route, status, steady_ns() - request->started_ns,
                          options->context);
    request_free(request);
}

static bool write_answer(http_request *request, int status, const char *type, struct evbuffer *body,
                         bool may_compress) {
    connection *client = request->connection;
    size_t size = body ? evbuffer_get_length(body) : 0;
    if (!size || status == 204 || status == 304)
        return write_head(request, status, type, size);
    if (may_compress && may_be_cached(request))
        http_set_header(request, "Vary", "Accept-Encoding");
    coding wanted =
        may_compress ? source_choose_coding(http_header(request, "Accept-Encoding")) : CODING_NONE;
    if (wanted && (request->is_head || source_pack(&client->source, body, wanted))) {
        http_set_header(request, "Content-Encoding", wanted == CODING_GZIP ? "gzip" : "deflate");
        /* A HEAD may leave out the length, but not give another than its GET would. */
        return write_head(request, status, type, UNKNOWN_SIZE) &&
               (!request->is_head || !evbuffer_add(client->output, "\r\n", 2));
    }
    return write_head(request, status, type, size) &&
           (request->is_head || !evbuffer_add_buffer(client->output, body));
}

void http_reply(http_request *request, int status, const char *type, struct evbuffer *body,
                bool may_compress) {
    bool is_whole = request->connection && write_answer(request, status, type, body, may_compress);
    if (body)
        evbuffer_drain(body, evbuffer_get_length(body));
    finish(request, status, is_whole);
}

static int add_text(const char *text, size_t size, void *buffer) {
    return evbuffer_add(buffer, text, size);
}

void http_reply_json(http_request *request, int status, json_t *body) {
    static const char no_memory[] = "{\"error\":\"out of memory\"}";
    struct evbuffer *text = request->server->json;
    if (!body || json_dump_callback(body, add_text, text, JSON_COMPACT | JSON_ENCODE_ANY)) {
        evbuffer_drain(text, evbuffer_get_length(text));
        evbuffer_add(text, no_memory, sizeof no_memory - 1);
        status = 503;
    }
    json_decref(body);
    http_reply(request, status, JSON_TYPE, text, false);
}

json_t *http_nested_error(int status, const char *code, const char *message) {
    const char *usual = status == 401   ? "invalid_api_key"
                        : status == 402 ? "insufficient_quota"
                        : status == 404 ? "model_not_found"
                        : status == 429 ? "rate_limit_exceeded"
                                        : NULL;
    return json_pack("{s:{s:o,s:s,s:n,s:s?}}", "error", "message", text_json(message), "type",
                     status < 500 ? "invalid_request_error" : "server_error", "param", "code",
                     code ? code : usual);
}

void http_fail(http_request *request, int status, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    http_reply_json(request, status,
                    request->route && request->route->flags & HTTP_NESTS_ERRORS
                        ? http_nested_error(status, NULL, message)
                        : json_pack("{s:o}", "error", text_json(message)));
}

/* HTTP/1.0 has no chunks, so there the connection's end is the answer's. */
static bool begin_stream(http_request *request, const char *type) {
    connection *client = request->connection;
    const char *rest = request->is_old ? "\r\n" : "Transfer-Encoding: chunked\r\n\r\n";
    request->is_streaming = true;
    client->must_close |= request->is_old;
    http_set_header(request, "Cache-Control", "no-store");
    http_set_header(request, "X-Accel-Buffering", "no"); /* or nginx holds the pieces back */
    return write_head(request, 200, type, UNKNOWN_SIZE) &&
           !evbuffer_add(client->output, rest, strlen(rest));
}

void http_stream(http_request *request, const char *type, const char *bytes, size_t size) {
    connection *client = request->connection;
    if (!client || (bytes && !size))
        return;
    struct evbuffer *output = client->output;
    if (!bytes || evbuffer_get_length(output) > MAX_BACKLOG ||
        (!request->is_streaming && !begin_stream(request, type)) ||
        (!request->is_old && evbuffer_add_printf(output, "%zx\r\n", size) < 0) ||
        evbuffer_add(output, bytes, size) || evbuffer_add(output, "\r\n", request->is_old ? 0 : 2))
        connection_enter(client, PHASE_CLOSED);
    connection_send(client);
}

bool http_stream_is_behind(const http_request *request) {
    return request->connection && evbuffer_get_length(request->connection->output) > SMALL_BACKLOG;
}

void http_stream_end(http_request *request) {
    static const char last[] = "0\r\n\r\n";
    finish(
        request, 200,
        request->connection && request->is_streaming &&
            !evbuffer_add(request->connection->output, last, request->is_old ? 0 : strlen(last)));
}

/* Reads digits, if there are any. A number too large to hold is as good as the largest. */
static bool read_number(const char **at, uint64_t *out_number) {
    if (**at < '0' || **at > '9')
        return false;
    char *end = NULL;
    *out_number = strtoull(*at, &end, 10);
    *at = end;
    return true;
}

/* Gives the status. As HTTP allows, all but a single range of bytes is answered with the whole. */
static int read_range(const char *range, uint64_t size, uint64_t *out_start, uint64_t *out_end) {
    uint64_t first = 0, last = UINT64_MAX;
    if (!range || strncasecmp(range, "bytes=", 6) != 0)
        return 200;
    const char *at = range + 6;
    bool has_first = read_number(&at, &first);
    if (*at++ != '-')
        return 200;
    bool has_last = read_number(&at, &last);
    if (*at || (!has_first && !has_last) || last < first)
        return 200;
    *out_start = has_first ? first : size - (last < size ? last : size);
    *out_end = has_first && last < size ? last + 1 : size;
    return *out_start < size ? 206 : 416;
}

void http_reply_file(http_request *request, const char *type, int file, uint64_t size) {
    /* Only a GET has ranges. No If-Range can match, since no answer has a tag or a time. */
    const char *range =
        request->is_head || http_header(request, "If-Range") ? NULL : http_header(request, "Range");
    uint64_t start = 0, end = size;
    int status = read_range(range, size, &start, &end);
    char text[80];
    if (status == 416) {
        close(file);
        (void)snprintf(text, sizeof text, "bytes */%" PRIu64, size);
        http_set_header(request, "Content-Range", text);
        http_fail(request, 416, "the range \"%.64s\" is outside the %" PRIu64 " bytes", range,
                  size);
        return;
    }
    if (status == 206) {
        (void)snprintf(text, sizeof text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, start, end - 1,
                       size);
        http_set_header(request, "Content-Range", text);
    }
    http_set_header(request, "Accept-Ranges", "bytes");
    bool is_whole = request->connection && write_head(request, status, type, end - start);
    if (is_whole && !request->is_head && end > start)
        request->connection->source =
            (answer_source){.file = file, .offset = start, .left = end - start};
    else
        close(file);
    finish(request, status, is_whole);
}
