/* The routes of the repository: its index, and loading and unloading at a client's word. */
#include "daemon/fields.h"
#include "daemon/routing/routing.h"
#include "internal.h"

#include "lib/files/files.h"
#include "lib/text/json.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define FILE_PREFIX "file:"
#define REFUSE(error, ...) MOTLEY_FAIL(error, MOTLEY_INVALID, __VA_ARGS__)

/* Other nodes' models have no version here. */
static json_t *list_with_pool(serving *part, bool only_ready) {
    json_t *list = repository_list(part, only_ready, NULL), *others = json_object();
    routing_add_models(part->daemon, false, others);
    for (size_t i = 0; i < json_array_size(list); i++)
        (void)json_object_del(others,
                              json_string_value(json_object_get(json_array_get(list, i), "name")));
    for (void *at = json_object_iter(others); at; at = json_object_iter_next(others, at))
        (void)json_array_append_new(list,
                                    json_pack("{s:s,s:s,s:s,s:b}", "name", json_object_iter_key(at),
                                              "state", "READY", "reason", "", "loaded", false));
    json_decref(others);
    return list;
}

void route_index(http_request *http, void *context) {
    json_t *body = http_body_json(http);
    if (!body)
        return;
    const json_t *ready = json_object_get(body, "ready");
    if (ready && !json_is_boolean(ready))
        http_fail(http, 400, "\"ready\" must be true or false");
    else
        http_reply_json(http, 200, list_with_pool(context, json_is_true(ready)));
    json_decref(body);
}

/* Requests that it has are finished first. What a client uploaded or overrode is forgotten. */
void route_unload(http_request *http, void *context) {
    json_t *body = http_body_json(http);
    served_model *model = body ? model_of_route(context, http) : NULL;
    json_decref(body);
    if (!model)
        return;
    model_adopt(model, NULL);
    model->is_withdrawn = true;
    http_reply_json(http, 200, json_object());
}

/* Loading. The model that is being served goes on until its successor is ready, or has failed. */

typedef struct load_request {
    chore chore;
    waiter place;
    serving *serving;
    http_request *http;
    const char *name, *body;
    size_t body_size;
    char upload[PATH_MAX];
    model_source *source;
    engine *engine;
    motley_error error;
} load_request;

static int write_file(char *path, const void *bytes, size_t size) {
    char *slash = strrchr(path, '/');
    *slash = '\0';
    int cause = make_folder(path);
    *slash = '/';
    const int file = cause ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return cause ? cause : errno;
    cause = write_all(file, bytes, size);
    (void)close(file);
    return cause;
}

static motley_status store_file(const load_request *load, const char *name, const json_t *content,
                                motley_error *error) {
    char path[PATH_MAX];
    if (!path_stays_inside(name) ||
        path_print(path, "%s/%s/%s", load->upload, load->name, name) != 0)
        return REFUSE(
            error,
            "the file \"%.200s\" must have a path within the model's folder, such as 1/model.onnx",
            name);
    size_t size = json_string_length(content) / 4 * 3 + 3;
    unsigned char *bytes = malloc(size);
    if (!bytes)
        return OUT_OF_MEMORY(error);
    const bool is_decoded = base64_decode(content, "\r\n", bytes, size, &size);
    const int cause = is_decoded ? write_file(path, bytes, size) : 0;
    free(bytes);
    if (!is_decoded)
        return REFUSE(error, "the file \"%.200s\" must be a string in base64", name);
    if (cause == EEXIST || cause == ENOTDIR || cause == EISDIR || cause == ENAMETOOLONG ||
        cause == ENOENT)
        return REFUSE(error, "the file \"%.200s\" cannot be made: %s", name, strerror(cause));
    return cause ? fail_on_disk(cause, "storing the model's files", error) : MOTLEY_OK;
}

