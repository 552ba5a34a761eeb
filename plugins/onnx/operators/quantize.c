/* Quantising, and products with quantised operands. ConvInteger stands with Conv. */
#include "operator.h"
#include "support/narrow.h"

static bool is_single(const motley_view *view) {
    for (int32_t axis = 0; axis < view->rank; axis++)
        if (dims_conflict(view->dims[axis], 1))
            return false;
    return true;
}

static int64_t blocks_in(int64_t length, int64_t block) {
    return length < 0 ? ANY_DIM : length / block + (length % block != 0);
}

static motley_status expect_zero_type(const onnx_query *query, uint32_t zero, uint32_t codes) {
    const motley_view *given = query_input(query, zero);
    if (given && given->dtype != query->inputs[codes]->dtype)
        return REFUSE(query, "input %u is %s, but its zero point is %s", codes,
                      motley_dtype_name(query->inputs[codes]->dtype),
                      motley_dtype_name(given->dtype));
    return MOTLEY_OK;
}

/* One for all, one for each step along the axis, or one for each block. */
static motley_status expect_granularity(const onnx_query *query, uint32_t index, const char *name) {
    const int64_t block = motley_node_int(query->node, "block_size", 0);
    int32_t axis = 0;
    if (block < 0)
        return REFUSE(query, "block_size is %" PRId64, block);
    if (!query_input(query, index) || is_single(query->inputs[index]) || query->input->rank < 0)
        return MOTLEY_OK;
    if (query->input->rank != 1)
        MOTLEY_TRY(query_axis(query, 1, &axis));
    if (!block)
        return expect_vector(query, index, name, query->input->dims[axis]);
    motley_view wanted = *query->input;
    wanted.dims[axis] = blocks_in(wanted.dims[axis], block);
    return expect_shape(query, index, name, &wanted);
}

static motley_status infer_linear(const onnx_query *query) {
    MOTLEY_TRY(expect_granularity(query, 1, "the scale"));
    MOTLEY_TRY(expect_granularity(query, 2, "the zero point"));
    shape_copy(query->output, query->input);
    return MOTLEY_OK;
}

/* The attribute's 0 is no type. */
static motley_status stated_type(const onnx_query *query, motley_dtype absent) {
    query->output->dtype = absent;
    return motley_node_int(query->node, "output_dtype", 0)
               ? type_from_attribute(query, "output_dtype", absent)
               : MOTLEY_OK;
}

static bool holds_codes(motley_dtype dtype) {
    return dtype_is_minifloat(dtype)
               ? dtype != MOTLEY_FLOAT8_E8M0FNU
               : motley_dtype_code(dtype) <= MOTLEY_CODE_UINT && narrow_bits(dtype) <= 16;
}

static motley_status infer_quantize(const onnx_query *query) {
    const motley_view *zero = query_input(query, 2);
    MOTLEY_TRY(stated_type(query, zero ? zero->dtype : MOTLEY_UINT8));
    if (!holds_codes(query->output->dtype) || (zero && zero->dtype != query->output->dtype))
        return REFUSE(query, "it cannot quantise to %s%s", motley_dtype_name(query->output->dtype),
                      holds_codes(query->output->dtype) ? " with such a zero point" : "");
    return infer_linear(query);
}

static motley_status infer_dequantize(const onnx_query *query) {
    MOTLEY_TRY(stated_type(query, query->inputs[1]->dtype));
    const motley_dtype dtype = query->output->dtype;
    if (!holds_codes(query->input->dtype) && query->input->dtype != MOTLEY_INT32)
        return REFUSE(query, "%s is no quantised type", motley_dtype_name(query->input->dtype));
    if (dtype != MOTLEY_FLOAT32 && dtype != MOTLEY_FLOAT16 && dtype != MOTLEY_BFLOAT16)
        return REFUSE(query, "it cannot give %s", motley_dtype_name(dtype));
    MOTLEY_TRY(expect_zero_type(query, 2, 0));
    return infer_linear(query);
}

static motley_status infer_dynamic(const onnx_query *query) {
    query->output->dtype = query->inference->outputs[2]->dtype = MOTLEY_UINT8;
    shape_copy(query->output, query->input);
    shape_output(query, 1, &(motley_view){0});
    shape_output(query, 2, &(motley_view){0});
    return MOTLEY_OK;
}

