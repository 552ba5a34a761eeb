#include "traits.h"

#include "daemon/client/client.h"
#include "daemon/fields.h"
#include "lib/market/market.h"

enum { MAX_LISTED = 256, MAX_LABEL = 256, MAX_CORES = 1 << 16, MAX_GROUP = 4096 };
#define MAX_MEMORY (INT64_C(1) << 50)

bool list_has(const json_t *list, const char *text) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)), text) == 0)
            return true;
    return false;
}

static motley_status read_list(const json_t *object, const char *key, size_t most, json_t **out,
                               motley_error *error) {
    *out = json_object_get(object, key);
    bool is_right = !*out || (json_is_array(*out) && json_array_size(*out) <= most);
    for (size_t i = 0; is_right && i < json_array_size(*out); i++)
        is_right = json_is_object(json_array_get(*out, i));
    return is_right
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" takes at most %zu objects", key, most);
}

static motley_status read_names(const json_t *object, const char *key, const json_t **out,
                                motley_error *error) {
    MOTLEY_TRY(field_texts(object, key, out, error));
    bool is_right = json_array_size(*out) <= MAX_LISTED;
    for (size_t i = 0; is_right && i < json_array_size(*out); i++)
        is_right = json_string_length(json_array_get(*out, i)) <= MAX_KIND &&
                   text_is_printable(json_string_value(json_array_get(*out, i)));
    return is_right
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "\"%s\" takes at most %d short, printable names", key, MAX_LISTED);
}

static motley_status check_labels(const json_t *object, const char *const *keys,
                                  motley_error *error) {
    for (; *keys; keys++) {
        const char *text = NULL;
        MOTLEY_TRY(field_text(object, *keys, MAX_LABEL, &text, error));
        if (!text)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" is needed", *keys);
    }
    return field_bool(object, "simulated", &(bool){false}, error);
}

static motley_status read_card(const json_t *gpu, card *out_card, motley_error *error) {
    MOTLEY_TRY(fields_check(gpu, "name device tier memory compute_capability simulated", error));
    MOTLEY_TRY(check_labels(gpu, (const char *const[]){"name", "device", "tier", NULL}, error));
    MOTLEY_TRY(field_int(gpu, "memory", 0, MAX_MEMORY, &out_card->memory, error));
    MOTLEY_TRY(
        field_real(gpu, "compute_capability", 0, 1000, &out_card->compute_capability, error));
    return market_resource_parse(json_string_value(json_object_get(gpu, "tier")),
                                 &out_card->resource, error);
}

static motley_status read_devices(const json_t *description, node_capacity *has,
                                  motley_error *error) {
    json_t *list;
    MOTLEY_TRY(read_list(description, "gpus", MAX_GPUS, &list, error));
    for (; (size_t)has->gpu_count < json_array_size(list); has->gpu_count++)
        MOTLEY_TRY(read_card(json_array_get(list, (size_t)has->gpu_count),
                             &has->cards[has->gpu_count], error));
    MOTLEY_TRY(read_list(description, "processors", MAX_LISTED, &list, error));
    for (size_t i = 0; i < json_array_size(list); i++) {
        MOTLEY_TRY(fields_check(json_array_get(list, i), "name plugin kind simulated", error));
        MOTLEY_TRY(check_labels(json_array_get(list, i),
                                (const char *const[]){"name", "plugin", "kind", NULL}, error));
    }
    MOTLEY_TRY(field_int(description, "accelerators", 0, MAX_LISTED, &has->accelerators, error));
    return field_bool(description, "only_gpus", &has->has_only_gpus, error);
}

static motley_status read_capacity(const json_t *description, node_capacity *has,
                                   motley_error *error) {
    json_t *reserved = NULL;
    int64_t gpus = 0;
    MOTLEY_TRY(field_int(description, "cores", 0, MAX_CORES, &has->cores, error));
    MOTLEY_TRY(field_int(description, "memory", 0, MAX_MEMORY, &has->memory, error));
    MOTLEY_TRY(read_devices(description, has, error));
    MOTLEY_TRY(field_object(description, "reserved", &reserved, error));
    MOTLEY_TRY(fields_check(reserved, "cores memory gpus", error));
    MOTLEY_TRY(field_int(reserved, "cores", 0, has->cores, &has->reserved_cores, error));
    MOTLEY_TRY(field_int(reserved, "memory", 0, has->memory, &has->reserved_memory, error));
    MOTLEY_TRY(field_int(reserved, "gpus", 0, has->gpu_count, &gpus, error));
    has->reserved_gpus = (int)gpus;
    return MOTLEY_OK;
}

