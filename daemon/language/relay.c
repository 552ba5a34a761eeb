/* Passes a request on to an outside endpoint and its answer back, and has it paid for. */
#include "relay.h"
#include "support/amount.h"

#include <math.h>
#include <sodium.h>

enum { MAX_TOKENS = 1 << 30, BYTES_IN_TOKEN = 4, WATCH_US = 250000 };

/* The endpoint's own words may name its key or its account, so they go only to the log. */
static void log_failure(const relay *self, json_t *cause) {
    log_event(LOG_WARNING, "an outside endpoint failed", "{s:s,s:I,s:o*}", "model",
              self->asked->name, "status", (json_int_t)self->status, "cause", cause);
}

static void relay_free(relay *self) {
    if (self->watch)
        event_free(self->watch);
    json_decref(self->where.document);
    free(self->body);
    free(self->answer.data);
    free(self->event.data);
    free(self);
}

/* Answers */

/* What the endpoint had in its cache may have come from another owner, so that is not passed on. */
static void take_usage(relay *self, json_t *answer) {
    json_t *usage = json_object_get(answer, "usage");
    const double tokens = json_number_value(json_object_get(usage, "prompt_tokens")) +
                          json_number_value(json_object_get(usage, "completion_tokens"));
    if (tokens > 0)
        self->tokens = (int64_t)fmin(tokens, MAX_TOKENS);
    (void)json_object_del(usage, "prompt_tokens_details");
    if (json_object_get(answer, "model"))
        (void)json_object_set_new(answer, "model", json_string(self->asked->name));
}

typedef struct piece {
    chore chore;
    relay *from;
    json_t *event;
} piece;

static void pass_piece(chore *self) {
    piece *heard = (piece *)self;
    relay *from = heard->from;
    json_t *event = heard->event, *failure = json_object_get(event, "error");
    const bool has_text = json_array_size(json_object_get(event, "choices"));
    take_usage(from, event);
    from->event_count += has_text;
    if (failure && !json_is_null(failure)) {
        from->has_told_failure = true;
        log_failure(from, json_incref(failure));
    } else if (has_text || from->asked->tells_usage) {
        completion_send_event(from->asked, json_incref(event));
    }
    json_decref(event);
    free(heard);
}

bool relay_post_event(relay *self, json_t *event) {
    piece *heard = malloc(sizeof *heard);
    if (!heard) {
        json_decref(event);
        return false;
    }
    *heard = (piece){{.done = pass_piece}, self, event};
    chore_post(self->asked->part->daemon, &heard->chore);
    return true;
}

static int64_t prompt_estimate(const relay *self) {
    return (int64_t)strlen(self->body) / BYTES_IN_TOKEN;
}

/* An endpoint that was cut short, or that tells no usage, has still worked if it gave any text. */
static void charge(const relay *self, const json_t *choices) {
    const completion *asked = self->asked;
    const int64_t written =
        choices ? (int64_t)json_dumpb(choices, NULL, 0, JSON_COMPACT) / BYTES_IN_TOKEN
                : self->event_count;
    if (written)
        billing_charge_outside(
            asked->part->daemon, asked->owner,
            &(outside_use){
                asked->name, self->tokens < 0 ? prompt_estimate(self) + written : self->tokens,
                self->where.price, self->heard_ns - self->started_ns, self->where.watts});
}

static void refuse(const relay *self, json_t *answer) {
    json_t *told = json_object_get(answer, "error");
    const char *words =
        json_string_value(json_is_object(told) ? json_object_get(told, "message") : told);
    const long status = self->status;
    const motley_status fault = self->error.status;
    const bool is_callers = !fault && (status == 400 || status == 413 || status == 422);
    char cause[600], message[1024];
    if (is_callers || (!fault && status != 200))
        (void)snprintf(cause, sizeof cause, "answered %ld: %.500s", status,
                       is_callers && words ? words : "the daemon's log has more");
    else
        (void)snprintf(cause, sizeof cause, "%s; the daemon's log has more",
                       fault == MOTLEY_TIMED_OUT ? "was silent for too long"
                                                 : "gave no whole answer");
    (void)snprintf(message, sizeof message, "the endpoint of \"%.256s\" %s", self->asked->name,
                   cause);
    if (!is_callers && !self->has_told_failure && fault != MOTLEY_CANCELLED)
        log_failure(self, fault ? text_json(self->error.message) : json_incref(told));
    completion_fail(self->asked,
                    is_callers || (!fault && status == 429) ? (int)status
                    : fault == MOTLEY_TIMED_OUT             ? 504
                                                            : 502,
                    message);
}

static void end_relay(chore *item) {
    relay *self = (relay *)item, **place = &self->asked->part->relays;
    completion *asked = self->asked;
    json_t *answer = self->is_stream || !self->answer.data
                         ? NULL
                         : json_loadb(self->answer.data, self->answer.size, JSON_ALLOW_NUL, NULL);
    const json_t *choices =
        self->status == 200 && !self->error.status ? json_object_get(answer, "choices") : NULL;
    while (*place != self)
        place = &(*place)->next;
    *place = self->next;
    take_usage(self, answer);
    charge(self, json_is_array(choices) ? choices : NULL);
    if (self->is_stream && self->has_ended && !self->has_told_failure) {
        completion_send_event(asked, NULL);
        http_stream_end(asked->http);
        completion_free(asked);
    } else if (json_is_array(choices)) {
        billing_charge(asked->part->daemon, asked->owner,
                       &(served){.sent_bytes = (int64_t)self->answer.size});
        http_reply_json(asked->http, 200, json_incref(answer));
        completion_free(asked);
    } else {
        refuse(self, answer);
    }
    json_decref(answer);
    relay_free(self);
}

