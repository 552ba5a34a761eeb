/* FNV-1a, for tables and for telling whether something has changed. It is no defence against one
 * who chooses the bytes. */
#ifndef SUPPORT_FNV_H
#define SUPPORT_FNV_H

#include <stdint.h>
#include <string.h>

#define FNV_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t fnv_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (const uint8_t *at = bytes; size--; at++)
        hash = (hash ^ *at) * UINT64_C(0x100000001b3);
    return hash;
}

static inline uint64_t fnv_text(uint64_t hash, const char *text) {
    return fnv_bytes(hash, text, strlen(text));
}

#endif
