#include "batch.h"

#include "internal.h"
#include "lib/graphs/copy.h"
#include "program.h"
#include "support/hash.h"

struct mesh_batch {
    mesh *ranks;
    uint32_t input_count, output_count;
    bool has_rows;
    int64_t rows; /* 1 unless it has */
    int64_t first_row, own_rows;
    uint32_t batches;
    mesh_program *program; /* NULL on a rank that has nothing to do */
    motley_tensor **pieces;
    motley_tensor *received;
};

static motley_view rows_of(const mesh_batch *self, const motley_tensor *input, int64_t count) {
    motley_view shape = *motley_tensor_view(input);
    shape.data = NULL;
    if (self->has_rows)
        shape.dims[0] = count;
    return shape;
}

static bool has_subgraphs(const motley_graph_info *info) {
    for (uint32_t i = 0; i < info->node_count; i++)
        if (info->nodes[i]->child_count)
            return true;
    return false;
}

/* With numbers for all sizes, more axes can be cut, and the work is known. */
static motley_status fix_shapes(const mesh_batch *self, motley_graph *graph,
                                motley_tensor *const *inputs, int64_t rows,
                                motley_graph **out_graph, motley_error *error) {
    static const motley_api api = LINKED_API;
    const motley_graph_info *info = motley_graph_describe(graph);
    if (has_subgraphs(info)) {
        *out_graph = motley_graph_retain(graph);
        return MOTLEY_OK;
    }
    graph_copy copy;
    copy_begin(&copy, &api, self->ranks->runtime, graph, info->name, error);
    for (uint32_t i = 0; copy.to.status == MOTLEY_OK && i < info->input_count; i++) {
        motley_view shape = rows_of(self, inputs[i], rows);
        shape.strides = NULL;
        copy.ids[info->inputs[i]->id] = build_input(&copy.to, info->inputs[i]->name, &shape);
    }
    copy_all(&copy);
    for (uint32_t i = 0; i < info->output_count; i++)
        build_output(&copy.to, copy_value(&copy, info->outputs[i]));
    return copy_end(&copy, out_graph);
}

static void count_rows(mesh_batch *self, motley_graph *graph, motley_tensor *const *inputs,
                       motley_error *why_not) {
    self->rows = 1;
    if (!self->input_count)
        motley_error_set(why_not, MOTLEY_UNSUPPORTED, "it has no input");
    if (!self->input_count || motley_graph_check_rows(graph, why_not) != MOTLEY_OK)
        return;
    const int64_t rows = motley_tensor_view(inputs[0])->dims[0];
    for (uint32_t i = 0; i < self->input_count; i++)
        if (!rows || motley_tensor_view(inputs[i])->dims[0] != rows) {
            motley_error_set(why_not, MOTLEY_INVALID, "the inputs have no rows, or not as many");
            return;
        }
    self->has_rows = true;
    self->rows = rows;
}

static motley_status check_ranks(const mesh_batch *self, const motley_graph *graph,
                                 motley_tensor *const *inputs, motley_error *error) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < self->input_count; i++) {
        const motley_view *view = motley_tensor_view(inputs[i]);
        hash = hash_more(hash, view->dims, (uint64_t)view->rank * sizeof *view->dims);
        hash = hash_more(hash, view->strides ? NULL : view->data, motley_view_bytes(view));
    }
    MOTLEY_TRY(mesh_agree(self->ranks, mesh_graph_hash(graph), "their models", error));
    return mesh_agree(self->ranks, hash, "their inputs", error);
}

static motley_status choose(const mesh_batch *self, motley_graph *graph,
                            motley_tensor *const *inputs, motley_error *error) {
    mesh_work work = {0};
    motley_status status = fix_shapes(self, graph, inputs, self->rows, &work.graph, error);
    if (status == MOTLEY_OK)
        status = mesh_choose(self->ranks, &work, &(mesh_demand){self->rows, 1, 1, false}, error);
    motley_graph_release(work.graph);
    return status;
}

static motley_status take_share(mesh_batch *self, motley_graph *graph, motley_tensor *const *inputs,
                                motley_error *error) {
    mesh *ranks = self->ranks;
    const uint32_t replicas = ranks->sizes[MESH_DATA], replica = ranks->places[MESH_DATA];
    self->first_row = mesh_share_start(self->rows, replicas, replica);
    self->own_rows = mesh_share_length(self->rows, replicas, replica);
    if (ranks->is_idle || !self->own_rows)
        return MOTLEY_OK;
    self->batches = mesh_batch_count(ranks->sizes[MESH_PIPELINE], self->own_rows);
    if (!NEW_ARRAY(self->pieces, (size_t)self->batches * self->input_count))
        return OUT_OF_MEMORY(error);
    mesh_work work = {0};
    motley_status status =
        fix_shapes(self, graph, inputs, self->own_rows / self->batches, &work.graph, error);
    if (status == MOTLEY_OK)
        status = program_open(ranks, &work, self->batches, &self->program, error);
    if (status == MOTLEY_OK)
        program_note(self->program);
    motley_graph_release(work.graph);
    ranks->micro_batches = self->batches;
    return status;
}

