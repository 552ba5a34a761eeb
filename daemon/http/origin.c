/* Keeps other sites' web pages out. A browser names such a page in Origin or Sec-Fetch-Site, unless
 * the site has pointed its own name at our address, and then Host gives it away. */
#include "internal.h"

#include <arpa/inet.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HOST_SIZE = 256 };

/* The length without a port. */
static size_t name_length(const char *host) {
    return *host == '[' ? strcspn(host, "]") + (strchr(host, ']') != NULL) : strcspn(host, ":");
}

motley_status origin_list_hosts(const http_options *options, char **out_hosts,
                                motley_error *error) {
    char machine[HOST_SIZE] = "";
    (void)gethostname(machine, sizeof machine - 1);
    const char *own[] = {"localhost", options->listen, machine};
    const size_t own_count = COUNT_OF(own);
    char *to = *out_hosts = calloc(own_count + options->host_count + 1, HOST_SIZE);
    if (!to)
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; i < own_count + options->host_count; i++) {
        const char *host = i < own_count ? own[i] : options->hosts[i - own_count];
        size_t length = name_length(host);
        if (length && length < HOST_SIZE && !strchr(host, '/'))
            to = (char *)mempcpy(to, host, length) + 1;
        else if (i >= own_count)
            return MOTLEY_FAIL(error, MOTLEY_USAGE,
                               "daemon.hosts: \"%s\" is not a name such as pool.example.org", host);
    }
    return MOTLEY_OK;
}

static bool is_known_host(const http_request *request, const char *host) {
    char name[HOST_SIZE];
    size_t length = name_length(host);
    if (!length || length >= sizeof name)
        return false;
    length -= length > 1 && host[length - 1] == '.';
    *(char *)mempcpy(name, host, length) = '\0';
    /* No site can make an address its own. */
    struct in_addr address;
    if (*name == '[' || inet_pton(AF_INET, name, &address) == 1)
        return true;
    for (const char *each = request->server->hosts; *each; each += strlen(each) + 1)
        if (!strcasecmp(each, name))
            return true;
    struct bufferevent *tls = request->connection->tls;
    X509 *certificate = tls ? SSL_get_certificate(bufferevent_openssl_get_ssl(tls)) : NULL;
    return certificate && *name != '.' && X509_check_host(certificate, name, length, 0, NULL) == 1;
}

/* A plain server may stand behind a proxy that speaks TLS. */
static bool is_own_origin(const http_request *request, const char *origin, const char *host) {
    if (!strncmp(origin, "https://", 8))
        return !strcasecmp(origin + 8, host);
    return !request->connection->tls && !strncmp(origin, "http://", 7) &&
           !strcasecmp(origin + 7, host);
}

/* A link to a web page, which changes nothing by itself and is not shown to the site that links. */
static bool is_link_to_front_page(const http_request *request) {
    const char *destination = http_header(request, "Sec-Fetch-Dest");
    return destination && !strcmp(destination, "document") && !strcmp(request->method, "GET") &&
           (!strcmp(request->path, "/") || !strcmp(request->path, "/volunteer"));
}

bool origin_check(http_request *request) {
    const char *header = http_header(request, "Host");
    const char *host = request->authority ? request->authority : header;
    const char *origin = http_header(request, "Origin");
    const char *site = http_header(request, "Sec-Fetch-Site");
    if (!header && !request->is_old)
        http_fail(request, 400, "the header Host is missing");
    else if (host && !is_known_host(request, host))
        http_fail(request, 403,
                  "this server is not known as \"%.255s\"; if it should be, add the name to "
                  "daemon.hosts",
                  host);
    else if (origin && !is_own_origin(request, origin, host ? host : "/"))
        http_fail(request, 403, "a web page from another origin (%.255s) may not call this server",
                  origin);
    else if (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0 &&
             !is_link_to_front_page(request))
        http_fail(request, 403, "a web page from another origin may not call this server");
    else
        return true;
    return false;
}
