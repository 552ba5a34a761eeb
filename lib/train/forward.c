/* The model at a fixed number of rows, with its loss. */
#include "internal.h"

enum { NORM_MEAN = 3, NORM_VARIANCE, NORM_INPUTS, DROPOUT_RATIO = 1 };

typedef struct forward {
    const trainer *self;
    graph_copy copy;
    uint32_t *updated; /* by the model's values: a statistic after the batch */
} forward;

static uint32_t add_rows(graph_builder *b, const char *name, const column *values, int64_t rows) {
    motley_view shape = values->wanted;
    shape.dims[0] = rows;
    return build_input(b, name, &shape);
}

/* Only the statistics of a normalisation that is being trained are inputs. */
static bool copy_batch_norm(forward *pass, const motley_node *node) {
    graph_copy *copy = &pass->copy;
    if (!motley_node_is(node, "ai.onnx", "BatchNormalization") ||
        !(node->inputs[NORM_MEAN]->flags & node->inputs[NORM_VARIANCE]->flags & MOTLEY_VALUE_INPUT))
        return false;
    new_node made = {node->op,          NORM_INPUTS,  .attributes = {{"training_mode", .value = 1}},
                     .more_outputs = 2, .like = node, .inherited = "epsilon momentum"};
    for (uint32_t i = 0; i < NORM_INPUTS; i++)
        made.inputs[i] = copy_value(copy, node->inputs[i]);
    const uint32_t first = copy->ids[node->outputs[0]->id] = build_node(&copy->to, &made);
    pass->updated[node->inputs[NORM_MEAN]->id] = first + 1;
    pass->updated[node->inputs[NORM_VARIANCE]->id] = first + 2;
    return true;
}

/* Its numbers follow from the seed, the node, the replica, and how far the training had come. */
static bool copy_dropout(forward *pass, const motley_node *node, int64_t rows) {
    graph_copy *copy = &pass->copy;
    graph_builder *b = &copy->to;
    if (!motley_node_is(node, "ai.onnx", "Dropout") ||
        (motley_node_output(node, 1) && copy->is_needed[node->outputs[1]->id]))
        return false;
    const int64_t parts[] = {pass->self->settings->seed, node->id, pass->self->past.steps,
                             rows + ((int64_t)pass->self->replica << 32)};
    const motley_value *ratio = motley_node_input(node, DROPOUT_RATIO);
    const motley_view yes = MOTLEY_INIT(motley_view, .dtype = MOTLEY_BOOL, .data = &(bool){true});
    copy->ids[node->outputs[0]->id] =
        build_node(b, &(new_node){node->op,
                                  3,
                                  {copy_value(copy, node->inputs[0]),
                                   ratio ? copy_value(copy, ratio)
                                         : NUMBER(motley_node_float(node, "ratio", 0.5)),
                                   build_constant(b, &yes)},
                                  {{"seed", .value = (uint32_t)hash_more(0, parts, sizeof parts)}},
                                  .more_outputs = 1});
    return true;
}

static void copy_model(forward *pass, int64_t rows, purpose aim) {
    const trainer *self = pass->self;
    graph_copy *copy = &pass->copy;
    graph_builder *b = &copy->to;
    const motley_value *const *inputs = copy->info->inputs;
    const motley_value *scores = aim == TO_PREDICT ? copy->info->outputs[0] : self->goal.scores;
    const uint32_t count = self->model.input_count;
    for (uint32_t i = 0; i < count; i++)
        copy->ids[inputs[i]->id] = add_rows(b, inputs[i]->name, &self->training.columns[i], rows);
    const uint32_t labels = aim == TO_PREDICT
                                ? MOTLEY_NONE
                                : add_rows(b, "labels", &self->training.columns[count], rows);
    const uint32_t share = build_input(b, "share", SCALAR_SHAPE);
    for (uint32_t i = count; i < copy->info->input_count; i++)
        pass->updated[inputs[i]->id] = copy->ids[inputs[i]->id] =
            build_input(b, inputs[i]->name, inputs[i]->view);
    copy_need(copy, scores);
    copy_need_ancestors(copy);
    for (uint32_t i = 0; i < copy->info->node_count; i++) {
        const motley_node *node = copy->info->nodes[i];
        if (copy_needs(copy, node) &&
            !(aim == TO_LEARN && (copy_batch_norm(pass, node) || copy_dropout(pass, node, rows))))
            copy_node(copy, node, MOTLEY_NONE);
    }
    const uint32_t result = copy_value(copy, scores);
    build_output(b, aim == TO_PREDICT ? result
                                      : MUL(objective_loss(b, &self->goal, result, labels), share));
    if (aim == TO_JUDGE)
        build_output(b, objective_right(b, &self->goal, result, labels));
    for (uint32_t i = 0; aim == TO_LEARN && i < self->model.weight_count; i++)
        if (self->model.weights[i].is_statistic)
            build_output(b, APPLY("Identity", pass->updated[inputs[count + i]->id]));
}

motley_status forward_graph(const trainer *self, int64_t rows, purpose aim,
                            motley_graph **out_graph) {
    forward pass = {.self = self};
    copy_begin(&pass.copy, self->api, self->request->runtime, self->model.graph,
               self->request->model, self->error);
    if (!(pass.updated = calloc(pass.copy.info->value_count, sizeof *pass.updated)))
        BUILD_TRY(&pass.copy.to, OUT_OF_MEMORY(self->error));
    else if (pass.copy.to.status == MOTLEY_OK)
        copy_model(&pass, rows, aim);
    free(pass.updated);
    return copy_end(&pass.copy, out_graph);
}
