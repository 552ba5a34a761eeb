/* Builds a graph from the caller's descriptions. */
#include "graph.h"

#include "tensor.h"
#include "view.h"

enum { MAX_DEPTH = 64 };

motley_status motley_graph_create(motley_runtime *runtime, const char *name,
                                  motley_graph **out_graph, motley_error *error) {
    REQUIRE(runtime && runtime->pool && out_graph, error);
    *out_graph = NULL;
    arena memory = {0};
    motley_graph *graph;
    if (!ARENA_NEW(&memory, graph, 1) || !(graph->info.name = arena_text(&memory, name))) {
        arena_free(&memory);
        return OUT_OF_MEMORY(error);
    }
    atomic_init(&graph->references, 1);
    graph->memory = memory;
    graph->runtime = runtime;
    graph->info.struct_size = sizeof graph->info;
    *out_graph = graph;
    return MOTLEY_OK;
}

motley_graph *motley_graph_retain(motley_graph *graph) {
    graph->references++;
    return graph;
}

void motley_graph_release(motley_graph *graph) {
    if (!graph || --graph->references)
        return;
    for (uint32_t i = 0; i < graph->values.count; i++)
        motley_tensor_release(graph->values.items[i]->constant);
    for (uint32_t i = 0; i < graph->attribute_tensors.count; i++)
        motley_tensor_release(graph->attribute_tensors.items[i]);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        for (uint32_t k = 0; k < graph->nodes.items[i]->info.child_count; k++)
            motley_graph_release(graph->nodes.items[i]->children[k]);
    arena_free(&graph->memory);
}

const motley_graph_info *motley_graph_describe(const motley_graph *graph) {
    return graph->state == GRAPH_FINISHED ? &graph->info : NULL;
}

/* Values */

/* NULL stays NULL. */
static bool copy_text(arena *memory, const char *text, const char **out_copy) {
    *out_copy = text ? arena_text(memory, text) : NULL;
    return *out_copy || !text;
}

static bool copy_texts(arena *memory, const char *const *texts, uint64_t count,
                       const char *const **out_copy) {
    const char **copy;
    if (!ARENA_NEW(memory, copy, count))
        return false;
    *out_copy = copy;
    for (uint64_t i = 0; i < count; i++)
        if (!copy_text(memory, texts[i], &copy[i]))
            return false;
    return true;
}

static motley_status read_declared_view(arena *memory, const motley_value_desc *desc,
                                        graph_value *value, motley_error *error) {
    REQUIRE(MOTLEY_HAS(desc->view, offset), error);
    motley_status status = view_check(desc->view, true, error);
    if (status != MOTLEY_OK) /* for a node's output it was only a hint */
        return desc->flags ? error_within(error, status, value->info.name) : MOTLEY_OK;
    value->view = view_shape(desc->view);
    if (value->view.rank < 0)
        value->view.rank = MOTLEY_UNKNOWN_RANK;
    if (desc->dim_names && value->view.rank > 0 &&
        !copy_texts(memory, desc->dim_names, (uint64_t)value->view.rank, &value->info.dim_names))
        return OUT_OF_MEMORY(error);
    return MOTLEY_OK;
}

static motley_status check_value(const motley_graph *graph, const motley_value_desc *desc,
                                 motley_error *error) {
    uint32_t role = desc->flags & ~(uint32_t)MOTLEY_VALUE_OVERRIDABLE;
    REQUIRE(!role || role == MOTLEY_VALUE_INPUT || role == MOTLEY_VALUE_CONSTANT ||
                role == MOTLEY_VALUE_CAPTURE,
            error);
    REQUIRE(role != MOTLEY_VALUE_CONSTANT || desc->constant || desc->unsupported, error);
    if (desc->constant)
        REQUIRE(role == MOTLEY_VALUE_CONSTANT && desc->constant->runtime == graph->runtime &&
                    !desc->constant->view.strides,
                error);
    return MOTLEY_OK;
}

