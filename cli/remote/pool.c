/* motley node and motley pool. */
#include "commands.h"
#include "remote.h"
#include "table.h"

/* Nodes */

static motley_status list_nodes(invocation *call, motley_error *error) {
    static const column columns[] = {{"name", "name", AS_IT_IS},
                                     {"state", "state", AS_IT_IS},
                                     {"jobs", "jobs", AS_COUNT},
                                     {"cores", "cores", AS_IT_IS},
                                     {"used", "used.cores", AS_IT_IS},
                                     {"memory", "memory", AS_BYTES},
                                     {"used", "used.memory", AS_BYTES},
                                     {"GPUs", "gpus", AS_COUNT},
                                     {"used", "used.gpus", AS_COUNT},
                                     {"load", "load", AS_IT_IS},
                                     {"trusted", "trusted", AS_IT_IS},
                                     {"region", "region", AS_IT_IS},
                                     {"stake", "stake", AS_IT_IS},
                                     {"reputation", "reputation", AS_IT_IS},
                                     {0}};
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/nodes"));
    print_table(call, "nodes", columns);
    return MOTLEY_OK;
}

static motley_status show_node(invocation *call, motley_error *error) {
    static const column fields[] = {{"name", "name", AS_IT_IS},
                                    {"state", "state", AS_IT_IS},
                                    {"last seen", "seen_at", AS_TIME},
                                    {"role", "role", AS_IT_IS},
                                    {"trusted", "trusted", AS_IT_IS},
                                    {"version", "version", AS_IT_IS},
                                    {"kinds of job", "kinds", AS_IT_IS},
                                    {"formats", "formats", AS_IT_IS},
                                    {"models", "models", AS_IT_IS},
                                    {"MPI", "mpi", AS_IT_IS},
                                    {"group", "group", AS_IT_IS},
                                    {"jobs", "jobs", AS_IT_IS},
                                    {"cores", "cores", AS_IT_IS},
                                    {"cores used", "used.cores", AS_IT_IS},
                                    {"memory", "memory", AS_BYTES},
                                    {"memory used", "used.memory", AS_BYTES},
                                    {"GPUs", "gpus", AS_IT_IS},
                                    {"GPUs used", "used.gpus", AS_IT_IS},
                                    {"processors", "processors", AS_IT_IS},
                                    {"load", "load", AS_IT_IS},
                                    {"temperature, C", "temperature_celsius", AS_IT_IS},
                                    {"bandwidth a second", "bandwidth", AS_BYTES},
                                    {"cached blobs", "cached_blobs", AS_IT_IS},
                                    {"region", "region", AS_IT_IS},
                                    {"provider", "provider", AS_IT_IS},
                                    {"stake", "stake", AS_IT_IS},
                                    {"reputation", "reputation", AS_IT_IS},
                                    {0}};
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/nodes/%s",
                           name_in(call)));
    print_fields(call, call->report, fields);
    return MOTLEY_OK;
}

static motley_status set_state(invocation *call, const char *state, motley_error *error) {
    if (json_object_set_new(call->fields, "state", json_string(state)) != 0)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(remote_call(call->server, "PATCH", call->fields, &call->report, error,
                           "/v1/nodes/%s", name_in(call)));
    if (!call->options->json)
        say("%s: %s", name_in(call), text_field(call->report, "state"));
    return MOTLEY_OK;
}

static motley_status drain_node(invocation *call, motley_error *error) {
    return set_state(call, "draining", error);
}

static motley_status maintain_node(invocation *call, motley_error *error) {
    return set_state(call, "maintenance", error);
}

static motley_status restore_node(invocation *call, motley_error *error) {
    return set_state(call, "online", error);
}

static motley_status forget_node(invocation *call, motley_error *error) {
    MOTLEY_TRY(remote_call(call->server, "DELETE", NULL, &call->report, error, "/v1/nodes/%s",
                           name_in(call)));
    if (!call->options->json)
        say("%s: forgotten", name_in(call));
    return MOTLEY_OK;
}

