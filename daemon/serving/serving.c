/* The part as a whole: its routes, its settings, and the routes that only tell. */
#include "serving.h"

#include "internal.h"
#include "lib/files/files.h"
#include "support/host_memory.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_DEFAULT_INSTANCES = 4 };

/* The server */

static void route_live(http_request *http, void *context) {
    (void)context;
    http_reply_json(http, 200, json_pack("{s:b}", "live", true));
}

bool refuse_if_draining(const serving *part, http_request *http) {
    if (part->daemon->is_draining)
        http_fail(http, 503, "the server is draining");
    return part->daemon->is_draining;
}

static void route_ready(http_request *http, void *context) {
    if (!refuse_if_draining(context, http))
        http_reply_json(http, 200, json_pack("{s:b}", "ready", true));
}

static void route_server(http_request *http, void *context) {
    (void)context;
    http_reply_json(http, 200,
                    json_pack("{s:s,s:s,s:[ssssssssss]}", "name", "motley", "version",
                              motley_version(), "extensions", "binary_tensor_data",
                              "classification", "logging", "model_configuration",
                              "model_repository", "schedule_policy", "sequence",
                              "sequence(string_id)", "statistics", "trace"));
}

static void route_no_regions(http_request *http, void *context) {
    (void)context;
    const char *name = http_parameter(http, "region");
    if (name)
        http_fail(http, 404, "there is no region \"%.200s\": " NO_SHARED_MEMORY, name);
    else
        http_reply_json(http, 200, json_array());
}

static void route_register(http_request *http, void *context) {
    (void)context;
    http_fail(http, 400, NO_SHARED_MEMORY);
}

/* As in Triton, it is no error that there is nothing to unregister. */
static void route_unregister(http_request *http, void *context) {
    (void)context;
    http_reply_json(http, 200, json_object());
}

/* Questions about a model. The first has its file read, so that a damaged one is never ready. */

typedef enum question_kind { ASKS_READY, ASKS_METADATA, ASKS_CONFIG } question_kind;

typedef struct question {
    waiter place;
    http_request *http;
    engine *engine;
    question_kind kind;
} question;

static void tell(http_request *http, question_kind kind, json_t *metadata, json_t *config) {
    if (kind == ASKS_READY)
        http_reply_json(
            http, 200,
            json_pack("{s:O,s:b}", "name", json_object_get(metadata, "name"), "ready", true));
    else
        http_reply_json(http, 200, json_incref(kind == ASKS_CONFIG ? config : metadata));
}

static void on_model_read(waiter *place, const motley_error *problem) {
    question *asked = CONTAINER_OF(place, question, place);
    if (problem)
        http_fail(asked->http, http_status_of(problem->status), "%s", problem->message);
    else
        tell(asked->http, asked->kind, asked->engine->metadata, asked->engine->config);
    engine_release(asked->engine);
    free(asked);
}

static void ask(serving *part, http_request *http, question_kind kind) {
    served_version *version = version_of_route(part, http);
    if (!version)
        return;
    if (version->metadata) {
        tell(http, kind, version->metadata, version->config);
        return;
    }
    question *asked = malloc(sizeof *asked);
    engine *model = asked ? engine_of(version) : NULL;
    if (!model) {
        free(asked);
        http_fail(http, 503, "out of memory");
        return;
    }
    *asked = (question){{.resume = on_model_read}, http, model, kind};
    engine_await(model, &asked->place);
}

static void route_model_ready(http_request *http, void *context) {
    if (!refuse_if_draining(context, http))
        ask(context, http, ASKS_READY);
}

static void route_metadata(http_request *http, void *context) {
    ask(context, http, ASKS_METADATA);
}

static void route_config(http_request *http, void *context) {
    ask(context, http, ASKS_CONFIG);
}

#define ACCESS_CONTROL (ROLE_ADMIN | ACCESS_OPEN_ALONE)
#define MODEL_ROUTES(method, tail, handle, flags)                                                  \
    {method, "/v2/models/{model}" tail, handle, ACCESS_INFERENCE, flags}, {                        \
        method, "/v2/models/{model}/versions/{version}" tail, handle, ACCESS_INFERENCE, flags      \
    }
#define SETTING_ROUTES(path, handle)                                                               \
    {"GET", path, handle, ACCESS_CONTROL, 0}, {                                                    \
        "POST", path, handle, ACCESS_CONTROL, 0                                                    \
    }
#define SHARED_MEMORY_ROUTES(path)                                                                 \
    {"GET", path "/status", route_no_regions, ACCESS_INFERENCE, 0},                                \
        {"GET", path "/region/{region}/status", route_no_regions, ACCESS_INFERENCE, 0},            \
        {"POST", path "/region/{region}/register", route_register, ACCESS_INFERENCE, 0},           \
        {"POST", path "/region/{region}/unregister", route_unregister, ACCESS_INFERENCE, 0}, {     \
        "POST", path "/unregister", route_unregister, ACCESS_INFERENCE, 0                          \
    }