motley_status motley_graph_add_value(motley_graph *graph, const motley_value_desc *desc,
                                     uint32_t *out_id, motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_OPEN && desc && MOTLEY_HAS(desc, outer) && out_id,
            error);
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_value_desc, desc, error));
    MOTLEY_TRY(check_value(graph, desc, error));
    arena *memory = &graph->memory;
    graph_value *value;
    if (!ARENA_NEW(memory, value, 1))
        return OUT_OF_MEMORY(error);
    value->info = (motley_value)MOTLEY_INIT(motley_value, .id = graph->values.count,
                                            .name = arena_text(memory, desc->name),
                                            .view = &value->view, .flags = desc->flags);
    value->view = (motley_view)MOTLEY_INIT(motley_view, .rank = MOTLEY_UNKNOWN_RANK);
    value->outer = desc->outer;
    if (!value->info.name || !copy_text(memory, desc->unsupported, &value->unsupported))
        return OUT_OF_MEMORY(error);
    if (desc->view && !desc->unsupported)
        MOTLEY_TRY(read_declared_view(memory, desc, value, error));

    if (!LIST_PUSH(memory, graph->values, value) ||
        ((desc->flags & MOTLEY_VALUE_INPUT) && !LIST_PUSH(memory, graph->inputs, &value->info)) ||
        ((desc->flags & MOTLEY_VALUE_CAPTURE) && !LIST_PUSH(memory, graph->captures, value))) {
        graph->state = GRAPH_CLOSED;
        return OUT_OF_MEMORY(error);
    }
    if (desc->constant) {
        value->constant = motley_tensor_retain(desc->constant);
        value->view = desc->constant->view;
        graph->info.constant_bytes += motley_view_bytes(&value->view);
    }
    *out_id = value->info.id;
    return MOTLEY_OK;
}

motley_status motley_graph_add_output(motley_graph *graph, uint32_t id, motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_OPEN && id < graph->values.count, error);
    motley_value *output = &graph->values.items[id]->info;
    if (!LIST_PUSH(&graph->memory, graph->outputs, output))
        return OUT_OF_MEMORY(error);
    output->flags |= MOTLEY_VALUE_OUTPUT;
    return MOTLEY_OK;
}

/* Nodes */

static motley_status copy_tensor(motley_graph *graph, const motley_view *view,
                                 motley_attribute *copy, motley_error *error) {
    motley_tensor *tensor;
    MOTLEY_TRY(motley_tensor_create(graph->runtime, view, &tensor, error));
    if (!LIST_PUSH(&graph->memory, graph->attribute_tensors, tensor)) {
        motley_tensor_release(tensor);
        return OUT_OF_MEMORY(error);
    }
    copy->count = 1;
    copy->tensor = &tensor->view;
    return MOTLEY_OK;
}

static motley_status copy_attribute(motley_graph *graph, const motley_attribute *given,
                                    motley_attribute *copy, motley_error *error) {
    REQUIRE(given && MOTLEY_HAS(given, tensor), error);
    arena *memory = &graph->memory;
    *copy = (motley_attribute)MOTLEY_INIT(motley_attribute, .kind = given->kind,
                                          .name = arena_text(memory, given->name),
                                          .count = given->count);
    bool copied = copy->name;
    if (given->kind == MOTLEY_ATTRIBUTE_INTS && (given->ints || !given->count))
        copied &= !!(copy->ints = arena_copy(memory, given->ints, given->count, sizeof(int64_t)));
    else if (given->kind == MOTLEY_ATTRIBUTE_FLOATS && (given->floats || !given->count))
        copied &=
            !!(copy->floats = arena_copy(memory, given->floats, given->count, sizeof(double)));
    else if (given->kind == MOTLEY_ATTRIBUTE_TEXTS && (given->texts || !given->count))
        copied &= copy_texts(memory, given->texts, given->count, &copy->texts);
    else if (given->kind == MOTLEY_ATTRIBUTE_TENSOR && given->tensor)
        MOTLEY_TRY(copy_tensor(graph, given->tensor, copy, error));
    else
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "attribute \"%s\" has no value of its kind",
                           text_or_empty(given->name));
    return copied ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

motley_status motley_graph_add_attribute(motley_graph *graph, const motley_attribute *attribute,
                                         motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_OPEN, error);
    motley_attribute *copy;
    if (!ARENA_NEW(&graph->memory, copy, 1))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(copy_attribute(graph, attribute, copy, error));
    if (!LIST_PUSH(&graph->memory, graph->attributes, copy))
        return OUT_OF_MEMORY(error);
    graph->info.attributes = graph->attributes.items;
    graph->info.attribute_count = graph->attributes.count;
    return MOTLEY_OK;
}

