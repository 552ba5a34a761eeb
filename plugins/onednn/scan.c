#include "scan.h"

#include "device.h"
#include "support/numbering.h"

#include <stdlib.h>

typedef struct mark {
    bool is_free;              /* it is in the list, and in no pattern */
    const motley_node *anchor; /* of the pattern that it ends */
} mark;

static void mark_pattern(const numbering *places, mark *marks, const motley_node *anchor) {
    pattern found;
    operation op;
    if (!pattern_find(anchor, &found) || operation_from_pattern(&found, &op, NULL) != MOTLEY_OK)
        return;
    for (uint32_t i = 0; i < found.node_count; i++)
        if (!marks[place_of(places, found.nodes[i]->id)].is_free)
            return;
    for (uint32_t i = 0; i < found.node_count; i++)
        marks[place_of(places, found.nodes[i]->id)].is_free = false;
    marks[place_of(places, op.node->id)].anchor = anchor;
}

static motley_status visit_pattern(const motley_node *anchor, scan_visitor visit, void *context,
                                   motley_error *error) {
    pattern found;
    operation op;
    pattern_find(anchor, &found);
    MOTLEY_TRY(operation_from_pattern(&found, &op, error));
    return visit(context, &(finding){&op, NULL, found.nodes, found.node_count}, error);
}

static motley_status visit_node(const motley_node *node, scan_visitor visit, void *context,
                                motley_error *error) {
    motley_error reason = MOTLEY_ERROR_INIT;
    operation op;
    bool runs = operation_from_node(node, &op, &reason) == MOTLEY_OK;
    return visit(context, &(finding){runs ? &op : NULL, reason.message, &node, 1}, error);
}

motley_status scan_nodes(const motley_node *const *nodes, uint32_t count, scan_visitor visit,
                         void *context, motley_error *error) {
    numbering places;
    mark *marks =
        numbering_of_nodes(&places, nodes, count) ? calloc(places.length, sizeof *marks) : NULL;
    if (!marks) {
        numbering_free(&places);
        return OUT_OF_MEMORY(error);
    }
    for (uint32_t i = 0; i < count; i++)
        marks[place_of(&places, nodes[i]->id)].is_free = true;
    for (uint32_t i = 0; i < count; i++)
        mark_pattern(&places, marks, nodes[i]);

    motley_status status = MOTLEY_OK;
    for (uint32_t i = 0; i < count && status == MOTLEY_OK; i++) {
        const mark *marked = &marks[place_of(&places, nodes[i]->id)];
        if (marked->anchor)
            status = visit_pattern(marked->anchor, visit, context, error);
        else if (marked->is_free)
            status = visit_node(nodes[i], visit, context, error);
    }
    free(marks);
    numbering_free(&places);
    return status;
}
