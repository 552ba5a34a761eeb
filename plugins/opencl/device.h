/* One OpenCL device, which has a context and a memory space of its own. */
#ifndef OPENCL_DEVICE_H
#define OPENCL_DEVICE_H

#include "library.h"
#include "plugins/gpu/gpu.h"
#include "support/errors.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each is in order, and they run at the same time. */
typedef enum queue_kind { QUEUE_COMPUTE, QUEUE_IN, QUEUE_OUT, QUEUE_COUNT } queue_kind;

typedef struct opencl_device opencl_device;

typedef struct opencl_queue {
    opencl_device *device;
    cl_command_queue handle;
    pthread_mutex_t enqueuing; /* held over the commands of one submit or copy */
    /* Under the device's lock: */
    struct pending *oldest, *newest, *spare;
    pthread_cond_t changed;
    pthread_t watcher;
    bool has_watcher, is_closing;
} opencl_queue;

struct opencl_device {
    const motley_host *host;
    const opencl_library *cl;
    cl_device_id id;
    gpu_device *gpu;
    size_t buffer_alignment; /* of a part of a buffer, in bytes */
    cl_ulong largest_buffer;
    bool can_divide_exactly;

    char name[32], hardware[48], model[128], vendor[128], description[256];
    motley_profile profile;
    motley_device_info info;

    pthread_mutex_t lock;
    /* Made on first use, since a context takes time and memory. */
    bool is_open;
    cl_context context;
    opencl_queue queues[QUEUE_COUNT];
    cl_command_queue placing; /* makes the driver find room for a new buffer */
    uint64_t last_token;
    uint64_t used_bytes;

    cl_program program;
    cl_kernel *kernels;
    uint32_t kernel_count;
    atomic_bool has_used_clblast;
};

/* What a handle points to. */
typedef struct opencl_buffer {
    cl_mem memory;
    uint64_t counted_bytes; /* against the limit */
} opencl_buffer;

static inline cl_mem memory_of(const void *handle) {
    return handle ? ((const opencl_buffer *)handle)->memory : NULL;
}

/* Makes the context and the queues, unless they are there. */
motley_status device_open(opencl_device *device, motley_error *error);
void device_close(opencl_device *device);

motley_status device_allocate(opencl_device *device, uint64_t bytes, void **out_handle,
                              motley_error *error);
void device_free(opencl_device *device, void *handle);

/* Its context is the opencl_device, and its queue the cl_command_queue. */
extern const gpu_backend opencl_backend;

#endif
