/* What a worker is told, as JSON. worker/shifts.c reads it, and docs/workers.md describes it. */
#include "daemon/fields.h"
#include "daemon/store/owners.h"
#include "internal.h"

#include <stdlib.h>

/* A blob of up to this size goes with the order, as fetching it would take longer than sending it
 * again. */
enum { MAX_ENCLOSED = 2048 };

typedef struct letter {
    step *doing;
    transaction *within;
    json_t *whole, *jobs; /* the latter of the last shift */
    int64_t owner;
} letter;

/* NULL after a failure. */
static json_t *part_of(letter *written, const char *key, json_t *(*make)(void)) {
    if (!written->whole)
        written->whole = transaction_need(written->within, json_object());
    if (!json_object_get(written->whole, key) && json_object_set_new(written->whole, key, make()))
        transaction_lacks_memory(written->within);
    return json_object_get(written->whole, key);
}

static bool describe_blob(void *context, const char *what, const char *name, const char *cid) {
    (void)what, (void)name;
    letter *written = context;
    json_t *blobs = part_of(written, "blobs", json_object);
    if (json_object_get(blobs, cid))
        return true;
    stored_blob blob = {.size = store_blob_size(written->within, written->owner, cid)};
    if (blob.size <= MAX_ENCLOSED)
        (void)store_get_blob(written->within, written->owner, cid, &blob);
    if (json_object_set_new(
            blobs, cid,
            json_pack("{s:I,s:o*}", "size", (json_int_t)blob.size, "data",
                      blob.content ? base64_json(blob.content, (size_t)blob.size) : NULL)) != 0)
        transaction_lacks_memory(written->within);
    free(blob.content);
    return true;
}

static void begin_shift(letter *written, const lease *held) {
    const attempt_terms terms = terms_of_lease(written->doing, held);
    const grant *given = &held->held;
    written->jobs = json_array();
    json_t *work = json_pack(
        "{s:I,s:I,s:I,s:I,s:b,s:s,s:I,s:I,s:I,s:o}", "cores", (json_int_t)given->cores, "memory",
        (json_int_t)given->memory, "gpus", (json_int_t)given->gpus, "gpu_memory",
        (json_int_t)given->gpu_memory, "shares_gpus", given->shares_gpus, "owner", terms.owner,
        "max_run_us", (json_int_t)terms.max_run_us, "max_log", (json_int_t)terms.max_log_bytes,
        "max_output", (json_int_t)terms.max_output_bytes, "jobs", written->jobs);
    transaction_append(written->within, part_of(written, "shifts", json_array), work);
    if (transaction_has_failed(written->within))
        written->jobs = NULL;
}

static json_t *if_object(json_t *value) {
    return json_is_object(value) ? value : NULL;
}

/* The deadline counts from now, as the two clocks may differ. */
static void start_lease(void *context, lease *held, bool begins_shift) {
    letter *written = context;
    const stored_job *job = &held->loaded;
    if (begins_shift)
        begin_shift(written, held);
    written->owner = job->owner;
    (void)stored_job_visit_blobs(job, describe_blob, written);
    transaction_append(
        written->within, written->jobs,
        json_pack("{s:I,s:I,s:I,s:I,s:i,s:O,s:O*,s:O*,s:O*,s:o*}", "job", (json_int_t)held->job,
                  "generation", (json_int_t)held->generation, "attempt", (json_int_t)job->attempts,
                  "failures", (json_int_t)job->failures, "rank", held->rank, "spec", job->json,
                  "manifest", if_object(job->manifest), "checkpoints", if_object(job->checkpoints),
                  "claimed", stored_job_claimed(job), "deadline_in_us",
                  job->deadline_us
                      ? json_integer(job->deadline_us - transaction_now(written->within))
                      : NULL));
}

static void stop_lease(void *context, int64_t job, int64_t generation, lease_stop why) {
    letter *written = context;
    transaction_append(written->within, part_of(written, "stop", json_array),
                       json_pack("[I,I,i]", (json_int_t)job, (json_int_t)generation, why));
}

static void tell_meeting(void *context, const lease *held) {
    letter *written = context;
    transaction_append(
        written->within, part_of(written, "meet", json_array),
        json_pack("[I,I,s]", (json_int_t)held->job, (json_int_t)held->generation, held->meeting));
}

json_t *orders_write(step *doing, pool_node *node, tenure *tenures, size_t count) {
    letter written = {.doing = doing, .within = doing->plan.within};
    deliver(written.within, node, tenures, count,
            &(courier){start_lease, stop_lease, tell_meeting, &written});
    return written.whole;
}
