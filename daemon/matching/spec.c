#include "spec.h"

#include "daemon/fields.h"
#include "lib/cid/cid.h"
#include "lib/files/files.h"
#include "lib/text/json.h"
#include "support/amount.h"
#include "support/quantity.h"

enum { MAX_NAME = 256, MAX_PREFERRED = 16, MAX_RETRIES = 100 };

static const char *const priority_names[] = {"background", "normal", "high", "critical", NULL};

const char *priority_name(int32_t priority) {
    return priority_names[priority - MOTLEY_PRIORITY_BACKGROUND];
}

motley_status field_priority(const json_t *object, const char *key, int32_t *out,
                             motley_error *error) {
    int position = *out - MOTLEY_PRIORITY_BACKGROUND;
    MOTLEY_TRY(field_choice(object, key, priority_names, &position, error));
    *out = position + MOTLEY_PRIORITY_BACKGROUND;
    return MOTLEY_OK;
}

static bool is_given(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

static motley_status check_cid(const json_t *value, const char *what, const char *name,
                               motley_error *error) {
    if (cid_is_valid(json_string_value(value)) && json_string_length(value) == CID_LENGTH)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "%s\"%.100s\" takes the id of a blob, as POST /v1/blobs gives it", what,
                       name);
}

motley_status check_named_cids(json_t *object, const char *what, size_t most, motley_error *error) {
    if (json_object_size(object) > most)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "a job has at most %zu inputs, and a model as many files", most);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!*name || strlen(name) > MAX_FILE_NAME)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s\"%.100s\": a name has 1 to %d bytes",
                               what, name, MAX_FILE_NAME);
        MOTLEY_TRY(check_cid(value, what, name, error));
    }
    return MOTLEY_OK;
}

static motley_status read_gpus(const json_t *asked, job_needs *needs, motley_error *error) {
    const json_t *range = json_object_get(asked, "gpus");
    if (!json_is_object(range)) {
        needs->min_gpus = needs->gpu_memory || needs->compute_capability > 0 || needs->shares_gpus;
        MOTLEY_TRY(field_int(asked, "gpus", 0, MAX_GPUS, &needs->min_gpus, error));
        needs->max_gpus = needs->min_gpus;
        return MOTLEY_OK;
    }
    needs->max_gpus = MAX_GPUS;
    MOTLEY_TRY(fields_check(range, "min max", error));
    MOTLEY_TRY(field_int(range, "min", 0, MAX_GPUS, &needs->min_gpus, error));
    return field_int(range, "max", needs->min_gpus, MAX_GPUS, &needs->max_gpus, error);
}

static motley_status read_preferred(const json_t *asked, job_needs *needs, motley_error *error) {
    if (!is_given(asked, "prefer"))
        return MOTLEY_OK;
    needs->prefer = json_object_get(asked, "prefer");
    bool is_right = json_is_array(needs->prefer) && json_array_size(needs->prefer) <= MAX_PREFERRED;
    for (size_t i = 0; is_right && i < json_array_size(needs->prefer); i++) {
        const json_t *name = json_array_get(needs->prefer, i);
        is_right =
            json_is_string(name) && strlen(json_string_value(name)) == json_string_length(name);
    }
    return is_right
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "\"prefer\" takes a list of at most %d names of plugins or devices",
                             MAX_PREFERRED);
}

/* NVIDIA writes it as text, such as "8.6". */
static motley_status read_capability(const json_t *asked, double *out, motley_error *error) {
    const char *text = json_string_value(json_object_get(asked, "compute_capability"));
    const char *rest = text ? parse_real(text, out) : NULL;
    if (rest && !*rest && *out >= 0 && *out <= 1000)
        return MOTLEY_OK;
    return field_real(asked, "compute_capability", 0, 1000, out, error);
}

