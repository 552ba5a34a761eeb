/* Proves that the rows of a batch are independent. The graph's shapes are inferred once more, for
 * a sample batch, and the front ends say what each node makes of the rows. */
#include "evaluate.h"
#include "view.h"

typedef struct row_value {
    motley_view view;       /* in the sample batch */
    const int64_t *symbols; /* of the elements in `view`, if they are tracked */
    int32_t axis;           /* as in motley_rows */
    uint64_t counts;
} row_value;

typedef struct prover {
    const motley_graph *graph;
    arena scratch;
    inquiry *room;
    row_value *values; /* by id */
    int32_t *input_axes;
    uint64_t *input_counts;
    int64_t last_symbol;
} prover;

#define UNPROVEN(error, ...) MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, __VA_ARGS__)

static motley_status start_at_inputs(const prover *proof, motley_error *error) {
    const motley_graph *graph = proof->graph;
    for (uint32_t i = 0; i < graph->values.count; i++)
        proof->values[i] = (row_value){.view = graph->values.items[i]->view, .axis = MOTLEY_UNCUT};
    if (!graph->inputs.count)
        return UNPROVEN(error, "it has no input");
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        const motley_value *input = graph->inputs.items[i];
        char shape[MOTLEY_SHAPE_TEXT_SIZE];
        if (input->view->rank < 1 || input->view->dims[0] >= 0)
            return UNPROVEN(error, "input \"%s\" has shape %s, with no free first axis",
                            input->name, motley_shape_text(input->view, input->dim_names, shape));
        proof->values[input->id].view.dims[0] = MOTLEY_SAMPLE_ROWS;
        proof->values[input->id].axis = 0;
    }
    return MOTLEY_OK;
}

static motley_status infer_sample(const prover *proof, const graph_node *node,
                                  motley_error *error) {
    for (uint32_t i = 0; i < node->info.input_count; i++) {
        const motley_value *input = node->info.inputs[i];
        const row_value *known = input ? &proof->values[input->id] : NULL;
        proof->room->inputs[i] = known ? &known->view : NULL;
        proof->room->input_symbols[i] = known ? known->symbols : NULL;
        proof->input_axes[i] = known ? known->axis : MOTLEY_UNCUT;
        proof->input_counts[i] = known ? known->counts : 0;
    }
    if (inquiry_ask_as_set(proof->room, node, false, error) != MOTLEY_OK)
        return UNPROVEN(error, "with %d rows, %s", MOTLEY_SAMPLE_ROWS, error_text(error));
    return MOTLEY_OK;
}

static motley_status keep_answers(prover *proof, const graph_node *node, const motley_rows *rows,
                                  motley_error *error) {
    const inquiry *room = proof->room;
    FOR_EACH_OUTPUT (output, node) {
        row_value *kept = &proof->values[output->info.id];
        *kept = (row_value){.view = view_shape(&room->answers[output_index]),
                            .axis = rows->axis,
                            .counts = output_index ? 0 : rows->counts};
        for (int32_t axis = 0; axis < kept->view.rank; axis++)
            if (kept->view.dims[axis] == MOTLEY_UNKNOWN_DIM)
                kept->view.dims[axis] = --proof->last_symbol;
        if (output_index || !room->answers->data)
            continue;
        const size_t count = (size_t)motley_view_count(room->answers);
        kept->view.data = arena_copy(&proof->scratch, room->elements, count, sizeof(int64_t));
        kept->symbols = arena_copy(&proof->scratch, room->symbols, count, sizeof(int64_t));
        if (!kept->view.data || !kept->symbols)
            return OUT_OF_MEMORY(error);
    }
    return MOTLEY_OK;
}

static motley_status follow_node(prover *proof, const graph_node *node, motley_error *error) {
    if (node->unsupported || node->is_blocked)
        return UNPROVEN(error, "%s", node->unsupported ? node->unsupported : "it cannot run");
    if (node->info.flags & MOTLEY_NODE_IMPURE)
        return UNPROVEN(error, "equal inputs may give it other outputs");
    bool reads_rows = false, reads_counts = false;
    FOR_EACH_USE (use, node) {
        reads_rows |= proof->values[use->value->info.id].axis != MOTLEY_UNCUT;
        reads_counts |= proof->values[use->value->info.id].counts != 0;
    }
    const bool is_fixed = !reads_rows && !reads_counts;
    if (node->info.flags & MOTLEY_NODE_LATE)
        return is_fixed ? MOTLEY_OK : UNPROVEN(error, "its shapes are known only once it has run");
    MOTLEY_TRY(infer_sample(proof, node, error));
    motley_rows rows =
        MOTLEY_INIT(motley_rows, .axis = MOTLEY_UNCUT, .input_axes = proof->input_axes,
                    .input_counts = proof->input_counts);
    const plugin *owner = node->frontend;
    if (!is_fixed &&
        !(owner->frontend.follow_rows &&
          owner->frontend.follow_rows(owner->instance, &node->info, &proof->room->asked, &rows)))
        return UNPROVEN(error, "%s",
                        reads_counts ? "its result may depend on the number of rows"
                                     : "it may mix rows, or tell them apart by position");
    return keep_answers(proof, node, &rows, error);
}

static motley_status prove(prover *proof, motley_error *error) {
    const motley_graph *graph = proof->graph;
    MOTLEY_TRY(start_at_inputs(proof, error));
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        const graph_node *node = graph->nodes.items[i];
        const motley_status status =
            node->is_inferred ? follow_node(proof, node, error) : MOTLEY_OK;
        if (status != MOTLEY_OK)
            return error_at_node(error, status, &node->info);
    }
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const row_value *output = &proof->values[graph->outputs.items[i]->id];
        if (output->axis != 0 || output->view.dims[0] != MOTLEY_SAMPLE_ROWS)
            return UNPROVEN(error, "output \"%s\" may not have one row for each row of the inputs",
                            graph->outputs.items[i]->name);
    }
    return MOTLEY_OK;
}

motley_status motley_graph_check_rows(motley_graph *graph, motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_FINISHED, error);
    prover proof = {.graph = graph, .last_symbol = -(int64_t)graph->symbol_limit};
    proof.room = inquiry_create(&proof.scratch, graph);
    const bool has_room = proof.room &&
                          ARENA_NEW(&proof.scratch, proof.values, graph->values.count) &&
                          ARENA_NEW(&proof.scratch, proof.input_axes, graph->widest_inputs) &&
                          ARENA_NEW(&proof.scratch, proof.input_counts, graph->widest_inputs);
    motley_error problem;
    error_clear(&problem);
    const motley_status status = has_room ? prove(&proof, &problem) : OUT_OF_MEMORY(&problem);
    arena_free(&proof.scratch);
    if (status == MOTLEY_OK)
        return status;
    return error_from(error, status, graph->info.name, &problem);
}
