#include "settings.h"

#include "table.h"

#include <stdlib.h>

#define DECLARATION(name, type, initial, life, least, most, help, choices)                         \
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_##type, name, initial, help, choices),
static const motley_setting declarations[] = {PROGRAM_SETTINGS(DECLARATION)};

#define LIVE true
#define FIXED false
#define ANY INT64_MAX
#define RULE(name, type, initial, life, least, most, help, choices) {name, life, least, most},
static const struct rule {
    const char *key;
    bool reloads;
    int64_t least, most;
} rules[] = {PROGRAM_SETTINGS(RULE)};

enum { RULE_COUNT = sizeof rules / sizeof *rules };

typedef struct copied_setting {
    char *key;
    char *written; /* as a config file would have it */
    int64_t integer;
    double real;
    char **texts;
    uint32_t text_count;
} copied_setting;

struct program_settings {
    uint32_t count;
    copied_setting items[];
};

void program_settings_declare(motley_runtime_options *options) {
    options->own_settings = declarations;
    options->own_setting_count = RULE_COUNT;
}

static const struct rule *rule_for(const char *key) {
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (strcmp(rules[i].key, key) == 0)
            return &rules[i];
    return NULL;
}

motley_status program_settings_check(const motley_runtime *runtime, motley_error *error) {
    const motley_setting_info *given;
    for (uint32_t i = 0; (given = motley_runtime_setting(runtime, i)); i++) {
        const struct rule *rule = rule_for(given->key);
        if (!rule)
            continue;
        const bool is_float = given->type == MOTLEY_SETTING_FLOAT;
        const bool is_low =
            is_float ? given->real < (double)rule->least : given->integer < rule->least;
        if (!is_low &&
            (is_float ? given->real <= (double)rule->most : given->integer <= rule->most))
            continue;
        bool in_file = strchr(given->origin, ':');
        const char *unit = given->type == MOTLEY_SETTING_SIZE       ? " bytes"
                           : given->type == MOTLEY_SETTING_DURATION ? " ns"
                                                                    : "";
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s%s%s takes at %s %lld%s, not %s",
                           in_file ? given->origin : "", in_file ? ": " : "", given->key,
                           is_low ? "least" : "most",
                           (long long)(is_low ? rule->least : rule->most), unit, given->value);
    }
    return MOTLEY_OK;
}

static bool copy_setting(const motley_setting_info *given, copied_setting *copy) {
    *copy = (copied_setting){.key = strdup(given->key),
                             .written = strdup(given->value),
                             .integer = given->integer,
                             .real = given->real,
                             .texts = calloc(given->text_count + 1, sizeof *copy->texts)};
    if (!copy->key || !copy->written || !copy->texts)
        return false;
    for (; copy->text_count < given->text_count; copy->text_count++) {
        copy->texts[copy->text_count] = strdup(given->texts[copy->text_count]);
        if (!copy->texts[copy->text_count])
            return false;
    }
    return true;
}

motley_status program_settings_copy(const motley_runtime *runtime, program_settings **out_settings,
                                    motley_error *error) {
    MOTLEY_TRY(program_settings_check(runtime, error));
    uint32_t count = 0;
    while (motley_runtime_setting(runtime, count))
        count++;
    program_settings *values = calloc(1, sizeof *values + count * sizeof *values->items);
    bool is_whole = values != NULL;
    for (uint32_t i = 0; is_whole && i < count; i++)
        is_whole =
            copy_setting(motley_runtime_setting(runtime, i), &values->items[values->count++]);
    if (!is_whole) {
        program_settings_free(values);
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    }
    *out_settings = values;
    return MOTLEY_OK;
}

void program_settings_free(program_settings *values) {
    for (uint32_t i = 0; values && i < values->count; i++) {
        copied_setting *item = &values->items[i];
        for (uint32_t text = 0; text < item->text_count; text++)
            free(item->texts[text]);
        free(item->texts);
        free(item->written);
        free(item->key);
    }
    free(values);
}

static uint32_t position_of(const program_settings *values, const char *key) {
    for (uint32_t i = 0; i < values->count; i++)
        if (strcmp(values->items[i].key, key) == 0)
            return i;
    return MOTLEY_NONE;
}

void program_settings_update(program_settings *values, program_settings *fresh,
                             void (*needs_restart)(const char *key)) {
    for (uint32_t i = 0; i < values->count; i++)
        if (position_of(fresh, values->items[i].key) == MOTLEY_NONE)
            needs_restart(values->items[i].key);
    for (copied_setting *item = fresh->items; item < fresh->items + fresh->count; item++) {
        const struct rule *rule = rule_for(item->key);
        uint32_t at = position_of(values, item->key);
        if (at != MOTLEY_NONE && (rule ? rule->reloads : strcmp(item->key, "policy") == 0)) {
            copied_setting old = values->items[at];
            values->items[at] = *item;
            *item = old;
        } else if (at == MOTLEY_NONE || strcmp(values->items[at].written, item->written) != 0) {
            needs_restart(item->key);
        }
    }
}

/* A key that was never declared is a fault of the program, which its first test shows. */
static const copied_setting *find(const program_settings *values, const char *key) {
    uint32_t at = position_of(values, key);
    if (at == MOTLEY_NONE)
        abort();
    return &values->items[at];
}

int64_t setting_int(const program_settings *values, const char *key) {
    return find(values, key)->integer;
}

double setting_float(const program_settings *values, const char *key) {
    return find(values, key)->real;
}

const char *setting_text(const program_settings *values, const char *key, uint32_t index) {
    const copied_setting *item = find(values, key);
    return index < item->text_count ? item->texts[index] : NULL;
}

const char *const *setting_texts(const program_settings *values, const char *key,
                                 uint32_t *out_count) {
    const copied_setting *item = find(values, key);
    *out_count = item->text_count;
    return (const char *const *)item->texts;
}

bool program_data_dir(const char *configured, char path[PATH_MAX]) {
    const char *base = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    int length = *configured            ? snprintf(path, PATH_MAX, "%s", configured)
                 : base && *base == '/' ? snprintf(path, PATH_MAX, "%s/motley", base)
                 : home && *home        ? snprintf(path, PATH_MAX, "%s/.local/share/motley", home)
                                        : PATH_MAX;
    return length < PATH_MAX;
}
