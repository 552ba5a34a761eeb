/* Whether a command that reads the devices' speeds has to measure them first. */
#ifndef CLI_CALIBRATION_H
#define CLI_CALIBRATION_H

#include <motley/runtime.h>
#include <stdbool.h>

/* True if a real device that can be measured never was. */
bool lacks_calibration(const motley_runtime *runtime);

#endif
