#include "job_life.h"

#include "funds.h"

#include <stdlib.h>

const char *const job_state_names[] = {"queued", "starting",  "running", "completed",
                                       "failed", "cancelled", NULL};

void stored_job_free(stored_job *job) {
    json_decref(job->json);
    json_decref(job->manifest);
    json_decref(job->checkpoints);
    json_decref(job->claim);
    *job = (stored_job){0};
}

stored_job stored_job_share(const stored_job *job) {
    json_t *const values[] = {job->json, job->manifest, job->checkpoints, job->claim};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        (void)json_incref(values[i]);
    return *job;
}

bool stored_job_visit_blobs(const stored_job *job, blob_visitor *visit, void *context) {
    return spec_visit_blobs(&job->spec, job->manifest, visit, context) &&
           visit_named_blobs(job->checkpoints, "the checkpoint", visit, context) &&
           visit_named_blobs(stored_job_claimed(job), "the claimed output", visit, context);
}

bool job_load(transaction *within, int64_t scope, int64_t id, stored_job *out_job) {
    return job_read(within, sql_query(within->db, "job", SQL_INT(id), SQL_INT(scope)), out_job);
}

void job_lose_spec(transaction *within, stored_job *job) {
    json_decref(job->json);
    job->json = transaction_need(within, json_pack("{s:s}", "kind", "damaged"));
    job->damage = "spec";
    (void)spec_read(job->json, &job->spec, &(motley_error)MOTLEY_ERROR_INIT);
}

static bool is_cid(void *context, const char *what, const char *name, const char *cid) {
    (void)context, (void)what, (void)name;
    return cid_is_valid(cid);
}

/* An object that is {NAME: CID}, or has that as `key`. */
static json_t *read_blobs(transaction *within, sql_rows *row, const char *column, const char *key,
                          const char **damage) {
    json_t *value = transaction_need(within, row_object(row, column, damage));
    if (visit_named_blobs(key ? json_object_get(value, key) : value, "", is_cid, NULL))
        return value;
    json_decref(value);
    *damage = column;
    return json_null();
}

bool job_read(transaction *within, sql_rows *row, stored_job *out_job) {
    const char *damage = NULL;
    *out_job = (stored_job){0};
    if (!row)
        return false;
    *out_job = (stored_job){.id = sql_int(row, "id"),
                            .owner = sql_int(row, "owner"),
                            .signature = (uint64_t)sql_int(row, "signature"),
                            .deadline_us = sql_int(row, "deadline_us"),
                            .generation = sql_int(row, "generation"),
                            .attempts = sql_int(row, "attempts"),
                            .failures = sql_int(row, "failures"),
                            .restarts = sql_int(row, "restarts"),
                            .is_cancelling = sql_int(row, "is_cancelling")};
    if (snprintf(out_job->line, sizeof out_job->line, "%s", sql_text(row, "line")) >= LINE_SIZE)
        damage = "line";
    while (out_job->state < JOB_CANCELLED &&
           strcmp(job_state_names[out_job->state], sql_text(row, "state")) != 0)
        out_job->state++;
    out_job->json = transaction_need(within, row_object(row, "spec", &damage));
    out_job->manifest = read_blobs(within, row, "manifest", "files", &damage);
    out_job->checkpoints = read_blobs(within, row, "checkpoints", NULL, &damage);
    out_job->claim = read_blobs(within, row, "claim", "outputs", &damage);
    out_job->damage = damage;
    motley_error problem = MOTLEY_ERROR_INIT;
    if (spec_read(out_job->json, &out_job->spec, &problem) != MOTLEY_OK)
        job_lose_spec(within, out_job);
    if (!sql_has_failed(within->db))
        return true;
    stored_job_free(out_job);
    return false;
}

typedef struct blob_visit {
    transaction *within;
    int64_t owner, keep_us, bytes;
    int more;
    motley_error *error;
} blob_visit;

static bool find_blob(void *context, const char *what, const char *name, const char *cid) {
    blob_visit *visit = context;
    const int64_t size = holding_size(visit->within, visit->owner, cid);
    visit->bytes += size;
    if (size < 0)
        motley_error_set(visit->error, MOTLEY_INVALID,
                         "%s \"%.100s\": you have no blob %s; POST it to /v1/blobs first", what,
                         name, cid);
    return size >= 0;
}

