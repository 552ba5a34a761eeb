/* A frame's memory, and how a stage's views get their addresses. */
#include "bulk.h"
#include "session.h"
#include "view.h"

static bool create_control(frame *owner, const plan_step *step) {
    arena *memory = &owner->session->memory;
    control *state = &owner->controls[step->control_index];
    const graph_node *node = step->control;
    uint32_t most_inputs = 0, most_outputs = 0;
    if (!ARENA_NEW(memory, state->frames, node->info.child_count))
        return false;
    state->owner = node->frontend;
    state->child_count = node->info.child_count;
    for (uint32_t i = 0; i < state->child_count; i++) {
        const motley_graph *child = node->children[i];
        most_inputs = child->inputs.count > most_inputs ? child->inputs.count : most_inputs;
        most_outputs = child->outputs.count > most_outputs ? child->outputs.count : most_outputs;
        if (step->children[i] &&
            !frame_create(owner->session, step->children[i], owner, &state->frames[i]))
            return false;
    }
    motley_flow *flow = &state->flow;
    bool created = ARENA_NEW(memory, state->inputs, node->info.input_count) &&
                   ARENA_NEW(memory, state->results, most_outputs) &&
                   ARENA_NEW(memory, flow->arguments, most_inputs) &&
                   ARENA_NEW(memory, flow->outputs, node->info.output_count);
    flow->struct_size = sizeof *flow;
    flow->operation = node->traits.operation;
    flow->inputs = state->inputs;
    flow->results = state->results;
    return created;
}

static bool create_tables(frame *made) {
    arena *memory = &made->session->memory;
    const motley_graph *graph = made->plan->graph;
    const plan_manner manner = made->plan->manner;
    const uint32_t spaces = manner == RUNS_DISPATCHED ? graph->runtime->spaces.count : 1;
    bool created = ARENA_NEW(memory, made->node_sizes, graph->nodes.count) &&
                   ARENA_NEW(memory, made->sizes, graph->values.count) &&
                   ARENA_NEW(memory, made->views, spaces);
    for (uint32_t i = 0; created && i < spaces; i++)
        if (manner == RUNS_IN_ORDER)
            made->views[i] = made->sizes;
        else
            created = ARENA_NEW(memory, made->views[i], graph->values.count);
    return created;
}

bool frame_create(motley_session *session, const motley_plan *plan, frame *parent,
                  frame **out_frame) {
    arena *memory = &session->memory;
    const motley_graph *graph = plan->graph;
    frame *made;
    if (!ARENA_NEW(memory, made, 1) || !(made->room = inquiry_create(memory, graph)) ||
        !ARENA_NEW(memory, made->bindings, graph->stage_count) ||
        !ARENA_NEW(memory, made->controls, plan->control_count) ||
        !ARENA_NEW(memory, made->own, graph->values.count) ||
        !ARENA_NEW(memory, made->results, 2 * (size_t)graph->outputs.count) ||
        !ARENA_NEW(memory, made->current, graph->values.count) ||
        !ARENA_NEW(memory, made->written_to, graph->values.count))
        return false;
    made->session = session;
    made->plan = plan;
    made->parent = parent;
    made->reports = session->reports + session->reports_given;
    session->reports_given += plan->regions.count;
    *out_frame = made;
    for (uint32_t id = 0; id < graph->values.count; id++) {
        made->current[id] = &graph->values.items[id]->view; /* final for the constants */
        made->written_to[id] = MOTLEY_NONE;
    }
    for (const plan_stage *stage = plan->stages; stage < plan->stages + graph->stage_count; stage++)
        for (uint32_t i = 0; i < stage->steps.count; i++)
            if (stage->steps.items[i].control && !create_control(made, &stage->steps.items[i]))
                return false;
    return create_tables(made);
}

void frame_destroy(frame *dying) {
    if (!dying)
        return;
    const motley_graph *graph = dying->plan->graph;
    for (uint32_t i = 0; i < dying->plan->control_count; i++) {
        const control *state = &dying->controls[i];
        for (uint32_t k = 0; k < state->child_count; k++)
            frame_destroy(state->frames[k]);
        if (state->flow.kept && state->owner->frontend.end_flow)
            state->owner->frontend.end_flow(state->owner->instance, state->flow.kept);
    }
    for (uint32_t i = 0; i < graph->stage_count; i++)
        for (binding *sized = dying->bindings[i], *older; sized; sized = older) {
            older = sized->older;
            binding_destroy(sized);
        }
    bulk_free(dying->arena_memory);
    for (uint32_t i = 0; i < graph->values.count; i++)
        motley_tensor_release(dying->own[i]);
    for (uint32_t i = 0; i < 2 * graph->outputs.count; i++)
        motley_tensor_release(dying->results[i]);
}

/* A run */

void frame_begin(frame *next, motley_tensor **outputs, const bool *is_shared) {
    const motley_graph *graph = next->plan->graph;
    for (uint32_t i = 0; i < graph->outputs.count; i++)
        next->written_to[graph->outputs.items[i]->id] = is_shared && is_shared[i] ? MOTLEY_NONE : i;
    next->outputs = outputs;
    next->bound = NULL;
    next->stage = next->step = 0;
    next->session->active = next;
}

