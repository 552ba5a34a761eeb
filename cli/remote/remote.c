#include "remote.h"

#include "cli/progress.h"
#include "cli/trace.h"
#include "support/quantity.h"
#include "target.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>

enum {
    MAX_REPLY = 64 << 20,
    PATH_SIZE = 8192,
    PAGE_SIZE = 500,
    BUFFER_SIZE = 512 << 10,
    CONNECT_SECONDS = 10,
    SILENT_SECONDS = 120, /* the daemon checks or syncs a large blob before it answers */
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 3000
};

struct remote {
    remote_target target;
    CURL *curl;
    char problem[CURL_ERROR_SIZE];
    int64_t retry_ns;
    bool was_reached;
};

typedef struct exchange {
    remote *server;
    const char *method, *path;
    const char *body;            /* JSON, or NULL */
    const remote_stream *stream; /* or NULL */
    bool may_repeat;
    motley_error *error;

    /* Of the last attempt. */
    motley_status own_status; /* why one of our callbacks ended it */
    uint64_t sent;
    long code;
    char *reply;
    size_t reply_size;
} exchange;

motley_status remote_open(const invocation *call, remote **out_server, motley_error *error) {
    remote *server = *out_server = calloc(1, sizeof *server);
    if (!server)
        return OUT_OF_MEMORY(error);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(server->curl = curl_easy_init()))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "libcurl cannot start");
    const char *retry_for = call->options->retry_for ? call->options->retry_for : "60s";
    if (!parse_duration(retry_for, &server->retry_ns))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "--retry-for takes a duration such as 0s or 10min, not \"%s\"",
                           retry_for);
    return target_find(call, &server->target, error);
}

void remote_close(remote *server) {
    if (!server)
        return;
    curl_easy_cleanup(server->curl);
    curl_global_cleanup();
    free(server);
}

/* One attempt */

static bool is_success(long code) {
    return code >= 200 && code < 300;
}

static motley_status keep_reply(exchange *call, const char *bytes, size_t size) {
    if (call->reply_size + size > MAX_REPLY)
        return MOTLEY_FAIL(call->error, MOTLEY_LIMIT, "%s sent an answer of more than %d MiB",
                           call->server->target.url, MAX_REPLY >> 20);
    char *reply = realloc(call->reply, call->reply_size + size + 1);
    if (!reply)
        return OUT_OF_MEMORY(call->error);
    memcpy(reply + call->reply_size, bytes, size);
    call->reply = reply;
    call->reply_size += size;
    return MOTLEY_OK;
}

static size_t on_received(char *bytes, size_t one, size_t size, void *context) {
    exchange *call = context;
    (void)curl_easy_getinfo(call->server->curl, CURLINFO_RESPONSE_CODE, &call->code);
    const remote_stream *stream = call->stream;
    call->own_status = stream && stream->write && is_success(call->code)
                           ? stream->write(stream->context, bytes, one * size, call->error)
                           : keep_reply(call, bytes, one * size);
    return call->own_status == MOTLEY_OK ? size : 0;
}

static size_t on_room(char *bytes, size_t one, size_t size, void *context) {
    exchange *call = context;
    uint64_t left = call->stream->size - call->sent;
    size = left < one * size ? (size_t)left : one * size;
    call->own_status = call->stream->read(call->stream->context, bytes, size, call->error);
    call->sent += size;
    return call->own_status == MOTLEY_OK ? size : CURL_READFUNC_ABORT;
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    const remote_stream *stream = ((exchange *)context)->stream;
    if (stream->read)
        progress_show_bytes("sending", stream->name, (uint64_t)sent, (uint64_t)to_send);
    else
        progress_show_bytes("fetching", stream->name, (uint64_t)got, (uint64_t)to_get);
    return 0;
}

#define SET(option, value) (failed |= curl_easy_setopt(curl, CURLOPT_##option, value) != CURLE_OK)

