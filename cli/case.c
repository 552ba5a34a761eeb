#include "case.h"

#include "listing.h"
#include "model.h"
#include "tolerance.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define DATA_SETS "test_data_set_*"

typedef struct test_case {
    motley_runtime *runtime;
    char model_path[PATH_MAX];
    tensorfile_tolerance tolerance;
    cli_model model; /* with all of its defaults; the data sets that override none share it */
} test_case;

typedef struct data_set {
    const char *folder;
    feed_list inputs;
    feed_list outputs;
    cli_model own_model; /* opened only if an input overrides a default */
} data_set;

bool is_case(const char *folder) {
    listing found;
    (void)list_folder(folder, "@(model.onnx|data.json|" DATA_SETS ")", &found, NULL);
    bool any = found.count > 0;
    listing_free(&found);
    return any;
}

/* model.onnx, or else the only model: ONNX's model zoo names it after the network. */
static motley_status find_model(const char *folder, char path[PATH_MAX], motley_error *error) {
    listing models;
    motley_status status = list_folder(folder, "*.onnx", &models, error);
    if (models.count == 1)
        (void)snprintf(path, PATH_MAX, "%s", models.paths[0]);
    else
        (void)snprintf(path, PATH_MAX, "%s/model.onnx", folder);
    listing_free(&models);
    return status;
}

/* The inputs or the outputs of a graph. */
typedef struct ports {
    const char *noun;
    const motley_value *const *values;
    uint32_t count;
    const json_t *index;
} ports;

/* Older ONNX suites store bfloat16 as its bits in uint16, for want of a NumPy type. */
static motley_status add_tensor(feed_list *feeds, const ports *side, const char *name,
                                const char *path, motley_tensor *tensor, motley_error *error) {
    uint32_t index = port_named(side->index, name);
    motley_view view = *motley_tensor_view(tensor);
    if (index == MOTLEY_NONE || side->values[index]->view->dtype != MOTLEY_BFLOAT16 ||
        view.dtype != MOTLEY_UINT16)
        return feeds_add(feeds, name, path, tensor, error);
    view.dtype = MOTLEY_BFLOAT16;
    motley_tensor *alias = NULL;
    MOTLEY_TRY(motley_tensor_alias(tensor, &view, &alias, error));
    motley_status status = feeds_add(feeds, name, path, alias, error);
    motley_tensor_release(alias);
    return status;
}

/* A tensor without a name is for the value whose position is the number in its file's name. */
static motley_status read_tensor(motley_runtime *runtime, const char *path, const ports *side,
                                 feed_list *feeds, motley_error *error) {
    motley_tensor *tensor = NULL;
    MOTLEY_TRY(tensorfile_read(runtime, path, &tensor, error));
    const char *name = motley_tensor_name(tensor);
    unsigned long position = strtoul(strrchr(path, '_') + 1, NULL, 10);
    motley_status status;
    if (*name || position < side->count)
        status = add_tensor(feeds, side, *name ? name : side->values[position]->name, path, tensor,
                            error);
    else
        status = MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: the model has only %u %s%s", path,
                             side->count, side->noun, plural(side->count));
    motley_tensor_release(tensor);
    return status;
}

static motley_status read_tensors(motley_runtime *runtime, const char *folder, ports side,
                                  feed_list *feeds, motley_error *error) {
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "%s_+([0-9]).@(pb|npy)", side.noun);
    listing files;
    motley_status status = list_folder(folder, pattern, &files, error);
    for (size_t i = 0; i < files.count && status == MOTLEY_OK; i++)
        status = read_tensor(runtime, files.paths[i], &side, feeds, error);
    listing_free(&files);
    return status;
}

/* The model is open with all of its defaults, so none of those is among its inputs. */
static bool overrides_default(const cli_model *model, const feed_list *inputs) {
    const motley_graph_info *info = model->info;
    for (const feed *given = inputs->items; given < inputs->items + inputs->count; given++) {
        if (port_named(model->input_index, given->name) != MOTLEY_NONE)
            continue;
        for (uint32_t i = 0; i < info->value_count; i++)
            if ((info->values[i]->flags & MOTLEY_VALUE_OVERRIDABLE) &&
                strcmp(info->values[i]->name, given->name) == 0)
                return true;
    }
    return false;
}

