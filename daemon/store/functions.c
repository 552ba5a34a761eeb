#include "functions.h"

#include "job_life.h"

#include <stdlib.h>

static motley_status find(transaction *within, int64_t owner, const char *name, sql_rows **out_row,
                          motley_error *error) {
    *out_row = sql_query(within->db, "function", SQL_INT(owner), SQL_TEXT(name));
    return *out_row ? MOTLEY_OK
                    : MOTLEY_FAIL(error, STORE_ABSENT, "you have no function \"%.100s\"", name);
}

motley_status store_load_function(transaction *within, int64_t owner, const char *name,
                                  stored_job *out_job, motley_error *error) {
    sql_rows *row;
    MOTLEY_TRY(find(within, owner, name, &row, error));
    *out_job = (stored_job){.owner = owner,
                            .json = row_json(row, "spec"),
                            .manifest = row_json(row, "manifest"),
                            .attempts = 1};
    const motley_status status = spec_read(out_job->json, &out_job->spec, error);
    if (status != MOTLEY_OK)
        stored_job_free(out_job);
    return status;
}

motley_status store_remove_function(transaction *within, int64_t owner, const char *name,
                                    int64_t keep_blobs_us, motley_error *error) {
    stored_job old;
    MOTLEY_TRY(store_load_function(within, owner, name, &old, error));
    job_hold_blobs(within, owner, &old.spec, old.manifest, keep_blobs_us, -1);
    sql_run(within->db, "remove_function", SQL_INT(owner), SQL_TEXT(name));
    transaction_announce(within, NOTICE_FUNCTIONS);
    stored_job_free(&old);
    return MOTLEY_OK;
}

motley_status store_put_function(transaction *within, int64_t owner, const char *name,
                                 const job_spec *spec, int64_t most, int64_t keep_blobs_us,
                                 motley_error *error) {
    if (sql_int(sql_query(within->db, "count_functions", SQL_INT(owner), SQL_TEXT(name)),
                "count") >= most)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN,
                           "you have all the functions that functions.max_per_owner allows");
    json_t *manifest = NULL;
    const motley_status status =
        job_find_blobs(within, owner, spec, &manifest, &(int64_t){0}, error);
    if (status == MOTLEY_OK) {
        (void)store_remove_function(within, owner, name, keep_blobs_us,
                                    &(motley_error)MOTLEY_ERROR_INIT);
        json_t *described = transaction_need(within, spec_describe(spec));
        char *spec_text = transaction_dump(within, described),
             *manifest_text = transaction_dump(within, manifest);
        sql_run(within->db, "add_function", SQL_INT(owner), SQL_TEXT(name), SQL_TEXT(spec_text),
                SQL_TEXT(manifest_text), SQL_INT(within->now_us));
        job_hold_blobs(within, owner, spec, manifest, 0, 1);
        free(spec_text);
        free(manifest_text);
        json_decref(described);
    }
    json_decref(manifest);
    return status;
}

static json_t *describe(transaction *within, sql_rows *row) {
    json_t *spec = row_json(row, "spec"), *needs = json_object_get(spec, "requirements");
    json_t *described = json_pack(
        "{s:s,s:O,s:O,s:O,s:O,s:{s:O,s:O},s:o}", "name", sql_text(row, "name"), "model",
        json_object_get(spec, "model"), "inputs", json_object_get(spec, "inputs"), "parameters",
        json_object_get(spec, "parameters"), "priority", json_object_get(spec, "priority"),
        "requirements", "cores", json_object_get(needs, "cores"), "memory",
        json_object_get(needs, "memory"), "deployed_at", row_time(row, "deployed_us"));
    json_decref(spec);
    return transaction_need(within, described);
}

motley_status store_get_function(transaction *within, int64_t owner, const char *name,
                                 json_t **out_function, motley_error *error) {
    sql_rows *row;
    MOTLEY_TRY(find(within, owner, name, &row, error));
    *out_function = describe(within, row);
    return MOTLEY_OK;
}

json_t *store_list_functions(transaction *within, int64_t owner) {
    json_t *list = transaction_need(within, json_array());
    for (sql_rows *row = sql_query(within->db, "functions", SQL_INT(owner)); row;
         row = sql_next(row))
        transaction_append(within, list, describe(within, row));
    return transaction_need(within, json_pack("{s:o}", "functions", list));
}
