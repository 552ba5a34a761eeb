/* Triton's settings for traces and for the log. A trace is a line in the daemon's log. */
#include "internal.h"

/* Traces */

static const struct trace_key {
    const char *name, *initial;
    int64_t least; /* of a number; for a text INT64_MAX, and only the initial one is taken */
} trace_keys[] = {{"trace_rate", "1000", 0},
                  {"trace_count", "-1", -1},
                  {"log_frequency", "0", 0},
                  {"trace_file", "", INT64_MAX},
                  {"trace_mode", "triton", INT64_MAX}};
enum { TRACE_RATE, TRACE_COUNT };

#define LEVEL "trace_level"

/* A model's own value, or else the server's; or NULL. */
static json_t *value_in_force(const serving *part, const trace_settings *own, const char *key) {
    json_t *value = json_object_get(own->given, key);
    return value ? value : json_object_get(part->trace.given, key);
}

static const char *text_in_force(const serving *part, const trace_settings *own,
                                 const struct trace_key *key) {
    const json_t *value = value_in_force(part, own, key->name);
    return value ? json_string_value(value) : key->initial;
}

static bool is_word(const json_t *value, const char *word) {
    return json_is_string(value) && !strcmp(json_string_value(value), word);
}

static bool is_tracing(const serving *part, const trace_settings *own) {
    return is_word(value_in_force(part, own, LEVEL), "TIMESTAMPS");
}

void trace_request(const inference *request, const char *owner, bool has_succeeded,
                   uint64_t now_ns) {
    serving *part = request->serving;
    served_model *model = request->version->model;
    trace_settings *own = json_object_size(model->trace.given) ? &model->trace : &part->trace;
    if (!own->given || !is_tracing(part, own))
        return;
    const int64_t rate = strtoll(text_in_force(part, own, &trace_keys[TRACE_RATE]), NULL, 10);
    const int64_t left = strtoll(text_in_force(part, own, &trace_keys[TRACE_COUNT]), NULL, 10);
    if (!rate || ++own->seen % rate || !left)
        return;
    if (left > 0) { /* the setting itself counts down, in the model or the server that has it */
        const char *name = trace_keys[TRACE_COUNT].name;
        (void)json_object_set_new(json_object_get(own->given, name) ? own->given
                                                                    : part->trace.given,
                                  name, json_sprintf("%" PRId64, left - 1));
    }
    log_event(LOG_INFO, "trace", "{s:s,s:s,s:o,s:s,s:b,s:I,s:I,s:I}", "model", model->name,
              "version", request->version->name, "id", text_json(request->message.id), "owner",
              owner, "succeeded", has_succeeded, "queue_ns",
              (json_int_t)((request->began_ns ? request->began_ns : now_ns) - request->came_ns),
              "compute_ns", (json_int_t)request->stage_ns[STAGE_INFER], "total_ns",
              (json_int_t)(now_ns - request->came_ns));
}

/* The value as it is kept, which is a string; or NULL, with the reason in `error`. */
static json_t *read_trace_value(const char *name, json_t *value, motley_error *error) {
    if (!strcmp(name, LEVEL)) {
        json_t *level = json_array_size(value) == 1 ? json_array_get(value, 0) : value;
        motley_error_set(error, MOTLEY_INVALID,
                         "\"" LEVEL "\" must be [\"OFF\"] or [\"TIMESTAMPS\"]");
        return is_word(level, "OFF") || is_word(level, "TIMESTAMPS") ? json_incref(level) : NULL;
    }
    for (const struct trace_key *key = trace_keys; key < trace_keys + COUNT_OF(trace_keys); key++) {
        if (strcmp(name, key->name) != 0)
            continue;
        if (key->least == INT64_MAX) {
            motley_error_set(error, MOTLEY_INVALID,
                             "\"%s\" can only be \"%s\": traces go to the server's log", name,
                             key->initial);
            return is_word(value, key->initial) ? json_incref(value) : NULL;
        }
        int64_t number = json_integer_value(value);
        const char *text = json_string_value(value);
        motley_error_set(error, MOTLEY_INVALID, "\"%s\" must be a whole number from %" PRId64, name,
                         key->least);
        const bool is_number =
            text ? number_read(&text, MOTLEY_INT64, &number) == NUMBER_OK && !*text
                 : json_is_integer(value);
        return is_number && number >= key->least ? json_sprintf("%" PRId64, number) : NULL;
    }
    motley_error_set(error, MOTLEY_INVALID, "there is no trace setting \"%.100s\"", name);
    return NULL;
}

