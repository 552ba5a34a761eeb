/* Prepares a rank's script, and runs it on the slots of each micro-batch. */
#include "script.h"

struct mesh_program {
    mesh *ranks;
    mesh_work work;
    mesh_layout layout;
    rank_script script;
    uint32_t batches, stage;
    uint64_t weight_bytes;
    double flops; /* of a micro-batch at the graph's expected sizes */
    motley_tensor **slots;
    motley_tensor **ports; /* room for those of one run of a segment */
    /* With one stage and one part, the graph runs as it is, into these. */
    motley_plan *plan;
    motley_session *session;
    motley_tensor **outputs;
};

static size_t slot_count(const mesh_program *self) {
    return 2 * (size_t)self->layout.info->value_count;
}

static motley_tensor **slots_of(const mesh_program *self, uint32_t batch) {
    return self->slots + batch * slot_count(self);
}

static motley_status prepare_segments(mesh_program *self, motley_error *error) {
    const motley_graph_info *info = self->layout.info;
    segment_maker maker = {.layout = &self->layout};
    if (!NEW_ARRAY(maker.held, info->value_count))
        return OUT_OF_MEMORY(error);
    motley_status status = MOTLEY_OK;
    for (uint32_t i = 0; status == MOTLEY_OK && i < self->script.step_count; i++)
        if (self->script.steps[i].kind == STEP_RUN)
            status = segment_prepare(&maker, &self->script.segments[self->script.steps[i].subject],
                                     error);
    for (uint32_t i = 0; i < info->value_count; i++)
        motley_tensor_release(maker.held[i].piece);
    free(maker.held);
    self->weight_bytes = maker.weight_bytes;
    return status;
}

static motley_status prepare_whole(mesh_program *self, motley_error *error) {
    const motley_graph_info *info = self->layout.info;
    for (uint32_t i = 0; i < info->value_count; i++)
        if (is_constant(info->values[i]) && info->values[i]->view->data)
            self->weight_bytes += motley_view_bytes(info->values[i]->view);
    if (!NEW_ARRAY(self->outputs, (size_t)self->batches * info->output_count))
        return OUT_OF_MEMORY(error);
    return mesh_prepare(self->ranks, self->work.graph, &self->plan, &self->session, error);
}

motley_status program_open(mesh *ranks, const mesh_work *work, uint32_t batches,
                           mesh_program **out_program, motley_error *error) {
    mesh_program *self = *out_program = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (mesh_program){ranks, *work, .batches = batches, .stage = ranks->places[MESH_PIPELINE]};
    (void)motley_graph_retain(work->graph);
    const mesh_layout *layout = &self->layout;
    MOTLEY_TRY(layout_make(&self->layout, ranks, &self->work, ranks->sizes, false, error));
    FOR_EACH_NEEDED (node, layout)
        if (stage_of(layout, layout->nodes[node->id].phase) == self->stage)
            self->flops +=
                node->expected_flops * part_of_work(layout, node, ranks->places[MESH_TENSOR]);
    if (layout->stages * layout->parts == 1)
        return prepare_whole(self, error);
    if (!NEW_ARRAY(self->slots, batches * slot_count(self)) ||
        !NEW_ARRAY(self->ports, 2 * slot_count(self)))
        return OUT_OF_MEMORY(error);
    for (uint32_t batch = 0; batch < batches; batch++)
        for (uint32_t i = 0; i < layout->info->output_count; i++) {
            const motley_value *output = layout->info->outputs[i];
            if (is_constant(output))
                MOTLEY_TRY(mesh_copy(ranks, &slots_of(self, batch)[slot_of(output, false)],
                                     output->view, error));
        }
    MOTLEY_TRY(script_write(&self->script, layout, self->stage, error));
    return prepare_segments(self, error);
}

void program_close(mesh_program *self) {
    if (!self)
        return;
    for (size_t i = 0; self->slots && i < self->batches * slot_count(self); i++)
        motley_tensor_release(self->slots[i]);
    for (size_t i = 0; self->outputs && i < (size_t)self->batches * self->layout.info->output_count;
         i++)
        motley_tensor_release(self->outputs[i]);
    motley_session_release(self->session);
    script_free(&self->script);
    layout_free(&self->layout);
    motley_graph_release(self->work.graph);
    free(self->outputs);
    free(self->slots);
    free(self->ports);
    free(self);
}

void program_note(const mesh_program *self) {
    self->ranks->weight_bytes += self->weight_bytes;
    if (self->session)
        mesh_note_plan(self->ranks, self->plan);
    for (uint32_t i = 0; i < self->script.segment_count; i++)
        if (self->script.segments[i].session)
            mesh_note_plan(self->ranks, self->script.segments[i].plan);
}

