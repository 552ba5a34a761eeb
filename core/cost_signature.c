/* What makes two regions the same region, in this process or another. */
#include "costs.h"
#include "support/hash.h"

static uint64_t hash_shape(uint64_t hash, const motley_view *view) {
    hash = hash_word(hash_word(hash, view->dtype), (uint64_t)view->rank);
    for (int32_t axis = 0; axis < view->rank; axis++)
        hash = hash_word(hash, view->dims[axis] < 0 ? UINT64_MAX : (uint64_t)view->dims[axis]);
    return hash;
}

static uint64_t hash_attribute(const motley_attribute *attribute) {
    uint64_t hash = hash_text(0, attribute->name);
    if (attribute->kind == MOTLEY_ATTRIBUTE_TENSOR)
        return hash_shape(hash, attribute->tensor);
    for (uint64_t i = 0; i < attribute->count; i++) {
        if (attribute->kind == MOTLEY_ATTRIBUTE_INTS)
            hash = hash_word(hash, (uint64_t)attribute->ints[i]);
        else if (attribute->kind == MOTLEY_ATTRIBUTE_FLOATS)
            hash = hash_real(hash, attribute->floats[i]);
        else
            hash = hash_text(hash, attribute->texts[i]);
    }
    return hash;
}

/* How many nodes before `reader` the value was made; 0 if outside the region. */
static uint32_t distance_to_producer(const motley_node *const *nodes, const uint32_t *positions,
                                     uint32_t reader, const motley_value *value) {
    uint32_t writer = reader && value->producer ? positions[value->producer->id] : reader;
    return writer < reader && nodes[writer] == value->producer ? reader - writer : 0;
}

static uint64_t hash_node(uint64_t hash, const motley_node *const *nodes, const uint32_t *positions,
                          uint32_t index) {
    const motley_node *node = nodes[index];
    uint64_t attributes = 0; /* a sum, since their order means nothing */
    for (uint32_t i = 0; i < node->attribute_count; i++)
        attributes += hash_attribute(node->attributes[i]);
    hash = hash_text(hash_text(hash, node->domain), node->op);
    hash = hash_word(hash_word(hash, (uint64_t)node->version), attributes);
    for (uint32_t i = 0; i < node->input_count; i++) {
        const motley_value *input = node->inputs[i];
        if (!input)
            continue;
        hash = hash_shape(hash_word(hash, i), input->view);
        hash = hash_word(hash, input->flags & MOTLEY_VALUE_CONSTANT);
        hash = hash_word(hash, distance_to_producer(nodes, positions, index, input));
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            hash = hash_shape(hash_word(hash, i), node->outputs[i]->view);
    return hash;
}

uint64_t cost_signature(const motley_node *const *nodes, uint32_t count,
                        const uint32_t *positions) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++)
        hash = hash_node(hash, nodes, positions, i);
    return hash;
}
