/* One pass over a sorted graph that infers symbolic shapes and folds constants. The two feed each
 * other: a folded value may decide a shape, and a known shape may be folded. */
#include "evaluate.h"
#include "support/spill.h"
#include "tensor.h"
#include "view.h"

/* A few numbers that expand to more than this are cheaper to expand in each run than to keep. */
#define MAX_FOLDED_GROWTH ((uint64_t)16 << 20)

typedef struct finisher {
    motley_graph *graph;
    inquiry *room;
    const motley_view **values; /* by id, for the reference device */
    int64_t *last_symbol;       /* shared with the children, which inherit symbols */
} finisher;

static motley_status finish_graph(motley_graph *graph, const motley_graph *parent,
                                  int64_t *last_symbol, motley_error *error);

static void name_unknown_dims(motley_view *view, int64_t *last_symbol, bool even_symbols) {
    for (int32_t axis = 0; axis < view->rank; axis++)
        if (view->dims[axis] == MOTLEY_UNKNOWN_DIM || (even_symbols && view->dims[axis] < 0))
            view->dims[axis] = --*last_symbol;
}

static void make_constant(graph_value *value, motley_tensor *tensor) {
    value->constant = tensor;
    value->view = tensor->view;
    value->info.flags |= MOTLEY_VALUE_CONSTANT;
}

static void forget_elements(graph_value *value) {
    motley_tensor_release(value->constant);
    value->constant = NULL;
    value->symbols = NULL;
    value->view.data = NULL;
}

static void inherit_captures(motley_graph *graph, const motley_graph *parent) {
    for (uint32_t i = 0; i < graph->captures.count; i++) {
        graph_value *capture = graph->captures.items[i];
        const graph_value *outer = parent->values.items[capture->outer];
        capture->view = view_shape(&outer->view);
        capture->unsupported = outer->unsupported;
        if (outer->constant)
            make_constant(capture, motley_tensor_retain(outer->constant));
    }
}

/* Describing */

static motley_status mark_unsupported(motley_graph *graph, graph_node *node, const char *reason,
                                      motley_error *error) {
    node->unsupported = arena_text(&graph->memory, reason);
    return node->unsupported ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static const plugin *frontend_of(const motley_runtime *runtime, const char *domain) {
    for (uint32_t i = 0; i < runtime->plugins.count; i++) {
        const plugin *loaded = runtime->plugins.items[i];
        if (loaded->frontend.has_domain && loaded->frontend.has_domain(loaded->instance, domain))
            return loaded;
    }
    return NULL;
}

static void apply_traits(graph_node *node) {
    motley_node *info = &node->info;
    info->flags |= node->traits.flags & (MOTLEY_NODE_IMPURE | MOTLEY_NODE_VIEW | MOTLEY_NODE_LATE |
                                         MOTLEY_NODE_TILE | MOTLEY_NODE_IN_PLACE);
    node_use *use = node->uses.items;
    for (uint32_t i = 0; i < info->input_count && i < 64; i++) {
        if (!info->inputs[i])
            continue;
        use->shape_only = node->traits.shape_only_inputs >> i & 1;
        use->shaping = !(info->flags & MOTLEY_NODE_LATE) && (node->traits.shaping_inputs >> i & 1);
        if (node->traits.unfolded_inputs >> i & 1)
            use->value->is_wanted_unfolded = true;
        else
            use->value->is_wanted_folded |= !use->shape_only;
        use++;
    }
}

static motley_status describe_node(motley_graph *graph, graph_node *node, motley_error *error) {
    if (node->info.child_count)
        node->info.flags |= MOTLEY_NODE_CONTROL | MOTLEY_NODE_LATE;
    if (node->unsupported)
        return MOTLEY_OK;
    const plugin *owner = node->frontend = frontend_of(graph->runtime, node->info.domain);
    node->traits.struct_size = sizeof node->traits;
    motley_status status =
        owner ? owner->frontend.describe(owner->instance, &node->info, &node->traits, error)
              : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "no plugin knows the domain \"%s\"",
                            node->info.domain);
    if (status == MOTLEY_OK && node->info.child_count && !owner->frontend.steer)
        status = MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "its front end cannot run subgraphs");
    if (status == MOTLEY_UNSUPPORTED)
        return mark_unsupported(graph, node, error_text(error), error);
    apply_traits(node);
    return status;
}

/* Folding */

static bool can_fold(const finisher *pass, const graph_node *node) {
    uint64_t read = 0, written = 0;
    if (node->info.flags & (MOTLEY_NODE_IMPURE | MOTLEY_NODE_LATE))
        return false;
    FOR_EACH_USE (use, node) {
        if (use->shape_only ? motley_view_count(&use->value->view) < 0 : !use->value->constant)
            return false;
        read += use->shape_only ? 0 : motley_view_bytes(&use->value->view);
    }
    FOR_EACH_OUTPUT (output, node) {
        if (motley_view_count(&output->view) < 0 ||
            (output->is_wanted_unfolded && !output->is_wanted_folded))
            return false;
        written += motley_view_bytes(&output->view);
    }
    return (node->info.flags & MOTLEY_NODE_VIEW) ||
           (written <= 2 * read + MAX_FOLDED_GROWTH && reference_claims(pass->graph, node));
}