const motley_session *program_session(const mesh_program *self) {
    for (uint32_t i = 0; i < self->script.segment_count; i++)
        if (self->script.segments[i].session)
            return self->script.segments[i].session;
    return self->session;
}

/* Running */

static motley_status run_segment(const mesh_program *self, const segment *piece,
                                 motley_tensor **slots, motley_error *error) {
    motley_tensor **outputs = self->ports + piece->inputs.count;
    for (uint32_t i = 0; i < piece->inputs.count; i++)
        self->ports[i] = slots[piece->inputs.items[i]];
    for (uint32_t i = 0; i < piece->outputs.count; i++)
        outputs[i] = slots[piece->outputs.items[i]];
    const motley_status status = motley_session_run(
        piece->session, self->ports, piece->inputs.count, outputs, piece->outputs.count, error);
    for (uint32_t i = 0; i < piece->outputs.count; i++)
        slots[piece->outputs.items[i]] = outputs[i];
    return status;
}

static motley_status take_step(const mesh_program *self, const script_step *step,
                               motley_tensor **slots, motley_error *error) {
    mesh *ranks = self->ranks;
    if (step->kind == STEP_RUN)
        return run_segment(self, &self->script.segments[step->subject], slots, error);
    const motley_value *value = self->layout.info->values[step->subject];
    const mesh_cut cut = self->layout.cuts[value->id];
    const uint32_t peer =
        mesh_rank_at(ranks, ranks->places[MESH_DATA], step->stage, ranks->places[MESH_TENSOR]);
    motley_tensor **made = &slots[slot_of(value, false)];
    switch (step->kind) {
    case STEP_GATHER:
        return mesh_gather(ranks, *made, cut, value->view->dims[cut.axis],
                           &slots[slot_of(value, true)], error);
    case STEP_SUM:
        return ranks->transport->sum(ranks->link, ranks->groups[MESH_TENSOR],
                                     motley_tensor_view(*made)->data,
                                     (uint64_t)motley_view_count(motley_tensor_view(*made)), error);
    case STEP_SEND:
        return mesh_send(ranks, peer, *made, error);
    default:
        return mesh_receive(ranks, peer, made, error);
    }
}

static motley_status run_script(const mesh_program *self, motley_error *error) {
    const script_step *step = self->script.steps;
    for (uint32_t first = 0, end = 0; first < self->script.step_count; first = end) {
        while (end < self->script.step_count && step[end].phase == step[first].phase)
            end++;
        for (uint32_t batch = 0; batch < self->batches; batch++)
            for (uint32_t i = first; i < end; i++)
                MOTLEY_TRY(take_step(self, &step[i], slots_of(self, batch), error));
    }
    return MOTLEY_OK;
}

motley_status program_run(mesh_program *self, motley_tensor *const *inputs, motley_error *error) {
    const motley_graph_info *info = self->layout.info;
    for (uint32_t batch = 0; batch < self->batches; batch++, inputs += info->input_count) {
        const double expected = info->input_count ? info->inputs[0]->expected_bytes : 0;
        self->ranks->flops +=
            self->flops *
            (expected > 0 ? (double)motley_view_bytes(motley_tensor_view(*inputs)) / expected : 1);
        if (self->session)
            MOTLEY_TRY(motley_session_run(self->session, inputs, info->input_count,
                                          self->outputs + (size_t)batch * info->output_count,
                                          info->output_count, error));
        for (uint32_t i = 0; !self->session && i < info->input_count; i++) {
            motley_tensor **slot = &slots_of(self, batch)[slot_of(info->inputs[i], false)];
            if (inputs[i] && inputs[i] != *slot) {
                motley_tensor_release(*slot);
                *slot = motley_tensor_retain(inputs[i]);
            }
        }
    }
    return run_script(self, error);
}

void program_lend(mesh_program *self, uint32_t output, motley_tensor *tensor) {
    motley_tensor **place = self->session
                                ? &self->outputs[output]
                                : &self->slots[slot_of(self->layout.info->outputs[output], false)];
    motley_tensor_release(*place);
    *place = motley_tensor_retain(tensor);
}

uint32_t program_output_stage(const mesh_program *self, uint32_t output) {
    const node_place *maker = maker_of(&self->layout, self->layout.info->outputs[output]);
    return maker ? stage_of(&self->layout, maker->phase) : 0;
}

const motley_tensor *program_output(const mesh_program *self, uint32_t batch, uint32_t output) {
    const motley_graph_info *info = self->layout.info;
    const motley_value *value = info->outputs[output];
    if (self->session)
        return self->outputs[(size_t)batch * info->output_count + output];
    const bool is_gathered = self->layout.cuts[value->id].axis != MOTLEY_UNCUT &&
                             (output == 0 || !self->work.has_gradients);
    return program_output_stage(self, output) == self->stage
               ? slots_of(self, batch)[slot_of(value, is_gathered)]
               : NULL;
}
