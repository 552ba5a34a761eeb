/* Chooses a node for a request, and carries the request there and its answer back. */
#include "daemon/access/access.h"
#include "daemon/client/client.h"
#include "daemon/market/billing.h"
#include "internal.h"

#include <inttypes.h>

#define SESSION_HEADER "Motley-Session"
#define GROUP_HEADER "Motley-Group"
#define JSON_SIZE_HEADER "Inference-Header-Content-Length"
#define EVENT_STREAM "text/event-stream"
#define SHUNNING_NS UINT64_C(2000000000)

enum { MAX_SESSION = 256, MOST_TRIES = 3 };

typedef struct forwarding {
    outgoing call; /* first */
    http_request *request;
    const http_route *route;
    struct routing *part;
    char model[NODE_NAME_SIZE], session[MAX_SESSION], node_name[NODE_NAME_SIZE], hint[128];
    int64_t node;
    int tries;
    bool is_streaming;
} forwarding;

/* What a request is about */

/* Triton's parameter, as it is written; 0 and "" are no sequence. */
static void find_sequence(const http_request *request, char session[MAX_SESSION]) {
    static const char key[] = "\"sequence_id\"";
    size_t size;
    const char *body = http_body(request, &size), *told = http_header(request, JSON_SIZE_HEADER);
    const size_t json_size = told ? strtoull(told, NULL, 10) : size;
    const char *at = memmem(body, json_size < size ? json_size : size, key, strlen(key));
    if (!at)
        return;
    at += strlen(key) + strspn(at + strlen(key), " \t\r\n:");
    const int length = (int)(*at == '"' ? strcspn(at + 1, "\"") : strspn(at, "0123456789"));
    if (length != 1 || *at != '0')
        (void)snprintf(session, MAX_SESSION, "%.*s", length, at + (*at == '"'));
}

static void read_subject(forwarding *made) {
    const http_request *request = made->request;
    const char *model = http_parameter(request, "model"),
               *session = http_header(request, SESSION_HEADER);
    size_t size;
    const char *text = http_body(request, &size);
    json_t *body = model ? NULL : json_loadb(text, size, JSON_ALLOW_NUL, NULL);
    if (model)
        find_sequence(request, made->session);
    model = model ? model : json_string_value(json_object_get(body, "model"));
    session = session ? session : json_string_value(json_object_get(body, "user"));
    if (model && strlen(model) < sizeof made->model)
        memcpy(made->model, model, strlen(model) + 1);
    if (session && !*made->session)
        (void)snprintf(made->session, sizeof made->session, "%s", session);
    json_decref(body);
}

/* Choosing */

static bool may_serve(const forwarding *made, const destination *node) {
    const json_t *is_language = json_object_get(node->models, made->model);
    return node->serves && (node->address || node->is_own) && is_language &&
           json_is_true(is_language) == (made->route->pattern[2] == '1');
}

static uint32_t own_requests(const motleyd *daemon) {
    uint64_t count = 0;
    for (const motleyd_part *const *part = daemon->parts; *part; part++)
        count += (*part)->open_requests ? (*part)->open_requests(daemon) : 0;
    return (uint32_t)count;
}

static motley_replica describe_replica(const struct routing *self, const destination *node) {
    const node_group *group = &node->group;
    return (motley_replica)MOTLEY_INIT(
        motley_replica, .node = node->name, .group = group->name ? group->name : "",
        .group_kind = !group->name         ? MOTLEY_REPLICA_ALONE
                      : group->is_pipeline ? MOTLEY_REPLICA_PIPELINE
                                           : MOTLEY_REPLICA_TENSOR,
        .rank = (uint32_t)group->rank, .group_size = (uint32_t)group->size,
        .cores = (uint32_t)node->cores,
        .requests = node->is_own ? own_requests(self->daemon) : self->traffic[node->id].under_way);
}

/* `*out_node` stays NULL if no other node has the model. One that has just failed is left out,
 * unless all have. */
