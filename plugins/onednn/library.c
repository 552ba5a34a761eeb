#include "library.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <string.h>

#define DNNL_TRY(call)                                                                             \
    do {                                                                                           \
        dnnl_status_t tried = (call);                                                              \
        if (tried != dnnl_success)                                                                 \
            return tried;                                                                          \
    } while (0)

enum { SOURCE, WEIGHTS, BIAS, DESTINATION, OPERAND_COUNT };

#define INFERENCE dnnl_forward_inference

/* A struct in oneDNN 2, and a handle in oneDNN 3. */
typedef dnnl_memory_desc_t owned_layout;

#if DNNL_VERSION_MAJOR < 3

static dnnl_status_t layout_create(owned_layout *owned, int rank, const dnnl_dims_t dims,
                                   const dnnl_dim_t *strides, opaque_layout *out_layout) {
    *out_layout = owned;
    return strides ? dnnl_memory_desc_init_by_strides(owned, rank, dims, dnnl_f32, strides)
                   : dnnl_memory_desc_init_by_tag(owned, rank, dims, dnnl_f32, dnnl_format_tag_any);
}

static void layout_destroy(owned_layout *owned) {
    (void)owned;
}

static dnnl_status_t append_sum(dnnl_post_ops_t list) {
    return dnnl_post_ops_append_sum(list, 1);
}

static dnnl_status_t append_activation(dnnl_post_ops_t list, const activation *function) {
    return dnnl_post_ops_append_eltwise(list, 1, function->algorithm, function->alpha,
                                        function->beta);
}

static dnnl_status_t set_scale(dnnl_primitive_attr_t attributes, float scale) {
    return dnnl_primitive_attr_set_output_scales(attributes, 1, 0, &scale);
}

dnnl_status_t library_scale_argument(dnnl_engine_t engine, float scale,
                                     dnnl_exec_arg_t *out_argument) {
    (void)engine, (void)scale;
    *out_argument = (dnnl_exec_arg_t){0};
    return dnnl_success;
}

typedef union operation_desc {
    dnnl_convolution_desc_t convolution;
    dnnl_matmul_desc_t product;
    dnnl_pooling_desc_t pool;
    dnnl_batch_normalization_desc_t batch;
    dnnl_layer_normalization_desc_t layer;
    dnnl_softmax_desc_t softmax;
    dnnl_eltwise_desc_t unary;
    dnnl_binary_desc_t binary;
} operation_desc;

static dnnl_status_t fill_desc(operation_desc *desc, const request *wanted,
                               const opaque_layout *operands) {
    const sliding_window *window = &wanted->window;
    opaque_layout x = operands[SOURCE];
    opaque_layout w = operands[WEIGHTS];
    opaque_layout y = operands[DESTINATION];
    switch (wanted->kind) {
    case dnnl_convolution:
        return dnnl_dilated_convolution_forward_desc_init(
            &desc->convolution, INFERENCE, wanted->algorithm, x, w, operands[BIAS], y,
            window->strides, window->gaps, window->pad_begin, window->pad_end);
    case dnnl_matmul:
        return dnnl_matmul_desc_init(&desc->product, x, w, operands[BIAS], y);
    case dnnl_pooling:
        return dnnl_pooling_forward_desc_init(&desc->pool, INFERENCE, wanted->algorithm, x, y,
                                              window->strides, window->kernel, window->pad_begin,
                                              window->pad_end);
    case dnnl_batch_normalization:
        return dnnl_batch_normalization_forward_desc_init(&desc->batch, INFERENCE, x, wanted->alpha,
                                                          wanted->flags);
    case dnnl_layer_normalization:
        return dnnl_layer_normalization_forward_desc_init(&desc->layer, INFERENCE, x, NULL,
                                                          wanted->alpha, wanted->flags);
    case dnnl_softmax:
        return dnnl_softmax_forward_desc_init(&desc->softmax, INFERENCE, x, 1);
    case dnnl_eltwise:
        return dnnl_eltwise_forward_desc_init(&desc->unary, INFERENCE, wanted->algorithm, x,
                                              wanted->alpha, wanted->beta);
    case dnnl_binary:
        return dnnl_binary_desc_init(&desc->binary, wanted->algorithm, x, w, y);
    default:
        return dnnl_invalid_arguments;
    }
}

static dnnl_status_t describe_computation(dnnl_primitive_desc_t *out, dnnl_engine_t engine,
                                          const request *wanted, const opaque_layout *operands,
                                          const_dnnl_primitive_attr_t attributes) {
    operation_desc desc;
    DNNL_TRY(fill_desc(&desc, wanted, operands));
    return dnnl_primitive_desc_create(out, &desc, attributes, engine, NULL);
}

#else

