#include "client.h"

#include "daemon/caller.h"

#include <curl/curl.h>
#include <pthread.h>
#include <unistd.h>

enum { MAX_HOST = 256, MAX_IDLE = 64, WATCH_US = 250000, CONNECT_MS = 5000, MAX_ANSWER = 1 << 30 };

struct client {
    motleyd *daemon;
    CURLM *multi;
    struct event *timer;
    outgoing *running;
    char *ca_file;

    /* A handle keeps its connection, so the threads pass them on. */
    pthread_mutex_t lock;
    CURL *idle[MAX_IDLE];
    size_t idle_count;
};

/* URLs */

void url_add_escaped(text_buffer *url, const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0);
    url->failed |= !escaped;
    text_add_string(url, escaped ? escaped : "");
    curl_free(escaped);
}

bool url_copy_host(const char *url, char *out_host, size_t size) {
    CURLU *parsed = curl_url();
    char *host = NULL;
    if (parsed &&
        (!strncmp(url, "http://", strlen("http://")) ||
         !strncmp(url, "https://", strlen("https://"))) &&
        !strpbrk(url, "?#@") && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        (void)curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    curl_url_cleanup(parsed);
    const bool is_whole = host && (size_t)snprintf(out_host, size, "%s", host) < size;
    curl_free(host);
    return is_whole;
}

bool url_is_base(const char *url) {
    return url_copy_host(url, (char[MAX_HOST]){0}, MAX_HOST);
}

bool url_is_loopback(const char *url) {
    char host[MAX_HOST];
    return url_copy_host(url, host, sizeof host) &&
           (!strcmp(host, "localhost") || !strcmp(host, "[::1]") ||
            (!strncmp(host, "127.", strlen("127.")) && !host[strspn(host, "0123456789.")]));
}

/* One call */

/* Debian's libcurl has a default folder of authorities, which holds beside any file. */
bool trust_only(void *curl, const char *ca_file) {
    (void)curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file) == CURLE_OK;
}

void outgoing_add_header(outgoing *self, const char *name, const char *value) {
    char *line;
    const bool is_made = asprintf(&line, "%s: %s", name, value) >= 0;
    struct curl_slist *longer = is_made ? curl_slist_append(self->headers, line) : NULL;
    if (is_made)
        free(line);
    if (longer)
        self->headers = longer;
    else
        (void)OUT_OF_MEMORY(&self->error);
}

void outgoing_add_caller(outgoing *self, int64_t owner, const char *name) {
    char named[OWNER_SIZE + 24];
    (void)snprintf(named, sizeof named, "%lld %s", (long long)owner, name);
    outgoing_add_header(self, CALLER_HEADER, named);
}

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    outgoing *self = context;
    (void)one, (void)curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &self->status);
    if (!self->on_bytes || !self->on_bytes(self, bytes, size))
        text_add(&self->answer, bytes, size);
    if (self->answer.failed || self->answer.size > MAX_ANSWER)
        motley_error_set(&self->error, MOTLEY_NO_MEMORY,
                         "its answer is over 1 GiB, or memory is out");
    return self->error.status == MOTLEY_OK ? size : 0;
}

static size_t read_file(char *bytes, size_t one, size_t most, void *context) {
    const ssize_t size = read(((const outgoing *)context)->file, bytes, one * most);
    return size < 0 ? CURL_READFUNC_ABORT : (size_t)size;
}

static int seek_file(void *context, curl_off_t offset, int origin) {
    return lseek(((const outgoing *)context)->file, offset, origin) < 0;
}

static bool must_end(outgoing *self) {
    if (self->silence_us && (steady_ns() - self->heard_ns) / 1000 >= (uint64_t)self->silence_us)
        motley_error_set(&self->error, MOTLEY_TIMED_OUT, "it was silent for %.1f s",
                         (double)self->silence_us / 1e6);
    else if (self->is_unwanted && self->is_unwanted(self))
        motley_error_set(&self->error, MOTLEY_CANCELLED, "the call was given up");
    return self->error.status != MOTLEY_OK;
}

static int on_progress(void *context, curl_off_t all_in, curl_off_t in, curl_off_t all_out,
                       curl_off_t out) {
    outgoing *self = context;
    (void)all_in, (void)all_out;
    if (in + out != self->moved)
        self->heard_ns = steady_ns();
    self->moved = in + out;
    return !self->timer && must_end(self);
}

