/* The nodes run in rounds. After each, the tiles that it made final go to all ranks. */
#include "tiles.h"

#include "gauge.h"
#include "lib/graphs/copy.h"
#include "tensors.h"

#include <math.h>

typedef struct tile {
    uint32_t row;
    uint32_t final_round, last_round; /* in which it is last written, and last read by another */
    bool is_written, is_sent;
    motley_tensor *tensor;
} tile;

typedef struct tile_round {
    motley_session *session; /* NULL if this rank has no node in it */
    uint32_t *tiles;         /* its inputs, of which the first are its outputs too */
    uint32_t input_count, output_count;
} tile_round;

struct mesh_tiles {
    mesh *ranks;
    motley_graph *graph;
    const motley_graph_info *info;
    uint32_t owners, round_count, spare_count;
    tile *tiles;        /* by input */
    uint32_t *tile_of;  /* by value */
    uint32_t *round_of; /* by node */
    tile_round *rounds;
    motley_tensor **ports, **spares, *fetched;
};

/* To and fro, since later rows have more work. */
static uint32_t owner_of(const mesh_tiles *self, uint32_t index) {
    const uint32_t turn = self->tiles[index].row % (2 * self->owners);
    return turn < self->owners ? turn : 2 * self->owners - 1 - turn;
}

static uint32_t runner_of(const mesh_tiles *self, const motley_node *node) {
    return owner_of(self, self->tile_of[node->inputs[0]->id]);
}

static void number_rounds(mesh_tiles *self, const uint32_t *rows) {
    const motley_graph_info *info = self->info;
    for (uint32_t i = 0; i < info->input_count; i++) {
        self->tile_of[info->inputs[i]->id] = i;
        self->tiles[i].row = rows[i];
    }
    for (uint32_t id = 0; id < info->node_count; id++) {
        const motley_node *node = info->nodes[id];
        uint32_t *round = &self->round_of[id];
        for (uint32_t i = 0; i < node->input_count; i++) {
            const motley_node *maker = node->inputs[i]->producer;
            if (maker && self->round_of[maker->id] + (i > 0) > *round)
                *round = self->round_of[maker->id] + (i > 0);
        }
        const uint32_t own = self->tile_of[node->outputs[0]->id] =
            self->tile_of[node->inputs[0]->id];
        self->tiles[own].is_written = true;
        self->tiles[own].final_round = *round;
        self->round_count = *round >= self->round_count ? *round + 1 : self->round_count;
    }
}

static void find_messages(mesh_tiles *self) {
    for (uint32_t i = 0; i < self->info->input_count; i++)
        self->tiles[i].is_sent = false;
    for (uint32_t id = 0; id < self->info->node_count; id++) {
        const motley_node *node = self->info->nodes[id];
        for (uint32_t i = 1; i < node->input_count; i++) {
            const uint32_t index = self->tile_of[node->inputs[i]->id];
            tile *read = &self->tiles[index];
            read->is_sent |= read->is_written && owner_of(self, index) != runner_of(self, node);
            if (self->round_of[id] > read->last_round)
                read->last_round = self->round_of[id];
        }
    }
}

static motley_status choose(mesh_tiles *self, motley_error *error) {
    mesh_gauge gauge;
    mesh_estimate both[] = {{.sizes = {1, 1, 1}}, {.sizes = {self->owners, 1, 1}}};
    double *loads; /* by round, and then by rank */
    MOTLEY_TRY(gauge_measure(self->ranks, &gauge, error));
    if (!NEW_ARRAY(loads, (size_t)self->round_count * self->owners))
        return OUT_OF_MEMORY(error);
    find_messages(self);
    for (uint32_t id = 0; id < self->info->node_count; id++) {
        const motley_node *node = self->info->nodes[id];
        loads[self->round_of[id] * self->owners + runner_of(self, node)] += node->expected_flops;
        both[0].seconds += node->expected_flops / gauge.alone_rate;
    }
    for (uint32_t round = 0; round < self->round_count; round++) {
        double most = 0;
        for (uint32_t rank = 0; rank < self->owners; rank++)
            most = fmax(most, loads[round * self->owners + rank]);
        both[1].seconds += most / gauge.shared_rate;
    }
    for (uint32_t i = 0; i < self->info->input_count; i++)
        if (self->tiles[i].is_sent)
            both[1].seconds += message_seconds(&gauge, self->info->inputs[i]->expected_bytes);
    free(loads);
    return gauge_settle(self->ranks, &gauge, both, self->owners > 1 ? 2 : 1, error);
}

