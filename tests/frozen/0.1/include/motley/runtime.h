/* A runtime: its settings, plugins, devices and workers. A process may hold several. */
#ifndef MOTLEY_RUNTIME_H
#define MOTLEY_RUNTIME_H

#include <motley/base.h>

typedef struct motley_decision motley_decision;
typedef struct motley_plugin motley_plugin;

enum { MOTLEY_LOG_WARNING = 1, MOTLEY_LOG_INFO = 2, MOTLEY_LOG_DEBUG = 3 };

enum {
    MOTLEY_SETTING_BOOL = 1,
    MOTLEY_SETTING_INT = 2,
    MOTLEY_SETTING_FLOAT = 3,
    MOTLEY_SETTING_TEXT = 4,
    MOTLEY_SETTING_SIZE = 5,     /* "4GiB"; read as bytes */
    MOTLEY_SETTING_DURATION = 6, /* "250ms"; read as nanoseconds */
    MOTLEY_SETTING_TEXTS = 7,
    MOTLEY_SETTING_PATHS = 8,          /* in a file, each is relative to that file */
    MOTLEY_SETTING_NAMES_OR_PATHS = 9, /* those with a '/' or a '.' are paths, as above */
    MOTLEY_SETTING_PATH = 10           /* one, as above, or "" */
};

/* Declares a key: a plugin's `plugins.PLUGIN.NAME`, or a program's own `NAME`. The core refuses
 * undeclared keys and values of another type. */
typedef struct motley_setting {
    uint32_t struct_size;
    uint32_t type;
    const char *name;
    const char *default_value; /* as it would follow "=" in --set */
    const char *help;
    const char *choices; /* for a text, the space-separated values allowed; NULL for any */
} motley_setting;

/* A stretch of finished work. It and its strings are valid during the callback. */
typedef struct motley_span {
    uint32_t struct_size;
    uint32_t worker;    /* MOTLEY_NONE for a thread of the embedder or of a device */
    const char *kind;   /* "prepare", "bind", "region", "step", "copy" or "task" */
    const char *name;   /* for a region, its first node's operator */
    const char *device; /* NULL for the core's own work */
    uint64_t start_ns;  /* on the clock of motley_runtime_now_ns */
    uint64_t end_ns;
    /* Of a step, which is one kernel within a region, and is traced with the setting trace_steps:
     * the arithmetic that the model asks for, and the data that it reads and writes. Else 0. */
    double flops;
    double bytes;
} motley_span;

/* The arrays and strings are read during motley_runtime_create only. The callbacks are called
 * from any thread, several at once, until motley_runtime_destroy returns. */
typedef struct motley_runtime_options {
    uint32_t struct_size;
    uint32_t setting_count;
    const char *const *settings; /* "KEY=VALUE"; these override the file, and the last wins */
    const char *config_file;     /* NULL for none */
    uint32_t plugin_dir_count;
    uint32_t plugin_count;
    const char *const *plugin_dirs;      /* searched before the config's and the installed one */
    const motley_plugin *const *plugins; /* linked into the program; they outlive the runtime */
    void (*log)(void *context, int32_t level, const char *message); /* NULL: silence */
    void (*trace)(void *context, const motley_span *span);
    void *context;
    /* The program's own keys, such as "server.port", which are then checked as the core's are and
     * read through motley_runtime_setting. They outlive the runtime. The array's stride is its
     * first entry's `struct_size`. */
    const motley_setting *own_settings;
    uint32_t own_setting_count;
    uint32_t reserved;
} motley_runtime_options;

/* What became of one module. */
typedef struct motley_plugin_info {
    uint32_t struct_size;
    motley_status status; /* MOTLEY_OK when in use, MOTLEY_CANCELLED when switched off */
    const char *name;     /* the file's stem, if the module never gave its name */
    const char *version;
    const char *summary;
    const char *file;    /* "" for a plugin linked into the program */
    const char *problem; /* why it is not in use; "" when it is */
    const char *const *interfaces;
    uint32_t interface_count;
    uint32_t reserved;
} motley_plugin_info;

