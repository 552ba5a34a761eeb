/* Loads the module, and tests what it says of itself. */
#include "subject.h"

#include "checks.h"
#include "support/required.h"

#include <dlfcn.h>
#include <limits.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-_"

/* No struct of the ABI comes near this. */
enum { LARGEST_STRUCT = 4096 };

static subject loaded; /* set in a child only */

const subject *subject_loaded(void) {
    return &loaded;
}

motley_status explained(motley_status status, const motley_error *error, const char *function) {
    if (status != MOTLEY_OK && status != MOTLEY_PENDING)
        require(RULE_ERROR_MESSAGES, *error->message,
                "`%s` failed with status %d and no message; use MOTLEY_FAIL", function, status);
    return status;
}

/* `least` is the end of the last field that the struct must have. */
static void require_size(uint32_t size, size_t least, const char *type) {
    REQUIRE_OR_STOP(RULE_STRUCT_SIZES,
                    size >= least && size <= LARGEST_STRUCT && size % sizeof(void *) == 0,
                    "a %s has struct_size %u; fill it in with MOTLEY_INIT", type, size);
}

#define END_OF(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))
#define REQUIRE_SIZE(type, given, last)                                                            \
    require_size(((const type *)(given))->struct_size, END_OF(type, last), #type)

static void copy_sized(void *copy, size_t size, const void *given) {
    uint32_t given_size = *(const uint32_t *)given;
    memcpy(copy, given, given_size < size ? given_size : size);
}

#define READ_SIZED(type, copy, given, last)                                                        \
    (REQUIRE_SIZE(type, given, last), copy_sized(&(copy), sizeof(type), given))

static bool is_name(const char *text) {
    return text && *text && !text[strspn(text, NAME_CHARACTERS)];
}

static const motley_plugin *describe_module(void) {
    char path[PATH_MAX]; /* dlopen would search for a bare name */
    const char *file = child_options()->file;
    void *module = dlopen(realpath(file, path) ? path : file, RTLD_NOW | RTLD_LOCAL);
    void *entry = module ? dlsym(module, "motley_plugin_v1") : NULL;
    if (!require(RULE_LOADS, entry, "%s", entry ? "" : dlerror()) || !entry)
        stop();
    __typeof__(&motley_plugin_v1) describe;
    memcpy(&describe, &entry, sizeof describe);

    step("calling motley_plugin_v1");
    size_t threads = process_count("/proc/self/task"), files = process_count("/proc/self/fd");
    const motley_plugin *description = describe();
    require(RULE_PURE_DESCRIPTION, describe() == description, "a second call gave another result");
    require(RULE_PURE_DESCRIPTION, process_count("/proc/self/task") <= threads,
            "it started a thread; leave that to `create`");
    require(RULE_PURE_DESCRIPTION, process_count("/proc/self/fd") <= files,
            "it opened a file; leave that to `create`");
    return description;
}

static void read_name(const char *name) {
    REQUIRE_OR_STOP(RULE_NAME, is_name(name), "\"%s\" is not made of letters, digits, - and _",
                    name ? name : "");
    conformance_report *report = &child_findings()->report;
    (void)snprintf(report->plugin, sizeof report->plugin, "%s", name);
    const char *file = basename(child_options()->file);
    require(RULE_NAME,
            strncmp(file, name, strlen(name)) == 0 && !strcmp(file + strlen(name), ".so"),
            "its file is %s, and should be %s.so", file, name);
}

/* `last` is the last field that such a table must have. */
#define KNOWN(KIND, kind, last)                                                                    \
    {                                                                                              \
        MOTLEY_##KIND##_INTERFACE, "motley_" #kind, KIND, &loaded.kind, sizeof loaded.kind,        \
            END_OF(motley_##kind, last)                                                            \
    }

static void read_table(const motley_interface *offered) {
    static const struct {
        const char *name, *type;
        uint32_t flag;
        void *copy;
        size_t size, least;
    } known[] = {KNOWN(PROCESSOR, processor, release), KNOWN(FRONTEND, frontend, flops),
                 KNOWN(POLICY, policy, pop),           KNOWN(TRANSFORM, transform, apply),
                 KNOWN(MARKET, market, snapshot),      KNOWN(RUNNER, runner, run),
                 KNOWN(TRANSPORT, transport, abort),   KNOWN(ROUTER, router, route)};
    for (size_t k = 0; k < COUNT_OF(known); k++) {
        if (strcmp(offered->name, known[k].name) != 0)
            continue;
        child_findings()->interfaces |= known[k].flag;
        require_size(*(const uint32_t *)offered->table, known[k].least, known[k].type);
        copy_sized(known[k].copy, known[k].size, offered->table);
    }
    const char *missing = missing_function(offered->name, offered->table);
    REQUIRE_OR_STOP(RULE_INTERFACES, !missing, "its %.*s lacks `%s`",
                    (int)strcspn(offered->name, "/"), offered->name, missing ? missing : "");
}

static bool has_version(const char *name) {
    const char *slash = name ? strrchr(name, '/') : NULL;
    return slash && slash > name && slash[1] && !slash[1 + strspn(slash + 1, DIGITS)];
}

static void read_interfaces(const motley_interface *interfaces, uint32_t count) {
    if (!require(RULE_INTERFACES, count && interfaces, "it offers none") || !interfaces)
        stop();
    for (uint32_t i = 0; i < count; i++) {
        const motley_interface *offered = SIZED_AT(interfaces, i);
        REQUIRE_SIZE(motley_interface, offered, table);
        REQUIRE_OR_STOP(RULE_INTERFACES, has_version(offered->name) && offered->table,
                        "interface %u lacks a table, or a name such as \"processor/1\"", i);
        read_table(offered);
    }
    REQUIRE_OR_STOP(RULE_INTERFACES, !loaded.processor.bind == !loaded.processor.unbind,
                    "its processor has only one of `bind` and `unbind`");
}

static void read_settings(const motley_setting *settings, uint32_t count) {
    if (!require(RULE_SETTINGS, !count || settings, "it counts %u, but lists none", count))
        stop();
    for (uint32_t i = 0; settings && i < count; i++) {
        const motley_setting *declared = SIZED_AT(settings, i);
        REQUIRE_SIZE(motley_setting, declared, help);
        REQUIRE_OR_STOP(RULE_SETTINGS, declared->name && *declared->name, "setting %u has no name",
                        i);
        REQUIRE_OR_STOP(RULE_SETTINGS,
                        declared->type >= MOTLEY_SETTING_BOOL &&
                            declared->type <= MOTLEY_SETTING_PATH && declared->default_value,
                        "\"%s\" lacks a type or a default", declared->name);
        require(RULE_SETTINGS, declared->help && *declared->help, "\"%s\" has no help",
                declared->name);
    }
}

const subject *subject_load(void) {
    step("loading it");
    process_note(&loaded.before);
    const motley_plugin *description = describe_module();
    process_compare(&loaded.before);

    step("reading its description");
    if (!require(RULE_STRUCT_SIZES, description, "motley_plugin_v1 gave NULL") || !description)
        stop();
    READ_SIZED(motley_plugin, loaded.plugin, description, interfaces);
    read_name(loaded.plugin.name);
    read_interfaces(loaded.plugin.interfaces, loaded.plugin.interface_count);
    read_settings(loaded.plugin.settings, loaded.plugin.setting_count);
    return &loaded;
}

void check_description(void) {
    (void)subject_load();
}