static motley_status choose(forwarding *made, const destination **out_node, motley_error *error) {
    struct routing *self = made->part;
    struct candidate {
        motley_replica replica;
        const destination *node;
    } *candidates = calloc(self->count + 1, sizeof *candidates);
    const motley_replica **listed = calloc(self->count + 1, sizeof(motley_replica *));
    uint32_t count = 0, index = 0;
    bool has_other = false;
    for (int pass = 0; candidates && listed && !count && pass < 2; pass++)
        for (const destination *node = self->table; node && node < self->table + self->count;
             node++) {
            if (!may_serve(made, node))
                continue;
            has_other |= !node->is_own;
            if (!pass && steady_ns() < self->traffic[node->id].shunned_until_ns)
                continue;
            candidates[count] = (struct candidate){describe_replica(self, node), node};
            listed[count] = &candidates[count].replica;
            count++;
        }
    const motley_route asked = MOTLEY_INIT(motley_route, .replica_count = count, .replicas = listed,
                                           .model = made->model, .session = made->session);
    motley_status status = !candidates || !listed ? OUT_OF_MEMORY(error)
                           : has_other ? self->router->route(self->instance, &asked, &index, error)
                                       : MOTLEY_OK;
    if (status == MOTLEY_OK && has_other && index >= count)
        status = MOTLEY_FAIL(error, MOTLEY_FAILED, "the router chose a node that is not there");
    *out_node = status == MOTLEY_OK && has_other ? candidates[index].node : NULL;
    free(candidates);
    free((void *)listed);
    return status;
}

/* Carrying */

static void tell_of_node(const forwarding *made) {
    http_set_header(made->request, "Motley-Node", made->node_name);
    if (*made->hint)
        http_set_header(made->request, GROUP_HEADER, made->hint);
}

static bool pass_piece(outgoing *call, const char *bytes, size_t size) {
    forwarding *made = (forwarding *)call;
    const char *type = made->is_streaming ? EVENT_STREAM : outgoing_header(call, "Content-Type");
    if (call->status != 200 || !type || strncmp(type, EVENT_STREAM, strlen(EVENT_STREAM)) != 0)
        return false;
    if (!made->is_streaming)
        tell_of_node(made);
    made->is_streaming = true;
    http_stream(made->request, type, bytes, size);
    return true;
}

/* A run may take any time, so it is the node's lease that tells whether it is still there. */
static bool is_unwanted(outgoing *call) {
    const forwarding *made = (forwarding *)call;
    return http_is_abandoned(made->request) ||
           routing_find_node(call->daemon, made->node_name, &(const char *){NULL},
                             &(const char *){NULL}, NULL) != MOTLEY_OK;
}

static void free_bytes(const void *bytes, size_t size, void *context) {
    (void)size, (void)context;
    free((void *)bytes);
}

static void pass_answer(forwarding *made) {
    outgoing *call = &made->call;
    const char *type = outgoing_header(call, "Content-Type");
    char own_type[128];
    (void)snprintf(own_type, sizeof own_type, "%s", type ? type : "application/octet-stream");
    static const char *const passed[] = {JSON_SIZE_HEADER, "Retry-After"};
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        const char *value = outgoing_header(call, passed[i]);
        if (value)
            http_set_header(made->request, passed[i], value);
    }
    struct evbuffer *body = evbuffer_new();
    tell_of_node(made);
    if (body &&
        (!call->answer.size || evbuffer_add_reference(body, call->answer.data, call->answer.size,
                                                      free_bytes, NULL) == 0)) {
        call->answer.data = call->answer.size ? NULL : call->answer.data;
        http_reply(made->request, (int)call->status, own_type, body, true);
    } else {
        http_fail(made->request, 503, "out of memory");
    }
    if (body)
        evbuffer_free(body);
}

static void note_choice(forwarding *made, const destination *node);
static void send_to(forwarding *made, const destination *node);

/* Inference without a session leaves nothing behind, so it may be sent again whatever became of it.
 */
static bool try_another(forwarding *made) {
    const outgoing *call = &made->call;
    const bool is_untouched = !call->was_sent || (!call->error.status && call->status == 503);
    const destination *other = NULL;
    if (!*made->model || made->is_streaming || (!is_untouched && *made->session) ||
        ++made->tries == MOST_TRIES || http_is_abandoned(made->request) ||
        call->daemon->has_stopped ||
        choose(made, &other, &(motley_error)MOTLEY_ERROR_INIT) != MOTLEY_OK || !other ||
        other->id == made->node)
        return false;
    outgoing_free(&made->call);
    if (!other->is_own) {
        send_to(made, other);
        return true;
    }
    note_choice(made, other);
    tell_of_node(made);
    http_handle(made->request);
    free(made);
    return true;
}

static void on_answer(outgoing *call) {
    forwarding *made = (forwarding *)call;
    traffic_count *sent = &made->part->traffic[made->node];
    /* The second is a node that has started again, with another secret. */
    const bool has_failed = call->error.status || call->status == 401 || call->status == 503;
    sent->under_way--;
    made->part->under_way--;
    billing_note_forwarded(call->daemon);
    if (has_failed && !http_is_abandoned(made->request)) {
        sent->failures++;
        sent->shunned_until_ns = steady_ns() + SHUNNING_NS;
        if (try_another(made))
            return;
    }
    if (made->is_streaming && has_failed)
        http_stream(made->request, EVENT_STREAM, NULL, 0);
    if (made->is_streaming)
        http_stream_end(made->request);
    else if (call->status != 401 && !call->error.status)
        pass_answer(made);
    else if (outgoing_check(call) != MOTLEY_OK)
        http_fail(made->request, 502, "the node \"%s\" did not answer: %s", made->node_name,
                  call->error.message);
    outgoing_free(call);
    free(made);
}

