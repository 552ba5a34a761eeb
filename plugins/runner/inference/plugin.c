#include "inference.h"

#include <jansson.h>
#include <stdlib.h>

static motley_status read_parameter(const char *key, const json_t *value, int64_t *out_batch_size,
                                    motley_error *error) {
    if (strcmp(key, "batch_size") != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "inference has no parameter \"%.100s\"; it takes batch_size", key);
    double size = json_number_value(value); /* JSON has one kind of number, so 2.0 is whole too */
    *out_batch_size = size >= 1 && size < 0x1p63 ? (int64_t)size : 0;
    if ((!*out_batch_size || (double)*out_batch_size != size) && !json_is_null(value))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"batch_size\" takes a whole number above 0");
    return MOTLEY_OK;
}

static motley_status read_request(const motley_job_request *request, int64_t *out_batch_size,
                                  motley_error *error) {
    *out_batch_size = 0;
    if (!*request->model)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "inference needs a \"model\"");
    json_t *parameters = json_loads(request->parameters, JSON_ALLOW_NUL, NULL);
    motley_status status =
        json_is_object(parameters)
            ? MOTLEY_OK
            : MOTLEY_FAIL(error, MOTLEY_INVALID, "\"parameters\" takes an object");
    for (void *at = json_object_iter(parameters); at && status == MOTLEY_OK;
         at = json_object_iter_next(parameters, at))
        status = read_parameter(json_object_iter_key(at), json_object_iter_value(at),
                                out_batch_size, error);
    json_decref(parameters);
    return status;
}

static motley_status check(void *instance, const motley_job_request *request, motley_error *error) {
    (void)instance;
    int64_t batch_size;
    return read_request(request, &batch_size, error);
}

static motley_status run(void *instance, motley_job *job, motley_error *error) {
    inference work = {.owner = instance, .job = job};
    int64_t batch_size;
    MOTLEY_TRY(read_request(job->request, &batch_size, error));
    motley_status status = model_take(work.owner, job, &work.used, error);
    if (status == MOTLEY_OK) {
        status = read_inputs(&work, error);
        if (status == MOTLEY_OK)
            status = run_batches(&work, batch_size, error);
        if (status == MOTLEY_OK && work.used->is_pure)
            job->mark_repeatable(job);
        for (uint32_t i = 0; work.inputs && i < work.used->info->input_count; i++)
            work.owner->api->tensor_release(work.inputs[i]);
        free(work.inputs);
        model_give_back(work.owner, work.used);
    }
    if (status == MOTLEY_NO_MEMORY) /* so that the next try has more */
        models_forget(work.owner);
    return status;
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    runner *made = *out_instance = malloc(sizeof *made);
    if (!made)
        return OUT_OF_MEMORY(error);
    *made = (runner){.host = host, .api = host->api, .lock = PTHREAD_MUTEX_INITIALIZER};
    return MOTLEY_OK;
}

static const motley_runner table =
    MOTLEY_INIT(motley_runner, .check = check, .run = run, .forget = models_forget);

static const motley_interface interface =
    MOTLEY_INIT(motley_interface, .name = MOTLEY_RUNNER_INTERFACE, .table = &table);

static const motley_setting settings[] = {MOTLEY_INIT(
    motley_setting, .type = MOTLEY_SETTING_SIZE, .name = "memory_limit", .default_value = "2GiB",
    .help = "The most weights of models that stay loaded between jobs")};

const motley_plugin *motley_plugin_v1(void) {
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "inference", .version = PACKAGE_VERSION,
        .summary = "The kind of job that runs a model over a data set", .interface_count = 1,
        .interfaces = &interface, .setting_count = sizeof settings / sizeof *settings,
        .settings = settings, .create = create, .destroy = free);
    return &plugin;
}
