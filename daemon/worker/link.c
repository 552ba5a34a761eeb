/* Joins, and then syncs for ever. While it has nothing to say, its request waits at the
 * coordinator. When it has, it sends another, and only the answer to the latest counts. Any request
 * may be sent twice, and to any coordinator. */
#include "daemon/discovery/discovery.h"
#include "daemon/log.h"
#include "internal.h"

enum {
    FIRST_PAUSE_US = 50000,
    LONGEST_PAUSE_US = 2000000,
    LEAST_PATIENCE_US = 500000,
    BUSY_PAUSE_US = 100000, /* a full node can get no work, and its next result will soon call */
    LISTING_US = 1000000,
    MOST_REFUSALS = 5 /* a new token takes a moment to reach every coordinator */
};

typedef struct exchange {
    outgoing call; /* first */
    char *text;
    bool is_join, waits;
    uint64_t told_cache;
    json_t *told_models;
} exchange;

contact worker_contact(const motleyd *daemon) {
    (void)pthread_mutex_lock(&daemon->worker->lock);
    const contact current = daemon->worker->current;
    (void)pthread_mutex_unlock(&daemon->worker->lock);
    return current;
}

void worker_coordinator(const motleyd *daemon, char url[MAX_ADDRESS + 1]) {
    memcpy(url, worker_contact(daemon).url, MAX_ADDRESS + 1);
}

static void set_contact(struct worker *self, const contact *changed) {
    (void)pthread_mutex_lock(&self->lock);
    self->current = *changed;
    (void)pthread_mutex_unlock(&self->lock);
}

/* Takes the next of those that were given or are found. False if there is none. */
static bool turn_to_next(struct worker *self) {
    json_t *urls = json_array();
    const char *url;
    for (uint32_t i = 0; (url = setting_text(self->daemon->settings, "pool.join", i)); i++)
        if (strcmp(url, DISCOVER) == 0)
            discovery_add_coordinators(self->daemon, urls);
        else
            (void)json_array_append_new(urls, json_string(url));
    const size_t count = json_array_size(urls);
    contact changed = self->current;
    url = count ? json_string_value(json_array_get(urls, self->turn++ % count)) : NULL;
    if (url)
        (void)snprintf(changed.url, sizeof changed.url, "%.*s",
                       (int)strlen(url) - (url[strlen(url) - 1] == '/'), url);
    set_contact(self, &changed);
    json_decref(urls);
    return *changed.url;
}

void link_wake(motleyd *daemon) {
    if (!daemon->worker->is_pausing)
        event_active(daemon->worker->on_due, 0, 0);
}

/* Requests */

static json_t *write_join(const struct worker *self) {
    const struct node *own = self->daemon->node;
    return json_pack("{s:i,s:s,s:b,s:s,s:s,s:O}", "protocol", WORKER_PROTOCOL, "name", own->name,
                     "rename", own->may_rename, "instance", self->daemon->instance, "secret",
                     own->secret, "description", own->description);
}

static json_t *write_tenures(const struct node *own) {
    tenure *tenures = node_list_tenures(own);
    json_t *list = tenures ? json_array() : NULL;
    for (const tenure *each = tenures; list && each < tenures + own->attempt_count; each++)
        if (json_array_append_new(list, json_pack("[I,I,b,b]", (json_int_t)each->job,
                                                  (json_int_t)each->generation, each->is_stopping,
                                                  each->has_met)) != 0) {
            json_decref(list);
            list = NULL;
        }
    free(tenures);
    return list;
}

