#include "device.h"

#include "queue.h"

#include <inttypes.h>
#include <stdlib.h>

/* A later call goes on from where a failed one stopped. */
static motley_status open_once(opencl_device *device, motley_error *error) {
    cl_int code = CL_SUCCESS;
    if (!device->context)
        device->context = device->cl->clCreateContext(NULL, 1, &device->id, NULL, NULL, &code);
    MOTLEY_TRY(library_check(code, "making a context", error));
    for (queue_kind kind = 0; kind < QUEUE_COUNT; kind++)
        MOTLEY_TRY(queue_open(device, &device->queues[kind], error));
    device->placing = device->cl->clCreateCommandQueue(device->context, device->id, 0, &code);
    MOTLEY_TRY(library_check(code, "making a queue", error));
    device->is_open = true;
    return MOTLEY_OK;
}

motley_status device_open(opencl_device *device, motley_error *error) {
    (void)pthread_mutex_lock(&device->lock);
    motley_status status = device->is_open ? MOTLEY_OK : open_once(device, error);
    (void)pthread_mutex_unlock(&device->lock);
    return status;
}

void device_close(opencl_device *device) {
    const opencl_library *cl = device->cl;
    for (queue_kind kind = 0; kind < QUEUE_COUNT; kind++)
        queue_close(&device->queues[kind]);
    if (device->placing)
        (void)cl->clReleaseCommandQueue(device->placing);
    for (uint32_t i = 0; i < device->kernel_count; i++)
        (void)cl->clReleaseKernel(device->kernels[i]);
    free(device->kernels);
    if (device->program)
        (void)cl->clReleaseProgram(device->program);
    /* Its programs would keep the context alive for good. */
    if (device->has_used_clblast)
        (void)cl->CLBlastClearCache();
    if (device->context)
        (void)cl->clReleaseContext(device->context);
    gpu_device_destroy(device->gpu);
}

/* The core keeps to the profile's memory, but that is another plugin's where two see one card. */
static motley_status count_bytes(opencl_device *device, uint64_t bytes, motley_error *error) {
    (void)pthread_mutex_lock(&device->lock);
    const uint64_t room = device->profile.memory_bytes - device->used_bytes;
    device->used_bytes += bytes <= room ? bytes : 0;
    (void)pthread_mutex_unlock(&device->lock);
    if (bytes > room)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "it has %" PRIu64 " bytes free, not %" PRIu64,
                           room, bytes);
    return MOTLEY_OK;
}

static void uncount_bytes(opencl_device *device, uint64_t bytes) {
    (void)pthread_mutex_lock(&device->lock);
    device->used_bytes -= bytes;
    (void)pthread_mutex_unlock(&device->lock);
}

/* A driver may look for the room only when a buffer is first used, which is too late to evict. */
static cl_int make_buffer(const opencl_device *device, uint64_t bytes, cl_mem *out_memory) {
    const opencl_library *cl = device->cl;
    cl_int code = CL_SUCCESS;
    *out_memory = cl->clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    code = cl->clEnqueueMigrateMemObjects(device->placing, 1, out_memory,
                                          CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        code = cl->clFinish(device->placing);
    if (code != CL_SUCCESS)
        (void)cl->clReleaseMemObject(*out_memory);
    return code;
}

motley_status device_allocate(opencl_device *device, uint64_t bytes, void **out_handle,
                              motley_error *error) {
    MOTLEY_TRY(device_open(device, error));
    if (bytes > device->largest_buffer)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY,
                           "%" PRIu64 " bytes are needed in one buffer, and the limit is %" PRIu64,
                           bytes, (uint64_t)device->largest_buffer);
    MOTLEY_TRY(count_bytes(device, bytes, error));
    opencl_buffer *buffer = malloc(sizeof *buffer);
    const cl_int code =
        buffer ? make_buffer(device, bytes ? bytes : 1, &buffer->memory) : CL_OUT_OF_HOST_MEMORY;
    if (code == CL_SUCCESS) {
        buffer->counted_bytes = bytes;
        *out_handle = buffer;
        return MOTLEY_OK;
    }
    free(buffer);
    uncount_bytes(device, bytes);
    return library_check(code == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : code,
                         "making a buffer", error);
}

void device_free(opencl_device *device, void *handle) {
    opencl_buffer *buffer = handle;
    (void)device->cl->clReleaseMemObject(buffer->memory);
    uncount_bytes(device, buffer->counted_bytes);
    free(buffer);
}
