#include "model.h"

#include "lib/mesh/batch.h"
#include "lib/tensorfile/tensorfile.h"
#include "pictures.h"
#include "random_inputs.h"
#include "texts.h"
#include "trace.h"

#include <stdlib.h>

enum { LIST_SIZE = 640 }; /* leaves room for the rest of a message */

static motley_status load_graph(cli_model *model, const char *path, const feed_list *feeds,
                                motley_error *error) {
    const char **names = calloc(feeds->count + 1, sizeof *names);
    if (!names)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < feeds->count; i++)
        names[i] = feeds->items[i].name;
    motley_load_options options =
        MOTLEY_INIT(motley_load_options, .overrides = names, .override_count = feeds->count,
                    .flags = model->mesh ? mesh_load_flags(model->mesh) : 0);
    motley_status status = motley_graph_load(model->runtime, path, &options, &model->graph, error);
    free(names);
    return status;
}

/* NULL when memory is out. */
static json_t *index_by_name(const motley_value *const *values, uint32_t count) {
    json_t *index = json_object();
    for (uint32_t i = count; i-- > 0;)
        if (json_object_set_new_nocheck(index, values[i]->name, json_integer(i)) != 0) {
            json_decref(index);
            return NULL;
        }
    return index;
}

uint32_t port_named(const json_t *index, const char *name) {
    const json_t *found = json_object_get(index, name);
    return found ? (uint32_t)json_integer_value(found) : MOTLEY_NONE;
}

static motley_status load(cli_model *model, const char *path, const feed_list *feeds,
                          motley_error *error) {
    const uint64_t start_ns = steady_ns();
    MOTLEY_TRY(load_graph(model, path, feeds, error));
    model->load_ms = ms_since(start_ns);
    model->info = motley_graph_describe(model->graph);
    /* One more, since calloc may give NULL for nothing. */
    model->inputs = calloc(model->info->input_count + 1, sizeof *model->inputs);
    model->input_paths = calloc(model->info->input_count + 1, sizeof *model->input_paths);
    model->outputs = calloc(model->info->output_count + 1, sizeof *model->outputs);
    model->input_index = index_by_name(model->info->inputs, model->info->input_count);
    model->output_index = index_by_name(model->info->outputs, model->info->output_count);
    if (!model->inputs || !model->input_paths || !model->outputs || !model->input_index ||
        !model->output_index)
        return OUT_OF_MEMORY(error);
    return MOTLEY_OK;
}

/* The plan is for the shapes of the first `input_count` inputs: all, or none. */
static motley_status prepare(cli_model *model, uint32_t input_count, const char *prefer,
                             motley_error *error) {
    const motley_view **shapes = calloc(input_count + 1, sizeof *shapes);
    if (!shapes)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < input_count; i++)
        shapes[i] = motley_tensor_view(model->inputs[i]);
    const motley_plan_options options =
        MOTLEY_INIT(motley_plan_options, .input_shapes = shapes, .input_shape_count = input_count,
                    .prefer = prefer);
    const uint64_t start_ns = steady_ns();
    motley_status status = motley_plan_create(model->graph, &options, &model->plan, error);
    if (status == MOTLEY_OK)
        status = motley_session_create(model->plan, NULL, &model->session, error);
    model->load_ms += ms_since(start_ns);
    free(shapes);
    return status;
}

motley_status model_open(cli_model *model, motley_runtime *runtime, const char *path,
                         const feed_list *feeds, motley_error *error) {
    *model = (cli_model){.runtime = runtime};
    MOTLEY_TRY(load(model, path, feeds, error));
    return prepare(model, 0, NULL, error);
}

static motley_status take_inputs(cli_model *model, const feed_list *feeds, const text_list *dims,
                                 motley_error *error) {
    MOTLEY_TRY(model_feed(model, feeds, error));
    if (dims)
        return fill_random_inputs(model, dims, error);
    if (model_check_inputs(model, error) != MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s; add --input NAME=FILE", error->message);
    return MOTLEY_OK;
}

static motley_status share_out(cli_model *model, const text_list *dims, motley_error *error) {
    if (dims && dims_vary(dims))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "with --mesh, each --dim takes one size");
    const uint64_t start_ns = steady_ns();
    MOTLEY_TRY(batch_open(model->mesh, model->graph, model->inputs, &model->shared, error));
    model->load_ms += ms_since(start_ns);
    return MOTLEY_OK;
}

