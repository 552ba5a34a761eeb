/* A hello: "MOTLEY", a version of 1 in two bytes, an HMAC-SHA-512-256 under the pool's key of the
 * rest, and that rest, which is JSON. Any thread may call these. */
#ifndef DAEMON_DISCOVERY_HELLO_H
#define DAEMON_DISCOVERY_HELLO_H

#include "daemon/matching/traits.h"

enum { HELLO_KEY_SIZE = 32, MAX_HELLO = 1400 };

typedef struct hello {
    char instance[INSTANCE_SIZE], name[NODE_NAME_SIZE];
    char url[MAX_ADDRESS + 1]; /* "" if it cannot be called */
    bool coordinates;
    int64_t time_us;
} hello;

/* Returns its size, or 0 when memory is out. */
size_t hello_write(const hello *said, const uint8_t key[HELLO_KEY_SIZE], uint8_t packet[MAX_HELLO]);

/* False unless it is whole, and was written with this key. */
bool hello_read(const uint8_t *packet, size_t size, const uint8_t key[HELLO_KEY_SIZE],
                hello *out_hello);

#endif