motley_status job_find_blobs(transaction *within, int64_t owner, const job_spec *spec,
                             json_t **out_manifest, int64_t *out_input_bytes, motley_error *error) {
    stored_blob model = {0};
    if (spec->model)
        (void)store_get_blob(within, owner, spec->model, &model);
    motley_status status =
        model.content ? manifest_read(model.content, (size_t)model.size, out_manifest, error)
                      : MOTLEY_OK;
    free(model.content);
    MOTLEY_TRY(status);
    blob_visit visit = {within, owner, .bytes = -model.size, .error = error};
    const bool has_all = spec_visit_blobs(spec, *out_manifest, find_blob, &visit);
    *out_input_bytes = visit.bytes;
    return has_all ? MOTLEY_OK : MOTLEY_INVALID;
}

static bool hold_blob(void *context, const char *what, const char *name, const char *cid) {
    (void)what, (void)name;
    const blob_visit *visit = context;
    holding_change(visit->within, visit->owner, cid, visit->keep_us, visit->more);
    return true;
}

void job_hold_blobs(transaction *within, int64_t owner, const job_spec *spec,
                    const json_t *manifest, int64_t keep_us, int more) {
    (void)spec_visit_blobs(spec, manifest, hold_blob,
                           &(blob_visit){within, owner, keep_us, .more = more});
}

void job_hold_named(transaction *within, int64_t owner, json_t *cids, int64_t keep_us, int more) {
    (void)visit_named_blobs(cids, "", hold_blob,
                            &(blob_visit){within, owner, keep_us, .more = more});
}

void job_end(transaction *within, const stored_job *job, const job_ending *ending,
             const job_rules *rules) {
    const bool leaves_checkpoints = !ending->outputs && json_object_size(job->checkpoints);
    char *outputs =
        transaction_dump(within, leaves_checkpoints ? job->checkpoints : ending->outputs);
    sql_run(within->db, "end_job", SQL_INT(job->id), SQL_TEXT(job_state_names[ending->state]),
            SQL_TEXT(ending->reason), SQL_TEXT(outputs), SQL_INT(within->now_us),
            SQL_INT(ending->is_cached), SQL_INT(ending->is_repeatable));
    free(outputs);
    funds_settle(within, job, ending->state == JOB_COMPLETED ? MOTLEY_MARKET_COMPLETED : 0);
    owner_count(within, job->owner, -1, 0);
    job_hold_blobs(within, job->owner, &job->spec, job->manifest, rules->keep_blobs_us, -1);
    job_hold_named(within, job->owner, job->checkpoints,
                   leaves_checkpoints ? rules->keep_jobs_us : 0, -1);
    job_hold_named(within, job->owner, stored_job_claimed(job), 0, -1);
    transaction_note_ended(within, job->id, job->owner, ending->state);
}

void job_end_as_cancelled(transaction *within, const stored_job *job, const job_rules *rules) {
    job_end(within, job, &(job_ending){.state = JOB_CANCELLED, .reason = "it was cancelled"},
            rules);
}

void job_queue_again(transaction *within, const stored_job *job, int64_t pause_us,
                     const char *reason) {
    store_delay_job(within, job, within->now_us + pause_us, reason);
    job_log(within, job->id, "%s", reason);
}

void job_drop_leases(transaction *within, int64_t id) {
    for (lease *held; (held = lease_of_job(within, id, NULL));)
        lease_remove(within, held);
}

bool job_leave_to_rival(transaction *within, lease *held) {
    const lease *rival = lease_of_job(within, held->job, held);
    if (!rival || rival->generation == held->generation)
        return false;
    sql_run(within->db, "set_job_node", SQL_INT(held->job), SQL_TEXT(rival->node->name));
    lease_remove(within, held);
    return true;
}

void job_log(transaction *within, int64_t id, const char *format, ...) {
    char text[2 * sizeof(motley_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    job_add_log_line(within, id, within->now_us, text);
}

void job_add_log_line(transaction *within, int64_t id, int64_t time_us, const char *text) {
    sql_run(within->db, "add_log_line", SQL_INT(id), SQL_INT(time_us), SQL_TEXT(text));
}
