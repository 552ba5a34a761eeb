/* /v1/blobs; and /v1/worker/blobs, where a lease stands for the owner. */
#include "blobs.h"
#include "content.h"
#include "daemon/access/access.h"
#include "daemon/access/workers.h"
#include "daemon/chores.h"
#include "daemon/fields.h"
#include "daemon/store/owners.h"

#include <stdlib.h>

#define BYTES_TYPE "application/octet-stream"
#define STRANGER_KEY "pool.max_stranger_output"

enum { BYTES_BETWEEN_CHECKS = 4 << 20 };

/* A blob on its way in or out. */
typedef struct transfer {
    store_request asked;
    chore chore;
    blob_draft draft;
    motley_error error;
    int64_t keep_us, checked_size;
    int64_t most_for_lease; /* 0 unless it comes from a stranger's node */
    int file;
    bool is_for_worker;
} transfer;

static transfer *transfer_of(chore *step) {
    return (transfer *)((char *)step - offsetof(transfer, chore));
}

static void free_draft(chore *step) {
    draft_free(&transfer_of(step)->draft);
}

static void free_transfer(chore *step) {
    free(transfer_of(step));
}

/* Away from the loop, as removing a large file takes a while. */
static void end_transfer(transfer *moving) {
    moving->chore = (chore){.work = free_draft, .done = free_transfer};
    if (moving->draft.path) {
        chore_start(moving->asked.daemon, &moving->chore);
        return;
    }
    draft_free(&moving->draft);
    free(moving);
}

static void fail_transfer(transfer *moving, const motley_error *error) {
    store_fail_request(moving->asked.request, error);
    end_transfer(moving);
}

/* Uploads */

static motley_status run_upload(store_call *call, transaction *within, motley_error *error) {
    transfer *upload = (transfer *)call;
    int64_t owner = caller_of(upload->asked.request)->owner_id;
    const stored_blob *blob = &upload->draft.blob;
    lease *held;
    if (upload->is_for_worker) {
        MOTLEY_TRY(lease_of_request(within, upload->asked.request, &held, error));
        owner = lease_uploader(held);
        /* One that is sent again, since its answer was lost, counts once. */
        if (upload->most_for_lease && !store_get_blob(within, owner, blob->cid.text, NULL) &&
            (held->blob_bytes += blob->size) > upload->most_for_lease)
            return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                               "this attempt has sent more than " STRANGER_KEY);
    }
    MOTLEY_TRY(store_check_room(within, owner, &blob, 1, error));
    MOTLEY_TRY(draft_publish(&upload->draft, error));
    store_add_blob(within, owner, blob, upload->keep_us);
    return MOTLEY_OK;
}

static void finish_upload(store_call *call, const motley_error *error) {
    transfer *upload = (transfer *)call;
    const stored_blob *blob = &upload->draft.blob;
    if (error && upload->draft.path)
        blobs_forget_stray(upload->asked.daemon, &blob->cid);
    if (error) {
        fail_transfer(upload, error);
        return;
    }
    http_reply_json(upload->asked.request, 200,
                    json_pack("{s:s,s:I}", "cid", blob->cid.text, "size", (json_int_t)blob->size));
    end_transfer(upload);
}

static void seal(chore *step) {
    transfer *upload = transfer_of(step);
    upload->error.status = draft_seal(&upload->draft, &upload->error);
}

static void after_sealing(chore *step) {
    transfer *upload = transfer_of(step);
    if (upload->error.status != MOTLEY_OK)
        fail_transfer(upload, &upload->error);
    else
        store_write(upload->asked.daemon, &upload->asked.call);
}

static motley_status check_size(const transfer *upload, int64_t size, motley_error *error) {
    const caller *who = caller_of(upload->asked.request);
    char text[BYTES_TEXT_SIZE];
    if (!upload->is_for_worker && who->max_stored_bytes != NO_CAP && size > who->max_stored_bytes)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "this is more than %s's max_stored_bytes of %s",
                           who->owner, bytes_text((uint64_t)who->max_stored_bytes, text));
    return MOTLEY_OK;
}

