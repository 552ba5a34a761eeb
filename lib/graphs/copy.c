#include "copy.h"

#include "support/errors.h"

#include <stdlib.h>

void copy_begin(graph_copy *copy, const motley_api *api, motley_runtime *runtime,
                motley_graph *source, const char *name, motley_error *error) {
    const motley_graph_info *info = api->graph_describe(source);
    *copy = (graph_copy){.to = {.api = api, .runtime = runtime, .error = error},
                         .source = source,
                         .info = info,
                         .ids = calloc(info->value_count, sizeof *copy->ids),
                         .is_needed = calloc(info->value_count, sizeof *copy->is_needed),
                         .unread = "but is not given it"};
    copy->to.status = copy->ids && copy->is_needed
                          ? api->graph_create(runtime, name, &copy->to.graph, error)
                          : OUT_OF_MEMORY(error);
    for (uint32_t i = 0; copy->ids && i < info->value_count; i++)
        copy->ids[i] = MOTLEY_NONE;
}

motley_status copy_end(graph_copy *copy, motley_graph **out_graph) {
    free(copy->ids);
    free(copy->is_needed);
    *out_graph = copy->to.graph;
    return BUILD_TRY(&copy->to, copy->to.api->graph_finish(copy->to.graph, copy->to.error));
}

void copy_need(graph_copy *copy, const motley_value *value) {
    if (copy->to.status == MOTLEY_OK && value && !(value->flags & MOTLEY_VALUE_CONSTANT))
        copy->is_needed[value->id] = true;
}

bool copy_needs(const graph_copy *copy, const motley_node *node) {
    for (uint32_t i = 0; copy->to.status == MOTLEY_OK && i < node->output_count; i++)
        if (node->outputs[i] && copy->is_needed[node->outputs[i]->id])
            return true;
    return false;
}

void copy_need_inputs(graph_copy *copy, const motley_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        copy_need(copy, node->inputs[i]);
}

void copy_need_ancestors(graph_copy *copy) {
    for (uint32_t i = copy->info->node_count; i-- > 0;)
        if (copy_needs(copy, copy->info->nodes[i]))
            copy_need_inputs(copy, copy->info->nodes[i]);
}

static uint32_t borrow_constant(graph_copy *copy, const motley_value *value) {
    graph_builder *b = &copy->to;
    motley_tensor *tensor = NULL;
    if (!value->view->data) /* only its shape is read */
        BUILD_TRY(b, b->api->tensor_create(b->runtime, value->view, &tensor, b->error));
    else if (BUILD_TRY(b, b->api->tensor_wrap(b->runtime, value->view,
                                              (motley_release)b->api->graph_release, copy->source,
                                              &tensor, b->error)) == MOTLEY_OK)
        (void)b->api->graph_retain(copy->source);
    return build_value(b, (motley_value_desc){.flags = MOTLEY_VALUE_CONSTANT,
                                              .name = value->name,
                                              .constant = tensor});
}

uint32_t copy_value(graph_copy *copy, const motley_value *value) {
    if (!value || copy->to.status != MOTLEY_OK)
        return MOTLEY_NONE;
    uint32_t *id = &copy->ids[value->id];
    if (*id == MOTLEY_NONE && value->flags & MOTLEY_VALUE_INPUT)
        copy->to.status = MOTLEY_FAIL(copy->to.error, MOTLEY_UNSUPPORTED, "it reads \"%.200s\" %s",
                                      value->name, copy->unread);
    else if (*id == MOTLEY_NONE)
        *id = value->flags & MOTLEY_VALUE_CONSTANT
                  ? borrow_constant(copy, value)
                  : build_value(&copy->to, (motley_value_desc){.name = value->name});
    return *id;
}

void copy_node_with(graph_copy *copy, const motley_node *node, const uint32_t *inputs,
                    const motley_attribute *restated) {
    uint32_t *outputs = calloc((size_t)node->output_count + 1, sizeof *outputs);
    const motley_attribute **attributes =
        calloc((size_t)node->attribute_count + 1, sizeof *attributes);
    if (!outputs || !attributes)
        BUILD_TRY(&copy->to, OUT_OF_MEMORY(copy->to.error));
    if (node->child_count)
        BUILD_FAIL(&copy->to, MOTLEY_UNSUPPORTED, "it has subgraphs, in the node %.100s \"%.100s\"",
                   node->op, node->name);
    for (uint32_t i = 0; outputs && i < node->output_count; i++) {
        const motley_value *output = node->outputs[i];
        outputs[i] = output && output->flags & MOTLEY_VALUE_CONSTANT
                         ? build_value(&copy->to, (motley_value_desc){.name = output->name})
                         : copy_value(copy, output);
    }
    for (uint32_t i = 0; attributes && i < node->attribute_count; i++)
        attributes[i] = restated && strcmp(restated->name, node->attributes[i]->name) == 0
                            ? restated
                            : node->attributes[i];
    const motley_node_desc desc =
        MOTLEY_INIT(motley_node_desc, .version = node->version, .name = node->name,
                    .domain = node->domain, .op = node->op, .input_count = node->input_count,
                    .output_count = node->output_count, .inputs = inputs, .outputs = outputs,
                    .attribute_count = node->attribute_count, .attributes = attributes);
    BUILD_TRY(&copy->to, copy->to.api->graph_add_node(copy->to.graph, &desc, copy->to.error));
    free(outputs);
    free(attributes);
}

void copy_node(graph_copy *copy, const motley_node *node, uint32_t first) {
    uint32_t *inputs = calloc((size_t)node->input_count + 1, sizeof *inputs);
    if (!inputs)
        BUILD_TRY(&copy->to, OUT_OF_MEMORY(copy->to.error));
    for (uint32_t i = 0; inputs && i < node->input_count; i++)
        inputs[i] = i == 0 && first != MOTLEY_NONE ? first : copy_value(copy, node->inputs[i]);
    copy_node_with(copy, node, inputs, NULL);
    free(inputs);
}

void copy_all(graph_copy *copy) {
    for (uint32_t i = 0; i < copy->info->output_count; i++)
        copy_need(copy, copy->info->outputs[i]);
    copy_need_ancestors(copy);
    for (uint32_t i = 0; i < copy->info->node_count; i++)
        if (copy_needs(copy, copy->info->nodes[i]))
            copy_node(copy, copy->info->nodes[i], MOTLEY_NONE);
}

const motley_frontend *frontend_of(const motley_api *api, motley_runtime *runtime,
                                   const motley_node *node, void **out_instance) {
    const motley_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = api->runtime_plugin(runtime, i)); i++) {
        const motley_frontend *frontend =
            api->runtime_interface(runtime, plugin->name, MOTLEY_FRONTEND_INTERFACE, out_instance);
        if (frontend && frontend->has_domain(*out_instance, node->domain))
            return frontend;
    }
    return NULL;
}
