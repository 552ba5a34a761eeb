/* From a connection's bytes to a handler's call. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Deflate grows its input about 1,000 times at most, so this bounds the work of one step. */
    PACKED_STEP = 256,
    /* What a request counts for in a turn, however short it is. */
    REQUEST_WORK = 16 << 10
};

static int stop_at(http_parser *parser, parsed what) {
    connection *client = parser->data;
    client->parsed = what;
    http_parser_pause(parser, 1);
    return 0;
}

static int on_begin(http_parser *parser) {
    connection *client = parser->data;
    client->is_new = false;
    client->is_mid_message = true;
    connection_enter(client, PHASE_HEAD);
    client->request = request_create(client);
    return !client->request;
}

/* Names are the odd fields and values the even ones, after the target. Each may come in parts. */
static int add_field(http_parser *parser, bool is_name, const char *bytes, size_t size) {
    connection *client = parser->data;
    if (client->phase != PHASE_HEAD)
        return 0; /* a trailer */
    http_request *request = client->request;
    if (request->field_count % 2 != is_name) {
        request->field_count++;
        if (!request_append(request, "", 1))
            return 1;
    }
    return !request_append(request, bytes, size);
}

static int on_name(http_parser *parser, const char *bytes, size_t size) {
    return add_field(parser, true, bytes, size);
}

static int on_value(http_parser *parser, const char *bytes, size_t size) {
    return add_field(parser, false, bytes, size);
}

static int on_head(http_parser *parser) {
    parser->upgrade = 0; /* an offer that is declined by answering as usual */
    return stop_at(parser, PARSED_HEAD);
}

static int on_chunk_size(http_parser *parser) {
    return stop_at(parser, PARSED_CHUNK_SIZE);
}

static int on_piece(http_parser *parser, const char *bytes, size_t size) {
    connection *client = parser->data;
    client->piece = bytes;
    client->piece_size = size;
    return stop_at(parser, PARSED_PIECE);
}

static int on_end(http_parser *parser) {
    return stop_at(parser, PARSED_END);
}

static const http_parser_settings callbacks = {.on_message_begin = on_begin,
                                               .on_url = on_value,
                                               .on_header_field = on_name,
                                               .on_header_value = on_value,
                                               .on_headers_complete = on_head,
                                               .on_chunk_header = on_chunk_size,
                                               .on_body = on_piece,
                                               .on_message_complete = on_end};

