/* Runs a decoder's graph: whole, or this rank's part of it. */
#include "chorus.h"
#include "decoder.h"
#include "lib/mesh/program.h"

motley_status decoder_prepare(decoder *self, const decoder_source *source, motley_graph *graph,
                              motley_error *error) {
    if (!source->options->chorus) {
        MOTLEY_TRY(motley_plan_create(graph, NULL, &self->plan, error));
        return motley_session_create(self->plan, source->options->session, &self->session, error);
    }
    self->ranks = source->options->chorus->ranks;
    MOTLEY_TRY(program_open(self->ranks, &(mesh_work){.graph = graph}, 1, &self->program, error));
    self->logits_stage = self->shares_outputs ? 0 : program_output_stage(self->program, 0);
    program_note(self->program);
    return MOTLEY_OK;
}

motley_status decoder_run(decoder *self, motley_tensor *const *inputs, uint32_t input_count,
                          motley_tensor **outputs, uint32_t output_count, motley_error *error) {
    if (!self->program)
        return motley_session_run(self->session, inputs, input_count, outputs, output_count, error);
    MOTLEY_TRY(program_run(self->program, inputs, error));
    for (uint32_t i = 0; i < output_count; i++) {
        const motley_tensor *made = program_output(self->program, 0, i);
        if (made)
            MOTLEY_TRY(mesh_copy(self->ranks, &outputs[i], motley_tensor_view(made), error));
        if (self->shares_outputs)
            MOTLEY_TRY(mesh_broadcast(self->ranks, MESH_PIPELINE,
                                      program_output_stage(self->program, i), &outputs[i], error));
    }
    return MOTLEY_OK;
}

void decoder_release(decoder *self) {
    program_close(self->program);
    motley_session_release(self->session);
    motley_plan_release(self->plan);
}
