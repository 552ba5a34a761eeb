/* Taking a new job. */
#include "funds.h"
#include "job_life.h"
#include "owners.h"
#include "support/fnv.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>

enum { HASH_SIZE = 16 };

typedef struct submission {
    transaction *within;
    const new_job *job;
    json_t *manifest;
    int64_t input_bytes;
    uint8_t request_hash[HASH_SIZE], result_key[HASH_SIZE];
} submission;

/* Takes `value`. */
static void hash_json(transaction *within, json_t *value, uint8_t hash[HASH_SIZE]) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    if (text)
        (void)crypto_generichash(hash, HASH_SIZE, (const uint8_t *)text, strlen(text), NULL, 0);
    else
        transaction_lacks_memory(within);
    free(text);
    json_decref(value);
}

static motley_status find_repetition(submission *taken, int64_t *out_id, motley_error *error) {
    const new_job *job = taken->job;
    if (!job->spec->idempotency_key)
        return MOTLEY_OK;
    hash_json(taken->within, json_incref((json_t *)job->request), taken->request_hash);
    sql_rows *row = sql_query(taken->within->db, "job_with_key", SQL_INT(job->owner),
                              SQL_TEXT(job->spec->idempotency_key));
    size_t size;
    const void *hash = sql_bytes(row, "request_hash", &size);
    *out_id = sql_int(row, "id");
    if (row && (size != HASH_SIZE || memcmp(hash, taken->request_hash, size) != 0))
        return MOTLEY_FAIL(error, STORE_CONFLICT,
                           "job %" PRId64 " has this idempotency_key, and asked for something else",
                           *out_id);
    return MOTLEY_OK;
}

motley_status store_check_nodes(transaction *within, const job_spec *spec, motley_error *error) {
    int64_t count = 0, suited = 0;
    FOR_EACH_NODE (node, within) {
        count += node->traits.has.cores > 0;
        suited += node->traits.has.cores > 0 && node_suits(node, spec, NULL) == MOTLEY_OK;
        if (suited == spec->ranks)
            return MOTLEY_OK;
    }
    if (!count)
        return MOTLEY_OK; /* the first may yet join */
    if (suited)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "it can never run: it needs %" PRId64 " nodes, and %" PRId64
                           " of the pool's could run it",
                           spec->ranks, suited);
    FOR_EACH_NODE (node, within)
        if (node->traits.has.cores && node_suits(node, spec, error) != MOTLEY_OK)
            return roster_is_lone(within)
                       ? MOTLEY_UNSUPPORTED
                       : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                                     "no node of the pool can run it; on %s, for one, %s",
                                     node->name, error->message);
    return MOTLEY_OK;
}

static motley_status check_caps(const submission *taken, const job_rules *rules,
                                motley_error *error) {
    const job_spec *spec = taken->job->spec;
    owner_record owner;
    (void)store_get_owner(taken->within, taken->job->owner, &owner);
    if (spec->priority > owner.caps.max_priority)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN,
                           "the priority \"%s\" is above %s's max_priority, \"%s\"",
                           priority_name(spec->priority), owner.name,
                           priority_name((int32_t)owner.caps.max_priority));
    if (owner.caps.max_gpus != NO_CAP && spec->needs.min_gpus > owner.caps.max_gpus)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN,
                           "it can never run: it needs more GPUs than %s's max_gpus, %" PRId64,
                           owner.name, owner.caps.max_gpus);
    bool has_cap = owner.caps.max_queued != NO_CAP;
    if (owner.queued >= (has_cap ? owner.caps.max_queued : rules->max_queued))
        return MOTLEY_FAIL(
            error, MOTLEY_BUSY,
            "%s has %" PRId64 " jobs that have not ended, which is all that %s allows", owner.name,
            owner.queued, has_cap ? "its max_queued" : "jobs.max_queued");
    return MOTLEY_OK;
}

/* The same code on inputs within a factor of two in size. */
static uint64_t signature_of(const submission *taken, const char *line) {
    const job_spec *spec = taken->job->spec;
    uint64_t hash = (uint64_t)__builtin_clzll((uint64_t)taken->input_bytes | 1);
    hash = fnv_text(fnv_text(hash, line), spec->model ? spec->model : "");
    return hash >> 8;
}

