/* The plugin's instance and its GPUs. Listing a GPU makes no context on it, since one takes time
 * and memory; the first work does. */
#ifndef PLUGINS_CUDA_DEVICE_H
#define PLUGINS_CUDA_DEVICE_H

#include "lane.h"
#include "libraries.h"
#include "plugins/gpu/gpu.h"
#include "pool.h"
#include "support/arrays.h"
#include "support/errors.h"

#include <stdatomic.h>

enum { CUDA_MAX_DEVICES = 64 };

typedef struct cuda_plugin cuda_plugin;

/* What the device's libraries have made in its context, each when first needed. */
typedef struct cuda_handles {
    pthread_mutex_t lock; /* guards their making, and the use of the two for trials */
    bool has_warned[LIBRARY_COUNT];
    bool has_cudnn; /* its four are ready */
    cublasLtHandle_t cublaslt;
    cudnnHandle_t cudnn, trial_cudnn;
    CUstream trial_stream;
    void *trial_result; /* pinned */
    cublasHandle_t cublas;
    cusolverDnHandle_t cusolver;
    CUfunction finish_factor;
    CUmodule kernels, tile_kernels;
} cuda_handles;

struct cuda_device {
    cuda_plugin *owner;
    const cuda_api *api;
    uint32_t index; /* among the plugin's; its space is one more */
    CUdevice handle;
    nvmlDevice_t meters; /* NULL without NVML */
    int architecture;    /* such as 90 */
    motley_device_info info;
    motley_profile profile;
    char name[16], hardware[32], model[96], description[192];
    gpu_device *shared;

    pthread_mutex_t opening;
    atomic_bool is_open; /* the rest may be used from then on */
    CUcontext context;
    cuda_lane compute, inward, outward;
    cuda_pool pool;
    cuda_handles handles;
    _Atomic uint64_t peers_tried; /* a bit for each device */
};

struct cuda_plugin {
    const motley_host *host;
    cuda_libraries libraries;
    bool has_nvml, allows_tf32, uses_graphs;
    uint64_t spin_ns;
    uint32_t device_count;
    cuda_device *devices[CUDA_MAX_DEVICES];
};

/* listing.c */

/* MOTLEY_UNSUPPORTED, with the reason, if no GPU can be used. */
motley_status devices_list(cuda_plugin *plugin, motley_error *error);

/* meters.c */

void meters_start(cuda_plugin *plugin);
void meters_stop(cuda_plugin *plugin);
/* Finds the GPU by its address, and adds to its profile what NVML knows. */
void meters_attach(cuda_device *device, const char *pci_address);
motley_status meters_energy(void *instance, uint32_t index, double *out_joules,
                            motley_error *error);
motley_status meters_temperature(void *instance, uint32_t index, double *out_celsius,
                                 motley_error *error);

/* device.c */

/* Opens the device if need be, and makes its context this thread's until device_leave, which brings
 * back the one that the embedder had. Calls may nest. All that touches a GPU runs between the two.
 */
motley_status device_enter(cuda_device *device, motley_error *error);
void device_leave(cuda_device *device);
void device_destroy(cuda_device *device);

/* A status for the driver's answer: MOTLEY_DEVICE_LOST if the context can do no more work. */
motley_status driver_check(const cuda_api *api, CUresult result, const char *call,
                           motley_error *error);
#define DRIVER(device, error, call, ...)                                                           \
    driver_check((device)->api, (device)->api->call(__VA_ARGS__), #call, error)

__attribute__((format(printf, 3, 4))) void cuda_log(const cuda_plugin *plugin, int32_t level,
                                                    const char *format, ...);

/* For a library that does not load, start or work: warns once, and gives MOTLEY_UNSUPPORTED so
 * that the shared kernels take over. The caller holds the handles' lock. */
motley_status device_do_without(cuda_device *device, cuda_library which, motley_error *error);

#endif
