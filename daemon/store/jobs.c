/* Showing, cancelling and forgetting jobs. */
#include "daemon/fields.h"
#include "job_life.h"
#include "usage.h"

#include <inttypes.h>
#include <stdlib.h>

/* Of what the jobs of a page asked for. As JSON values, they take many times that. */
enum { MAX_PAGE_BYTES = 2 << 20 };

static motley_status absent(int64_t id, motley_error *error) {
    return MOTLEY_FAIL(error, STORE_ABSENT, "you have no job %" PRId64, id);
}

static json_t *names_in(const char *lines) {
    json_t *names = json_array();
    for (const char *at = lines, *end; at; at = *end ? end + 1 : NULL) {
        end = strchrnul(at, '\n');
        (void)json_array_append_new(names, json_stringn(at, (size_t)(end - at)));
    }
    return names;
}

static json_t *object_in(sql_rows *row, const char *column, const char **damage) {
    json_t *value = row_object(row, column, damage);
    return json_is_null(value) ? json_object() : value;
}

static json_t *describe_job(transaction *within, sql_rows *row) {
    const char *damage = NULL;
    bool is_in_line = strcmp(sql_text(row, "state"), job_state_names[JOB_QUEUED]) == 0 &&
                      sql_is_null(row, "not_before_us");
    json_t *job = json_pack(
        "{s:s,s:s,s:o,s:o,s:f,s:o,s:o,s:o,s:o,s:b,s:f,s:o,s:o,s:o,s:o,s:o*}", "id",
        sql_text(row, "id"), "owner", sql_text(row, "owner_name"), "state",
        text_json(sql_text(row, "state")), "reason", text_json(sql_text(row, "reason")), "progress",
        sql_real(row, "progress"), "attempts", row_int(row, "attempts"), "nodes",
        names_in(sql_text(row, "node")), "outputs", object_in(row, "outputs", &damage),
        "checkpoints",
        sql_is_null(row, "ended_us") ? object_in(row, "checkpoints", &damage) : json_object(),
        "cached", (int)sql_int(row, "is_cached"), "duration_ms",
        sql_real(row, "duration_us") / 1000, "created_at", row_time(row, "created_us"),
        "started_at", row_time(row, "started_us"), "ended_at", row_time(row, "ended_us"),
        "deadline", row_time(row, "deadline_us"), "line",
        is_in_line ? text_json(sql_text(row, "line")) : NULL);
    store_add_receipt(within, sql_int(row, "id"), sql_int(row, "attempts") > 0, job);
    json_t *spec = row_object(row, "spec", &damage);
    if (json_is_null(spec))
        spec = spec_describe(&(job_spec){.kind = "damaged"});
    const bool is_whole =
        json_object_update(job, spec) == 0 &&
        (!damage || json_object_set_new(job, "reason", json_sprintf(DAMAGE_REASON, damage)) == 0);
    json_decref(spec);
    if (is_whole)
        return job;
    json_decref(job);
    return NULL;
}

motley_status store_get_job(transaction *within, int64_t scope, int64_t id, json_t **out_job,
                            motley_error *error) {
    sql_rows *row = sql_query(within->db, "job", SQL_INT(id), SQL_INT(scope));
    if (!row)
        return absent(id, error);
    *out_job = transaction_need(within, describe_job(within, row));
    return MOTLEY_OK;
}

static int descending(const void *a, const void *b) {
    return (*(const int64_t *)a < *(const int64_t *)b) -
           (*(const int64_t *)a > *(const int64_t *)b);
}

/* A page of each state, merged: so two indexes serve every filter, whatever the queue's length. */
json_t *store_list_jobs(transaction *within, int64_t scope, job_state state, int64_t before,
                        int64_t limit) {
    int64_t *ids = calloc((size_t)(limit + 1) * JOB_STATE_COUNT, sizeof *ids);
    if (!ids)
        return transaction_need(within, NULL);
    size_t count = 0;
    for (job_state each = 0; each < JOB_STATE_COUNT; each++) {
        if (state != each && state != JOB_STATE_COUNT)
            continue;
        const sql_value values[] = {SQL_TEXT(job_state_names[each]), SQL_INT(before),
                                    SQL_INT(limit + 1), SQL_INT(scope)};
        sql_rows *rows = sql_start(within->db, scope ? "own_ids_in_state" : "ids_in_state", values,
                                   COUNT_OF(values) - !scope);
        while (sql_next(rows))
            ids[count++] = sql_int(rows, "id");
    }
    qsort(ids, count, sizeof *ids, descending);
    json_t *list = transaction_need(within, json_array());
    for (size_t i = 0, bytes = 0; i < count && json_array_size(list) <= (size_t)limit; i++) {
        sql_rows *row = sql_query(within->db, "job", SQL_INT(ids[i]), SQL_INT(scope));
        if (!row) /* its owner is damaged, or the transaction has failed */
            continue;
        const size_t before_it = json_array_size(list);
        transaction_append(within, list, describe_job(within, row));
        bytes += strlen(sql_text(row, "spec"));
        if (before_it && bytes > MAX_PAGE_BYTES) /* this one only shows that there are more */
            limit = (int64_t)before_it;
    }
    free(ids);
    return page_of("jobs", list, limit, "id");
}

motley_status store_get_log(transaction *within, int64_t scope, int64_t id, int64_t after,
                            json_t **out_log, motley_error *error) {
    if (!sql_query(within->db, "job", SQL_INT(id), SQL_INT(scope)))
        return absent(id, error);
    json_t *list = transaction_need(within, json_array());
    for (sql_rows *row =
             sql_query(within->db, "log_lines", SQL_INT(id), SQL_INT(after), SQL_INT(MAX_PAGE + 1));
         row; row = sql_next(row))
        transaction_append(within, list,
                           json_pack("{s:o,s:o,s:o}", "number", row_int(row, "number"), "time",
                                     row_time(row, "time_us"), "text",
                                     text_json(sql_text(row, "text"))));
    *out_log = page_of("lines", list, MAX_PAGE, "number");
    return MOTLEY_OK;
}

motley_status store_cancel_job(transaction *within, int64_t scope, int64_t id,
                               const job_rules *rules, motley_error *error) {
    stored_job job;
    if (!job_load(within, scope, id, &job))
        return absent(id, error);
    if (job.state == JOB_QUEUED)
        job_end(within, &job,
                &(job_ending){.state = JOB_CANCELLED, .reason = "it was cancelled while it waited"},
                rules);
    else if (job.state < JOB_COMPLETED)
        sql_run(within->db, "mark_cancelling", SQL_INT(id));
    lease *held = lease_of_job(within, id, NULL);
    if (held)
        store_stop_lease(within, held, STOP_CANCELLED);
    stored_job_free(&job);
    return MOTLEY_OK;
}

int64_t store_expire_jobs(transaction *within, int64_t keep_us, int64_t most) {
    int64_t count = 0;
    for (sql_rows *row; count < most && (row = sql_query(within->db, "take_old_job",
                                                         SQL_INT(within->now_us - keep_us)));
         count++) {
        int64_t id = sql_int(row, "id");
        sql_run(within->db, "remove_log", SQL_INT(id));
        sql_run(within->db, "remove_receipt", SQL_INT(id));
    }
    return count;
}
