/* Offers each profile that `plugins.sim.devices` lists as a simulated device. */
#include "sim.h"

#include <math.h>
#include <stdlib.h>

#define SETTING(kind, key, value, text)                                                            \
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_##kind, .name = (key),                      \
                .default_value = (value), .help = (text))

static const motley_setting settings[] = {
    SETTING(NAMES_OR_PATHS, "devices", "", "The profiles to simulate: shipped names, or files"),
    SETTING(SIZE, "memory", "0", "Every simulated device's memory; 0 takes its profile's"),
    SETTING(DURATION, "launch", "5us", "What each node takes on top of its work"),
    SETTING(FLOAT, "noise", "0", "The standard deviation of times, as a fraction of each"),
    SETTING(FLOAT, "outliers", "0", "The fraction of times that are ten times too long"),
    SETTING(FLOAT, "estimate_error", "1", "Each device's estimates are off by up to this ratio"),
    SETTING(INT, "seed", "1", "Seeds the noise and the errors"),
    SETTING(TEXT, "lose", "", "A simulated device that gets lost"),
    SETTING(INT, "lose_after", "0", "How many regions that device runs first"),
};

static motley_status check_range(const char *name, double value, double least, double most,
                                 motley_error *error) {
    if (value >= least && value <= most)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "plugins.sim.%s is %g, but must be from %g to %g", name,
                       value, least, most);
}

static motley_status check_settings(const motley_host *host, motley_error *error) {
    MOTLEY_TRY(check_range("noise", host->setting_float(host, "noise"), 0, 1, error));
    MOTLEY_TRY(check_range("outliers", host->setting_float(host, "outliers"), 0, 1, error));
    MOTLEY_TRY(
        check_range("estimate_error", host->setting_float(host, "estimate_error"), 1, 1e3, error));
    return check_range("lose_after", (double)host->setting_int(host, "lose_after"), 0, 1e18, error);
}

/* The second device of a profile is NAME-2, and so on. */
static void name_device(const simulator *self, sim_device *device) {
    const char *name = device->profile.name;
    uint32_t number = 1;
    for (const sim_device *other = self->devices; other < device; other++)
        number += strcmp(other->profile.name, name) == 0;
    char suffix[16] = "";
    if (number > 1)
        (void)snprintf(suffix, sizeof suffix, "-%u", number);
    (void)snprintf(device->name, sizeof device->name, "%.100s%s", name, suffix);
    (void)snprintf(device->hardware, sizeof device->hardware, "sim-%.100s%s", name, suffix);
    (void)snprintf(device->description, sizeof device->description,
                   "A simulated %s: real results, in modelled time", name);
}

static motley_status add_device(simulator *self, const char *profile_name, uint64_t *seed,
                                motley_error *error) {
    const motley_host *host = self->host;
    const motley_profile *profile;
    motley_error problem = MOTLEY_ERROR_INIT;
    motley_status status = host->read_profile(host, profile_name, &profile, &problem);
    if (status != MOTLEY_OK)
        return MOTLEY_FAIL(error, status == MOTLEY_NO_MEMORY ? status : MOTLEY_USAGE,
                           "plugins.sim.devices: %s", problem.message);
    sim_device *device = &self->devices[self->device_count++];
    *device = (sim_device){.owner = self,
                           .profile = *profile,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .regions_left = UINT64_MAX};
    device->estimate_factor =
        pow(host->setting_float(host, "estimate_error"), 2 * sim_random(seed) - 1);
    device->random_state = (uint64_t)(sim_random(seed) * 0x1p63);
    if (host->setting_int(host, "memory"))
        device->profile.memory_bytes = (uint64_t)host->setting_int(host, "memory");
    name_device(self, device);
    device->info = (motley_device_info)MOTLEY_INIT(
        motley_device_info, .name = device->name, .kind = profile->kind,
        .flags = MOTLEY_DEVICE_SIMULATED | MOTLEY_DEVICE_ASYNCHRONOUS | MOTLEY_DEVICE_MERGES |
                 MOTLEY_DEVICE_ON_REQUEST,
        .hardware = device->hardware, .description = device->description,
        .space = self->device_count, .profile = &device->profile);
    return MOTLEY_OK;
}

static motley_status plan_loss(simulator *self, motley_error *error) {
    const char *name = self->host->setting_text(self->host, "lose", 0);
    if (!name || !*name)
        return MOTLEY_OK;
    for (uint32_t i = 0; i < self->device_count; i++) {
        if (strcmp(self->devices[i].name, name) == 0) {
            self->devices[i].regions_left =
                (uint64_t)self->host->setting_int(self->host, "lose_after");
            return MOTLEY_OK;
        }
    }
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "plugins.sim.lose is \"%s\", which is no simulated device", name);
}

static motley_status add_devices(simulator *self, uint32_t count, motley_error *error) {
    const motley_host *host = self->host;
    uint64_t seed = (uint64_t)host->setting_int(host, "seed");
    for (uint32_t i = 0; i < count; i++)
        MOTLEY_TRY(add_device(self, host->setting_text(host, "devices", i), &seed, error));
    return plan_loss(self, error);
}

static void destroy(void *instance) {
    simulator *self = instance;
    free(atomic_load(&self->spare_table));
    free(self);
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    MOTLEY_TRY(check_settings(host, error));
    uint32_t count = 0;
    while (host->setting_text(host, "devices", count))
        count++;
    simulator *self = calloc(1, sizeof *self + count * sizeof(sim_device));
    if (!self)
        return OUT_OF_MEMORY(error);
    self->host = host;
    self->launch_seconds = (double)host->setting_int(host, "launch") * 1e-9;
    self->noise = host->setting_float(host, "noise");
    self->outliers = host->setting_float(host, "outliers");
    motley_status status = add_devices(self, count, error);
    if (status == MOTLEY_OK)
        *out_instance = self;
    else
        destroy(self);
    return status;
}

static const motley_device_info *describe(void *instance, uint32_t index) {
    const simulator *self = instance;
    return index < self->device_count ? &self->devices[index].info : NULL;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_processor processor = MOTLEY_INIT(
        motley_processor, .device = describe, .claim = sim_claim, .prepare = sim_prepare,
        .release = sim_release, .bind = sim_bind, .unbind = sim_unbind, .submit = sim_submit,
        .allocate = sim_allocate, .free = sim_free, .copy = sim_copy);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_PROCESSOR_INTERFACE, .table = &processor);
    static const motley_plugin plugin =
        MOTLEY_INIT(motley_plugin, .name = "sim", .version = PACKAGE_VERSION,
                    .summary = "Simulated devices from profiles: real results, in modelled time",
                    .interface_count = 1, .interfaces = &interface,
                    .setting_count = sizeof settings / sizeof *settings, .settings = settings,
                    .create = create, .destroy = destroy);
    return &plugin;
}
