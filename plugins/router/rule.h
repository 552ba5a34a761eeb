/* What the shipped routers share. Each is a rule for requests without a session; one with a session
 * goes where rendezvous hashing says, which moves only the sessions of a node that leaves. */
#ifndef PLUGINS_ROUTER_RULE_H
#define PLUGINS_ROUTER_RULE_H

#include <motley/router.h>
#include <stdbool.h>

enum {
    LONE_NODES = 1 << MOTLEY_REPLICA_ALONE,
    TENSOR_GROUPS = 1 << MOTLEY_REPLICA_TENSOR,
    PIPELINES = 1 << MOTLEY_REPLICA_PIPELINE,
    ALL_REPLICAS = LONE_NODES | TENSOR_GROUPS | PIPELINES
};

/* Of equals, each has its turn. */
typedef enum preference { IN_TURN, FEWEST_REQUESTS, FEWEST_FOR_ITS_CORES } preference;

typedef struct routing_rule {
    uint32_t takes; /* a group takes requests at its first rank */
    const char *lacking;
    preference prefers;
} routing_rule;

/* Each module defines it. */
extern const routing_rule rule;

extern const motley_interface rule_interface;
motley_status rule_create(const motley_host *host, void **out_instance, motley_error *error);
void rule_destroy(void *instance);

#define ROUTER_MODULE(own_name, own_summary, ...)                                                  \
    const routing_rule rule = {__VA_ARGS__};                                                       \
    const motley_plugin *motley_plugin_v1(void) {                                                  \
        static const motley_plugin plugin = MOTLEY_INIT(                                           \
            motley_plugin, .name = "route-" own_name, .version = PACKAGE_VERSION,                  \
            .summary = (own_summary), .interface_count = 1, .interfaces = &rule_interface,         \
            .create = rule_create, .destroy = rule_destroy);                                       \
        return &plugin;                                                                            \
    }

#endif
