#include "spread.h"

/* Copies of a weight beside its moments: the model's, the state's two, and two of the gradient. */
enum { WEIGHT_COPIES = 5 };

static bool has_statistics(const trained_model *model) {
    for (uint32_t i = 0; i < model->weight_count; i++)
        if (model->weights[i].is_statistic)
            return true;
    return false;
}

/* The caller releases its graph, also after a failure. */
static motley_status describe_work(const spread *self, int64_t rows, bool learns, mesh_work *work) {
    const trainer *whole = self->whole;
    motley_graph *forward = NULL;
    *work = (mesh_work){NULL, whole->model.weight_count, self->homes, learns};
    motley_status status = forward_graph(whole, rows, learns ? TO_LEARN : TO_JUDGE, &forward);
    if (status == MOTLEY_OK && learns)
        status = gradient_graph(whole, forward, self->ranks->sizes[MESH_DATA] != self->ranks->count,
                                &work->graph);
    else
        work->graph = motley_graph_retain(forward);
    motley_graph_release(forward);
    return status;
}

static motley_status choose_mesh(const spread *self) {
    const trainer *whole = self->whole;
    const mesh_demand demand = {self->splits_rows ? whole->batch : 1, 1,
                                WEIGHT_COPIES + 2 * update_moment_count(whole->settings), true};
    mesh_work work;
    motley_status status = describe_work(self, whole->batch, true, &work);
    if (status == MOTLEY_OK)
        status = mesh_choose(self->ranks, &work, &demand, whole->error);
    motley_graph_release(work.graph);
    return status;
}

static motley_status find_homes(const spread *self) {
    const trainer *whole = self->whole;
    mesh_work work;
    motley_status status = describe_work(
        self, mesh_share_length(whole->batch, self->ranks->sizes[MESH_DATA], 0), true, &work);
    if (status == MOTLEY_OK)
        status = mesh_find_homes(self->ranks, &work, whole->error);
    motley_graph_release(work.graph);
    return status;
}

static motley_status check_ranks(const spread *self) {
    const trainer *whole = self->whole;
    const train_settings *s = whole->settings;
    const double rest[] = {(double)s->epochs, s->learning_rate, s->schedule,
                           (double)whole->validation.rows};
    return mesh_agree(self->ranks, hash_more(whole->identity, rest, sizeof rest),
                      "their models, data or settings", whole->error);
}

static motley_status start(trainer *whole) {
    mesh *ranks = whole->request->mesh;
    spread *self = whole->spread = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(whole->error);
    const motley_value *input = motley_graph_describe(whole->model.graph)->inputs[0];
    const bool has_fixed_batch = input->view->rank > 0 && input->view->dims[0] > 0;
    *self = (spread){whole, ranks, !has_fixed_batch && !has_statistics(&whole->model),
                     .homes = calloc(whole->model.weight_count, sizeof *self->homes)};
    if (!self->homes)
        return OUT_OF_MEMORY(whole->error);
    whole->is_follower = ranks->rank != 0;
    MOTLEY_TRY(check_ranks(self));
    if (ranks->is_open)
        MOTLEY_TRY(choose_mesh(self));
    const uint32_t replicas = ranks->sizes[MESH_DATA];
    if (replicas > 1 && has_fixed_batch)
        return MOTLEY_FAIL(whole->error, MOTLEY_UNSUPPORTED,
                           "a data mesh cannot share out a batch, since the input \"%s\" takes "
                           "exactly %" PRId64 " rows; export the model with a free axis 0",
                           input->name, whole->batch);
    if (replicas > whole->batch)
        return MOTLEY_FAIL(whole->error, MOTLEY_USAGE,
                           "a batch of %" PRId64 " is too few rows for %u replicas", whole->batch,
                           replicas);
    if (replicas > 1 && has_statistics(&whole->model))
        mesh_tell(ranks, "note: each replica normalises by the statistics of its own rows, so the "
                         "result is not one machine's");
    whole->replica = ranks->places[MESH_DATA];
    whole->is_idle = ranks->is_idle;
    MOTLEY_TRY(stepper_make_state(whole, !whole->is_follower));
    if (whole->is_idle)
        return MOTLEY_OK;
    MOTLEY_TRY(find_homes(self));
    return holdings_make(self);
}

