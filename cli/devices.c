/* motley devices */
#include "command.h"

static json_t *describe_profile(const motley_profile *profile) {
    json_t *speed =
        json_pack("{s:f, s:f, s:f, s:f, s:I, s:f, s:f, s:f, s:f, s:b}", "float64_flops",
                  profile->float64_flops, "float32_flops", profile->float32_flops, "float16_flops",
                  profile->float16_flops, "int8_ops", profile->int8_ops, "memory_bytes",
                  (json_int_t)profile->memory_bytes, "memory_bandwidth", profile->memory_bandwidth,
                  "link_bandwidth", profile->link_bandwidth, "link_seconds", profile->link_seconds,
                  "compute_capability", profile->compute_capability, "measured_speed",
                  !!(profile->flags & MOTLEY_PROFILE_MEASURED_SPEED));
    json_t *cost = json_pack("{s:f, s:f, s:b, s:f}", "idle_watts", profile->idle_watts,
                             "busy_watts", profile->busy_watts, "measured_power",
                             !!(profile->flags & MOTLEY_PROFILE_MEASURED_POWER), "price_per_hour",
                             profile->price_per_hour);
    json_t *names = json_pack("{s:o, s:o, s:o, s:o}", "name", text_json(profile->name), "kind",
                              text_json(profile->kind), "vendor", text_json(profile->vendor),
                              "source", text_json(profile->source));
    return report_merge(report_merge(names, speed), cost);
}

static json_t *describe_temperature(motley_runtime *runtime, uint32_t index) {
    double celsius;
    return motley_runtime_temperature(runtime, index, &celsius, NULL) == MOTLEY_OK
               ? report_number(celsius)
               : json_null();
}

static json_t *describe_device(const motley_device_info *device, json_t *celsius) {
    return json_pack("{s:o, s:o, s:o, s:b, s:b, s:b, s:o, s:o, s:o, s:o}", "name",
                     text_json(device->name), "plugin", text_json(device->plugin), "kind",
                     text_json(device->kind), "simulated",
                     !!(device->flags & MOTLEY_DEVICE_SIMULATED), "on_request",
                     !!(device->flags & MOTLEY_DEVICE_ON_REQUEST), "reference",
                     !!(device->flags & MOTLEY_DEVICE_REFERENCE), "hardware",
                     text_json(device->hardware), "description", text_json(device->description),
                     "profile", describe_profile(device->profile), "temperature_celsius", celsius);
}

static void print_speeds(const motley_profile *profile) {
    const struct {
        const char *name, *unit;
        double rate;
    } rates[] = {{"float64", "flop/s", profile->float64_flops},
                 {"float32", "flop/s", profile->float32_flops},
                 {"float16", "flop/s", profile->float16_flops},
                 {"int8", "op/s", profile->int8_ops}};
    char line[256] = "";
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (rates[i].rate > 0)
            append_text(line, sizeof line, "%s%s %s", *line ? ", " : "", rates[i].name,
                        amount(rates[i].rate, rates[i].unit).text);
    say("  speed   %s (%s)", *line ? line : "unknown",
        profile->flags & MOTLEY_PROFILE_MEASURED_SPEED ? "measured" : "not measured");
}

static void print_profile(const motley_device_info *device, const json_t *celsius) {
    const motley_profile *profile = device->profile;
    char size[BYTES_TEXT_SIZE];
    say("%s", "");
    say("%s%s: %s%s%s", device->hardware,
        device->flags & MOTLEY_DEVICE_SIMULATED ? " (simulated)" : "", profile->name,
        *profile->vendor ? ", by " : "", profile->vendor);
    print_speeds(profile);
    say("  memory  %s at %s",
        profile->memory_bytes ? bytes_text(profile->memory_bytes, size) : "unknown",
        amount(profile->memory_bandwidth, "B/s").text);
    if (device->space)
        say("  link    %s, latency %s", amount(profile->link_bandwidth, "B/s").text,
            amount(profile->link_seconds, "s").text);
    say("  power   idle %s, busy %s (%s)", amount(profile->idle_watts, "W").text,
        amount(profile->busy_watts, "W").text,
        profile->flags & MOTLEY_PROFILE_MEASURED_POWER ? "measured" : "an estimate");
    if (json_is_number(celsius))
        say("  heat    %.0f degrees Celsius now", json_number_value(celsius));
    say("  price   %.4g an hour", profile->price_per_hour);
    if (*profile->source)
        say("  source  %s", profile->source);
}

static void print_devices(const motley_runtime *runtime, const json_t *report) {
    const json_t *devices = json_object_get(report, "devices");
    say("%-12s %-12s %-6s %s", "DEVICE", "PLUGIN", "KIND", "DESCRIPTION");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        say("%-12s %-12s %-6s %s%s%s", text_field(device, "name"), text_field(device, "plugin"),
            text_field(device, "kind"), text_field(device, "description"),
            flag_field(device, "simulated") ? " (simulated)" : "",
            flag_field(device, "on_request") ? " (used only when named)" : "");
    }
    say("Threads: %.0f", number_field(report, "threads"));
    print_unused_plugins(report);
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(runtime, i)); i++)
        if (device->hardware_index == i)
            print_profile(device,
                          json_object_get(json_array_get(devices, i), "temperature_celsius"));
}

static motley_status list_devices(invocation *call, motley_error *error) {
    if (call->options->calibrate)
        MOTLEY_TRY(motley_runtime_calibrate(call->runtime, error));
    json_t *devices = json_array();
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(call->runtime, i)); i++)
        devices =
            report_append(devices, describe_device(device, describe_temperature(call->runtime, i)));
    call->report = report_merge(json_pack("{s:o, s:I}", "devices", devices, "threads",
                                          (json_int_t)motley_runtime_threads(call->runtime)),
                                unused_plugins(call->runtime));
    if (!call->report)
        return OUT_OF_MEMORY(error);
    if (!call->options->json)
        print_devices(call->runtime, call->report);
    return MOTLEY_OK;
}

const cli_command devices_command = {
    .name = "devices",
    .summary = "Lists the devices that the plugins offer, and their profiles",
    .details = "It also says why any plugin failed to load, and so offers none.\n",
    .syntax = {.takes = TAKES_CALIBRATE},
    .run = list_devices};
