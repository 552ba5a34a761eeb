#include "spread.h"

enum { LINE_FLOATS = 16 };

static const motley_view *shape_of(const spread *self, uint32_t index) {
    return &self->whole->model.weights[self->weight_of[index]].view;
}

static motley_view own_shape(const spread *self, uint32_t index) {
    return piece_shape(self->ranks, shape_of(self, index), self->homes[self->weight_of[index]].cut,
                       self->ranks->places[MESH_TENSOR]);
}

static int64_t padded_count(const motley_view *shape) {
    return (motley_view_count(shape) + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
}

static uint32_t count_kinds(const spread *self) {
    return 1 + update_moment_count(self->whole->settings);
}

static bool is_here(const spread *self, uint32_t index) {
    return self->homes[index].stage == self->ranks->places[MESH_PIPELINE];
}

static motley_view list_of(int64_t floats) {
    return (motley_view)MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32, .rank = 1,
                                    .dims = {floats});
}

static int64_t learned_floats(const spread *self) {
    return self->slice_floats * self->ranks->sizes[MESH_DATA];
}

static void measure(spread *self) {
    const trained_model *model = &self->whole->model;
    const uint32_t replicas = self->ranks->sizes[MESH_DATA];
    int64_t learned = 0;
    for (uint32_t i = 0, next = model->weight_count; i < model->weight_count; i++) {
        self->weight_of[i] = i;
        for (uint32_t k = 1; !model->weights[i].is_statistic && k < count_kinds(self); k++)
            self->weight_of[next++] = i;
        const motley_view shape = own_shape(self, i);
        if (!is_here(self, i))
            continue;
        *(model->weights[i].is_statistic ? &self->statistic_floats : &learned) +=
            padded_count(&shape);
        self->ranks->weight_bytes += motley_view_bytes(&shape);
    }
    self->slice_floats = LINE_FLOATS * mesh_share_length(learned / LINE_FLOATS, replicas, 0);
    for (uint32_t i = 0; i < replicas; i++)
        self->slice_bytes[i] = (uint64_t)self->slice_floats * sizeof(float);
}

static motley_status make_kind(const spread *self, holding *made, uint32_t kind) {
    const trained_model *model = &self->whole->model;
    motley_error *error = self->whole->error;
    motley_view shape = list_of(learned_floats(self) + self->statistic_floats);
    MOTLEY_TRY(mesh_fit(self->ranks, &made->all[kind], &shape, error));
    shape = list_of(self->slice_floats);
    shape.offset = *self->slice_bytes * self->ranks->places[MESH_DATA];
    MOTLEY_TRY(motley_tensor_alias(made->all[kind], &shape, &made->slices[kind], error));
    int64_t ends[] = {0, learned_floats(self)};
    for (uint32_t i = 0, moments = model->weight_count; i < model->weight_count; i++) {
        const bool is_statistic = model->weights[i].is_statistic;
        motley_tensor **piece = &made->pieces[kind ? moments + kind - 1 : i];
        moments += is_statistic ? 0 : count_kinds(self) - 1;
        if (!is_here(self, i) || (kind && is_statistic))
            continue;
        shape = own_shape(self, i);
        shape.offset = (uint64_t)ends[is_statistic] * sizeof(float);
        ends[is_statistic] += padded_count(&shape);
        MOTLEY_TRY(motley_tensor_alias(made->all[kind], &shape, piece, error));
    }
    return MOTLEY_OK;
}

static motley_status make_holding(const spread *self, holding *made, uint32_t kinds) {
    if (!(made->pieces =
              calloc((size_t)self->whole->state_count + MAX_KINDS, sizeof *made->pieces)))
        return OUT_OF_MEMORY(self->whole->error);
    for (uint32_t kind = 0; kind < kinds; kind++)
        MOTLEY_TRY(make_kind(self, made, kind));
    return MOTLEY_OK;
}

