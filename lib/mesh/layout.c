#include "layout.h"

#include "support/hash.h"

enum { BATCHES_A_STAGE = 4, MOST_BATCHES = 256, HASHED_BYTES = 1024, DROPOUT_MODE = 2 };

double weight_bytes_of(const mesh_layout *self, const motley_node *node) {
    double bytes = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        bytes += is_weight(self, node->inputs[i]) ? node->inputs[i]->expected_bytes : 0;
    return bytes;
}

static void mark_nodes(mesh_layout *self) {
    const motley_graph_info *info = self->info;
    for (uint32_t i = 0; i < info->output_count; i++) {
        node_place *maker = maker_of(self, info->outputs[i]);
        if (maker) {
            maker->is_needed = true;
            maker->is_forward |= i == 0 || !self->work->has_gradients;
        }
    }
    for (uint32_t id = info->node_count; id-- > 0;)
        for (uint32_t i = 0; self->nodes[id].is_needed && i < info->nodes[id]->input_count; i++) {
            node_place *maker = maker_of(self, info->nodes[id]->inputs[i]);
            if (maker) {
                maker->is_needed = true;
                maker->is_forward |= self->nodes[id].is_forward;
            }
        }
    FOR_EACH_NEEDED (node, self)
        for (uint32_t i = 0; i < node->input_count; i++) {
            const node_place *maker = maker_of(self, node->inputs[i]);
            self->nodes[node->id].follows_data |=
                maker ? maker->follows_data : node->inputs[i] && !is_weight(self, node->inputs[i]);
        }
}

static bool draws_unseeded(const motley_node *node) {
    const motley_value *mode = motley_node_input(node, DROPOUT_MODE);
    return node->flags & MOTLEY_NODE_IMPURE && !motley_node_attribute(node, "seed") &&
           !(mode && mode->view->data && !*(const char *)mode->view->data);
}

static motley_status check_nodes(const mesh_layout *self, motley_error *error) {
    FOR_EACH_NEEDED (node, self) {
        if (node->child_count && self->stages * self->parts > 1)
            return MOTLEY_FAIL(
                error, MOTLEY_UNSUPPORTED,
                "the node %.100s \"%.100s\" has subgraphs, which cannot be shared out", node->op,
                node->name);
        if (self->parts > 1 && draws_unseeded(node))
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                               "the node %.100s \"%.100s\" has no seed, so each rank would draw "
                               "other numbers",
                               node->op, node->name);
    }
    return MOTLEY_OK;
}

static void number_levels(mesh_layout *self) {
    FOR_EACH_NEEDED (node, self) {
        node_place *place = &self->nodes[node->id];
        for (uint32_t i = 0; i < node->input_count; i++) {
            const node_place *maker = maker_of(self, node->inputs[i]);
            if (!maker || maker->phase != place->phase)
                continue;
            const uint32_t level =
                maker->level + (maker->how.axis == MOTLEY_SUMMED || must_gather(self, node, i));
            place->level = level > place->level ? level : place->level;
        }
    }
}

static motley_status lay_out(mesh_layout *self, motley_error *error) {
    const motley_graph_info *info = self->info;
    const mesh_work *work = self->work;
    size_t ports = 0;
    for (uint32_t i = 0; i < info->node_count; i++)
        ports += info->nodes[i]->input_count;
    if (!NEW_ARRAY(self->nodes, info->node_count) || !NEW_ARRAY(self->cuts, info->value_count) ||
        !NEW_ARRAY(self->homes, info->value_count) || !NEW_ARRAY(self->axes, ports))
        return OUT_OF_MEMORY(error);
    int32_t *axes = self->axes;
    for (uint32_t i = 0; i < info->node_count; axes += info->nodes[i++]->input_count)
        self->nodes[i].how = (motley_cut){.axis = MOTLEY_UNCUT, .input_axes = axes};
    for (uint32_t i = 0; i < info->value_count; i++)
        self->cuts[i] = MESH_WHOLE;
    for (uint32_t i = 0; i < work->weight_count; i++) {
        const uint32_t id = info->inputs[info->input_count - work->weight_count + i]->id;
        if (self->finds_homes)
            work->homes[i] = (mesh_home){0, MESH_WHOLE};
        self->homes[id] = &work->homes[i];
        self->cuts[id] = work->homes[i].cut;
    }
    mark_nodes(self);
    MOTLEY_TRY(check_nodes(self, error));
    MOTLEY_TRY(stages_assign(self, error));
    if (self->parts > 1)
        MOTLEY_TRY(cuts_assign(self, error));
    number_levels(self);
    return MOTLEY_OK;
}

motley_status layout_make(mesh_layout *self, const mesh *ranks, const mesh_work *work,
                          const uint32_t sizes[MESH_AXES], bool finds_homes, motley_error *error) {
    *self = (mesh_layout){ranks,
                          work,
                          motley_graph_describe(work->graph),
                          sizes[MESH_PIPELINE],
                          sizes[MESH_TENSOR],
                          .finds_homes = finds_homes || !work->weight_count};
    const motley_status status = lay_out(self, error);
    return status == MOTLEY_OK
               ? status
               : MOTLEY_FAIL(error, status, "%s cannot run on the mesh %s: %s", self->info->name,
                             sizes_text(sizes, (char[SIZES_TEXT_SIZE]){0}), error->message);
}

void layout_free(mesh_layout *self) {
    free(self->nodes);
    free(self->cuts);
    free(self->homes);
    free(self->axes);
}

motley_status mesh_find_homes(const mesh *ranks, const mesh_work *work, motley_error *error) {
    mesh_layout layout;
    const motley_status status = layout_make(&layout, ranks, work, ranks->sizes, true, error);
    layout_free(&layout);
    return status;
}

/* More would leave the stages less idle at the start and the end, but make each run smaller. */
uint32_t mesh_batch_count(uint32_t stages, int64_t rows) {
    int64_t count = stages == 1 ? 1 : (int64_t)BATCHES_A_STAGE * stages;
    while (count > 1 && rows % count)
        count--;
    for (int64_t more = count + 1; count < stages && more <= MOST_BATCHES; more++)
        count = rows % more ? count : more;
    return (uint32_t)count;
}

uint64_t mesh_graph_hash(const motley_graph *graph) {
    const motley_graph_info *info = motley_graph_describe(graph);
    uint64_t hash = info->constant_bytes;
    for (uint32_t i = 0; i < info->node_count; i++)
        hash = hash_more(hash, info->nodes[i]->op, strlen(info->nodes[i]->op));
    for (uint32_t i = 0; i < info->value_count; i++) {
        const motley_value *value = info->values[i];
        const uint64_t bytes = motley_view_bytes(value->view);
        if (is_constant(value) && !value->producer) /* folding may round by the processor */
            hash = hash_more(hash, value->view->data, bytes < HASHED_BYTES ? bytes : HASHED_BYTES);
    }
    return hash;
}
