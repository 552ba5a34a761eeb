/* The plugin's instance, which is also its one device. */
#ifndef PLUGINS_ONEDNN_DEVICE_H
#define PLUGINS_ONEDNN_DEVICE_H

#include "library.h"
#include "support/errors.h"

#include <motley/processor.h>

typedef struct device {
    const motley_host *host;
    dnnl_engine_t engine;
    motley_device_info info;
    char description[64];
} device;

#endif
