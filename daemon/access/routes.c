/* /v1/tokens and /v1/owners. */
#include "daemon/fields.h"
#include "daemon/log.h"
#include "daemon/matching/spec.h"
#include "internal.h"

#include <stdlib.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* A write, after which requests are checked against the new state. */
typedef struct access_change {
    store_request asked;
    token_table *table;
} access_change;

static motley_status changed(store_call *call, transaction *within, json_t *reply) {
    access_change *change = (access_change *)call;
    change->asked.reply = reply;
    transaction_announce(within, NOTICE_ACCESS);
    change->table = store_token_table(within);
    return MOTLEY_OK;
}

static void change_done(store_call *call, const motley_error *error) {
    access_change *change = (access_change *)call;
    const http_request *request = change->asked.request;
    if (error) {
        free(change->table);
    } else {
        access_replace_tokens(change->asked.daemon, change->table);
        daemon_notify(change->asked.daemon, NOTICE_WORK); /* a cap may have been lifted */
        log_event(LOG_INFO, "access changed", "{s:s,s:s,s:o,s:O*}", "by", caller_of(request)->owner,
                  "method", http_method(request), "path", text_json(http_path(request)), "token_id",
                  json_object_get(change->asked.reply, "id"));
    }
    store_request_done(call, error);
}

static void start_change(motleyd *daemon, http_request *request, json_t *body,
                         motley_status (*run)(store_call *, transaction *, motley_error *)) {
    store_call *call = store_request_new(daemon, request, body, sizeof(access_change), run);
    if (!call)
        return;
    call->done = change_done;
    store_write(daemon, call);
}

static motley_status read_token(const json_t *body, new_token *token, motley_error *error) {
    int rank = ROLE_USER - ROLE_CLIENT;
    MOTLEY_TRY(fields_check(body, "owner role name expires_in", error));
    MOTLEY_TRY(field_text(body, "owner", OWNER_SIZE - 1, &token->owner, error));
    MOTLEY_TRY(field_text(body, "name", 256, &token->name, error));
    MOTLEY_TRY(field_choice(body, "role", role_names + ROLE_CLIENT, &rank, error));
    MOTLEY_TRY(field_duration(body, "expires_in", &token->lifetime_us, error));
    token->role = ROLE_CLIENT + rank;
    if (!strspn(token->owner, LETTERS) || token->owner[strspn(token->owner, LETTERS "._@-")])
        return MOTLEY_FAIL(
            error, MOTLEY_INVALID,
            "\"owner\" takes a name that starts with a letter or a digit and goes on "
            "with those and . _ @ -, not \"%s\"",
            token->owner);
    if (strcmp(token->owner, HOUSE_NAME) == 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"" HOUSE_NAME "\" is the market's own account; choose another name");
    return MOTLEY_OK;
}

static motley_status run_add_token(store_call *call, transaction *within, motley_error *error) {
    new_token token = {.owner = "", .name = ""};
    MOTLEY_TRY(read_token(((store_request *)call)->body, &token, error));
    char secret[SECRET_SIZE];
    token_draw(&token, secret);
    json_t *reply = store_add_token(within, &token);
    if (json_object_set_new(reply, "token", json_string(secret)) != 0) {
        json_decref(reply);
        reply = NULL;
    }
    return changed(call, within, reply);
}

static void add_token(http_request *request, void *daemon) {
    json_t *body = http_body_json(request);
    if (body)
        start_change(daemon, request, body, run_add_token);
}

static motley_status run_revoke(store_call *call, transaction *within, motley_error *error) {
    const char *id = http_parameter(((store_request *)call)->request, "id");
    MOTLEY_TRY(store_revoke_token(within, id, error));
    return changed(call, within, json_pack("{s:s}", "id", id));
}

static void revoke_token(http_request *request, void *daemon) {
    start_change(daemon, request, NULL, run_revoke);
}

static motley_status run_list_tokens(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    ((store_request *)call)->reply = json_pack("{s:o}", "tokens", store_list_tokens(within));
    return MOTLEY_OK;
}