static motley_status take_bytes(transfer *upload, const void *bytes, size_t size,
                                motley_error *error) {
    int64_t total = upload->draft.blob.size + (int64_t)size;
    MOTLEY_TRY(check_size(upload, total, error));
    if (total - upload->checked_size > BYTES_BETWEEN_CHECKS) {
        upload->checked_size = total;
        MOTLEY_TRY(blobs_check_disk(upload->asked.daemon, size, error));
    }
    return draft_write(&upload->draft, bytes, size, error);
}

static void on_bytes(void *context, const void *bytes, size_t size) {
    transfer *upload = context;
    if (take_bytes(upload, bytes, size, &upload->error) != MOTLEY_OK)
        fail_transfer(upload, &upload->error);
}

static void on_end(void *context, int status, const char *problem) {
    transfer *upload = context;
    upload->chore = (chore){.work = seal, .done = after_sealing};
    if (problem) {
        http_fail(upload->asked.request, status, "%s", problem);
        end_transfer(upload);
    } else if (upload->draft.path) {
        chore_start(upload->asked.daemon, &upload->chore);
    } else {
        seal(&upload->chore);
        after_sealing(&upload->chore);
    }
}

static void start_upload(motleyd *daemon, http_request *request, bool is_for_worker) {
    transfer *upload = store_request_new(daemon, request, NULL, sizeof *upload, run_upload);
    if (!upload)
        return;
    upload->asked.call.done = finish_upload;
    upload->draft.daemon = daemon;
    upload->is_for_worker = is_for_worker;
    upload->keep_us =
        is_for_worker ? WORKER_KEEP_US : setting_int(daemon->settings, "blobs.keep") / 1000;
    if (is_for_worker && !caller_is_house(caller_of(request)))
        upload->most_for_lease = setting_int(daemon->settings, STRANGER_KEY);
    const char *key = "blobs.max_size";
    if (upload->most_for_lease && upload->most_for_lease < setting_int(daemon->settings, key))
        key = STRANGER_KEY;
    const int64_t most = setting_int(daemon->settings, key);
    int64_t size = http_declared_size(request);
    char text[BYTES_TEXT_SIZE];
    motley_status status = check_size(upload, size, &upload->error);
    if (size > most)
        status = MOTLEY_FAIL(&upload->error, MOTLEY_LIMIT, "this is more than %s, %s", key,
                             bytes_text((uint64_t)most, text));
    if (status || blobs_check_disk(daemon, size > 0 ? (uint64_t)size : 0, &upload->error))
        fail_transfer(upload, &upload->error);
    else
        http_receive(request, &(http_receiver){on_bytes, on_end, upload, (uint64_t)most, key});
}

static void upload_blob(http_request *request, void *daemon) {
    start_upload(daemon, request, false);
}

static void upload_output(http_request *request, void *daemon) {
    start_upload(daemon, request, true);
}

/* Downloads */

static motley_status read_cid(const http_request *request, const char **out_cid,
                              motley_error *error) {
    *out_cid = http_parameter(request, "cid");
    return cid_is_valid(*out_cid)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, STORE_ABSENT,
                             "there is no blob \"%.100s\": an id has %d characters, and starts "
                             "with bafkrei",
                             *out_cid, CID_LENGTH);
}

/* HEAD asks whether a job of the caller's could use it, so even an administrator must hold it. */
static motley_status run_download(store_call *call, transaction *within, motley_error *error) {
    transfer *download = (transfer *)call;
    const http_request *request = download->asked.request;
    const char *cid;
    MOTLEY_TRY(read_cid(request, &cid, error));
    int64_t owner = strcmp(http_method(request), "HEAD") == 0 ? caller_of(request)->owner_id
                                                              : caller_scope(request);
    return store_get_blob(within, owner, cid, &download->draft.blob)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, STORE_ABSENT, "you have no blob %s", cid);
}

static bool is_other_blob(void *cid, const char *what, const char *name, const char *other) {
    (void)what, (void)name;
    return strcmp(cid, other) != 0;
}

static motley_status run_fetch(store_call *call, transaction *within, motley_error *error) {
    transfer *download = (transfer *)call;
    const char *cid;
    lease *held;
    MOTLEY_TRY(read_cid(download->asked.request, &cid, error));
    MOTLEY_TRY(lease_of_request(within, download->asked.request, &held, error));
    const stored_job *job = lease_job(within, held);
    return job && !stored_job_visit_blobs(job, is_other_blob, (void *)cid) &&
                   store_get_blob(within, job->owner, cid, &download->draft.blob)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, STORE_ABSENT, "the job has no blob %s", cid);
}

