/* What every plugin has, whatever interfaces it offers. A plugin is a module NAME.so that exports
 * motley_plugin_v1 and nothing else. It never links the core: all that it needs is in the host
 * table. It handles no signal, sets no environment variable, and never exits. */
#ifndef MOTLEY_PLUGIN_H
#define MOTLEY_PLUGIN_H

#include <motley/motley.h>

#define MOTLEY_ABI_MAJOR 1

typedef struct motley_interface {
    uint32_t struct_size;
    uint32_t reserved;
    const char *name; /* with its major version, such as "processor/1" */
    const void *table;
} motley_interface;

/* The members of motley_api, in order; a later release adds only at the end. */
#define MOTLEY_API_FUNCTIONS(X)                                                                    \
    X(runtime_threads)                                                                             \
    X(runtime_plugin)                                                                              \
    X(runtime_device)                                                                              \
    X(runtime_policy)                                                                              \
    X(runtime_interface)                                                                           \
    X(tensor_create)                                                                               \
    X(tensor_wrap)                                                                                 \
    X(tensor_alias)                                                                                \
    X(tensor_load)                                                                                 \
    X(tensor_view)                                                                                 \
    X(tensor_name)                                                                                 \
    X(tensor_set_name)                                                                             \
    X(tensor_track)                                                                                \
    X(tensor_acquire)                                                                              \
    X(tensor_retain)                                                                               \
    X(tensor_release)                                                                              \
    X(graph_load)                                                                                  \
    X(graph_create)                                                                                \
    X(graph_add_value)                                                                             \
    X(graph_add_node)                                                                              \
    X(graph_add_output)                                                                            \
    X(graph_add_attribute)                                                                         \
    X(graph_finish)                                                                                \
    X(graph_describe)                                                                              \
    X(graph_check)                                                                                 \
    X(graph_check_rows)                                                                            \
    X(graph_retain)                                                                                \
    X(graph_release)                                                                               \
    X(plan_create)                                                                                 \
    X(plan_region)                                                                                 \
    X(plan_release)                                                                                \
    X(session_create)                                                                              \
    X(session_run)                                                                                 \
    X(session_submit)                                                                              \
    X(session_report)                                                                              \
    X(session_release)                                                                             \
    X(task_submit)                                                                                 \
    X(task_wait)                                                                                   \
    X(task_wait_for)                                                                               \
    X(task_cancel)                                                                                 \
    X(task_release)

/* The embedding API for plugins: `api->graph_create` is motley_graph_create, and so on. Until
 * motley_runtime_create has returned, only runtime_threads and the tensor functions that read no
 * file work. */
typedef struct motley_api {
    uint32_t struct_size;
    uint32_t reserved;
#define MOTLEY_API_FIELD(name) __typeof__(&motley_##name) name; /* NOLINT: a declarator */
    MOTLEY_API_FUNCTIONS(MOTLEY_API_FIELD)
#undef MOTLEY_API_FIELD
} motley_api;

/* Memory that is in use from step `first` to step `last`, both included. */
typedef struct motley_lifetime {
    uint32_t struct_size;
    uint32_t first;
    uint32_t last;
    uint32_t reserved;
    uint64_t bytes;
    uint64_t offset; /* the result: a multiple of 64 */
} motley_lifetime;

typedef struct motley_fence motley_fence;
typedef struct motley_work motley_work;
typedef struct motley_host motley_host;

/* The core's services to one instance of a plugin. The table lasts until `destroy` returns, and
 * any thread may call it. */
struct motley_host {
    uint32_t struct_size;
    uint32_t reserved;
    motley_runtime *runtime;
    const motley_api *api;

    /* `level` is a MOTLEY_LOG_*. The core puts the plugin's name before the message. */
    void (*log)(const motley_host *host, int32_t level, const char *message);

    /* The plugin's declared settings. Booleans, sizes and durations read as integers. A text is a
     * list of one; past the end of a list comes NULL. The runtime owns the strings. */
    int64_t (*setting_int)(const motley_host *host, const char *name);
    double (*setting_float)(const motley_host *host, const char *name);
    const char *(*setting_text)(const motley_host *host, const char *name, uint32_t index);

    /* Host memory for weights and other bulk data: aligned to 64 bytes, not cleared, on huge
     * pages where that helps. NULL when there is none. The plugin frees it, by the end of
     * `destroy`. */
    void *(*allocate)(const motley_host *host, uint64_t bytes);
    void (*free)(const motley_host *host, void *memory);

    /* Gives each lifetime an offset in one arena, so that two share bytes only if they share no
     * step. The array's stride is its first entry's `struct_size`. */
    motley_status (*lay_out)(motley_lifetime *lifetimes, uint32_t count, uint64_t *out_bytes,
                             motley_error *error);

    uint64_t (*now_ns)(const motley_host *host); /* motley_runtime_now_ns */

    /* motley_parallel_for and motley_checkpoint. */
    void (*parallel_for)(motley_team *team, int64_t count, int64_t grain, motley_loop_body body,
                         void *context);
    motley_status (*checkpoint)(motley_team *team, motley_error *error);

    /* Ends work that returned MOTLEY_PENDING: exactly once, from any thread, perhaps before that
     * return. `error` is NULL for success. The work and its fence are gone afterwards. */
    void (*complete)(motley_fence *fence, const motley_error *error);

    /* Host memory for an output of a MOTLEY_NODE_LATE node, once its kernel knows the `shape`.
     * Called during `submit`, once for each output; the core owns the memory. */
    motley_status (*late_output)(const motley_work *work, const motley_value *value,
                                 const motley_view *shape, void **out_data, motley_error *error);

    /* For a simulated device: `complete`, but when the clock reaches `end_ns`, which is when the
     * work that began at `start_ns` ends. Called during `submit` or `copy`. */
    void (*complete_at)(motley_fence *fence, uint64_t start_ns, uint64_t end_ns,
                        const motley_error *error);

    /* Reads a shipped profile by its name, or a file by its path. The runtime owns the result.
     * Only during `create`. */
    motley_status (*read_profile)(const motley_host *host, const char *name,
                                  const motley_profile **out_profile, motley_error *error);
};

/* Static data. The stride of each array is its first entry's `struct_size`. */
struct motley_plugin {
    uint32_t struct_size;
    uint32_t reserved;
    const char *name; /* letters, digits, '-' and '_'; the module's file is named after it */
    const char *version;
    const char *summary;
    uint32_t interface_count;
    uint32_t setting_count;
    const motley_interface *interfaces;
    const motley_setting *settings;

    /* Called once for each runtime, on the thread that creates it; every interface gets the
     * instance back. Without `create`, the instance is the host table. MOTLEY_UNSUPPORTED says that
     * a driver or device is missing, which is listed but not logged as a warning. */
    motley_status (*create)(const motley_host *host, void **out_instance, motley_error *error);
    /* Optional. Called once, after all other calls, on the thread that destroys the runtime. */
    void (*destroy)(void *instance);
};

/* The one symbol of a module. It has no side effect, and any thread may call it. */
MOTLEY_API const motley_plugin *motley_plugin_v1(void);

#endif