motley_status model_open_with_inputs(cli_model *model, const invocation *call, const char *path,
                                     const feed_list *feeds, const text_list *dims,
                                     motley_error *error) {
    *model = (cli_model){.runtime = call->runtime, .mesh = call->mesh};
    MOTLEY_TRY(load(model, path, feeds, error));
    motley_error problem = MOTLEY_ERROR_INIT;
    const motley_status status = take_inputs(model, feeds, dims, &problem);
    if (status == MOTLEY_OK)
        return model->mesh ? share_out(model, dims, error)
                           : prepare(model, model->info->input_count, NULL, error);
    /* A model that cannot run at all is the greater fault. */
    MOTLEY_TRY(model->mesh ? motley_graph_check(model->graph, NULL, NULL, NULL, error)
                           : prepare(model, 0, NULL, error));
    return MOTLEY_FAIL(error, status, "%s", problem.message);
}

motley_status model_plan_again(cli_model *model, const char *prefer, motley_error *error) {
    motley_session_release(model->session);
    motley_plan_release(model->plan);
    model->session = NULL;
    model->plan = NULL;
    return prepare(model, model->info->input_count, prefer, error);
}

void release_tensors(motley_tensor **tensors, uint32_t count) {
    for (uint32_t i = 0; tensors && i < count; i++) {
        motley_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
}

void model_close(cli_model *model) {
    if (model->info) {
        release_tensors(model->inputs, model->info->input_count);
        release_tensors(model->outputs, model->info->output_count);
    }
    free(model->inputs);
    free(model->input_paths);
    free(model->outputs);
    json_decref(model->input_index);
    json_decref(model->output_index);
    batch_close(model->shared);
    motley_session_release(model->session);
    motley_plan_release(model->plan);
    motley_graph_release(model->graph);
    *model = (cli_model){0};
}

/* Adds an item such as `"x" float32 [N,3]` to a list. */
static void list_value(char list[LIST_SIZE], const char *name, const motley_view *view,
                       const char *const *dim_names) {
    char shape[MOTLEY_SHAPE_TEXT_SIZE];
    append_text(list, LIST_SIZE, "%s\"%s\" %s %s", *list ? ", " : "", name,
                motley_dtype_name(view->dtype), motley_shape_text(view, dim_names, shape));
    if (strlen(list) == LIST_SIZE - 1)
        memset(list + LIST_SIZE - sizeof "...", '.', strlen("..."));
}

static motley_status find_input(const cli_model *model, const char *name, uint32_t *out_index,
                                motley_error *error) {
    const motley_graph_info *info = model->info;
    *out_index = *name                    ? port_named(model->input_index, name)
                 : info->input_count == 1 ? 0
                                          : MOTLEY_NONE;
    if (*out_index != MOTLEY_NONE)
        return MOTLEY_OK;
    char takes[LIST_SIZE] = "";
    for (uint32_t i = 0; i < info->input_count; i++)
        list_value(takes, info->inputs[i]->name, info->inputs[i]->view, info->inputs[i]->dim_names);
    if (!*name && info->input_count)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "say which input this is, with --input NAME=FILE; the model takes %s",
                           takes);
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "unknown input \"%s\"; the model takes %s", name,
                       *takes ? takes : "no inputs");
}

motley_status check_input_shape(const motley_value *input, const motley_view *given,
                                motley_error *error) {
    const motley_view *taken = input->view;
    bool fits = taken->rank < 0 || taken->rank == given->rank;
    for (int32_t axis = 0; fits && axis < taken->rank; axis++)
        fits = taken->dims[axis] < 0 || taken->dims[axis] == given->dims[axis];
    if (fits)
        return MOTLEY_OK;
    char given_text[MOTLEY_SHAPE_TEXT_SIZE];
    char taken_text[MOTLEY_SHAPE_TEXT_SIZE];
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "got shape %s, but the model takes %s",
                       motley_shape_text(given, NULL, given_text),
                       motley_shape_text(taken, input->dim_names, taken_text));
}

static motley_status set_input(cli_model *model, uint32_t index, const feed *source,
                               motley_error *error) {
    const motley_value *input = model->info->inputs[index];
    const motley_view *given = motley_tensor_view(source->tensor);
    motley_dtype dtype = input->view->dtype;
    if (model->inputs[index])
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "given twice, the first time as %s",
                           model->input_paths[index]);
    MOTLEY_TRY(check_input_shape(input, given, error));
    model->input_paths[index] = source->path;
    if (given->dtype == dtype || dtype == MOTLEY_DTYPE_UNKNOWN) {
        model->inputs[index] = motley_tensor_retain(source->tensor);
        return MOTLEY_OK;
    }
    MOTLEY_TRY(tensorfile_convert(model->runtime, given, dtype, &model->inputs[index], error));
    tell("note: %s: input \"%s\": converted from %s to %s", source->path, input->name,
         motley_dtype_name(given->dtype), motley_dtype_name(dtype));
    return MOTLEY_OK;
}

