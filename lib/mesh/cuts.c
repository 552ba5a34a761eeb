/* The pieces in which the parts of a stage run each node, as its front end allows. A node with a
 * matrix of weights is cut so that each part has a piece of that. What follows stays in those
 * pieces for as long as it can, so a pair of products needs only one sum at its end. */
#include "layout.h"

#include "lib/graphs/copy.h"

enum { LEAST_CUT_BYTES = 256 };

typedef struct candidate {
    int32_t axis;
    int64_t units;
    double weights; /* the bytes of the matrices that it cuts */
    double kept;    /* and of the inputs that it takes in the pieces that they come in */
} candidate;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static bool is_matrix(const motley_value *value) {
    int32_t long_axes = 0;
    for (int32_t axis = 0; axis < value->view->rank; axis++)
        long_axes += value->view->dims[axis] > 1;
    return long_axes > 1 && value->expected_bytes >= LEAST_CUT_BYTES;
}

/* A weight that may yet be held in any pieces. One that has no home so far is marked by 0 units. */
static bool is_free(const mesh_layout *self, const motley_value *value) {
    return is_constant(value) || !self->cuts[value->id].units;
}

static bool ask(const mesh_layout *self, const motley_node *node, int32_t axis) {
    static const motley_api api = LINKED_API;
    motley_cut *how = &self->nodes[node->id].how;
    *how = (motley_cut)MOTLEY_INIT(motley_cut, .axis = axis, .input_axes = how->input_axes,
                                   .shape_input = MOTLEY_NONE, .flags = MOTLEY_CUT_RESTATES);
    for (uint32_t i = 0; i < node->input_count; i++)
        how->input_axes[i] = MOTLEY_UNCUT;
    const motley_view *output = node->outputs[0]->view;
    if (axis == MOTLEY_SUMMED ? output->dtype != MOTLEY_FLOAT32 : output->dims[axis] < 2)
        return false;
    void *instance = NULL;
    const motley_frontend *frontend = frontend_of(&api, self->ranks->runtime, node, &instance);
    return frontend && MOTLEY_HAS(frontend, cut) && frontend->cut &&
           frontend->cut(instance, node, how) &&
           (how->shape_input == MOTLEY_NONE || motley_view_count(output) > 0);
}

/* The most units that divide every cut axis; 0 if one of those is no number. */
static int64_t count_units(const motley_node *node, const motley_cut *how) {
    int64_t units = 0;
    for (uint32_t i = 0; how->axis != MOTLEY_SUMMED && i < node->output_count; i++) {
        const motley_view *output = node->outputs[i] ? node->outputs[i]->view : NULL;
        if (output && (output->rank <= how->axis || output->dims[how->axis] < 1))
            return 0;
        units = output ? common_divisor(units, output->dims[how->axis]) : units;
    }
    for (uint32_t i = 0; i < node->input_count; i++)
        if (how->input_axes[i] != MOTLEY_UNCUT)
            units = common_divisor(units, node->inputs[i]->view->dims[how->input_axes[i]]);
    return units;
}

static candidate consider(const mesh_layout *self, const motley_node *node, int32_t axis) {
    const motley_cut *how = &self->nodes[node->id].how;
    const int64_t finest = ask(self, node, axis) ? count_units(node, how) : 0;
    candidate found = {axis, .units = finest % self->parts ? finest : self->parts};
    if (finest < self->parts)
        return (candidate){.axis = MOTLEY_UNCUT};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const motley_value *input = node->inputs[i];
        if (how->input_axes[i] == MOTLEY_UNCUT)
            continue;
        const mesh_cut made = self->cuts[input->id];
        const bool is_kept = made.axis == how->input_axes[i] && finest % made.units == 0 &&
                             (found.kept == 0 || found.units == made.units);
        if (is_kept) {
            found.units = made.units;
            found.kept += input->expected_bytes + 1;
        }
        if (is_weight(self, input) && is_matrix(input) && (is_kept || is_free(self, input)))
            found.weights += input->expected_bytes;
    }
    return found;
}

static void cut_node(mesh_layout *self, const motley_node *node, const mesh_cut *wanted) {
    node_place *place = &self->nodes[node->id];
    const motley_value *output = motley_node_output(node, 0);
    candidate best = {.axis = MOTLEY_UNCUT};
    if (wanted)
        best = (candidate){wanted->axis, .units = wanted->units};
    for (int32_t axis = !wanted && output && !(node->flags & (MOTLEY_NODE_BOUND | MOTLEY_NODE_LATE))
                            ? output->view->rank - 1
                            : MOTLEY_SUMMED - 1;
         axis >= MOTLEY_SUMMED; axis--) {
        const candidate next = axis == MOTLEY_UNCUT ? best : consider(self, node, axis);
        if (next.weights > best.weights || (next.weights == best.weights && next.kept > best.kept))
            best = next;
    }
    place->units = best.units;
    if (best.axis == MOTLEY_UNCUT || !ask(self, node, best.axis))
        place->how.axis = MOTLEY_UNCUT;
    for (uint32_t i = 0; place->how.axis >= 0 && i < node->output_count; i++)
        if (node->outputs[i])
            self->cuts[node->outputs[i]->id] = (mesh_cut){best.axis, best.units};
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !self->cuts[node->inputs[i]->id].units)
            self->homes[node->inputs[i]->id]->cut = self->cuts[node->inputs[i]->id] =
                cut_read(place, i);
}

/* The form that a node must give, if it is the last of a gradient. */
static const mesh_cut *wanted_of(const mesh_layout *self, const motley_node *node) {
    const motley_value *output = motley_node_output(node, 0);
    const bool is_result =
        self->work->has_gradients && output && output->flags & MOTLEY_VALUE_OUTPUT;
    for (uint32_t i = 0; is_result && i < self->work->weight_count; i++)
        if (self->info->outputs[1 + i] == output)
            return &self->work->homes[i].cut;
    return NULL;
}

motley_status cuts_assign(mesh_layout *self, motley_error *error) {
    bool cuts_any = !self->finds_homes;
    for (uint32_t i = 0; self->finds_homes && i < self->info->value_count; i++)
        if (self->homes[i])
            self->cuts[i].units = 0;
    FOR_EACH_NEEDED (node, self) {
        cut_node(self, node, wanted_of(self, node));
        cuts_any |= self->nodes[node->id].how.axis != MOTLEY_UNCUT;
    }
    return cuts_any ? MOTLEY_OK
                    : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                                  "none of its weights can be cut into %u pieces", self->parts);
}