/* All or nothing. A null takes a setting back to the server's, or to its default. */
static motley_status update_trace(trace_settings *own, json_t *changes, motley_error *error) {
    json_t *given = own->given ? json_copy(own->given) : json_object(), *value;
    const char *key;
    json_object_foreach (changes, key, value) {
        if (json_is_null(value)) {
            (void)json_object_del(given, key);
        } else if (json_object_set_new(given, key, read_trace_value(key, value, error)) != 0) {
            json_decref(given);
            return MOTLEY_INVALID;
        }
    }
    json_decref(own->given);
    *own = (trace_settings){.given = given};
    return MOTLEY_OK;
}

/* A GET has none. False if the request was refused, and so is gone. */
static bool read_changes(http_request *http, json_t **out_changes) {
    const bool is_update = !strcmp(http_method(http), "POST");
    *out_changes = is_update ? http_body_json(http) : NULL;
    return !is_update || *out_changes;
}

void route_trace(http_request *http, void *context) {
    serving *part = context;
    served_model *model = NULL;
    if (http_parameter(http, "model") && !(model = model_of_route(part, http)))
        return;
    trace_settings *own = model ? &model->trace : &part->trace;
    json_t *changes;
    if (!read_changes(http, &changes))
        return;
    motley_error error = MOTLEY_ERROR_INIT;
    const motley_status status = changes ? update_trace(own, changes, &error) : MOTLEY_OK;
    json_decref(changes);
    if (status != MOTLEY_OK) {
        http_fail(http, 400, "%s", error.message);
        return;
    }
    json_t *settings = json_pack("{s:[s]}", LEVEL, is_tracing(part, own) ? "TIMESTAMPS" : "OFF");
    for (const struct trace_key *key = trace_keys; key < trace_keys + COUNT_OF(trace_keys); key++)
        (void)json_object_set_new(settings, key->name, json_string(text_in_force(part, own, key)));
    http_reply_json(http, 200, settings);
}

/* The log. Its levels are in order, so what a client turns off takes those below it along. */

static const char *check_log_setting(const char *key, const json_t *value) {
    if (!strcmp(key, "log_info") || !strcmp(key, "log_warning"))
        return json_is_boolean(value) ? NULL : "must be true or false";
    if (!strcmp(key, "log_error"))
        return json_is_true(value) ? NULL : "can only be true: errors are always logged";
    if (!strcmp(key, "log_verbose_level"))
        return json_is_integer(value) && json_integer_value(value) >= 0
                   ? NULL
                   : "must be a whole number from 0";
    if (!strcmp(key, "log_format"))
        return is_word(value, "default") || is_word(value, "ISO8601")
                   ? NULL
                   : "must be \"default\" or \"ISO8601\"";
    if (!strcmp(key, "log_file"))
        return is_word(value, "") ? NULL : "can only be \"\": the log goes to standard error";
    return "is not a log setting";
}

static void update_log(const motleyd *daemon, const json_t *changes) {
    static const char *const levels[] = {"error", "warning", "info", "debug"};
    const json_t *verbose = json_object_get(changes, "log_verbose_level");
    const json_t *switches[] = {NULL, json_object_get(changes, "log_warning"),
                                json_object_get(changes, "log_info"),
                                verbose ? json_boolean(json_integer_value(verbose)) : NULL};
    int level = LOG_ERROR;
    for (int each = LOG_WARNING; each <= LOG_DEBUG; each++)
        level = log_is_on((log_level)each) || json_is_true(switches[each]) ? each : level;
    for (int each = LOG_DEBUG; each >= LOG_WARNING; each--)
        level = json_is_false(switches[each]) && level >= each ? each - 1 : level;
    log_configure(levels[level], setting_text(daemon->settings, "daemon.log_format", 0));
}

void route_logging(http_request *http, void *context) {
    const serving *part = context;
    json_t *changes, *value;
    if (!read_changes(http, &changes))
        return;
    const char *key;
    json_object_foreach (changes, key, value) {
        const char *problem = check_log_setting(key, value);
        if (problem) {
            http_fail(http, 400, "\"%.100s\" %s", key, problem);
            json_decref(changes);
            return;
        }
    }
    if (changes)
        update_log(part->daemon, changes);
    json_decref(changes);
    http_reply_json(http, 200,
                    json_pack("{s:s,s:b,s:b,s:b,s:i,s:s}", "log_file", "", "log_info",
                              log_is_on(LOG_INFO), "log_warning", log_is_on(LOG_WARNING),
                              "log_error", true, "log_verbose_level", log_is_on(LOG_DEBUG),
                              "log_format", "ISO8601"));
}