static motley_status read_terms(const json_t *asked, job_needs *needs, motley_error *error) {
    MOTLEY_TRY(field_duration(asked, "duration", &needs->duration_us, error));
    MOTLEY_TRY(field_duration(asked, "auction", &needs->auction_us, error));
    MOTLEY_TRY(field_text(asked, "region", MOTLEY_MARKET_REGION_SIZE - 1, &needs->region, error));
    MOTLEY_TRY(field_amount(asked, "max_price", &needs->max_price, error));
    MOTLEY_TRY(field_amount(asked, "min_reputation", &needs->min_reputation, error));
    if (!needs->max_price && is_given(asked, "max_price"))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "a \"max_price\" of 0 buys nothing; leave it out to have none");
    if (needs->min_reputation > 100 * MOTLEY_MARKET_ONE)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"min_reputation\" takes 0 to 100");
    if (needs->auction_us && !needs->duration_us)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "an \"auction\" needs the job's expected \"duration\"");
    return MOTLEY_OK;
}

static motley_status read_needs(const json_t *asked, job_needs *needs, motley_error *error) {
    MOTLEY_TRY(fields_check(
        asked,
        "cores memory gpus gpu_memory compute_capability share_gpus prefer max_latency "
        "duration max_price min_reputation region auction formats node trusted",
        error));
    MOTLEY_TRY(field_int(asked, "cores", 1, INT32_MAX, &needs->cores, error));
    MOTLEY_TRY(field_size(asked, "memory", &needs->memory, error));
    MOTLEY_TRY(field_size(asked, "gpu_memory", &needs->gpu_memory, error));
    MOTLEY_TRY(read_capability(asked, &needs->compute_capability, error));
    MOTLEY_TRY(field_bool(asked, "share_gpus", &needs->shares_gpus, error));
    MOTLEY_TRY(read_gpus(asked, needs, error));
    MOTLEY_TRY(read_preferred(asked, needs, error));
    MOTLEY_TRY(field_texts(asked, "formats", &needs->formats, error));
    MOTLEY_TRY(field_text(asked, "node", MAX_NAME, &needs->node, error));
    MOTLEY_TRY(field_bool(asked, "trusted", &needs->is_trusted, error));
    MOTLEY_TRY(read_terms(asked, needs, error));
    return field_duration(asked, "max_latency", &needs->max_latency_us, error);
}

static motley_status read_budget(const json_t *json, int64_t *out_budget, motley_error *error) {
    MOTLEY_TRY(field_amount(json, "budget", out_budget, error));
    return *out_budget || !is_given(json, "budget")
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "a \"budget\" of 0 buys nothing; leave it out to have none");
}

static motley_status read_distribution(const json_t *json, job_spec *spec, motley_error *error) {
    json_t *asked = NULL;
    MOTLEY_TRY(field_object(json, "distributed", &asked, error));
    if (!asked)
        return MOTLEY_OK;
    spec->mesh = "auto";
    MOTLEY_TRY(fields_check(asked, "nodes mesh", error));
    MOTLEY_TRY(field_int(asked, "nodes", 2, MAX_RANKS, &spec->ranks, error));
    MOTLEY_TRY(field_text(asked, "mesh", MAX_KIND, &spec->mesh, error));
    return spec->ranks > 1
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "\"distributed\" needs \"nodes\", from 2 to %d",
                             MAX_RANKS);
}

bool spec_is_choosy(const job_spec *spec) {
    const job_needs *needs = &spec->needs;
    return spec->ranks > 1 || needs->node || needs->is_trusted || json_array_size(needs->formats);
}

