/* Offers a device for each WebGPU adapter. */
#include "adapters.h"
#include "copy.h"
#include "program.h"

#include <stdlib.h>

#ifndef WEBGPU_LIBRARY
#define WEBGPU_LIBRARY "libwgpu_native.so"
#endif

#define SWITCH_ON "plugins.webgpu.software=true switches on software adapters"

#define SETTING(kind, key, value, text)                                                            \
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_##kind, .name = (key),                      \
                .default_value = (value), .help = (text))

static const motley_setting settings[] = {
    SETTING(BOOL, "software", "false", "Also offer adapters that compute on the CPU"),
    SETTING(PATH, "library", "", "wgpu-native's file, if not the one that was built against"),
    SETTING(SIZE, "max_buffer", "0", "The largest buffer to make; 0 takes the adapter's limit"),
};

/* Adapters are counted and then listed with no bound, and a card may be plugged in between. */
enum { SPARE_ADAPTERS = 8 };

typedef struct webgpu {
    wgpu_library wgpu;
    WGPUInstance instance;
    webgpu_device *devices;
    uint32_t device_count;
} webgpu;

static motley_status add_devices(webgpu *self, const motley_host *host, motley_error *error) {
    const char *file = host->setting_text(host, "library", 0);
    MOTLEY_TRY(library_open(file && *file ? file : WEBGPU_LIBRARY, &self->wgpu, error));
    /* Not OpenGL, which would show the same cards again. */
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary,
                                 .flags = WGPUInstanceFlag_DiscardHalLabels};
    self->instance =
        self->wgpu.CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    size_t count = self->wgpu.InstanceEnumerateAdapters(self->instance, NULL, NULL);
    WGPUAdapter *adapters = calloc(count + SPARE_ADAPTERS, sizeof *adapters);
    self->devices = calloc(count + SPARE_ADAPTERS, sizeof *self->devices);
    if (!adapters || !self->devices) {
        free(adapters);
        return OUT_OF_MEMORY(error);
    }
    count = self->wgpu.InstanceEnumerateAdapters(self->instance, NULL, adapters);
    for (size_t i = 0; i < count; i++) {
        webgpu_device *device = &self->devices[self->device_count];
        *device = (webgpu_device){.host = host,
                                  .wgpu = &self->wgpu,
                                  .adapter = adapters[i],
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
        if (adapter_describe(device, self->devices, self->device_count))
            self->device_count++;
        else
            self->wgpu.AdapterRelease(adapters[i]);
    }
    free(adapters);
    if (self->device_count)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                       "no Vulkan, Metal or Direct3D driver has a device%s",
                       host->setting_int(host, "software") ? "" : "; " SWITCH_ON);
}

static void destroy(void *instance) {
    webgpu *self = instance;
    for (uint32_t i = 0; i < self->device_count; i++) {
        device_close(&self->devices[i]);
        self->wgpu.AdapterRelease(self->devices[i].adapter);
    }
    if (self->instance)
        self->wgpu.InstanceRelease(self->instance);
    free(self->devices);
    free(self);
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    /* Asking for adapters loads every Vulkan driver, and with Mesa's comes LLVM. */
    if (!host->setting_int(host, "software") && !machine_has_gpu())
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "no GPU; " SWITCH_ON);
    webgpu *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    motley_status status = add_devices(self, host, error);
    if (status == MOTLEY_OK)
        *out_instance = self;
    else
        destroy(self);
    return status;
}

static const motley_device_info *describe(void *instance, uint32_t index) {
    const webgpu *self = instance;
    return index < self->device_count ? &self->devices[index].info : NULL;
}

static webgpu_device *owner_of_space(void *instance, uint32_t space) {
    return &((webgpu *)instance)->devices[space - 1];
}

static motley_status claim(void *instance, uint32_t device, motley_claim *asked,
                           motley_error *error) {
    (void)error;
    operators_claim(&((webgpu *)instance)->devices[device], asked);
    return MOTLEY_OK;
}

static motley_status prepare(void *instance, uint32_t device, const motley_region *region,
                             motley_team *team, void **out_prepared, motley_error *error) {
    (void)team;
    webgpu_region *prepared = NULL;
    MOTLEY_TRY(region_prepare(&((webgpu *)instance)->devices[device], region, &prepared, error));
    *out_prepared = prepared;
    return MOTLEY_OK;
}

static void release(void *prepared) {
    region_release(prepared);
}

static motley_status bind(void *prepared, const motley_sizes *sizes, void **out_bound,
                          uint64_t *out_scratch_bytes, motley_error *error) {
    program *bound = NULL;
    MOTLEY_TRY(program_bind(prepared, sizes, &bound, out_scratch_bytes, error));
    *out_bound = bound;
    return MOTLEY_OK;
}

static void unbind(void *prepared, void *bound) {
    (void)prepared;
    program_unbind(bound);
}

static motley_status submit(void *prepared, void *bound, const motley_work *work,
                            motley_error *error) {
    (void)prepared;
    return program_post(bound, work, error);
}

static motley_status allocate(void *instance, uint32_t space, uint64_t bytes, void **out_handle,
                              motley_error *error) {
    webgpu_device *device = owner_of_space(instance, space);
    MOTLEY_TRY(device_open(device, error));
    device_buffer *buffer = NULL;
    MOTLEY_TRY(buffer_take(device, BUFFER_STORAGE, bytes, &buffer, error));
    *out_handle = buffer;
    return MOTLEY_OK;
}

static void free_handle(void *instance, uint32_t space, void *handle) {
    buffer_give_back(owner_of_space(instance, space), handle);
}

static motley_status copy(void *instance, const motley_copy *asked, motley_error *error) {
    if (!asked->from_space == !asked->to_space)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "WebGPU copies only to and from the host");
    return copy_post(owner_of_space(instance, asked->from_space + asked->to_space), asked, error);
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_processor processor =
        MOTLEY_INIT(motley_processor, .device = describe, .claim = claim, .prepare = prepare,
                    .release = release, .bind = bind, .unbind = unbind, .submit = submit,
                    .allocate = allocate, .free = free_handle, .copy = copy);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_PROCESSOR_INTERFACE, .table = &processor);
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "webgpu", .version = PACKAGE_VERSION,
        .summary = "GPUs through wgpu-native: Vulkan, Metal and Direct3D", .interface_count = 1,
        .interfaces = &interface, .setting_count = sizeof settings / sizeof *settings,
        .settings = settings, .create = create, .destroy = destroy);
    return &plugin;
}
