/* The WGSL module, and a pipeline for each kernel and specialisation that has been asked for. */
#ifndef PLUGINS_WEBGPU_PIPELINES_H
#define PLUGINS_WEBGPU_PIPELINES_H

#include "device.h"
#include "kernels.h"

typedef struct kernel_choice {
    kernel_id kernel;
    variant variant;
    activation activation;
    uint32_t detours;
} kernel_choice;

motley_status pipelines_start(webgpu_device *device, motley_error *error);
void pipelines_stop(webgpu_device *device);

/* Any thread may call these. The device owns the results. */
motley_status pipeline_find(webgpu_device *device, kernel_choice choice,
                            WGPUComputePipeline *out_pipeline, motley_error *error);
WGPUBindGroupLayout pipelines_ports(const webgpu_device *device);

/* A port that is not used must be bound all the same. Each gets a word of its own. */
WGPUBindGroupEntry pipelines_plug(const webgpu_device *device, uint32_t unused_port);

#endif