static dnnl_status_t layout_create(owned_layout *owned, int rank, const dnnl_dims_t dims,
                                   const dnnl_dim_t *strides, opaque_layout *out_layout) {
    DNNL_TRY(strides ? dnnl_memory_desc_create_with_strides(owned, rank, dims, dnnl_f32, strides)
                     : dnnl_memory_desc_create_with_tag(owned, rank, dims, dnnl_f32,
                                                        dnnl_format_tag_any));
    *out_layout = *owned;
    return dnnl_success;
}

static void layout_destroy(owned_layout *owned) {
    dnnl_memory_desc_destroy(*owned);
}

static dnnl_status_t append_sum(dnnl_post_ops_t list) {
    return dnnl_post_ops_append_sum(list, 1, 0, dnnl_data_type_undef);
}

static dnnl_status_t append_activation(dnnl_post_ops_t list, const activation *function) {
    return dnnl_post_ops_append_eltwise(list, function->algorithm, function->alpha, function->beta);
}

static dnnl_status_t set_scale(dnnl_primitive_attr_t attributes, float scale) {
    (void)scale;
    return dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS, 0);
}

dnnl_status_t library_scale_argument(dnnl_engine_t engine, float scale,
                                     dnnl_exec_arg_t *out_argument) {
    *out_argument = (dnnl_exec_arg_t){.arg = DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS};
    dnnl_memory_desc_t one = NULL;
    DNNL_TRY(dnnl_memory_desc_create_with_tag(&one, 1, (dnnl_dims_t){1}, dnnl_f32, dnnl_a));
    dnnl_status_t status =
        dnnl_memory_create(&out_argument->memory, one, engine, DNNL_MEMORY_ALLOCATE);
    dnnl_memory_desc_destroy(one);
    DNNL_TRY(status);
    void *data = NULL;
    DNNL_TRY(dnnl_memory_get_data_handle(out_argument->memory, &data));
    *(float *)data = scale;
    return dnnl_success;
}

/* Those kernels block their weights by the size of the source. Matmul's own kernel is no way round
 * that: on AVX2, where oneDNN 3.7 lists it last, it gets some products wrong. */
static dnnl_status_t pass_over_brgconv(dnnl_primitive_desc_t *descriptor) {
    while (strstr(library_implementation(*descriptor), "brgconv"))
        if (dnnl_primitive_desc_next_impl(*descriptor) != dnnl_success) {
            dnnl_primitive_desc_destroy(*descriptor);
            *descriptor = NULL;
            return dnnl_unimplemented;
        }
    return dnnl_success;
}

static dnnl_status_t describe_computation(dnnl_primitive_desc_t *out, dnnl_engine_t engine,
                                          const request *wanted, const opaque_layout *operands,
                                          const_dnnl_primitive_attr_t attributes) {
    const sliding_window *window = &wanted->window;
    opaque_layout x = operands[SOURCE];
    opaque_layout y = operands[DESTINATION];
    switch (wanted->kind) {
    case dnnl_convolution:
        DNNL_TRY(dnnl_convolution_forward_primitive_desc_create(
            out, engine, INFERENCE, wanted->algorithm, x, operands[WEIGHTS], operands[BIAS], y,
            window->strides, window->gaps, window->pad_begin, window->pad_end, attributes));
        return wanted->fits_all_sizes ? pass_over_brgconv(out) : dnnl_success;
    case dnnl_matmul:
        return dnnl_matmul_primitive_desc_create(out, engine, x, operands[WEIGHTS], operands[BIAS],
                                                 y, attributes);
    case dnnl_pooling:
        return dnnl_pooling_forward_primitive_desc_create(
            out, engine, INFERENCE, wanted->algorithm, x, y, window->strides, window->kernel,
            window->gaps, window->pad_begin, window->pad_end, attributes);
    case dnnl_batch_normalization:
        return dnnl_batch_normalization_forward_primitive_desc_create(
            out, engine, INFERENCE, x, y, wanted->alpha, wanted->flags, attributes);
    case dnnl_layer_normalization:
        return dnnl_layer_normalization_forward_primitive_desc_create(
            out, engine, INFERENCE, x, y, NULL, wanted->alpha, wanted->flags, attributes);
    case dnnl_softmax:
        return dnnl_softmax_forward_primitive_desc_create(
            out, engine, INFERENCE, dnnl_softmax_accurate, x, y, 1, attributes);
    case dnnl_eltwise:
        return dnnl_eltwise_forward_primitive_desc_create(out, engine, INFERENCE, wanted->algorithm,
                                                          x, y, wanted->alpha, wanted->beta,
                                                          attributes);
    case dnnl_binary:
        return dnnl_binary_primitive_desc_create(out, engine, wanted->algorithm, x,
                                                 operands[WEIGHTS], y, attributes);
    default:
        return dnnl_invalid_arguments;
    }
}

