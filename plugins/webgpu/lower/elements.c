/* Arithmetic with a thread for each element. */
#include "lower.h"

#include <math.h>

static launch for_each_element(const builder *build, const operation *lowered, kernel_id kernel) {
    return (launch){.kernel = kernel,
                    .variant = lowered->variant,
                    .output = lowered->output,
                    .a = lowered->input,
                    .count = motley_view_count(shape_of(build, lowered->output))};
}

static void broadcast(const builder *build, launch *map) {
    const motley_view *output = shape_of(build, map->output);
    const motley_view *a = shape_of(build, map->a), *b = shape_of(build, map->b ? map->b : map->a);
    kernel_arguments *arguments = &map->arguments;
    arguments->rank = 0;
    add_axis(arguments->axes, &arguments->rank, 1, 0, 0, 0);
    for (int32_t axis = output->rank; axis-- > 0;)
        add_axis(arguments->axes, &arguments->rank, output->dims[axis],
                 broadcast_stride(a, output->rank, axis), broadcast_stride(b, output->rank, axis),
                 0);
}

/* A third input, and each after it, is combined with the output in place. */
motley_status lower_map(builder *build, const operation *lowered, motley_error *error) {
    launch map = for_each_element(build, lowered, KERNEL_map);
    uint32_t passes = lowered->variant == PLAIN ? 1 : lowered->node->input_count - 1;
    for (uint32_t pass = 1; pass <= passes; pass++) {
        map.b = lowered->variant == PLAIN ? NULL : lowered->node->inputs[pass];
        map.is_partial = pass < passes;
        broadcast(build, &map);
        MOTLEY_TRY(emit(build, lowered, &map, error));
        map.a = map.output;
    }
    return MOTLEY_OK;
}

motley_status lower_batch_norm(builder *build, const operation *lowered, motley_error *error) {
    launch map = for_each_element(build, lowered, KERNEL_map);
    const motley_view *input = shape_of(build, lowered->input);
    for (int32_t axis = input->rank; axis-- > 0;)
        add_axis(map.arguments.axes, &map.arguments.rank, input->dims[axis],
                 dims_product(input, axis + 1, input->rank), axis == 1, 0);
    return emit(build, lowered, &map, error);
}

motley_status lower_cast(builder *build, const operation *lowered, motley_error *error) {
    motley_dtype from = lowered->input->view->dtype;
    if (from == lowered->output->view->dtype)
        return lower_view(build, lowered, error);
    launch widen = for_each_element(build, lowered, KERNEL_widen);
    widen.a = NULL;
    widen.b = lowered->input;
    widen.arguments.words = (int32_t)motley_dtype_bits(from) / 32;
    return emit(build, lowered, &widen, error);
}

motley_status lower_pool(builder *build, const operation *lowered, motley_error *error) {
    launch pool = for_each_element(build, lowered, KERNEL_pool);
    MOTLEY_TRY(read_window(build, lowered->node, &pool.arguments, error));
    pool.turns = (int64_t)pool.arguments.kernel[0] * (pool.arguments.kernel[1] + 2);
    pool.arguments.alpha = lowered->variant == GREATEST ? -INFINITY : 0;
    if (motley_node_int(lowered->node, "count_include_pad", 0))
        pool.arguments.flags = 1 << COUNTS_PADDING;
    return emit(build, lowered, &pool, error);
}