static motley_status make_room(const motley_graph *graph, const motley_view *shape,
                               motley_tensor **out_tensor, motley_error *error) {
    static const motley_api api = MOTLEY_INIT(motley_api, .tensor_create = motley_tensor_create,
                                              .tensor_wrap = motley_tensor_wrap);
    return graph->spills ? spill_tensor(&api, graph->runtime, shape, out_tensor, error)
                         : tensor_fit(graph->runtime, out_tensor, shape, error);
}

static motley_status compute_outputs(const finisher *pass, graph_node *node, motley_error *error) {
    bool is_view = node->info.flags & MOTLEY_NODE_VIEW;
    FOR_EACH_OUTPUT (output, node) {
        motley_tensor *tensor = NULL;
        motley_view shape = view_shape(&output->view);
        MOTLEY_TRY(
            is_view ? motley_tensor_alias(node->uses.items->value->constant, &shape, &tensor, error)
                    : make_room(pass->graph, &shape, &tensor, error));
        output->constant = tensor;
        output->view = tensor->view;
    }
    if (!is_view)
        MOTLEY_TRY(reference_run(pass->graph, node, pass->values, error));
    FOR_EACH_OUTPUT (output, node) {
        make_constant(output, output->constant);
    }
    return MOTLEY_OK;
}

/* Lets go of each constant as soon as its last use is folded, so that a chain of casts or
 * transposes of the weights never holds them more than twice. */
static void mark_folded(graph_node *node) {
    node->info.flags |= MOTLEY_NODE_FOLDED;
    FOR_EACH_USE (use, node) {
        if (--use->value->unfolded_uses == 0 && !(use->value->info.flags & MOTLEY_VALUE_OUTPUT))
            forget_elements(use->value);
    }
}

/* Takes the elements that the front end worked out for a node's only output. */
static motley_status keep_tracked(const finisher *pass, graph_node *node, motley_error *error) {
    graph_value *output = value_of(node->info.outputs[0]);
    const inquiry *room = pass->room;
    if (inquiry_has_elements(room)) {
        motley_tensor *tensor = NULL;
        MOTLEY_TRY(tensor_assign(pass->graph->runtime, &tensor, room->answers, error));
        make_constant(output, tensor);
        mark_folded(node);
        return MOTLEY_OK;
    }
    size_t count = (size_t)motley_view_count(room->answers);
    output->view.data = arena_copy(&pass->graph->memory, room->elements, count, sizeof(int64_t));
    output->symbols = arena_copy(&pass->graph->memory, room->symbols, count, sizeof(int64_t));
    return output->view.data && output->symbols ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static motley_status fold_node(const finisher *pass, graph_node *node, motley_error *error) {
    if (node->info.output_count == 1 && pass->room->answers->data)
        return keep_tracked(pass, node, error);
    if (!can_fold(pass, node))
        return MOTLEY_OK;
    MOTLEY_TRY(compute_outputs(pass, node, error));
    mark_folded(node);
    return MOTLEY_OK;
}

/* Inferring */

static void type_arguments(const graph_node *node, uint32_t index) {
    const plugin *owner = node->frontend;
    const motley_graph *child = node->children[index];
    if (node->unsupported || !owner->frontend.type_argument)
        return;
    for (uint32_t i = 0; i < child->inputs.count; i++) {
        graph_value *input = value_of(child->inputs.items[i]);
        motley_view view = input->view;
        owner->frontend.type_argument(owner->instance, &node->info, index, i, &view);
        if (view_check(&view, true, NULL) != MOTLEY_OK)
            continue;
        if (view.rank != input->view.rank)
            input->info.dim_names = NULL;
        input->view = view_shape(&view);
        input->unsupported = NULL;
    }
}

/* A branch may be wrong for the shapes at hand because it is never taken with them. That is an
 * error only if it runs. */
static motley_status finish_children(const finisher *pass, graph_node *node, motley_error *error) {
    for (uint32_t i = 0; i < node->info.child_count; i++) {
        motley_graph *child = node->children[i];
        type_arguments(node, i);
        motley_status status = finish_graph(child, pass->graph, pass->last_symbol, error);
        if (status == MOTLEY_OK)
            continue;
        if (status != MOTLEY_INVALID || !child->info.values)
            return error_within(error, status, child->info.name);
        child->info.status = status;
        child->problem = arena_text(&child->memory, error_text(error));
        if (!child->problem)
            return OUT_OF_MEMORY(error);
    }
    return MOTLEY_OK;
}

static motley_status check_types(motley_graph *graph, graph_node *node, motley_error *error) {
    FOR_EACH_USE (use, node) {
        const graph_value *value = use->value;
        node->is_blocked |= value->view.dtype == MOTLEY_DTYPE_UNKNOWN;
        if (node->unsupported || value->producer || value->view.dtype != MOTLEY_DTYPE_UNKNOWN ||
            (value->info.flags & MOTLEY_VALUE_CAPTURE))
            continue;
        node->unsupported = arena_print(&graph->memory, "\"%s\" is %s", value->info.name,
                                        value->unsupported ? value->unsupported : "of no type");
        if (!node->unsupported)
            return OUT_OF_MEMORY(error);
    }
    for (uint32_t i = 0; i < node->info.child_count; i++) {
        const motley_graph *child = node->children[i];
        for (uint32_t k = 0; !child->problem && k < child->outputs.count; k++)
            node->is_blocked |= child->outputs.items[k]->view->dtype == MOTLEY_DTYPE_UNKNOWN;
    }
    return MOTLEY_OK;
}

static motley_status infer_node(const finisher *pass, graph_node *node, motley_error *error) {
    MOTLEY_TRY(finish_children(pass, node, error));
    MOTLEY_TRY(check_types(pass->graph, node, error));
    if (node->unsupported || node->is_blocked)
        return MOTLEY_OK; /* the outputs keep what the model declares of them */
    motley_status status = inquiry_ask(pass->room, node, NULL, error);
    if (status == MOTLEY_UNSUPPORTED)
        return mark_unsupported(pass->graph, node, error_text(error), error);
    if (status != MOTLEY_OK)
        return status;
    FOR_EACH_OUTPUT (output, node) {
        const motley_view *answer = &pass->room->answers[output_index];
        if (answer->rank != output->view.rank)
            output->info.dim_names = NULL;
        output->view = view_shape(answer);
        output->unsupported = NULL;
        name_unknown_dims(&output->view, pass->last_symbol, false);
    }
    status = fold_node(pass, node, error);
    if (status == MOTLEY_UNSUPPORTED)
        return mark_unsupported(pass->graph, node, error_text(error), error);
    return status;
}

static motley_status infer_nodes(const finisher *pass, motley_error *error) {
    motley_graph *graph = pass->graph;
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        motley_status status = describe_node(graph, graph->nodes.items[i], error);
        if (status != MOTLEY_OK)
            return error_at_node(error, status, &graph->nodes.items[i]->info);
    }
    graph_mark_unused(graph);
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        graph_node *node = graph->nodes.items[i];
        motley_status status = node->is_inferred ? infer_node(pass, node, error) : MOTLEY_OK;
        if (status != MOTLEY_OK)
            return error_at_node(error, status, &node->info);
    }
    return graph_settle_timing(graph, error);
}

