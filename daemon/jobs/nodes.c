/* /v1/nodes and /v1/pool. Each is a write, since only those have the roster. */
#include "daemon/access/access.h"
#include "daemon/discovery/discovery.h"
#include "daemon/fields.h"
#include "daemon/log.h"
#include "daemon/routing/routing.h"
#include "daemon/store/funds.h"
#include "daemon/store/records.h"
#include "internal.h"

typedef struct node_request {
    store_request asked;
    job_rules rules;
    int64_t own_node;
    json_t *own_report; /* fresher than the store's */
} node_request;

static json_t *list_or_none(const json_t *description, const char *key) {
    json_t *list = json_object_get(description, key);
    return json_is_array(list) ? json_incref(list) : json_array();
}

static json_t *names_of(json_t *set) {
    json_t *names = json_array();
    for (void *at = json_object_iter(set); at; at = json_object_iter_next(set, at))
        (void)json_array_append_new(names, json_string(json_object_iter_key(at)));
    return names;
}

static json_t *describe_use(const pool_node *node, int *out_count) {
    machine_load load = {0};
    for (const lease *held = node->leases; held; held = lease_next_shift(held), ++*out_count)
        load_add(&load, &held->held);
    return json_pack("{s:I,s:I,s:i}", "cores", (json_int_t)load.cores, "memory",
                     (json_int_t)load.memory, "gpus", __builtin_popcountll(load.used_gpus));
}

static json_t *describe_node(const node_request *call, transaction *within, const pool_node *node) {
    const json_t *told = node->facts[FACT_DESCRIPTION];
    const json_t *report = node->id == call->own_node ? call->own_report : node->facts[FACT_REPORT];
    const motley_market_owner provider = store_get_account(within, node->provider);
    int count = 0;
    json_t *used = describe_use(node, &count);
    return json_pack(
        "{s:s,s:s,s:s,s:b,s:s,s:I,s:I,s:o,s:o,s:o,s:i,s:o,s:o,s:o,s:b,s:O?,s:s,s:o,s:o,s:f,s:O?,s:"
        "O?,"
        "s:O?,s:I,s:I,s:s}",
        "name", node->name, "state", node_state_name(node), "role",
        node->flags & NODE_COORDINATES ? "coordinator" : "worker", "trusted",
        (node->flags & NODE_IS_TRUSTED) != 0, "version", node->traits.version, "cores",
        (json_int_t)node->traits.has.cores, "memory", (json_int_t)node->traits.has.memory, "gpus",
        list_or_none(told, "gpus"), "processors", list_or_none(told, "processors"), "used", used,
        "jobs", count, "kinds", list_or_none(told, "kinds"), "formats",
        list_or_none(told, "formats"), "models", names_of(node->facts[FACT_MODELS]), "mpi",
        node->traits.has_mpi, "group", json_object_get(told, "group"), "region", node->region,
        "provider", owner_json(within, node->provider), "stake", amount_json(provider.stake),
        "reputation", (double)provider.reputation / MOTLEY_MARKET_ONE, "load",
        json_object_get(report, "load"), "temperature_celsius",
        json_object_get(report, "temperature_celsius"), "bandwidth",
        json_object_get(report, "bandwidth"), "cached_blobs",
        (json_int_t)json_object_size(node->facts[FACT_CACHED]), "epoch", (json_int_t)node->epoch,
        "seen_at", text_of_time(node->seen_us).text);
}

static motley_status run_list(store_call *self, transaction *within, motley_error *error) {
    node_request *call = (node_request *)self;
    json_t *list = transaction_need(within, json_array());
    (void)error;
    FOR_EACH_NODE (node, within)
        if (node->traits.has.cores)
            transaction_append(within, list, describe_node(call, within, node));
    call->asked.reply = json_pack("{s:o}", "nodes", list);
    return MOTLEY_OK;
}

/* One node */

static motley_status find_node(const node_request *call, transaction *within, pool_node **out_node,
                               motley_error *error) {
    return store_find_node(within, http_parameter(call->asked.request, "name"), out_node, error);
}

static motley_status run_show(store_call *self, transaction *within, motley_error *error) {
    node_request *call = (node_request *)self;
    pool_node *node;
    MOTLEY_TRY(find_node(call, within, &node, error));
    call->asked.reply = describe_node(call, within, node);
    return MOTLEY_OK;
}