static void list_tokens(http_request *request, void *daemon) {
    store_answer_read(daemon, request, run_list_tokens);
}

static json_t *describe_owner(transaction *within, int64_t id) {
    json_t *list = store_list_owners(within, id), *owner = json_incref(json_array_get(list, 0));
    json_decref(list);
    return owner;
}

static motley_status run_list_owners(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    store_request *asked = (store_request *)call;
    asked->reply =
        json_pack("{s:o}", "owners", store_list_owners(within, caller_scope(asked->request)));
    return MOTLEY_OK;
}

static void list_owners(http_request *request, void *daemon) {
    store_answer_read(daemon, request, run_list_owners);
}

static motley_status run_show_owner(store_call *call, transaction *within, motley_error *error) {
    store_request *asked = (store_request *)call;
    const char *name = http_parameter(asked->request, "name");
    if (caller_scope(asked->request) && strcmp(name, caller_of(asked->request)->owner) != 0)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN, "only an administrator sees other owners");
    owner_record owner;
    MOTLEY_TRY(store_find_owner(within, name, &owner, error));
    asked->reply = describe_owner(within, owner.id);
    return MOTLEY_OK;
}

static void show_owner(http_request *request, void *daemon) {
    store_answer_read(daemon, request, run_show_owner);
}

static motley_status read_caps(const json_t *body, owner_caps *caps, motley_error *error) {
    const struct {
        const char *key;
        int64_t *cap, lifted;
    } liftable[] = {{"max_priority", &caps->max_priority, MOTLEY_PRIORITY_CRITICAL},
                    {"max_gpus", &caps->max_gpus, NO_CAP},
                    {"max_queued", &caps->max_queued, NO_CAP},
                    {"max_stored_bytes", &caps->max_stored_bytes, NO_CAP},
                    {"max_run_time", &caps->max_run_us, NO_CAP}};
    for (size_t i = 0; i < COUNT_OF(liftable); i++)
        if (json_is_null(json_object_get(body, liftable[i].key)))
            *liftable[i].cap = liftable[i].lifted;
    int32_t priority = (int32_t)caps->max_priority;
    MOTLEY_TRY(fields_check(
        body, "weight max_priority max_gpus max_queued max_stored_bytes max_run_time", error));
    MOTLEY_TRY(field_real(body, "weight", 1e-3, 1e6, &caps->weight, error));
    MOTLEY_TRY(field_priority(body, "max_priority", &priority, error));
    caps->max_priority = priority;
    MOTLEY_TRY(field_int(body, "max_gpus", 0, INT32_MAX, &caps->max_gpus, error));
    MOTLEY_TRY(field_int(body, "max_queued", 0, INT32_MAX, &caps->max_queued, error));
    MOTLEY_TRY(field_size(body, "max_stored_bytes", &caps->max_stored_bytes, error));
    return field_duration(body, "max_run_time", &caps->max_run_us, error);
}

static motley_status run_set_caps(store_call *call, transaction *within, motley_error *error) {
    const store_request *asked = (store_request *)call;
    owner_record owner;
    MOTLEY_TRY(store_find_owner(within, http_parameter(asked->request, "name"), &owner, error));
    MOTLEY_TRY(read_caps(asked->body, &owner.caps, error));
    store_set_caps(within, owner.id, &owner.caps);
    return changed(call, within, describe_owner(within, owner.id));
}

static void set_caps(http_request *request, void *daemon) {
    json_t *body = http_body_json(request);
    if (body)
        start_change(daemon, request, body, run_set_caps);
}

motley_status access_add_routes(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {{"POST", "/v1/tokens", add_token, ROLE_ADMIN, 0},
                                        {"GET", "/v1/tokens", list_tokens, ROLE_ADMIN, 0},
                                        {"DELETE", "/v1/tokens/{id}", revoke_token, ROLE_ADMIN, 0},
                                        {"GET", "/v1/owners", list_owners, ROLE_USER, 0},
                                        {"GET", "/v1/owners/{name}", show_owner, ROLE_USER, 0},
                                        {"PATCH", "/v1/owners/{name}", set_caps, ROLE_ADMIN, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), daemon, error);
}
