/* Finds plugins, starts an instance of each, and keeps a record of those that fail. */
#include "module.h"
#include "runtime.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>

#define MODULE_SUFFIX ".so"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static const motley_setting enabled_setting = MOTLEY_INIT(
    motley_setting, MOTLEY_SETTING_BOOL, "enabled", "true", "whether the plugin is loaded", NULL);

const plugin *plugin_named(const motley_runtime *runtime, const char *name) {
    for (uint32_t i = 0; i < runtime->plugins.count; i++) {
        const plugin *loaded = runtime->plugins.items[i];
        if (loaded->info.status == MOTLEY_OK && strcmp(loaded->info.name, name) == 0)
            return loaded;
    }
    return NULL;
}

const motley_plugin_info *motley_runtime_plugin(const motley_runtime *runtime, uint32_t index) {
    return index < runtime->plugins.count ? &runtime->plugins.items[index]->info : NULL;
}

/* Gives the plugin a name, and fails if the name is switched off or taken. */
static motley_status take_name(motley_runtime *runtime, plugin *loaded, const char *name,
                               motley_error *error) {
    loaded->info.name = name;
    loaded->settings = (settings){.prefix = arena_print(&runtime->memory, "plugins.%s.", name)};
    if (!loaded->settings.prefix)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(settings_declare(&loaded->settings, &runtime->written, &enabled_setting, error));
    if (!settings_find(&loaded->settings, "enabled")->integer)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "switched off by plugins.%s.enabled", name);
    const plugin *earlier = plugin_named(runtime, name);
    if (earlier)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "hidden by %s",
                           *earlier->info.file ? earlier->info.file : "the program's own");
    return MOTLEY_OK;
}

static motley_status read_description(motley_runtime *runtime, plugin *loaded,
                                      const motley_plugin *description, motley_error *error) {
    const motley_plugin *described = &loaded->described;
    READ_SIZED(loaded->described, description);
    const char *name = text_or_empty(described->name);
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "its description has no size or no valid name");
    if (described->setting_count && (!described->settings || !described->settings->struct_size))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "its list of settings has no size");
    loaded->info.version = text_or_empty(described->version);
    loaded->info.summary = text_or_empty(described->summary);
    MOTLEY_TRY(take_name(runtime, loaded, name, error));
    MOTLEY_TRY(interfaces_read(runtime, loaded, error));
    for (uint32_t i = 0; i < described->setting_count; i++)
        MOTLEY_TRY(settings_declare(&loaded->settings, &runtime->written,
                                    SIZED_AT(described->settings, i), error));
    return settings_check_keys(&loaded->settings, &runtime->written, "", error);
}

static void destroy_instance(plugin *loaded) {
    if (loaded->created && loaded->described.destroy)
        loaded->described.destroy(loaded->instance);
    loaded->created = false;
    loaded->processor = (motley_processor){0};
    loaded->frontend = (motley_frontend){0};
    loaded->policy = (motley_policy){0};
    loaded->transform = (motley_transform){0};
}

/* `description` is NULL for a module that is still to be opened. A module that is switched off
 * or hidden under its file's name is never mapped. */
static motley_status start_plugin(motley_runtime *runtime, plugin *loaded,
                                  const motley_plugin *description, motley_status *out_answer,
                                  motley_error *error) {
    if (!description) {
        MOTLEY_TRY(take_name(runtime, loaded, loaded->info.name, error));
        MOTLEY_TRY(module_open(loaded->info.file, &description, error));
    }
    MOTLEY_TRY(read_description(runtime, loaded, description, error));
    loaded->instance = &loaded->host;
    if (loaded->described.create) {
        *out_answer = loaded->described.create(&loaded->host, &loaded->instance, error);
        MOTLEY_TRY(*out_answer);
    }
    loaded->created = true;
    return devices_register(runtime, loaded, error);
}

