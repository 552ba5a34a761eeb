/* Offers a graph to the transform plugins before it is planned. */
#include "plan.h"
#include "view.h"

static motley_status ask(const plugin *transformer, const device_filter *filter, arena *scratch,
                         motley_transform_request request, motley_graph **out_graph,
                         motley_error *error) {
    motley_graph *graph = request.graph;
    claims gathered;
    MOTLEY_TRY(claims_gather(scratch, graph, filter, &gathered, error));
    MOTLEY_TRY(claims_check(&gathered, filter, error));
    const motley_group **groups;
    if (!ARENA_NEW(scratch, groups, graph->nodes.count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (node_is_placed(graph->nodes.items[i]))
            groups[i] = &gathered.group_of[i]->shown;
    request.groups = groups;
    MOTLEY_TRY(transformer->transform.apply(transformer->instance, &request, out_graph, error));
    const motley_graph *made = *out_graph;
    if (made && (made->state != GRAPH_FINISHED || made->inputs.count != graph->inputs.count ||
                 made->outputs.count != graph->outputs.count))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "a transform gave a graph with other ports");
    return MOTLEY_OK;
}

static bool has_free_dimension(const motley_graph *graph) {
    for (uint32_t i = 0; i < graph->info.input_count; i++)
        if (motley_view_count(graph->info.inputs[i]->view) < 0)
            return true;
    return false;
}

/* A transform adds nodes without knowing whether the allowed devices take them. */
static bool has_unclaimed_node(motley_graph *made, const device_filter *filter, arena *scratch) {
    motley_error problem = MOTLEY_ERROR_INIT;
    claims gathered;
    if (claims_gather(scratch, made, filter, &gathered, &problem) != MOTLEY_OK ||
        claims_check(&gathered, filter, &problem) != MOTLEY_UNSUPPORTED)
        return false;
    runtime_log(made->runtime, MOTLEY_LOG_INFO, "a transform is left out: %s", problem.message);
    return true;
}

/* Replaces `*graph` with what the transform makes of it. */
static motley_status apply(const plugin *transformer, const device_filter *filter,
                           const motley_view *const *input_shapes, motley_graph **graph,
                           motley_error *error) {
    motley_transform_request request =
        MOTLEY_INIT(motley_transform_request, .graph = *graph,
                    .input_shapes = has_free_dimension(*graph) ? input_shapes : NULL);
    arena scratch = {0};
    motley_graph *made = NULL;
    motley_status status = ask(transformer, filter, &scratch, request, &made, error);
    if (status == MOTLEY_OK && made && has_unclaimed_node(made, filter, &scratch)) {
        motley_graph_release(made);
        made = NULL;
    }
    arena_free(&scratch);
    if (!made)
        return status;
    motley_graph_release(*graph);
    *graph = made;
    if (status == MOTLEY_OK && request.input_shapes && !has_free_dimension(made))
        return apply(transformer, filter, NULL, graph, error);
    return status;
}

static motley_status check_shapes(const motley_graph *graph, const motley_plan_options *options,
                                  motley_error *error) {
    if (options->input_shape_count != graph->info.input_count || !options->input_shapes)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "input_shapes must have one shape for each input");
    for (uint32_t i = 0; i < options->input_shape_count; i++) {
        const motley_value *input = graph->info.inputs[i];
        const motley_view *given = options->input_shapes[i];
        bool fits = given && given->rank <= MOTLEY_MAX_RANK && motley_view_count(given) >= 0 &&
                    view_fits(input->view, given);
        char taken[MOTLEY_SHAPE_TEXT_SIZE];
        if (!fits)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "input_shapes: input \"%s\" needs numbers that fit %s", input->name,
                               motley_shape_text(input->view, input->dim_names, taken));
    }
    return MOTLEY_OK;
}

motley_status graph_transform(motley_graph *graph, const motley_plan_options *options,
                              const device_filter *filter, motley_graph **out_graph,
                              motley_error *error) {
    const motley_runtime *runtime = graph->runtime;
    motley_plan_options ours;
    READ_SIZED(ours, options);
    *out_graph = motley_graph_retain(graph);
    if (ours.input_shape_count)
        MOTLEY_TRY(check_shapes(graph, &ours, error));
    const bool spans_hardware = filter_spans_hardware(runtime, filter);
    for (uint32_t i = 0; i < runtime->plugins.count; i++) {
        const plugin *each = runtime->plugins.items[i];
        if (each->transform.apply &&
            (spans_hardware || !(each->transform.flags & MOTLEY_TRANSFORM_ACROSS_HARDWARE)))
            MOTLEY_TRY(apply(each, filter, ours.input_shape_count ? ours.input_shapes : NULL,
                             out_graph, error));
    }
    return MOTLEY_OK;
}
