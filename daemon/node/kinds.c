#include "kinds.h"

#include "daemon/log.h"
#include "lib/files/files.h"

#include <stdlib.h>

static void start_kind(const motleyd *daemon, job_kind *kind) {
    char folder[PATH_MAX];
    motley_error problem = MOTLEY_ERROR_INIT;
    motley_status status = MOTLEY_OK;
    if (path_print(folder, "%s/kinds/%s", daemon->data_dir, kind->name))
        status = MOTLEY_FAIL(&problem, MOTLEY_LIMIT, "the data folder's path is too long");
    else if (kind->runner.start)
        status = kind->runner.start(kind->instance, folder, &problem);
    if (status == MOTLEY_OK)
        return;
    motley_error_set(&kind->obstacle, MOTLEY_UNSUPPORTED, "the kind \"%s\" cannot run here: %s",
                     kind->name, problem.message);
    log_event(LOG_INFO, "a kind of job is refused", "{s:s,s:o}", "kind", kind->name, "reason",
              text_json(problem.message));
}

motley_status kind_check(const job_kind *kind, const motley_job_request *request,
                         motley_error *error) {
    if (kind->obstacle.status != MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s", kind->obstacle.message);
    return kind->runner.check(kind->instance, request, error);
}

job_kind *kinds_start(const motleyd *daemon) {
    const motley_runtime *runtime = daemon->runtime;
    uint32_t plugin_count = 0;
    while (motley_runtime_plugin(runtime, plugin_count))
        plugin_count++;
    job_kind *kinds = calloc(plugin_count + 1, sizeof *kinds), *next = kinds;
    for (uint32_t i = 0; kinds && i < plugin_count; i++) {
        const motley_plugin_info *plugin = motley_runtime_plugin(runtime, i);
        const motley_runner *table =
            plugin->status == MOTLEY_OK
                ? motley_runtime_interface(runtime, plugin->name, MOTLEY_RUNNER_INTERFACE,
                                           &next->instance)
                : NULL;
        if (!table)
            continue;
        next->name = plugin->name;
        next->version = plugin->version;
        memcpy(&next->runner, table,
               table->struct_size < sizeof *table ? table->struct_size : sizeof *table);
        start_kind(daemon, next++);
    }
    return kinds;
}

motley_status kinds_get(const job_kind *kinds, const char *name, const job_kind **out_kind,
                        motley_error *error) {
    for (*out_kind = kinds; (*out_kind)->name; ++*out_kind)
        if (strcmp((*out_kind)->name, name) == 0)
            return MOTLEY_OK;
    motley_error_set(error, MOTLEY_UNSUPPORTED, "no runner here does the kind \"%s\"; found: %s",
                     name, kinds->name ? kinds->name : "none");
    for (const job_kind *kind = kinds; kind->name && kind[1].name; kind++)
        motley_error_set(error, MOTLEY_UNSUPPORTED, "%s, %s", error->message, kind[1].name);
    return MOTLEY_UNSUPPORTED;
}

motley_status job_request_make(const job_spec *spec, const char *owner,
                               motley_job_request *out_request, motley_error *error) {
    const size_t count = json_object_size(spec->inputs);
    const char **names = calloc(count + 1, 2 * sizeof *names);
    *out_request = (motley_job_request)MOTLEY_INIT(
        motley_job_request, .input_names = names, .input_ids = names ? names + count : NULL,
        .owner = owner, .model = spec->model ? spec->model : "",
        .parameters = json_object_size(spec->parameters)
                          ? json_dumps(spec->parameters, JSON_COMPACT)
                          : strdup("{}"));
    if (!names || !out_request->parameters)
        return OUT_OF_MEMORY(error);
    for (void *at = json_object_iter(spec->inputs); at;
         at = json_object_iter_next(spec->inputs, at)) {
        names[count + out_request->input_count] = json_string_value(json_object_iter_value(at));
        names[out_request->input_count++] = json_object_iter_key(at);
    }
    return MOTLEY_OK;
}

void job_request_free(motley_job_request *request) {
    free((void *)request->input_names);
    free((void *)request->parameters);
}
