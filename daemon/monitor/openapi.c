/* /openapi.json, made from the server's own routes and from the files of api/, one for each part.
 * A route's path parameters and role come from its table, and the rest of the document is
 * frame.json.
 *
 * A file has "routes" and "schemas". The files are merged, so one may add fields to another's
 * schema. A key of "routes" is a method and the patterns that share the entry, with spaces between.
 * In the entry, "query" has a schema for each parameter, and "takes" and "gives" are the schemas of
 * JSON bodies. Any other key is plain OpenAPI, and is merged over what those make.
 *
 * A schema is JSON Schema, with these short forms:
 *   "integer", "Job"                         a type; or with a capital, one of "schemas"
 *   ["Time", "null"]                         any of these
 *   {"items": S}, {"values": S}              an array; an object with any keys
 *   {"fields": {"id": S, "name?": S}}        an object with these keys alone; "?" marks optional */
#include "daemon/access/access.h"
#include "internal.h"
#include "support/embedded.h"
#include "support/words.h"

#include <ctype.h>
#include <string.h>

/* clang-format off */
#define FILES(ROW)                                                                                 \
    ROW(access) ROW(blobs) ROW(functions) ROW(jobs) ROW(kernels) ROW(language) ROW(market)         \
    ROW(monitoring) ROW(pool) ROW(serving) ROW(workers)
/* clang-format on */

#define EMBED(part) EMBED_FILE(api_##part, "daemon/monitor/api/" #part ".json");
FILES(EMBED)
EMBED(frame)

#define ENTRY(part) {#part, api_##part},
static const struct { const char *tag, *text; } files[] = {FILES(ENTRY)};

/* Schemas */

static json_t *expand(json_t *schema);

static json_t *expand_each(json_t *schemas) {
    json_t *all = json_object(), *schema;
    const char *name;
    json_object_foreach (schemas, name, schema)
        (void)json_object_set_new(all, name, expand(schema));
    return all;
}

static json_t *expand_fields(json_t *fields) {
    json_t *properties = json_object(), *required = json_array(), *schema;
    const char *key;
    json_object_foreach (fields, key, schema) {
        const size_t length = strcspn(key, "?");
        (void)json_object_setn_new(properties, key, length, expand(schema));
        if (!key[length])
            (void)json_array_append_new(required, json_string(key));
    }
    return json_pack("{s:s,s:o,s:o,s:b}", "type", "object", "required", required, "properties",
                     properties, "additionalProperties", false);
}

static json_t *expand_key(const char *key, json_t *value) {
    if (!strcmp(key, "fields"))
        return expand_fields(value);
    if (!strcmp(key, "values"))
        return json_pack("{s:s,s:o}", "type", "object", "additionalProperties", expand(value));
    if (!strcmp(key, "items"))
        return json_pack("{s:s,s:o}", "type", "array", "items", expand(value));
    if (!strcmp(key, "properties"))
        return json_pack("{s:o}", key, expand_each(value));
    if (!strcmp(key, "allOf")) {
        json_t *either = expand(value),
               *all = json_pack("{s:O}", key, json_object_get(either, "anyOf"));
        json_decref(either);
        return all;
    }
    if (!strcmp(key, "anyOf"))
        return expand(value);
    return json_pack("{s:O}", key, value);
}

static json_t *expand(json_t *schema) {
    const char *key = json_string_value(schema);
    if (key)
        return isupper(*key) ? json_pack("{s:s+}", "$ref", "#/components/schemas/", key)
                             : json_pack("{s:s}", "type", key);
    json_t *whole = json_is_array(schema) ? json_pack("{s:[]}", "anyOf") : json_object(), *value;
    for (size_t i = 0; i < json_array_size(schema); i++)
        (void)json_array_append_new(json_object_get(whole, "anyOf"),
                                    expand(json_array_get(schema, i)));
    json_object_foreach (schema, key, value)
        (void)json_object_update_new(whole, expand_key(key, value));
    return whole;
}

/* Operations */

static json_t *list_parameters(const char *pattern, json_t *query) {
    json_t *list = json_array(), *schema;
    for (const char *name = pattern; (name = strchr(name, '{')); name++)
        (void)json_array_append_new(list,
                                    json_pack("{s:s%,s:s,s:b,s:{s:s,s:i}}", "name", name + 1,
                                              strcspn(name + 1, "}"), "in", "path", "required",
                                              true, "schema", "type", "string", "minLength", 1));
    const char *name;
    json_object_foreach (query, name, schema)
        (void)json_array_append_new(list, json_pack("{s:s,s:s,s:o}", "name", name, "in", "query",
                                                    "schema", expand(schema)));
    return list;
}

static json_t *list_security(uint32_t access) {
    const uint32_t least = access & ACCESS_ROLE;
    if (least == ROLE_NONE)
        return json_array();
    return json_pack("[{s:[s]},o*]", "token", role_names[least],
                     access & ACCESS_OPEN_ALONE ? json_object() : NULL);
}