#endif

/* All that a descriptor is made from. */
typedef struct ingredients {
    owned_layout owned[OPERAND_COUNT];
    opaque_layout operands[OPERAND_COUNT];
    dnnl_post_ops_t list;
    dnnl_primitive_attr_t attributes;
} ingredients;

static dnnl_status_t make_operands(ingredients *made, const request *wanted) {
    const layout *shapes[] = {&wanted->source, &wanted->weights, &wanted->bias,
                              &wanted->destination};
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (shapes[i]->rank == 0)
            continue;
        dnnl_dims_t dims = {0};
        dnnl_dims_t strides = {0};
        memcpy(dims, shapes[i]->dims, sizeof shapes[i]->dims);
        memcpy(strides, shapes[i]->strides, sizeof shapes[i]->strides);
        DNNL_TRY(layout_create(&made->owned[i], shapes[i]->rank, dims,
                               i == WEIGHTS && wanted->packs ? NULL : strides, &made->operands[i]));
    }
    if (wanted->packed)
        made->operands[wanted->kind == dnnl_reorder ? DESTINATION : WEIGHTS] = wanted->packed;
    return dnnl_success;
}

static dnnl_status_t make_attributes(ingredients *made, const post_ops *after) {
    DNNL_TRY(dnnl_post_ops_create(&made->list));
    if (after->accumulates)
        DNNL_TRY(append_sum(made->list));
    for (uint32_t i = 0; i < after->activation_count; i++)
        DNNL_TRY(append_activation(made->list, &after->activations[i]));

    DNNL_TRY(dnnl_primitive_attr_create(&made->attributes));
    if (after->scales)
        DNNL_TRY(set_scale(made->attributes, after->scale));
    /* The library's own scratchpad would tie a primitive to the thread that made it. */
    DNNL_TRY(dnnl_primitive_attr_set_scratchpad_mode(made->attributes, dnnl_scratchpad_mode_user));
    return dnnl_primitive_attr_set_post_ops(made->attributes, made->list);
}

static dnnl_status_t describe(ingredients *made, dnnl_engine_t engine, const request *wanted,
                              dnnl_primitive_desc_t *out_descriptor) {
    DNNL_TRY(make_operands(made, wanted));
    DNNL_TRY(make_attributes(made, &wanted->after));
    if (wanted->kind != dnnl_reorder)
        return describe_computation(out_descriptor, engine, wanted, made->operands,
                                    made->attributes);
    return dnnl_reorder_primitive_desc_create(out_descriptor, made->operands[SOURCE], engine,
                                              made->operands[DESTINATION], engine,
                                              made->attributes);
}

dnnl_status_t library_describe(dnnl_engine_t engine, const request *wanted,
                               dnnl_primitive_desc_t *out_descriptor) {
    ingredients made = {0};
    dnnl_status_t status = describe(&made, engine, wanted, out_descriptor);
    for (int i = 0; i < OPERAND_COUNT; i++)
        layout_destroy(&made.owned[i]);
    dnnl_post_ops_destroy(made.list);
    dnnl_primitive_attr_destroy(made.attributes);
    return status;
}

opaque_layout library_argument_layout(const_dnnl_primitive_desc_t descriptor, int argument) {
    return dnnl_primitive_desc_query_md(descriptor, dnnl_query_exec_arg_md, argument);
}

const char *library_implementation(const_dnnl_primitive_desc_t descriptor) {
    const char *name = "unknown";
    dnnl_primitive_desc_query(descriptor, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

bool library_is_reference(const_dnnl_primitive_desc_t descriptor) {
    return strstr(library_implementation(descriptor), "ref") != NULL;
}

bool library_is_direct(const_dnnl_primitive_desc_t descriptor) {
    const char *name = library_implementation(descriptor);
    return strncmp(name, "jit", 3) == 0 || strncmp(name, "br", 2) == 0;
}

int library_vector_width(void) {
    unsigned isa = dnnl_get_effective_cpu_isa();
    if ((isa & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core)
        return 16;
    return (isa & dnnl_cpu_isa_avx2) == dnnl_cpu_isa_avx2 ? 8 : 4;
}

motley_status library_check(dnnl_status_t status, const char *action, motley_error *error) {
    if (status == dnnl_success)
        return MOTLEY_OK;
    motley_status kind = status == dnnl_out_of_memory   ? MOTLEY_NO_MEMORY
                         : status == dnnl_unimplemented ? MOTLEY_UNSUPPORTED
                                                        : MOTLEY_FAILED;
    return MOTLEY_FAIL(error, kind, "oneDNN cannot %s: %s", action, dnnl_status2str(status));
}