/* Redirects stay off, as libcurl has them, so the token goes to one server only. */
static bool set_options(exchange *call, const char *url, struct curl_slist *headers) {
    const remote_target *target = &call->server->target;
    CURL *curl = call->server->curl;
    bool failed = false;
    curl_easy_reset(curl);
    SET(URL, url);
    SET(PATH_AS_IS, 1L); /* a name may be ".." */
    SET(HTTPHEADER, headers);
    SET(USERAGENT, "motley/" PACKAGE_VERSION);
    SET(ERRORBUFFER, call->server->problem);
    SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(LOW_SPEED_LIMIT, 1L);
    SET(LOW_SPEED_TIME, (long)SILENT_SECONDS);
    SET(BUFFERSIZE, (long)BUFFER_SIZE);
    SET(UPLOAD_BUFFERSIZE, (long)BUFFER_SIZE);
    SET(WRITEFUNCTION, on_received);
    SET(WRITEDATA, call);
    SET(NOBODY, (long)(strcmp(call->method, "HEAD") == 0));
    SET(CUSTOMREQUEST, call->method);
    /* libcurl sends again by itself when a used connection turns out to be dead. */
    SET(FRESH_CONNECT, (long)!call->may_repeat);
    if (target->is_on_this_machine)
        SET(PROXY, "");
    if (*target->ca_file) {
        SET(CAINFO, target->ca_file);
        (void)curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    /* Some proxies refuse a POST that tells no length. */
    if (call->body || (!call->stream && strcmp(call->method, "POST") == 0))
        SET(POSTFIELDS, call->body ? call->body : "");
    if (call->stream) {
        SET(NOPROGRESS, 0L);
        SET(XFERINFOFUNCTION, on_progress);
        SET(XFERINFODATA, call);
    }
    if (call->stream && call->stream->read) {
        SET(POST, 1L);
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)call->stream->size);
        SET(READFUNCTION, on_room);
        SET(READDATA, call);
    }
    return !failed;
}

static CURLcode attempt(exchange *call) {
    const remote_target *target = &call->server->target;
    call->sent = call->reply_size = 0;
    call->code = 0;
    if (call->stream &&
        (call->own_status = call->stream->rewind(call->stream->context, call->error)) != MOTLEY_OK)
        return CURLE_ABORTED_BY_CALLBACK;
    char url[URL_SIZE + PATH_SIZE], authorization[TOKEN_SIZE + 32];
    (void)snprintf(url, sizeof url, "%s%s", target->url, call->path);
    (void)snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", target->token);
    const char *type = call->body ? "Content-Type: application/json"
                       : call->stream && call->stream->read
                           ? "Content-Type: application/octet-stream"
                           : "Content-Type:";
    struct curl_slist *headers = curl_slist_append(NULL, authorization);
    *call->server->problem = '\0';
    CURLcode result = headers && curl_slist_append(headers, type) && set_options(call, url, headers)
                          ? curl_easy_perform(call->server->curl)
                          : CURLE_OUT_OF_MEMORY;
    (void)curl_easy_getinfo(call->server->curl, CURLINFO_RESPONSE_CODE, &call->code);
    curl_slist_free_all(headers);
    return result;
}

/* What came of it */

static motley_status status_of(long code) {
    switch (code) {
    case 401:
    case 403:
        return MOTLEY_USAGE;
    case 402:
    case 413:
    case 429:
    case 507:
        return MOTLEY_LIMIT;
    case 405:
    case 501:
        return MOTLEY_UNSUPPORTED;
    default:
        return code >= 400 && code < 500 && code != 408 ? MOTLEY_INVALID : MOTLEY_FAILED;
    }
}

static json_t *parse_reply(const exchange *call) {
    return call->reply_size ? json_loadb(call->reply, call->reply_size, 0, NULL) : NULL;
}

static motley_status explain_refusal(const exchange *call) {
    const remote_target *target = &call->server->target;
    json_t *reply = parse_reply(call);
    const char *words = text_field(reply, "error");
    motley_status status = status_of(call->code);
    if (call->code == 401)
        motley_error_set(call->error, status, "%s does not take the token in %s%s%s", target->url,
                         target->token_file, *words ? ": " : "", words);
    else if (*words)
        motley_error_set(call->error, status, "%s", words);
    else
        motley_error_set(call->error, status, "%s answered %s %s with HTTP status %ld", target->url,
                         call->method, call->path, call->code);
    json_decref(reply);
    return status;
}

