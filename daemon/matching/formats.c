/* Finds the weight formats that this node runs, by offering its devices a product in each. */
#include "lib/graphs/builder.h"
#include "machine.h"

enum { SIDE = 32 };

static const struct format {
    const char *name;
    motley_dtype dtype; /* of the other operand */
    int bits;           /* of weights in blocks, or 0 */
} formats[] = {{"float64", MOTLEY_FLOAT64, 0}, {"float32", MOTLEY_FLOAT32, 0},
               {"float16", MOTLEY_FLOAT16, 0}, {"bfloat16", MOTLEY_BFLOAT16, 0},
               {"int8", MOTLEY_FLOAT32, 8},    {"int4", MOTLEY_FLOAT32, 4},
               {"int2", MOTLEY_FLOAT32, 2},    {"int1", MOTLEY_FLOAT32, 1}};

#define SHAPE(type, count, ...)                                                                    \
    (&(motley_view)MOTLEY_INIT(motley_view, .dtype = (type), .rank = (count),                      \
                               .dims = {__VA_ARGS__}))

static uint32_t multiply(graph_builder *b, const struct format *tried) {
    const uint32_t x = build_input(b, "x", SHAPE(tried->dtype, 2, 1, SIDE));
    if (!tried->bits)
        return build_binary(b, "MatMul", x, build_constant(b, SHAPE(tried->dtype, 2, SIDE, SIDE)));
    const uint32_t weights =
        build_constant(b, SHAPE(MOTLEY_UINT8, 3, SIDE, 1, SIDE * tried->bits / 8));
    return build_node(
        b, &(new_node){.op = "MatMulNBits",
                       .domain = "com.microsoft",
                       .input_count = 3,
                       .inputs = {x, weights, build_constant(b, SHAPE(tried->dtype, 1, SIDE))},
                       .attributes = {{.name = "K", .value = SIDE},
                                      {.name = "N", .value = SIDE},
                                      {.name = "bits", .value = tried->bits},
                                      {.name = "block_size", .value = SIDE}}});
}

json_t *machine_formats(motley_runtime *runtime) {
    static const motley_api api = LINKED_API;
    json_t *names = json_array();
    for (const struct format *tried = formats; tried < formats + COUNT_OF(formats); tried++) {
        motley_error error = MOTLEY_ERROR_INIT;
        graph_builder b = {.api = &api, .runtime = runtime, .error = &error};
        b.status = motley_graph_create(runtime, tried->name, &b.graph, &error);
        build_output(&b, multiply(&b, tried));
        BUILD_TRY(&b, motley_graph_finish(b.graph, &error));
        if (BUILD_TRY(&b, motley_graph_check(b.graph, NULL, NULL, NULL, &error)) == MOTLEY_OK)
            (void)json_array_append_new(names, json_string(tried->name));
        motley_graph_release(b.graph);
    }
    return names;
}
