/* The listening socket. */
#include "internal.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BACKLOG = 65535, /* the kernel lowers it to net.core.somaxconn */
    ACCEPTS_PER_TURN = 64,
    MAX_SURPLUS = 64
};

/* Clients wait in the backlog meanwhile. Watching a socket that cannot be served would spin. */
static void rest(http_server *server) {
    const struct timeval pause = {.tv_usec = 50000};
    event_del(server->acceptable);
    evtimer_add(server->accept_later, &pause);
}

static void on_rested(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    http_server *server = context;
    event_add(server->acceptable, NULL);
}

static void on_acceptable(evutil_socket_t listener, short what, void *context) {
    (void)what;
    http_server *server = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (server->connection_count >= most_connections(server) + MAX_SURPLUS) {
            rest(server);
            return;
        }
        int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                rest(server);
            return;
        }
        connection_open(server, socket);
    }
}

static motley_status resolve(const char *listen, struct addrinfo **out_found, motley_error *error) {
    const char *colon = strrchr(listen, ':');
    const char *port = colon ? colon + 1 : "";
    size_t digits = strspn(port, "0123456789");
    bool is_bracketed = colon && listen[0] == '[' && colon[-1] == ']';
    size_t length = colon ? (size_t)(colon - listen) - (is_bracketed ? 2 : 0) : 0;
    char host[256];
    if (!length || length >= sizeof host || !digits || digits > 5 || port[digits] ||
        strtol(port, NULL, 10) > UINT16_MAX || (!is_bracketed && memchr(listen, ':', length)))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "cannot listen on \"%s\": write HOST:PORT with a port up to 65535, "
                           "such as 127.0.0.1:8000 or [::1]:8000",
                           listen);
    (void)snprintf(host, sizeof host, "%.*s", (int)length, listen + is_bracketed);
    /* Some systems give ::1 first for it, where clients that use 127.0.0.1 would find nobody. */
    const struct addrinfo hints = {.ai_family = strcasecmp(host, "localhost") ? AF_UNSPEC : AF_INET,
                                   .ai_socktype = SOCK_STREAM,
                                   .ai_flags = AI_NUMERICSERV};
    int result = getaddrinfo(host, port, &hints, out_found);
    if (result)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "cannot listen on \"%s\": %s", listen,
                           gai_strerror(result));
    return MOTLEY_OK;
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(six) || (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == 127);
}

static bool bind_to(http_server *server, const struct addrinfo *address) {
    const int on = 1;
    server->listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Accepted sockets inherit TCP_NODELAY. */
    return server->listener >= 0 &&
           !setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
           !setsockopt(server->listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) &&
           !bind(server->listener, address->ai_addr, address->ai_addrlen) &&
           !listen(server->listener, BACKLOG);
}

static bool write_url(http_server *server, const char *listen) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV];
    if (getsockname(server->listener, (struct sockaddr *)&address, &size) ||
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV))
        return false;
    (void)snprintf(server->url, sizeof server->url, "%s://%.*s:%s", server->tls ? "https" : "http",
                   (int)(strrchr(listen, ':') - listen), listen, port);
    return true;
}

motley_status listener_open(http_server *server, const http_options *options, motley_error *error) {
    struct addrinfo *address = NULL;
    MOTLEY_TRY(resolve(options->listen, &address, error));
    server->is_loopback = is_loopback(address->ai_addr);
    motley_status status = MOTLEY_OK;
    if (!server->is_loopback && !server->tls && !options->allow_plain)
        status = MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "%s is not loopback, and plain HTTP would show tokens to the network; "
            "set daemon.tls_cert_file and daemon.tls_key_file, or daemon.allow_plain_http",
            options->listen);
    else if (!bind_to(server, address) || !write_url(server, options->listen))
        status = MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot listen on %s: %s", options->listen,
                             strerror(errno));
    freeaddrinfo(address);
    if (status != MOTLEY_OK)
        return status;
    server->acceptable =
        event_new(server->base, server->listener, EV_READ | EV_PERSIST, on_acceptable, server);
    server->accept_later = evtimer_new(server->base, on_rested, server);
    if (!server->acceptable || !server->accept_later || event_add(server->acceptable, NULL))
        return OUT_OF_MEMORY(error);
    return MOTLEY_OK;
}

void listener_close(http_server *server) {
    if (server->acceptable)
        event_free(server->acceptable);
    if (server->accept_later)
        event_free(server->accept_later);
    if (server->listener >= 0)
        close(server->listener);
}