/* Products */

motley_status expect_byte_operands(const onnx_query *query) {
    query->output->dtype = MOTLEY_INT32;
    for (uint32_t i = 0; i < 2; i++) {
        const motley_dtype dtype = query->inputs[i]->dtype;
        if (dtype != MOTLEY_INT8 && dtype != MOTLEY_UINT8)
            return MOTLEY_FAIL(
                query->error, dtype_is_minifloat(dtype) ? MOTLEY_UNSUPPORTED : MOTLEY_INVALID,
                "input %u is %s, and not int8 or uint8", i, motley_dtype_name(dtype));
        MOTLEY_TRY(expect_zero_type(query, i + 2, i));
    }
    return MOTLEY_OK;
}

/* One for all, or one for each row of A or column of B, in one matrix or in all. */
static motley_status expect_matrix_zeros(const onnx_query *query, uint32_t operand) {
    const motley_view *zeros = query_input(query, operand + 2);
    motley_view wanted = *query->inputs[operand];
    if (!zeros || is_single(zeros) || wanted.rank < 0)
        return MOTLEY_OK;
    if (wanted.rank < 2)
        return expect_scalar(query, operand + 2, "the zero point");
    const int32_t kept = wanted.rank - 2 + (int32_t)operand;
    wanted.dims[wanted.rank - 1 - operand] = 1;
    return expect_shape(query, operand + 2, "the zero point",
                        zeros->rank == 1 ? SHAPE(wanted.dims[kept]) : &wanted);
}

static motley_status infer_integer_product(const onnx_query *query) {
    MOTLEY_TRY(expect_byte_operands(query));
    MOTLEY_TRY(expect_matrix_zeros(query, 0));
    MOTLEY_TRY(expect_matrix_zeros(query, 1));
    return query->input->rank < 0 ? MOTLEY_OK : infer_matmul(query);
}

static motley_status shape_product(const onnx_query *query, int64_t depth, int64_t columns) {
    MOTLEY_TRY(expect_rank_at_least(query, 0, "A", 1));
    if (dims_conflict(query_dim(query, 0, -1), depth))
        return REFUSE(query, "A has shape %s, but the weights take %" PRId64 " elements",
                      SHAPE_TEXT(query->input), depth);
    shape_copy(query->output, query->input);
    query->output->dims[query->input->rank - 1] = columns;
    return MOTLEY_OK;
}

/* Exporters give these any shape. */
static motley_status expect_count(const onnx_query *query, uint32_t index, const char *name,
                                  int64_t count) {
    const motley_view *given = query_input(query, index);
    int64_t found = ANY_DIM;
    if (given && given->rank >= 0)
        MOTLEY_TRY(dim_product(query, given->dims, given->rank, &found));
    if (found > 0 && found != count)
        return REFUSE(query, "%s has shape %s, but must have %" PRId64 " elements", name,
                      SHAPE_TEXT(given), count);
    return MOTLEY_OK;
}

static motley_status expect_bytes(const onnx_query *query, uint32_t index) {
    const motley_dtype dtype = query->inputs[index]->dtype;
    return dtype == MOTLEY_UINT8
               ? MOTLEY_OK
               : REFUSE(query, "input %u is %s, and not uint8", index, motley_dtype_name(dtype));
}

static motley_status query_bits(const onnx_query *query, int64_t *out_bits) {
    *out_bits = motley_node_int(query->node, "bits", 4);
    return *out_bits == 2 || *out_bits == 4 || *out_bits == 8
               ? MOTLEY_OK
               : DECLINE(query, "weights of %" PRId64 " bits are not supported", *out_bits);
}

static motley_status query_block(const onnx_query *query, int64_t *out_block) {
    MOTLEY_TRY(query_count(query, "block_size", 128, out_block));
    return *out_block >= 16 && !(*out_block & (*out_block - 1))
               ? MOTLEY_OK
               : REFUSE(query, "block_size is %" PRId64 ", and no power of 2 from 16 on",
                        *out_block);
}

