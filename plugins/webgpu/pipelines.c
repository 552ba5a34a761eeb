#include "pipelines.h"

#include <stdlib.h>

static const unsigned char kernel_text[] = {
#include <generated/webgpu_kernels.inc>
    0};

#define KERNEL_NAME(name) #name,
static const char *const kernel_names[] = {WEBGPU_KERNELS(KERNEL_NAME)};

typedef struct pipeline {
    kernel_choice choice;
    WGPUComputePipeline handle;
    struct pipeline *next;
} pipeline;

typedef struct pipeline_cache {
    pthread_mutex_t lock;
    WGPUBindGroupLayout ports;
    WGPUPipelineLayout layout;
    WGPUShaderModule module;
    WGPUBuffer plugs;
    pipeline *first;
} pipeline_cache;

/* The caller frees it. */
static char *module_text(void) {
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
#define DECLARE_CODE(name) (void)fprintf(stream, "const " #name " = %du; ", name);
#define DECLARE_SIZE(name) (void)fprintf(stream, "const " #name " = %d; ", name);
    WEBGPU_VARIANTS(DECLARE_CODE)
    WEBGPU_ACTIVATIONS(DECLARE_CODE)
    WEBGPU_FLAGS(DECLARE_CODE)
    WEBGPU_PORTS(DECLARE_CODE)
    WEBGPU_SIZES(DECLARE_SIZE)
    bool is_whole = fputs((const char *)kernel_text, stream) >= 0 && !ferror(stream);
    if (fclose(stream) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}

static void create_layouts(const webgpu_device *device, pipeline_cache *cache) {
    WGPUBindGroupLayoutEntry entries[PORT_COUNT + 1];
    for (uint32_t i = 0; i <= PORT_COUNT; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){.binding = i,
                                                .visibility = WGPUShaderStage_Compute,
                                                .buffer.type = i < PORT_COUNT
                                                                   ? WGPUBufferBindingType_Storage
                                                                   : WGPUBufferBindingType_Uniform};
    cache->ports = device->wgpu->DeviceCreateBindGroupLayout(
        device->handle,
        &(WGPUBindGroupLayoutDescriptor){.entryCount = PORT_COUNT + 1, .entries = entries});
    cache->layout = device->wgpu->DeviceCreatePipelineLayout(
        device->handle, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1,
                                                        .bindGroupLayouts = &cache->ports});
}

motley_status pipelines_start(webgpu_device *device, motley_error *error) {
    char *text = module_text();
    pipeline_cache *cache = device->pipelines = text ? calloc(1, sizeof *cache) : NULL;
    if (!cache) {
        free(text);
        return OUT_OF_MEMORY(error);
    }
    (void)pthread_mutex_init(&cache->lock, NULL);
    create_layouts(device, cache);
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL,
                                   .code = wgpu_text(text)};
    cache->module = device->wgpu->DeviceCreateShaderModule(
        device->handle, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
    free(text);
    uint64_t spacing = device->limits.minStorageBufferOffsetAlignment;
    cache->plugs = device->wgpu->DeviceCreateBuffer(
        device->handle,
        &(WGPUBufferDescriptor){.usage = WGPUBufferUsage_Storage, .size = PORT_COUNT * spacing});
    return device_check(device, error);
}

void pipelines_stop(webgpu_device *device) {
    pipeline_cache *cache = device->pipelines;
    if (!cache)
        return;
    for (pipeline *each = cache->first, *next; each; each = next) {
        next = each->next;
        device->wgpu->ComputePipelineRelease(each->handle);
        free(each);
    }
    device->wgpu->BufferRelease(cache->plugs);
    device->wgpu->ShaderModuleRelease(cache->module);
    device->wgpu->PipelineLayoutRelease(cache->layout);
    device->wgpu->BindGroupLayoutRelease(cache->ports);
    (void)pthread_mutex_destroy(&cache->lock);
    free(cache);
    device->pipelines = NULL;
}

WGPUBindGroupLayout pipelines_ports(const webgpu_device *device) {
    return device->pipelines->ports;
}

WGPUBindGroupEntry pipelines_plug(const webgpu_device *device, uint32_t unused_port) {
    uint64_t spacing = device->limits.minStorageBufferOffsetAlignment;
    return (WGPUBindGroupEntry){.binding = unused_port,
                                .buffer = device->pipelines->plugs,
                                .offset = unused_port * spacing,
                                .size = WORD_BYTES};
}

static motley_status add_pipeline(const webgpu_device *device, kernel_choice choice,
                                  motley_error *error) {
    pipeline_cache *cache = device->pipelines;
    pipeline *added = malloc(sizeof *added);
    if (!added)
        return OUT_OF_MEMORY(error);
    const WGPUConstantEntry constants[] = {
        {.key = wgpu_text("VARIANT"), .value = choice.variant},
        {.key = wgpu_text("ACTIVATION"), .value = choice.activation},
        {.key = wgpu_text("DETOURS"), .value = choice.detours}};
    WGPUComputePipelineDescriptor wanted = {
        .layout = cache->layout,
        .compute = {.module = cache->module,
                    .entryPoint = wgpu_text(kernel_names[choice.kernel]),
                    .constantCount = sizeof constants / sizeof *constants,
                    .constants = constants}};
    *added = (pipeline){choice, device->wgpu->DeviceCreateComputePipeline(device->handle, &wanted),
                        cache->first};
    motley_status status = device_check(device, error);
    if (status == MOTLEY_OK) {
        cache->first = added;
    } else {
        device->wgpu->ComputePipelineRelease(added->handle);
        free(added);
    }
    return status;
}

motley_status pipeline_find(webgpu_device *device, kernel_choice choice,
                            WGPUComputePipeline *out_pipeline, motley_error *error) {
    pipeline_cache *cache = device->pipelines;
    (void)pthread_mutex_lock(&cache->lock);
    const pipeline *found = cache->first;
    while (found && memcmp(&found->choice, &choice, sizeof choice) != 0)
        found = found->next;
    motley_status status = found ? MOTLEY_OK : add_pipeline(device, choice, error);
    if (status == MOTLEY_OK)
        *out_pipeline = (found ? found : cache->first)->handle;
    (void)pthread_mutex_unlock(&cache->lock);
    return status;
}
