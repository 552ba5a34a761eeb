/* Calls an outside endpoint, on a thread of its own. */
#include "daemon/client/client.h"
#include "lib/text/file.h"
#include "relay.h"

#include <curl/curl.h>

enum { MAX_ANSWER_BYTES = 64 << 20, CONNECT_MS = 15000 };

/* Server-sent events. One that lacks its blank line is never passed on. */

static void end_event(relay *self) {
    if (!self->event.size)
        return;
    json_t *event = json_loadb(self->event.data, self->event.size, JSON_ALLOW_NUL, NULL);
    self->event.size = 0;
    if (!json_is_object(event)) {
        json_decref(event);
        motley_error_set(&self->error, MOTLEY_FAILED, "it sent an event that is no JSON object");
    } else if (!relay_post_event(self, event)) {
        (void)OUT_OF_MEMORY(&self->error);
    }
}

static const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void read_line(relay *self, const char *line) {
    const char *after_mark = after_prefix(line, "\xef\xbb\xbf");
    const char *data = after_prefix(after_mark ? after_mark : line, "data:");
    data = data ? data + strspn(data, " ") : "";
    self->has_ended |= strcmp(data, "[DONE]") == 0;
    if (!*line || self->has_ended) {
        end_event(self);
    } else if (*data) {
        text_add(&self->event, "\n", self->event.size > 0);
        text_add_string(&self->event, data);
    }
}

/* A line ends with CR, LF or both. */
static void read_stream(relay *self, const char *bytes, size_t size) {
    text_buffer *line = &self->answer;
    for (const char *at = bytes; at < bytes + size && !self->error.status && !line->failed; at++) {
        if (*at != '\r' && *at != '\n') {
            text_add(line, at, 1);
        } else if (*at == '\r' || !self->has_returned) {
            read_line(self, line->size ? line->data : "");
            line->size = 0;
        }
        self->has_returned = *at == '\r';
    }
}

/* The call */

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    relay *self = context;
    (void)one;
    self->heard_ns = steady_ns();
    (void)curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &self->status);
    self->is_stream = self->asked->streams && self->status == 200;
    if (self->is_stream)
        read_stream(self, bytes, size);
    else
        text_add(&self->answer, bytes, size);
    if ((self->received += size) > MAX_ANSWER_BYTES || self->answer.failed || self->event.failed)
        motley_error_set(&self->error, MOTLEY_FAILED, "its answer is over %d MiB, or memory is out",
                         MAX_ANSWER_BYTES >> 20);
    return self->error.status == MOTLEY_OK ? size : 0;
}

static int should_end(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    relay *self = context;
    (void)a, (void)b, (void)c, (void)d;
    if ((steady_ns() - self->heard_ns) / 1000 > (uint64_t)self->where.timeout_us)
        motley_error_set(&self->error, MOTLEY_TIMED_OUT,
                         "it was silent for longer than its timeout");
    else if (self->is_unwanted || self->asked->part->has_stopped)
        motley_error_set(&self->error, MOTLEY_CANCELLED, "the request was given up");
    return self->error.status != MOTLEY_OK;
}

static void locate(const relay *self, const char *file, char path[PATH_MAX]) {
    (void)path_print(path, "%s/%s", *file == '/' ? "" : self->folder, file);
}

static motley_status add_key(const relay *self, struct curl_slist **headers, motley_error *error) {
    char path[PATH_MAX];
    text_buffer key = {0}, line = {0};
    if (!self->where.key_file)
        return MOTLEY_OK;
    locate(self, self->where.key_file, path);
    motley_status status = text_read_token(path, &key, error);
    if (status == MOTLEY_OK) {
        text_add_string(&line, "Authorization: Bearer ");
        text_add_string(&line, key.data);
        status = !line.failed && curl_slist_append(*headers, line.data) ? MOTLEY_OK
                                                                        : OUT_OF_MEMORY(error);
    }
    free(key.data);
    free(line.data);
    return status;
}

#define SET(option, value)                                                                         \
    (has_failed |= curl_easy_setopt(self->curl, CURLOPT_##option, value) != CURLE_OK)

static motley_status transfer(relay *self, struct curl_slist *headers, motley_error *error) {
    const char *base = self->where.url;
    char url[PATH_MAX], authority[PATH_MAX], problem[CURL_ERROR_SIZE] = "";
    bool has_failed = false;
    (void)path_print(url, "%s%s%scompletions", base, base[strlen(base) - 1] == '/' ? "" : "/",
                     self->asked->is_chat ? "chat/" : "");
    SET(URL, url), SET(HTTPHEADER, headers), SET(POSTFIELDS, self->body), SET(NOSIGNAL, 1L);
    SET(WRITEFUNCTION, receive), SET(WRITEDATA, self), SET(CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    SET(XFERINFOFUNCTION, should_end), SET(XFERINFODATA, self), SET(NOPROGRESS, 0L);
    SET(ERRORBUFFER, problem);
    if (url_is_loopback(base))
        SET(PROXY, "");
    if (self->where.ca_file) {
        locate(self, self->where.ca_file, authority);
        has_failed |= !trust_only(self->curl, authority);
    }
    const CURLcode code = has_failed ? CURLE_OUT_OF_MEMORY : curl_easy_perform(self->curl);
    (void)curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &self->status);
    SET(ERRORBUFFER, NULL);
    return code == CURLE_OK || error->status != MOTLEY_OK
               ? error->status
               : MOTLEY_FAIL(error, MOTLEY_FAILED, "%s",
                             *problem ? problem : curl_easy_strerror(code));
}

void relay_transfer(chore *item) {
    relay *self = (relay *)item;
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    self->started_ns = self->heard_ns = steady_ns();
    if (!(self->curl = curl_easy_init()) || !headers)
        (void)OUT_OF_MEMORY(&self->error);
    else if (add_key(self, &headers, &self->error) == MOTLEY_OK)
        (void)transfer(self, headers, &self->error);
    curl_easy_cleanup(self->curl);
    curl_slist_free_all(headers);
}
