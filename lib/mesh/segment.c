#include "segment.h"

#include "lib/graphs/copy.h"
#include "support/spill.h"

typedef struct building {
    segment_maker *maker;
    const mesh *ranks;
    uint32_t part;
    graph_copy copy;    /* its ids are of the form in which each value is made */
    uint32_t *gathered; /* and these of the wholes */
} building;

/* A device packs a piece once more, so this copy of it must not stay in memory. */
static motley_status cut_constant(const building *self, const motley_value *value, mesh_cut cut,
                                  motley_tensor **out_piece) {
    const graph_builder *b = &self->copy.to;
    motley_view shape = piece_shape(self->ranks, value->view, cut, self->part);
    MOTLEY_TRY(spill_tensor(b->api, b->runtime, &shape, out_piece, b->error));
    piece_read(self->ranks, value->view, cut, self->part, motley_tensor_view(*out_piece)->data);
    self->maker->weight_bytes += motley_view_bytes(&shape);
    return MOTLEY_OK;
}

static uint32_t read_constant(building *self, const motley_value *value, mesh_cut cut) {
    held_constant *held = &self->maker->held[value->id];
    graph_builder *b = &self->copy.to;
    if (cut.axis == MOTLEY_UNCUT) {
        self->maker->weight_bytes += held->is_whole ? 0 : motley_view_bytes(value->view);
        held->is_whole = true;
        return copy_value(&self->copy, value);
    }
    if (!held->piece || !same_cut(held->cut, cut)) {
        motley_tensor_release(held->piece);
        *held = (held_constant){held->is_whole, cut, NULL};
        BUILD_TRY(b, cut_constant(self, value, cut, &held->piece));
    }
    return build_value(b, (motley_value_desc){.flags = MOTLEY_VALUE_CONSTANT,
                                              .name = value->name,
                                              .constant = motley_tensor_retain(held->piece)});
}

static uint32_t slice(building *self, uint32_t whole, const motley_view *shape, mesh_cut cut) {
    graph_builder *b = &self->copy.to;
    const int64_t operands[] = {piece_start(self->ranks, shape, cut, self->part),
                                piece_start(self->ranks, shape, cut, self->part + 1), cut.axis};
    new_node node = {"Slice", 1 + COUNT_OF(operands), .inputs = {whole}};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        node.inputs[1 + i] = build_integers(b, &operands[i], 1);
    return build_node(b, &node);
}

static uint32_t read_input(building *self, const motley_node *node, uint32_t index) {
    const mesh_layout *layout = self->maker->layout;
    const node_place *place = &layout->nodes[node->id];
    const motley_value *input = node->inputs[index];
    const mesh_cut cut = cut_read(place, index);
    if (!input || (place->how.axis == MOTLEY_SUMMED && self->part && index < 64 &&
                   place->how.added_inputs >> index & 1))
        return MOTLEY_NONE;
    if (place->how.axis >= 0 && index == place->how.shape_input) {
        const motley_value *output = node->outputs[0];
        const motley_view shape =
            piece_shape(self->ranks, output->view, layout->cuts[output->id], self->part);
        return build_integers(&self->copy.to, shape.dims, shape.rank);
    }
    if (is_constant(input))
        return read_constant(self, input, cut);
    const uint32_t id = must_gather(layout, node, index) ? self->gathered[input->id]
                                                         : copy_value(&self->copy, input);
    return cut.axis == MOTLEY_UNCUT || same_cut(cut, layout->cuts[input->id])
               ? id
               : slice(self, id, input->view, cut);
}

static void add_node(building *self, const motley_node *node) {
    const mesh_layout *layout = self->maker->layout;
    const motley_cut *how = &layout->nodes[node->id].how;
    uint32_t *inputs;
    if (!NEW_ARRAY(inputs, node->input_count)) {
        BUILD_TRY(&self->copy.to, OUT_OF_MEMORY(self->copy.to.error));
        return;
    }
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs[i] = read_input(self, node, i);
    const bool restates = how->axis >= 0 && how->length_attribute;
    const motley_value *output = node->outputs[0];
    const int64_t length =
        restates ? piece_shape(self->ranks, output->view, layout->cuts[output->id], self->part)
                       .dims[how->axis]
                 : 0;
    const motley_attribute restated =
        MOTLEY_INIT(motley_attribute, .kind = MOTLEY_ATTRIBUTE_INTS, .name = how->length_attribute,
                    .count = 1, .ints = &length);
    copy_node_with(&self->copy, node, inputs, restates ? &restated : NULL);
    free(inputs);
}

static void add_all(building *self, const segment *made) {
    const mesh_layout *layout = self->maker->layout;
    graph_copy *copy = &self->copy;
    for (uint32_t i = 0; i < made->inputs.count; i++) {
        const uint32_t slot = made->inputs.items[i];
        const motley_value *value = layout->info->values[slot / 2];
        const motley_view shape = piece_shape(
            self->ranks, value->view, slot % 2 ? MESH_WHOLE : layout->cuts[value->id], self->part);
        (slot % 2 ? self->gathered : copy->ids)[value->id] =
            build_input(&copy->to, value->name, &shape);
    }
    for (uint32_t i = 0; copy->to.status == MOTLEY_OK && i < made->nodes.count; i++)
        add_node(self, layout->info->nodes[made->nodes.items[i]]);
    for (uint32_t i = 0; i < made->outputs.count; i++)
        build_output(&copy->to, copy_value(copy, layout->info->values[made->outputs.items[i] / 2]));
}

motley_status segment_prepare(segment_maker *maker, segment *made, motley_error *error) {
    static const motley_api api = LINKED_API;
    const mesh_layout *layout = maker->layout;
    building self = {maker, layout->ranks, .part = layout->ranks->places[MESH_TENSOR]};
    copy_begin(&self.copy, &api, self.ranks->runtime, layout->work->graph, layout->info->name,
               error);
    if (!NEW_ARRAY(self.gathered, layout->info->value_count))
        BUILD_TRY(&self.copy.to, OUT_OF_MEMORY(error));
    else if (self.copy.to.status == MOTLEY_OK)
        add_all(&self, made);
    free(self.gathered);
    motley_graph *graph = NULL;
    motley_status status = copy_end(&self.copy, &graph);
    if (status == MOTLEY_OK)
        status = mesh_prepare(self.ranks, graph, &made->plan, &made->session, error);
    motley_graph_release(graph);
    return status;
}