motley_status spec_read(const json_t *json, job_spec *spec, motley_error *error) {
    *spec = (job_spec){.retries = spec->retries, .ranks = 1};
    json_t *requirements = NULL;
    MOTLEY_TRY(fields_check(json,
                            "kind model inputs parameters name priority budget deadline "
                            "idempotency_key retries cache deterministic distributed requirements",
                            error));
    MOTLEY_TRY(field_text(json, "kind", MAX_KIND, &spec->kind, error));
    if (!spec->kind)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "a job needs a \"kind\", such as \"inference\"");
    if (is_given(json, "model"))
        MOTLEY_TRY(check_cid(json_object_get(json, "model"), "", "model", error));
    spec->model = json_string_value(json_object_get(json, "model"));
    MOTLEY_TRY(field_object(json, "inputs", &spec->inputs, error));
    MOTLEY_TRY(check_named_cids(spec->inputs, "the input ", MAX_JOB_INPUTS, error));
    MOTLEY_TRY(field_object(json, "parameters", &spec->parameters, error));
    MOTLEY_TRY(field_text(json, "name", MAX_NAME, &spec->name, error));
    MOTLEY_TRY(field_text(json, "idempotency_key", MAX_NAME, &spec->idempotency_key, error));
    MOTLEY_TRY(field_priority(json, "priority", &spec->priority, error));
    MOTLEY_TRY(read_budget(json, &spec->budget, error));
    MOTLEY_TRY(field_int(json, "retries", 0, MAX_RETRIES, &spec->retries, error));
    MOTLEY_TRY(field_bool(json, "cache", &spec->may_use_cache, error));
    MOTLEY_TRY(field_bool(json, "deterministic", &spec->is_deterministic, error));
    MOTLEY_TRY(read_distribution(json, spec, error));
    MOTLEY_TRY(field_object(json, "requirements", &requirements, error));
    return read_needs(requirements, &spec->needs, error);
}

static json_t *or_null(bool is_there, json_t *value) {
    if (is_there)
        return value;
    json_decref(value);
    return json_null();
}

static json_t *seconds_if_any(int64_t us) {
    return us ? json_real((double)us / 1e6) : NULL;
}

static json_t *amount_if_any(int64_t amount) {
    return amount ? json_string(amount_print(amount).text) : NULL;
}

/* The terms for the market and the pool are there only if they were given. */
static json_t *describe_needs(const job_needs *needs) {
    return json_pack(
        "{s:o,s:I,s:{s:I,s:I},s:I,s:f,s:b,s:o,s:o,s:o*,s:o*,s:o*,s:o*,s:s*,s:O*,s:s*,s:o*}",
        "cores", or_null(needs->cores, json_integer(needs->cores)), "memory",
        (json_int_t)needs->memory, "gpus", "min", (json_int_t)needs->min_gpus, "max",
        (json_int_t)needs->max_gpus, "gpu_memory", (json_int_t)needs->gpu_memory,
        "compute_capability", needs->compute_capability, "share_gpus", needs->shares_gpus, "prefer",
        needs->prefer ? json_incref(needs->prefer) : json_array(), "max_latency",
        or_null(needs->max_latency_us, json_real((double)needs->max_latency_us / 1e6)), "duration",
        seconds_if_any(needs->duration_us), "auction", seconds_if_any(needs->auction_us),
        "max_price", amount_if_any(needs->max_price), "min_reputation",
        amount_if_any(needs->min_reputation), "region", needs->region, "formats", needs->formats,
        "node", needs->node, "trusted", needs->is_trusted ? json_true() : NULL);
}

json_t *spec_describe(const job_spec *spec) {
    return json_pack(
        "{s:s,s:s,s:s?,s:o,s:o,s:s,s:s?,s:s?,s:I,s:b,s:o,s:o*,s:o*}", "kind", spec->kind, "name",
        spec->name ? spec->name : "", "model", spec->model, "inputs",
        spec->inputs ? json_incref(spec->inputs) : json_object(), "parameters",
        spec->parameters ? json_incref(spec->parameters) : json_object(), "priority",
        priority_name(spec->priority), "budget",
        spec->budget ? amount_print(spec->budget).text : NULL, "idempotency_key",
        spec->idempotency_key, "retries", (json_int_t)spec->retries, "cache", spec->may_use_cache,
        "requirements", describe_needs(&spec->needs), "deterministic",
        spec->is_deterministic ? json_true() : NULL, "distributed",
        spec->mesh ? json_pack("{s:I,s:s}", "nodes", (json_int_t)spec->ranks, "mesh", spec->mesh)
                   : NULL);
}

