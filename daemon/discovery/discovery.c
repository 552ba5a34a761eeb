#include "discovery.h"

#include "daemon/fields.h"
#include "daemon/log.h"
#include "daemon/node/node.h"
#include "hello.h"
#include "lib/text/file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sodium.h>
#include <unistd.h>

enum {
    HELLO_US = 2000000,
    MAX_PEERS = 4096,
    MAX_LISTED = 256,
    LEAST_KEY = 16,
    PACKETS_A_TURN = 256
};
#define FORGET_NS UINT64_C(6000000000)
#define MOST_SKEW_US INT64_C(60000000)

/* One that is forgotten keeps its place while its hellos could still be replayed. */
typedef struct peer {
    hello last;
    struct sockaddr_in source;
    uint64_t heard_ns;
    bool is_present;
} peer;

struct discovery {
    motleyd *daemon;
    uint8_t key[HELLO_KEY_SIZE];
    int socket;
    uint16_t port;
    struct event *on_packet, *on_tick;
    struct sockaddr_in listed[MAX_LISTED];
    size_t listed_count;
    peer *peers;
    size_t peer_count;
    bool has_warned;
};

/* Saying hello */

/* A daemon that listens on all addresses tells each network the one that it has there. */
static void find_url(const struct discovery *self, const struct sockaddr_in *to, hello *said) {
    const motleyd *daemon = self->daemon;
    const char *address = json_string_value(json_object_get(daemon->node->description, "address"));
    const char *url = http_server_url(daemon->http);
    (void)snprintf(said->url, sizeof said->url, "%s", address ? address : "");
    if (*setting_text(daemon->settings, "pool.address", 0) ||
        strncmp(url, "http://0.0.0.0:", strlen("http://0.0.0.0:")) != 0)
        return;
    struct sockaddr_in own = {0};
    char text[INET_ADDRSTRLEN];
    const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (setsockopt(probe, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)) == 0 &&
        connect(probe, (const struct sockaddr *)to, sizeof *to) == 0 &&
        getsockname(probe, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
        inet_ntop(AF_INET, &own.sin_addr, text, sizeof text))
        (void)snprintf(said->url, sizeof said->url, "http://%s%s", text, strrchr(url, ':'));
    (void)close(probe);
}

static void say_hello(const struct discovery *self, const struct sockaddr_in *to) {
    const motleyd *daemon = self->daemon;
    hello said = {.coordinates = daemon->store != NULL, .time_us = wall_us()};
    uint8_t packet[MAX_HELLO];
    memcpy(said.instance, daemon->instance, sizeof said.instance);
    memcpy(said.name, daemon->node->name, sizeof said.name);
    find_url(self, to, &said);
    const size_t size = hello_write(&said, self->key, packet);
    if (size)
        (void)sendto(self->socket, packet, size, 0, (const struct sockaddr *)to, sizeof *to);
}

static void broadcast(const struct discovery *self) {
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET || !each->ifa_netmask ||
            (each->ifa_flags & (IFF_UP | IFF_BROADCAST)) != (IFF_UP | IFF_BROADCAST))
            continue;
        struct sockaddr_in to = *(const struct sockaddr_in *)each->ifa_addr;
        to.sin_addr.s_addr |= ~((const struct sockaddr_in *)each->ifa_netmask)->sin_addr.s_addr;
        to.sin_port = htons(self->port);
        say_hello(self, &to);
    }
    freeifaddrs(interfaces);
}

/* A coordinator also greets those who greet it, so only its workers need a list. */
static void on_tick(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct discovery *self = context;
    if (setting_int(self->daemon->settings, "discovery.broadcast"))
        broadcast(self);
    for (size_t i = 0; i < self->listed_count; i++)
        say_hello(self, &self->listed[i]);
    for (size_t i = self->peer_count; i-- > 0;) {
        peer *each = &self->peers[i];
        const uint64_t silent_ns = steady_ns() - each->heard_ns;
        if (each->is_present && silent_ns >= FORGET_NS)
            log_event(LOG_INFO, "a peer is forgotten", "{s:s}", "name", each->last.name);
        each->is_present = silent_ns < FORGET_NS;
        if (each->is_present && self->daemon->store)
            say_hello(self, &each->source);
        if (silent_ns > 2000 * (uint64_t)MOST_SKEW_US)
            *each = self->peers[--self->peer_count];
    }
}

