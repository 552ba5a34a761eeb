/* A router that takes the node whose name comes first, or last if its setting says so. */
#include <motley/router.h>

static motley_status route(void *instance, const motley_route *asked, uint32_t *out_index,
                           motley_error *error) {
    (void)error;
    const motley_host *host = instance;
    const int sign = host->setting_int(host, "backwards") ? -1 : 1;
    *out_index = 0;
    for (uint32_t i = 1; i < asked->replica_count; i++) {
        const int order = strcmp(asked->replicas[i]->node, asked->replicas[*out_index]->node);
        if (sign * order < 0)
            *out_index = i;
    }
    return MOTLEY_OK;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_router router = MOTLEY_INIT(motley_router, .route = route);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_ROUTER_INTERFACE, .table = &router);
    static const motley_setting setting =
        MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_BOOL, .name = "backwards",
                    .default_value = "false", .help = "take the last name");
    static const motley_plugin plugin =
        MOTLEY_INIT(motley_plugin, .name = "alphabet", .version = "1", .interface_count = 1,
                    .interfaces = &interface, .setting_count = 1, .settings = &setting);
    return &plugin;
}
