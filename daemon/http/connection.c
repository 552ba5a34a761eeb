/* A connection's socket, its turns on the loop and its deadlines. The socket stays watched while a
 * request is handled, so a short exchange costs one read and one write and nothing else. */
#include "internal.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    TLS_HANDSHAKE = 0x16,
    TLS_RECORD_SIZE = 16 << 10,
    SHORT_ANSWER = 1 << 10,
    MAX_TRANSFER = 1 << 20
};

#define LINGER_QUIET_NS (2 * NS_PER_SECOND)
#define LINGER_MOST_NS (30 * NS_PER_SECOND)

/* The timer is only ever brought forward. One that fires early is set again, which spares the
 * loop's heap two changes for each request. */
static void set_timer(connection *client, uint64_t when_ns, uint64_t now_ns) {
    if (client->timer_ns && client->timer_ns <= when_ns)
        return;
    uint64_t us = when_ns > now_ns ? (when_ns - now_ns) / 1000 + 1 : 0;
    const struct timeval wait = {(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
    client->timer_ns = when_ns;
    evtimer_add(client->timer, &wait);
}

static void set_deadline(connection *client, uint64_t now_ns) {
    const http_limits *limits = &client->server->options.limits;
    uint64_t span = limits->stall_timeout_ns;
    if (client->phase == PHASE_HEAD || client->is_new)
        span = limits->header_timeout_ns;
    else if (client->phase == PHASE_IDLE)
        span = limits->idle_timeout_ns;
    else if (client->phase == PHASE_LINGER)
        span = LINGER_QUIET_NS;
    client->moved = 0;
    client->deadline_ns = span && span < UINT64_MAX - now_ns ? now_ns + span : 0;
    if (client->deadline_ns)
        set_timer(client, client->deadline_ns, now_ns);
}

void connection_enter(connection *client, connection_phase phase) {
    if (client->phase == PHASE_CLOSED)
        return;
    client->phase = phase;
    client->deadline_ns = client->in_flight = 0;
    if (phase == PHASE_CLOSED) {
        connection_wake(client);
    } else if (phase != PHASE_HANDLED) {
        client->since_ns = steady_ns();
        set_deadline(client, client->since_ns);
    }
}

void connection_wake(connection *client) {
    client->wants_turn = true;
    if (!client->is_running)
        set_timer(client, 1, 1);
}

/* Writing */

static size_t unsent(const connection *client) {
    return evbuffer_get_length(client->output) +
           (client->tls ? evbuffer_get_length(bufferevent_get_output(client->tls)) : 0);
}

static bool write_tls(connection *client) {
    /* A piece at a time, so that progress shows, and each in one run of memory, since OpenSSL
     * makes a record of every run. */
    size_t size = evbuffer_get_length(client->output);
    if (!size || unsent(client) > size)
        return true;
    if (size <= TLS_RECORD_SIZE)
        evbuffer_pullup(client->output, -1);
    int moved =
        evbuffer_remove_buffer(client->output, bufferevent_get_output(client->tls), READ_SIZE);
    client->moved += moved > 0 ? (uint64_t)moved : 0;
    return moved > 0;
}

/* For a short answer, send is quicker than libevent's writev, which goes by way of the file. */
static ssize_t write_some(connection *client) {
    const size_t size = evbuffer_get_length(client->output);
    const void *whole = size <= SHORT_ANSWER ? evbuffer_pullup(client->output, -1) : NULL;
    if (!whole)
        return evbuffer_write_atmost(client->output, client->socket, MAX_TRANSFER);
    const ssize_t written = send(client->socket, whole, size, MSG_NOSIGNAL);
    if (written > 0)
        evbuffer_drain(client->output, (size_t)written);
    return written;
}

static bool write_plain(connection *client) {
    if (evbuffer_get_length(client->output)) {
        ssize_t written = write_some(client);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        client->moved += written > 0 ? (uint64_t)written : 0;
    }
    bool has_more = evbuffer_get_length(client->output) > 0;
    if (has_more == client->is_writing)
        return true;
    client->is_writing = has_more;
    return (has_more ? event_add(client->writable, NULL) : event_del(client->writable)) == 0;
}

static void finish_answer(connection *client) {
    if (!client->must_close) {
        connection_enter(client, client->is_mid_message ? PHASE_SKIP : PHASE_IDLE);
    } else {
        tls_end(client);
        shutdown(client->socket, SHUT_WR);
        connection_enter(client, PHASE_LINGER);
    }
    if (!client->is_running && (client->has_ended || evbuffer_get_length(client->input)))
        connection_wake(client);
}

void connection_send(connection *client) {
    if (client->phase == PHASE_CLOSED)
        return;
    bool wants_piece =
        source_is_open(&client->source) && (client->source.packer || unsent(client) < READ_SIZE);
    /* Until the packer is done, the head in the output lacks its end. */
    if ((wants_piece && !source_next(client)) ||
        (!client->source.packer && !(client->tls ? write_tls(client) : write_plain(client))))
        connection_enter(client, PHASE_CLOSED);
    else if (client->source.packer || (source_is_open(&client->source) && !unsent(client)))
        connection_wake(client);
    else if (client->phase == PHASE_ANSWER && !unsent(client))
        finish_answer(client);
}

/* Reading */

static bool is_parsing(const connection *client) {
    return client->phase <= PHASE_SKIP;
}

/* Returns how many of the bytes it is done with. */
static size_t consume(connection *client, const char *bytes, size_t size) {
    size_t used = 0;
    while (used < size && is_parsing(client) && client->work < TURN_SIZE)
        used += parse_step(client, bytes + used, size - used);
    if (client->phase != PHASE_LINGER)
        return used;
    client->moved += size - used;
    return size;
}

static void consume_input(connection *client) {
    size_t size, used;
    do {
        struct evbuffer_iovec run;
        if (!evbuffer_get_length(client->input) ||
            evbuffer_peek(client->input, -1, NULL, &run, 1) < 1)
            return;
        size = run.iov_len;
        used = consume(client, run.iov_base, size);
        evbuffer_drain(client->input, used);
    } while (used == size);
}

static void watch_input(connection *client) {
    bool wants = !client->has_ended && evbuffer_get_length(client->input) < READ_SIZE;
    if (wants == client->is_reading)
        return;
    client->is_reading = wants;
    int failed = client->tls
                     ? (wants ? bufferevent_enable : bufferevent_disable)(client->tls, EV_READ)
                 : wants ? event_add(client->readable, NULL)
                         : event_del(client->readable);
    if (failed)
        client->phase = PHASE_CLOSED;
}

static void meet_end(connection *client) {
    if (client->phase == PHASE_HEAD || client->phase == PHASE_BODY)
        parse_refuse(client, 400, "the connection ended in the middle of the request's %s",
                     client->phase == PHASE_HEAD ? "headers" : "body");
    if (client->phase == PHASE_IDLE || client->phase == PHASE_SKIP)
        tls_end(client);
    if (is_parsing(client) || client->phase == PHASE_LINGER)
        client->phase = PHASE_CLOSED;
}

void connection_run(connection *client, const char *bytes, size_t size) {
    client->is_running = true;
    client->wants_turn = false;
    client->work = 0;
    if (client->phase == PHASE_ANSWER || evbuffer_get_length(client->output))
        connection_send(client);
    if (client->request && client->phase == PHASE_BODY && !client->request->body.is_started)
        body_start(client->request);
    size_t used = evbuffer_get_length(client->input) ? 0 : consume(client, bytes, size);
    if (used < size && evbuffer_add(client->input, bytes + used, size - used))
        client->phase = PHASE_CLOSED;
    consume_input(client);
    if (!evbuffer_get_length(client->input) && client->has_ended)
        meet_end(client);
    else if (evbuffer_get_length(client->input) && is_parsing(client))
        client->wants_turn = true;
    watch_input(client);
    client->is_running = false;
    if (client->phase == PHASE_CLOSED)
        connection_free(client);
    else if (client->wants_turn)
        connection_wake(client);
}

/* A client that speaks plain HTTP to a TLS port stays plain, so that it can be told. */
static bool becomes_tls(connection *client) {
    unsigned char first = 0;
    ssize_t size = recv(client->socket, &first, 1, MSG_PEEK);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (size != 1 || first != TLS_HANDSHAKE)
        return false;
    event_del(client->readable);
    if (!tls_begin(client))
        connection_free(client);
    return true;
}

static void on_readable(evutil_socket_t socket, short what, void *context) {
    (void)what;
    connection *client = context;
    if (client->is_new && client->server->tls && becomes_tls(client))
        return;
    char *into = client->server->input;
    uint64_t room = READ_SIZE;
    /* A body of known size goes straight to where the handler will find it. */
    const request_body *body = client->phase == PHASE_BODY ? &client->request->body : NULL;
    if (body && !body->coding && !client->request->is_chunked && body->capacity > body->size &&
        !evbuffer_get_length(client->input)) {
        into = body->bytes + body->size;
        room = body->capacity - body->size;
    }
    ssize_t size = recv(socket, into, room < MAX_TRANSFER ? room : MAX_TRANSFER, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size < 0)
        client->phase = PHASE_CLOSED;
    client->has_ended = size == 0;
    connection_run(client, into, size > 0 ? (size_t)size : 0);
}

static void on_writable(evutil_socket_t socket, short what, void *context) {
    (void)socket, (void)what;
    connection_run(context, NULL, 0);
}

/* Deadlines */

/* A socket may take megabytes at once and then nothing for long, while its client reads steadily.
 * So what counts is what has left it. */
static void count_delivered(connection *client) {
    int in_socket = 0;
    (void)ioctl(client->socket, SIOCOUTQ, &in_socket);
    uint64_t offered = client->moved + client->in_flight;
    client->in_flight = (uint64_t)in_socket + unsent(client) - evbuffer_get_length(client->output);
    client->moved = offered > client->in_flight ? offered - client->in_flight : 0;
}

static bool is_moving(const connection *client, uint64_t now_ns) {
    const http_limits *limits = &client->server->options.limits;
    if (client->phase == PHASE_LINGER)
        return client->moved && now_ns - client->since_ns < LINGER_MOST_NS;
    double least = (double)limits->min_rate * (double)limits->stall_timeout_ns / 1e9;
    return client->phase > PHASE_HEAD && client->moved && (double)client->moved >= least;
}

static void meet_deadline(connection *client, uint64_t now_ns) {
    const http_limits *limits = &client->server->options.limits;
    if (client->phase == PHASE_ANSWER)
        count_delivered(client);
    if (client->phase == PHASE_IDLE)
        tls_end(client);
    if (is_moving(client, now_ns))
        set_deadline(client, now_ns);
    else if (client->phase == PHASE_HEAD)
        parse_refuse(client, 408, "the headers took longer than %g s (http.header_timeout)",
                     (double)limits->header_timeout_ns / 1e9);
    else if (client->phase == PHASE_BODY)
        parse_refuse(client, 408,
                     "the body came slower than %" PRIu64 " bytes a second (http.min_rate) for "
                     "%g s (http.stall_timeout), after %" PRIu64 " bytes",
                     limits->min_rate, (double)limits->stall_timeout_ns / 1e9,
                     client->request->body.wire_size);
    else
        client->phase = PHASE_CLOSED;
}

static void on_timer(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    connection *client = context;
    uint64_t now_ns = steady_ns();
    client->timer_ns = 0;
    if (client->deadline_ns && client->deadline_ns <= now_ns)
        meet_deadline(client, now_ns);
    else if (client->deadline_ns)
        set_timer(client, client->deadline_ns, now_ns);
    connection_run(client, NULL, 0);
}

/* Its life */

void connection_open(http_server *server, int socket) {
    connection *client = calloc(1, sizeof *client);
    if (!client) {
        close(socket);
        return;
    }
    client->server = server;
    client->socket = socket;
    client->source.file = -1;
    client->owed = "";
    client->is_new = client->is_reading = true;
    client->is_surplus = server->connection_count >= most_connections(server);
    LIST_INSERT_HEAD(&server->connections, client, link);
    server->connection_count++;
    http_parser_init(&client->parser, HTTP_REQUEST);
    client->parser.data = client;
    client->readable = event_new(server->base, socket, EV_READ | EV_PERSIST, on_readable, client);
    client->writable = event_new(server->base, socket, EV_WRITE | EV_PERSIST, on_writable, client);
    client->timer = evtimer_new(server->base, on_timer, client);
    client->input = evbuffer_new();
    client->output = evbuffer_new();
    if (client->readable && client->writable && client->timer && client->input && client->output &&
        event_add(client->readable, NULL) == 0)
        connection_enter(client, PHASE_IDLE);
    else
        connection_free(client);
}

static void leave_request(http_request *request) {
    request->connection = NULL;
    const http_receiver receiver = request->receiver;
    request->receiver.end = NULL;
    if (receiver.end)
        receiver.end(receiver.context, 400, "the connection ended in the middle of the body");
    else if (!request->is_handled)
        request_free(request);
}

void connection_free(connection *client) {
    LIST_REMOVE(client, link);
    client->server->connection_count--;
    if (client->phase == PHASE_IDLE)
        tls_end(client);
    if (client->request)
        leave_request(client->request);
    source_close(&client->source);
    struct event *events[] = {client->readable, client->writable, client->timer};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    if (client->input)
        evbuffer_free(client->input);
    if (client->output)
        evbuffer_free(client->output);
    if (client->tls) {
        /* libevent frees it later, but whoever lent bytes to the answer wants them back now. */
        struct evbuffer *queued = bufferevent_get_output(client->tls);
        evbuffer_drain(queued, evbuffer_get_length(queued));
        bufferevent_free(client->tls);
    } else {
        close(client->socket);
    }
    free(client);
}