/* Steps */

static motley_status open_machine(spread *self, shared_machine *made, const mesh_work *work) {
    const trainer *whole = self->whole;
    const motley_graph_info *info = motley_graph_describe(work->graph);
    MOTLEY_TRY(program_open(self->ranks, work, made->batches, &made->program, whole->error));
    if (!(made->inputs = calloc((size_t)made->batches * info->input_count, sizeof *made->inputs)))
        return OUT_OF_MEMORY(whole->error);
    made->input_count = info->input_count;
    for (uint32_t i = 0; work->has_gradients && i < work->weight_count; i++)
        if (self->gradients.pieces[i])
            program_lend(made->program, 1 + i, self->gradients.pieces[i]);
    for (uint32_t batch = 0; batch < made->batches; batch++)
        for (uint32_t i = 0; i < info->input_count - work->weight_count; i++)
            MOTLEY_TRY(mesh_fit(self->ranks, &made->inputs[batch * info->input_count + i],
                                info->inputs[i]->view, whole->error));
    return MOTLEY_OK;
}

/* `count` is the rows of all replicas. */
static motley_status find_machine(spread *self, int64_t count, bool learns,
                                  shared_machine **out_machine) {
    const mesh *ranks = self->ranks;
    shared_machine *used = *out_machine =
        &self->machines[2 * !learns + (count != self->whole->batch)];
    const int64_t rows = mesh_share_length(count, ranks->sizes[MESH_DATA], self->whole->replica);
    if (used->is_ready || !rows)
        return MOTLEY_OK;
    used->is_ready = true;
    used->batches = self->splits_rows ? mesh_batch_count(ranks->sizes[MESH_PIPELINE], rows) : 1;
    mesh_work work;
    motley_status status = describe_work(self, rows / used->batches, learns, &work);
    if (status == MOTLEY_OK)
        status = open_machine(self, used, &work);
    motley_graph_release(work.graph);
    return status;
}

static motley_status from_leader(const spread *self, void *data, size_t bytes) {
    const mesh *ranks = self->ranks;
    return mesh_grid_size(ranks) == 1
               ? MOTLEY_OK
               : ranks->transport->broadcast(ranks->link, MOTLEY_ALL_RANKS, 0, data, bytes,
                                             self->whole->error);
}

/* The others take the leader's state, and as much of its history as steers the steps. */
static motley_status prepare(trainer *whole) {
    spread *self = whole->spread;
    history *past = &whole->past;
    int64_t reached[] = {past->steps, (int64_t)json_array_size(past->epochs)};
    MOTLEY_TRY(from_leader(self, reached, sizeof reached));
    past->steps = reached[0];
    while ((int64_t)json_array_size(past->epochs) < reached[1])
        if (json_array_append_new(past->epochs, json_null()) != 0)
            return OUT_OF_MEMORY(whole->error);
    MOTLEY_TRY(holdings_move(self, false));
    shared_machine *first;
    MOTLEY_TRY(find_machine(self, whole->batch, true, &first));
    program_note(first->program);
    self->ranks->micro_batches = first->batches;
    return MOTLEY_OK;
}

static motley_status count_terms(spread *self, const data_set *set, const int64_t *rows,
                                 int64_t count, double *out_terms) {
    const column *labels = &set->columns[set->input_count];
    motley_view shape = labels->wanted;
    shape.dims[0] = count;
    MOTLEY_TRY(mesh_fit(self->ranks, &self->labels, &shape, self->whole->error));
    column_gather(labels, rows, count, motley_tensor_view(self->labels)->data);
    *out_terms = (double)objective_terms(&self->whole->goal, motley_tensor_view(self->labels));
    return MOTLEY_OK;
}

