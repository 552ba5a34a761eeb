#include "cache.h"
#include "support/fnv.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT "motley cuda 1\n"
#define LARGEST_ENTRY (1 << 28)

/* The driver trusts an image's own lengths, so a damaged one must never reach it. */
typedef struct header {
    char format[16];
    uint64_t key, size, checksum;
} header;

uint64_t cache_key(const char *compiler, const char *source) {
    return fnv_bytes(fnv_bytes(FNV_START, compiler, strlen(compiler) + 1), source, strlen(source));
}

static header header_of(const cache_entry *entry) {
    return (header){FORMAT, entry->key, entry->size,
                    fnv_bytes(FNV_START, entry->bytes, entry->size)};
}

static bool path_of(const cache_entry *entry, const char *suffix, char path[PATH_MAX]) {
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const bool is_set = cache && *cache == '/';
    const char *base = is_set ? cache : secure_getenv("HOME");
    return base && *base &&
           snprintf(path, PATH_MAX, "%s%s/motley/cuda/%016llx%s", base, is_set ? "" : "/.cache",
                    (unsigned long long)entry->key, suffix) < PATH_MAX;
}

static bool read_entry(FILE *file, cache_entry *entry) {
    header stored;
    if (fread(&stored, sizeof stored, 1, file) != 1 || !stored.size || stored.size > LARGEST_ENTRY)
        return false;
    entry->size = stored.size;
    entry->bytes = malloc(entry->size);
    if (!entry->bytes || fread(entry->bytes, entry->size, 1, file) != 1)
        return false;
    const header expected = header_of(entry);
    return memcmp(&stored, &expected, sizeof stored) == 0;
}

bool cache_read(cache_entry *entry) {
    char path[PATH_MAX];
    FILE *file = path_of(entry, "", path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    const bool is_sound = read_entry(file, entry);
    (void)fclose(file);
    if (!is_sound) {
        free(entry->bytes);
        entry->bytes = NULL;
    }
    return is_sound;
}

static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, 0700);
    }
}

bool cache_write(const cache_entry *entry) {
    char path[PATH_MAX], partial[PATH_MAX];
    if (!path_of(entry, "", path) || !path_of(entry, ".XXXXXX", partial))
        return false;
    make_folders(path);
    const int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return false;
    const header first = header_of(entry);
    const bool is_whole = write(file, &first, sizeof first) == (ssize_t)sizeof first &&
                          write(file, entry->bytes, entry->size) == (ssize_t)entry->size;
    if (close(file) == 0 && is_whole && rename(partial, path) == 0)
        return true;
    (void)unlink(partial);
    return false;
}