static int64_t insert(submission *taken) {
    transaction *within = taken->within;
    const new_job *job = taken->job;
    const job_spec *spec = job->spec;
    /* A job that waits for a GPU, or for certain nodes, does not hold up its owner's others. */
    char line[LINE_SIZE];
    (void)snprintf(line, sizeof line, "%d/%" PRId64 "/%s/%d", spec->priority, job->owner,
                   spec->kind, (spec->needs.min_gpus > 0) + 2 * spec_is_choosy(spec));
    int64_t expires_us = job->deadline_us,
            start_by_us = within->now_us + spec->needs.max_latency_us;
    if (spec->needs.max_latency_us && (!expires_us || start_by_us < expires_us))
        expires_us = start_by_us;
    json_t *described = transaction_need(within, spec_describe(spec));
    const json_t *needs = json_object_get(described, "requirements");
    hash_json(within,
              json_pack("[s,s,s,s?,O,O,O,O]", motley_version(), spec->kind, job->runner_version,
                        spec->model, json_object_get(described, "inputs"),
                        json_object_get(described, "parameters"), json_object_get(needs, "gpus"),
                        json_object_get(needs, "prefer")),
              taken->result_key);
    char *spec_text = transaction_dump(within, described);
    char *manifest_text = transaction_dump(within, taken->manifest);
    sql_run(within->db, "add_job", SQL_INT(job->owner), SQL_TEXT(line), SQL_TEXT(spec_text),
            SQL_TEXT(manifest_text), SQL_INT(signature_of(taken, line)),
            SQL_TEXT(spec->idempotency_key),
            SQL_BYTES(spec->idempotency_key ? taken->request_hash : NULL, HASH_SIZE),
            SQL_BYTES(taken->result_key, HASH_SIZE), SQL_INT(within->now_us),
            SQL_INT_IF(job->deadline_us, job->deadline_us), SQL_INT_IF(expires_us, expires_us),
            SQL_INT(++within->counts.job));
    free(spec_text);
    free(manifest_text);
    json_decref(described);
    owner_count(within, job->owner, 1, 0);
    job_hold_blobs(within, job->owner, spec, taken->manifest, 0, 1);
    return within->counts.job;
}

static void answer_from_cache(const submission *taken, int64_t id, const job_rules *rules) {
    transaction *within = taken->within;
    int64_t owner = taken->job->owner;
    sql_rows *row = sql_query(within->db, "earlier_result", SQL_INT(owner),
                              SQL_BYTES(taken->result_key, HASH_SIZE));
    if (!row)
        return;
    char reason[64];
    (void)snprintf(reason, sizeof reason, "job %" PRId64 " had this result", sql_int(row, "id"));
    json_t *outputs = transaction_need(within, row_json(row, "outputs")), *cid;
    const char *name;
    bool is_whole = true;
    json_object_foreach (outputs, name, cid) {
        is_whole &= store_keep_blob(within, owner, json_string_value(cid), rules->keep_jobs_us);
    }
    stored_job job;
    if (is_whole && job_load(within, owner, id, &job)) {
        job_end(within, &job, &(job_ending){JOB_COMPLETED, reason, outputs, true, true}, rules);
        stored_job_free(&job);
    }
    json_decref(outputs);
}

motley_status store_add_job(transaction *within, const new_job *job, const job_rules *rules,
                            int64_t *out_id, motley_error *error) {
    submission taken = {.within = within, .job = job};
    *out_id = 0;
    MOTLEY_TRY(find_repetition(&taken, out_id, error));
    if (*out_id)
        return MOTLEY_OK;
    if (job->obstacle)
        return MOTLEY_FAIL(error, job->obstacle->status, "%s", job->obstacle->message);
    MOTLEY_TRY(store_check_nodes(within, job->spec, error));
    MOTLEY_TRY(check_caps(&taken, rules, error));
    motley_status status =
        job_find_blobs(within, job->owner, job->spec, &taken.manifest, &taken.input_bytes, error);
    if (status == MOTLEY_OK)
        status = funds_admit(within, job->owner, job->spec->budget, error);
    if (status == MOTLEY_OK)
        *out_id = insert(&taken);
    if (status == MOTLEY_OK && job->spec->may_use_cache)
        answer_from_cache(&taken, *out_id, rules);
    json_decref(taken.manifest);
    return status;
}