static motley_status parse_object(const char *text, size_t size, const char *what,
                                  json_t **out_object, motley_error *error) {
    json_error_t problem;
    *out_object = text_load_json(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (!*out_object)
        return REFUSE(error, "%s is not valid JSON: line %d, column %d: %s", what, problem.line,
                      problem.column, problem.text);
    return json_is_object(*out_object) ? MOTLEY_OK
                                       : REFUSE(error, "%s must be a JSON object", what);
}

static motley_status read_source(load_request *load, json_t *parameters, json_t **out_config,
                                 motley_error *error) {
    if (parameters && !json_is_object(parameters))
        return REFUSE(error, "\"parameters\" must be an object");
    const char *key;
    const json_t *value;
    bool has_files = false;
    json_object_foreach (parameters, key, value) {
        const bool is_file = !strncmp(key, FILE_PREFIX, strlen(FILE_PREFIX));
        has_files |= is_file;
        if (is_file)
            MOTLEY_TRY(store_file(load, key + strlen(FILE_PREFIX), value, error));
        else if (strcmp(key, "config") != 0)
            return REFUSE(
                error, "the parameter \"%.200s\" is neither \"config\" nor \"" FILE_PREFIX "PATH\"",
                key);
        else if (!json_is_string(value))
            return REFUSE(error, "the parameter \"config\" must be a string that holds JSON");
        else
            MOTLEY_TRY(parse_object(json_string_value(value), json_string_length(value),
                                    "the config", out_config, error));
    }
    load->source =
        source_read(has_files ? load->upload : load->serving->repository, load->name, *out_config);
    if (has_files && !load->source)
        return REFUSE(error, "the files hold no model, such as 1/model.onnx");
    if (!has_files)
        return MOTLEY_OK;
    load->source->is_override = true;
    load->source->upload = strdup(load->upload);
    return MOTLEY_OK;
}

static void read_request(chore *item) {
    load_request *load = CONTAINER_OF(item, load_request, chore);
    json_t *body = NULL, *config = NULL;
    if (!load->body_size ||
        parse_object(load->body, load->body_size, "the body", &body, &load->error) == MOTLEY_OK)
        (void)read_source(load, json_object_get(body, "parameters"), &config, &load->error);
    if (!load->source || !load->source->upload)
        (void)remove_tree(load->upload);
    json_decref(config);
    json_decref(body);
}

static void end_request(load_request *load) {
    engine_release(load->engine);
    source_release(load->source);
    load->serving->open_requests--;
    free(load);
}

static void on_loaded(waiter *place, const motley_error *problem) {
    load_request *load = CONTAINER_OF(place, load_request, place);
    if (problem) {
        http_fail(load->http, http_status_of(problem->status), "%s", problem->message);
    } else {
        served_model *model = load->engine->version->model;
        model_adopt(model, source_retain(load->source));
        model->is_withdrawn = false;
        if (!load->serving->is_stopping)
            engine_install(load->engine);
        http_reply_json(load->http, 200, json_object());
    }
    end_request(load);
}

/* Only the newest version is loaded now. Any others are when they are asked for. */
static motley_status start_engine(load_request *load, motley_error *error) {
    const model_source *source = load->source;
    if (source->problem.status != MOTLEY_OK)
        return MOTLEY_FAIL(error, source->problem.status, "model \"%s\" cannot be loaded: %s",
                           load->name, source->problem.message);
    const source_version *newest = &source->versions[source->version_count - 1];
    served_model *model = model_record(load->serving, load->name);
    served_version *version = model ? version_record(model, newest->number) : NULL;
    load->engine = version ? engine_create(version, load->source, newest->path) : NULL;
    return load->engine ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static void end_reading(chore *item) {
    load_request *load = CONTAINER_OF(item, load_request, chore);
    if (load->error.status == MOTLEY_OK && !load->source) {
        http_fail(load->http, 404, "the repository has no model \"%s\"", load->name);
        end_request(load);
    } else if (load->error.status != MOTLEY_OK || start_engine(load, &load->error) != MOTLEY_OK) {
        on_loaded(&load->place, &load->error);
    } else {
        engine_await(load->engine, &load->place);
    }
}

void route_load(http_request *http, void *context) {
    serving *part = context;
    const char *name = http_parameter(http, "model");
    if (refuse_if_draining(part, http))
        return;
    if (!source_is_name(name)) {
        http_fail(http, 400,
                  "\"%.300s\" cannot name a model: it must be a file's name that does not start "
                  "with a dot",
                  name);
        return;
    }
    load_request *load = malloc(sizeof *load);
    if (!load) {
        http_fail(http, 503, "out of memory");
        return;
    }
    *load = (load_request){.chore = {read_request, end_reading},
                           .place = {.resume = on_loaded, .needs_plan = true},
                           .serving = part,
                           .http = http,
                           .name = name,
                           .error = MOTLEY_ERROR_INIT};
    load->body = http_body(http, &load->body_size);
    part->open_requests++;
    if (path_print(load->upload, "%s/" UPLOAD_FOLDER "/%" PRIu64, part->daemon->data_dir,
                   ++part->uploads) == 0) {
        chore_start(part->daemon, &load->chore);
        return;
    }
    motley_error_set(&load->error, MOTLEY_FAILED, "the path of the data folder is too long");
    on_loaded(&load->place, &load->error);
}