static const http_route routes[] = {
    MODEL_ROUTES("POST", "/infer", route_infer, HTTP_TENSOR_BODY | HTTP_MAY_DIVERT),
    MODEL_ROUTES("GET", "", route_metadata, HTTP_MAY_DIVERT),
    MODEL_ROUTES("GET", "/ready", route_model_ready, HTTP_MAY_DIVERT),
    MODEL_ROUTES("GET", "/config", route_config, HTTP_MAY_DIVERT),
    MODEL_ROUTES("GET", "/stats", route_statistics, 0),
    {"GET", "/v2", route_server, ACCESS_INFERENCE, 0},
    {"GET", "/v2/health/live", route_live, ROLE_NONE, 0},
    {"GET", "/v2/health/ready", route_ready, ROLE_NONE, 0},
    {"GET", "/v2/models/stats", route_statistics, ACCESS_INFERENCE, 0},
    {"POST", "/v2/repository/index", route_index, ACCESS_INFERENCE, 0},
    {"POST", "/v2/repository/models/{model}/load", route_load, ACCESS_CONTROL, HTTP_TENSOR_BODY},
    {"POST", "/v2/repository/models/{model}/unload", route_unload, ACCESS_CONTROL, 0},
    SETTING_ROUTES("/v2/trace/setting", route_trace),
    SETTING_ROUTES("/v2/models/{model}/trace/setting", route_trace),
    SETTING_ROUTES("/v2/logging", route_logging),
    SHARED_MEMORY_ROUTES("/v2/systemsharedmemory"),
    SHARED_MEMORY_ROUTES("/v2/cudasharedmemory"),
};

/* The part */

static motley_status start(motleyd *daemon, motley_error *error) {
    serving *part = daemon->serving = calloc(1, sizeof *part);
    if (!part)
        return OUT_OF_MEMORY(error);
    const char *repository = setting_text(daemon->settings, "serving.models", 0);
    *part = (serving){.daemon = daemon,
                      .repository = strdup(repository),
                      .answer = evbuffer_new(),
                      .binary = evbuffer_new()};
    TAILQ_INIT(&part->engines);
    return_free_memory();
    if (!part->repository || !part->answer || !part->binary)
        return OUT_OF_MEMORY(error);
    char path[PATH_MAX];
    if (*repository &&
        (path_print(path, "%s/.", repository) != 0 || access(path, R_OK | X_OK) != 0))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the folder of models %s: %s", repository,
                           strerror(errno));
    if (path_print(path, "%s/" UPLOAD_FOLDER, daemon->data_dir) == 0)
        (void)remove_tree(path);
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), part, error);
}

static uint64_t setting(const motleyd *daemon, const char *key) {
    return (uint64_t)setting_int(daemon->settings, key);
}

static uint64_t memory_setting(const motleyd *daemon, const char *key) {
    const uint64_t given = setting(daemon, key);
    return given ? given : (uint64_t)usable_host_memory("") / 4;
}

static void configure(motleyd *daemon) {
    serving *part = daemon->serving;
    const uint32_t threads = motley_runtime_threads(daemon->runtime);
    part->memory_limit = memory_setting(daemon, "serving.memory_limit");
    part->max_run_memory = memory_setting(daemon, "serving.max_run_memory");
    part->max_run_ns = setting(daemon, "serving.max_run_time");
    part->instances = (uint32_t)setting(daemon, "serving.instances");
    if (!part->instances)
        part->instances = threads < MOST_DEFAULT_INSTANCES ? threads : MOST_DEFAULT_INSTANCES;
    part->max_queue = setting(daemon, "serving.max_queued");
    part->max_batch = setting(daemon, "serving.max_batch");
    part->batch_budget_ns = setting(daemon, "serving.batch_budget");
    part->loop_limit_ns = setting(daemon, "serving.quick_run");
    part->polling.window_ns = setting(daemon, "serving.poll");
    part->max_answer = setting(daemon, "serving.max_answer");
    part->max_sequences = setting(daemon, "serving.max_sequences");
    part->sequence_idle_ns = setting(daemon, "serving.sequence_idle");
    engines_make_room(part);
    repository_reconsider(part);
    repository_scan(part);
}

void serving_add_names(const motleyd *daemon, json_t *names) {
    repository_scan(daemon->serving);
    for (const served_model *model = daemon->serving->models; model; model = model->next)
        if (model->source && model->source->problem.status == MOTLEY_OK && !model->is_withdrawn)
            (void)json_object_set_new(names, model->name, json_false());
}

static uint64_t open_requests(const motleyd *daemon) {
    return daemon->serving->open_requests;
}

static bool is_idle(motleyd *daemon) {
    return !daemon->serving->open_requests;
}

static void stop(motleyd *daemon) {
    daemon->serving->is_stopping = true;
    engines_stop(daemon->serving);
}

static void destroy(motleyd *daemon) {
    serving *part = daemon->serving;
    if (!part)
        return;
    repository_free(part);
    if (part->answer)
        evbuffer_free(part->answer);
    if (part->binary)
        evbuffer_free(part->binary);
    if (part->polling.turn)
        event_free(part->polling.turn);
    json_decref(part->trace.given);
    free(part->repository);
    free(part);
    daemon->serving = NULL;
}

const motleyd_part serving_part = {.start = start,
                                   .configure = configure,
                                   .is_idle = is_idle,
                                   .open_requests = open_requests,
                                   .stop = stop,
                                   .destroy = destroy,
                                   .metrics = serving_metrics,
                                   .statistics = serving_statistics};
