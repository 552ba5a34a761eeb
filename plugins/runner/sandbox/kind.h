/* What each kind of job on the sandbox has. Its instance starts with a `sandboxed`. */
#ifndef PLUGINS_RUNNER_SANDBOX_KIND_H
#define PLUGINS_RUNNER_SANDBOX_KIND_H

#include "lib/text/fields.h"
#include "sandbox.h"
#include "support/errors.h"

typedef struct sandboxed {
    const motley_host *host;
    const sandbox_table *table; /* after kind_start */
    void *sandbox;
} sandboxed;

/* For the plugin's table, beside `free`. */
motley_status kind_create(const motley_host *host, void **out_instance, motley_error *error);

motley_status kind_start(sandboxed *kind, const char *folder, uint32_t flags, motley_error *error);

/* Makes the program of a request, and so checks it. It sets the flags, and puts the program's lists
 * into `made`, which owns them. */
typedef motley_status kind_reader(const sandboxed *kind, const motley_job_request *request,
                                  sandbox_program *program, json_t *made, motley_error *error);

typedef struct kind_request {
    sandbox_program program;
    json_t *parameters, *made;
} kind_request;

/* Release it after a failure too. `own` is as for the sandbox's `check`. */
motley_status kind_read(const sandboxed *kind, const motley_job_request *request, kind_reader *read,
                        const char *own, kind_request *out_request, motley_error *error);
void kind_release(kind_request *read);

/* Reads a request, and runs it unless `job` is NULL. */
motley_status kind_run(const sandboxed *kind, const motley_job_request *request, motley_job *job,
                       kind_reader *read, const char *own, motley_error *error);

/* The input that the parameter `key` names, or else the only one whose name ends with `suffix`. */
motley_status kind_find_input(const motley_job_request *request, const json_t *parameters,
                              const char *key, const char *suffix, const char **out_name,
                              motley_error *error);

/* Sets the command to `start`, which it takes, and the texts or numbers of the list "arguments". */
motley_status kind_set_command(sandbox_program *program, json_t *made, json_t *start,
                               motley_error *error);

/* Defines the plugin, from its `start`, `check` and `run`. */
#define KIND_PLUGIN(kind_name, words, ...)                                                         \
    const motley_plugin *motley_plugin_v1(void) {                                                  \
        static const motley_runner table =                                                         \
            MOTLEY_INIT(motley_runner, .check = check, .run = run, .start = start);                \
        static const motley_interface interface =                                                  \
            MOTLEY_INIT(motley_interface, .name = MOTLEY_RUNNER_INTERFACE, .table = &table);       \
        static const motley_plugin plugin = MOTLEY_INIT(                                           \
            motley_plugin, .name = (kind_name), .version = PACKAGE_VERSION, .summary = (words),    \
            .interface_count = 1, .interfaces = &interface, __VA_ARGS__);                          \
        return &plugin;                                                                            \
    }

#endif
