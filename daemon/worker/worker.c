/* The part as a whole. */
#include "daemon/discovery/discovery.h"
#include "daemon/log.h"
#include "daemon/prometheus.h"
#include "internal.h"

#define DEFAULT_LEASE_US INT64_C(15000000)

motley_status worker_outcome(const motleyd *daemon, motley_error *error) {
    const motley_error *outcome = &daemon->worker->outcome;
    return outcome->status ? MOTLEY_FAIL(error, outcome->status, "%s", outcome->message)
                           : MOTLEY_OK;
}

static motley_status check_coordinators(const motleyd *daemon, motley_error *error) {
    const char *url;
    for (uint32_t i = 0; (url = setting_text(daemon->settings, "pool.join", i)); i++) {
        if (strcmp(url, DISCOVER) == 0)
            continue;
        if (!url_is_base(url) || strlen(url) > MAX_ADDRESS)
            return MOTLEY_FAIL(error, MOTLEY_USAGE,
                               "--join takes URLs such as https://HOST:PORT, or " DISCOVER
                               ", not \"%.*s\"",
                               (int)strcspn(url, "@?"), url);
        if (!url_is_loopback(url) && strncmp(url, "https", strlen("https")) != 0)
            log_event(LOG_WARNING, "the token and the jobs travel without TLS", "{s:o}", "url",
                      text_json(url));
    }
    return MOTLEY_OK;
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct worker *self = daemon->worker = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (struct worker){.daemon = daemon,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .current.lease_us = DEFAULT_LEASE_US,
                            .on_due = event_new(daemon->base, -1, 0, link_on_due, self),
                            .outcome = MOTLEY_ERROR_INIT,
                            .gathering = {json_array(), json_array(), NULL}};
    if (!self->on_due || !self->gathering.news || !self->gathering.results)
        return OUT_OF_MEMORY(error);
    daemon->node->keeper = &worker_keeper;
    MOTLEY_TRY(check_coordinators(daemon, error));
    MOTLEY_TRY(cache_open(daemon, &self->cache, error));
    link_wake(daemon);
    return MOTLEY_OK;
}

static void configure(motleyd *daemon) {
    cache_set_limit(daemon->worker->cache, setting_int(daemon->settings, "pool.max_cache"));
}

static bool is_idle(motleyd *daemon) {
    struct worker *self = daemon->worker;
    if (self->told_taking)
        link_wake(daemon);
    return !daemon->node->shifts && (!self->current.epoch || self->failures ||
                                     (!self->told_taking && outbox_is_empty(self)));
}

static void destroy(motleyd *daemon) {
    struct worker *self = daemon->worker;
    if (!self)
        return;
    if (self->current.epoch && !self->outcome.status)
        link_leave(self);
    if (self->on_due)
        event_free(self->on_due);
    json_decref(self->gathering.news);
    json_decref(self->gathering.results);
    json_decref(self->batch);
    json_decref(self->told_models);
    cache_close(self->cache);
    free(self);
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    const struct worker *self = daemon->worker;
    const cache_figures cached = cache_measure(self->cache);
    metric_single(text, "motley_worker_connected", "gauge", "1 while a coordinator answers",
                  self->current.epoch && !self->failures);
    metric_single(text, "motley_worker_results_total", "counter", "Attempts that have ended",
                  (double)self->results);
    metric_single(text, "motley_worker_cache_bytes", "gauge", "Blobs that it keeps",
                  (double)cached.bytes);
    metric_single(text, "motley_worker_fetched_bytes_total", "counter", "Blobs that it has fetched",
                  (double)cached.fetched_bytes);
}

static void statistics(motleyd *daemon, json_t *into) {
    const struct worker *self = daemon->worker;
    const cache_figures cached = cache_measure(self->cache);
    (void)json_object_set_new(
        into, "worker",
        json_pack("{s:s,s:s,s:b,s:I,s:I,s:I,s:I,s:{s:I,s:I,s:I,s:I}}", "name", daemon->node->name,
                  "coordinator", self->current.url, "connected",
                  self->current.epoch && !self->failures, "epoch", (json_int_t)self->current.epoch,
                  "attempts", (json_int_t)daemon->node->attempt_count, "results",
                  (json_int_t)self->results, "syncs", (json_int_t)self->syncs, "cache", "blobs",
                  (json_int_t)cached.count, "bytes", (json_int_t)cached.bytes, "fetched_bytes",
                  (json_int_t)cached.fetched_bytes, "hits", (json_int_t)cached.hits));
}

const motleyd_part worker_part = {.start = start,
                                  .configure = configure,
                                  .is_idle = is_idle,
                                  .destroy = destroy,
                                  .metrics = metrics,
                                  .statistics = statistics};