bool visit_named_blobs(json_t *cids, const char *what, blob_visitor *visit, void *context) {
    const char *name;
    json_t *cid;
    json_object_foreach (cids, name, cid) {
        if (!visit(context, what, name, json_string_value(cid)))
            return false;
    }
    return true;
}

bool spec_visit_blobs(const job_spec *spec, const json_t *manifest, blob_visitor *visit,
                      void *context) {
    return (!spec->model || visit(context, "the field", "model", spec->model)) &&
           visit_named_blobs(json_object_get(manifest, "files"), "the model's file", visit,
                             context) &&
           visit_named_blobs(spec->inputs, "the input", visit, context);
}

/* Manifests */

motley_status check_file_name(const json_t *files, const char *name, motley_error *error) {
    if (!is_plain_path(name))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"%.100s\" is not a plain relative path, with no \"..\"", name);
    for (const char *end = name; (end = strchr(end + 1, '/'));) {
        char folder[MAX_FILE_NAME + 1];
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(end - name), name);
        if (json_object_get(files, folder))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%.100s\" is both a file and a folder",
                               folder);
    }
    return MOTLEY_OK;
}

static motley_status find_main_file(json_t *files, const char **out_name, motley_error *error) {
    const char *name, *found = NULL;
    json_t *cid;
    size_t count = 0;
    json_object_foreach (files, name, cid) {
        MOTLEY_TRY(check_file_name(files, name, error));
        const char *suffix = strrchr(name, '.');
        if (json_object_size(files) == 1 || (suffix && strcasecmp(suffix, ".onnx") == 0)) {
            found = name;
            count++;
        }
    }
    if (!*out_name)
        *out_name = count == 1 ? found : "model.onnx";
    if (json_object_get(files, *out_name))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "it has no file \"%.100s\"; write {\"model\": NAME, \"files\": {NAME: CID}}",
                       *out_name);
}

static motley_status complete_manifest(json_t *given, json_t **out_manifest, motley_error *error) {
    const char *main_file = NULL;
    json_t *files = json_object_get(given, "files");
    if (json_is_object(files)) {
        MOTLEY_TRY(fields_check(given, "model files", error));
        MOTLEY_TRY(field_text(given, "model", MAX_FILE_NAME, &main_file, error));
    } else {
        files = given;
    }
    MOTLEY_TRY(check_named_cids(files, "the file ", MAX_JOB_INPUTS, error));
    MOTLEY_TRY(find_main_file(files, &main_file, error));
    *out_manifest = json_pack("{s:s,s:O}", "model", main_file, "files", files);
    return *out_manifest ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

/* JSON has no NUL, and a binary file may well start with the byte of a brace. */
bool looks_like_manifest(const char *bytes, size_t size) {
    size_t start = text_mark_size(bytes, size);
    while (start < size && bytes[start] && strchr(" \t\r\n", bytes[start]))
        start++;
    return start < size && bytes[start] == '{' && !memchr(bytes, '\0', size);
}

motley_status manifest_read(const char *bytes, size_t size, json_t **out_manifest,
                            motley_error *error) {
    *out_manifest = NULL;
    if (!looks_like_manifest(bytes, size))
        return MOTLEY_OK;
    json_error_t problem;
    json_t *given = text_load_json(bytes, size, JSON_REJECT_DUPLICATES, &problem);
    motley_status status =
        given ? complete_manifest(given, out_manifest, error)
              : MOTLEY_FAIL(error, MOTLEY_INVALID, "line %d: %s", problem.line, problem.text);
    json_decref(given);
    return status ? MOTLEY_FAIL(error, status, "the model's manifest: %s", error->message) : status;
}