void parse_refuse(connection *client, int status, const char *format, ...) {
    char problem[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    client->is_new = false;
    client->must_close = true;
    if (!client->request && client->phase == PHASE_IDLE)
        client->request = request_create(client);
    http_request *request = client->request;
    if (!request) {
        connection_enter(client, PHASE_CLOSED);
        return;
    }
    connection_enter(client, PHASE_HANDLED);
    if (status == 429)
        http_set_header(request, "Retry-After", "1");
    const http_receiver receiver = request->receiver;
    request->receiver.end = NULL;
    if (receiver.end)
        receiver.end(receiver.context, status, problem);
    else
        http_fail(request, status, "%s", problem);
}

static void refuse_malformed(connection *client, enum http_errno cause) {
    if (cause >= HPE_CB_message_begin && cause <= HPE_CB_chunk_complete)
        parse_refuse(client, 503, "out of memory");
    else if (cause == HPE_UNEXPECTED_CONTENT_LENGTH)
        parse_refuse(client, 400,
                     "malformed HTTP: Content-Length is given twice, or with Transfer-Encoding");
    else
        parse_refuse(client, cause == HPE_HEADER_OVERFLOW ? 431 : 400, "malformed HTTP: %s",
                     http_errno_description(cause));
}

static void take_head(connection *client) {
    http_request *request = client->request;
    const http_options *options = &client->server->options;
    client->work += REQUEST_WORK;
    if (!request_read_head(request))
        return;
    if (client->server->tls && !client->tls) {
        parse_refuse(client, 400, "this port speaks TLS: use https://");
        return;
    }
    if (client->is_surplus && client->server->connection_count > most_connections(client->server)) {
        parse_refuse(client, 429,
                     "there are %" PRIu64 " connections already "
                     "(http.max_connections); try again later",
                     most_connections(client->server));
        return;
    }
    client->is_surplus = false;
    if (!origin_check(request) || !route_request(request))
        return;
    connection_enter(client, PHASE_HANDLED);
    if (options->admit && !options->admit(request, request->route, options->context))
        return;
    if (request->route->flags & HTTP_STREAMS_BODY) {
        request->is_handled = true;
        request->route->handle(request, request->context);
    } else {
        connection_enter(client, PHASE_BODY);
    }
    if (client->phase == PHASE_BODY)
        body_start(client->request);
}

static void take_end(connection *client) {
    client->is_mid_message = false;
    http_parser_init(&client->parser, HTTP_REQUEST);
    if (client->phase == PHASE_SKIP)
        connection_enter(client, PHASE_IDLE);
    else
        body_finish(client->request);
}

/* A bare LF may end a line of the head, but not one of a chunked body. */
static bool are_lines(connection *client, const char *bytes, size_t size) {
    for (const char *at = bytes; at < bytes + size; at++) {
        if (*client->owed) {
            if (*at != *client->owed++)
                return false;
        } else if (*at == '\r') {
            client->owed = "\n";
        } else if (!*at || (*at == '\n' && client->phase > PHASE_HEAD)) {
            return false;
        }
    }
    return true;
}

/* The parser takes any bytes at all where a line's end belongs, and so would cut short a chunk that
 * is longer than it says. It also lets a value begin with a NUL, and a chunk's extension hold an
 * LF, where a proxy in front may see the line's end. */
static bool has_line_ends(connection *client, const char *bytes, size_t used) {
    /* The parser clears F_CHUNKED while it reads a Transfer-Encoding, even one in a trailer. */
    const bool is_chunked = client->parser.flags & (F_CHUNKED | F_TRAILING);
    if (client->phase > PHASE_HEAD && !is_chunked)
        return true;
    if (!are_lines(client, bytes,
                   client->parsed == PARSED_PIECE ? (size_t)(client->piece - bytes) : used))
        return false;
    if (client->parsed == PARSED_HEAD) {
        client->owed = is_chunked ? "\n" : "";
        return bytes[used] == '\n';
    }
    if (client->parsed != PARSED_PIECE || client->parser.content_length)
        return true;
    bool took_next = client->piece + client->piece_size < bytes + used;
    client->owed = took_next ? "\n" : "\r\n";
    return !took_next || bytes[used - 1] == '\r';
}

size_t parse_step(connection *client, const char *bytes, size_t size) {
    if (client->phase == PHASE_BODY && client->request->body.coding && size > PACKED_STEP)
        size = PACKED_STEP;
    client->parsed = PARSED_NOTHING;
    size_t used = http_parser_execute(&client->parser, &callbacks, bytes, size);
    client->moved += used;
    client->work += used;
    enum http_errno cause = HTTP_PARSER_ERRNO(&client->parser);
    uint64_t most = client->server->options.limits.max_headers;
    if (client->phase == PHASE_HEAD && client->request &&
        (client->request->head_size += used) > most) {
        parse_refuse(client, client->request->field_count ? 431 : 414,
                     "the %s larger than %" PRIu64 " bytes (http.max_headers)",
                     client->request->field_count ? "headers are" : "URL is", most);
    } else if (!has_line_ends(client, bytes, used)) {
        parse_refuse(client, 400,
                     "malformed HTTP: a line has a NUL, or it or a chunk does not end with CR LF");
    } else if (cause == HPE_PAUSED) {
        http_parser_pause(&client->parser, 0);
        if (client->parsed == PARSED_HEAD)
            take_head(client);
        else if (client->parsed == PARSED_END)
            take_end(client);
        else if (client->parsed == PARSED_PIECE && client->phase == PHASE_BODY)
            body_add(client->request, client->piece, client->piece_size);
    } else if (cause != HPE_OK) {
        refuse_malformed(client, cause);
    }
    return used;
}