/* Preparing */

static bool runs_here(const mesh_tiles *self, uint32_t id, uint32_t round) {
    return self->round_of[id] == round &&
           runner_of(self, self->info->nodes[id]) == self->ranks->rank;
}

/* The tiles that the round updates, or those that it only reads. `latest` is by tile. */
static void add_inputs(mesh_tiles *self, graph_copy *copy, uint32_t round, bool are_updated,
                       const motley_value **latest) {
    tile_round *made = &self->rounds[round];
    for (uint32_t id = 0; id < self->info->node_count; id++) {
        const motley_node *node = self->info->nodes[id];
        const uint32_t end = !runs_here(self, id, round) ? 0 : are_updated ? 1 : node->input_count;
        for (uint32_t i = !are_updated; i < end; i++) {
            const motley_value *value = node->inputs[i];
            const uint32_t index = self->tile_of[value->id];
            if (!latest[index]) {
                copy->ids[value->id] = build_input(&copy->to, value->name, value->view);
                made->tiles[made->input_count++] = index;
            }
            latest[index] = are_updated ? node->outputs[0] : value;
        }
    }
}

static motley_status prepare_round(mesh_tiles *self, uint32_t round, motley_error *error) {
    static const motley_api api = LINKED_API;
    tile_round *made = &self->rounds[round];
    const motley_value **latest = NULL;
    bool has_nodes = false;
    for (uint32_t id = 0; id < self->info->node_count; id++)
        has_nodes |= runs_here(self, id, round);
    if (!has_nodes)
        return MOTLEY_OK;
    graph_copy copy;
    copy_begin(&copy, &api, self->ranks->runtime, self->graph, self->info->name, error);
    if (!NEW_ARRAY(latest, self->info->input_count) ||
        !NEW_ARRAY(made->tiles, self->info->input_count)) {
        BUILD_TRY(&copy.to, OUT_OF_MEMORY(error));
    } else if (copy.to.status == MOTLEY_OK) {
        add_inputs(self, &copy, round, true, latest);
        made->output_count = made->input_count;
        add_inputs(self, &copy, round, false, latest);
        for (uint32_t id = 0; id < self->info->node_count; id++)
            if (runs_here(self, id, round))
                copy_node(&copy, self->info->nodes[id], MOTLEY_NONE);
        for (uint32_t i = 0; i < made->output_count; i++)
            build_output(&copy.to, copy_value(&copy, latest[made->tiles[i]]));
    }
    free(latest);
    motley_graph *graph = NULL;
    motley_plan *plan = NULL;
    motley_status status = copy_end(&copy, &graph);
    if (status == MOTLEY_OK &&
        (status = mesh_prepare(self->ranks, graph, &plan, &made->session, error)) == MOTLEY_OK)
        mesh_note_plan(self->ranks, plan);
    motley_graph_release(graph);
    return status;
}

/* A rank starts with its own tiles, and with those that it reads and that nobody writes. */
static motley_status hold_tiles(mesh_tiles *self, const tile_round *round, motley_error *error) {
    for (uint32_t i = 0; i < round->input_count; i++) {
        tile *used = &self->tiles[round->tiles[i]];
        const motley_view *shape = self->info->inputs[round->tiles[i]]->view;
        if (used->tensor || (used->is_written && i >= round->output_count))
            continue;
        MOTLEY_TRY(mesh_fit(self->ranks, &used->tensor, shape, error));
        self->ranks->weight_bytes += motley_view_bytes(shape);
    }
    return MOTLEY_OK;
}