static motley_status judge(const exchange *call, CURLcode result) {
    const remote *server = call->server;
    if (call->own_status != MOTLEY_OK)
        return call->own_status;
    /* A server that refuses an upload may close before all of it is sent. */
    if (call->code >= 300)
        return explain_refusal(call);
    if (result == CURLE_OK)
        return MOTLEY_OK;
    const char *hint = result == CURLE_COULDNT_CONNECT            ? "; is motleyd running there?"
                       : result == CURLE_PEER_FAILED_VERIFICATION ? "; see --ca-file"
                                                                  : "";
    return MOTLEY_FAIL(
        call->error, result == CURLE_SSL_CACERT_BADFILE ? MOTLEY_USAGE : MOTLEY_FAILED, "%s: %s%s",
        server->target.url, *server->problem ? server->problem : curl_easy_strerror(result), hint);
}

/* A server that was never reached is more likely a wrong address than a restart. */
static bool may_pass(const exchange *call, CURLcode result) {
    if (call->own_status != MOTLEY_OK || !call->server->was_reached)
        return false;
    if (call->code >= 300)
        return call->may_repeat && (call->code == 408 || (call->code >= 502 && call->code <= 504));
    return result == CURLE_COULDNT_CONNECT ||
           (call->may_repeat && result != CURLE_PEER_FAILED_VERIFICATION);
}

static motley_status perform(exchange *call) {
    uint64_t first_failure_ns = 0;
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms *= pause_ms * 2 <= LONGEST_PAUSE_MS ? 2 : 1) {
        CURLcode result = attempt(call);
        /* A job that was sent may have been taken, though no answer came. */
        long sent = 0;
        (void)curl_easy_getinfo(call->server->curl, CURLINFO_REQUEST_SIZE, &sent);
        call->server->was_reached |= call->code || (call->body && sent);
        motley_status status = judge(call, result);
        if (status == MOTLEY_OK || !may_pass(call, result))
            return status;
        bool is_first = !first_failure_ns;
        if (is_first)
            first_failure_ns = steady_ns();
        if (steady_ns() - first_failure_ns >= (uint64_t)call->server->retry_ns)
            return status;
        progress_clear();
        if (is_first)
            tell("trying again: %s", call->error->message);
        (void)poll(NULL, 0, pause_ms);
    }
}

static motley_status perform_for_json(exchange *call, json_t **out_reply) {
    motley_status status = perform(call);
    if (status == MOTLEY_OK && out_reply) {
        json_t *reply = call->code == 204 ? json_object() : parse_reply(call);
        if (json_is_object(reply)) {
            json_decref(*out_reply);
            *out_reply = json_incref(reply);
        } else {
            status = MOTLEY_FAIL(call->error, MOTLEY_FAILED,
                                 "%s did not answer with a JSON object; is it motleyd?",
                                 call->server->target.url);
        }
        json_decref(reply);
    }
    free(call->reply);
    return status;
}

/* Requests */

/* A path that is too long ends up full, which the caller sees. */
static void append_escaped(char path[PATH_SIZE], const char *text) {
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        append_text(path, PATH_SIZE, isalnum(*byte) || strchr("-._~", *byte) ? "%c" : "%%%02X",
                    *byte);
}

static void append_query(char path[PATH_SIZE], const json_t *fields) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)fields, key, value) {
        char written[64] = "";
        if (!json_is_string(value))
            (void)json_dumpb(value, written, sizeof written - 1, JSON_ENCODE_ANY);
        append_text(path, PATH_SIZE, "%c%s=", strchr(path, '?') ? '&' : '?', key);
        append_escaped(path, json_is_string(value) ? json_string_value(value) : written);
    }
}

