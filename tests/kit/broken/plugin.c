/* Faults that a plugin of any kind can have. */
#include "broken.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static atomic_int instances;

static void misbehave(const motley_host *host) {
    if (fault("ignores-sigusr1"))
        (void)signal(SIGUSR1, SIG_IGN);
    if (fault("sets-a-variable"))
        (void)setenv("BROKEN_THREADS", "1", 1);
    if (fault("reads-an-undeclared-setting"))
        (void)host->setting_int(host, "secret");
    if (fault("leaks"))
        (void)host->allocate(host, 64);
    if (fault("prints"))
        (void)puts("hello");
    if (fault("exits"))
        exit(0);
    while (fault("hangs"))
        (void)pause();
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    misbehave(host);
    if (fault("has-no-driver"))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "no driver");
    if (fault("never-starts") || (fault("starts-once") && instances++))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the device is taken");
    broken *self = calloc(1, sizeof *self);
    if (!self)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    bool is_remote = host->setting_int(host, "remote");
    self->host = host;
    self->profile = (motley_profile)MOTLEY_INIT(motley_profile, .name = "broken", .kind = "gpu",
                                                .memory_bytes = 1 << 20);
    self->device = (motley_device_info)MOTLEY_INIT(
        motley_device_info, .flags = is_remote ? MOTLEY_DEVICE_ASYNCHRONOUS : 0, .name = "broken",
        .kind = is_remote ? "gpu" : "cpu", .hardware = is_remote ? "card" : "host",
        .space = is_remote, .profile = is_remote ? &self->profile : NULL);
    (void)pthread_mutex_init(&self->lock, NULL);
    (void)pthread_mutex_init(&self->queue.lock, NULL);
    *out_instance = self;
    return MOTLEY_OK;
}

static void destroy(void *instance) {
    broken *self = instance;
    if (self->has_courier)
        (void)pthread_join(self->courier, NULL);
    free(self);
}

static motley_interface chosen_interface(void) {
    static const motley_policy incomplete = MOTLEY_INIT(motley_policy, .flags = 0);
    static const motley_interface all[] = {
        MOTLEY_INIT(motley_interface, .name = "processor/1", .table = &broken_processor),
        MOTLEY_INIT(motley_interface, .name = "policy/1", .table = &broken_policy),
        MOTLEY_INIT(motley_interface, .name = "frontend/1", .table = &broken_frontend),
        MOTLEY_INIT(motley_interface, .name = "transform/1", .table = &broken_transform),
        MOTLEY_INIT(motley_interface, .name = "market/1", .table = &broken_market),
        MOTLEY_INIT(motley_interface, .name = "runner/1", .table = &broken_runner),
        MOTLEY_INIT(motley_interface, .name = "router/1", .table = &broken_router),
        MOTLEY_INIT(motley_interface, .name = "transport/1", .table = &broken_transport)};
    const char *name = getenv("KIT_INTERFACE");
    if (fault("lacks-a-function"))
        return (motley_interface)MOTLEY_INIT(motley_interface, .name = "policy/1",
                                             .table = &incomplete);
    for (size_t i = 0; name && i < sizeof all / sizeof *all; i++)
        if (strcmp(all[i].name, name) == 0)
            return all[i];
    return (motley_interface)MOTLEY_INIT(motley_interface, .name = name, .table = all);
}

const motley_plugin *motley_plugin_v1(void) {
    static motley_interface interface;
    static motley_setting remote = MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_BOOL,
                                               .name = "remote", .default_value = "false");
    static motley_plugin plugin =
        MOTLEY_INIT(motley_plugin, .interface_count = 1, .interfaces = &interface,
                    .setting_count = 1, .settings = &remote, .create = create, .destroy = destroy);
    if (fault("opens-a-file"))
        (void)open("/dev/null", O_RDONLY);
    interface = chosen_interface();
    remote.help = fault("gives-no-help") ? NULL : "whether the device has its own memory";
    plugin.name = fault("has-a-space-in-its-name") ? "bro ken"
                  : fault("has-another-name")      ? "whole"
                                                   : "broken";
    if (fault("serves-only-the-pusher"))
        broken_policy.flags = 0;
    if (fault("has-no-size"))
        plugin.struct_size = 0;
    return &plugin;
}