/* Every file must have an output, and every output a file: nothing passes unchecked. */
static motley_status check_expected(const cli_model *model, const data_set *set,
                                    motley_error *error) {
    const feed_list *expected = &set->outputs;
    if (!expected->count)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: no expected outputs, such as output_0.pb",
                           set->folder);
    const motley_graph_info *info = model->info;
    bool *has_file = calloc(info->output_count + 1, sizeof *has_file);
    motley_status status = has_file ? MOTLEY_OK : OUT_OF_MEMORY(error);
    for (uint32_t i = 0; status == MOTLEY_OK && i < expected->count; i++) {
        const feed *want = &expected->items[i];
        const uint32_t index = port_named(model->output_index, want->name);
        if (index == MOTLEY_NONE)
            status = MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: the model has no output \"%s\"",
                                 want->path, want->name);
        else
            has_file[index] = true;
    }
    for (uint32_t i = 0; status == MOTLEY_OK && i < info->output_count; i++)
        if (!has_file[port_named(model->output_index, info->outputs[i]->name)])
            status = MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: no file for the output \"%s\"",
                                 set->folder, info->outputs[i]->name);
    free(has_file);
    return status;
}

static motley_status compare_outputs(const cli_model *model, const feed_list *expected,
                                     tensorfile_tolerance tolerance, motley_error *error) {
    for (const feed *want = expected->items; want < expected->items + expected->count; want++) {
        uint32_t index = port_named(model->output_index, want->name);
        motley_status status =
            tensorfile_compare(motley_tensor_view(model->outputs[index]),
                               motley_tensor_view(want->tensor), tolerance, error);
        MOTLEY_TRY(in_context(status, error, "%s: output \"%s\"", want->path, want->name));
    }
    return MOTLEY_OK;
}

static motley_status run_data_set(test_case *test, data_set *set, motley_error *error) {
    cli_model *model = &test->model;
    const motley_graph_info *info = model->info;
    MOTLEY_TRY(read_tensors(test->runtime, set->folder,
                            (ports){"input", info->inputs, info->input_count, model->input_index},
                            &set->inputs, error));
    MOTLEY_TRY(
        read_tensors(test->runtime, set->folder,
                     (ports){"output", info->outputs, info->output_count, model->output_index},
                     &set->outputs, error));
    MOTLEY_TRY(check_expected(model, set, error));
    if (overrides_default(model, &set->inputs)) {
        model = &set->own_model;
        MOTLEY_TRY(model_open(model, test->runtime, test->model_path, &set->inputs, error));
    }
    MOTLEY_TRY(model_feed(model, &set->inputs, error));
    if (model_check_inputs(model, error) != MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s in %s", error->message, set->folder);
    MOTLEY_TRY(model_run(model, error));
    return compare_outputs(model, &set->outputs, test->tolerance, error);
}

static motley_status run_data_sets(test_case *test, const char *folder, const listing *sets,
                                   motley_error *error) {
    MOTLEY_TRY(find_model(folder, test->model_path, error));
    if (!sets->count && access(test->model_path, F_OK) == 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: no data sets, such as test_data_set_0",
                           folder);
    MOTLEY_TRY(read_tolerance(folder, &test->tolerance, error));
    /* Before any tensor is read: the files of an unsupported model may hold no tensors at all. */
    MOTLEY_TRY(model_open(&test->model, test->runtime, test->model_path, &(feed_list){0}, error));
    motley_status status = MOTLEY_OK;
    for (size_t i = 0; i < sets->count && status == MOTLEY_OK; i++) {
        data_set set = {.folder = sets->paths[i]};
        status = run_data_set(test, &set, error);
        model_close(&set.own_model);
        feeds_free(&set.inputs);
        feeds_free(&set.outputs);
    }
    return status;
}

motley_status case_run(motley_runtime *runtime, const char *folder, motley_error *error) {
    test_case test = {.runtime = runtime};
    listing sets;
    motley_status status = list_folder(folder, DATA_SETS, &sets, error);
    if (status == MOTLEY_OK)
        status = run_data_sets(&test, folder, &sets, error);
    model_close(&test.model);
    listing_free(&sets);
    return status;
}
