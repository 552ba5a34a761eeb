/* This node's devices, and those of them that a grant includes. Any thread may call these. */
#ifndef DAEMON_MATCHING_MACHINE_H
#define DAEMON_MATCHING_MACHINE_H

#include "capacity.h"

typedef struct machine {
    const motley_runtime *runtime;
    node_capacity has;
    const motley_device_info *gpus[MAX_GPUS];      /* one for each of its cards */
    const char *const *allowed, *const *preferred; /* the core's settings; the runtime owns them */
    uint32_t allowed_count, preferred_count;
} machine;

bool machine_is_gpu(const motley_device_info *device);
bool machine_allows(const machine *here, const motley_device_info *device);

/* It leaves the cards' tiers and the accelerators to meters_classify. */
machine machine_detect(const motley_runtime *runtime, const program_settings *settings);

/* The lists for motley_plan_options, which the caller frees; NULL when memory is out. */
char *machine_devices(const machine *here, const grant *held);
char *machine_preferred(const machine *here, const grant *held, const job_needs *needs);

/* Whether the grant includes a device, or a plugin's device, of this name. */
bool machine_grants(const machine *here, const grant *held, const char *name);

/* formats.c: the names of the weight formats that its devices can multiply by. */
json_t *machine_formats(motley_runtime *runtime);

#endif