static motley_status run_change(store_call *self, transaction *within, motley_error *error) {
    node_request *call = (node_request *)self;
    pool_node *node;
    int state = -1;
    MOTLEY_TRY(find_node(call, within, &node, error));
    MOTLEY_TRY(fields_check(call->asked.body, "state", error));
    MOTLEY_TRY(field_choice(call->asked.body, "state", node_state_names, &state, error));
    if (state < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "give a \"state\": online, draining or maintenance");
    store_set_node_state(within, node, (node_state)state);
    store_wake_buyers(within);
    return run_show(self, within, error);
}

static motley_status run_forget(store_call *self, transaction *within, motley_error *error) {
    node_request *call = (node_request *)self;
    pool_node *node;
    MOTLEY_TRY(find_node(call, within, &node, error));
    if (node->lease_until_us)
        return MOTLEY_FAIL(error, STORE_CONFLICT,
                           "the node \"%s\" is not offline; stop it, or revoke its token",
                           node->name);
    call->asked.reply = describe_node(call, within, node);
    store_forget_node(within, node, &call->rules);
    return MOTLEY_OK;
}

/* The pool */

static motley_status run_pool(store_call *self, transaction *within, motley_error *error) {
    json_t *coordinators = transaction_need(within, json_array());
    census sums = {0};
    (void)error;
    FOR_EACH_NODE (node, within) {
        census_add(&sums, node);
        if (node->flags & NODE_COORDINATES)
            transaction_append(within, coordinators,
                               json_pack("{s:s,s:s,s:s?}", "name", node->name, "state",
                                         node_state_name(node), "address", node->traits.address));
    }
    json_t *reply = ((store_request *)self)->reply =
        json_pack("{s:s,s:o}", "store", transaction_is_shared(within) ? "postgresql" : "sqlite",
                  "coordinators", coordinators);
    if (json_object_update_new(reply, census_describe(&sums)) != 0)
        transaction_lacks_memory(within);
    return MOTLEY_OK;
}

/* Routes */

static void finish(store_call *self, const motley_error *error) {
    node_request *call = (node_request *)self;
    motleyd *daemon = call->asked.daemon;
    json_t *reply = call->asked.reply;
    if (!error && (self->run == run_change || self->run == run_forget)) {
        log_event(LOG_INFO, self->run == run_change ? "node changed" : "node forgotten",
                  "{s:O?,s:O?,s:s}", "node", json_object_get(reply, "name"), "state",
                  json_object_get(reply, "state"), "by", caller_of(call->asked.request)->owner);
        scheduler_wake(daemon);
    }
    if (!error && self->run == run_pool) {
        (void)json_object_set_new(reply, "routing", routing_describe(daemon));
        (void)json_object_set_new(reply, "discovered", discovery_describe(daemon));
    }
    json_decref(call->own_report);
    store_request_done(self, error);
}

static void ask(motleyd *daemon, http_request *request, json_t *body,
                motley_status (*run)(store_call *, transaction *, motley_error *)) {
    node_request *call = store_request_new(daemon, request, body, sizeof *call, run);
    if (!call)
        return;
    call->asked.call.done = finish;
    call->rules = daemon->scheduler->rules;
    call->own_node = daemon->scheduler->own_node;
    call->own_report = node_report(daemon->node, 0);
    store_write(daemon, &call->asked.call);
}

static void list_nodes(http_request *request, void *daemon) {
    ask(daemon, request, NULL, run_list);
}

static void show_node(http_request *request, void *daemon) {
    ask(daemon, request, NULL, run_show);
}

static void change_node(http_request *request, void *daemon) {
    json_t *body = http_body_json(request);
    if (body)
        ask(daemon, request, body, run_change);
}

static void forget_node(http_request *request, void *daemon) {
    ask(daemon, request, NULL, run_forget);
}

static void show_pool(http_request *request, void *daemon) {
    ask(daemon, request, NULL, run_pool);
}

motley_status nodes_add_routes(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {{"GET", "/v1/nodes", list_nodes, ROLE_USER, 0},
                                        {"GET", "/v1/nodes/{name}", show_node, ROLE_USER, 0},
                                        {"PATCH", "/v1/nodes/{name}", change_node, ROLE_ADMIN, 0},
                                        {"DELETE", "/v1/nodes/{name}", forget_node, ROLE_ADMIN, 0},
                                        {"GET", "/v1/pool", show_pool, ROLE_USER, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), daemon, error);
}
