/* One device of the library, with what it keeps for all plans and sessions. */
#ifndef PJRT_DEVICE_H
#define PJRT_DEVICE_H

#include "library.h"

#include <pthread.h>

typedef struct program program;

typedef struct device {
    const motley_host *host;
    const library *from;
    PJRT_Device *handle;
    int id;
    bool is_host;
    const char *precision; /* StableHLO's name for that of products */
    motley_device_info info;
    char name[32], hardware[64], description[192];

    pthread_mutex_t weights_lock;
    void *weights; /* a tree of <search.h>, by constant */

    pthread_mutex_t programs_lock;
    pthread_cond_t program_compiled;
    program *programs; /* the most recently used first */
    int64_t idle_programs_kept;
} device;

/* Writes a line of the log, after the device's name. */
__attribute__((format(printf, 2, 3))) static inline void device_note(const device *on,
                                                                     const char *format, ...) {
    char line[256];
    int used = snprintf(line, sizeof line, "%s: ", on->name);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + used, sizeof line - (size_t)used, format, arguments);
    va_end(arguments);
    on->host->log(on->host, MOTLEY_LOG_INFO, line);
}

#endif
