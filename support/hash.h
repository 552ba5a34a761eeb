/* A quick hash, to tell things apart that nobody made to collide. */
#ifndef SUPPORT_HASH_H
#define SUPPORT_HASH_H

#include <stdint.h>
#include <string.h>

/* With no `bytes`, only the size counts. */
static inline uint64_t hash_more(uint64_t hash, const void *bytes, uint64_t size) {
    hash ^= size;
    for (uint64_t done = 0; bytes && done < size; done += sizeof hash) {
        uint64_t word = 0;
        if (size - done >= sizeof word)
            memcpy(&word, (const char *)bytes + done, sizeof word);
        else
            memcpy(&word, (const char *)bytes + done, size - done);
        hash = (hash + word + 1) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

#endif
