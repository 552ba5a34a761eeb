#include "device.h"
#include "support/clock.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum { MOST_COPY_SLOTS = 8 };

/* One that a thread can sleep on. */
static motley_status make_event(const cuda_device *device, CUevent *out_event,
                                motley_error *error) {
    return DRIVER(device, error, cuEventCreate, out_event,
                  CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
}

static void drop(const cuda_api *api, CUevent event, void *pinned) {
    if (event)
        (void)api->cuEventDestroy(event);
    if (pinned)
        (void)api->cuMemFreeHost(pinned);
}

/* Jobs */

static void free_jobs(const cuda_api *api, cuda_job *job) {
    for (cuda_job *next; job; job = next) {
        next = job->next;
        drop(api, job->event, job->slot);
        free(job);
    }
}

static motley_status make_job(cuda_lane *lane, bool has_slot, cuda_job **out_job,
                              motley_error *error) {
    cuda_job *job = calloc(1, sizeof *job);
    if (!job)
        return OUT_OF_MEMORY(error);
    motley_status status = make_event(lane->device, &job->event, error);
    if (status == MOTLEY_OK && has_slot)
        status = DRIVER(lane->device, error, cuMemHostAlloc, &job->slot,
                        lane->kind == LANE_COPIES ? SLOT_BYTES : REPORT_BYTES, 0);
    if (status == MOTLEY_OK)
        *out_job = job;
    else
        free_jobs(lane->device->api, job);
    return status;
}

motley_status lane_take_job(cuda_lane *lane, cuda_job **out_job, motley_error *error) {
    (void)pthread_mutex_lock(&lane->lock);
    const bool has_slot =
        lane->spare_with_slot || lane->kind == LANE_COMPUTES || lane->slot_count < MOST_COPY_SLOTS;
    cuda_job **spare = has_slot ? &lane->spare_with_slot : &lane->spare_without;
    *out_job = *spare;
    if (*out_job)
        *spare = (*out_job)->next;
    else
        lane->slot_count += has_slot;
    (void)pthread_mutex_unlock(&lane->lock);
    return *out_job ? MOTLEY_OK : make_job(lane, has_slot, out_job, error);
}

static void keep_spare(cuda_lane *lane, cuda_job *job) {
    (void)pthread_mutex_lock(&lane->lock);
    cuda_job **spare = job->slot ? &lane->spare_with_slot : &lane->spare_without;
    job->next = *spare;
    *spare = job;
    (void)pthread_mutex_unlock(&lane->lock);
}

motley_status lane_abandon(cuda_lane *lane, cuda_job *job, motley_status status,
                           motley_error *error) {
    const motley_status ended = DRIVER(lane->device, error, cuStreamSynchronize, lane->stream);
    keep_spare(lane, job);
    return ended != MOTLEY_OK ? ended : status;
}

motley_status lane_start(cuda_lane *lane, cuda_job *job, job_ending end, const void *subject,
                         motley_fence *fence) {
    job->next = NULL;
    job->end = end;
    job->subject = subject;
    job->fence = fence;
    (void)pthread_mutex_lock(&lane->lock);
    *(lane->first ? &lane->last->next : &lane->first) = job;
    lane->last = job;
    (void)pthread_cond_signal(&lane->changed);
    (void)pthread_mutex_unlock(&lane->lock);
    return MOTLEY_PENDING;
}

/* Waiting */

uint64_t lane_token(const cuda_lane *inward) {
    return inward->device->index + 1;
}

/* A stream runs in order, so its present end stands for every copy that is on it. Another thread
 * may record the mark again before the wait, which only makes that wait for more. */
static motley_status follow_copies(cuda_lane *lane, cuda_device *source, motley_error *error) {
    MOTLEY_TRY(device_enter(source, error));
    const motley_status status =
        DRIVER(source, error, cuEventRecord, source->inward.mark, source->inward.stream);
    device_leave(source);
    MOTLEY_TRY(status);
    return DRIVER(lane->device, error, cuStreamWaitEvent, lane->stream, source->inward.mark,
                  CU_EVENT_WAIT_DEFAULT);
}

motley_status lane_follow(cuda_lane *lane, const uint64_t *tokens, uint32_t count,
                          motley_error *error) {
    const cuda_plugin *plugin = lane->device->owner;
    for (uint32_t i = 0; i < count; i++) {
        if (tokens[i] - 1 >= plugin->device_count)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "%llu is not a token of this plugin",
                               (unsigned long long)tokens[i]);
        if (!i || tokens[i] != tokens[i - 1])
            MOTLEY_TRY(follow_copies(lane, plugin->devices[tokens[i] - 1], error));
    }
    return MOTLEY_OK;
}