/* The lists of blobs and models go only when they have changed. */
static json_t *write_sync(struct worker *self, exchange *made) {
    const struct node *own = self->daemon->node;
    const cache_figures cached = cache_measure(self->cache);
    const bool looks =
        !self->told_models || steady_ns() - self->listed_ns >= LISTING_US * UINT64_C(1000);
    json_t *models = looks ? node_list_models(own) : NULL;
    self->listed_ns = looks ? steady_ns() : self->listed_ns;
    if (!json_equal(models, self->told_models))
        made->told_models = json_incref(models);
    json_decref(models);
    made->told_cache = cached.version;
    made->waits = !self->batch && !self->failures && self->is_ready && !self->daemon->is_draining;
    self->told_taking = node_takes_work(own);
    return json_pack("{s:I,s:I,s:b,s:b,s:o,s:o*,s:o*,s:O*,s:O*}", "node",
                     (json_int_t)self->current.node, "epoch", (json_int_t)self->current.epoch,
                     "wait", made->waits, "taking", self->told_taking, "held", write_tenures(own),
                     "report", looks || made->waits ? node_report(own, cached.bandwidth) : NULL,
                     "cached", cached.version != self->told_cache ? cache_list(self->cache) : NULL,
                     "models", made->told_models, "batch", self->batch);
}

/* Takes `body`. Returns the URL, which the caller frees. */
static char *prepare(struct worker *self, exchange *made, json_t *body, const char *route) {
    const int64_t patience_us = self->current.lease_us / 5;
    char *url;
    made->text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    made->call = (outgoing){
        .daemon = self->daemon,
        .method = "POST",
        .body = made->text,
        .size = made->text ? strlen(made->text) : 0,
        .silence_us =
            patience_us + (patience_us > LEAST_PATIENCE_US ? patience_us : LEAST_PATIENCE_US)};
    return made->text && asprintf(&url, "%s/v1/worker/%s", self->current.url, route) >= 0 ? url
                                                                                          : NULL;
}

static void exchange_free(exchange *made) {
    outgoing_free(&made->call);
    json_decref(made->told_models);
    free(made->text);
}

/* Answers */

static void pause_for(struct worker *self, int64_t us) {
    self->is_pausing = true;
    timer_set(self->on_due, us);
}

static void take_failure(struct worker *self, const exchange *ended) {
    const long status = ended->call.status;
    const bool is_refused = status == 400 || status == 401 || status == 403 ||
                            (status == 413 && !outbox_give_up(self, ended->call.error.message));
    self->refusals = is_refused ? self->refusals + 1 : 0;
    if (self->refusals == MOST_REFUSALS) {
        motley_error_set(&self->outcome, MOTLEY_USAGE, "%s refuses this worker: %s",
                         self->current.url, ended->call.error.message);
        (void)event_base_loopbreak(self->daemon->base);
    }
    if (self->failures++ % 64 == 0)
        log_event(LOG_WARNING, "a coordinator does not serve this worker", "{s:s,s:o}", "url",
                  self->current.url, "error", text_json(ended->call.error.message));
    (void)turn_to_next(self);
    const int64_t most_us = self->current.lease_us / 10 < LONGEST_PAUSE_US
                                ? self->current.lease_us / 10
                                : LONGEST_PAUSE_US;
    const int64_t pause_us = (int64_t)FIRST_PAUSE_US * (self->failures - 1);
    pause_for(self, pause_us < most_us ? pause_us : most_us);
}

/* What it has served may have been charged for, and only the old epoch would know. */
static void lose_epoch(struct worker *self) {
    log_event(LOG_WARNING, "this node's lease had run out, so it drops its jobs", NULL);
    contact changed = self->current;
    changed.epoch = 0;
    set_contact(self, &changed);
    (void)json_object_del(self->batch, "served");
    node_interrupt(self->daemon->node, stop_order_of(STOP_NONE).reason);
}

static void take_membership(struct worker *self, const json_t *answer, contact *changed) {
    struct node *own = self->daemon->node;
    const char *name = json_string_value(json_object_get(answer, "name"));
    changed->node = json_integer_value(json_object_get(answer, "node"));
    changed->epoch = json_integer_value(json_object_get(answer, "epoch"));
    (void)snprintf(own->name, sizeof own->name, "%s", name ? name : "");
    own->is_stranger = json_is_false(json_object_get(answer, "trusted"));
    json_decref(self->told_models);
    self->told_models = NULL;
    self->told_cache = 0;
    self->is_ready = false;
    log_event(LOG_INFO, "joined", "{s:s,s:o,s:O?}", "url", changed->url, "node",
              text_json(own->name), "trusted", json_object_get(answer, "trusted"));
    if (json_object_get(answer, "warning"))
        log_event(LOG_WARNING, "the market does not list this worker, so it gets no jobs yet",
                  "{s:O}", "reason", json_object_get(answer, "warning"));
}