static motley_status infer_bits_product(const onnx_query *query) {
    int64_t depth, columns, bits, block;
    MOTLEY_TRY(query_count(query, "K", 0, &depth));
    MOTLEY_TRY(query_count(query, "N", 0, &columns));
    MOTLEY_TRY(query_bits(query, &bits));
    MOTLEY_TRY(query_block(query, &block));
    if (motley_node_int(query->node, "weight_prepacked", 0))
        return DECLINE(query, "weights that are packed for a GPU are not supported");
    const int64_t blocks = blocks_in(depth, block);
    const motley_view *zeros = query_input(query, 3);
    MOTLEY_TRY(expect_bytes(query, 1));
    MOTLEY_TRY(expect_count(query, 1, "B", columns * blocks * (block * bits / 8)));
    if (query_dim(query, 1, 0) > 0 && query_dim(query, 1, 0) != columns)
        return REFUSE(query, "B has shape %s, but N is %" PRId64, SHAPE_TEXT(query->inputs[1]),
                      columns);
    MOTLEY_TRY(expect_count(query, 2, "scales", columns * blocks));
    MOTLEY_TRY(expect_count(
        query, 3, "zero_points",
        columns * (zeros && zeros->dtype == MOTLEY_UINT8 ? blocks_in(blocks * bits, 8) : blocks)));
    MOTLEY_TRY(expect_vector(query, 5, "the bias", columns));
    return shape_product(query, depth, columns);
}

static motley_status infer_dequantizing_product(const onnx_query *query) {
    const int64_t block = motley_node_int(query->node, "block_size", 0);
    const int64_t depth = query_dim(query, 1, 0), columns = query_dim(query, 1, 1);
    const motley_dtype dtype = query->inputs[1]->dtype;
    if (motley_dtype_code(dtype) > MOTLEY_CODE_UINT || narrow_bits(dtype) > 8 || block < 0 ||
        block % 16 || block > INT32_MAX)
        return REFUSE(query, "it takes integers of up to 8 bits, in blocks of a multiple of 16");
    MOTLEY_TRY(expect_shape(query, 1, "B", SHAPE(depth, columns)));
    MOTLEY_TRY(expect_zero_type(query, 3, 1));
    for (uint32_t i = 2; i < 4; i++)
        if (query_input(query, i) && !is_single(query->inputs[i]))
            MOTLEY_TRY(
                expect_shape(query, i, i == 2 ? "the scale" : "the zero point",
                             block ? SHAPE(blocks_in(depth, block), columns) : SHAPE(columns)));
    return shape_product(query, depth, columns);
}

static motley_status infer_binary_product(const onnx_query *query) {
    const int64_t columns = query_dim(query, 1, 0);
    int64_t depth;
    MOTLEY_TRY(query_count(query, "K", 0, &depth));
    MOTLEY_TRY(expect_bytes(query, 1));
    MOTLEY_TRY(expect_shape(query, 1, "B", SHAPE(columns, blocks_in(depth, 8))));
    MOTLEY_TRY(expect_vector(query, 2, "the scale", columns));
    return shape_product(query, depth, columns);
}

/* The columns are the last axis of DequantizeMatMul's operands, and the first of the others'. A
 * MatMulNBits states how many it has, and its input 4 is by depth. */
static bool cut_quantised_product(const motley_node *node, motley_cut *cut) {
    if (cut->axis < node->outputs[0]->view->rank - 1)
        return cut_first_input(node, cut);
    if (!(cut->flags & MOTLEY_CUT_RESTATES) || motley_node_input(node, 4))
        return false;
    const bool has_columns_last = strcmp(node->op, "DequantizeMatMul") == 0;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !is_single(node->inputs[i]->view))
            cut->input_axes[i] = has_columns_last ? node->inputs[i]->view->rank - 1 : 0;
    cut->length_attribute = motley_node_attribute(node, "N") ? "N" : NULL;
    return true;
}

static bool cut_linear(const motley_node *node, motley_cut *cut) {
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] &&
            (node->inputs[i]->view->rank < 0 || shape_volume(node->inputs[i]->view) != 1))
            return false;
    return cut_first_input(node, cut);
}

/* GatherBlockQuantized */