/* Hearing */

static peer *peer_of(struct discovery *self, const hello *heard) {
    for (size_t i = 0; i < self->peer_count; i++)
        if (strcmp(self->peers[i].last.instance, heard->instance) == 0)
            return &self->peers[i];
    peer *grown = self->peer_count < MAX_PEERS
                      ? reallocarray(self->peers, self->peer_count + 1, sizeof *grown)
                      : NULL;
    if (!grown)
        return NULL;
    self->peers = grown;
    return memset(&grown[self->peer_count++], 0, sizeof *grown);
}

static void hear(struct discovery *self, const hello *heard, const struct sockaddr_in *source) {
    if (llabs(heard->time_us - wall_us()) > MOST_SKEW_US) {
        if (!self->has_warned)
            log_event(LOG_WARNING, "a hello is ignored, as the clocks differ by over a minute",
                      "{s:s}", "name", heard->name);
        self->has_warned = true;
        return;
    }
    peer *known = peer_of(self, heard);
    if (!known || heard->time_us <= known->last.time_us)
        return;
    const bool is_new = !known->is_present;
    *known = (peer){*heard, *source, steady_ns(), true};
    if (is_new)
        log_event(LOG_INFO, "a peer is found", "{s:s,s:s}", "name", heard->name, "url", heard->url);
    if (is_new && self->daemon->store)
        say_hello(self, source);
}

static void on_packet(evutil_socket_t socket, short what, void *context) {
    (void)what;
    struct discovery *self = context;
    for (int i = 0; i < PACKETS_A_TURN; i++) {
        uint8_t packet[MAX_HELLO];
        struct sockaddr_in source;
        hello heard;
        const ssize_t size = recvfrom(socket, packet, sizeof packet, 0, (struct sockaddr *)&source,
                                      &(socklen_t){sizeof source});
        if (size < 0)
            return;
        if (hello_read(packet, (size_t)size, self->key, &heard) &&
            strcmp(heard.instance, self->daemon->instance) != 0)
            hear(self, &heard, &source);
    }
}

static bool is_present(const peer *each) {
    return steady_ns() - each->heard_ns < FORGET_NS;
}

void discovery_add_coordinators(const motleyd *daemon, json_t *urls) {
    const struct discovery *self = daemon->discovery;
    for (const peer *each = self->peers; each && each < self->peers + self->peer_count; each++)
        if (is_present(each) && each->last.coordinates && *each->last.url)
            (void)json_array_append_new(urls, json_string(each->last.url));
}

json_t *discovery_describe(const motleyd *daemon) {
    const struct discovery *self = daemon->discovery;
    json_t *list = self ? json_array() : json_null();
    for (size_t i = 0; self && i < self->peer_count; i++) {
        const hello *said = &self->peers[i].last;
        if (is_present(&self->peers[i]))
            (void)json_array_append_new(list,
                                        json_pack("{s:s,s:s,s:s?}", "name", said->name, "role",
                                                  said->coordinates ? "coordinator" : "worker",
                                                  "url", *said->url ? said->url : NULL));
    }
    return list;
}

/* The part */

/* Blanks at its end do not count, as editors differ in those. */
static motley_status read_key(struct discovery *self, motley_error *error) {
    const char *path = setting_text(self->daemon->settings, "discovery.key_file", 0);
    if (!*path)
        return MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "discovery needs discovery.key_file; `openssl rand -hex 32` makes a key");
    text_buffer text = {0};
    motley_status status = text_read_file(path, &text, error);
    while (text.size && strchr(" \t\r\n", text.data[text.size - 1]))
        text.size--;
    if (status == MOTLEY_OK && text.size < LEAST_KEY)
        status =
            MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: a key has at least %d bytes", path, LEAST_KEY);
    if (status == MOTLEY_OK)
        (void)crypto_generichash(self->key, sizeof self->key, (const uint8_t *)text.data, text.size,
                                 NULL, 0);
    free(text.data);
    return status ? error->status = MOTLEY_USAGE : status;
}

