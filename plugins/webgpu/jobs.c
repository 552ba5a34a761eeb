#include "jobs.h"

#include <stdlib.h>

typedef struct job_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    pthread_t thread;
    device_job *first, **end;
    uint64_t last_token;
    bool is_stopping;
} job_queue;

motley_status job_read_back(device_job *job, WGPUCommandEncoder commands, const device_buffer *from,
                            uint64_t offset, uint64_t bytes, motley_error *error) {
    job->skipped_bytes = offset % WORD_BYTES;
    MOTLEY_TRY(buffer_take(job->device, BUFFER_READBACK, job->skipped_bytes + bytes, &job->readback,
                           error));
    job->device->wgpu->CommandEncoderCopyBufferToBuffer(
        commands, from->handle, offset - job->skipped_bytes, job->readback->handle, 0,
        job->readback->bytes);
    return MOTLEY_OK;
}

static motley_status submit(device_job *job, motley_error *error) {
    const webgpu_device *device = job->device;
    const wgpu_library *wgpu = device->wgpu;
    MOTLEY_TRY(device_check(device, error));
    WGPUCommandEncoder commands = wgpu->DeviceCreateCommandEncoder(device->handle, NULL);
    motley_status status = job->record(job, commands, error);
    WGPUCommandBuffer recorded = wgpu->CommandEncoderFinish(commands, NULL);
    motley_status verdict = device_check(device, status == MOTLEY_OK ? error : NULL);
    status = status == MOTLEY_OK ? verdict : status;
    if (status == MOTLEY_OK)
        job->submission = wgpu->QueueSubmitForIndex(device->submissions, 1, &recorded);
    wgpu->CommandBufferRelease(recorded);
    wgpu->CommandEncoderRelease(commands);
    return status == MOTLEY_OK ? device_check(device, error) : status;
}

static void note_mapping(WGPUMapAsyncStatus status, WGPUStringView message, void *out_status,
                         void *unused) {
    (void)message, (void)unused;
    *(WGPUMapAsyncStatus *)out_status = status;
}

static motley_status await(device_job *job, motley_error *error) {
    const webgpu_device *device = job->device;
    const wgpu_library *wgpu = device->wgpu;
    MOTLEY_TRY(device_check(device, error));
    (void)wgpu->DevicePoll(device->handle, true, &job->submission);
    MOTLEY_TRY(device_check(device, error));
    if (!job->readback)
        return MOTLEY_OK;

    WGPUBuffer buffer = job->readback->handle;
    WGPUMapAsyncStatus mapping = 0;
    WGPUBufferMapCallbackInfo answer = {
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = note_mapping, .userdata1 = &mapping};
    (void)wgpu->BufferMapAsync(buffer, WGPUMapMode_Read, 0, job->readback->bytes, answer);
    while (!mapping)
        (void)wgpu->DevicePoll(device->handle, true, &job->submission);
    if (mapping != WGPUMapAsyncStatus_Success) {
        MOTLEY_TRY(device_check(device, error));
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "WebGPU could not map a result for reading");
    }
    const char *bytes = wgpu->BufferGetConstMappedRange(buffer, 0, job->readback->bytes);
    motley_status status = job->conclude(job, bytes + job->skipped_bytes, error);
    wgpu->BufferUnmap(buffer);
    return status;
}

static motley_status finish(device_job *job, motley_status status, motley_error *error) {
    if (status == MOTLEY_OK)
        status = await(job, error);
    buffer_give_back(job->device, job->readback);
    return status;
}

motley_status job_run_now(device_job *job, motley_error *error) {
    return finish(job, submit(job, error), error);
}

/* All are submitted before any is awaited, so that the GPU need not wait between them. */
static void run_batch(device_job *batch) {
    for (device_job *job = batch; job; job = job->next)
        job->outcome.status = submit(job, &job->outcome);
    for (device_job *job = batch, *next; job; job = next) {
        next = job->next;
        motley_error *outcome = &job->outcome;
        outcome->status = finish(job, outcome->status, outcome);
        job->device->host->complete(job->fence, outcome->status == MOTLEY_OK ? NULL : outcome);
        free(job);
    }
}

static void *serve(void *argument) {
    job_queue *queue = argument;
    for (;;) {
        (void)pthread_mutex_lock(&queue->lock);
        while (!queue->first && !queue->is_stopping)
            (void)pthread_cond_wait(&queue->has_news, &queue->lock);
        device_job *batch = queue->first;
        queue->first = NULL;
        queue->end = &queue->first;
        (void)pthread_mutex_unlock(&queue->lock);
        if (!batch)
            return NULL;
        run_batch(batch);
    }
}

motley_status job_post(device_job *job) {
    job_queue *queue = job->device->jobs;
    job->outcome.struct_size = sizeof job->outcome;
    (void)pthread_mutex_lock(&queue->lock);
    job->fence->token = ++queue->last_token;
    *queue->end = job;
    queue->end = &job->next;
    (void)pthread_cond_signal(&queue->has_news);
    (void)pthread_mutex_unlock(&queue->lock);
    return MOTLEY_PENDING;
}

motley_status jobs_start(webgpu_device *device, motley_error *error) {
    job_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return OUT_OF_MEMORY(error);
    *queue = (job_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .has_news = PTHREAD_COND_INITIALIZER,
                         .end = &queue->first};
    if (pthread_create(&queue->thread, NULL, serve, queue) != 0) {
        free(queue);
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "cannot start a thread");
    }
    device->jobs = queue;
    return MOTLEY_OK;
}

void jobs_stop(webgpu_device *device) {
    job_queue *queue = device->jobs;
    if (!queue)
        return;
    (void)pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    (void)pthread_cond_signal(&queue->has_news);
    (void)pthread_mutex_unlock(&queue->lock);
    (void)pthread_join(queue->thread, NULL);
    free(queue);
    device->jobs = NULL;
}
