/* A plugin's tables. The core checks the kinds that it knows, and only lists any other. */
#include "runtime.h"

#include <motley/market.h>
#include <motley/router.h>
#include <motley/runner.h>
#include <motley/transport.h>

static const void *find_table(const motley_plugin *described, const char *name) {
    for (uint32_t i = 0; i < described->interface_count; i++)
        if (strcmp(SIZED_AT(described->interfaces, i)->name, name) == 0)
            return SIZED_AT(described->interfaces, i)->table;
    return NULL;
}

const void *motley_runtime_interface(const motley_runtime *runtime, const char *plugin_name,
                                     const char *interface, void **out_instance) {
    const plugin *named = plugin_named(runtime, plugin_name);
    const void *table = named ? find_table(&named->described, interface) : NULL;
    if (table && out_instance)
        *out_instance = named->instance;
    return table;
}

static motley_status list_names(motley_runtime *runtime, plugin *loaded, motley_error *error) {
    const motley_plugin *described = &loaded->described;
    if (!described->interface_count || !described->interfaces ||
        !MOTLEY_HAS(described->interfaces, table))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "its list of interfaces is empty or has no size");
    const char **names;
    if (!ARENA_NEW(&runtime->memory, names, described->interface_count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < described->interface_count; i++) {
        names[i] = SIZED_AT(described->interfaces, i)->name;
        if (!names[i] || !SIZED_AT(described->interfaces, i)->table)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "its interface %u has no name or table", i);
    }
    loaded->info.interfaces = names;
    loaded->info.interface_count = described->interface_count;
    return MOTLEY_OK;
}

#define REQUIRE_FUNCTION(kind, function)                                                           \
    do {                                                                                           \
        if (!loaded->kind.function)                                                                \
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "its " #kind " table lacks " #function);     \
    } while (0)

static motley_status read_processor(plugin *loaded, const void *table, motley_error *error) {
    READ_SIZED(loaded->processor, table);
    REQUIRE_FUNCTION(processor, device);
    REQUIRE_FUNCTION(processor, claim);
    REQUIRE_FUNCTION(processor, prepare);
    REQUIRE_FUNCTION(processor, submit);
    REQUIRE_FUNCTION(processor, release);
    if (loaded->processor.bind)
        REQUIRE_FUNCTION(processor, unbind);
    return MOTLEY_OK;
}

static motley_status read_frontend(plugin *loaded, const void *table, motley_error *error) {
    READ_SIZED(loaded->frontend, table);
    REQUIRE_FUNCTION(frontend, has_domain);
    REQUIRE_FUNCTION(frontend, describe);
    REQUIRE_FUNCTION(frontend, infer);
    REQUIRE_FUNCTION(frontend, flops);
    return MOTLEY_OK;
}

static motley_status read_policy(plugin *loaded, const void *table, motley_error *error) {
    READ_SIZED(loaded->policy, table);
    REQUIRE_FUNCTION(policy, place);
    REQUIRE_FUNCTION(policy, push);
    REQUIRE_FUNCTION(policy, pop);
    return MOTLEY_OK;
}

static motley_status read_transform(plugin *loaded, const void *table, motley_error *error) {
    READ_SIZED(loaded->transform, table);
    REQUIRE_FUNCTION(transform, apply);
    return MOTLEY_OK;
}

/* The core calls no market, runner, transport or router, so their copies are not kept. */
static motley_status read_market(plugin *unused, const void *table, motley_error *error) {
    (void)unused;
    struct {
        motley_market market;
    } copy, *loaded = &copy;
    READ_SIZED(loaded->market, table);
    REQUIRE_FUNCTION(market, open);
    REQUIRE_FUNCTION(market, close);
    REQUIRE_FUNCTION(market, apply);
    REQUIRE_FUNCTION(market, query);
    REQUIRE_FUNCTION(market, snapshot);
    return MOTLEY_OK;
}

static motley_status read_runner(plugin *unused, const void *table, motley_error *error) {
    (void)unused;
    struct {
        motley_runner runner;
    } copy, *loaded = &copy;
    READ_SIZED(loaded->runner, table);
    REQUIRE_FUNCTION(runner, check);
    REQUIRE_FUNCTION(runner, run);
    return MOTLEY_OK;
}

static motley_status read_transport(plugin *unused, const void *table, motley_error *error) {
    (void)unused;
    struct {
        motley_transport transport;
    } copy, *loaded = &copy;
    READ_SIZED(loaded->transport, table);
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
    return MOTLEY_OK;
}

static motley_status read_router(plugin *unused, const void *table, motley_error *error) {
    (void)unused;
    struct {
        motley_router router;
    } copy, *loaded = &copy;
    READ_SIZED(loaded->router, table);
    REQUIRE_FUNCTION(router, route);
    return MOTLEY_OK;
}

motley_status interfaces_read(motley_runtime *runtime, plugin *loaded, motley_error *error) {
    static const struct {
        const char *name;
        motley_status (*read)(plugin *loaded, const void *table, motley_error *error);
    } known[] = {
        {MOTLEY_PROCESSOR_INTERFACE, read_processor}, {MOTLEY_FRONTEND_INTERFACE, read_frontend},
        {MOTLEY_POLICY_INTERFACE, read_policy},       {MOTLEY_TRANSFORM_INTERFACE, read_transform},
        {MOTLEY_MARKET_INTERFACE, read_market},       {MOTLEY_RUNNER_INTERFACE, read_runner},
        {MOTLEY_TRANSPORT_INTERFACE, read_transport}, {MOTLEY_ROUTER_INTERFACE, read_router}};
    MOTLEY_TRY(list_names(runtime, loaded, error));
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        const void *table = find_table(&loaded->described, known[i].name);
        if (table)
            MOTLEY_TRY(known[i].read(loaded, table, error));
    }
    return MOTLEY_OK;
}
