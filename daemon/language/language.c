/* The part as a whole, and its routes. */
#include "daemon/prometheus.h"
#include "daemon/routing/routing.h"
#include "daemon/store/records.h"
#include "internal.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_file(const char *folder, const char *name) {
    char path[PATH_MAX];
    return path_print(path, "%s/%s", folder, name) == 0 && access(path, F_OK) == 0;
}

static bool find_folder(const char *repository, const char *name, char folder[PATH_MAX]) {
    if (!*repository || !*name || *name == '.' || strchr(name, '/') || !text_is_printable(name) ||
        path_print(folder, "%s/%s", repository, name) != 0)
        return false;
    return has_file(folder, ENDPOINT_FILE) ||
           (generator_recognises(folder) && !has_file(folder, "1") &&
            !has_file(folder, "config.pbtxt"));
}

bool language_has_model(const char *repository, const char *name) {
    return find_folder(repository, name, (char[PATH_MAX]){0});
}

static const char *repository_of(const struct language *part) {
    return setting_text(part->daemon->settings, "serving.models", 0);
}

/* Models */

static void describe_endpoint(const char *folder, json_t *into) {
    motley_error error = MOTLEY_ERROR_INIT;
    endpoint where;
    (void)json_object_update_new(
        into, endpoint_read(folder, &where, &error) != MOTLEY_OK
                  ? json_pack("{s:o}", "problem",
                              text_json(strncmp(error.message, folder, strlen(folder))
                                            ? error.message
                                            : error.message + strlen(folder) + 1))
                  : json_pack("{s:o,s:O*}", "price", amount_json(where.price), "profile",
                              json_object_get(where.document, "profile")));
    json_decref(where.document);
}

/* NULL if there is none. */
static json_t *describe_model(const struct language *part, const char *name) {
    char folder[PATH_MAX];
    struct stat info;
    if (!find_folder(repository_of(part), name, folder) || stat(folder, &info) != 0)
        return NULL;
    const bool is_outside = has_file(folder, ENDPOINT_FILE);
    json_t *model =
        json_pack("{s:s,s:s,s:I,s:s,s:b}", "id", name, "object", "model", "created",
                  (json_int_t)info.st_mtime, "owned_by", is_outside ? "outside" : "motley",
                  "loaded", local_is_loaded(part, name));
    if (is_outside)
        describe_endpoint(folder, model);
    return model;
}