static motley_status read_group(const json_t *description, node_group *group, motley_error *error) {
    static const char *const meshes[] = {"tensor", "pipeline", NULL};
    json_t *given = NULL;
    int mesh = 0;
    group->size = 1;
    MOTLEY_TRY(field_object(description, "group", &given, error));
    MOTLEY_TRY(fields_check(given, "name mesh rank size", error));
    MOTLEY_TRY(field_text(given, "name", MAX_KIND, &group->name, error));
    MOTLEY_TRY(field_choice(given, "mesh", meshes, &mesh, error));
    MOTLEY_TRY(field_int(given, "size", 1, MAX_GROUP, &group->size, error));
    group->is_pipeline = mesh;
    return field_int(given, "rank", 0, group->size - 1, &group->rank, error);
}

motley_status traits_read(const json_t *description, node_traits *out_traits, motley_error *error) {
    node_traits *traits = out_traits;
    *traits = (node_traits){.version = "", .region = ""};
    MOTLEY_TRY(fields_check(description,
                            "version cores memory reserved gpus accelerators only_gpus processors "
                            "kinds formats lacks mpi region stake address core_flops watts group",
                            error));
    MOTLEY_TRY(read_capacity(description, &traits->has, error));
    MOTLEY_TRY(read_names(description, "kinds", &traits->kinds, error));
    MOTLEY_TRY(read_names(description, "formats", &traits->formats, error));
    MOTLEY_TRY(read_names(description, "lacks", &traits->lacks, error));
    MOTLEY_TRY(field_text(description, "version", MAX_KIND, &traits->version, error));
    MOTLEY_TRY(field_text(description, "region", MAX_LABEL, &traits->region, error));
    MOTLEY_TRY(market_set_region(&(motley_market_command){0}, traits->region, error));
    MOTLEY_TRY(field_text(description, "address", MAX_ADDRESS, &traits->address, error));
    if (traits->address && !url_is_base(traits->address))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"address\" takes a URL such as https://HOST:PORT");
    MOTLEY_TRY(field_amount(description, "stake", &traits->stake, error));
    MOTLEY_TRY(field_real(description, "core_flops", 0, 1e18, &traits->core_flops, error));
    MOTLEY_TRY(field_real(description, "watts", 0, 1e6, &traits->watts, error));
    MOTLEY_TRY(field_bool(description, "mpi", &traits->has_mpi, error));
    return read_group(description, &traits->group, error);
}

static motley_status fail_for_kind(const json_t *kinds, const char *kind, motley_error *error) {
    motley_error_set(error, MOTLEY_UNSUPPORTED, "no runner here does the kind \"%s\"; found: %s",
                     kind, json_array_size(kinds) ? "" : "none");
    for (size_t i = 0; error && i < json_array_size(kinds); i++)
        motley_error_set(error, MOTLEY_UNSUPPORTED, "%s%s%s", error->message, i ? ", " : "",
                         json_string_value(json_array_get(kinds, i)));
    return MOTLEY_UNSUPPORTED;
}

motley_status traits_suit(const node_traits *traits, const job_spec *spec, motley_error *error) {
    if (!list_has(traits->kinds, spec->kind))
        return fail_for_kind(traits->kinds, spec->kind, error);
    if (spec->ranks > 1 && !traits->has_mpi)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it can never run: this node lacks MPI");
    for (size_t i = 0; i < json_array_size(spec->needs.formats); i++) {
        const char *format = json_string_value(json_array_get(spec->needs.formats, i));
        if (!list_has(traits->formats, format))
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                               "it can never run: this node does not run the format \"%.64s\"",
                               format);
    }
    for (size_t i = 0; i < json_array_size(traits->lacks); i++) {
        const char *name = json_string_value(json_array_get(traits->lacks, i));
        const json_t *value = json_object_get(spec->parameters, name);
        if (value && !json_is_null(value))
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                               "it can never run: this node cannot honour the parameter \"%s\"",
                               name);
    }
    return capacity_check(&traits->has, spec, error);
}