static motley_status resolve(const char *key, const char *text, uint16_t port,
                             struct sockaddr_in *out_address, motley_error *error) {
    char host[NODE_NAME_SIZE];
    const char *colon = strchrnul(text, ':');
    int64_t number = port;
    struct addrinfo *found;
    (void)snprintf(host, sizeof host, "%.*s", (int)(colon - text), text);
    if (*colon && (!parse_id(colon + 1, &number) || number < 1 || number > UINT16_MAX))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: \"%.100s\" is not HOST or HOST:PORT", key,
                           text);
    const int cause = getaddrinfo(
        host, NULL, &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM}, &found);
    if (cause)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: %s: %s", key, host, gai_strerror(cause));
    memcpy(out_address, found->ai_addr, sizeof *out_address);
    out_address->sin_port = htons((uint16_t)number);
    freeaddrinfo(found);
    return MOTLEY_OK;
}

/* Daemons on one machine may share the port, and then each hears what is broadcast. */
static motley_status open_socket(struct discovery *self, motley_error *error) {
    const program_settings *settings = self->daemon->settings;
    const char *text;
    struct sockaddr_in own;
    for (; (text = setting_text(settings, "discovery.peers", (uint32_t)self->listed_count));
         self->listed_count++) {
        if (self->listed_count == MAX_LISTED)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "discovery.peers takes at most %d", MAX_LISTED);
        MOTLEY_TRY(
            resolve("discovery.peers", text, self->port, &self->listed[self->listed_count], error));
    }
    MOTLEY_TRY(resolve("discovery.bind", setting_text(settings, "discovery.bind", 0), self->port,
                       &own, error));
    self->socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (self->socket < 0 ||
        setsockopt(self->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        setsockopt(self->socket, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)) ||
        bind(self->socket, (const struct sockaddr *)&own, sizeof own))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "discovery cannot use the UDP port %u: %s",
                           self->port, strerror(errno));
    return MOTLEY_OK;
}

static bool is_wanted(const program_settings *settings) {
    const char *url;
    for (uint32_t i = 0; (url = setting_text(settings, "pool.join", i)); i++)
        if (strcmp(url, DISCOVER) == 0)
            return true;
    return setting_int(settings, "discovery.enabled");
}

static motley_status start(motleyd *daemon, motley_error *error) {
    if (!is_wanted(daemon->settings))
        return MOTLEY_OK;
    struct discovery *self = daemon->discovery = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    self->daemon = daemon;
    self->socket = -1;
    self->port = (uint16_t)setting_int(daemon->settings, "discovery.port");
    MOTLEY_TRY(read_key(self, error));
    MOTLEY_TRY(open_socket(self, error));
    self->on_packet = event_new(daemon->base, self->socket, EV_READ | EV_PERSIST, on_packet, self);
    self->on_tick = event_new(daemon->base, -1, EV_PERSIST, on_tick, self);
    if (!self->on_packet || !self->on_tick || event_add(self->on_packet, NULL) != 0)
        return OUT_OF_MEMORY(error);
    timer_set(self->on_tick, HELLO_US);
    on_tick(-1, 0, self);
    return MOTLEY_OK;
}

static void destroy(motleyd *daemon) {
    struct discovery *self = daemon->discovery;
    if (!self)
        return;
    if (self->on_packet)
        event_free(self->on_packet);
    if (self->on_tick)
        event_free(self->on_tick);
    if (self->socket >= 0)
        (void)close(self->socket);
    free(self->peers);
    free(self);
}

const motleyd_part discovery_part = {.start = start, .destroy = destroy};
