/* A transform that turns a graph of one Sub into a Neg and an Add. */
#include <motley/transform.h>

enum { A, B, MINUS_B, Y };

static int is_one_difference(const motley_graph_info *info) {
    return info->node_count == 1 && info->input_count == 2 && info->output_count == 1 &&
           motley_node_is(info->nodes[0], "ai.onnx", "Sub") &&
           info->nodes[0]->inputs[0] == info->inputs[0] &&
           info->nodes[0]->inputs[1] == info->inputs[1] &&
           info->inputs[0]->view->dtype == MOTLEY_FLOAT32;
}

static motley_status rewrite(const motley_api *api, const motley_graph_info *old,
                             motley_graph *graph, motley_error *error) {
    const motley_value *kept[] = {
        [A] = old->inputs[0], [B] = old->inputs[1], [Y] = old->outputs[0]};
    for (uint32_t i = A; i <= Y; i++) {
        motley_value_desc value =
            MOTLEY_INIT(motley_value_desc, .name = kept[i] ? kept[i]->name : "negated");
        if (i <= B) {
            value.flags = MOTLEY_VALUE_INPUT;
            value.view = kept[i]->view;
            value.dim_names = kept[i]->dim_names;
        }
        MOTLEY_TRY(api->graph_add_value(graph, &value, &(uint32_t){0}, error));
    }
    motley_node_desc node =
        MOTLEY_INIT(motley_node_desc, .domain = "ai.onnx", .version = old->nodes[0]->version,
                    .op = "Neg", .input_count = 1, .inputs = (const uint32_t[]){B},
                    .output_count = 1, .outputs = (const uint32_t[]){MINUS_B});
    MOTLEY_TRY(api->graph_add_node(graph, &node, error));
    node.op = "Add";
    node.input_count = 2;
    node.inputs = (const uint32_t[]){A, MINUS_B};
    node.outputs = (const uint32_t[]){Y};
    MOTLEY_TRY(api->graph_add_node(graph, &node, error));
    MOTLEY_TRY(api->graph_add_output(graph, Y, error));
    return api->graph_finish(graph, error);
}

static motley_status apply(void *instance, const motley_transform_request *request,
                           motley_graph **out_graph, motley_error *error) {
    const motley_host *host = instance;
    const motley_graph_info *old = host->api->graph_describe(request->graph);
    if (!is_one_difference(old))
        return MOTLEY_OK;
    motley_graph *graph = NULL;
    MOTLEY_TRY(host->api->graph_create(host->runtime, old->name, &graph, error));
    const motley_status status = rewrite(host->api, old, graph, error);
    if (status == MOTLEY_OK)
        *out_graph = graph;
    else
        host->api->graph_release(graph);
    return status;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_transform transform = MOTLEY_INIT(motley_transform, .apply = apply);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_TRANSFORM_INTERFACE, .table = &transform);
    static const motley_plugin plugin = MOTLEY_INIT(motley_plugin, .name = "negate", .version = "1",
                                                    .interface_count = 1, .interfaces = &interface);
    return &plugin;
}
