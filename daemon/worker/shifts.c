/* Makes shifts of what a coordinator orders. jobs/orders.c writes that. */
#include "daemon/blobs/content.h"
#include "daemon/fields.h"
#include "internal.h"

static json_int_t number_in(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void find_blob(void *blobs, const char *cid, stored_blob *out_blob) {
    const json_t *told = json_object_get(blobs, cid);
    size_t size;
    out_blob->size = number_in(told, "size");
    if (json_object_get(told, "data") &&
        field_base64(told, "data", SMALL_BLOB, &out_blob->content, &size, NULL) == MOTLEY_OK)
        out_blob->size = (int64_t)size;
}

static bool has_valid_cid(void *context, const char *what, const char *name, const char *cid) {
    (void)context, (void)what, (void)name;
    return cid_is_valid(cid);
}

/* Ids and names become paths here, so they are checked as a client's are. */
static motley_status check_blobs(const stored_job *job, motley_error *error) {
    json_t *files = json_object_get(job->manifest, "files");
    const char *main_file = json_string_value(json_object_get(job->manifest, "model"));
    MOTLEY_TRY(check_named_cids(files, "the file ", MAX_JOB_INPUTS, error));
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        MOTLEY_TRY(check_file_name(files, json_object_iter_key(at), error));
    if (job->manifest && (!job->spec.model || !main_file || !json_object_get(files, main_file)))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "its manifest has no main file");
    MOTLEY_TRY(check_named_cids(job->checkpoints, "the checkpoint ", MAX_OUTPUTS, error));
    /* These names are a stranger's, and are only compared: refusing one would fail the job. */
    return visit_named_blobs(stored_job_claimed(job), "", has_valid_cid, NULL)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "a claimed output is no blob");
}

static motley_status read_job(const json_t *order, stored_job *out_job, motley_error *error) {
    json_t *claimed = json_object_get(order, "claimed");
    const json_t *deadline = json_object_get(order, "deadline_in_us");
    *out_job = (stored_job){.id = number_in(order, "job"),
                            .generation = number_in(order, "generation"),
                            .attempts = number_in(order, "attempt"),
                            .failures = number_in(order, "failures"),
                            .deadline_us = deadline ? wall_us() + json_integer_value(deadline) : 0,
                            .json = json_incref(json_object_get(order, "spec")),
                            .manifest = json_incref(json_object_get(order, "manifest")),
                            .checkpoints = json_incref(json_object_get(order, "checkpoints")),
                            .claim = claimed ? json_pack("{s:O}", "outputs", claimed) : NULL};
    if (out_job->id <= 0 || (claimed && !out_job->claim))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it has no id");
    MOTLEY_TRY(spec_read(out_job->json, &out_job->spec, error));
    return check_blobs(out_job, error);
}

static void refuse(struct worker *self, const json_t *order, const char *cause) {
    char reason[sizeof(motley_error) + NODE_NAME_SIZE + 64];
    (void)snprintf(reason, sizeof reason, "the node %s cannot take it: %s",
                   self->daemon->node->name, cause);
    (void)json_array_append_new(self->gathering.results,
                                json_pack("{s:I,s:I,s:s,s:o}", "job", number_in(order, "job"),
                                          "generation", number_in(order, "generation"), "outcome",
                                          attempt_outcome_names[ATTEMPT_FAILED_FOR_NOW], "reason",
                                          text_json(reason)));
}

static attempt_terms read_terms(const json_t *given) {
    const char *owner = json_string_value(json_object_get(given, "owner"));
    attempt_terms terms = {.max_run_us = number_in(given, "max_run_us"),
                           .max_log_bytes = number_in(given, "max_log"),
                           .max_output_bytes = number_in(given, "max_output"),
                           .carries_checkpoints = true};
    (void)snprintf(terms.owner, sizeof terms.owner, "%s", owner ? owner : "");
    return terms;
}

static void start_shift(struct worker *self, const json_t *given, json_t *blobs) {
    struct node *own = self->daemon->node;
    const json_t *orders = json_object_get(given, "jobs");
    const int gpu_count = own->here.has.gpu_count;
    const grant held = {.cores = number_in(given, "cores"),
                        .memory = number_in(given, "memory"),
                        .gpus = (uint64_t)number_in(given, "gpus") &
                                (gpu_count ? UINT64_MAX >> (64 - gpu_count) : 0),
                        .gpu_memory = number_in(given, "gpu_memory"),
                        .shares_gpus = json_is_true(json_object_get(given, "shares_gpus"))};
    attempt_terms terms = read_terms(given);
    shift *work = NULL;
    for (size_t i = 0; i < json_array_size(orders); i++) {
        const json_t *order = json_array_get(orders, i);
        motley_error problem = MOTLEY_ERROR_INIT;
        stored_job job;
        terms.rank = (int32_t)number_in(order, "rank");
        if (read_job(order, &job, &problem) != MOTLEY_OK)
            refuse(self, order, problem.message);
        else if (!(work = work ? work : shift_new(&own->here, &held, &job)) ||
                 !shift_add(work, &own->here,
                            attempt_new(self->daemon, &job, &terms, find_blob, blobs)))
            refuse(self, order, "out of memory");
        stored_job_free(&job);
    }
    if (work)
        node_start(own, work);
}

void shifts_follow(struct worker *self, const json_t *answer) {
    const struct node *own = self->daemon->node;
    const json_t *list = json_object_get(answer, "shifts");
    json_int_t job, generation;
    const char *meeting;
    int why;
    for (size_t i = 0; i < json_array_size(list); i++)
        start_shift(self, json_array_get(list, i), json_object_get(answer, "blobs"));
    list = json_object_get(answer, "stop");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_unpack(json_array_get(list, i), "[I,I,i]", &job, &generation, &why) == 0)
            node_stop(own, job, generation, (lease_stop)why);
    list = json_object_get(answer, "meet");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_unpack(json_array_get(list, i), "[I,I,s]", &job, &generation, &meeting) == 0)
            node_meet(own, job, generation, meeting);
}
