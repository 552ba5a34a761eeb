/* How much memory this process may have. In a container, that is less than the host shows. */
#ifndef SUPPORT_HOST_MEMORY_H
#define SUPPORT_HOST_MEMORY_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `line` is "ID:CONTROLLERS:GROUP", with no controllers in version 2. A limit on any group above
 * holds too. In a container, only the top of the path may be there. */
static inline int64_t memory_within_group(const char *root, char *line, int64_t bytes) {
    (void)strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    char *group = strsep(&line, "\n");
    if (!group || (*controllers && !strstr(controllers, "memory")))
        return bytes;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        char path[PATH_MAX], text[32];
        *cut = '\0';
        const int length = snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%s/memory.%s", root,
                                    controllers, group, *controllers ? "limit_in_bytes" : "max");
        FILE *file = length < PATH_MAX ? fopen(path, "re") : NULL;
        const int64_t limit = file && fgets(text, sizeof text, file) ? strtoll(text, NULL, 10) : 0;
        if (file)
            (void)fclose(file);
        bytes = limit > 0 && limit < bytes ? limit : bytes;
    }
    return bytes;
}

/* The least of `bytes` and its control groups' limits. `root` is "" but in tests. */
static inline int64_t memory_within_groups(const char *root, int64_t bytes) {
    char line[PATH_MAX];
    const int length = snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = length < PATH_MAX ? fopen(line, "re") : NULL;
    while (groups && fgets(line, sizeof line, groups))
        bytes = memory_within_group(root, line, bytes);
    if (groups)
        (void)fclose(groups);
    return bytes;
}

/* 0 if the system does not say. */
static inline int64_t physical_memory(void) {
    const long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (int64_t)pages * sysconf(_SC_PAGESIZE) : 0;
}

static inline int64_t usable_host_memory(const char *root) {
    return memory_within_groups(root, physical_memory());
}

#endif
