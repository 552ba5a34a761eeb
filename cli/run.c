/* motley run */
#include "command.h"
#include "lib/mesh/mesh.h"
#include "outputs.h"

#include <stdlib.h>

/* `path` is NULL for an output that was not written. */
static json_t *describe_output(const char *name, const motley_view *view, const char *path) {
    json_t *file = json_pack("{s:o}", "file", path ? text_json(path) : json_null());
    json_t *output = report_merge(report_value(name, view, NULL), file);
    return path ? output : report_merge(output, output_summary(view));
}

static void print_output(const char *name, const motley_view *view, const char *path) {
    char shape[MOTLEY_SHAPE_TEXT_SIZE];
    say("%s: %s %s%s%s", name, motley_dtype_name(view->dtype), motley_shape_text(view, NULL, shape),
        path ? " -> " : "", path ? path : "");
    if (!path)
        print_output_summary(view);
}

static motley_status deliver_output(const cli_options *options, const cli_model *model,
                                    output_names *names, uint32_t index, json_t **outputs,
                                    motley_error *error) {
    const char *name = model->info->outputs[index]->name;
    const motley_view *view = motley_tensor_view(model->outputs[index]);
    char *path = NULL;
    motley_status status = MOTLEY_OK;
    if (options->output_dir)
        status = output_write(model, names, index, options->output_dir, &path, error);
    if (status == MOTLEY_OK && options->json)
        *outputs = report_append(*outputs, describe_output(name, view, path));
    else if (status == MOTLEY_OK)
        print_output(name, view, path);
    free(path);
    return status;
}

static motley_status deliver(invocation *call, const cli_model *model, motley_error *error) {
    json_t *outputs = json_array();
    output_names names = output_names_of(model);
    motley_status status = MOTLEY_OK;
    for (uint32_t i = 0; i < model->info->output_count && status == MOTLEY_OK; i++)
        status = deliver_output(call->options, model, &names, i, &outputs, error);
    json_decref(names.claims);
    call->report = json_pack("{s:o, s:o}", "outputs", outputs, "placement", model_placement(model));
    if (status == MOTLEY_OK && call->report && !call->options->json)
        print_placement(json_object_get(call->report, "placement"));
    return status;
}

static motley_status run_model(invocation *call, feed_list *feeds, cli_model *model,
                               motley_error *error) {
    const cli_options *options = call->options;
    MOTLEY_TRY(feeds_read(feeds, call->runtime, options, error));
    MOTLEY_TRY(model_open_with_inputs(model, call, options->operands.items[0], feeds, NULL, error));
    if (options->output_dir)
        MOTLEY_TRY(make_folder(options->output_dir, error));
    MOTLEY_TRY(model_run(model, error));
    return call->mesh && call->mesh->rank ? MOTLEY_OK : deliver(call, model, error);
}

static motley_status run(invocation *call, motley_error *error) {
    feed_list feeds = {0};
    cli_model model = {0};
    motley_status status = run_model(call, &feeds, &model, error);
    model_close(&model);
    feeds_free(&feeds);
    return status;
}

const cli_command run_command = {
    .name = "run",
    .summary = "Runs a model once, on tensors, images or text",
    .details = "Without --output-dir it prints a summary of each output. An input of another type\n"
               "than the model's is converted, if all of its values fit.\n",
    .syntax = {.operand = "MODEL", .takes = TAKES_INPUTS | TAKES_OUTPUT_DIR | TAKES_MESH},
    .run = run};