/* Leaves elements only where a plugin or a run can need them. */
static void publish_facts(const finisher *pass) {
    motley_graph *graph = pass->graph;
    for (uint32_t i = 0; i < graph->values.count; i++) {
        graph_value *value = graph->values.items[i];
        if (!value->constant || !(value->elements_needed || value->needed_at_bind))
            forget_elements(value);
        value->info.expected_bytes = expected_bytes(&value->view);
    }
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        graph_node *node = graph->nodes.items[i];
        if (node_is_placed(node) && !node->unsupported && !node->is_blocked)
            inquiry_estimate(pass->room, node);
    }
}

static void publish_lists(motley_graph *graph) {
    motley_graph_info *info = &graph->info;
    info->input_count = graph->inputs.count;
    info->inputs = graph->inputs.items;
    info->output_count = graph->outputs.count;
    info->outputs = graph->outputs.items;
    info->value_count = graph->values.count;
    info->values = (const motley_value *const *)graph->values.items;
    info->node_count = graph->nodes.count;
    info->nodes = (const motley_node *const *)graph->nodes.items;
}

static motley_status finish_graph(motley_graph *graph, const motley_graph *parent,
                                  int64_t *last_symbol, motley_error *error) {
    MOTLEY_TRY(graph_sort(graph, error));
    publish_lists(graph);
    for (uint32_t i = 0; i < graph->values.count; i++)
        name_unknown_dims(&graph->values.items[i]->view, last_symbol, true);
    if (parent)
        inherit_captures(graph, parent);

    arena scratch = {0};
    finisher pass = {graph, inquiry_create(&scratch, graph), NULL, last_symbol};
    bool has_room = pass.room && ARENA_NEW(&scratch, pass.values, graph->values.count);
    for (uint32_t i = 0; has_room && i < graph->values.count; i++)
        pass.values[i] = &graph->values.items[i]->view;
    motley_status status = has_room ? infer_nodes(&pass, error) : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK)
        publish_facts(&pass);
    graph->symbol_limit = (uint64_t)(1 - *last_symbol);
    arena_free(&scratch);
    return status;
}

motley_status motley_graph_finish(motley_graph *graph, motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_OPEN && graph->captures.count == 0, error);
    graph->state = GRAPH_CLOSED;
    int64_t last_symbol = MOTLEY_UNKNOWN_DIM;
    motley_error problem;
    motley_status status = finish_graph(graph, NULL, &last_symbol, error_clear(&problem));
    if (status != MOTLEY_OK)
        return error_from(error, status, graph->info.name, &problem);
    graph->state = GRAPH_FINISHED;
    return MOTLEY_OK;
}
