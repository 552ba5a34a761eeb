/* Loads the module, and tests what it says of itself. */
#include "subject.h"

#include "checks.h"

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

#define REQUIRE_FUNCTION(table, function)                                                          \
    REQUIRE_OR_STOP(RULE_INTERFACES, loaded.table.function, "its " #table " lacks `" #function "`")

static void read_processor(const void *table) {
    READ_SIZED(motley_processor, loaded.processor, table, release);
    REQUIRE_FUNCTION(processor, device);
    REQUIRE_FUNCTION(processor, claim);
    REQUIRE_FUNCTION(processor, prepare);
    REQUIRE_FUNCTION(processor, submit);
    REQUIRE_FUNCTION(processor, release);
    REQUIRE_OR_STOP(RULE_INTERFACES, !loaded.processor.bind == !loaded.processor.unbind,
                    "its processor has only one of `bind` and `unbind`");
}

static void read_policy(const void *table) {
    READ_SIZED(motley_policy, loaded.policy, table, pop);
    REQUIRE_FUNCTION(policy, place);
    REQUIRE_FUNCTION(policy, push);
    REQUIRE_FUNCTION(policy, pop);
}

static void read_frontend(const void *table) {
    READ_SIZED(motley_frontend, loaded.frontend, table, flops);
    REQUIRE_FUNCTION(frontend, has_domain);
    REQUIRE_FUNCTION(frontend, describe);
    REQUIRE_FUNCTION(frontend, infer);
    REQUIRE_FUNCTION(frontend, flops);
}

static void read_transform(const void *table) {
    READ_SIZED(motley_transform, loaded.transform, table, apply);
    REQUIRE_FUNCTION(transform, apply);
}

static void read_market(const void *table) {
    READ_SIZED(motley_market, loaded.market, table, snapshot);
    REQUIRE_FUNCTION(market, open);
    REQUIRE_FUNCTION(market, close);
    REQUIRE_FUNCTION(market, apply);
    REQUIRE_FUNCTION(market, query);
    REQUIRE_FUNCTION(market, snapshot);
}

static void read_runner(const void *table) {
    READ_SIZED(motley_runner, loaded.runner, table, run);
    REQUIRE_FUNCTION(runner, check);
    REQUIRE_FUNCTION(runner, run);
}

static void read_transport(const void *table) {
    READ_SIZED(motley_transport, loaded.transport, table, abort);
    REQUIRE_FUNCTION(transport, is_launched);
    REQUIRE_FUNCTION(transport, join);
    REQUIRE_FUNCTION(transport, leave);
    REQUIRE_FUNCTION(transport, split);
    REQUIRE_FUNCTION(transport, send);
    REQUIRE_FUNCTION(transport, receive);
    REQUIRE_FUNCTION(transport, broadcast);
    REQUIRE_FUNCTION(transport, gather);
    REQUIRE_FUNCTION(transport, sum);
    REQUIRE_FUNCTION(transport, sum_parts);
    REQUIRE_FUNCTION(transport, complain);
    REQUIRE_FUNCTION(transport, abort);
}

static void read_router(const void *table) {
    READ_SIZED(motley_router, loaded.router, table, route);
    REQUIRE_FUNCTION(router, route);
}

static bool has_version(const char *name) {
    const char *slash = name ? strrchr(name, '/') : NULL;
    return slash && slash > name && slash[1] && !slash[1 + strspn(slash + 1, DIGITS)];
}

static void read_interfaces(const motley_interface *interfaces, uint32_t count) {
    static const struct {
        const char *name;
        uint32_t flag;
        void (*read)(const void *table);
    } known[] = {{MOTLEY_PROCESSOR_INTERFACE, PROCESSOR, read_processor},
                 {MOTLEY_POLICY_INTERFACE, POLICY, read_policy},
                 {MOTLEY_FRONTEND_INTERFACE, FRONTEND, read_frontend},
                 {MOTLEY_TRANSFORM_INTERFACE, TRANSFORM, read_transform},
                 {MOTLEY_MARKET_INTERFACE, MARKET, read_market},
                 {MOTLEY_RUNNER_INTERFACE, RUNNER, read_runner},
                 {MOTLEY_TRANSPORT_INTERFACE, TRANSPORT, read_transport},
                 {MOTLEY_ROUTER_INTERFACE, ROUTER, read_router}};
    if (!require(RULE_INTERFACES, count && interfaces, "it offers none") || !interfaces)
        stop();
    for (uint32_t i = 0; i < count; i++) {
        const motley_interface *offered = SIZED_AT(interfaces, i);
        REQUIRE_SIZE(motley_interface, offered, table);
        REQUIRE_OR_STOP(RULE_INTERFACES, has_version(offered->name) && offered->table,
                        "interface %u lacks a table, or a name such as \"processor/1\"", i);
        for (size_t k = 0; k < COUNT_OF(known); k++)
            if (strcmp(offered->name, known[k].name) == 0) {
                child_findings()->interfaces |= known[k].flag;
                known[k].read(offered->table);
            }
    }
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