enum {
    /* Runs constants and shape arithmetic, and is the standard that other devices must match. */
    MOTLEY_DEVICE_REFERENCE = 1 << 0,
    /* Takes neighbouring groups as one region. Without this, each group is a region. */
    MOTLEY_DEVICE_MERGES = 1 << 1,
    /* Its work goes on after `submit` returns, so other devices' work may overlap with it. */
    MOTLEY_DEVICE_ASYNCHRONOUS = 1 << 2,
    /* Used only when named in `devices` or `prefer`. */
    MOTLEY_DEVICE_ON_REQUEST = 1 << 3,
    MOTLEY_DEVICE_SIMULATED = 1 << 4,
    /* Its plugin copies directly between the spaces of its devices that have this flag. */
    MOTLEY_DEVICE_HAS_PEERS = 1 << 5
};

enum {
    MOTLEY_PROFILE_MEASURED_SPEED = 1 << 0, /* its throughput and bandwidth were calibrated here */
    MOTLEY_PROFILE_MEASURED_POWER = 1 << 1  /* its watts come from a meter; else an estimate */
};

/* What a piece of hardware can do, and what it costs. A figure of 0 is unknown. */
typedef struct motley_profile {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    const char *kind; /* cpu, gpu, tpu, npu, lpu, fpga, dsp, webgpu or wasm */
    const char *vendor;
    const char *source;   /* where the figures come from */
    double float64_flops; /* per second, for the whole device */
    double float32_flops;
    double float16_flops;
    double int8_ops;
    uint64_t memory_bytes;
    double memory_bandwidth; /* bytes per second */
    double link_bandwidth;   /* to and from the host */
    double link_seconds;     /* what any copy takes, however small */
    double idle_watts;
    double busy_watts;
    double price_per_hour;
    double compute_capability; /* NVIDIA's, such as 8.6 */
} motley_profile;

typedef struct motley_device_info {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;        /* unique in the runtime */
    const char *plugin;      /* filled in by the core */
    const char *kind;        /* "cpu", "gpu", "tpu", ... */
    const char *hardware;    /* equal for devices that compute on the same thing; "host" for CPUs */
    const char *description; /* one line for people */
    uint32_t space;          /* 0 for host memory; devices with one number share a memory space */
    uint32_t hardware_index; /* filled in by the core: the first device with the same `hardware` */
    /* A plugin may leave it NULL. From the core it never is: devices on the same hardware share
     * one, with the user's settings and the last calibration applied. */
    const motley_profile *profile;
} motley_device_info;

/* The memory of one space, as it is now. */
typedef struct motley_space_usage {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t limit_bytes; /* 0 for none */
    uint64_t used_bytes;
    uint64_t peak_bytes;
    uint64_t bytes_in; /* copied so far */
    uint64_t bytes_out;
    uint64_t evictions;
} motley_space_usage;

/* A setting in force. */
typedef struct motley_setting_info {
    uint32_t struct_size;
    uint32_t type;      /* MOTLEY_SETTING_BOOL and so on */
    const char *key;    /* such as "plugins.cpu.isa" */
    const char *value;  /* as a config file would have it */
    const char *origin; /* "FILE:LINE", "override" or "default" */
    const char *help;
    int64_t integer; /* the value of a boolean, a whole number, a size or a duration */
    double real;
    const char *const *texts; /* of a list, or of a text or a path, which is a list of one */
    uint32_t text_count;
    uint32_t reserved;
} motley_setting_info;

/* The release of the library, such as "0.1.0"; a static text. Any thread. */
MOTLEY_API const char *motley_version(void);

/* Reads the settings, loads the plugins and starts the workers. `options` may be NULL. A module
 * that cannot load is logged and listed, and stops nothing else. The caller destroys the runtime.
 * Any thread. */