motley_status remote_call(remote *server, const char *method, const json_t *fields,
                          json_t **out_reply, motley_error *error, const char *path, ...) {
    char filled[PATH_SIZE] = "";
    bool has_empty_name = false;
    va_list arguments;
    va_start(arguments, path);
    for (const char *mark; (mark = strstr(path, "%s")); path = mark + 2) {
        const char *name = va_arg(arguments, const char *);
        has_empty_name |= !*name;
        append_text(filled, sizeof filled, "%.*s", (int)(mark - path), path);
        append_escaped(filled, name);
    }
    va_end(arguments);
    append_text(filled, sizeof filled, "%s", path);
    bool is_get = strcmp(method, "GET") == 0;
    if (is_get)
        append_query(filled, fields);
    if (has_empty_name || strlen(filled) == sizeof filled - 1)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "a name is %s",
                           has_empty_name ? "empty" : "too long");

    char *body = fields && !is_get ? json_dumps(fields, JSON_COMPACT) : NULL;
    if (fields && !is_get && !body)
        return OUT_OF_MEMORY(error);
    exchange call = {server,
                     method,
                     filled,
                     body,
                     .error = error,
                     .may_repeat =
                         strcmp(method, "POST") != 0 || json_object_get(fields, "idempotency_key")};
    motley_status status = perform_for_json(&call, out_reply);
    free(body);
    return status;
}

static motley_status read_pages(remote *server, const char *path, json_t *query, const char *key,
                                size_t most, json_t *items, json_t **page, motley_error *error) {
    for (;;) {
        size_t left = most ? most - json_array_size(items) : PAGE_SIZE;
        if (json_object_set_new(query, "limit",
                                json_integer(left < PAGE_SIZE ? (json_int_t)left : PAGE_SIZE)))
            return OUT_OF_MEMORY(error);
        MOTLEY_TRY(remote_call(server, "GET", query, page, error, path, ""));
        json_t *more = json_object_get(*page, key), *next = json_object_get(*page, "next");
        if (!json_is_array(more))
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "%s gave no list of %s", server->target.url,
                               key);
        if (json_array_extend(items, more) != 0)
            return OUT_OF_MEMORY(error);
        if (!next || json_is_null(next) || json_equal(next, json_object_get(query, "after")) ||
            (most && json_array_size(items) >= most))
            return json_object_set(*page, key, items) == 0 ? MOTLEY_OK : OUT_OF_MEMORY(error);
        if (json_object_set(query, "after", next) != 0)
            return OUT_OF_MEMORY(error);
    }
}

motley_status remote_list(remote *server, const char *path, const json_t *query, const char *key,
                          size_t most, json_t **out_reply, motley_error *error) {
    json_t *own_query = query ? json_deep_copy(query) : json_object(), *items = json_array();
    json_t *page = NULL;
    motley_status status = own_query && items
                               ? read_pages(server, path, own_query, key, most, items, &page, error)
                               : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK) {
        json_decref(*out_reply);
        *out_reply = json_incref(page);
    }
    json_decref(page);
    json_decref(own_query);
    json_decref(items);
    return status;
}

motley_status remote_transfer(remote *server, const char *path, const remote_stream *stream,
                              json_t **out_reply, motley_error *error) {
    exchange call = {server,
                     stream->read ? "POST" : "GET",
                     path,
                     .stream = stream,
                     .may_repeat = !stream->read || !stream->write,
                     .error = error};
    return perform_for_json(&call, out_reply);
}

motley_status remote_has(remote *server, const char *path, bool *out_has, motley_error *error) {
    exchange call = {server, "HEAD", path, .may_repeat = true, .error = error};
    motley_status status = perform_for_json(&call, NULL);
    *out_has = status == MOTLEY_OK;
    return call.code == 404 ? MOTLEY_OK : status;
}

motley_status remote_add_key(json_t *fields, motley_error *error) {
    if (json_object_get(fields, "idempotency_key"))
        return MOTLEY_OK;
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "getrandom: %s", strerror(errno));
    json_t *key = json_sprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return json_object_set_new(fields, "idempotency_key", key) == 0 ? MOTLEY_OK
                                                                    : OUT_OF_MEMORY(error);
}
