/* A request's target and headers. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

http_request *request_create(connection *client) {
    http_request *request = malloc(sizeof *request);
    if (!request)
        return NULL;
    memset(request, 0, offsetof(http_request, segments));
    request->server = client->server;
    request->connection = client;
    request->started_ns = client->phase == PHASE_HEAD ? client->since_ns : steady_ns();
    request->method = request->path = "";
    request->text = request->first_text;
    request->text_capacity = sizeof request->first_text;
    client->server->request_count++;
    return request;
}

void request_free(http_request *request) {
    http_server *server = request->server;
    body_free(request);
    if (request->late_end)
        event_free(request->late_end);
    if (request->answer_headers)
        evbuffer_free(request->answer_headers);
    if (request->text != request->first_text)
        free(request->text);
    free(request);
    server->request_count--;
    server_release(server);
}

static bool reserve(http_request *request, size_t more) {
    if (request->text_size + more <= request->text_capacity)
        return true;
    size_t capacity = 2 * (request->text_size + more);
    char *text = malloc(capacity);
    if (!text)
        return false;
    memcpy(text, request->text, request->text_size);
    if (request->text != request->first_text)
        free(request->text);
    request->text = text;
    request->text_capacity = capacity;
    return true;
}

bool request_append(http_request *request, const char *bytes, size_t size) {
    if (!reserve(request, size))
        return false;
    memcpy(request->text + request->text_size, bytes, size);
    request->text_size += size;
    return true;
}

#define REFUSE(request, ...) (parse_refuse((request)->connection, __VA_ARGS__), false)

/* Headers */

static const char *after(const char *field) {
    return field + strlen(field) + 1;
}

/* Finds the first, and counts them if asked to. */
static const char *find_header(const http_request *request, const char *name, int *out_count) {
    const char *found = NULL;
    size_t length = strlen(name);
    for (const char *field = request->headers; field < request->headers_end;) {
        const char *value = after(field);
        if ((size_t)(value - field) == length + 1 && !strcasecmp(field, name)) {
            if (!out_count)
                return value;
            found = found ? found : value;
            ++*out_count;
        }
        field = after(value);
    }
    return found;
}

const char *http_header(const http_request *request, const char *name) {
    return find_header(request, name, NULL);
}

/* Drops the blanks that end values, which the parser leaves. Returns false for a blank in a name,
 * which it also lets through, though a proxy in front may read that header another way. */
static bool tidy_headers(http_request *request) {
    char *to = request->text + strlen(request->text) + 1;
    const char *from = request->headers = to;
    request->headers_end = to;
    for (uint32_t i = 0; i < request->field_count; i++) {
        size_t length = strlen(from), kept = length;
        if (i % 2 == 0 && memchr(from, ' ', length))
            return false;
        while (kept && (from[kept - 1] == ' ' || from[kept - 1] == '\t'))
            kept--;
        memmove(to, from, kept);
        to[kept] = '\0';
        to += kept + 1;
        from += length + 1;
    }
    request->headers_end = to;
    return true;
}

static bool read_headers(http_request *request, const http_parser *parser) {
    if (request->field_count % 2 || !tidy_headers(request))
        return REFUSE(request, 400, "malformed HTTP: a header's name has a blank or no colon");
    static const char *const single[] = {"Host", "Authorization", "Content-Encoding",
                                         "Transfer-Encoding", "Origin"};
    for (size_t i = 0; i < COUNT_OF(single); i++) {
        int count = 0;
        if (find_header(request, single[i], &count) && count > 1)
            return REFUSE(request, 400, "the header %s is given twice", single[i]);
    }
    const char *transfer = http_header(request, "Transfer-Encoding");
    if (transfer && request->is_old)
        return REFUSE(request, 400, "HTTP/1.0 has no Transfer-Encoding");
    if (transfer && (strcasecmp(transfer, "chunked") != 0 || !request->is_chunked))
        return REFUSE(request, 400, "Transfer-Encoding is \"%.64s\", but only chunked is known",
                      transfer);
    if (parser->flags & F_CONTENTLENGTH)
        request->declared_size =
            parser->content_length < INT64_MAX ? (int64_t)parser->content_length : INT64_MAX;
    const char *expect = request->is_old ? NULL : http_header(request, "Expect");
    if (expect && strcasecmp(expect, "100-continue") != 0)
        return REFUSE(request, 417, "Expect is \"%.64s\", but only 100-continue is known", expect);
    request->awaits_continue = expect && (request->is_chunked || request->declared_size > 0);
    return true;
}

/* The target */

static int hex_digit(char digit) {
    const char *digits = "0123456789abcdef", *found = digit ? strchr(digits, digit | 0x20) : NULL;
    return found && digit >= '0' ? (int)(found - digits) : -1;
}

