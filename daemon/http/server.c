#include "internal.h"

#include <signal.h>
#include <stdlib.h>

static motley_status configure(http_server *server, const http_options *options,
                               motley_error *error) {
    SSL_CTX *tls = NULL;
    char *hosts = NULL;
    MOTLEY_TRY(tls_load(options, &tls, error));
    motley_status status = origin_list_hosts(options, &hosts, error);
    if (status == MOTLEY_OK && server->acceptable && !tls != !server->tls)
        status = MOTLEY_FAIL(error, MOTLEY_USAGE, "turning TLS on or off needs a restart");
    if (status != MOTLEY_OK) {
        SSL_CTX_free(tls);
        free(hosts);
        return status;
    }
    SSL_CTX_free(server->tls); /* each connection holds a reference of its own */
    free(server->hosts);
    server->tls = tls;
    server->hosts = hosts;
    server->options.limits = options->limits;
    /* The parser's own limit is one for the process. It bounds trailers and chunk extensions. */
    uint64_t most = options->limits.max_headers + READ_SIZE;
    http_parser_set_max_header_size(most < INT32_MAX ? (uint32_t)most : INT32_MAX);
    return MOTLEY_OK;
}

motley_status http_server_create(struct event_base *base, const http_options *options,
                                 http_server **out_server, motley_error *error) {
    http_server *server = calloc(1, sizeof *server);
    if (!server)
        return OUT_OF_MEMORY(error);
    server->base = base;
    server->listener = -1;
    server->options = (http_options){.admit = options->admit,
                                     .divert = options->divert,
                                     .answered = options->answered,
                                     .context = options->context};
    server->json = evbuffer_new();
    motley_status status = server->json ? configure(server, options, error) : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK)
        status = listener_open(server, options, error);
    if (status != MOTLEY_OK) {
        http_server_destroy(server);
        return status;
    }
    (void)signal(SIGPIPE, SIG_IGN); /* neither libevent nor OpenSSL sends with MSG_NOSIGNAL */
    *out_server = server;
    return MOTLEY_OK;
}

motley_status http_server_reload(http_server *server, const http_options *options,
                                 motley_error *error) {
    return configure(server, options, error);
}

const char *http_server_url(const http_server *server) {
    return server->url;
}

bool http_server_is_loopback(const http_server *server) {
    return server->is_loopback;
}

uint64_t http_server_connections(const http_server *server) {
    return server->connection_count;
}

bool http_server_drain(http_server *server) {
    server->is_draining = true;
    for (connection *each = LIST_FIRST(&server->connections); each; each = LIST_NEXT(each, link))
        if (each->phase == PHASE_ANSWER)
            return false;
    return server->request_count == 0;
}

void server_release(http_server *server) {
    if (!server->is_destroyed || server->request_count)
        return;
    SSL_CTX_free(server->tls);
    if (server->json)
        evbuffer_free(server->json);
    free(server->hosts);
    free(server->routes);
    free(server);
}

void http_server_destroy(http_server *server) {
    if (!server)
        return;
    listener_close(server);
    for (connection *next, *each = LIST_FIRST(&server->connections); each; each = next) {
        next = LIST_NEXT(each, link);
        connection_free(each);
    }
    server->is_destroyed = true;
    server->options.answered = NULL;
    server_release(server);
}

void http_server_allow_extra(http_server *server, uint64_t connections) {
    server->extra_connections = connections;
}
