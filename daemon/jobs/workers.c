/* /v1/worker: joining and leaving. visits.c has what is between, and blobs/routes.c the blobs. */
#include "daemon/access/workers.h"
#include "daemon/fields.h"
#include "daemon/log.h"
#include "internal.h"

typedef struct membership {
    store_request asked;
    job_rules rules;
} membership;

/* A stranger's node is OWNER:NAME, so it can take no name from the house or from another owner. */
static motley_status qualify_name(const caller *who, const char *given, char name[NODE_NAME_SIZE],
                                  motley_error *error) {
    const size_t length = strlen(who->owner);
    const bool is_house = caller_is_house(who);
    if (!is_house && strncmp(given, who->owner, length) == 0 && given[length] == ':')
        given += length + 1;
    if (strchr(given, ':'))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the \"name\" \"%.100s\" is not this token's to take: only a stranger's "
                           "has a colon, after its owner",
                           given);
    return snprintf(name, NODE_NAME_SIZE, "%s%s%s", is_house ? "" : who->owner, is_house ? "" : ":",
                    given) < NODE_NAME_SIZE
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "with \"%s:\" before it, the \"name\" has more than %d bytes",
                             who->owner, NODE_NAME_SIZE - 1);
}

static motley_status read_joining(const store_request *asked, joining *out_joining,
                                  motley_error *error) {
    const caller *who = caller_of(asked->request);
    const json_t *body = asked->body;
    int64_t protocol = 0;
    node_traits traits;
    *out_joining =
        (joining){.name = "",
                  .instance = "",
                  .secret = "",
                  .owner = who->owner_id,
                  .flags = NODE_TAKES_WORK | (caller_is_house(who) ? NODE_IS_TRUSTED : 0)};
    MOTLEY_TRY(field_int(body, "protocol", 1, INT32_MAX, &protocol, error));
    if (protocol != WORKER_PROTOCOL)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "this coordinator speaks \"protocol\" %d; upgrade coordinators first",
                           WORKER_PROTOCOL);
    MOTLEY_TRY(fields_check(body, "protocol name rename instance secret description", error));
    MOTLEY_TRY(field_text(body, "name", NODE_NAME_SIZE - 1, &out_joining->name, error));
    MOTLEY_TRY(field_bool(body, "rename", &out_joining->may_rename, error));
    MOTLEY_TRY(field_text(body, "instance", INSTANCE_SIZE - 1, &out_joining->instance, error));
    MOTLEY_TRY(field_text(body, "secret", NODE_SECRET_SIZE - 1, &out_joining->secret, error));
    MOTLEY_TRY(field_object(body, "description", &out_joining->description, error));
    MOTLEY_TRY(traits_read(out_joining->description, &traits, error));
    if (!*out_joining->name || !*out_joining->instance || !traits.has.cores)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "a worker needs a \"name\", an \"instance\", and a \"description\" with "
                           "\"cores\"");
    return MOTLEY_OK;
}

static motley_status run_join(store_call *call, transaction *within, motley_error *error) {
    membership *wish = (membership *)call;
    motley_error warning = MOTLEY_ERROR_INIT;
    joining asked;
    char name[NODE_NAME_SIZE];
    pool_node *node;
    MOTLEY_TRY(read_joining(&wish->asked, &asked, error));
    MOTLEY_TRY(qualify_name(caller_of(wish->asked.request), asked.name, name, error));
    asked.name = name;
    MOTLEY_TRY(store_join(within, &asked, &wish->rules, &node, &warning, error));
    wish->asked.reply =
        json_pack("{s:I,s:s,s:I,s:f,s:b,s:o*}", "node", (json_int_t)node->id, "name", node->name,
                  "epoch", (json_int_t)node->epoch, "lease", (double)wish->rules.lease_us / 1e6,
                  "trusted", (node->flags & NODE_IS_TRUSTED) != 0, "warning",
                  warning.status ? text_json(warning.message) : NULL);
    return MOTLEY_OK;
}

static motley_status run_leave(store_call *call, transaction *within, motley_error *error) {
    membership *wish = (membership *)call;
    const json_t *body = wish->asked.body;
    int64_t id = 0, epoch = 0;
    bool forgets = false;
    pool_node *node;
    MOTLEY_TRY(fields_check(body, "node epoch forget", error));
    MOTLEY_TRY(field_int(body, "node", 1, INT64_MAX, &id, error));
    MOTLEY_TRY(field_int(body, "epoch", 1, INT64_MAX, &epoch, error));
    MOTLEY_TRY(field_bool(body, "forget", &forgets, error));
    MOTLEY_TRY(find_worker(within, wish->asked.request, id, epoch, &node, error));
    wish->asked.reply = json_pack("{s:s}", "name", node->name);
    (forgets ? store_forget_node : store_leave)(within, node, &wish->rules);
    return MOTLEY_OK;
}

static void finish_change(store_call *call, const motley_error *error) {
    const store_request *asked = (store_request *)call;
    if (!error) {
        log_event(LOG_INFO, call->run == run_join ? "a worker joined" : "a worker left",
                  "{s:O?,s:s}", "node", json_object_get(asked->reply, "name"), "owner",
                  caller_of(asked->request)->owner);
        /* A job of a kind that only it runs may come before the next step has seen it. */
        asked->daemon->scheduler->is_lone &= call->run != run_join;
        daemon_notify(asked->daemon, NOTICE_WORK | NOTICE_FUNDS);
    }
    store_request_done(call, error);
}

static void start_change(motleyd *daemon, http_request *request,
                         motley_status (*run)(store_call *, transaction *, motley_error *)) {
    json_t *body = http_body_json(request);
    membership *wish = body ? store_request_new(daemon, request, body, sizeof *wish, run) : NULL;
    if (!wish)
        return;
    wish->asked.call.done = finish_change;
    wish->rules = daemon->scheduler->rules;
    store_write(daemon, &wish->asked.call);
}

static void route_join(http_request *request, void *daemon) {
    start_change(daemon, request, run_join);
}

static void route_leave(http_request *request, void *daemon) {
    start_change(daemon, request, run_leave);
}

motley_status workers_add_routes(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {
        {"POST", "/v1/worker/join", route_join, ROLE_WORKER, 0},
        {"POST", "/v1/worker/sync", route_sync, ROLE_WORKER, HTTP_TENSOR_BODY},
        {"POST", "/v1/worker/leave", route_leave, ROLE_WORKER, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), daemon, error);
}
