/* A plugin's tables. The core keeps copies of the four kinds that it calls, and lists them all. */
#include "runtime.h"
#include "support/required.h"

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

motley_status interfaces_read(motley_runtime *runtime, plugin *loaded, motley_error *error) {
    const motley_plugin *described = &loaded->described;
    MOTLEY_TRY(list_names(runtime, loaded, error));
    for (uint32_t i = 0; i < described->interface_count; i++) {
        const motley_interface *offered = SIZED_AT(described->interfaces, i);
        const char *missing = missing_function(offered->name, offered->table);
        if (missing)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "its %.*s table lacks %s",
                               (int)strcspn(offered->name, "/"), offered->name, missing);
    }
    READ_SIZED(loaded->processor, find_table(described, MOTLEY_PROCESSOR_INTERFACE));
    READ_SIZED(loaded->frontend, find_table(described, MOTLEY_FRONTEND_INTERFACE));
    READ_SIZED(loaded->policy, find_table(described, MOTLEY_POLICY_INTERFACE));
    READ_SIZED(loaded->transform, find_table(described, MOTLEY_TRANSFORM_INTERFACE));
    if (loaded->processor.bind && !loaded->processor.unbind)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "its processor table lacks unbind");
    return MOTLEY_OK;
}
