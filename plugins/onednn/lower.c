#include "lower.h"

#include "threads.h"

#include <stdlib.h>

/* Below these, one core has finished by the time that a team would have met. */
#define SHARED_FROM_PRODUCTS 2e5
#define SHARED_FROM_ELEMENTS 3e4

static lowering *const lowerings[] = {
    [OPERATION_CONVOLUTION] = lower_convolution,
    [OPERATION_PRODUCT] = lower_product,
    [OPERATION_POOL] = lower_pool,
    [OPERATION_GLOBAL_POOL] = lower_global_pool,
    [OPERATION_BATCH_NORMALIZATION] = lower_batch_normalization,
    [OPERATION_LAYER_NORMALIZATION] = lower_layer_normalization,
    [OPERATION_SOFTMAX] = lower_softmax,
    [OPERATION_UNARY] = lower_unary,
    [OPERATION_BINARY] = lower_binary,
    [OPERATION_VIEW] = lower_view,
    [OPERATION_TRANSPOSE] = lower_transpose,
    [OPERATION_CONCAT] = lower_concat,
};

static motley_status define_inputs(builder *b) {
    for (uint32_t i = 0; i < b->prepared->use_count; i++) {
        const value_use *use = &b->prepared->uses[i];
        b->states[i].reads_left = use->reads;
        if (use->is_made)
            continue;
        tensor input = {.shape = builder_shape(b, use->value)};
        buffer outside = {.kind = BUFFER_VALUE, .value_id = use->value->id};
        MOTLEY_TRY(program_add_buffer(b->built, outside, &input.at, b->error));
        MOTLEY_TRY(builder_define(b, use->value, input));
    }
    return MOTLEY_OK;
}

static double count_of(const builder *b, const motley_value *value) {
    return value ? (double)motley_view_count(builder_view(b, value)) : 0;
}

/* The terms that a convolution or a product sums for each element of its result. */
static double depth_of(const builder *b, const operation *op) {
    if (op->kind == OPERATION_CONVOLUTION)
        return count_of(b, operation_input(op, 1)) / (double)builder_view(b, op->output)->dims[1];
    if (op->kind != OPERATION_PRODUCT)
        return 0;
    const motley_view *x = builder_view(b, operation_input(op, 0));
    return (double)x->dims[motley_node_int(op->node, "transA", 0) ? 0 : x->rank - 1];
}

static bool is_worth_sharing(const builder *b, const operation *op) {
    double elements = count_of(b, op->output);
    for (uint32_t i = 0; i < op->input_count; i++)
        elements += count_of(b, operation_input(op, i));
    return elements >= SHARED_FROM_ELEMENTS ||
           count_of(b, op->output) * depth_of(b, op) >= SHARED_FROM_PRODUCTS;
}

static motley_status lower_operation(builder *b, const operation *op) {
    tensor result = {.shape = builder_shape(b, op->output)};
    if (layout_count(&result.shape) == 0) {
        MOTLEY_TRY(builder_allocate(b, result.shape, &result));
        return builder_define(b, op->output, result);
    }
    b->built->threads = is_worth_sharing(b, op) ? b->threads : 1;
    threads_use(b->built->threads);
    return lowerings[op->kind](b, op);
}

static motley_status build(builder *b) {
    if (!b->states || !b->is_fused)
        return OUT_OF_MEMORY(b->error);
    MOTLEY_TRY(program_create(b->prepared->owner, &b->built, b->error));
    MOTLEY_TRY(define_inputs(b));
    for (uint32_t i = 0; i < b->prepared->operation_count; i++) {
        const operation *op = &b->prepared->operations[i];
        if (b->is_fused[i])
            continue;
        MOTLEY_TRY(error_at_node(b->error, lower_operation(b, op), op->node));
        builder_retire(b, op);
    }
    return program_finish(b->built, b->error);
}

motley_status lower_region(region *prepared, const motley_view *const *views, uint32_t threads,
                           program **out_program, motley_error *error) {
    builder b = {.prepared = prepared,
                 .views = views,
                 .threads = threads,
                 .states = calloc(prepared->use_count, sizeof *b.states),
                 .is_fused = calloc(prepared->operation_count, sizeof *b.is_fused),
                 .error = error};
    motley_status status = build(&b);
    if (status == MOTLEY_OK)
        *out_program = b.built;
    else
        program_destroy(b.built);
    free(b.states);
    free(b.is_fused);
    return status;
}