static motley_status copy_attributes(motley_graph *graph, const motley_node_desc *desc,
                                     motley_node *node, motley_error *error) {
    motley_attribute *copies;
    const motley_attribute **pointers;
    if (!ARENA_NEW(&graph->memory, copies, desc->attribute_count) ||
        !ARENA_NEW(&graph->memory, pointers, desc->attribute_count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < desc->attribute_count; i++) {
        MOTLEY_TRY(copy_attribute(graph, desc->attributes[i], &copies[i], error));
        pointers[i] = &copies[i];
    }
    node->attributes = pointers;
    node->attribute_count = desc->attribute_count;
    return MOTLEY_OK;
}

static motley_status find_values(motley_graph *graph, const uint32_t *ids, uint32_t count,
                                 const motley_value *const **out_values, motley_error *error) {
    const motley_value **found;
    if (!ARENA_NEW(&graph->memory, found, count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < count; i++) {
        if (ids[i] != MOTLEY_NONE && ids[i] >= graph->values.count)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "the graph has no value %u", ids[i]);
        found[i] = ids[i] == MOTLEY_NONE ? NULL : &graph->values.items[ids[i]]->info;
    }
    *out_values = found;
    return MOTLEY_OK;
}

static motley_status connect_values(motley_graph *graph, const motley_node_desc *desc,
                                    graph_node *node, motley_error *error) {
    MOTLEY_TRY(find_values(graph, desc->inputs, desc->input_count, &node->info.inputs, error));
    MOTLEY_TRY(find_values(graph, desc->outputs, desc->output_count, &node->info.outputs, error));
    node->info.input_count = desc->input_count;
    node->info.output_count = desc->output_count;
    if (desc->input_count > graph->widest_inputs)
        graph->widest_inputs = desc->input_count;
    if (desc->output_count > graph->widest_outputs)
        graph->widest_outputs = desc->output_count;
    FOR_EACH_OUTPUT (output, node) {
        if (output->producer || (output->info.flags & ~(uint32_t)MOTLEY_VALUE_OUTPUT))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "value \"%s\" has two sources",
                               output->info.name);
        output->producer = node;
        output->info.producer = &node->info;
    }
    return MOTLEY_OK;
}

/* A child is closed as it is adopted, so graphs cannot come to contain each other. */
static motley_status adopt_children(motley_graph *graph, const motley_node_desc *desc,
                                    graph_node *node, motley_error *error) {
    const motley_graph_info **infos;
    if (!ARENA_NEW(&graph->memory, infos, desc->child_count) ||
        !ARENA_NEW(&graph->memory, node->children, desc->child_count))
        return OUT_OF_MEMORY(error);
    node->info.children = infos;
    for (uint32_t i = 0; i < desc->child_count; i++) {
        motley_graph *child = desc->children[i];
        REQUIRE(child && child != graph && child->state == GRAPH_OPEN, error);
        REQUIRE(child->runtime == graph->runtime, error);
        if (child->depth == MAX_DEPTH)
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "graphs nest more than %d deep", MAX_DEPTH);
        if (child->depth >= graph->depth)
            graph->depth = child->depth + 1;
        child->state = GRAPH_CLOSED;
        graph->info.constant_bytes += child->info.constant_bytes;
        infos[i] = &child->info;
        node->children[node->info.child_count++] = motley_graph_retain(child);
    }
    return MOTLEY_OK;
}

static motley_status append_node(motley_graph *graph, const motley_node_desc *desc,
                                 motley_error *error) {
    arena *memory = &graph->memory;
    graph_node *node;
    if (!ARENA_NEW(memory, node, 1) || !LIST_PUSH(memory, graph->nodes, node))
        return OUT_OF_MEMORY(error);
    node->info = (motley_node)MOTLEY_INIT(
        motley_node, .id = graph->nodes.count - 1, .name = arena_text(memory, desc->name),
        .domain = arena_text(memory, desc->domain), .op = arena_text(memory, desc->op),
        .version = desc->version);
    if (!node->info.name || !node->info.domain || !node->info.op ||
        !copy_text(memory, desc->unsupported, &node->unsupported) ||
        !copy_text(memory, desc->device, &node->info.device))
        return OUT_OF_MEMORY(error);
    motley_status status = connect_values(graph, desc, node, error);
    if (status == MOTLEY_OK)
        status = copy_attributes(graph, desc, &node->info, error);
    if (status == MOTLEY_OK)
        status = adopt_children(graph, desc, node, error);
    return error_at_node(error, status, &node->info);
}

motley_status motley_graph_add_node(motley_graph *graph, const motley_node_desc *desc,
                                    motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_OPEN && desc && MOTLEY_HAS(desc, device), error);
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_node_desc, desc, error));
    REQUIRE((desc->inputs || !desc->input_count) && (desc->outputs || !desc->output_count), error);
    REQUIRE(desc->attributes || !desc->attribute_count, error);
    REQUIRE(desc->children || !desc->child_count, error);
    motley_status status = append_node(graph, desc, error);
    if (status != MOTLEY_OK)
        graph->state = GRAPH_CLOSED; /* half a node must never run */
    return status;
}
