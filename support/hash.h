/* A quick hash, to tell things apart that nobody made to collide. Checkpoints and learned costs are
 * stored under its values, so it may not change. */
#ifndef SUPPORT_HASH_H
#define SUPPORT_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash + word + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* With no `bytes`, only the size counts. */
static inline uint64_t hash_more(uint64_t hash, const void *bytes, uint64_t size) {
    hash ^= size;
    for (uint64_t done = 0; bytes && done < size; done += sizeof hash) {
        uint64_t word = 0;
        if (size - done >= sizeof word)
            memcpy(&word, (const char *)bytes + done, sizeof word);
        else
            memcpy(&word, (const char *)bytes + done, size - done);
        hash = hash_word(hash, word);
    }
    return hash;
}

static inline uint64_t hash_real(uint64_t hash, double real) {
    return hash_more(hash, &real, sizeof real);
}

static inline uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = hash_word(hash, (unsigned char)*text);
    return hash_word(hash, 0);
}

#endif
