/* The processor that compiles regions with a PJRT library, such as a TPU's.
 *
 *     claim     operators.c says which nodes have a lowering
 *     prepare   buffers.c puts the weights on the device
 *     bind      lower.c writes StableHLO for the sizes, and programs.c compiles it or has it
 *     submit    region.c copies in, runs, checks the indices and copies out
 *
 * PJRT's buffers are whole, typed arrays that never change, so they cannot be a space of bytes and
 * offsets. To the core, these devices work in host memory. */
#include "operators.h"
#include "programs.h"
#include "region.h"

#include <math.h>
#include <stdlib.h>

typedef struct instance {
    library from;
    uint32_t device_count;
    device *devices;
} instance;

#define SETTING(kind, key, value, ...)                                                             \
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_##kind, .name = (key),                      \
                .default_value = (value), .help = __VA_ARGS__)

static const motley_setting settings[] = {
    SETTING(PATH, "library", "", "The PJRT library, such as libtpu.so; without one, pjrt is off"),
    SETTING(TEXTS, "options", "", "The library's own options, each as NAME=VALUE"),
    SETTING(TEXT, "precision", "highest",
            "That of products and convolutions; any but highest needs allow_lower_precision",
            .choices = "highest high default"),
    SETTING(INT, "max_programs", "256",
            "How many compiled programs a device keeps that are not in use"),
};

/* Devices */

static const char *kind_of(const char *platform) {
    static const char *const gpus[] = {"gpu", "cuda", "rocm", "sycl", "metal"};
    for (size_t i = 0; i < sizeof gpus / sizeof *gpus; i++)
        if (strcasecmp(platform, gpus[i]) == 0)
            return "gpu";
    return strcmp(platform, "cpu") == 0 ? "cpu" : strcmp(platform, "tpu") == 0 ? "tpu" : "npu";
}

static const char *precision_of(const motley_host *host) {
    const char *name = host->setting_text(host, "precision", 0);
    return strcmp(name, "high") == 0      ? "HIGH"
           : strcmp(name, "default") == 0 ? "DEFAULT"
                                          : "HIGHEST";
}

static motley_status describe(device *added, motley_error *error) {
    static const char action[] = "describe a device";
    const library *from = added->from;
    ARGUMENTS(PJRT_Device_GetDescription, about, .device = added->handle);
    MOTLEY_TRY(library_check(from, from->api->PJRT_Device_GetDescription(&about), action, error));
    ARGUMENTS(PJRT_DeviceDescription_Id, id, .device_description = about.device_description);
    MOTLEY_TRY(library_check(from, from->api->PJRT_DeviceDescription_Id(&id), action, error));
    ARGUMENTS(PJRT_DeviceDescription_Kind, model, .device_description = about.device_description);
    MOTLEY_TRY(library_check(from, from->api->PJRT_DeviceDescription_Kind(&model), action, error));

    added->id = id.id;
    added->is_host = strcmp(from->platform, "cpu") == 0;
    (void)snprintf(added->hardware, sizeof added->hardware, "pjrt-%s-%d", from->platform, id.id);
    (void)snprintf(added->description, sizeof added->description, "%.*s, through PJRT %d.%d",
                   (int)model.device_kind_size, model.device_kind,
                   from->api->pjrt_api_version.major_version,
                   from->api->pjrt_api_version.minor_version);
    added->info = (motley_device_info)MOTLEY_INIT(
        motley_device_info, .flags = MOTLEY_DEVICE_MERGES | MOTLEY_DEVICE_ON_REQUEST,
        .name = added->name, .kind = kind_of(from->platform),
        .hardware = added->is_host ? "host" : added->hardware, .description = added->description);
    return MOTLEY_OK;
}

/* A library for the CPU makes up several devices on the same cores, even unasked. */
static bool offers_only_one(const motley_host *host, const library *from) {
    static const char request[] = "cpu_device_count=";
    const char *option;
    for (uint32_t i = 0; (option = host->setting_text(host, "options", i)); i++)
        if (strncmp(option, request, strlen(request)) == 0)
            return false;
    return strcmp(from->platform, "cpu") == 0;
}