motley_status model_feed(cli_model *model, const feed_list *feeds, motley_error *error) {
    release_tensors(model->inputs, model->info->input_count);
    for (const feed *source = feeds->items; source < feeds->items + feeds->count; source++) {
        uint32_t index = 0;
        MOTLEY_TRY(
            in_context(find_input(model, source->name, &index, error), error, "%s", source->path));
        const motley_value *input = model->info->inputs[index];
        feed read = *source;
        if (!source->tensor)
            MOTLEY_TRY(picture_read(model->runtime, feeds->options, source->path, input,
                                    &read.tensor, error));
        const motley_status status = set_input(model, index, &read, error);
        if (!source->tensor)
            motley_tensor_release(read.tensor);
        MOTLEY_TRY(in_context(status, error, "%s: input \"%s\"", source->path, input->name));
    }
    return feeds->options && feeds->options->texts.count
               ? texts_feed(model, &feeds->options->texts, error)
               : MOTLEY_OK;
}

motley_status model_check_inputs(const cli_model *model, motley_error *error) {
    char list[LIST_SIZE] = "";
    uint32_t missing = 0;
    for (uint32_t i = 0; i < model->info->input_count; i++) {
        const motley_value *input = model->info->inputs[i];
        if (model->inputs[i])
            continue;
        list_value(list, input->name, input->view, input->dim_names);
        missing++;
    }
    if (!missing)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: missing input%s %s", model->info->name,
                       plural(missing), list);
}

motley_status model_run(cli_model *model, motley_error *error) {
    const motley_graph_info *info = model->info;
    motley_status status =
        model->shared ? batch_run(model->shared, model->inputs, model->outputs, error)
                      : motley_session_run(model->session, model->inputs, info->input_count,
                                           model->outputs, info->output_count, error);
    if (status != MOTLEY_INVALID || !info->input_count)
        return status;
    /* Each input was right by itself, so the fault is in their values or between them. */
    char given[LIST_SIZE] = "";
    for (uint32_t i = 0; i < info->input_count; i++) {
        list_value(given, info->inputs[i]->name, motley_tensor_view(model->inputs[i]), NULL);
        if (model->input_paths[i])
            append_text(given, sizeof given, " from %s", model->input_paths[i]);
    }
    return MOTLEY_FAIL(error, status, "%s; given %s", error->message, given);
}

motley_region_report model_report(const cli_model *model, uint32_t region) {
    motley_region_report report = MOTLEY_INIT(motley_region_report, .device = NULL);
    if (motley_session_report(model->session, region, &report, NULL) != MOTLEY_OK)
        report.device = NULL;
    return report;
}

uint32_t model_region_count(const cli_model *model) {
    uint32_t count = 0;
    while (model->plan && motley_plan_region(model->plan, count))
        count++;
    return count;
}

json_t *model_inputs(const cli_model *model) {
    json_t *inputs = json_array();
    for (uint32_t i = 0; i < model->info->input_count; i++)
        inputs = report_append(inputs, report_value(model->info->inputs[i]->name,
                                                    motley_tensor_view(model->inputs[i]), NULL));
    return inputs;
}

json_t *model_placement(const cli_model *model) {
    if (model->mesh)
        return json_null();
    json_t *placement = json_array();
    const motley_device_info *device;
    for (uint32_t index = 0; (device = motley_runtime_device(model->runtime, index)); index++) {
        json_int_t nodes = 0;
        json_int_t regions = 0;
        const motley_region_info *region;
        for (uint32_t i = 0; (region = motley_plan_region(model->plan, i)); i++) {
            const motley_device_info *ran_on = model_report(model, i).device;
            if (strcmp((ran_on ? ran_on : region->device)->name, device->name) != 0)
                continue;
            nodes += region->node_count;
            regions++;
        }
        if (regions)
            placement = report_append(
                placement, json_pack("{s:o, s:I, s:I, s:b}", "device", text_json(device->name),
                                     "nodes", nodes, "regions", regions, "simulated",
                                     !!(device->flags & MOTLEY_DEVICE_SIMULATED)));
    }
    return placement;
}

void print_placement(const json_t *placement) {
    for (size_t i = 0; i < json_array_size(placement); i++) {
        const json_t *share = json_array_get(placement, i);
        size_t nodes = (size_t)number_field(share, "nodes");
        size_t regions = (size_t)number_field(share, "regions");
        say("On %s%s: %zu node%s in %zu region%s", text_field(share, "device"),
            flag_field(share, "simulated") ? " (simulated)" : "", nodes, plural(nodes), regions,
            plural(regions));
    }
    if (json_is_array(placement) && json_array_size(placement) == 0)
        say("No node needed a device");
}
