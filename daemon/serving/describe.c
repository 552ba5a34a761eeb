/* A model's metadata, and the config in force, as the protocol writes them. A client may load the
 * model again with that config. */
#include "internal.h"

#define PLATFORM "onnxruntime_onnx"

/* Takes both. NULL if either is. */
static json_t *appended(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *list_dims(const motley_view *shape, int32_t first) {
    json_t *dims = json_array();
    for (int32_t axis = first; axis < shape->rank; axis++)
        dims = appended(dims, json_integer(shape->dims[axis]));
    return dims;
}

/* The protocol has no way to say that a rank is unknown. */
static json_t *list_tensors(const port *ports, uint32_t count) {
    json_t *list = json_array();
    for (const port *each = ports; each && each < ports + count; each++)
        list = appended(list, json_pack("{s:o,s:s,s:o}", "name", text_json(each->name), "datatype",
                                        datatype_name(each->shape.dtype), "shape",
                                        each->shape.rank < 0 ? json_pack("[i]", -1)
                                                             : list_dims(&each->shape, 0)));
    return list;
}

json_t *describe_metadata(const engine *model) {
    const model_source *source = model->source;
    const signature *ports = &model->signature;
    json_t *versions = json_array();
    for (size_t i = 0; i < source->version_count; i++)
        versions = appended(versions, json_sprintf("%" PRId64, source->versions[i].number));
    return json_pack("{s:s,s:o,s:s,s:o,s:o}", "name", source->name, "versions", versions,
                     "platform", PLATFORM, "inputs",
                     list_tensors(ports->inputs, ports->input_count), "outputs",
                     list_tensors(ports->outputs, ports->output_count));
}

/* The config */

static json_t *type_name(motley_dtype dtype) {
    return json_sprintf("TYPE_%s", datatype_name(dtype));
}

static json_t *list_ports(const model_config *config, const port *ports, uint32_t count,
                          bool is_input) {
    const int32_t first = config->max_batch_size > 0;
    json_t *list = json_array();
    for (const port *each = ports; each && each < ports + count; each++) {
        const char *word = !each->stated ? NULL
                           : is_input    ? each->stated->format
                                         : each->stated->label_file;
        list = appended(list,
                        json_pack("{s:o,s:o,s:o,s:o*,s:s}", "name", text_json(each->name),
                                  "data_type", type_name(each->shape.dtype), "dims",
                                  list_dims(&each->shape, first), "reshape",
                                  each->inner.rank < 0
                                      ? NULL
                                      : json_pack("{s:o}", "shape", list_dims(&each->inner, first)),
                                  is_input ? "format" : "label_filename",
                                  word       ? word
                                  : is_input ? "FORMAT_NONE"
                                             : ""));
    }
    return list;
}

static json_t *version_policy(const model_config *config) {
    if (config->listed_versions)
        return json_pack("{s:{s:o}}", "specific", "versions",
                         json_deep_copy(config->listed_versions));
    if (config->latest_versions == INT64_MAX)
        return json_pack("{s:{}}", "all");
    return json_pack("{s:{s:I}}", "latest", "num_versions", (json_int_t)config->latest_versions);
}

static json_t *dynamic_batching(const model_config *config) {
    if (!json_object_get(config->fields, "dynamic_batching"))
        return NULL;
    return json_pack("{s:I,s:I,s:I,s:{s:I,s:I}}", "max_queue_delay_microseconds",
                     (json_int_t)config->queue_delay_us, "priority_levels",
                     (json_int_t)config->priority_levels, "default_priority_level",
                     (json_int_t)config->default_priority, "default_queue_policy", "max_queue_size",
                     (json_int_t)config->max_queue, "default_timeout_microseconds",
                     (json_int_t)config->timeout_us);
}

static json_t *describe_control(const config_control *control) {
    const char *kind = control_kind_name(control->kind);
    const double no = control->values[0], yes = control->values[1];
    if (control->kind == CONTROL_ID)
        return json_pack("{s:s,s:o}", "kind", kind, "data_type", type_name(control->dtype));
    if (control->dtype == MOTLEY_FLOAT32)
        return json_pack("{s:s,s:[f,f]}", "kind", kind, "fp32_false_true", no, yes);
    if (control->dtype == MOTLEY_BOOL)
        return json_pack("{s:s,s:[b,b]}", "kind", kind, "bool_false_true", no != 0, yes != 0);
    return json_pack("{s:s,s:[i,i]}", "kind", kind, "int32_false_true", (int)no, (int)yes);
}

static json_t *describe_state(const model_config *config, const config_state *state,
                              const motley_view *initial) {
    return json_pack("{s:s,s:s,s:o,s:o,s:[{s:o,s:o,s:o}]}", "input_name", state->input,
                     "output_name", state->output, "data_type", type_name(initial->dtype), "dims",
                     list_dims(&state->shape, 0), "initial_state", "data_type",
                     type_name(initial->dtype), "dims",
                     list_dims(initial, config->max_batch_size > 0),
                     state->initial_file ? "data_file" : "zero_data",
                     state->initial_file ? json_string(state->initial_file) : json_true());
}

static json_t *sequence_batching(const engine *model) {
    const model_config *config = &model->source->config;
    if (!config->has_sequences)
        return NULL;
    json_t *controls = json_array(), *states = json_array();
    for (size_t i = 0; i < config->control_count; i++)
        controls = appended(controls, json_pack("{s:s,s:[o]}", "name", config->controls[i].input,
                                                "control", describe_control(&config->controls[i])));
    for (size_t i = 0; i < config->state_count; i++)
        states = appended(states,
                          describe_state(config, &config->states[i],
                                         motley_tensor_view(model->signature.states[i].initial)));
    return json_pack("{s:I,s:o,s:o}", "max_sequence_idle_microseconds",
                     (json_int_t)config->sequence_idle_us, "control_input", controls, "state",
                     states);
}

static json_t *parameter(const char *text) {
    return text ? json_pack("{s:o}", "string_value", text_json(text)) : NULL;
}

json_t *describe_config(const engine *model) {
    const model_config *config = &model->source->config;
    const signature *ports = &model->signature;
    const char *kind = config->wants_cpu == config->wants_gpu ? "KIND_AUTO"
                       : config->wants_gpu                    ? "KIND_GPU"
                                                              : "KIND_CPU";
    json_t *parameters = json_pack(
        "{s:o,s:o,s:o*}", "batching", parameter(config->forbids_batching ? "off" : "auto"), "rows",
        parameter(model->rows.status == MOTLEY_OK ? "proven independent"
                                                  : engine_message(model, &model->rows)),
        "devices", parameter(config->devices));
    return json_pack("{s:s,s:s,s:s,s:o,s:I,s:o,s:o,s:[{s:s,s:i}],s:s,s:o*,s:o*,s:o}", "name",
                     model->source->name, "platform", PLATFORM, "backend", "motley",
                     "version_policy", version_policy(config), "max_batch_size",
                     (json_int_t)(config->max_batch_size > 0 ? config->max_batch_size : 0), "input",
                     list_ports(config, ports->inputs, ports->input_count, true), "output",
                     list_ports(config, ports->outputs, ports->output_count, false),
                     "instance_group", "kind", kind, "count", (int)model->instance_count,
                     "default_model_filename", config->file_name ? config->file_name : "model.onnx",
                     "dynamic_batching", dynamic_batching(config), "sequence_batching",
                     sequence_batching(model), "parameters", parameters);
}