static void route_models(http_request *request, void *context) {
    const struct language *part = context;
    struct dirent **entries = NULL;
    const int count =
        *repository_of(part) ? scandir(repository_of(part), &entries, NULL, alphasort) : 0;
    json_t *list = json_array();
    json_t *others = json_object();
    routing_add_models(part->daemon, true, others);
    for (int i = 0; i < count; i++) {
        if (json_array_append_new(list, describe_model(part, entries[i]->d_name)) == 0)
            (void)json_object_del(others, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    for (void *at = json_object_iter(others); at; at = json_object_iter_next(others, at))
        (void)json_array_append_new(
            list, json_pack("{s:s,s:s,s:i,s:s,s:b}", "id", json_object_iter_key(at), "object",
                            "model", "created", 0, "owned_by", "motley", "loaded", false));
    json_decref(others);
    http_reply_json(request, 200, json_pack("{s:s,s:o}", "object", "list", "data", list));
}

/* An outside endpoint is paid for in advance, which takes the store; so it is not offered. */
void language_add_names(const motleyd *daemon, json_t *names) {
    const char *repository = repository_of(daemon->language);
    DIR *listing = *repository ? opendir(repository) : NULL;
    char folder[PATH_MAX];
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (find_folder(repository, entry->d_name, folder) && !has_file(folder, ENDPOINT_FILE))
            (void)json_object_set_new(names, entry->d_name, json_true());
    if (listing)
        (void)closedir(listing);
}

static uint64_t open_requests(const motleyd *daemon) {
    return (uint64_t)daemon->language->requests;
}

#define NO_MODEL "there is no language model \"%.300s\"; /v1/models lists them"

static void route_model(http_request *request, void *context) {
    json_t *model = describe_model(context, http_parameter(request, "model"));
    if (model)
        http_reply_json(request, 200, model);
    else
        http_fail(request, 404, NO_MODEL, http_parameter(request, "model"));
}

/* Completions */

/* Returns the status to refuse it with, or 0. */
static int admit(completion *asked, char folder[PATH_MAX], motley_error *error) {
    const struct language *part = asked->part;
    json_t *options = NULL;
    if (field_text(asked->body, "model", 256, &asked->name, error) ||
        field_bool(asked->body, "stream", &asked->streams, error) ||
        field_object(asked->body, "stream_options", &options, error) ||
        field_bool(options, "include_usage", &asked->tells_usage, error))
        return 400;
    if (!asked->name)
        return motley_error_set(error, MOTLEY_INVALID, "\"model\" is needed"), 400;
    if (!find_folder(repository_of(part), asked->name, folder))
        return motley_error_set(error, MOTLEY_INVALID, NO_MODEL, asked->name), 404;
    if (!part->daemon->store && has_file(folder, ENDPOINT_FILE))
        return motley_error_set(error, MOTLEY_INVALID,
                                "only a coordinator calls an outside endpoint"),
               400;
    if (part->daemon->is_draining)
        return motley_error_set(error, MOTLEY_BUSY, "the daemon is stopping"), 503;
    if (part->requests > setting_int(part->daemon->settings, "language.max_requests"))
        return motley_error_set(error, MOTLEY_BUSY,
                                "it has all the requests that language.max_requests allows"),
               429;
    return 0;
}

static void complete(http_request *request, struct language *part, bool is_chat) {
    const int64_t owner = caller_of(request)->owner_id;
    json_t *body = billing_admits(part->daemon, request, owner) ? http_body_json(request) : NULL;
    completion *asked = body ? malloc(sizeof *asked) : NULL;
    if (!asked) {
        if (body)
            http_reply_json(request, 200, NULL);
        json_decref(body);
        return;
    }
    *asked = (completion){.part = part,
                          .http = request,
                          .body = body,
                          .owner = owner,
                          .is_chat = is_chat,
                          .error = MOTLEY_ERROR_INIT};
    part->requests++;
    char folder[PATH_MAX];
    const int refusal = admit(asked, folder, &asked->error);
    if (refusal)
        completion_fail(asked, refusal, asked->error.message);
    else
        (has_file(folder, ENDPOINT_FILE) ? relay_submit : local_submit)(asked, folder);
}

static void route_completion(http_request *request, void *context) {
    complete(request, context, false);
}

static void route_chat(http_request *request, void *context) {
    complete(request, context, true);
}

static const http_route routes[] = {
    {"GET", "/v1/models", route_models, ACCESS_INFERENCE, HTTP_NESTS_ERRORS},
    {"GET", "/v1/models/{model}", route_model, ACCESS_INFERENCE,
     HTTP_NESTS_ERRORS | HTTP_MAY_DIVERT},
    {"POST", "/v1/completions", route_completion, ACCESS_INFERENCE,
     HTTP_NESTS_ERRORS | HTTP_MAY_DIVERT},
    {"POST", "/v1/chat/completions", route_chat, ACCESS_INFERENCE,
     HTTP_NESTS_ERRORS | HTTP_MAY_DIVERT}};

/* The part */

static motley_status start(motleyd *daemon, motley_error *error) {
    struct language *part = daemon->language = calloc(1, sizeof *part);
    if (!part)
        return OUT_OF_MEMORY(error);
    part->daemon = daemon;
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), part, error);
}

static bool is_idle(motleyd *daemon) {
    return !daemon->language->requests;
}

static void stop(motleyd *daemon) {
    daemon->language->has_stopped = true;
    local_wake_all(daemon->language);
}

static void destroy(motleyd *daemon) {
    if (!daemon->language)
        return;
    local_free_all(daemon->language);
    free(daemon->language);
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    const struct language *part = daemon->language;
    const char *name = "motley_language_tokens_total";
    metric_single(text, "motley_language_requests", "gauge", "Completions under way",
                  (double)part->requests);
    metric_single(text, "motley_language_steps_total", "counter", "Runs of language models",
                  (double)part->steps);
    metric_family(text, name, "counter", "Tokens of the language models that run here");
    metric_sample(text, name, LABELS("kind", "read"), (double)part->prompt_tokens);
    metric_sample(text, name, LABELS("kind", "reused"), (double)part->reused_tokens);
    metric_sample(text, name, LABELS("kind", "generated"), (double)part->generated_tokens);
}

static void statistics(motleyd *daemon, json_t *into) {
    const struct language *part = daemon->language;
    (void)json_object_set_new(
        into, "language",
        json_pack("{s:I,s:I,s:I,s:I,s:I,s:I,s:I}", "ranks", (json_int_t)group_size(daemon),
                  "requests", (json_int_t)part->requests, "loads", (json_int_t)part->loads, "steps",
                  (json_int_t)part->steps, "read", (json_int_t)part->prompt_tokens, "reused",
                  (json_int_t)part->reused_tokens, "generated",
                  (json_int_t)part->generated_tokens));
}

const motleyd_part language_part = {.start = start,
                                    .is_idle = is_idle,
                                    .open_requests = open_requests,
                                    .stop = stop,
                                    .destroy = destroy,
                                    .metrics = metrics,
                                    .statistics = statistics};