static bool is_full(const struct node *own) {
    int64_t cores = 0;
    for (const shift *work = own->shifts; work; work = work->next)
        cores += work->held.cores;
    return cores >= own->here.has.cores;
}

static void take_answer(struct worker *self, const exchange *ended, const json_t *answer) {
    contact changed = self->current;
    changed.lease_us = (int64_t)(json_number_value(json_object_get(answer, "lease")) * 1e6);
    if (self->failures && !ended->is_join)
        log_event(LOG_INFO, "connected again", "{s:s}", "url", changed.url);
    self->failures = self->refusals = 0;
    if (ended->is_join)
        take_membership(self, answer, &changed);
    set_contact(self, &changed);
    if (ended->is_join)
        return;
    self->syncs++;
    self->is_ready = true;
    self->told_cache = ended->told_cache;
    if (ended->told_models) {
        json_decref(self->told_models);
        self->told_models = json_incref(ended->told_models);
    }
    if (!ended->waits)
        outbox_acknowledge(self);
    shifts_follow(self, answer);
}

static void on_answer(outgoing *call) {
    exchange *ended = (exchange *)call;
    struct worker *self = call->daemon->worker;
    json_t *answer = self->latest == ended && outgoing_check(call) == MOTLEY_OK && call->answer.data
                         ? json_loads(call->answer.data, JSON_ALLOW_NUL, NULL)
                         : NULL;
    const double seconds = json_number_value(json_object_get(answer, "lease"));
    if (self->latest == ended && !call->daemon->has_stopped) {
        self->latest = NULL;
        if (!call->error.status && !(seconds > 0 && seconds < 1e9))
            motley_error_set(&call->error, MOTLEY_FAILED, "its answer is no coordinator's");
        if (call->status == 409 && !ended->is_join)
            lose_epoch(self);
        else if (call->error.status != MOTLEY_OK)
            take_failure(self, ended);
        else
            take_answer(self, ended, answer);
        const bool is_quiet = self->current.epoch && self->is_ready && outbox_is_empty(self);
        if (!self->is_pausing)
            timer_set(self->on_due,
                      is_quiet && (is_full(call->daemon->node) || call->daemon->is_draining)
                          ? BUSY_PAUSE_US
                          : 0);
    }
    json_decref(answer);
    exchange_free(ended);
    free(ended);
}

void link_on_due(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct worker *self = context;
    const bool has_news =
        !outbox_is_empty(self) || (self->told_taking && self->daemon->is_draining);
    if (self->latest && !(self->latest->waits && has_news))
        return;
    self->is_pausing = false;
    exchange *made = *self->current.url || turn_to_next(self) ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        pause_for(self, FIRST_PAUSE_US);
        return;
    }
    made->is_join = !self->current.epoch;
    if (!made->is_join)
        outbox_seal(self);
    char *url = made->is_join ? prepare(self, made, write_join(self), "join")
                              : prepare(self, made, write_sync(self, made), "sync");
    made->call.done = on_answer;
    self->latest = made;
    outgoing_start(&made->call, url, access_join_token(self->daemon));
    free(url);
}

/* The end */

static bool call_at_end(struct worker *self, const char *route) {
    exchange made = {0};
    json_t *body = strcmp(route, "sync") == 0
                       ? write_sync(self, &made)
                       : json_pack("{s:I,s:I}", "node", (json_int_t)self->current.node, "epoch",
                                   (json_int_t)self->current.epoch);
    char *url = prepare(self, &made, body, route);
    outgoing_run(&made.call, url, access_join_token(self->daemon));
    const bool was_heard = outgoing_check(&made.call) == MOTLEY_OK;
    free(url);
    exchange_free(&made);
    return was_heard;
}

/* So its jobs need not wait for its lease to run out. */
void link_leave(struct worker *self) {
    self->served_ns = 0;
    for (outbox_seal(self); self->batch; outbox_seal(self)) {
        if (!call_at_end(self, "sync"))
            return;
        outbox_acknowledge(self);
    }
    (void)call_at_end(self, "leave");
}
