/* Requests to a whole daemon, which runs on a thread of this process and listens on loopback.
 *
 * An input is requests with a line "--" between them. Each is "METHOD PATH", headers, an empty line
 * and a body. $NAME in a head, or "$NAME" in a body, stands for the latest field of that name in
 * an answer. $token is sent unless there is an Authorization, and is $admin at first. $json is the
 * length of the JSON with which the body starts. */
#include "daemon/daemon.h"
#include "lib/files/files.h"
#include "lib/text/file.h"
#include "support.h"

#include <curl/curl.h>
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#define SEPARATOR "\n--\n"

enum { INPUTS_A_LIFE = 300, MOST_REQUESTS = 16, LONG_POLL_MS = 30 };

static struct {
    pthread_t thread;
    int port_holder;
    struct sockaddr_in address;
    text_buffer token;
    int inputs_left; /* 0 while there is no daemon */
} served;

/* These stand in for libcurl's, the daemon's way out. So no input can make it call an address. */
CURLcode curl_easy_perform(CURL *curl) {
    (void)curl;
    return CURLE_COULDNT_CONNECT;
}

CURLMcode curl_multi_add_handle(CURLM *multi_handle, CURL *curl_handle) {
    (void)multi_handle, (void)curl_handle;
    return CURLM_OUT_OF_MEMORY;
}

/* One exchange */

static int call(void) {
    const int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* A reset, since a port that is closed in order stays taken for a minute. */
    (void)setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    if (connect(client, (struct sockaddr *)&served.address, sizeof served.address) == 0 ||
        errno == EINTR)
        return client;
    (void)close(client);
    return -1;
}

/* Returns the status, or 0 if a request that asked to wait still does. */
static int exchange(const text_buffer *request, text_buffer *answer) {
    expect(request->data, "there is memory for a request");
    const int patience_ms = memmem(request->data, request->size, "wait", 4) ? LONG_POLL_MS : -1;
    struct pollfd client = {.fd = call(), .events = POLLIN};
    expect(client.fd >= 0, "the daemon listens");
    ssize_t size = 0;
    for (size_t done = 0; done < request->size && (size >= 0 || errno == EINTR);) {
        size = send(client.fd, request->data + done, request->size - done, MSG_NOSIGNAL);
        done += size > 0 ? (size_t)size : 0;
    }
    text_clear(answer);
    int ready;
    while ((ready = poll(&client, 1, patience_ms))) {
        char bytes[1 << 14];
        if (ready > 0 && (size = recv(client.fd, bytes, sizeof bytes, 0)) <= 0)
            break;
        text_add(answer, bytes, ready > 0 ? (size_t)size : 0);
    }
    (void)close(client.fd);
    if (!ready)
        return 0;
    expect(strncmp(answer->data, "HTTP/1.1 ", strlen("HTTP/1.1 ")) == 0, "a request is answered");
    return (int)strtol(answer->data + strlen("HTTP/1.1 "), NULL, 10);
}

static void remember(json_t *value, json_t *fields) {
    const char *key;
    json_t *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        remember(json_array_get(value, i), fields);
    json_object_foreach (value, key, member)
        remember(member, fields);
    (void)json_object_update(fields, value);
}

static void add_json(text_buffer *to, const json_t *value) {
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    text_add_string(to, text);
    free(text);
}

static void fill_in(text_buffer *to, const char *at, const char *end, const json_t *fields,
                    bool is_head) {
    for (text_add(to, "", 0); at < end; at++) {
        const char *name = at + 1 + !is_head, *past = name;
        const bool is_marked = name < end && name[-1] == '$' && (is_head || *at == '"');
        while (is_marked && past < end && *past >= 'a' && *past <= 'z')
            past++;
        const json_t *value = is_marked && (is_head || (past < end && *past == '"'))
                                  ? json_object_getn(fields, name, (size_t)(past - name))
                                  : NULL;
        if (is_head && json_is_string(value))
            text_add_string(to, json_string_value(value));
        else if (value)
            add_json(to, value);
        else
            text_add(to, at, 1);
        at = value ? past - is_head : at;
    }
}

/* The framing is always right, since the target `http` tries the wrong kinds. */
static void frame(const char *at, const char *end, json_t *fields, text_buffer *request) {
    const char *gap = memmem(at, (size_t)(end - at), "\n\n", 2);
    text_buffer head = {0}, body = {0};
    json_error_t parsed;
    fill_in(&body, gap ? gap + 2 : end, end, fields, false);
    json_decref(json_loadb(body.data, body.size, JSON_DISABLE_EOF_CHECK, &parsed));
    (void)json_object_set_new(fields, "json", json_integer(parsed.position));
    fill_in(&head, at, gap ? gap : end, fields, true);
    char *rest = head.data, length[64];
    const bool has_token = strstr(head.data, "\nAuthorization:");
    text_add_string(request, strsep(&rest, "\r\n"));
    text_add_string(request, " HTTP/1.1\r\nHost: localhost\r\n");
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        text_add_string(request, line);
        text_add_string(request, *line ? "\r\n" : "");
    }
    static const char bearer[] = "Authorization: Bearer $token\r\n";
    if (!has_token)
        fill_in(request, bearer, bearer + strlen(bearer), fields, true);
    /* After the input's headers, the first of which could continue the line before it. */
    text_add_string(request, "Connection: close\r\n");
    (void)snprintf(length, sizeof length, "Content-Length: %zu\r\n\r\n", body.size);
    text_add_string(request, length);
    text_add(request, body.data, body.size);
    free(head.data);
    free(body.data);
}