MOTLEY_API motley_status motley_runtime_create(const motley_runtime_options *options,
                                               motley_runtime **out_runtime, motley_error *error);

/* Waits for all tasks and runs their callbacks. The caller has released every task, session,
 * plan, graph and tensor of the runtime before. Not for a task or a callback to call, nor while
 * another thread uses the runtime. NULL is ignored. */
MOTLEY_API void motley_runtime_destroy(motley_runtime *runtime);

/* The core budget: how many threads compute at once. Any thread. */
MOTLEY_API uint32_t motley_runtime_threads(const motley_runtime *runtime);

/* These three return NULL past the last index. The runtime owns the results. Any thread. */
MOTLEY_API const motley_plugin_info *motley_runtime_plugin(const motley_runtime *runtime,
                                                           uint32_t index);
MOTLEY_API const motley_device_info *motley_runtime_device(const motley_runtime *runtime,
                                                           uint32_t index);
MOTLEY_API const motley_setting_info *motley_runtime_setting(const motley_runtime *runtime,
                                                             uint32_t index);

/* The clock of deadlines, spans and reports: CLOCK_MONOTONIC, unless a simulated device is loaded.
 * Then it is simulated too, and moves only by the time that devices take. Any thread. */
MOTLEY_API uint64_t motley_runtime_now_ns(const motley_runtime *runtime);

/* The policy's name, which the runtime owns. It may be changed while work runs; plans keep their
 * regions, and the new policy decides where and when those run. Any thread. */
MOTLEY_API const char *motley_runtime_policy(const motley_runtime *runtime);
MOTLEY_API motley_status motley_runtime_set_policy(motley_runtime *runtime, const char *name,
                                                   motley_error *error);

/* Puts a decision of the embedder's to the policy, such as which machine gets a job, and returns
 * the index of its choice. It has at least one, and policy.h has its type. Any thread. */
MOTLEY_API uint32_t motley_runtime_choose(motley_runtime *runtime, const motley_decision *decision);

/* Has policies and reports count an hour of a device's hardware at this price, and not at its
 * profile's. It may be changed while work runs; plans keep their regions, as above. Any thread. */
MOTLEY_API motley_status motley_runtime_set_price(motley_runtime *runtime, uint32_t device,
                                                  double price_per_hour, motley_error *error);

/* Measures the real devices, and keeps the results in their profiles and with the learned costs.
 * No other thread may use the runtime meanwhile. */
MOTLEY_API motley_status motley_runtime_calibrate(motley_runtime *runtime, motley_error *error);

/* Reads the meter of a device's hardware: joules since some earlier moment, whoever used them.
 * MOTLEY_UNSUPPORTED, with the reason, where there is none to read. Any thread. */
MOTLEY_API motley_status motley_runtime_energy(motley_runtime *runtime, uint32_t device,
                                               double *out_joules, motley_error *error);

/* Reads the temperature of a device's hardware, or says why not as motley_runtime_energy does.
 * Any thread. */
MOTLEY_API motley_status motley_runtime_temperature(motley_runtime *runtime, uint32_t device,
                                                    double *out_celsius, motley_error *error);

/* `space_index` is a device's `space`, and not 0. The caller sets `out_usage->struct_size`.
 * Any thread. */
MOTLEY_API motley_status motley_runtime_space(motley_runtime *runtime, uint32_t space_index,
                                              motley_space_usage *out_usage, motley_error *error);

/* The table that `plugin` offers as `interface`, such as "policy/1", or NULL. The table and the
 * instance to call it with last as long as the runtime. The table is as the plugin made it, so ask
 * MOTLEY_HAS before using an optional function. Any thread. */
MOTLEY_API const void *motley_runtime_interface(const motley_runtime *runtime, const char *plugin,
                                                const char *interface, void **out_instance);

#endif
