/* Runs a node with children as its front end steers. */
#include "session.h"
#include "view.h"

void flow_reset(frame *running, const plan_step *step) {
    if (!step->control)
        return;
    control *state = &running->controls[step->control_index];
    const plugin *owner = step->control->frontend;
    if (state->flow.state && owner->frontend.end_flow)
        owner->frontend.end_flow(owner->instance, state->flow.state);
    state->flow.state = NULL;
    state->flow.turn = 0;
}

static const motley_view *view_now(const frame *running, const motley_value *value) {
    return value ? running->views[HOST_SPACE][value->id] : NULL;
}

static motley_status enter_child(frame *running, const graph_node *node, control *state,
                                 motley_error *error) {
    motley_flow *flow = &state->flow;
    if (flow->child >= state->child_count)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "it has no child %u", flow->child);
    const motley_graph *graph = node->children[flow->child];
    frame *child = state->frames[flow->child];
    if (!child)
        return MOTLEY_FAIL(error, graph->info.status, "%s: %s", graph->info.name, graph->problem);
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        MOTLEY_TRY(input_check(graph->inputs.items[i], flow->arguments[i], error));
        child->current[graph->inputs.items[i]->id] = flow->arguments[i];
    }
    for (uint32_t i = 0; i < graph->captures.count; i++) {
        const graph_value *capture = graph->captures.items[i];
        child->current[capture->info.id] = running->views[HOST_SPACE][capture->outer];
    }
    frame_begin(child, child->results + flow->turn++ % 2 * graph->outputs.count, NULL);
    return MOTLEY_OK;
}

static motley_status take_outputs(frame *running, const motley_node *node, const motley_flow *flow,
                                  motley_error *error) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        const motley_value *output = node->outputs[i];
        if (!output)
            continue;
        if (!flow->outputs[i] || flow->outputs[i]->dtype != output->view->dtype)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "its subgraph gave no %s for \"%s\"",
                               motley_dtype_name(output->view->dtype), output->name);
        MOTLEY_TRY(frame_hold(running, output, flow->outputs[i], error));
        view_copy(view_now(running, output), flow->outputs[i]);
    }
    return MOTLEY_OK;
}

static motley_status take_turn(frame *running, const plan_step *step, motley_error *error) {
    const graph_node *node = step->control;
    control *state = &running->controls[step->control_index];
    motley_flow *flow = &state->flow;
    if (flow->turn == 0) {
        for (uint32_t i = 0; i < node->info.input_count; i++)
            state->inputs[i] = view_now(running, node->info.inputs[i]);
        memset(flow->outputs, 0, node->info.output_count * sizeof *flow->outputs);
    } else {
        const frame *child = state->frames[flow->child];
        for (uint32_t i = 0; i < child->plan->graph->outputs.count; i++)
            state->results[i] = &child->outputs[i]->view;
    }
    flow->child = MOTLEY_NONE;
    MOTLEY_TRY(node->frontend->frontend.steer(node->frontend->instance, &node->info, flow, error));
    if (flow->child != MOTLEY_NONE)
        return enter_child(running, node, state, error);
    MOTLEY_TRY(take_outputs(running, &node->info, flow, error));
    flow_reset(running, step);
    running->step++;
    return MOTLEY_OK;
}

motley_status flow_turn(frame *running, const plan_step *step, motley_error *error) {
    return error_at_node(error, take_turn(running, step, error), &step->control->info);
}