static int ask(const char *at, const char *end, json_t *fields, motley_error *error) {
    text_buffer request = {0}, answer = {0};
    frame(at, end, fields, &request);
    const int status = exchange(&request, &answer);
    const char *text = status ? strstr(answer.data, "\r\n\r\n") : NULL;
    json_t *body = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    if (getenv("FUZZ_SHOW") || status == 500)
        (void)fprintf(stderr, "%.*s: %d %.300s\n", (int)strcspn(request.data, "\r"), request.data,
                      status, text ? text + 4 : "");
    expect(status != 500, "no request makes the daemon fail");
    expect(status < 400 || !text[4] || json_object_get(body, "error"), "a refusal says why");
    if (status >= 400)
        motley_error_set(error, MOTLEY_INVALID, "%d %s", status, text + 4);
    remember(body, fields);
    json_decref(body);
    free(request.data);
    free(answer.data);
    return status;
}

static json_t *first_fields(void) {
    return json_pack("{s:s,s:s}", "admin", served.token.data, "token", served.token.data);
}

/* The daemon's life */

/* It lacks the kinds of job that run programs. FUZZ_MODELS names the models that it serves. */
static void *serve(void *unused) {
    char listen[64], models[PATH_MAX];
    (void)snprintf(listen, sizeof listen, "daemon.listen=127.0.0.1:%d",
                   ntohs(served.address.sin_port));
    (void)snprintf(models, sizeof models, "serving.models=%s",
                   getenv("FUZZ_MODELS") ? getenv("FUZZ_MODELS") : "");
    const char *settings[] = {listen,
                              models,
                              "daemon.data_dir=data",
                              "daemon.name=own",
                              "daemon.log_level=error",
                              "daemon.drain_timeout=0s",
                              "market=spot",
                              "threads=1",
                              "costs_file=",
                              "plugin_dirs=",
                              "serving.poll=0s",
                              "serving.max_run_memory=8MiB",
                              "serving.max_run_time=1s",
                              "language.max_context=48",
                              "plugins.onednn.enabled=false",
                              "plugins.mpi.enabled=false",
                              "plugins.container.enabled=false",
                              "plugins.function.enabled=false",
                              "plugins.script.enabled=false",
                              "plugins.wasm.enabled=false"};
    const motley_runtime_options options = MOTLEY_INIT(motley_runtime_options, .settings = settings,
                                                       .setting_count = COUNT_OF(settings));
    motley_error error = MOTLEY_ERROR_INIT;
    const motley_status status = daemon_run(&options, NULL, &error);
    expect(status == MOTLEY_OK, error.message);
    return unused;
}

static void begin_life(void) {
    /* A socket that does not listen keeps the port ours until the daemon binds it too. */
    served.port_holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    served.address = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *address = (struct sockaddr *)&served.address;
    expect(bind(served.port_holder, address, sizeof served.address) == 0 &&
               setsockopt(served.port_holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ==
                   0 &&
               getsockname(served.port_holder, address, &(socklen_t){sizeof served.address}) == 0,
           "there is a free port");
    /* libFuzzer's signals are for this thread. */
    sigset_t ours, before;
    (void)sigemptyset(&ours), (void)sigaddset(&ours, SIGALRM), (void)sigaddset(&ours, SIGUSR1);
    (void)pthread_sigmask(SIG_BLOCK, &ours, &before);
    expect(pthread_create(&served.thread, NULL, serve, NULL) == 0, "a thread starts");
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    int client;
    while ((client = call()) < 0)
        (void)usleep(2000);
    (void)close(client);
    text_buffer request = {0}, answer = {0};
    text_add_string(&request, "GET /v2/health/live HTTP/1.0\r\n\r\n");
    expect(exchange(&request, &answer) == 200 &&
               text_read_file("data/admin.token", &served.token, NULL) == MOTLEY_OK,
           "the daemon starts");
    served.token.data[strcspn(served.token.data, "\n")] = '\0';
    served.inputs_left = INPUTS_A_LIFE;
    free(request.data);
    free(answer.data);
}

void requests_end(void) {
    if (!served.token.data)
        return;
    static const char audit[] = "GET /v1/market/audit";
    json_t *fields = first_fields();
    motley_error error = MOTLEY_ERROR_INIT;
    const bool is_revoked = ask(audit, audit + strlen(audit), fields, &error) == 401;
    expect(is_revoked || json_is_true(json_object_get(fields, "balanced")), "the ledger balances");
    json_decref(fields);
    (void)pthread_kill(served.thread, SIGTERM); /* NOLINT: the daemon reads it from a descriptor */
    (void)pthread_join(served.thread, NULL);
    (void)close(served.port_holder);
    (void)remove_tree("data");
    free(served.token.data);
    memset(&served, 0, sizeof served);
#ifdef __SANITIZE_ADDRESS__
    expect(!__lsan_do_recoverable_leak_check(), "the daemon frees what it took");
#endif
}

/* The verdict is that of the last request. */
motley_status read_requests(const uint8_t *bytes, size_t size, motley_error *error) {
    if (!served.inputs_left)
        begin_life();
    json_t *fields = first_fields();
    const char *at = (const char *)bytes, *const end = at + size;
    int status = 0;
    for (int i = 0; i < MOST_REQUESTS && at < end; i++) {
        const char *next = memmem(at, (size_t)(end - at), SEPARATOR, strlen(SEPARATOR));
        status = ask(at, next ? next : end, fields, error);
        at = next ? next + strlen(SEPARATOR) : end;
    }
    json_decref(fields);
    if (!--served.inputs_left)
        requests_end();
    return status >= 400 ? MOTLEY_INVALID : MOTLEY_OK;
}
