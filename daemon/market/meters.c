#include "meters.h"

#include <math.h>
#include <stdlib.h>

#define ONE MOTLEY_MARKET_ONE

enum { OTHER_LINES = 4 }; /* the host, memory, egress and tokens */

static const motley_device_info *device_at(const meters *all, uint32_t index) {
    return motley_runtime_device(all->runtime, index);
}

/* Consumer cards stop at 32 GiB, and only those with stacked memory pass 1.2 TB/s beyond that. */
static uint32_t resource_of(const motley_device_info *device) {
    const motley_profile *profile = device->profile;
    if (strcmp(device->hardware, "host") == 0)
        return MOTLEY_RESOURCE_CORE;
    if (!machine_is_gpu(device))
        return MOTLEY_RESOURCE_ACCELERATOR;
    return profile->memory_bytes <= UINT64_C(32) << 30 ? MOTLEY_RESOURCE_GPU_CONSUMER
           : profile->memory_bandwidth < 1.2e12        ? MOTLEY_RESOURCE_GPU_PROFESSIONAL
           : profile->memory_bandwidth < 2.5e12        ? MOTLEY_RESOURCE_GPU_DATACENTRE
                                                       : MOTLEY_RESOURCE_GPU_PREMIUM;
}

static bool is_tier(uint32_t resource) {
    return resource >= MOTLEY_RESOURCE_GPU_CONSUMER && resource <= MOTLEY_RESOURCE_GPU_PREMIUM;
}

static motley_status set_tier(meters *all, const char *text, motley_error *error) {
    const size_t length = strcspn(text, "=");
    uint32_t tier = 0;
    if (!text[length] || market_resource_parse(text + length + 1, &tier, NULL) || !is_tier(tier))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "billing.tiers: \"%.100s\" is not DEVICE=TIER, with the tier "
                           "gpu-consumer, gpu-professional, gpu-datacentre or gpu-premium",
                           text);
    for (uint32_t i = 0; i < all->count; i++) {
        const motley_device_info *device = device_at(all, i);
        if (machine_is_gpu(device) && !strncmp(device->name, text, length) &&
            !device->name[length]) {
            all->resources[device->hardware_index] = tier;
            return MOTLEY_OK;
        }
    }
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "billing.tiers: this node has no GPU \"%.*s\"",
                       (int)length, text);
}

motley_status meters_make(motley_runtime *runtime, const program_settings *settings,
                          meters **out_meters, motley_error *error) {
    uint32_t count = 0;
    while (motley_runtime_device(runtime, count))
        count++;
    meters *all = *out_meters = calloc(1, sizeof *all + count * sizeof *all->resources);
    if (!all)
        return OUT_OF_MEMORY(error);
    all->runtime = runtime;
    all->count = count;
    for (uint32_t i = 0; i < count; i++) {
        all->resources[i] = resource_of(device_at(all, i));
        all->has_other_hardware |= all->resources[i] != MOTLEY_RESOURCE_CORE;
        if (!all->host && all->resources[i] == MOTLEY_RESOURCE_CORE)
            all->host = device_at(all, i);
    }
    const char *text;
    for (uint32_t i = 0; (text = setting_text(settings, "billing.tiers", i)); i++)
        MOTLEY_TRY(set_tier(all, text, error));
    return MOTLEY_OK;
}

const char *meters_name(const meters *all, uint32_t device) {
    return all->resources[device] == MOTLEY_RESOURCE_CORE ? "cpu" : device_at(all, device)->name;
}

/* Capacities */

void meters_classify(const meters *all, machine *here) {
    for (int i = 0; i < here->has.gpu_count; i++)
        here->has.cards[i].resource = all->resources[here->gpus[i]->hardware_index];
    for (uint32_t i = 0; i < all->count; i++)
        here->has.accelerators += all->resources[i] == MOTLEY_RESOURCE_ACCELERATOR &&
                                  device_at(all, i)->hardware_index == i;
}

void meters_set_prices(const meters *all, const int64_t prices[MOTLEY_RESOURCE_COUNT]) {
    for (uint32_t i = 0; i < all->count; i++) {
        const uint32_t resource = all->resources[i];
        const double units =
            resource == MOTLEY_RESOURCE_CORE ? motley_runtime_threads(all->runtime) : 1;
        if (device_at(all, i)->hardware_index == i)
            (void)motley_runtime_set_price(all->runtime, i, units * (double)prices[resource] / ONE,
                                           NULL);
    }
}