static bool is_utf8(const char *text) {
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

/* Decodes `*from` up to one of `ends`, into room that is reserved. NULL if it is not text. */
static const char *decode(http_request *request, const char **from, const char *ends,
                          bool is_query) {
    char *start = request->text + request->text_size, *to = start;
    const char *end = *from + strcspn(*from, ends);
    bool is_ascii = true;
    for (const char *at = *from; at < end; at++) {
        int byte = is_query && *at == '+' ? ' ' : (unsigned char)*at;
        if (*at == '%') {
            if (hex_digit(at[1]) < 0 || hex_digit(at[2]) < 0)
                return NULL;
            byte = hex_digit(at[1]) * 16 + hex_digit(at[2]);
            at += 2;
        }
        if (!byte)
            return NULL;
        is_ascii &= byte < 0x80;
        *to++ = (char)byte;
    }
    *to++ = '\0';
    request->text_size += (size_t)(to - start);
    *from = end;
    return is_ascii || is_utf8(start) ? start : NULL;
}

static bool read_query(http_request *request, const char *at) {
    for (at += strspn(at, "&"); *at; at += strspn(at, "&")) {
        const char *name = decode(request, &at, "=&", true), *value = "";
        if (name && *at == '=') {
            at++;
            value = decode(request, &at, "&", true);
        }
        if (!name || !value)
            return REFUSE(request, 400, "the URL's query is not percent-encoded UTF-8 without NUL");
        if (http_query(request, name))
            return REFUSE(request, 400, "the URL's query gives \"%.64s\" twice", name);
        if (request->query_count == MAX_QUERY)
            return REFUSE(request, 400, "the URL's query has more than %d fields", MAX_QUERY);
        request->query[request->query_count][0] = name;
        request->query[request->query_count++][1] = value;
    }
    return true;
}

static bool read_target(http_request *request) {
    char *query = strchr(request->text, '?');
    if (query)
        *query++ = '\0';
    const char *path = request->text, *scheme_end = strstr(path, "://");
    if (*path != '/' && scheme_end) { /* as it is sent to a proxy */
        path = scheme_end + strlen("://");
        if (!(request->authority = decode(request, &path, "/", false)))
            return REFUSE(request, 400, "the URL's host is not percent-encoded UTF-8 without NUL");
        path = *path ? path : "/";
    }
    if (*path != '/')
        return REFUSE(request, 400, "the URL \"%.64s\" has no path", request->text);
    request->path = path;
    for (const char *at = path; *at++ == '/'; request->segment_count++) {
        const char *segment = decode(request, &at, "/", false);
        if (!segment)
            return REFUSE(request, 400, "the URL's path is not percent-encoded UTF-8 without NUL");
        if (request->segment_count < MAX_SEGMENTS)
            request->segments[request->segment_count] = segment;
    }
    return !query || read_query(request, query);
}

bool request_read_head(http_request *request) {
    const http_parser *parser = &request->connection->parser;
    request->method = http_method_str((enum http_method)parser->method);
    request->is_head = parser->method == HTTP_HEAD;
    request->is_old = parser->http_minor == 0;
    request->is_chunked = parser->flags & F_CHUNKED;
    request->declared_size = -1;
    request->connection->must_close = !http_should_keep_alive(parser);
    if (parser->http_major != 1)
        return REFUSE(request, 400, "this server speaks HTTP/1.1, not HTTP/%u.%u",
                      parser->http_major, parser->http_minor);
    /* From here on the text stays where it is. Decoding makes nothing longer. */
    if (!request_append(request, "", 1) || !reserve(request, strlen(request->text) + 1))
        return REFUSE(request, 503, "out of memory");
    return read_headers(request, parser) && read_target(request);
}

const char *http_method(const http_request *request) {
    return request->method;
}

const char *http_path(const http_request *request) {
    return request->path;
}

const char *http_query(const http_request *request, const char *name) {
    for (uint32_t i = 0; i < request->query_count; i++)
        if (!strcmp(request->query[i][0], name))
            return request->query[i][1];
    return NULL;
}

const char *http_query_at(const http_request *request, uint32_t index, const char **out_name) {
    *out_name = index < request->query_count ? request->query[index][0] : NULL;
    return *out_name ? request->query[index][1] : NULL;
}

void *http_note(const http_request *request) {
    return (void *)request->note;
}

bool http_is_abandoned(const http_request *request) {
    const connection *client = request->connection;
    return !client || client->has_ended || client->phase == PHASE_CLOSED;
}

int64_t http_declared_size(const http_request *request) {
    return request->declared_size;
}
