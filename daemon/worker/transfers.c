/* Brings an attempt's blobs from the coordinator, and takes its outputs there. */
#include "daemon/blobs/blobs.h"
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_ENCLOSED = 16 << 10, /* an output of up to this size goes with the result, */
    MAX_ALL_ENCLOSED = 256 << 10,
    RETRY_US = 200000,
    SILENCE_US = 60000000 /* a coordinator first checks or flushes the whole blob */
};

typedef struct transfer {
    outgoing call; /* first */
    attempt *tried;
    contact with;
    const stored_blob *blob;
    bool is_upload;
    int file;
    cid_hasher *hasher;
    int64_t received;
} transfer;

static bool is_stopped(const transfer *moving) {
    return attempt_check_stop(moving->tried, NULL) != MOTLEY_OK;
}

/* An attempt that was stopped still sends its checkpoints. The link turns to another coordinator
 * when this one is lost. */
static bool is_unwanted(outgoing *call) {
    const transfer *moving = (transfer *)call;
    return (!moving->is_upload && is_stopped(moving)) ||
           (steady_ns() - call->heard_ns > (uint64_t)moving->with.lease_us * 1000 / 5 &&
            (call->daemon->has_stopped ||
             strcmp(worker_contact(call->daemon).url, moving->with.url) != 0));
}

static bool keep_bytes(outgoing *call, const char *bytes, size_t size) {
    transfer *moving = (transfer *)call;
    if (call->status != 200)
        return false;
    const int cause = (moving->received += (int64_t)size) > moving->blob->size
                          ? EFBIG
                          : write_all(moving->file, bytes, size);
    cid_add(moving->hasher, bytes, size);
    if (cause)
        call->error.status = attempt_fail_on_disk(cause, "cannot keep a blob", &call->error);
    return true;
}

static void try_once(transfer *moving) {
    const stored_job *job = &moving->tried->stored;
    motleyd *daemon = moving->tried->daemon;
    char url[MAX_ADDRESS + 256];
    moving->with = worker_contact(daemon);
    (void)snprintf(url, sizeof url,
                   "%s/v1/worker/blobs%s%s?node=%" PRId64 "&epoch=%" PRId64 "&job=%" PRId64
                   "&generation=%" PRId64,
                   moving->with.url, moving->is_upload ? "" : "/",
                   moving->is_upload ? "" : moving->blob->cid.text, moving->with.node,
                   moving->with.epoch, job->id, job->generation);
    moving->call = (outgoing){.daemon = daemon,
                              .method = moving->is_upload ? "POST" : "GET",
                              .silence_us = SILENCE_US + moving->blob->size / 20,
                              .on_bytes = moving->is_upload ? NULL : keep_bytes,
                              .is_unwanted = is_unwanted};
    if (moving->is_upload) {
        moving->call.body = moving->blob->content;
        moving->call.file = moving->file;
        moving->call.size = (size_t)moving->blob->size;
    } else {
        (void)cid_end(moving->hasher);
        moving->received = 0;
        if (!(moving->hasher = cid_begin()) || ftruncate(moving->file, 0) != 0)
            (void)OUT_OF_MEMORY(&moving->call.error);
    }
    if (moving->file > 0)
        (void)lseek(moving->file, 0, SEEK_SET);
    outgoing_run(&moving->call, url, access_join_token(daemon));
    (void)outgoing_check(&moving->call);
    outgoing_free(&moving->call);
}

/* It tries for as long as the pool might be without a coordinator and the lease still hold. */
static motley_status move_blob(transfer *moving, motley_error *error) {
    const outgoing *call = &moving->call;
    for (uint64_t failing_ns = 0;; (void)usleep(RETRY_US)) {
        try_once(moving);
        const bool may_pass =
            call->error.status != STORE_FULL && (call->status < 400 || call->status == 429 ||
                                                 (call->status > 500 && call->status != 507));
        failing_ns = failing_ns ? failing_ns : steady_ns();
        if (call->error.status == MOTLEY_OK)
            return MOTLEY_OK;
        if (!may_pass || is_stopped(moving) || call->daemon->has_stopped ||
            steady_ns() - failing_ns > (uint64_t)moving->with.lease_us * 4000)
            break;
    }
    const motley_status status = call->status == 404   ? MOTLEY_INVALID
                                 : call->status == 413 ? MOTLEY_LIMIT
                                 : call->status == 507 || call->error.status == STORE_FULL
                                     ? STORE_FULL
                                     : MOTLEY_FAILED;
    return MOTLEY_FAIL(error, status, "cannot %s: %s",
                       moving->is_upload ? "send an output" : "fetch a blob", call->error.message);
}

/* A cache needs no flush, as each file is checked against its id whenever it is read. */
static motley_status download(attempt *tried, const stored_blob *blob, motley_error *error) {
    const motleyd *daemon = tried->daemon;
    char draft[PATH_MAX], path[PATH_MAX];
    transfer moving = {.tried = tried, .blob = blob};
    if (path_print(draft, "%s/XXXXXX", daemon->draft_dir) ||
        blob_path(daemon, blob->cid.text, path) || (moving.file = mkostemp(draft, O_CLOEXEC)) < 0)
        return attempt_fail_on_disk(errno, "cannot keep a blob", error);
    const uint64_t start_ns = steady_ns();
    motley_status status = move_blob(&moving, error);
    if (strcmp(cid_end(moving.hasher).text, blob->cid.text) != 0 && status == MOTLEY_OK)
        status =
            MOTLEY_FAIL(error, MOTLEY_FAILED, "the blob %s was damaged on its way", blob->cid.text);
    if (status == MOTLEY_OK && rename(draft, path) != 0)
        status = attempt_fail_on_disk(errno, "cannot keep a blob", error);
    if (status == MOTLEY_OK)
        cache_note_speed(daemon->worker->cache, blob->size, steady_ns() - start_ns);
    else
        (void)unlink(draft);
    (void)close(moving.file);
    return status;
}

motley_status transfers_fetch(attempt *tried, motley_error *error) {
    for (; tried->held_blobs < tried->blob_count; tried->held_blobs++) {
        const stored_blob *blob = &tried->blobs[tried->held_blobs].blob;
        if (!blob->content)
            MOTLEY_TRY(cache_hold(tried->daemon->worker->cache, blob, tried, download, error));
    }
    return MOTLEY_OK;
}

static motley_status upload(attempt *tried, job_output *output, motley_error *error) {
    transfer moving = {.tried = tried, .blob = &output->draft.blob, .is_upload = true};
    if (output->draft.path && (moving.file = open(output->draft.path, O_RDONLY | O_CLOEXEC)) < 0)
        return attempt_fail_on_disk(errno, "cannot read an output", error);
    const motley_status status = move_blob(&moving, error);
    if (output->draft.path)
        (void)close(moving.file);
    output->was_sent = true;
    return status;
}

motley_status transfers_send(attempt *tried, motley_error *error) {
    while (tried->held_blobs) {
        const stored_blob *blob = &tried->blobs[--tried->held_blobs].blob;
        if (!blob->content)
            cache_release(tried->daemon->worker->cache, blob, tried->met_damage);
    }
    int64_t enclosed = 0;
    for (job_output *output = tried->outputs; output; output = output->next) {
        const int64_t size = output->draft.blob.size;
        if (size > MAX_ENCLOSED || (enclosed += size) > MAX_ALL_ENCLOSED)
            MOTLEY_TRY(upload(tried, output, error));
    }
    return MOTLEY_OK;
}
