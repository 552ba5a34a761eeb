#include "calibration.h"

#include <motley/processor.h>

bool lacks_calibration(const motley_runtime *runtime) {
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(runtime, i)); i++) {
        const motley_processor *processor =
            motley_runtime_interface(runtime, device->plugin, MOTLEY_PROCESSOR_INTERFACE, NULL);
        if (MOTLEY_HAS(processor, calibrate) && processor->calibrate &&
            !(device->flags & MOTLEY_DEVICE_SIMULATED) &&
            !(device->profile->flags & MOTLEY_PROFILE_MEASURED_SPEED))
            return true;
    }
    return false;
}
