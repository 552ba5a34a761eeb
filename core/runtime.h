/* The runtime and its registries. They are filled while it is created, and only read after. */
#ifndef CORE_RUNTIME_H
#define CORE_RUNTIME_H

#include "settings.h"

typedef struct plugin {
    motley_host host; /* first, so that the host's functions find their plugin */
    motley_plugin_info info;
    motley_plugin described;
    settings settings;
    void *instance;
    bool created;
    /* Copies of its tables, with NULL for what it lacks. */
    motley_processor processor;
    motley_frontend frontend;
    motley_policy policy;
    motley_transform transform;
} plugin;

typedef struct device {
    motley_device_info info; /* its `space` is the runtime's number */
    const plugin *owner;
    uint32_t index;       /* in the runtime */
    uint32_t local_index; /* in its plugin */
    atomic_bool is_lost;
    atomic_bool has_price;   /* in the first device of a hardware: one that was set, */
    _Atomic double price;    /* which stands for its profile's */
    settings overrides;      /* of its profile */
    motley_profile detected; /* in the first device of a hardware: as the plugins gave it */
    motley_profile profile;  /* and as it is in force */
} device;

typedef struct space {
    const plugin *owner; /* NULL for the host */
    uint32_t local_index;
} space;

enum { HOST_SPACE = 0 };

enum { PRIORITY_COUNT = MOTLEY_PRIORITY_CRITICAL - MOTLEY_PRIORITY_BACKGROUND + 1 };
/* In the workers' queues and the devices', a priority passed over so often has the next turn. */
enum { PASSES_BEFORE_TURN = 32 };

struct motley_runtime {
    arena memory;
    motley_runtime_options options; /* for its callbacks; the arrays are the caller's */
    config written;
    settings settings;
    LIST(motley_setting_info) settings_in_force;
    uint32_t threads, reserved_cores, max_pending;
    LIST(plugin *) plugins;
    LIST(device *) devices;
    LIST(space) spaces;
    const device *reference; /* NULL without one */
    struct policy_set *policies;
    const char *allowed_devices, *preferred_devices; /* lists of names; "" for none */
    bool allow_lower_precision;
    bool traces_steps;
    struct pool *pool;
    struct task_board *board;
    struct cost_book *costs;
    struct dispatcher *dispatcher;
    bool is_simulated; /* a simulated device is loaded, so the clock is simulated too */
    _Atomic uint64_t simulated_ns;
};

__attribute__((format(printf, 3, 4))) void runtime_log(const motley_runtime *runtime, int32_t level,
                                                       const char *format, ...);

/* A span is traced if its start is not 0, and it is 0 when nobody listens. */
static inline uint64_t span_start(const motley_runtime *runtime) {
    return runtime->options.trace ? motley_runtime_now_ns(runtime) : 0;
}
void span_between(const motley_runtime *runtime, uint64_t start, uint64_t end, const char *kind,
                  const char *name, const device *where);
void span_end(const motley_runtime *runtime, uint64_t start, const char *kind, const char *name,
              const device *where);

/* plugins.c. Only a bad setting or a lack of memory fails the load. */
motley_status plugins_load(motley_runtime *runtime, motley_error *error);
void plugins_destroy(motley_runtime *runtime);
const plugin *plugin_named(const motley_runtime *runtime, const char *name);

/* interfaces.c. Copies and checks the tables that the core calls. */
motley_status interfaces_read(motley_runtime *runtime, plugin *loaded, motley_error *error);

/* devices.c. Registers all of a plugin's devices, or none. */
motley_status devices_register(motley_runtime *runtime, const plugin *owner, motley_error *error);
/* Where a list of names has the device or its plugin, or MOTLEY_NONE. */
uint32_t device_position(const device *wanted, const char *names);
motley_status devices_check_names(const motley_runtime *runtime, const char *names,
                                  const char *origin, motley_error *error);

/* settings_list.c. Lists the settings in force, and warns of keys that nothing has taken. */
motley_status settings_list(motley_runtime *runtime, motley_error *error);

/* host.c */
motley_host host_table(motley_runtime *runtime);

#endif
