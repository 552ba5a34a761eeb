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

static motley_status make_pieces(spread *self) {
    const trainer *whole = self->whole;
    const uint32_t count = whole->model.weight_count, each = update_moment_count(whole->settings);
    motley_view sums = MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32, .rank = 1);
    for (uint32_t i = 0, next = count; i < count; i++) {
        self->weight_of[i] = i;
        for (uint32_t k = 0; !whole->model.weights[i].is_statistic && k < each; k++)
            self->weight_of[next++] = i;
    }
    for (uint32_t i = 0; i < whole->state_count; i++) {
        const motley_view shape = own_shape(self, i);
        if (self->homes[self->weight_of[i]].stage != self->ranks->places[MESH_PIPELINE])
            continue;
        MOTLEY_TRY(mesh_fit(self->ranks, &self->state[i], &shape, whole->error));
        MOTLEY_TRY(mesh_fit(self->ranks, &self->next_state[i], &shape, whole->error));
        sums.dims[0] += i < count ? padded_count(&shape) : 0;
        self->ranks->weight_bytes += i < count ? motley_view_bytes(&shape) : 0;
    }
    MOTLEY_TRY(mesh_fit(self->ranks, &self->sums, &sums, whole->error));
    uint64_t offset = 0;
    for (uint32_t i = 0; i < count; i++) {
        motley_view shape = own_shape(self, i);
        shape.offset = offset;
        if (!self->state[i])
            continue;
        MOTLEY_TRY(motley_tensor_alias(self->sums, &shape, &self->gradients[i], whole->error));
        offset += (uint64_t)padded_count(&shape) * sizeof(float);
    }
    return MOTLEY_OK;
}

/* It takes the dials, the pieces of the state, and the gradients; and gives the pieces. */
static void add_updates(const spread *self, graph_builder *b, uint32_t *ids) {
    const trainer *whole = self->whole;
    const uint32_t count = whole->model.weight_count, each = update_moment_count(whole->settings);
    uint32_t dials[DIALS], *moments = ids + count;
    for (uint32_t i = 0; i < DIALS; i++)
        dials[i] = build_input(b, "dial", SCALAR_SHAPE);
    for (uint32_t i = 0; i < whole->state_count; i++) {
        const motley_view shape = own_shape(self, i);
        ids[i] = self->state[i] ? build_input(b, "state", &shape) : MOTLEY_NONE;
    }
    for (uint32_t i = 0; i < count; moments += whole->model.weights[i++].is_statistic ? 0 : each) {
        const motley_view shape = own_shape(self, i);
        if (!self->state[i])
            continue;
        const uint32_t gradient = build_input(b, "gradient", &shape);
        if (whole->model.weights[i].is_statistic)
            ids[i] = APPLY("Identity", gradient);
        else
            update_weight(b, whole->settings, dials, gradient, &ids[i], moments);
    }
    for (uint32_t i = 0; i < whole->state_count; i++)
        if (self->state[i])
            build_output(b, ids[i]);
}

static motley_status prepare_updater(spread *self) {
    const trainer *whole = self->whole;
    graph_builder builder = {whole->api, self->ranks->runtime, .error = whole->error},
                  *b = &builder;
    uint32_t *ids = calloc(whole->state_count, sizeof *ids);
    motley_plan *plan = NULL;
    if (!ids)
        return OUT_OF_MEMORY(b->error);
    BUILD_TRY(b, motley_graph_create(b->runtime, whole->request->model, &b->graph, b->error));
    add_updates(self, b, ids);
    BUILD_TRY(b, motley_graph_finish(b->graph, b->error));
    if (BUILD_TRY(b, mesh_prepare(self->ranks, b->graph, &plan, &self->updater, b->error)) ==
        MOTLEY_OK)
        mesh_note_plan(self->ranks, plan);
    for (uint32_t i = 0; i < DIALS; i++)
        BUILD_TRY(b, mesh_fit(self->ranks, &self->dials[i], SCALAR_SHAPE, b->error));
    motley_graph_release(b->graph);
    free(ids);
    return b->status;
}

motley_status holdings_make(spread *self) {
    const size_t count = self->whole->state_count;
    self->weight_of = calloc(count, sizeof *self->weight_of);
    self->state = calloc(count, sizeof *self->state);
    self->next_state = calloc(count, sizeof *self->state);
    self->gradients = calloc(count, sizeof *self->state);
    self->ports = calloc(DIALS + 3 * count, sizeof *self->state);
    if (!self->weight_of || !self->state || !self->next_state || !self->gradients || !self->ports)
        return OUT_OF_MEMORY(self->whole->error);
    MOTLEY_TRY(make_pieces(self));
    return motley_view_count(motley_tensor_view(self->sums)) ? prepare_updater(self) : MOTLEY_OK;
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
        piece = motley_tensor_view(self->state[index])->data;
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

static uint32_t list_own(const spread *self, motley_tensor *const *tensors, motley_tensor **out) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->whole->state_count; i++)
        if (tensors[i])
            out[count++] = tensors[i];
    return count;
}

motley_status holdings_update(spread *self, const float *dials) {
    if (!self->updater)
        return MOTLEY_OK;
    uint32_t inputs = 0;
    for (; inputs < DIALS; inputs++)
        *(float *)motley_tensor_view(self->ports[inputs] = self->dials[inputs])->data =
            dials[inputs];
    inputs += list_own(self, self->state, self->ports + inputs);
    inputs += list_own(self, self->gradients, self->ports + inputs);
    const uint32_t outputs = list_own(self, self->next_state, self->ports + inputs);
    MOTLEY_TRY(motley_session_run(self->updater, self->ports, inputs, self->ports + inputs, outputs,
                                  self->whole->error));
    motley_tensor **before = self->state;
    self->state = self->next_state;
    self->next_state = before;
    return MOTLEY_OK;
}

void holdings_free(spread *self) {
    motley_tensor **lists[] = {self->state, self->next_state, self->gradients};
    motley_session_release(self->updater);
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (uint32_t i = 0; lists[list] && i < self->whole->state_count; i++)
            motley_tensor_release(lists[list][i]);
        free(lists[list]);
    }
    for (uint32_t i = 0; i < DIALS; i++)
        motley_tensor_release(self->dials[i]);
    motley_tensor_release(self->sums);
    free(self->weight_of);
    free(self->ports);
}