/* It takes the dials, the gradients and the slices of the state, and gives the slices. */
static motley_status prepare_updater(spread *self) {
    const trainer *whole = self->whole;
    const motley_view shape = list_of(self->slice_floats);
    graph_builder builder = {whole->api, self->ranks->runtime, .error = whole->error},
                  *b = &builder;
    uint32_t dials[DIALS], state[MAX_KINDS] = {0};
    motley_plan *plan = NULL;
    BUILD_TRY(b, motley_graph_create(b->runtime, whole->request->model, &b->graph, b->error));
    for (uint32_t i = 0; i < DIALS; i++) {
        dials[i] = build_input(b, "dial", SCALAR_SHAPE);
        BUILD_TRY(b, mesh_fit(self->ranks, &self->dials[i], SCALAR_SHAPE, b->error));
    }
    const uint32_t gradients = build_input(b, "gradients", &shape);
    for (uint32_t kind = 0; kind < count_kinds(self); kind++)
        state[kind] = build_input(b, "state", &shape);
    update_weight(b, whole->settings, dials, gradients, state, state + 1);
    for (uint32_t kind = 0; kind < count_kinds(self); kind++)
        build_output(b, state[kind]);
    BUILD_TRY(b, motley_graph_finish(b->graph, b->error));
    if (BUILD_TRY(b, mesh_prepare(self->ranks, b->graph, &plan, &self->updater, b->error)) ==
        MOTLEY_OK)
        mesh_note_plan(self->ranks, plan);
    if (self->ranks->sizes[MESH_DATA] > 1)
        BUILD_TRY(b, mesh_fit(self->ranks, &self->summed, &shape, b->error));
    motley_graph_release(b->graph);
    return b->status;
}

motley_status holdings_make(spread *self) {
    self->weight_of = calloc(self->whole->state_count, sizeof *self->weight_of);
    self->slice_bytes = calloc(self->ranks->sizes[MESH_DATA], sizeof *self->slice_bytes);
    if (!self->weight_of || !self->slice_bytes)
        return OUT_OF_MEMORY(self->whole->error);
    measure(self);
    MOTLEY_TRY(make_holding(self, &self->state, count_kinds(self)));
    MOTLEY_TRY(make_holding(self, &self->next_state, count_kinds(self)));
    MOTLEY_TRY(make_holding(self, &self->gradients, 1));
    return self->slice_floats ? prepare_updater(self) : MOTLEY_OK;
}

static float *floats_of(const motley_tensor *tensor) {
    return motley_tensor_view(tensor)->data;
}

static motley_status share_slices(const spread *self, uint32_t kind) {
    const mesh *ranks = self->ranks;
    return ranks->sizes[MESH_DATA] == 1
               ? MOTLEY_OK
               : ranks->transport->gather(ranks->link, ranks->groups[MESH_DATA],
                                          floats_of(self->state.all[kind]), self->slice_bytes,
                                          self->whole->error);
}

/* Between the leader's whole and one rank's piece of it. */
static motley_status move_piece(spread *self, uint32_t index, uint32_t rank, bool to_leader) {
    mesh *ranks = self->ranks;
    motley_error *error = self->whole->error;
    const mesh_cut cut = self->homes[self->weight_of[index]].cut;
    const uint32_t part = rank % ranks->sizes[MESH_TENSOR], peer = ranks->rank ? 0 : rank;
    const motley_view shape = piece_shape(ranks, shape_of(self, index), cut, part);
    const uint64_t bytes = motley_view_bytes(&shape);
    const motley_view *all = ranks->rank ? NULL : motley_tensor_view(self->whole->state[index]);
    char *piece = NULL;
    if (ranks->rank == rank)
        piece = motley_tensor_view(self->state.pieces[index])->data;
    else
        MOTLEY_TRY(mesh_scratch(ranks, bytes, &piece, error));
    if (all && !to_leader)
        piece_read(ranks, all, cut, part, piece);
    if (rank)
        MOTLEY_TRY(to_leader == !all
                       ? ranks->transport->send(ranks->link, peer, piece, bytes, error)
                       : ranks->transport->receive(ranks->link, peer, piece, bytes, error));
    if (all && to_leader)
        piece_write(ranks, all, cut, part, piece);
    return MOTLEY_OK;
}