static motley_status check_limit(const frame *running, uint64_t bytes, motley_error *error) {
    const uint64_t limit = running->session->memory_limit;
    if (!limit || bytes <= limit)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the run needs %llu bytes, but its limit is %llu",
                       (unsigned long long)bytes, (unsigned long long)limit);
}

/* It grows with some to spare, since a decoder needs a little more at every step. */
static motley_status grow_arena(frame *running, uint64_t bytes, motley_error *error) {
    uint64_t spacious = running->arena_bytes / 4 * 5;
    if (bytes <= running->arena_bytes)
        return MOTLEY_OK;
    MOTLEY_TRY(check_limit(running, bytes, error));
    if (spacious > bytes && check_limit(running, spacious, NULL) == MOTLEY_OK)
        bytes = spacious;
    bulk_free(running->arena_memory);
    running->arena_memory = bulk_allocate(bytes);
    running->arena_bytes = running->arena_memory ? bytes : 0;
    if (!running->arena_memory)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory: the run needs %llu bytes",
                           (unsigned long long)bytes);
    return MOTLEY_OK;
}

static motley_status error_at_output(motley_error *error, motley_status status,
                                     const motley_value *output) {
    return MOTLEY_FAIL(error, status, "output \"%s\": %s", output->name, error_text(error));
}

motley_status frame_hold(frame *running, const motley_value *value, const motley_view *shape,
                         motley_error *error) {
    uint32_t output = running->written_to[value->id];
    motley_tensor **tensor =
        output == MOTLEY_NONE ? &running->own[value->id] : &running->outputs[output];
    motley_status status = running->session->memory_limit
                               ? check_limit(running, motley_view_bytes(shape), error)
                               : MOTLEY_OK;
    if (status == MOTLEY_OK)
        status = tensor_fit(running->session->runtime, tensor, shape, error);
    if (status != MOTLEY_OK)
        return error_at_output(error, status, value);
    *running->views[HOST_SPACE][value->id] = (*tensor)->view;
    return MOTLEY_OK;
}

static bool is_late(const graph_value *value) {
    return value->producer->info.flags & MOTLEY_NODE_LATE;
}

/* Jobs find memory for their inner values themselves. */
static motley_status locate_slot(frame *running, const plan_slot *slot, motley_error *error) {
    const binding *sized = running->bound;
    const motley_value *value = &slot->value->info;
    motley_view *view = running->views[HOST_SPACE][value->id];
    if (slot->storage == SLOT_INNER && !sized->jobs)
        view->data = running->arena_memory + sized->of_slots[slot->index]->offset;
    else if (slot->storage == SLOT_ENTRY)
        view->data = running->current[value->id]->data;
    else if (slot->storage == SLOT_KEPT && is_late(slot->value))
        view->data = NULL;
    else if (slot->storage == SLOT_KEPT)
        return frame_hold(running, value, view, error);
    return MOTLEY_OK;
}

motley_status frame_enter_stage(frame *running, motley_error *error) {
    const plan_stage *stage = &running->plan->stages[running->stage];
    MOTLEY_TRY(binding_select(running, error));
    const binding *sized = running->bound;
    MOTLEY_TRY(grow_arena(running, sized->arena_bytes, error));
    for (uint32_t i = 0; i < stage->slots.count; i++)
        MOTLEY_TRY(locate_slot(running, stage->slots.items[i], error));
    for (uint32_t i = 0; !sized->jobs && i < stage->region_count; i++)
        sized->steps[i].work.scratch = running->arena_memory + sized->steps[i].scratch->offset;
    return MOTLEY_OK;
}

motley_status frame_leave_stage(frame *running, motley_error *error) {
    const plan_stage *stage = &running->plan->stages[running->stage];
    for (uint32_t i = 0; i < stage->exits.count; i++) {
        const graph_value *value = stage->exits.items[i];
        const motley_view *view = running->views[HOST_SPACE][value->info.id];
        if (is_late(value) && !view->data) {
            motley_error_set(error, MOTLEY_FAILED, "its device never made \"%s\"",
                             value->info.name);
            return error_at_node(error, MOTLEY_FAILED, value->info.producer);
        }
        running->current[value->info.id] = view;
    }
    running->bound = NULL;
    running->stage++;
    running->step = 0;
    return MOTLEY_OK;
}

/* Copies the outputs that were not computed in place. Those that are inputs are saved first, since
 * another output may be about to overwrite them. */
motley_status frame_write_outputs(frame *running, motley_error *error) {
    const motley_graph *graph = running->plan->graph;
    for (uint32_t i = 0; !running->parent && i < graph->outputs.count; i++) {
        uint32_t id = graph->outputs.items[i]->id;
        motley_tensor **saved = &running->own[id];
        if (!(graph->outputs.items[i]->flags & MOTLEY_VALUE_INPUT) ||
            (*saved && running->current[id] == &(*saved)->view))
            continue;
        MOTLEY_TRY(tensor_assign(graph->runtime, saved, running->current[id], error));
        running->current[id] = &(*saved)->view;
    }
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const motley_view *result = running->current[graph->outputs.items[i]->id];
        motley_tensor **tensor = &running->outputs[i];
        motley_status status = *tensor && (*tensor)->view.data == result->data
                                   ? tensor_fit(graph->runtime, tensor, result, error)
                                   : tensor_assign(graph->runtime, tensor, result, error);
        if (status != MOTLEY_OK)
            return error_at_output(error, status, graph->outputs.items[i]);
    }
    return MOTLEY_OK;
}