/* Requests */

/* Only a stream is given up with its client: the endpoint may finish any other, and bill for it. */
static void on_watch(evutil_socket_t none, short what, void *context) {
    relay *self = context;
    (void)none, (void)what;
    self->is_unwanted = self->event_count && http_is_abandoned(self->asked->http);
}

static void after_asking_funds(void *context, int64_t funds, const motley_error *failure) {
    relay *self = context;
    completion *asked = self->asked;
    struct language *part = asked->part;
    for (const relay *each = part->relays; each && funds > 0 && funds < INT64_MAX;
         each = each->next)
        funds -= each->asked->owner == asked->owner ? each->most_cost : 0;
    if (failure || part->has_stopped) {
        completion_fail(asked, 503, failure ? failure->message : "the daemon is stopping");
    } else if (self->most_cost > funds) {
        motley_error_set(
            &asked->error, MOTLEY_LIMIT,
            "it may cost %s credits, which is more than the owner has free; lower max_tokens",
            amount_print(self->most_cost).text);
        completion_fail(asked, 402, asked->error.message);
    } else {
        self->next = part->relays;
        part->relays = self;
        timer_set(self->watch, WATCH_US);
        chore_start(part->daemon, &self->chore);
        return;
    }
    relay_free(self);
}

/* All owners share one key there, so each gets names of its own for its users and its caches. */
static bool set_own_name(const completion *asked, json_t *body, const char *key) {
    const json_t *given = json_object_get(body, key);
    uint8_t owner[crypto_generichash_KEYBYTES_MIN] = {0}, hash[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof hash + 1];
    memcpy(owner, &asked->owner, sizeof asked->owner);
    (void)crypto_generichash(hash, sizeof hash, (const uint8_t *)json_string_value(given),
                             json_string_length(given), owner, sizeof owner);
    return json_object_set_new(
               body, key, json_string(sodium_bin2hex(hex, sizeof hex, hash, sizeof hash))) == 0;
}

/* `out_each` is 0 if the request sets no limit. */
static motley_status count_most_tokens(const json_t *body, int64_t *out_each, double *out_texts,
                                       motley_error *error) {
    const json_t *prompts = json_object_get(body, "prompt");
    int64_t old = 0, newer = 0, copies = 1, tries = 1;
    MOTLEY_TRY(field_int(body, "max_tokens", 1, INT32_MAX, &old, error));
    MOTLEY_TRY(field_int(body, "max_completion_tokens", 1, INT32_MAX, &newer, error));
    MOTLEY_TRY(field_int(body, "n", 1, MAX_CHOICES, &copies, error));
    MOTLEY_TRY(field_int(body, "best_of", 1, MAX_CHOICES, &tries, error));
    *out_each = old > newer ? old : newer;
    *out_texts =
        (double)(copies > tries ? copies : tries) *
        (json_is_number(json_array_get(prompts, 0)) ? 1
                                                    : fmax(1, (double)json_array_size(prompts)));
    return MOTLEY_OK;
}

/* Usage is always asked for, since that is what is paid. */
static motley_status prepare(relay *self, motley_error *error) {
    const completion *asked = self->asked;
    int64_t each;
    double texts;
    MOTLEY_TRY(count_most_tokens(asked->body, &each, &texts, error));
    const int64_t most = each ? each : asked->is_chat ? self->where.max_tokens : COMPLETION_TOKENS;
    json_t *body = json_copy(asked->body);
    if (json_object_set_new(
            body, "model", json_string(self->where.model ? self->where.model : asked->name)) == 0 &&
        (each || json_object_set_new(body, "max_tokens", json_integer(most)) == 0) &&
        set_own_name(asked, body, "user") &&
        (!json_object_get(body, "prompt_cache_key") ||
         set_own_name(asked, body, "prompt_cache_key")) &&
        (!asked->streams || json_object_set_new(body, "stream_options",
                                                json_pack("{s:b}", "include_usage", true)) == 0))
        self->body = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    self->watch = event_new(asked->part->daemon->base, -1, EV_PERSIST, on_watch, self);
    if (!self->body || !self->watch)
        return OUT_OF_MEMORY(error);
    const double tokens = (double)prompt_estimate(self) + texts * (double)most;
    self->most_cost = llround(fmin(tokens / 1e6 * (double)self->where.price, 0x1p61));
    return MOTLEY_OK;
}

void relay_submit(completion *asked, const char *folder) {
    relay *self = calloc(1, sizeof *self + strlen(folder) + 1);
    motley_error *error = &asked->error;
    if (!self) {
        completion_fail(asked, 503, "out of memory");
        return;
    }
    self->chore = (chore){.work = relay_transfer, .done = end_relay};
    self->asked = asked;
    self->tokens = -1;
    self->error = (motley_error)MOTLEY_ERROR_INIT;
    memcpy(self->folder, folder, strlen(folder) + 1);
    if (endpoint_read(folder, &self->where, error) != MOTLEY_OK) {
        log_failure(self, text_json(error->message));
        completion_fail(asked, 502,
                        "the model's " ENDPOINT_FILE " is at fault; the daemon's log has more");
    } else if (prepare(self, error) != MOTLEY_OK) {
        completion_fail(asked, http_status_of(error->status), error->message);
    } else {
        billing_ask_funds(asked->part->daemon, asked->owner, after_asking_funds, self);
        return;
    }
    relay_free(self);
}
