#include "runtime.h"

#include "budget.h"
#include "costs.h"
#include "jobs.h"
#include "policies.h"
#include "pool.h"
#include "profile.h"
#include "task.h"

enum { MAX_THREADS = 1024 };

static const motley_setting core_settings[] = {
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_TEXT, "policy", "latency",
                "the plugin that decides where and when work runs", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_TEXT, "market", "fixed",
                "the plugin that prices work, for a host that keeps a market", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_INT, "threads", "0",
                "the core budget; 0 is the physical cores that this process may use", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_INT, "reserved_cores", "0",
                "cores of the budget that only critical work may use", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_INT, "max_pending", "0",
                "the most tasks that may be unfinished before a submit waits; 0 for no bound",
                NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_PATHS, "plugin_dirs", "",
                "folders to search for modules, before the installed one", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_TEXTS, "devices", "",
                "the only plugins or devices that work is placed on", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_TEXTS, "prefer", "",
                "plugins or devices that get all that they claim", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_BOOL, "allow_lower_precision", "false",
                "whether a device may compute in fewer bits than the model asks for", NULL),
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_BOOL, "trace_steps", "false",
                "whether a trace also shows the kernels within each region", NULL),
};

const char *motley_version(void) {
    return PACKAGE_VERSION;
}

void runtime_log(const motley_runtime *runtime, int32_t level, const char *format, ...) {
    if (!runtime->options.log)
        return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    runtime->options.log(runtime->options.context, level, message);
}

void span_between(const motley_runtime *runtime, uint64_t start, uint64_t end, const char *kind,
                  const char *name, const device *where) {
    if (!runtime->options.trace)
        return;
    motley_span span =
        MOTLEY_INIT(motley_span, .worker = pool_worker(runtime->pool), .kind = kind, .name = name,
                    .device = where ? where->info.name : NULL, .start_ns = start, .end_ns = end);
    runtime->options.trace(runtime->options.context, &span);
}

void span_end(const motley_runtime *runtime, uint64_t start, const char *kind, const char *name,
              const device *where) {
    if (start)
        span_between(runtime, start, motley_runtime_now_ns(runtime), kind, name, where);
}

static motley_status read_count(const motley_runtime *runtime, const char *key, uint32_t most,
                                uint32_t *out_count, motley_error *error) {
    const setting *given = settings_find(&runtime->settings, key);
    if (given->integer < 0 || given->integer > most)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s%s takes 0 to %u, not %lld", given->origin, key,
                           most, (long long)given->integer);
    *out_count = (uint32_t)given->integer;
    return MOTLEY_OK;
}

static motley_status read_settings(motley_runtime *runtime, motley_error *error) {
    const motley_runtime_options *options = &runtime->options;
    runtime->written.memory = &runtime->memory;
    runtime->settings.prefix = "";
    if (options->config_file)
        MOTLEY_TRY(config_add_file(&runtime->written, options->config_file, error));
    for (uint32_t i = 0; i < options->setting_count; i++)
        MOTLEY_TRY(config_add_override(&runtime->written, options->settings[i], error));
    for (size_t i = 0; i < COUNT_OF(core_settings); i++)
        MOTLEY_TRY(
            settings_declare(&runtime->settings, &runtime->written, &core_settings[i], error));
    motley_setting costs_file = MOTLEY_INIT(
        motley_setting, MOTLEY_SETTING_PATH, "costs_file", costs_default_file(&runtime->memory),
        "where learned costs are kept between runs; empty for nowhere", NULL);
    MOTLEY_TRY(settings_declare(&runtime->settings, &runtime->written, &costs_file, error));
    REQUIRE(!options->own_setting_count || options->own_settings, error);
    for (uint32_t i = 0; i < options->own_setting_count; i++)
        MOTLEY_TRY(settings_declare(&runtime->settings, &runtime->written,
                                    SIZED_AT(options->own_settings, i), error));
    MOTLEY_TRY(
        settings_check_keys(&runtime->settings, &runtime->written, "plugins profiles", error));

    MOTLEY_TRY(read_count(runtime, "threads", MAX_THREADS, &runtime->threads, error));
    if (!runtime->threads)
        runtime->threads = core_budget("");
    MOTLEY_TRY(read_count(runtime, "reserved_cores", runtime->threads - 1, &runtime->reserved_cores,
                          error));
    MOTLEY_TRY(read_count(runtime, "max_pending", INT32_MAX, &runtime->max_pending, error));
    runtime->allow_lower_precision =
        settings_find(&runtime->settings, "allow_lower_precision")->integer;
    runtime->traces_steps =
        runtime->options.trace && settings_find(&runtime->settings, "trace_steps")->integer;
    return MOTLEY_OK;
}

static motley_status read_device_names(motley_runtime *runtime, const char *key,
                                       const char **out_names, motley_error *error) {
    const setting *listed = settings_find(&runtime->settings, key);
    const char *names = "";
    for (uint32_t i = 0; names && i < listed->texts.count; i++)
        names =
            arena_print(&runtime->memory, "%s%s%s", names, i ? "," : "", listed->texts.items[i]);
    if (!names)
        return OUT_OF_MEMORY(error);
    *out_names = names;
    return devices_check_names(runtime, names, listed->origin, error);
}

static motley_status start(motley_runtime *runtime, motley_error *error) {
    MOTLEY_TRY(read_settings(runtime, error));
    if (!LIST_PUSH(&runtime->memory, runtime->spaces, (space){0}))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(plugins_load(runtime, error));
    MOTLEY_TRY(profiles_attach(runtime, error));
    MOTLEY_TRY(costs_create(runtime, error));
    MOTLEY_TRY(settings_list(runtime, error));
    MOTLEY_TRY(read_device_names(runtime, "devices", &runtime->allowed_devices, error));
    MOTLEY_TRY(read_device_names(runtime, "prefer", &runtime->preferred_devices, error));
    MOTLEY_TRY(policies_create(runtime, error));
    MOTLEY_TRY(dispatcher_create(runtime, error));
    MOTLEY_TRY(spaces_create(runtime, error));
    MOTLEY_TRY(admission_create(runtime, error));
    MOTLEY_TRY(board_create(&runtime->board, error));
    return pool_create(runtime, task_execute, &runtime->pool, error);
}

motley_status motley_runtime_create(const motley_runtime_options *options,
                                    motley_runtime **out_runtime, motley_error *error) {
    REQUIRE(out_runtime, error);
    *out_runtime = NULL;
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_runtime_options, options, error));
    motley_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return OUT_OF_MEMORY(error);
    READ_SIZED(runtime->options, options);
    motley_status status = start(runtime, error);
    if (status == MOTLEY_OK)
        *out_runtime = runtime;
    else
        motley_runtime_destroy(runtime);
    return status;
}

void motley_runtime_destroy(motley_runtime *runtime) {
    if (!runtime)
        return;
    if (runtime->pool) {
        do /* a callback may submit more */
            (void)motley_runtime_wait(runtime, NULL);
        while (motley_runtime_dispatch(runtime));
        pool_stop(runtime->pool);
        dispatcher_stop(runtime->dispatcher);
    }
    /* A device's thread may be on its way out of the pool until its plugin is gone. */
    plugins_destroy(runtime);
    costs_destroy(runtime);
    pool_destroy(runtime->pool);
    board_destroy(runtime->board);
    arena_free(&runtime->memory);
    free(runtime);
}

uint32_t motley_runtime_threads(const motley_runtime *runtime) {
    return runtime->threads;
}

uint64_t motley_runtime_now_ns(const motley_runtime *runtime) {
    return runtime->is_simulated ? runtime->simulated_ns : steady_ns();
}