motley_status holdings_move(spread *self, bool to_leader) {
    const mesh *ranks = self->ranks;
    for (uint32_t kind = 1; to_leader && kind < count_kinds(self); kind++)
        MOTLEY_TRY(share_slices(self, kind));
    for (uint32_t i = 0; i < self->whole->state_count; i++) {
        const mesh_home *home = &self->homes[self->weight_of[i]];
        const uint32_t parts =
            to_leader && home->cut.axis == MOTLEY_UNCUT ? 1 : ranks->sizes[MESH_TENSOR];
        for (uint32_t replica = 0; replica < (to_leader ? 1 : ranks->sizes[MESH_DATA]); replica++)
            for (uint32_t part = 0; part < parts; part++) {
                const uint32_t rank = mesh_rank_at(ranks, replica, home->stage, part);
                if (ranks->rank == 0 || ranks->rank == rank)
                    MOTLEY_TRY(move_piece(self, i, rank, to_leader));
            }
    }
    return MOTLEY_OK;
}

static motley_status sum_gradients(const spread *self) {
    const mesh *ranks = self->ranks;
    float *own = floats_of(self->gradients.all[0]), *statistics = own + learned_floats(self);
    if (self->summed)
        MOTLEY_TRY(ranks->transport->sum_parts(ranks->link, ranks->groups[MESH_DATA], own,
                                               (uint64_t)self->slice_floats,
                                               floats_of(self->summed), self->whole->error));
    if (self->statistic_floats && ranks->sizes[MESH_DATA] > 1)
        MOTLEY_TRY(ranks->transport->sum(ranks->link, ranks->groups[MESH_DATA], statistics,
                                         (uint64_t)self->statistic_floats, self->whole->error));
    memcpy(floats_of(self->next_state.all[0]) + learned_floats(self), statistics,
           (size_t)self->statistic_floats * sizeof *statistics);
    return MOTLEY_OK;
}

motley_status holdings_update(spread *self, const float *dials) {
    motley_tensor *inputs[DIALS + 1 + MAX_KINDS];
    MOTLEY_TRY(sum_gradients(self));
    for (uint32_t i = 0; self->updater && i < DIALS; i++)
        *floats_of(inputs[i] = self->dials[i]) = dials[i];
    inputs[DIALS] = self->summed ? self->summed : self->gradients.slices[0];
    memcpy(inputs + DIALS + 1, self->state.slices, sizeof self->state.slices);
    if (self->updater)
        MOTLEY_TRY(motley_session_run(self->updater, inputs, DIALS + 1 + count_kinds(self),
                                      self->next_state.slices, count_kinds(self),
                                      self->whole->error));
    const holding before = self->state;
    self->state = self->next_state;
    self->next_state = before;
    return share_slices(self, 0);
}

void holdings_free(spread *self) {
    const holding *held[] = {&self->state, &self->next_state, &self->gradients};
    motley_session_release(self->updater);
    for (size_t k = 0; k < COUNT_OF(held); k++) {
        for (uint32_t i = 0; held[k]->pieces && i < self->whole->state_count; i++)
            motley_tensor_release(held[k]->pieces[i]);
        for (uint32_t kind = 0; kind < MAX_KINDS; kind++) {
            motley_tensor_release(held[k]->all[kind]);
            motley_tensor_release(held[k]->slices[kind]);
        }
        free(held[k]->pieces);
    }
    for (uint32_t i = 0; i < DIALS; i++)
        motley_tensor_release(self->dials[i]);
    motley_tensor_release(self->summed);
    free(self->weight_of);
    free(self->slice_bytes);
}