/* Tallies */

tally *tally_new(const meters *all, const machine *here, const grant *held) {
    tally *sum = calloc(1, sizeof *sum + all->count * sizeof *sum->hardware);
    if (!sum || !held)
        return sum;
    sum->memory_bytes = held->memory;
    for (uint64_t left = held->gpus; left; left &= left - 1) {
        const int gpu = __builtin_ctzll(left);
        sum->hardware[here->gpus[gpu]->hardware_index].held =
            capacity_of_card(&here->has.cards[gpu], held);
    }
    return sum;
}

void tally_add_run(const meters *all, tally *sum, const motley_session *session, double share) {
    motley_region_report report = MOTLEY_INIT(motley_region_report, .samples = 0);
    for (uint32_t i = 0;
         all->has_other_hardware && motley_session_report(session, i, &report, NULL) == MOTLEY_OK;
         i++)
        if (report.device && all->resources[report.device->hardware_index] != MOTLEY_RESOURCE_CORE)
            sum->hardware[report.device->hardware_index].busy_ns +=
                (uint64_t)(report.seconds * share * 1e9);
}

/* Time is paid for in whole milliseconds, as less than one would round to nothing. */
static double paid_seconds(uint64_t ns) {
    return ceil((double)ns / 1e6) / 1e3;
}

static device_use with_load(device_use line, const motley_device_info *device, double load_ns) {
    line.load_us = (int64_t)ceil(load_ns / 1e3);
    line.estimated_uj = device ? llround(load_ns / 1e3 * device->profile->busy_watts) : 0;
    return line;
}

static device_use host_line(const meters *all, const tally *sum) {
    const double cores = sum->core_ns / (double)sum->host_ns;
    const device_use line = {.device = "cpu",
                             .resource = MOTLEY_RESOURCE_CORE,
                             .quantity =
                                 market_quantity(llround(cores * ONE), paid_seconds(sum->host_ns)),
                             .time_us = (int64_t)(sum->host_ns + 999) / 1000};
    return with_load(line, all->host, sum->core_ns / motley_runtime_threads(all->runtime));
}

/* It pays for what it held or for what it used, whichever is more. */
static device_use hardware_line(const meters *all, const tally *sum, uint32_t index) {
    const uint64_t busy_ns = sum->hardware[index].busy_ns;
    const uint64_t held_ns = sum->hardware[index].held ? sum->host_ns : 0;
    const int64_t held = market_quantity(sum->hardware[index].held, paid_seconds(held_ns));
    const int64_t used = market_quantity(ONE, paid_seconds(busy_ns));
    const device_use line = {.device = meters_name(all, index),
                             .resource = all->resources[index],
                             .is_simulated = device_at(all, index)->flags & MOTLEY_DEVICE_SIMULATED,
                             .quantity = held > used ? held : used,
                             .time_us =
                                 (int64_t)((held_ns > busy_ns ? held_ns : busy_ns) + 999) / 1000};
    return with_load(line, device_at(all, index), (double)busy_ns);
}

static device_use plain_line(uint32_t resource, int64_t quantity, uint64_t ns) {
    return (device_use){.device = motley_resource_name(resource),
                        .resource = resource,
                        .quantity = quantity,
                        .time_us = (int64_t)(ns + 999) / 1000};
}

device_use *tally_lines(const meters *all, const tally *sum, size_t *out_count) {
    device_use *lines = malloc((all->count + OTHER_LINES) * sizeof *lines), *next = lines;
    if (!lines)
        return NULL;
    if (sum->host_ns)
        *next++ = host_line(all, sum);
    for (uint32_t i = 0; i < all->count; i++)
        if (sum->hardware[i].held || sum->hardware[i].busy_ns)
            *next++ = hardware_line(all, sum, i);
    if (sum->memory_bytes)
        *next++ = plain_line(MOTLEY_RESOURCE_MEMORY,
                             market_quantity(sum->memory_bytes, paid_seconds(sum->host_ns)),
                             sum->host_ns);
    if (sum->sent_bytes)
        *next++ = plain_line(MOTLEY_RESOURCE_EGRESS, sum->sent_bytes, 0);
    if (sum->tokens)
        *next++ = plain_line(MOTLEY_RESOURCE_TOKENS, sum->tokens * (ONE / 1000000), 0);
    *out_count = (size_t)(next - lines);
    return lines;
}
