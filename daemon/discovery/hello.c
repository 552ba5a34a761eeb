#include "hello.h"

#include "daemon/client/client.h"

#include <sodium.h>

static const uint8_t magic[] = {'M', 'O', 'T', 'L', 'E', 'Y', 0, 1};

enum { HEAD_SIZE = sizeof magic + crypto_auth_BYTES };

size_t hello_write(const hello *said, const uint8_t key[HELLO_KEY_SIZE],
                   uint8_t packet[MAX_HELLO]) {
    json_t *body = json_pack("{s:s,s:s,s:s,s:b,s:I}", "instance", said->instance, "name",
                             said->name, "url", said->url, "coordinates", said->coordinates,
                             "time_us", (json_int_t)said->time_us);
    const size_t size =
        json_dumpb(body, (char *)packet + HEAD_SIZE, MAX_HELLO - HEAD_SIZE, JSON_COMPACT);
    json_decref(body);
    if (!size || size > MAX_HELLO - HEAD_SIZE)
        return 0;
    memcpy(packet, magic, sizeof magic);
    (void)crypto_auth(packet + sizeof magic, packet + HEAD_SIZE, size, key);
    return HEAD_SIZE + size;
}

static bool copy_text(char *to, size_t room, const char *text) {
    return text_is_printable(text) && (size_t)snprintf(to, room, "%s", text) < room;
}

/* Fields that a later release adds are passed over. */
bool hello_read(const uint8_t *packet, size_t size, const uint8_t key[HELLO_KEY_SIZE],
                hello *out_hello) {
    if (size <= HEAD_SIZE || memcmp(packet, magic, sizeof magic) != 0 ||
        crypto_auth_verify(packet + sizeof magic, packet + HEAD_SIZE, size - HEAD_SIZE, key) != 0)
        return false;
    json_t *body = json_loadb((const char *)packet + HEAD_SIZE, size - HEAD_SIZE, 0, NULL);
    const char *instance, *name, *url;
    int coordinates = 0;
    json_int_t time_us = 0;
    const bool is_whole =
        json_unpack(body, "{s:s,s:s,s:s,s:b,s:I}", "instance", &instance, "name", &name, "url",
                    &url, "coordinates", &coordinates, "time_us", &time_us) == 0 &&
        time_us > 0 && (!*url || url_is_base(url)) &&
        copy_text(out_hello->instance, sizeof out_hello->instance, instance) &&
        copy_text(out_hello->name, sizeof out_hello->name, name) &&
        copy_text(out_hello->url, sizeof out_hello->url, url);
    out_hello->coordinates = coordinates;
    out_hello->time_us = time_us;
    json_decref(body);
    return is_whole;
}
