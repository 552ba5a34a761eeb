/* Goes back through a graph, and asks each node's front end for its gradients. */
#include "internal.h"

#include <motley/frontend.h>

enum { MOST_NAMED = 6 };

typedef struct pass {
    graph_copy *copy;
    const bool *is_active;
    uint32_t *gradients;
    uint32_t refusals;
    char refused[800];
} pass;

static bool is_real(const motley_value *value) {
    const uint32_t code = motley_dtype_code(value->view->dtype);
    return !value->view->dtype || (code >= MOTLEY_CODE_FLOAT && code != MOTLEY_CODE_BOOL);
}

/* A value is active if it varies smoothly with a weight. */
static void mark_active(const motley_graph_info *info, bool *is_active) {
    for (uint32_t i = 0; i < info->node_count; i++) {
        const motley_node *node = info->nodes[i];
        bool varies = false;
        for (uint32_t k = 0; k < node->input_count; k++)
            varies |= node->inputs[k] && is_active[node->inputs[k]->id];
        for (uint32_t k = 0; varies && k < node->output_count; k++)
            if (node->outputs[k] && !(node->outputs[k]->flags & MOTLEY_VALUE_CONSTANT))
                is_active[node->outputs[k]->id] = is_real(node->outputs[k]);
    }
}

static motley_status ask_front_end(const graph_builder *b, const motley_node *node,
                                   const motley_gradient *question, motley_error *error) {
    void *instance = NULL;
    const motley_frontend *frontend = frontend_of(b->api, b->runtime, node, &instance);
    if (frontend && MOTLEY_HAS(frontend, gradient) && frontend->gradient)
        return frontend->gradient(instance, node, question, error);
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "no plugin knows those of its domain");
}

static void note_refusal(pass *back, const motley_node *node, const char *reason) {
    const motley_value *output = motley_node_output(node, 0);
    const size_t used = strlen(back->refused);
    if (back->refusals++ < MOST_NAMED)
        (void)snprintf(back->refused + used, sizeof back->refused - used,
                       "%s%.40s \"%.80s\" (%.150s)", used ? ", " : "", node->op,
                       *node->name || !output ? node->name : output->name, reason);
}

static void go_back(pass *back, const motley_node *node, uint32_t *ids, uint8_t *is_wanted) {
    graph_builder *b = &back->copy->to;
    uint32_t *outputs = ids + node->input_count, *pulls = outputs + node->output_count;
    uint32_t *results = pulls + node->output_count;
    bool is_pulled = false;
    for (uint32_t i = 0; i < node->output_count; i++) {
        pulls[i] = node->outputs[i] ? back->gradients[node->outputs[i]->id] : MOTLEY_NONE;
        is_pulled |= pulls[i] != MOTLEY_NONE;
    }
    if (!is_pulled)
        return;
    for (uint32_t i = 0; i < node->output_count; i++)
        outputs[i] = copy_value(back->copy, node->outputs[i]);
    for (uint32_t i = 0; i < node->input_count; i++) {
        ids[i] = copy_value(back->copy, node->inputs[i]);
        is_wanted[i] = node->inputs[i] && back->is_active[node->inputs[i]->id];
        results[i] = MOTLEY_NONE;
    }
    const motley_gradient question =
        MOTLEY_INIT(motley_gradient, .graph = b->graph, .inputs = ids, .outputs = outputs,
                    .output_gradients = pulls, .is_wanted = is_wanted, .input_gradients = results);
    motley_error problem = MOTLEY_ERROR_INIT;
    const motley_status status = ask_front_end(b, node, &question, &problem);
    if (status == MOTLEY_UNSUPPORTED) {
        /* Each input stands in for its own gradient, so that earlier nodes are named too. */
        note_refusal(back, node, problem.message);
        memcpy(results, ids, node->input_count * sizeof *ids);
    } else if (status != MOTLEY_OK) {
        BUILD_FAIL(b, status, "the gradient of %s \"%.100s\": %s", node->op, node->name,
                   problem.message);
    }
    for (uint32_t i = 0; i < node->input_count; i++)
        if (is_wanted[i] && results[i] != MOTLEY_NONE) {
            uint32_t *sum = &back->gradients[node->inputs[i]->id];
            *sum = *sum == MOTLEY_NONE ? results[i] : ADD(*sum, results[i]);
        }
}

void backward_add(graph_copy *copy, bool *is_active, uint32_t *gradients) {
    const motley_graph_info *info = copy->info;
    graph_builder *b = &copy->to;
    pass back = {copy, is_active, gradients, 0, ""};
    mark_active(info, is_active);
    for (uint32_t i = 0; i < info->value_count; i++)
        gradients[i] = MOTLEY_NONE;
    if (is_active[info->outputs[0]->id])
        gradients[info->outputs[0]->id] = NUMBER(1);
    for (uint32_t i = info->node_count; b->status == MOTLEY_OK && i-- > 0;) {
        const motley_node *node = info->nodes[i];
        uint32_t *ids = calloc((size_t)node->input_count + node->output_count, 2 * sizeof *ids);
        uint8_t *is_wanted = calloc((size_t)node->input_count + 1, sizeof *is_wanted);
        if (ids && is_wanted)
            go_back(&back, node, ids, is_wanted);
        else
            BUILD_TRY(b, OUT_OF_MEMORY(b->error));
        free(ids);
        free(is_wanted);
    }
    if (back.refusals)
        BUILD_FAIL(b, MOTLEY_UNSUPPORTED,
                   "%s: %u node%s no gradient: %s%s; the weights before %s may be frozen",
                   info->name, back.refusals, back.refusals > 1 ? "s have" : " has", back.refused,
                   back.refusals > MOST_NAMED ? " and more" : "",
                   back.refusals > 1 ? "them" : "it");
}