motley_status tiles_open(mesh *ranks, motley_graph *graph, const uint32_t *rows,
                         mesh_tiles **out_tiles, motley_error *error) {
    const motley_graph_info *info = motley_graph_describe(graph);
    mesh_tiles *self = *out_tiles = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (mesh_tiles){ranks, motley_graph_retain(graph), info, .owners = ranks->count};
    if (!NEW_ARRAY(self->tiles, info->input_count) || !NEW_ARRAY(self->ports, info->input_count) ||
        !NEW_ARRAY(self->spares, info->input_count) ||
        !NEW_ARRAY(self->tile_of, info->value_count) ||
        !NEW_ARRAY(self->round_of, info->node_count))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(mesh_agree(ranks, info->node_count ^ motley_view_bytes(info->inputs[0]->view) << 24,
                          "their problems", error));
    number_rounds(self, rows);
    if (ranks->is_open)
        MOTLEY_TRY(choose(self, error));
    self->owners = mesh_grid_size(ranks);
    find_messages(self);
    if (!NEW_ARRAY(self->rounds, self->round_count))
        return OUT_OF_MEMORY(error);
    for (uint32_t round = 0; round < self->round_count; round++) {
        MOTLEY_TRY(prepare_round(self, round, error));
        MOTLEY_TRY(hold_tiles(self, &self->rounds[round], error));
    }
    for (uint32_t id = 0; id < info->node_count; id++)
        ranks->flops +=
            runs_here(self, id, self->round_of[id]) ? info->nodes[id]->expected_flops : 0;
    return MOTLEY_OK;
}

void tiles_close(mesh_tiles *self) {
    if (!self)
        return;
    for (uint32_t i = 0; self->rounds && i < self->round_count; i++) {
        motley_session_release(self->rounds[i].session);
        free(self->rounds[i].tiles);
    }
    for (uint32_t i = 0; self->tiles && i < self->info->input_count; i++)
        motley_tensor_release(self->tiles[i].tensor);
    while (self->spare_count)
        motley_tensor_release(self->spares[--self->spare_count]);
    motley_tensor_release(self->fetched);
    motley_graph_release(self->graph);
    free(self->tiles);
    free(self->tile_of);
    free(self->round_of);
    free(self->rounds);
    free(self->ports);
    free(self->spares);
    free(self);
}

/* Running */

motley_tensor *tiles_input(const mesh_tiles *self, uint32_t index) {
    return self->tiles[index].tensor;
}

motley_status tiles_meet(mesh_tiles *self, motley_error *error) {
    return self->owners > 1 ? mesh_agree(self->ranks, 0, "", error) : MOTLEY_OK;
}

static motley_status exchange(mesh_tiles *self, uint32_t round, motley_error *error) {
    const mesh *ranks = self->ranks;
    for (uint32_t i = 0; i < self->info->input_count; i++) {
        tile *each = &self->tiles[i];
        if (each->is_sent && each->last_round == round && owner_of(self, i) != ranks->rank) {
            self->spares[self->spare_count++] = each->tensor;
            each->tensor = NULL;
        }
    }
    for (uint32_t i = 0; i < self->info->input_count; i++) {
        tile *each = &self->tiles[i];
        const motley_view *shape = self->info->inputs[i]->view;
        if (!each->is_sent || each->final_round != round)
            continue;
        if (!each->tensor && self->spare_count)
            each->tensor = self->spares[--self->spare_count];
        MOTLEY_TRY(mesh_fit(ranks, &each->tensor, shape, error));
        MOTLEY_TRY(ranks->transport->broadcast(ranks->link, MOTLEY_ALL_RANKS, owner_of(self, i),
                                               motley_tensor_view(each->tensor)->data,
                                               motley_view_bytes(shape), error));
    }
    return MOTLEY_OK;
}

motley_status tiles_run(mesh_tiles *self, motley_error *error) {
    for (uint32_t round = 0; round < self->round_count; round++) {
        const tile_round *own = &self->rounds[round];
        for (uint32_t i = 0; i < own->input_count; i++)
            self->ports[i] = self->tiles[own->tiles[i]].tensor;
        if (own->session)
            MOTLEY_TRY(motley_session_run(own->session, self->ports, own->input_count, self->ports,
                                          own->output_count, error));
        MOTLEY_TRY(exchange(self, round, error));
    }
    return tiles_meet(self, error);
}

motley_status tiles_fetch(mesh_tiles *self, uint32_t index, const motley_tensor **out_tile,
                          motley_error *error) {
    const mesh *ranks = self->ranks;
    const uint32_t owner = owner_of(self, index);
    *out_tile = NULL;
    if (ranks->rank)
        return owner == ranks->rank ? mesh_send(ranks, 0, self->tiles[index].tensor, error)
                                    : MOTLEY_OK;
    if (owner)
        MOTLEY_TRY(mesh_receive(ranks, owner, &self->fetched, error));
    *out_tile = owner ? self->fetched : self->tiles[index].tensor;
    return MOTLEY_OK;
}
