/* Memory that lies in a nameless file, so that the system can take it back while it is not in use,
 * as it does with weights that are mapped from a model's own files. */
#ifndef SUPPORT_SPILL_H
#define SUPPORT_SPILL_H

#include <fcntl.h>
#include <motley/plugin.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Less than the first is not worth a file. The second keeps the size, and the alignment. */
enum { SPILL_LEAST_BYTES = 256 << 10, SPILL_HEADER = 64 };

/* Aligned to 64 bytes. NULL if it is too little, or the folder has no room: the caller then takes
 * plain memory. /tmp is often itself in memory, which /var/tmp is not. */
static inline void *spill_allocate(uint64_t bytes) {
    const char *folder = getenv("TMPDIR");
    if (bytes < SPILL_LEAST_BYTES || bytes > SIZE_MAX / 2)
        return NULL;
    const size_t size = bytes + SPILL_HEADER;
    const int file =
        open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    size_t *start = posix_fallocate(file, 0, (off_t)size) == 0
                        ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                        : MAP_FAILED;
    (void)close(file);
    if (start == MAP_FAILED)
        return NULL;
    *start = size;
    return (char *)start + SPILL_HEADER;
}

static inline size_t *spill_start(void *memory) {
    return (size_t *)memory - SPILL_HEADER / sizeof(size_t);
}

/* Keeps the bytes, but no longer in this process's resident memory. */
static inline void spill_evict(void *memory) {
    (void)madvise(spill_start(memory), *spill_start(memory), MADV_DONTNEED);
}

static inline void spill_free(void *memory) {
    (void)munmap(spill_start(memory), *spill_start(memory));
}

/* motley_tensor_create of a dense view, in such memory if there is any. */
static inline motley_status spill_tensor(const motley_api *api, motley_runtime *runtime,
                                         const motley_view *view, motley_tensor **out_tensor,
                                         motley_error *error) {
    motley_view spilled = *view;
    if (!(spilled.data = spill_allocate(motley_view_bytes(view))))
        return api->tensor_create(runtime, view, out_tensor, error);
    if (view->data)
        memcpy(spilled.data, view->data, motley_view_bytes(view));
    const motley_status status =
        api->tensor_wrap(runtime, &spilled, spill_free, spilled.data, out_tensor, error);
    if (status != MOTLEY_OK)
        spill_free(spilled.data);
    return status;
}

#endif