#define SET(option, value)                                                                         \
    (has_failed |= curl_easy_setopt(self->curl, CURLOPT_##option, value) != CURLE_OK)

static bool set_up(outgoing *self, const char *url, const char *token) {
    const char *ca_file = self->daemon->client->ca_file;
    bool has_failed = !self->curl || !url;
    self->heard_ns = steady_ns();
    outgoing_add_header(self, "Expect", "");
    if (!has_failed) {
        SET(URL, url), SET(HTTPHEADER, self->headers), SET(NOSIGNAL, 1L), SET(PROXY, "");
        SET(HTTPAUTH, CURLAUTH_BEARER), SET(XOAUTH2_BEARER, token), SET(PRIVATE, self);
        SET(WRITEFUNCTION, receive), SET(WRITEDATA, self), SET(CONNECTTIMEOUT_MS, (long)CONNECT_MS);
        SET(XFERINFOFUNCTION, on_progress), SET(XFERINFODATA, self), SET(NOPROGRESS, 0L);
        SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1), SET(TCP_KEEPALIVE, 1L), SET(PATH_AS_IS, 1L);
        _Static_assert(sizeof self->problem >= CURL_ERROR_SIZE, "libcurl writes that much");
        SET(ERRORBUFFER, self->problem);
        SET(CUSTOMREQUEST, self->method), SET(NOBODY, (long)!strcmp(self->method, "HEAD"));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
        /* Else a call that ends during the look-up of a name holds the loop until that returns.
         * The look-up's thread then ends by itself. */
        SET(QUICK_EXIT, 1L);
#endif
    }
    if (!has_failed && *ca_file)
        has_failed = !trust_only(self->curl, ca_file);
    if (!has_failed && self->file > 0) {
        SET(POST, 1L), SET(READFUNCTION, read_file), SET(READDATA, self);
        SET(SEEKFUNCTION, seek_file), SET(SEEKDATA, self);
    }
    if (!has_failed && (self->body || self->file > 0))
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)self->size), SET(POSTFIELDS, self->body);
    if (has_failed)
        (void)OUT_OF_MEMORY(&self->error);
    return self->error.status == MOTLEY_OK;
}

static void take_outcome(outgoing *self, CURLcode code) {
    long sent = 0;
    (void)curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &self->status);
    (void)curl_easy_getinfo(self->curl, CURLINFO_REQUEST_SIZE, &sent);
    self->was_sent = sent > 0 && code != CURLE_COULDNT_CONNECT;
    /* Other details would show a node's address to the users whose requests go there. */
    const bool is_of_tls =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    if (code != CURLE_OK && self->error.status == MOTLEY_OK)
        motley_error_set(&self->error, MOTLEY_DEVICE_LOST, "%s",
                         is_of_tls && *self->problem ? self->problem : curl_easy_strerror(code));
}

const char *outgoing_header(const outgoing *self, const char *name) {
    struct curl_header *found;
    return self->curl &&
                   curl_easy_header(self->curl, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK
               ? found->value
               : NULL;
}

motley_status outgoing_check(outgoing *self) {
    if (self->error.status != MOTLEY_OK || self->status == 200)
        return self->error.status;
    json_t *body = json_loads(self->answer.data ? self->answer.data : "", 0, NULL);
    const char *words = json_string_value(json_object_get(body, "error"));
    motley_error_set(&self->error, MOTLEY_FAILED, "%s (status %ld)",
                     words ? words : "it was refused", self->status);
    json_decref(body);
    return MOTLEY_FAILED;
}

void outgoing_free(outgoing *self) {
    curl_easy_cleanup(self->curl);
    curl_slist_free_all(self->headers);
    free(self->answer.data);
    self->curl = self->headers = NULL;
    self->answer = (text_buffer){0};
}

void outgoing_run(outgoing *self, const char *url, const char *token) {
    struct client *state = self->daemon->client;
    (void)pthread_mutex_lock(&state->lock);
    self->curl = state->idle_count ? state->idle[--state->idle_count] : NULL;
    (void)pthread_mutex_unlock(&state->lock);
    self->curl = self->curl ? self->curl : curl_easy_init();
    if (!set_up(self, url, token))
        return;
    take_outcome(self, curl_easy_perform(self->curl));
    curl_easy_reset(self->curl);
    (void)pthread_mutex_lock(&state->lock);
    if (state->idle_count < MAX_IDLE) {
        state->idle[state->idle_count++] = self->curl;
        self->curl = NULL;
    }
    (void)pthread_mutex_unlock(&state->lock);
}

/* Calls on the loop */

static void call_done(chore *ending) {
    ((outgoing *)ending)->done((outgoing *)ending);
}

static void detach(outgoing *self, CURLcode code) {
    take_outcome(self, code);
    (void)curl_multi_remove_handle(self->daemon->client->multi, self->curl);
    event_free(self->timer);
    if ((*self->place = self->next))
        self->next->place = self->place;
}

static void watch(outgoing *self) {
    const int64_t left_us = self->silence_us - (int64_t)(steady_ns() - self->heard_ns) / 1000;
    timer_set(self->timer, self->silence_us && (left_us < WATCH_US || !self->is_unwanted)
                               ? left_us + 1000
                               : WATCH_US);
}

static void on_watch(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    outgoing *self = context;
    if (!must_end(self)) {
        watch(self);
        return;
    }
    detach(self, CURLE_OK);
    self->done(self);
}

void outgoing_start(outgoing *self, const char *url, const char *token) {
    struct client *state = self->daemon->client;
    self->ending.done = call_done;
    self->curl = curl_easy_init();
    if (self->daemon->has_stopped)
        motley_error_set(&self->error, MOTLEY_CANCELLED, "the daemon is stopping");
    else if (set_up(self, url, token) &&
             (!(self->timer = event_new(self->daemon->base, -1, 0, on_watch, self)) ||
              curl_multi_add_handle(state->multi, self->curl) != CURLM_OK))
        (void)OUT_OF_MEMORY(&self->error);
    if (self->error.status != MOTLEY_OK) {
        if (self->timer)
            event_free(self->timer);
        chore_post(self->daemon, &self->ending);
        return;
    }
    if ((self->next = state->running))
        self->next->place = &self->next;
    self->place = &state->running;
    state->running = self;
    watch(self);
}

static void on_action(evutil_socket_t socket, short what, void *context) {
    struct client *state = context;
    int count;
    (void)curl_multi_socket_action(
        state->multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : socket,
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0), &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(state->multi, &count));) {
        outgoing *ended;
        (void)curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &ended);
        detach(ended, message->data.result);
        ended->done(ended);
    }
}