static void note_choice(forwarding *made, const destination *node) {
    const node_group *group = &node->group;
    made->node = node->id;
    memcpy(made->node_name, node->name, sizeof made->node_name);
    made->part->traffic[node->id].requests++;
    *made->hint = '\0';
    if (group->name)
        (void)snprintf(made->hint, sizeof made->hint, "%s; mesh=%s; size=%" PRId64, group->name,
                       group->is_pipeline ? "pipeline" : "tensor", group->size);
}

static void write_url(const http_request *request, const char *address, text_buffer *url) {
    const char *name, *value;
    text_add(url, address, strlen(address) - (address[strlen(address) - 1] == '/'));
    text_add_string(url, http_path(request));
    for (uint32_t i = 0; (value = http_query_at(request, i, &name)); i++) {
        text_add_string(url, i ? "&" : "?");
        url_add_escaped(url, name);
        text_add_string(url, "=");
        url_add_escaped(url, value);
    }
}

static void send_to(forwarding *made, const destination *node) {
    const http_request *request = made->request;
    const char *json_size = http_header(request, JSON_SIZE_HEADER), *method = http_method(request);
    outgoing *call = &made->call;
    note_choice(made, node);
    made->part->traffic[node->id].under_way++;
    made->part->under_way++;
    *call = (outgoing){.daemon = made->part->daemon,
                       .method = strcmp(method, "HEAD") == 0 ? "GET" : method,
                       .on_bytes = pass_piece,
                       .is_unwanted = is_unwanted,
                       .done = on_answer};
    if (*method == 'P')
        call->body = http_body(request, &call->size);
    outgoing_add_caller(call, caller_of(request)->owner_id, caller_of(request)->owner);
    outgoing_add_header(call, "Content-Type", "application/octet-stream");
    if (json_size)
        outgoing_add_header(call, JSON_SIZE_HEADER, json_size);
    if (*made->hint)
        outgoing_add_header(call, GROUP_HEADER, made->hint);
    text_buffer url = {0};
    write_url(request, node->address, &url);
    outgoing_start(call, url.failed ? NULL : url.data, node->secret);
    free(url.data);
}

/* Diverting */

static motley_status find_named(const forwarding *made, const char *name,
                                const destination **out_node, motley_error *error) {
    const struct routing *self = made->part;
    MOTLEY_TRY(
        routing_find_node(self->daemon, name, &(const char *){NULL}, &(const char *){NULL}, error));
    for (*out_node = self->table; strcmp((*out_node)->name, name) != 0;)
        ++*out_node;
    return MOTLEY_OK;
}

bool routing_divert(http_request *request, const http_route *route, void *context) {
    motleyd *daemon = context;
    const char *named = http_query(request, "node");
    if (caller_of(request)->is_forwarded || (named && strcmp(named, daemon->node_name) == 0))
        return false;
    if (named && !daemon->routing) {
        http_fail(request, 404, "this is the worker \"%s\"; ask a coordinator", daemon->node_name);
        return true;
    }
    const bool is_for_kernels = strncmp(route->pattern, "/v1/kernels", strlen("/v1/kernels")) == 0;
    if (!named &&
        (is_for_kernels || !daemon->routing || daemon->routing->count < 2 || daemon->is_draining))
        return false;
    forwarding *made = calloc(1, sizeof *made);
    motley_error error = MOTLEY_ERROR_INIT;
    const destination *node = NULL;
    if (made)
        *made = (forwarding){.request = request, .route = route, .part = daemon->routing};
    if (made && !named)
        read_subject(made);
    const motley_status status = !made   ? OUT_OF_MEMORY(&error)
                                 : named ? find_named(made, named, &node, &error)
                                         : choose(made, &node, &error);
    if (status != MOTLEY_OK) {
        http_fail(request, named ? store_http_status(status) : 503, "%s", error.message);
    } else if (node && node->is_own) {
        note_choice(made, node);
        tell_of_node(made);
    } else if (node && (*http_method(request) != 'P' ||
                        billing_admits(daemon, request, caller_of(request)->owner_id))) {
        send_to(made, node);
        return true;
    }
    free(made);
    return status != MOTLEY_OK || (node && !node->is_own);
}