static motley_status run_batches(const spread *self, const shared_machine *used,
                                 const data_set *set, const int64_t *rows, double terms) {
    const uint32_t weights = self->whole->model.weight_count;
    for (uint32_t batch = 0; batch < used->batches; batch++) {
        motley_tensor **inputs = used->inputs + (size_t)batch * used->input_count;
        const int64_t count = motley_tensor_view(inputs[0])->dims[0];
        for (uint32_t i = 0; i <= set->input_count; i++)
            column_gather(&set->columns[i], rows + batch * count, count,
                          motley_tensor_view(inputs[i])->data);
        *(float *)motley_tensor_view(inputs[set->input_count + 1])->data =
            terms ? (float)(1 / terms) : 0;
        memcpy(inputs + used->input_count - weights, self->state.pieces, weights * sizeof *inputs);
    }
    return program_run(used->program, used->inputs, self->whole->error);
}

/* The first micro-batch has written its own there. A statistic is not a sum but a mean, in which
 * this replica has `share`. */
static void add_up_gradients(const spread *self, const shared_machine *used, float share) {
    const trained_model *model = &self->whole->model;
    for (uint32_t i = 0; i < model->weight_count; i++) {
        const motley_view *sum =
            self->gradients.pieces[i] ? motley_tensor_view(self->gradients.pieces[i]) : NULL;
        float *restrict to = sum ? sum->data : NULL;
        const int64_t count = sum ? motley_view_count(sum) : 0;
        if (to && !used->batches)
            memset(to, 0, motley_view_bytes(sum));
        for (uint32_t batch = 1; to && batch < used->batches; batch++) {
            const float *from =
                motley_tensor_view(program_output(used->program, batch, 1 + i))->data;
            for (int64_t k = 0; k < count; k++)
                to[k] += from[k];
        }
        for (int64_t k = 0; model->weights[i].is_statistic && k < count; k++)
            to[k] *= share;
    }
}

static motley_status run(trainer *whole, const data_set *set, const int64_t *rows, int64_t count,
                         const float *dials, tally *out_tally) {
    spread *self = whole->spread;
    const mesh *ranks = self->ranks;
    const uint32_t replicas = ranks->sizes[MESH_DATA];
    shared_machine *used;
    double terms;
    float results[2] = {0};
    MOTLEY_TRY(find_machine(self, count, dials != NULL, &used));
    MOTLEY_TRY(count_terms(self, set, rows, count, &terms));
    if (used->program)
        MOTLEY_TRY(run_batches(self, used, set,
                               rows + mesh_share_start(count, replicas, whole->replica), terms));
    for (uint32_t batch = 0; !ranks->places[MESH_TENSOR] && batch < used->batches; batch++)
        for (uint32_t i = 0; i < (dials ? 1 : COUNT_OF(results)); i++) {
            const motley_tensor *result = program_output(used->program, batch, i);
            results[i] += result ? *(float *)motley_tensor_view(result)->data : 0;
        }
    if (dials) {
        add_up_gradients(self, used,
                         (float)mesh_share_length(count, replicas, whole->replica) / (float)count);
        MOTLEY_TRY(holdings_update(self, dials));
    }
    if (mesh_grid_size(ranks) > 1)
        MOTLEY_TRY(ranks->transport->sum(ranks->link, MOTLEY_ALL_RANKS, results, COUNT_OF(results),
                                         whole->error));
    *out_tally = (tally){terms * results[0], terms, results[1]};
    return MOTLEY_OK;
}

static motley_status collect(trainer *whole, bool *is_wanted) {
    MOTLEY_TRY(from_leader(whole->spread, is_wanted, sizeof *is_wanted));
    return *is_wanted ? holdings_move(whole->spread, true) : MOTLEY_OK;
}

static void stop(trainer *whole) {
    spread *self = whole->spread;
    for (size_t k = 0; self && k < COUNT_OF(self->machines); k++) {
        const shared_machine *each = &self->machines[k];
        program_close(each->program);
        for (size_t i = 0; i < (size_t)each->batches * each->input_count; i++)
            if (i % each->input_count < each->input_count - whole->model.weight_count)
                motley_tensor_release(each->inputs[i]);
        free(each->inputs);
    }
    if (self) {
        holdings_free(self);
        motley_tensor_release(self->labels);
        free(self->homes);
        free(self);
    }
    stepper_stop(whole);
}

const struct train_engine train_on_mesh = {start, prepare, run, collect, stop};