static int follow_socket(CURL *curl, curl_socket_t socket, int what, void *context, void *watcher) {
    struct client *state = context;
    (void)curl;
    if (watcher)
        event_free(watcher);
    const short kinds = (short)(EV_PERSIST | (what & CURL_POLL_IN ? EV_READ : 0) |
                                (what & CURL_POLL_OUT ? EV_WRITE : 0));
    watcher = what == CURL_POLL_REMOVE
                  ? NULL
                  : event_new(state->daemon->base, socket, kinds, on_action, state);
    if (watcher)
        (void)event_add(watcher, NULL);
    (void)curl_multi_assign(state->multi, socket, watcher);
    return 0;
}

static int follow_timer(CURLM *multi, long ms, void *context) {
    struct client *state = context;
    (void)multi;
    if (ms < 0)
        (void)event_del(state->timer);
    else
        timer_set(state->timer, ms * 1000);
    return 0;
}

/* The part */

static motley_status start(motleyd *daemon, motley_error *error) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "libcurl does not start");
    struct client *state = daemon->client = malloc(sizeof *state);
    if (!state)
        return OUT_OF_MEMORY(error);
    *state = (struct client){.daemon = daemon,
                             .multi = curl_multi_init(),
                             .timer = event_new(daemon->base, -1, 0, on_action, state),
                             .ca_file = strdup(setting_text(daemon->settings, "pool.ca_file", 0)),
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!state->multi || !state->timer || !state->ca_file)
        return OUT_OF_MEMORY(error);
    if (*state->ca_file && access(state->ca_file, R_OK) != 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "pool.ca_file: %s cannot be read", state->ca_file);
    (void)curl_multi_setopt(state->multi, CURLMOPT_SOCKETFUNCTION, follow_socket);
    (void)curl_multi_setopt(state->multi, CURLMOPT_SOCKETDATA, state);
    (void)curl_multi_setopt(state->multi, CURLMOPT_TIMERFUNCTION, follow_timer);
    (void)curl_multi_setopt(state->multi, CURLMOPT_TIMERDATA, state);
    (void)curl_multi_setopt(state->multi, CURLMOPT_MAXCONNECTS, 1024L);
    return MOTLEY_OK;
}

static void stop(motleyd *daemon) {
    for (outgoing *self; (self = daemon->client->running);) {
        motley_error_set(&self->error, MOTLEY_CANCELLED, "the daemon is stopping");
        detach(self, CURLE_OK);
        self->done(self);
    }
}

static void destroy(motleyd *daemon) {
    struct client *state = daemon->client;
    if (!state)
        return;
    while (state->idle_count)
        curl_easy_cleanup(state->idle[--state->idle_count]);
    (void)curl_multi_cleanup(state->multi);
    if (state->timer)
        event_free(state->timer);
    free(state->ca_file);
    free(state);
    curl_global_cleanup();
}

const motleyd_part client_part = {.start = start, .stop = stop, .destroy = destroy};