static void verify(chore *step) {
    transfer *download = transfer_of(step);
    download->error.status =
        blob_open(download->asked.daemon, &download->draft.blob, &download->file, &download->error);
}

static void send_verified(chore *step) {
    transfer *download = transfer_of(step);
    http_request *request = download->asked.request;
    const stored_blob *blob = &download->draft.blob;
    struct evbuffer *body = NULL;
    if (download->error.status != MOTLEY_OK) {
        bool is_as_absent = download->error.status == MOTLEY_INVALID &&
                            (strcmp(http_method(request), "HEAD") == 0 || download->is_for_worker);
        http_fail(request, is_as_absent ? 404 : 500, "%s", download->error.message);
    } else if (download->file >= 0) {
        http_reply_file(request, BYTES_TYPE, download->file, (uint64_t)blob->size);
    } else {
        body = evbuffer_new();
        if (body && evbuffer_add(body, blob->content, (size_t)blob->size) == 0)
            http_reply(request, 200, BYTES_TYPE, body, false);
        else
            http_reply_json(request, 200, NULL);
    }
    if (body)
        evbuffer_free(body);
    end_transfer(download);
}

static void after_finding(store_call *call, const motley_error *error) {
    transfer *download = (transfer *)call;
    download->chore = (chore){.work = verify, .done = send_verified};
    if (error) {
        fail_transfer(download, error);
    } else if (download->draft.blob.content) {
        verify(&download->chore);
        send_verified(&download->chore);
    } else {
        chore_start(download->asked.daemon, &download->chore);
    }
}

static void download_blob(http_request *request, void *daemon) {
    store_call *call = store_request_new(daemon, request, NULL, sizeof(transfer), run_download);
    if (!call)
        return;
    call->done = after_finding;
    store_read(daemon, call);
}

/* As a write, since only those know the leases. */
static void fetch_input(http_request *request, void *daemon) {
    transfer *download = store_request_new(daemon, request, NULL, sizeof *download, run_fetch);
    if (!download)
        return;
    download->asked.call.done = after_finding;
    download->is_for_worker = true;
    store_write(daemon, &download->asked.call);
}

/* The rest */

static motley_status run_delete(store_call *call, transaction *within, motley_error *error) {
    store_request *asked = (store_request *)call;
    const char *cid;
    MOTLEY_TRY(read_cid(asked->request, &cid, error));
    asked->reply = json_pack("{s:s}", "cid", cid);
    return store_drop_blob(within, caller_of(asked->request)->owner_id, cid, error);
}

static void finish_delete(store_call *call, const motley_error *error) {
    if (!error)
        blobs_collect(((store_request *)call)->daemon);
    store_request_done(call, error);
}

static void delete_blob(http_request *request, void *daemon) {
    store_call *call = store_request_new(daemon, request, NULL, sizeof(store_request), run_delete);
    if (!call)
        return;
    call->done = finish_delete;
    store_write(daemon, call);
}

static motley_status run_list(store_call *call, transaction *within, motley_error *error) {
    store_request *asked = (store_request *)call;
    int64_t after = 0, limit = DEFAULT_PAGE;
    MOTLEY_TRY(query_int(asked->request, "after", 0, INT64_MAX, &after, error));
    MOTLEY_TRY(query_int(asked->request, "limit", 1, MAX_PAGE, &limit, error));
    asked->reply = store_list_blobs(within, caller_of(asked->request)->owner_id, after, limit);
    return MOTLEY_OK;
}

static void list_blobs(http_request *request, void *daemon) {
    store_answer_read(daemon, request, run_list);
}

motley_status blobs_add_routes(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {
        {"POST", "/v1/blobs", upload_blob, ROLE_USER, HTTP_STREAMS_BODY},
        {"GET", "/v1/blobs", list_blobs, ROLE_USER, 0},
        {"GET", "/v1/blobs/{cid}", download_blob, ROLE_USER, 0},
        {"DELETE", "/v1/blobs/{cid}", delete_blob, ROLE_USER, 0},
        {"POST", "/v1/worker/blobs", upload_output, ROLE_WORKER, HTTP_STREAMS_BODY},
        {"GET", "/v1/worker/blobs/{cid}", fetch_input, ROLE_WORKER, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), daemon, error);
}
