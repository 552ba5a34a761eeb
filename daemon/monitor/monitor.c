#include "daemon/access/access.h"
#include "internal.h"

#include <stdlib.h>

static void answer_metrics(http_request *request, void *context) {
    struct evbuffer *text = evbuffer_new();
    if (!text) {
        http_reply_json(request, 200, NULL);
        return;
    }
    const motleyd *daemon = context;
    const motleyd_part *part;
    for (size_t i = 0; (part = daemon->parts[i]); i++)
        if (part->metrics)
            part->metrics(context, text);
    http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, true);
    evbuffer_free(text);
}

static void answer_statistics(http_request *request, void *context) {
    json_t *all = json_object();
    const motleyd *daemon = context;
    const motleyd_part *part;
    for (size_t i = 0; all && (part = daemon->parts[i]); i++)
        if (part->statistics)
            part->statistics(context, all);
    http_reply_json(request, 200, all);
}

static const http_route routes[] = {
    {"GET", "/metrics", answer_metrics, ROLE_CLIENT | ACCESS_OPEN_ALONE, 0},
    {"GET", "/v1/stats", answer_statistics, ROLE_USER | ACCESS_OPEN_ALONE, 0},
    {"GET", "/v1/timeline", timeline_answer, ROLE_USER | ACCESS_OPEN_ALONE, 0},
    {"GET", "/openapi.json", openapi_answer, ROLE_NONE, 0}};

static motley_status start(motleyd *daemon, motley_error *error) {
    daemon->monitor = calloc(1, sizeof *daemon->monitor);
    if (!daemon->monitor || !(daemon->monitor->spans = timeline_create()) || !devices_start(daemon))
        return OUT_OF_MEMORY(error);
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), daemon, error);
}

static void destroy(motleyd *daemon) {
    struct monitor *monitor = daemon->monitor;
    daemon->monitor = NULL;
    if (!monitor)
        return;
    if (monitor->each_second)
        event_free(monitor->each_second);
    traffic_free(monitor->traffic);
    free(monitor->description);
    free(monitor->meters);
    free(monitor->spans);
    free(monitor);
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    metric_family(text, "motley_build_info", "gauge", "Always 1.");
    metric_sample(text, "motley_build_info", LABELS("version", motley_version()), 1);
    metric_single(text, "motley_draining", "gauge", "1 after SIGTERM.", daemon->is_draining);
    process_metrics(daemon, text);
    traffic_metrics(daemon, text);
    devices_metrics(daemon, text);
}

static void statistics(motleyd *daemon, json_t *into) {
    json_t *own =
        json_pack("{s:s,s:s,s:b,s:o,s:i,s:I,s:o,s:o}", "version", motley_version(), "started_at",
                  text_of_time(daemon->started_us).text, "draining", daemon->is_draining, "policy",
                  text_json(motley_runtime_policy(daemon->runtime)), "threads",
                  (int)motley_runtime_threads(daemon->runtime), "resident_bytes",
                  (json_int_t)process_resident_bytes(), "http", traffic_statistics(daemon),
                  "devices", devices_statistics(daemon));
    json_object_update_new(into, own);
}

const motleyd_part monitor_part = {
    .start = start, .destroy = destroy, .metrics = metrics, .statistics = statistics};
