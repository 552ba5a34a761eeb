#include "machine.h"

#include "support/host_memory.h"

#include <stdlib.h>

static bool has_name(const motley_device_info *device, const char *name) {
    return strcmp(device->name, name) == 0 || strcmp(device->plugin, name) == 0;
}

static bool is_named(const motley_device_info *device, const char *const *names, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (has_name(device, names[i]))
            return true;
    return false;
}

bool machine_allows(const machine *here, const motley_device_info *device) {
    if (here->allowed_count)
        return is_named(device, here->allowed, here->allowed_count);
    return !(device->flags & MOTLEY_DEVICE_ON_REQUEST) ||
           is_named(device, here->preferred, here->preferred_count);
}

bool machine_is_gpu(const motley_device_info *device) {
    return strcmp(device->hardware, "host") != 0 && (strcmp(device->profile->kind, "gpu") == 0 ||
                                                     strcmp(device->profile->kind, "webgpu") == 0);
}

/* gpu_count if it is none of them. */
static int place_among_gpus(const machine *here, const motley_device_info *device) {
    int place = 0;
    while (place < here->has.gpu_count &&
           here->gpus[place]->hardware_index != device->hardware_index)
        place++;
    return place;
}

static const char *const *names_in(const motley_runtime *runtime, const char *key,
                                   uint32_t *out_count) {
    const motley_setting_info *setting;
    for (uint32_t i = 0; (setting = motley_runtime_setting(runtime, i)); i++)
        if (strcmp(setting->key, key) == 0) {
            *out_count = setting->text_count;
            return setting->texts;
        }
    return NULL;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

machine machine_detect(const motley_runtime *runtime, const program_settings *settings) {
    machine here = {.runtime = runtime,
                    .has = {.cores = setting_int(settings, "jobs.cores"),
                            .memory = setting_int(settings, "jobs.memory"),
                            .has_only_gpus = true}};
    here.allowed = names_in(runtime, "devices", &here.allowed_count);
    here.preferred = names_in(runtime, "prefer", &here.preferred_count);
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(runtime, i)); i++) {
        if (!machine_allows(&here, device))
            continue;
        here.has.has_only_gpus &= machine_is_gpu(device);
        if (!machine_is_gpu(device) || place_among_gpus(&here, device) < here.has.gpu_count ||
            here.has.gpu_count == MAX_GPUS)
            continue;
        here.has.cards[here.has.gpu_count] =
            (card){.memory = (int64_t)device->profile->memory_bytes,
                   .compute_capability = device->profile->compute_capability};
        here.gpus[here.has.gpu_count++] = device;
    }
    if (!here.has.cores)
        here.has.cores = motley_runtime_threads(runtime);
    if (!here.has.memory)
        here.has.memory = usable_host_memory("");
    here.has.reserved_cores = least(setting_int(settings, "reserved_cores"), here.has.cores);
    here.has.reserved_memory =
        least(setting_int(settings, "jobs.reserved_memory"), here.has.memory);
    here.has.reserved_gpus =
        (int)least(setting_int(settings, "jobs.reserved_gpus"), here.has.gpu_count);
    return here;
}

static bool is_granted(const machine *here, const grant *held, const motley_device_info *device) {
    if (!machine_allows(here, device))
        return false;
    int place = place_among_gpus(here, device);
    return !machine_is_gpu(device) || (place < here->has.gpu_count && (held->gpus >> place & 1));
}

bool machine_grants(const machine *here, const grant *held, const char *name) {
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(here->runtime, i)); i++)
        if (has_name(device, name) && is_granted(here, held, device))
            return true;
    return false;
}

/* Appends the granted devices that go by `name`, or all of them for NULL. */
static void list_granted(const machine *here, const grant *held, const char *name, FILE *list) {
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(here->runtime, i)); i++)
        if ((!name || has_name(device, name)) && is_granted(here, held, device))
            (void)fprintf(list, "%s%s", ftell(list) ? "," : "", device->name);
}

static char *list_devices(const machine *here, const grant *held, const job_needs *preferring) {
    char *text = NULL;
    size_t size;
    FILE *list = open_memstream(&text, &size);
    if (!list)
        return NULL;
    if (!preferring)
        list_granted(here, held, NULL, list);
    for (size_t i = 0; preferring && i < json_array_size(preferring->prefer); i++)
        list_granted(here, held, json_string_value(json_array_get(preferring->prefer, i)), list);
    for (uint32_t i = 0; preferring && i < here->preferred_count; i++)
        list_granted(here, held, here->preferred[i], list);
    bool has_failed = ferror(list);
    if (fclose(list) == 0 && !has_failed)
        return text;
    free(text);
    return NULL;
}

char *machine_devices(const machine *here, const grant *held) {
    return list_devices(here, held, NULL);
}

char *machine_preferred(const machine *here, const grant *held, const job_needs *needs) {
    return list_devices(here, held, needs);
}