const cli_command node_list_command = {
    .name = "node list",
    .summary = "Lists the nodes, offline ones too, with what they have and what jobs use",
    .details = "",
    .syntax = {.takes = TAKES_SERVER},
    .run = list_nodes};

const cli_command node_show_command = {.name = "node show",
                                       .summary = "Shows one node",
                                       .details = "",
                                       .syntax = {"NAME", .takes = TAKES_SERVER},
                                       .run = show_node};

const cli_command node_drain_command = {.name = "node drain",
                                        .summary =
                                            "Lets a node finish its jobs, and gives it no more",
                                        .details = FOR_ADMINISTRATORS,
                                        .syntax = {"NAME", .takes = TAKES_SERVER},
                                        .run = drain_node};

const cli_command node_maintenance_command = {.name = "node maintenance",
                                              .summary = "Takes a node out of use",
                                              .details = FOR_ADMINISTRATORS,
                                              .syntax = {"NAME", .takes = TAKES_SERVER},
                                              .run = maintain_node};

const cli_command node_online_command = {.name = "node online",
                                         .summary = "Puts a node back in use",
                                         .details = FOR_ADMINISTRATORS,
                                         .syntax = {"NAME", .takes = TAKES_SERVER},
                                         .run = restore_node};

const cli_command node_forget_command = {.name = "node forget",
                                         .summary = "Takes a node that is offline off the list",
                                         .details = FOR_ADMINISTRATORS
                                         "The node may join again, unless its token is revoked.\n",
                                         .syntax = {"NAME", .takes = TAKES_SERVER},
                                         .run = forget_node};

/* The pool */

static motley_status show_pool(invocation *call, motley_error *error) {
    static const column fields[] = {{"store", "store", AS_IT_IS},
                                    {"nodes", "nodes", AS_IT_IS},
                                    {"cores", "cores", AS_IT_IS},
                                    {"cores used", "used_cores", AS_IT_IS},
                                    {"memory", "memory", AS_BYTES},
                                    {"GPUs", "gpus", AS_IT_IS},
                                    {"leases", "leases", AS_IT_IS},
                                    {"router", "routing.router", AS_IT_IS},
                                    {0}};
    static const column coordinators[] = {{"coordinator", "name", AS_IT_IS},
                                          {"state", "state", AS_IT_IS},
                                          {"address", "address", AS_IT_IS},
                                          {0}};
    static const column routes[] = {
        {"routed to", "name", AS_IT_IS},    {"serves", "serves", AS_IT_IS},
        {"requests", "requests", AS_IT_IS}, {"under way", "under_way", AS_IT_IS},
        {"failures", "failures", AS_IT_IS}, {0}};
    static const column groups[] = {{"group", "name", AS_IT_IS},  {"mesh", "mesh", AS_IT_IS},
                                    {"size", "size", AS_IT_IS},   {"serves", "serves", AS_IT_IS},
                                    {"nodes", "nodes", AS_IT_IS}, {0}};
    static const column discovered[] = {{"discovered", "name", AS_IT_IS},
                                        {"role", "role", AS_IT_IS},
                                        {"URL", "url", AS_IT_IS},
                                        {0}};
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/pool"));
    print_fields(call, call->report, fields);
    print_further_table(call, "coordinators", coordinators);
    print_further_table(call, "routing.nodes", routes);
    print_further_table(call, "routing.groups", groups);
    print_further_table(call, "discovered", discovered);
    return MOTLEY_OK;
}

const cli_command pool_show_command = {
    .name = "pool show",
    .summary = "Shows the coordinators, the sums of the nodes, the leases and the routing",
    .details = "What was routed and discovered is that of the coordinator that answers.\n",
    .syntax = {.takes = TAKES_SERVER},
    .run = show_pool};
