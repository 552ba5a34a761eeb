/* What real devices can measure of themselves: their speed, energy and temperature. */
#include "cost_book.h"
#include "team.h"

/* Keeps the figures that the plugin changed, over those that another device measured. */
static motley_status calibrate_device(motley_runtime *runtime, const device *each,
                                      motley_profile *measured, motley_error *error) {
    const plugin *owner = each->owner;
    const motley_profile *detected = &runtime->devices.items[each->info.hardware_index]->detected;
    motley_profile profile = *detected;
    team crew = {.shown = MOTLEY_INIT(motley_team, .threads = runtime->threads),
                 .workers = runtime->pool,
                 .lender = owner->processor.run_team ? owner : NULL};
    uint64_t start = span_start(runtime);
    team_begin(&crew);
    motley_status status = owner->processor.calibrate(owner->instance, each->local_index,
                                                      &crew.shown, &profile, error);
    team_end(&crew);
    span_end(runtime, start, "task", "calibrate", each);
    MOTLEY_TRY(status);
    MOTLEY_TRY(profile_check(&profile, error));
    measured->flags |=
        MOTLEY_PROFILE_MEASURED_SPEED | (profile.flags & MOTLEY_PROFILE_MEASURED_POWER);
    for (uint32_t i = 0; i < MEASURED_FIGURE_COUNT; i++)
        if (profile_figure(&profile, i) != profile_figure(detected, i))
            profile_set_figure(measured, i, profile_figure(&profile, i));
    return MOTLEY_OK;
}

static motley_status calibrate_hardware(motley_runtime *runtime, uint32_t hardware_index,
                                        motley_error *error) {
    motley_profile measured = {0};
    for (uint32_t i = hardware_index; i < runtime->devices.count; i++) {
        const device *each = runtime->devices.items[i];
        if (each->info.hardware_index != hardware_index || !each->owner->processor.calibrate ||
            (each->info.flags & MOTLEY_DEVICE_SIMULATED) || each->is_lost)
            continue;
        motley_error problem;
        motley_status status = calibrate_device(runtime, each, &measured, error_clear(&problem));
        if (status != MOTLEY_OK)
            return MOTLEY_FAIL(error, status, "calibrating %s: %s", each->info.name,
                               error_text(&problem));
    }
    if (measured.flags) {
        runtime->costs->hardware[hardware_index].calibration = measured;
        runtime->costs->hardware[hardware_index].has_new_calibration = true;
        profile_settle(runtime, hardware_index, &measured);
    }
    return MOTLEY_OK;
}

motley_status motley_runtime_calibrate(motley_runtime *runtime, motley_error *error) {
    REQUIRE(runtime, error);
    for (uint32_t i = 0; i < runtime->devices.count; i++)
        MOTLEY_TRY(calibrate_hardware(runtime, i, error));
    return MOTLEY_OK;
}

typedef enum sensor { SENSOR_ENERGY, SENSOR_TEMPERATURE } sensor;

/* Asks each device on the hardware until one has the sensor. */
static motley_status read_sensor(motley_runtime *runtime, uint32_t device_index, sensor wanted,
                                 double *out_reading, motley_error *error) {
    const device *asked = runtime->devices.items[device_index];
    motley_error problem;
    motley_status status = MOTLEY_FAIL(error_clear(&problem), MOTLEY_UNSUPPORTED, "it has no %s",
                                       wanted == SENSOR_ENERGY ? "meter" : "thermometer");
    for (uint32_t i = 0; status == MOTLEY_UNSUPPORTED && i < runtime->devices.count; i++) {
        const device *each = runtime->devices.items[i];
        const motley_processor *processor = &each->owner->processor;
        __typeof__(processor->read_energy) reader =
            wanted == SENSOR_ENERGY ? processor->read_energy : processor->read_temperature;
        if (each->info.hardware_index == asked->info.hardware_index && reader)
            status = reader(each->owner->instance, each->local_index, out_reading, &problem);
    }
    if (status != MOTLEY_OK)
        return error_from(error, status, asked->info.name, &problem);
    return MOTLEY_OK;
}

motley_status motley_runtime_energy(motley_runtime *runtime, uint32_t device_index,
                                    double *out_joules, motley_error *error) {
    REQUIRE(runtime && out_joules, error);
    REQUIRE(device_index < runtime->devices.count, error);
    return read_sensor(runtime, device_index, SENSOR_ENERGY, out_joules, error);
}

motley_status motley_runtime_temperature(motley_runtime *runtime, uint32_t device_index,
                                         double *out_celsius, motley_error *error) {
    REQUIRE(runtime && out_celsius, error);
    REQUIRE(device_index < runtime->devices.count, error);
    return read_sensor(runtime, device_index, SENSOR_TEMPERATURE, out_celsius, error);
}