static motley_status add_devices(const motley_host *host, instance *self, motley_error *error) {
    ARGUMENTS(PJRT_Client_AddressableDevices, found, .client = self->from.client);
    MOTLEY_TRY(library_check(&self->from, self->from.api->PJRT_Client_AddressableDevices(&found),
                             "list the devices", error));
    if (!found.num_addressable_devices)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the PJRT library finds no device");
    size_t count = offers_only_one(host, &self->from) ? 1 : found.num_addressable_devices;
    if (!(self->devices = calloc(count, sizeof *self->devices)))
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        device *added = &self->devices[self->device_count++];
        *added = (device){.host = host,
                          .from = &self->from,
                          .handle = found.addressable_devices[i],
                          .precision = precision_of(host),
                          .name = "pjrt",
                          .weights_lock = PTHREAD_MUTEX_INITIALIZER,
                          .programs_lock = PTHREAD_MUTEX_INITIALIZER,
                          .program_compiled = PTHREAD_COND_INITIALIZER,
                          .idle_programs_kept = host->setting_int(host, "max_programs")};
        if (count > 1)
            (void)snprintf(added->name, sizeof added->name, "pjrt-%zu", i);
        MOTLEY_TRY(describe(added, error));
    }
    return MOTLEY_OK;
}

static void destroy(void *context) {
    instance *self = context;
    for (uint32_t i = 0; i < self->device_count; i++)
        programs_free(&self->devices[i]);
    library_close(&self->from);
    free(self->devices);
    free(self);
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    const char *file = host->setting_text(host, "library", 0);
    if (host->setting_int(host, "max_programs") < 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "plugins.pjrt.max_programs must be at least 0");
    if (!file || !*file)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "it is off until plugins.pjrt.library names a PJRT library");
    instance *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    motley_status status = library_open(host, file, &self->from, error);
    if (status == MOTLEY_OK)
        status = add_devices(host, self, error);
    if (status == MOTLEY_OK)
        *out_instance = self;
    else
        destroy(self);
    return status;
}

static const motley_device_info *device_at(void *context, uint32_t index) {
    const instance *self = context;
    return index < self->device_count ? &self->devices[index].info : NULL;
}

/* Offers */

/* PJRT tells no speed. These round figures serve until runs have been timed. */
static motley_offer offer_for(const device *on, const motley_node *const *node) {
    double cores = on->host->api->runtime_threads(on->host->runtime);
    double flops = on->is_host ? 20e9 * cores : 10e12, bytes = on->is_host ? 5e9 * cores : 500e9;
    bool is_coarse = (operator_find(*node)->flags & IS_PRODUCT) &&
                     strcmp(on->precision, "HIGHEST") != 0 &&
                     (*node)->inputs[0]->view->dtype != MOTLEY_BFLOAT16;
    return (motley_offer)MOTLEY_INIT(
        motley_offer, .node_count = 1, .nodes = node,
        .seconds = 1e-6 + fmax((*node)->expected_flops / flops, (*node)->expected_bytes / bytes),
        .edge_seconds = 50e-6, .edge_seconds_per_byte = 1 / 8e9,
        .flags = is_coarse ? MOTLEY_OFFER_LOWER_PRECISION : 0);
}

static motley_status claim(void *context, uint32_t index, motley_claim *asked,
                           motley_error *error) {
    (void)error;
    for (uint32_t i = 0; i < asked->node_count; i++) {
        phrase room;
        const char *objection = operator_objection(asked->nodes[i], &room);
        if (objection) {
            asked->decline(asked, asked->nodes[i], objection);
            continue;
        }
        motley_offer offer = offer_for(&((instance *)context)->devices[index], &asked->nodes[i]);
        asked->offer(asked, &offer);
    }
    return MOTLEY_OK;
}

static motley_status prepare(void *context, uint32_t index, const motley_region *nodes,
                             motley_team *team, void **out_prepared, motley_error *error) {
    (void)team;
    return region_prepare(&((instance *)context)->devices[index], nodes, out_prepared, error);
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_processor processor =
        MOTLEY_INIT(motley_processor, .device = device_at, .claim = claim, .prepare = prepare,
                    .release = region_release, .bind = region_bind, .unbind = region_unbind,
                    .submit = region_submit);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_PROCESSOR_INTERFACE, .table = &processor);
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "pjrt", .version = PACKAGE_VERSION,
        .summary = "Regions as StableHLO, for a PJRT library such as a TPU's", .interface_count = 1,
        .interfaces = &interface, .setting_count = sizeof settings / sizeof *settings,
        .settings = settings, .create = create, .destroy = destroy);
    return &plugin;
}