static motley_status add_plugin(motley_runtime *runtime, const char *name, const char *file,
                                const motley_plugin *description, motley_error *error) {
    plugin *loaded;
    if (!name || !file || !ARENA_NEW(&runtime->memory, loaded, 1) ||
        !LIST_PUSH(&runtime->memory, runtime->plugins, loaded))
        return OUT_OF_MEMORY(error);
    loaded->host = host_table(runtime);
    loaded->info =
        (motley_plugin_info)MOTLEY_INIT(motley_plugin_info, .status = MOTLEY_PENDING, .name = name,
                                        .version = "", .summary = "", .file = file, .problem = "");
    motley_error problem;
    motley_status answer = MOTLEY_OK; /* of its `create` */
    motley_status status =
        start_plugin(runtime, loaded, description, &answer, error_clear(&problem));
    loaded->info.status = status;
    if (status == MOTLEY_OK)
        return MOTLEY_OK;

    /* A device may be full, but the host's lack of memory is no reason to do without a plugin. */
    bool may_be_devices = answer == MOTLEY_NO_MEMORY && loaded->processor.claim;
    destroy_instance(loaded);
    if (status == MOTLEY_NO_MEMORY && !may_be_devices)
        return error_from(error, status, loaded->info.name, &problem);
    if (status == MOTLEY_USAGE) /* the user's setting is at fault, not the module */
        return MOTLEY_FAIL(error, status, "%s%s",
                           settings_origin_of(&loaded->settings, problem.message),
                           error_text(&problem));
    loaded->info.problem = arena_text(&runtime->memory, error_text(&problem));
    if (!loaded->info.problem)
        return OUT_OF_MEMORY(error);
    bool expected = answer == MOTLEY_UNSUPPORTED || status == MOTLEY_CANCELLED;
    runtime_log(runtime, expected ? MOTLEY_LOG_INFO : MOTLEY_LOG_WARNING, "%s: %s",
                *file ? file : loaded->info.name, loaded->info.problem);
    return MOTLEY_OK;
}

static int is_module(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && suffix && strcmp(suffix, MODULE_SUFFIX) == 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static motley_status add_module(motley_runtime *runtime, const char *folder, const char *entry,
                                motley_error *error) {
    const char *file = arena_print(&runtime->memory, "%s/%s", folder, entry);
    for (uint32_t i = 0; file && i < runtime->plugins.count; i++)
        if (strcmp(runtime->plugins.items[i]->info.file, file) == 0)
            return MOTLEY_OK; /* the folder was named twice */
    int stem = (int)(strlen(entry) - strlen(MODULE_SUFFIX));
    return add_plugin(runtime, arena_print(&runtime->memory, "%.*s", stem, entry), file, NULL,
                      error);
}

/* `origin` is NULL for the installed folder, which need not exist. */
static motley_status add_folder(motley_runtime *runtime, const char *folder, const char *origin,
                                motley_error *error) {
    char absolute[PATH_MAX];
    struct dirent **entries = NULL;
    int count = realpath(folder, absolute) ? scandir(absolute, &entries, is_module, by_bytes) : -1;
    if (count < 0 && origin)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%splugin folder %s: %s", origin, folder,
                           strerror(errno));
    if (count < 0)
        runtime_log(runtime, MOTLEY_LOG_WARNING, "plugin folder %s: %s", folder, strerror(errno));
    motley_status status = MOTLEY_OK;
    for (int i = 0; i < count; i++) {
        if (status == MOTLEY_OK)
            status = add_module(runtime, absolute, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

motley_status plugins_load(motley_runtime *runtime, motley_error *error) {
    const motley_runtime_options *options = &runtime->options;
    for (uint32_t i = 0; i < options->plugin_count; i++) {
        REQUIRE(options->plugins && options->plugins[i], error);
        MOTLEY_TRY(add_plugin(runtime, "(unnamed)", "", options->plugins[i], error));
    }
    for (uint32_t i = 0; i < options->plugin_dir_count; i++)
        MOTLEY_TRY(add_folder(runtime, options->plugin_dirs[i], "", error));
    const setting *folders = settings_find(&runtime->settings, "plugin_dirs");
    for (uint32_t i = 0; i < folders->texts.count; i++)
        MOTLEY_TRY(add_folder(runtime, folders->texts.items[i], folders->origin, error));
    const char *installed = installed_module_dir(&runtime->memory);
    if (!installed)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(add_folder(runtime, installed, NULL, error));
    return MOTLEY_OK;
}

/* Policies go last: until its plugin is gone, a device's thread may still be leaving one. */
void plugins_destroy(motley_runtime *runtime) {
    for (uint32_t i = runtime->plugins.count; i-- > 0;)
        if (!runtime->plugins.items[i]->policy.place)
            destroy_instance(runtime->plugins.items[i]);
    for (uint32_t i = 0; i < runtime->plugins.count; i++)
        destroy_instance(runtime->plugins.items[i]);
}