motley_status batch_open(mesh *ranks, motley_graph *graph, motley_tensor *const *inputs,
                         mesh_batch **out_batch, motley_error *error) {
    const motley_graph_info *info = motley_graph_describe(graph);
    mesh_batch *self = *out_batch = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (mesh_batch){ranks, info->input_count, .output_count = info->output_count};
    motley_error why_not = MOTLEY_ERROR_INIT;
    MOTLEY_TRY(motley_graph_check(graph, NULL, NULL, NULL, error));
    MOTLEY_TRY(check_ranks(self, graph, inputs, error));
    count_rows(self, graph, inputs, &why_not);
    if (ranks->is_open)
        MOTLEY_TRY(choose(self, graph, inputs, error));
    if (ranks->sizes[MESH_DATA] > 1 && !self->has_rows)
        return MOTLEY_FAIL(error, why_not.status, "a data mesh needs rows that can run apart: %s",
                           why_not.message);
    if (ranks->sizes[MESH_DATA] > self->rows)
        mesh_tell(ranks, "note: %u replicas have only %" PRId64 " row%s to share, so some are idle",
                  ranks->sizes[MESH_DATA], self->rows, self->rows > 1 ? "s" : "");
    if (ranks->sizes[MESH_PIPELINE] > 1 && !self->has_rows)
        mesh_tell(ranks, "note: the stages take turns, as there can be no micro-batches: %.400s",
                  why_not.message);
    return take_share(self, graph, inputs, error);
}

void batch_close(mesh_batch *self) {
    if (!self)
        return;
    program_close(self->program);
    for (size_t i = 0; self->pieces && i < (size_t)self->batches * self->input_count; i++)
        motley_tensor_release(self->pieces[i]);
    motley_tensor_release(self->received);
    free(self->pieces);
    free(self);
}

/* Running */

static motley_status cut_inputs(mesh_batch *self, motley_tensor *const *inputs,
                                motley_error *error) {
    const int64_t count = self->own_rows / self->batches;
    motley_tensor **piece = self->pieces;
    for (uint32_t batch = 0; batch < self->batches; batch++)
        for (uint32_t i = 0; i < self->input_count; i++, piece++) {
            motley_view shape = rows_of(self, inputs[i], count);
            const motley_view row = rows_of(self, inputs[i], 1);
            const uint64_t stride = row.strides
                                        ? (uint64_t)*row.strides * motley_dtype_bits(row.dtype) / 8
                                        : motley_view_bytes(&row);
            shape.offset = (uint64_t)(self->first_row + batch * count) * stride;
            motley_tensor_release(*piece);
            *piece = NULL;
            MOTLEY_TRY(motley_tensor_alias(inputs[i], &shape, piece, error));
        }
    return MOTLEY_OK;
}

/* `whole` has `rows`, and the part goes to those from `first` on. */
static motley_status put_rows(const mesh_batch *self, motley_tensor **whole, int64_t rows,
                              int64_t first, const motley_tensor *part, motley_error *error) {
    const motley_view *view = motley_tensor_view(part), shape = rows_of(self, part, rows),
                      before = rows_of(self, part, first);
    MOTLEY_TRY(mesh_fit(self->ranks, whole, &shape, error));
    memcpy((char *)motley_tensor_view(*whole)->data + (first ? motley_view_bytes(&before) : 0),
           view->data, motley_view_bytes(view));
    return MOTLEY_OK;
}

/* It goes by way of the replica's first rank, since replicas need not have the same stages. */
static motley_status deliver(mesh_batch *self, uint32_t index, motley_tensor **output,
                             motley_error *error) {
    const mesh *ranks = self->ranks;
    const uint32_t replica = ranks->places[MESH_DATA], first = mesh_rank_at(ranks, replica, 0, 0);
    const uint32_t holder =
        mesh_rank_at(ranks, replica, program_output_stage(self->program, index), 0);
    const int64_t rows = ranks->rank ? self->own_rows : self->rows;
    for (uint32_t batch = 0; batch < self->batches; batch++) {
        const motley_tensor *part = program_output(self->program, batch, index);
        if (holder != first && ranks->rank == holder)
            MOTLEY_TRY(mesh_send(ranks, first, part, error));
        if (holder != first && ranks->rank == first)
            MOTLEY_TRY(mesh_receive(ranks, holder, &self->received, error));
        if (ranks->rank == first)
            MOTLEY_TRY(put_rows(self, output, rows, self->own_rows / self->batches * batch,
                                part ? part : self->received, error));
    }
    if (ranks->rank)
        return ranks->rank == first ? mesh_send(ranks, 0, *output, error) : MOTLEY_OK;
    for (uint32_t other = 1; other < ranks->sizes[MESH_DATA] && other < self->rows; other++) {
        MOTLEY_TRY(mesh_receive(ranks, mesh_rank_at(ranks, other, 0, 0), &self->received, error));
        MOTLEY_TRY(put_rows(self, output, rows,
                            mesh_share_start(rows, ranks->sizes[MESH_DATA], other), self->received,
                            error));
    }
    return MOTLEY_OK;
}

motley_status batch_run(mesh_batch *self, motley_tensor *const *inputs, motley_tensor **outputs,
                        motley_error *error) {
    mesh *ranks = self->ranks;
    ranks->flops = 0;
    if (!self->program)
        return MOTLEY_OK;
    MOTLEY_TRY(cut_inputs(self, inputs, error));
    MOTLEY_TRY(program_run(self->program, self->pieces, error));
    for (uint32_t i = 0; i < self->output_count; i++)
        MOTLEY_TRY(deliver(self, i, &outputs[i], error));
    return MOTLEY_OK;
}
