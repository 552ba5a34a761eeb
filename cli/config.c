/* motley config check, and motley config show. A config that is wrong never gets this far: the
 * runtime refuses it. */
#include "command.h"
#include "lib/settings/settings.h"

#include <ctype.h>

static motley_status check_config(invocation *call, motley_error *error) {
    MOTLEY_TRY(program_settings_check(call->runtime, error));
    const char *file = call->options->config_file;
    uint32_t warnings = call->startup_warnings;
    call->report =
        json_pack("{s:b, s:o, s:I}", "valid", true, "file", file ? text_json(file) : json_null(),
                  "warnings", (json_int_t)warnings);
    if (!call->report)
        return OUT_OF_MEMORY(error);
    if (!call->options->json)
        say("%s: valid, with %u warning%s", file ? file : "Settings without a file", warnings,
            plural(warnings));
    return MOTLEY_OK;
}

/* The next group of a dotted key, with its dot, starts at `name`. */
static int group_length(const char *name) {
    const char *dot = strchr(name, '.');
    return dot ? (int)(dot + 1 - name) : 0;
}

/* Closes the groups of the key `before` that `key` is not in, and opens the others of `key`.
 * Returns the last part of the key. */
static const char *enter_groups(const char *before, const char *key, int *out_indent) {
    int indent = 0, length;
    for (; (length = group_length(key)) && strncmp(before, key, (size_t)length) == 0; indent += 2) {
        before += length;
        key += length;
    }
    int deepest = indent;
    for (; (length = group_length(before)); before += length)
        deepest += 2;
    while (deepest > indent)
        say("%*s};", deepest -= 2, "");
    for (; (length = group_length(key)); key += length, indent += 2)
        say("%*s%.*s = {", indent, "", length - 1, key);
    *out_indent = indent;
    return key;
}

/* libconfig's names start with a letter, which a plugin's or a device's need not. */
static bool fits_a_file(const char *key) {
    for (const char *next = key; *next; next++) {
        bool starts = next == key || next[-1] == '.';
        if (!isalpha((unsigned char)*next) && (starts || !strchr("0123456789-_.", *next)))
            return false;
    }
    return true;
}

static void print_settings(const motley_runtime *runtime) {
    const char *before = "";
    const motley_setting_info *setting;
    int indent;
    for (uint32_t i = 0; (setting = motley_runtime_setting(runtime, i)); i++) {
        if (!fits_a_file(setting->key)) {
            say("# Only with --set: %s = %s; (%s)", setting->key, setting->value, setting->origin);
            continue;
        }
        const char *name = enter_groups(before, setting->key, &indent);
        int width = indent + (int)(strlen(name) + strlen(setting->value));
        say("%*s%s = %s; %*s# %s: %s", indent, "", name, setting->value,
            width < 32 ? 32 - width : 0, "", setting->origin, setting->help);
        before = setting->key;
    }
    (void)enter_groups(before, "", &indent);
}

/* A value is JSON as it stands, once the L of a long number is ignored. One with a control
 * character is not, and is given as a text. */
static json_t *describe_setting(const motley_setting_info *setting) {
    static const char *const types[] = {[MOTLEY_SETTING_BOOL] = "boolean",
                                        [MOTLEY_SETTING_INT] = "integer",
                                        [MOTLEY_SETTING_FLOAT] = "number",
                                        [MOTLEY_SETTING_TEXT] = "text",
                                        [MOTLEY_SETTING_SIZE] = "size",
                                        [MOTLEY_SETTING_DURATION] = "duration",
                                        [MOTLEY_SETTING_TEXTS] = "texts",
                                        [MOTLEY_SETTING_PATHS] = "paths",
                                        [MOTLEY_SETTING_NAMES_OR_PATHS] = "names-or-paths",
                                        [MOTLEY_SETTING_PATH] = "path"};
    json_t *value = json_loads(setting->value, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
    return json_pack("{s:o, s:s?, s:o, s:o, s:o}", "key", text_json(setting->key), "type",
                     setting->type < COUNT_OF(types) ? types[setting->type] : NULL, "value",
                     value ? value : text_json(setting->value), "origin",
                     text_json(setting->origin), "help", text_json(setting->help));
}

static motley_status show_config(invocation *call, motley_error *error) {
    json_t *settings = json_array();
    const motley_setting_info *setting;
    for (uint32_t i = 0; (setting = motley_runtime_setting(call->runtime, i)); i++)
        settings = report_append(settings, describe_setting(setting));
    call->report = json_pack("{s:o}", "settings", settings);
    if (!call->report)
        return OUT_OF_MEMORY(error);
    if (!call->options->json)
        print_settings(call->runtime);
    return MOTLEY_OK;
}

const cli_command config_check_command = {
    .name = "config check",
    .summary = "Checks a config file and any overrides",
    .details =
        "A wrong key, type or value is an error with its file and line. A key of a plugin or\n"
        "device that is not here is a warning.\n",
    .syntax = {.operand = "[FILE]", .is_config = true},
    .run = check_config};

const cli_command config_show_command = {
    .name = "config show",
    .summary = "Prints the settings in force, and where each comes from",
    .details = "The output is itself a config file.\n",
    .syntax = {.operand = "[FILE]", .is_config = true},
    .run = show_config};