static json_t *json_content(json_t *schema) {
    return schema ? json_pack("{s:{s:o}}", "application/json", "schema", expand(schema)) : NULL;
}

/* What every route has that another node of the pool may answer. */
static void add_diversion(json_t *operation) {
    (void)json_array_append_new(json_object_get(operation, "parameters"),
                                json_pack("{s:s}", "$ref", "#/components/parameters/node"));
    (void)json_object_set_new(
        json_object_get(json_object_get(operation, "responses"), "200"), "headers",
        json_pack("{s:{s:s},s:{s:s}}", "Motley-Node", "$ref", "#/components/headers/Motley-Node",
                  "Motley-Group", "$ref", "#/components/headers/Motley-Group"));
}

static json_t *describe_route(const http_route *route, json_t *entry) {
    json_t *takes = json_content(json_object_get(entry, "takes"));
    json_t *parameters = list_parameters(route->pattern, json_object_get(entry, "query"));
    (void)json_array_extend(parameters, json_object_get(entry, "parameters"));
    json_t *operation =
        json_pack("{s:o,s:o*,s:{s:{s:s,s:o*},s:{s:s}}}", "security", list_security(route->access),
                  "requestBody", takes ? json_pack("{s:o}", "content", takes) : NULL, "responses",
                  "200", "description", "Done", "content",
                  json_content(json_object_get(entry, "gives")), "default", "$ref",
                  route->flags & HTTP_NESTS_ERRORS ? "#/components/responses/NestedError"
                                                   : "#/components/responses/Error");
    (void)json_object_update_recursive(operation, entry);
    (void)json_object_set_new(operation, "parameters", parameters);
    if (route->flags & HTTP_MAY_DIVERT)
        add_diversion(operation);
    static const char *const short_forms[] = {"query", "takes", "gives"};
    for (size_t i = 0; i < COUNT_OF(short_forms); i++)
        (void)json_object_del(operation, short_forms[i]);
    return operation;
}

/* Those that this server has. */
static void add_paths(const http_server *server, const char *tag, json_t *routes, json_t *paths) {
    const char *key;
    json_t *entry;
    json_object_foreach (routes, key, entry) {
        (void)json_object_set_new(entry, "tags", json_pack("[s]", tag));
        const http_route *route;
        for (size_t i = 0; (route = http_server_route(server, i)); i++) {
            if (!is_word_of(route->method, key) || !is_word_of(route->pattern, key))
                continue;
            char method[16] = "";
            for (size_t k = 0; route->method[k] && k < sizeof method - 1; k++)
                method[k] = (char)tolower(route->method[k]);
            json_t *path =
                json_pack("{s:{s:o}}", route->pattern, method, describe_route(route, entry));
            (void)json_object_update_recursive(paths, path);
            json_decref(path);
        }
    }
}

static motley_status read_file(const char *name, const char *text, json_t **out,
                               motley_error *error) {
    json_error_t problem;
    *out = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    return *out ? MOTLEY_OK
                : MOTLEY_FAIL(error, MOTLEY_FAILED, "api/%s.json:%d: %s", name, problem.line,
                              problem.text);
}

static motley_status describe_api(const http_server *server, json_t **out, motley_error *error) {
    MOTLEY_TRY(read_file("frame", api_frame, out, error));
    json_t *components = json_object_get(*out, "components");
    json_t *schemas = json_object_get(components, "schemas");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        json_t *file;
        MOTLEY_TRY(read_file(files[i].tag, files[i].text, &file, error));
        add_paths(server, files[i].tag, json_object_get(file, "routes"),
                  json_object_get(*out, "paths"));
        (void)json_object_update_recursive(schemas, json_object_get(file, "schemas"));
        json_decref(file);
    }
    return json_object_set_new(components, "schemas", expand_each(schemas)) == 0
               ? MOTLEY_OK
               : OUT_OF_MEMORY(error);
}

static motley_status write_description(const http_server *server, char **out_text,
                                       motley_error *error) {
    json_t *description = NULL;
    const motley_status status = describe_api(server, &description, error);
    *out_text = status == MOTLEY_OK
                    ? json_dumps(description, JSON_COMPACT | JSON_REAL_PRECISION(15))
                    : NULL;
    json_decref(description);
    return status == MOTLEY_OK && !*out_text ? OUT_OF_MEMORY(error) : status;
}

/* Made at the first request, when every part has added its routes. */
void openapi_answer(http_request *request, void *context) {
    const motleyd *daemon = context;
    char **description = &daemon->monitor->description;
    motley_error error = MOTLEY_ERROR_INIT;
    if (!*description && write_description(daemon->http, description, &error) != MOTLEY_OK) {
        http_fail(request, http_status_of(error.status), "%s", error.message);
        return;
    }
    struct evbuffer *text = evbuffer_new();
    if (text && evbuffer_add(text, *description, strlen(*description)) == 0)
        http_reply(request, 200, "application/json", text, true);
    else
        http_reply_json(request, 200, NULL);
    if (text)
        evbuffer_free(text);
}