motley_status lane_await(const cuda_lane *lane, CUevent event, motley_error *error) {
    const cuda_device *device = lane->device;
    for (const uint64_t start = steady_ns(); steady_ns() - start < device->owner->spin_ns;) {
        const CUresult result = device->api->cuEventQuery(event);
        if (result != CUDA_ERROR_NOT_READY)
            return driver_check(device->api, result, "cuEventQuery", error);
        (void)sched_yield();
    }
    return DRIVER(device, error, cuEventSynchronize, event);
}

/* The thread */

/* NULL when it is time to stop. */
static cuda_job *next_job(cuda_lane *lane) {
    (void)pthread_mutex_lock(&lane->lock);
    while (!lane->first && !lane->is_stopping)
        (void)pthread_cond_wait(&lane->changed, &lane->lock);
    cuda_job *job = lane->first;
    if (job)
        lane->first = job->next;
    (void)pthread_mutex_unlock(&lane->lock);
    return job;
}

static void *end_jobs(void *argument) {
    cuda_lane *lane = argument;
    (void)pthread_setname_np(pthread_self(), "motley-cuda");
    for (cuda_job *job; (job = next_job(lane));) {
        motley_fence *fence = job->fence;
        motley_error error = MOTLEY_ERROR_INIT;
        motley_status status = device_enter(lane->device, &error);
        if (status == MOTLEY_OK) {
            status = job->end(lane, job, &error);
            device_leave(lane->device);
        }
        keep_spare(lane, job);
        lane->device->owner->host->complete(fence, status == MOTLEY_OK ? NULL : &error);
    }
    return NULL;
}

/* Signals are the embedder's, so the thread blocks all but those that its own faults raise. */
static motley_status start_thread(cuda_lane *lane, motley_error *error) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, callers;
    (void)sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        (void)sigdelset(&blocked, faults[i]);
    (void)pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    const int cause = pthread_create(&lane->thread, NULL, end_jobs, lane);
    (void)pthread_sigmask(SIG_SETMASK, &callers, NULL);
    lane->has_thread = cause == 0;
    if (cause)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "cannot start a thread: %s", strerror(cause));
    return MOTLEY_OK;
}

motley_status lane_open(cuda_lane *lane, cuda_device *device, lane_kind kind, motley_error *error) {
    *lane = (cuda_lane){.device = device,
                        .kind = kind,
                        .enqueuing = PTHREAD_MUTEX_INITIALIZER,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    MOTLEY_TRY(DRIVER(device, error, cuStreamCreate, &lane->stream, CU_STREAM_NON_BLOCKING));
    MOTLEY_TRY(DRIVER(device, error, cuEventCreate, &lane->mark, CU_EVENT_DISABLE_TIMING));
    for (size_t i = 0; kind == LANE_COPIES && i < COUNT_OF(lane->chunks); i++) {
        MOTLEY_TRY(DRIVER(device, error, cuMemHostAlloc, &lane->chunks[i], CHUNK_BYTES, 0));
        MOTLEY_TRY(make_event(device, &lane->chunk_events[i], error));
    }
    return start_thread(lane, error);
}

void lane_close(cuda_lane *lane) {
    if (!lane->device)
        return;
    const cuda_api *api = lane->device->api;
    if (lane->has_thread) {
        (void)pthread_mutex_lock(&lane->lock);
        lane->is_stopping = true;
        (void)pthread_cond_signal(&lane->changed);
        (void)pthread_mutex_unlock(&lane->lock);
        (void)pthread_join(lane->thread, NULL);
    }
    free_jobs(api, lane->spare_with_slot);
    free_jobs(api, lane->spare_without);
    for (size_t i = 0; i < COUNT_OF(lane->chunks); i++)
        drop(api, lane->chunk_events[i], lane->chunks[i]);
    drop(api, lane->mark, NULL);
    if (lane->stream)
        (void)api->cuStreamDestroy(lane->stream);
    *lane = (cuda_lane){0};
}
