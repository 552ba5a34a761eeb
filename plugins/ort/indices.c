#include "indices.h"

#include "plugins/shared/operands.h"

#include <inttypes.h>

static bool takes_tuples(const motley_node *node) {
    return strcmp(node->op, "GatherND") == 0 || strcmp(node->op, "ScatterND") == 0;
}

const motley_value *indices_of(const motley_node *node) {
    bool has_indices = takes_tuples(node) || strcmp(node->op, "Gather") == 0 ||
                       strcmp(node->op, "GatherElements") == 0 ||
                       strcmp(node->op, "Scatter") == 0 || strcmp(node->op, "ScatterElements") == 0;
    return has_indices ? node->inputs[1] : NULL;
}

motley_status indices_check(const motley_node *node, const motley_view *data,
                            const motley_view *indices, motley_error *error) {
    int32_t first = (int32_t)motley_node_int(node, "batch_dims", 0);
    int64_t width = takes_tuples(node) ? indices->dims[indices->rank - 1] : 1;
    if (!takes_tuples(node))
        MOTLEY_TRY(onnx_axis(motley_node_int(node, "axis", 0), data->rank, &first, error));
    for (int64_t i = 0, count = motley_view_count(indices); i < count; i++) {
        int64_t index = operand_int(indices, i), size = data->dims[first + i % width];
        if (index < -size || index >= size)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "%s \"%s\": the index %" PRId64
                               " is out of range for an axis of %" PRId64,
                               node->op, node->name, index, size);
    }
    return MOTLEY_OK;
}
