/* Counts through the sanitizers' hook, or else by standing in for the allocator. */
#include "allocations.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_NAPS = 10000, NAP_US = 200 };

atomic_int allocations;
atomic_size_t allocated_bytes;

static int running_threads(void) {
    glob_t found = {0};
    int count = 0;
    (void)glob("/proc/self/task/*/stat", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        char state = 'S';
        if (!file)
            continue;
        count += fscanf(file, "%*[^)]) %c", &state) == 1 && state != 'S';
        (void)fclose(file);
    }
    globfree(&found);
    return count;
}

int allocations_at_rest(void) {
    for (int nap = 0; nap < MOST_NAPS && running_threads() > 1; nap++)
        (void)usleep(NAP_US);
    return allocations;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
void __sanitizer_malloc_hook(void *memory, size_t size);
__attribute__((visibility("default"), no_sanitize("thread"))) void
__sanitizer_malloc_hook(void *memory, size_t size) {
    (void)memory;
    allocations++;
    allocated_bytes += size;
}
#else
#define COUNT_CALLS(name, parameters, arguments, bytes)                                            \
    void *__libc_##name parameters;                                                                \
    __attribute__((visibility("default"))) void *name parameters;                                  \
    void *name parameters {                                                                        \
        allocations++;                                                                             \
        allocated_bytes += (bytes);                                                                \
        return __libc_##name arguments;                                                            \
    }
COUNT_CALLS(malloc, (size_t size), (size), size)
COUNT_CALLS(calloc, (size_t count, size_t size), (count, size), (count * size))
COUNT_CALLS(realloc, (void *memory, size_t size), (memory, size), size)
void *__libc_memalign(size_t alignment, size_t size);
__attribute__((visibility("default"))) int posix_memalign(void **out, size_t alignment,
                                                          size_t size);
int posix_memalign(void **out, size_t alignment, size_t size) {
    allocations++;
    allocated_bytes += size;
    return (*out = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}
#endif
