/* The way of every request to the market: its fields, its key, its write and its read. */
#include "internal.h"

#include <stdlib.h>

#define KEY "idempotency_key"

typedef struct route_binding {
    http_route http;
    const market_route *route;
    struct billing *state;
} route_binding;

static bool changes_things(const market_route *route) {
    return strcmp(route->http.method, "GET") != 0;
}

static bool has_body(const market_route *route) {
    return *route->http.method == 'P';
}

/* Fields */

typedef struct field_name {
    char text[32];
    bool is_needed;
} field_name;

/* Returns the rest of the list, or NULL past its end. */
static const char *next_field(const char *list, field_name *out_name) {
    list += strspn(list, " ");
    out_name->is_needed = *list == '!';
    list += out_name->is_needed;
    const size_t length = strcspn(list, " ");
    memcpy(out_name->text, list, length);
    out_name->text[length] = '\0';
    return length ? list + length : NULL;
}

static json_t *read_query(const http_request *request, const char *list) {
    json_t *fields = json_object();
    field_name name;
    while (fields && (list = next_field(list, &name))) {
        const char *text = http_query(request, name.text);
        if (text && json_object_set_new(fields, name.text, json_string(text)) != 0) {
            json_decref(fields);
            fields = NULL;
        }
    }
    return fields;
}

static motley_status check_fields(const market_request *call, motley_error *error) {
    char known[256] = KEY, *end = known + strlen(KEY);
    const char *missing = NULL;
    field_name name, first_missing;
    for (const char *list = call->route->fields; (list = next_field(list, &name));) {
        end = stpcpy(stpcpy(end, " "), name.text);
        const json_t *value = json_object_get(call->asked.body, name.text);
        if (name.is_needed && !missing && (!value || json_is_null(value))) {
            first_missing = name;
            missing = first_missing.text;
        }
    }
    MOTLEY_TRY(fields_check(call->asked.body, known, error));
    return missing ? MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" is needed", missing) : MOTLEY_OK;
}

/* Running */

static motley_status run_once(market_request *call, transaction *within, const char *key,
                              motley_error *error) {
    store_request *asked = &call->asked;
    const int64_t owner = caller_of(asked->request)->owner_id;
    json_t *whole = json_pack("[s,O]", http_path(asked->request), asked->body);
    char *request = json_dumps(whole, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(whole);
    motley_status status =
        request ? store_find_answer(within, owner, key, request, &asked->reply, error)
                : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK && !asked->reply) {
        status = call->route->write(call, within, error);
        if (status == MOTLEY_OK)
            store_keep_answer(within, owner, key, request, transaction_need(within, asked->reply));
    }
    free(request);
    return status;
}

static motley_status run_write(store_call *self, transaction *within, motley_error *error) {
    market_request *call = (market_request *)self;
    const char *key = json_string_value(json_object_get(call->asked.body, KEY));
    (void)books_tick(within);
    motley_status status = key                  ? run_once(call, within, key, error)
                           : call->route->write ? call->route->write(call, within, error)
                                                : MOTLEY_OK;
    call->due_us = books_tick(within);
    return status;
}

static motley_status run_read(store_call *self, transaction *within, motley_error *error) {
    market_request *call = (market_request *)self;
    return call->route->read(call, within, error);
}

static void send_csv(http_request *request, const char *text) {
    struct evbuffer *body = evbuffer_new();
    if (body && evbuffer_add(body, text, strlen(text)) == 0)
        http_reply(request, 200, "text/csv; charset=utf-8", body, true);
    else
        http_reply_json(request, 200, NULL);
    if (body)
        evbuffer_free(body);
}

static void answer(store_call *self, const motley_error *error) {
    market_request *call = (market_request *)self;
    char *csv = call->csv;
    audit_free(&call->check);
    free(call->cloud_file);
    if (csv && !error) {
        send_csv(call->asked.request, csv);
        json_decref(call->asked.body);
        free(call);
    } else {
        store_request_done(self, error);
    }
    free(csv);
}

static void finish_write(store_call *self, const motley_error *error) {
    market_request *call = (market_request *)self;
    motleyd *daemon = call->asked.daemon;
    struct billing *state = daemon->billing;
    if (!error && call->payer)
        billing_note_payer(state, call->payer, call->has_funds);
    if (!self->was_undone && !state->has_stopped) {
        if (changes_things(call->route) || call->due_us != state->due_us)
            daemon_notify(daemon, NOTICE_WORK);
        state->due_us = call->due_us;
    }
    if (error || !call->route->read) {
        answer(self, error);
        return;
    }
    *self = (store_call){.run = run_read, .done = answer};
    store_read(daemon, self);
}

static motley_status prepare(market_request *call, struct billing *state, motley_error *error) {
    MOTLEY_TRY(check_fields(call, error));
    const char *key = NULL;
    if (has_body(call->route))
        MOTLEY_TRY(field_idempotency_key(call->asked.request, call->asked.body, &key, error));
    call->node = state->node;
    const char *file = call->route->flags & ROUTE_READS_CLOUDS
                           ? setting_text(state->daemon->settings, "billing.cloud_prices_file", 0)
                           : "";
    if (*file && !(call->cloud_file = strdup(file)))
        return OUT_OF_MEMORY(error);
    if (call->route->flags & ROUTE_FLUSHES)
        billing_flush(state);
    return MOTLEY_OK;
}

static void handle(http_request *request, void *context) {
    const route_binding *bound = context;
    const market_route *route = bound->route;
    motleyd *daemon = bound->state->daemon;
    json_t *fields = has_body(route) ? http_body_json(request) : read_query(request, route->fields);
    if (!fields && !has_body(route))
        http_reply_json(request, 200, NULL);
    market_request *call =
        fields ? store_request_new(daemon, request, fields, sizeof *call, run_write) : NULL;
    if (!call)
        return;
    call->route = route;
    call->asked.call.done = finish_write;
    motley_error error = MOTLEY_ERROR_INIT;
    if (prepare(call, bound->state, &error) == MOTLEY_OK)
        store_write(daemon, &call->asked.call);
    else
        answer(&call->asked.call, &error);
}

motley_status market_add_routes(struct billing *state, motley_error *error) {
    const market_route *const lists[] = {viewing_routes, trading_routes};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const market_route *route = lists[i]; route->http.method; route++)
            count++;
    route_binding *next = state->bindings = calloc(count + 1, sizeof *next);
    if (!next)
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const market_route *route = lists[i]; route->http.method; route++, next++) {
            *next = (route_binding){route->http, route, state};
            next->http.handle = handle;
            MOTLEY_TRY(http_server_add_routes(state->daemon->http, &next->http, 1, next, error));
        }
    return MOTLEY_OK;
}
