/* One adapter. Its WebGPU device and its thread come into being when it first gets work. */
#ifndef PLUGINS_WEBGPU_DEVICE_H
#define PLUGINS_WEBGPU_DEVICE_H

#include "library.h"
#include "support/errors.h"

#include <motley/processor.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* WebGPU copies and binds nothing smaller. */
enum { WORD_BYTES = 4 };

static inline uint64_t round_up(uint64_t bytes, uint64_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

typedef struct webgpu_device {
    const motley_host *host;
    const wgpu_library *wgpu;
    WGPUAdapter adapter;
    WGPULimits limits;
    uint64_t largest_buffer, largest_operand; /* in bytes */
    bool is_software;
    uint32_t vendor_id, model_id;
    motley_device_info info;
    motley_profile profile;
    char name[24], hardware[48], model[128], description[192];

    pthread_mutex_t lock; /* for opening */
    atomic_bool is_open, is_lost;
    WGPUDevice handle;
    WGPUQueue submissions;
    struct job_queue *jobs;
    struct buffer_pool *buffers;
    struct pipeline_cache *pipelines;
} webgpu_device;

/* Any thread may call it, any number of times. */
motley_status device_open(webgpu_device *device, motley_error *error);
void device_close(webgpu_device *device);

/* The first complaint of WebGPU about this thread's calls since it last asked. Ask after making an
 * object and before submitting: wgpu-native aborts when it is given invalid commands. */
motley_status device_check(const webgpu_device *device, motley_error *error);

#endif