static motley_status expect_block_operands(const onnx_query *query, motley_view data,
                                           int64_t bits) {
    int32_t axis;
    int64_t block;
    MOTLEY_TRY(onnx_axis(motley_node_int(query->node, "quantize_axis", 1), data.rank, &axis,
                         query->error));
    if (dtype_is_minifloat(data.dtype))
        return DECLINE(query, "data of %s is not supported", motley_dtype_name(data.dtype));
    if (bits < 8 && axis != data.rank - 1)
        return DECLINE(query, "packed data is supported only with blocks along its last axis");
    MOTLEY_TRY(query_block(query, &block));
    data.dims[axis] = blocks_in(data.dims[axis], block);
    MOTLEY_TRY(expect_shape(query, 2, "scales", &data));
    data.dims[axis] = blocks_in(data.dims[axis], 8 / bits);
    MOTLEY_TRY(expect_zero_type(query, 3, 0));
    return expect_shape(query, 3, "zero_points", &data);
}

static motley_status infer_block_gather(const onnx_query *query) {
    motley_view data = *query->input;
    const motley_view *indices = query->inputs[1];
    int64_t bits = 8;
    int32_t axis;
    MOTLEY_TRY(
        onnx_axis(motley_node_int(query->node, "gather_axis", 0), data.rank, &axis, query->error));
    if (!dtype_is_narrow(data.dtype)) {
        MOTLEY_TRY(expect_bytes(query, 0));
        MOTLEY_TRY(query_bits(query, &bits));
    }
    if (bits < 8 && axis == data.rank - 1)
        return REFUSE(query, "it cannot gather along the axis that is packed");
    MOTLEY_TRY(dim_product(query, (int64_t[]){data.dims[data.rank - 1], 8 / bits}, 2,
                           &data.dims[data.rank - 1]));
    MOTLEY_TRY(expect_block_operands(query, data, bits));
    if (indices->rank < 0)
        return MOTLEY_OK;
    MOTLEY_TRY(shape_append(query, data.dims, axis));
    MOTLEY_TRY(shape_append(query, indices->dims, indices->rank));
    return shape_append(query, data.dims + axis + 1, data.rank - axis - 1);
}

#define BLOCKS "axis:int block_size:int output_dtype:int "
#define WEIGHTED .flops = flops_of_matmul, .cut = cut_quantised_product
#define OWN_OPERATOR(op, inputs, rule, names)                                                      \
    OPERATOR(op, 1, 1, inputs, "T", FLOATS, rule, .domain = MOTLEY_DOMAIN, .attributes = (names),  \
             WEIGHTED)

const onnx_operator onnx_quantize_operators[] = {
    OPERATOR("QuantizeLinear", 10, NEWEST, "TAa", "A", FLOATS | INT32S, infer_quantize,
             .any_rank = true, .attributes = BLOCKS "precision:int saturate:flag",
             .cut = cut_linear),
    OPERATOR("DequantizeLinear", 10, NEWEST, "AAa", "A", 0, infer_dequantize, .any_rank = true,
             .attributes = BLOCKS, .cut = cut_linear),
    OPERATOR("DynamicQuantizeLinear", 11, NEWEST, "F", "AFA", 0, infer_dynamic, .any_rank = true),
    OPERATOR("MatMulInteger", 10, NEWEST, "AAaa", "A", 0, infer_integer_product, .any_rank = true,
             .flops = flops_of_matmul),
    MICROSOFT_OPERATOR("MatMulNBits", "TNTnxt", "T", FLOATS, infer_bits_product, WEIGHTED,
                       .attributes = "K:int! N:int! accuracy_level:int bits:int block_size:int! "
                                     "weight_prepacked:int"),
    MICROSOFT_OPERATOR("GatherBlockQuantized", "AXTa", "T", FLOATS, infer_block_gather,
                       .attributes = "bits:int block_size:int gather_axis:int quantize_axis:int"),
    OWN_OPERATOR("DequantizeMatMul", "TAUa", infer_dequantizing_product, "block_size:int"),
    OWN_OPERATOR("BinaryMatMul", "TNT", infer_binary_product, "K:int!"),
    {0}};
