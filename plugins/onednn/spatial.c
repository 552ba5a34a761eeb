/* Convolutions and pools. */
#include "image.h"
#include "lower.h"
#include "weights.h"

static layout channels_last(const builder *b, const motley_value *value) {
    layout shape = builder_shape(b, value);
    return layout_channels_last(shape.rank, shape.dims);
}

static motley_status fetch_image(builder *b, const operation *op, tensor *x) {
    return builder_fetch(b, operation_input(op, 0), channels_last(b, operation_input(op, 0)), x);
}

static motley_status start_request(builder *b, const operation *op, request *wanted, tensor *x) {
    MOTLEY_TRY(fetch_image(b, op, x));
    return image_request(op, builder_view(b, operation_input(op, 0)), wanted, b->error);
}

/* Convolutions */

/* The windows over an empty input see only padding, so the result is the bias. */
static motley_status lower_empty_convolution(builder *b, const operation *op) {
    layout shape = builder_shape(b, op->output);
    tensor result;
    if (operation_input(op, 2)) {
        result = builder_tensor(b, operation_input(op, 2));
        while (result.shape.rank < shape.rank - 1)
            result.shape = layout_with_axis(&result.shape, 1);
    } else {
        MOTLEY_TRY(builder_zero(b, &result));
    }
    MOTLEY_TRY(builder_arrange(b, &result, shape));
    return builder_define(b, op->output, result);
}

/* Weights that are inputs are packed by a step of their own, on every run. */
static motley_status emit_packing(builder *b, const request *wanted, place given,
                                  place *out_place) {
    dnnl_primitive_desc_t descriptor = NULL;
    MOTLEY_TRY(builder_describe(b, wanted, &descriptor));
    request reorder = {.kind = dnnl_reorder,
                       .source = wanted->weights,
                       .packed = library_argument_layout(descriptor, DNNL_ARG_WEIGHTS)};
    motley_status status = program_add_scratch(b->built, dnnl_memory_desc_get_size(reorder.packed),
                                               out_place, b->error);
    if (status == MOTLEY_OK)
        status =
            builder_emit(b, &reorder, ARGUMENTS({DNNL_ARG_FROM, given}, {DNNL_ARG_TO, *out_place}));
    dnnl_primitive_desc_destroy(descriptor);
    return status;
}

static motley_status emit_unpacked(builder *b, const operation *op, request *wanted, place from,
                                   place to) {
    argument bias = {0};
    if (operation_input(op, 2))
        bias = (argument){DNNL_ARG_BIAS, builder_tensor(b, operation_input(op, 2)).at};
    else
        wanted->bias.rank = 0;
    tensor given;
    place packed;
    MOTLEY_TRY(builder_fetch_dense(b, operation_input(op, 1), &given));
    MOTLEY_TRY(emit_packing(b, wanted, given.at, &packed));
    return builder_emit(
        b, wanted,
        ARGUMENTS({DNNL_ARG_SRC, from}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_DST, to}, bias));
}

motley_status lower_convolution(builder *b, const operation *op) {
    if (motley_view_count(builder_view(b, operation_input(op, 0))) == 0)
        return lower_empty_convolution(b, op);
    epilogue tail = {.result = op->output, .folds = operation_packs(op), .channel_axis = 1};
    epilogue_extend(b, &tail);
    request wanted;
    tensor x;
    tensor y;
    MOTLEY_TRY(start_request(b, op, &wanted, &x));
    MOTLEY_TRY(epilogue_destination(b, &tail, channels_last(b, op->output), &y));
    wanted.after = tail.after;

    int64_t channels = y.shape.dims[1];
    layer source = {.op = op,
                    .tail = &tail,
                    .channels = channels,
                    .channel_stride = layout_count(&wanted.weights) / channels,
                    .factor = 1,
                    .bias = operation_input(op, 2),
                    .bias_factor = 1};
    MOTLEY_TRY(tail.folds ? weights_emit(b, &source, &wanted, 1, x.at, y.at)
                          : emit_unpacked(b, op, &wanted, x.at, y.at));
    return epilogue_finish(b, &tail, y);
}

/* Pools */

static motley_status emit_pool(builder *b, const operation *op, const request *wanted, place from,
                               layout result) {
    tensor y;
    MOTLEY_TRY(builder_allocate(b, result, &y));
    MOTLEY_TRY(builder_emit(b, wanted, ARGUMENTS({DNNL_ARG_SRC, from}, {DNNL_ARG_DST, y.at})));
    return builder_define(b, op->output, y);
}

motley_status lower_pool(builder *b, const operation *op) {
    request wanted;
    tensor x;
    MOTLEY_TRY(start_request(b, op, &wanted, &x));
    return emit_pool(b, op, &wanted, x.at, channels_last(b, op->output));
}

/* The image is given as one column, since the kernel loops over rows but unrolls a row. */
motley_status lower_global_pool(builder *b, const operation *op) {
    tensor x;
    MOTLEY_TRY(fetch_image(b, op, &x));
    const int64_t *dims = x.shape.dims;
    int64_t pixels = layout_span(&x.shape, 2, x.shape.rank);
    request wanted = {
        .kind = dnnl_pooling,
        .algorithm = op->algorithm,
        .source = layout_channels_last(4, (int64_t[]){dims[0], dims[1], pixels, 1}),
        .destination = layout_channels_last(4, (int64_t[]){dims[0], dims[1], 1, 1}),
        .window = {.kernel = {pixels, 1}, .strides = {1, 1}},
    };
    return emit_pool(b, op, &wanted, x.at, builder_shape(b, op->output));
}
