/* SparseTensorProto, which becomes a dense tensor. */
#include "document.h"

/* A few bytes of a file must not claim more memory than a dense tensor in it could. */
#define MAX_DENSE_BYTES INT32_MAX

/* An index is a position in the flattened tensor, or a row of coordinates. */
static int64_t position_of(const motley_view *indices, int64_t row, const motley_view *dense) {
    if (indices->rank == 1)
        return operand_int(indices, row);
    int64_t position = 0;
    for (int32_t axis = 0; axis < dense->rank; axis++) {
        int64_t coordinate = operand_int(indices, row * dense->rank + axis);
        if (coordinate < 0 || coordinate >= dense->dims[axis])
            return -1;
        position = position * dense->dims[axis] + coordinate;
    }
    return position;
}

static motley_status scatter(onnx_document *document, const motley_view *values,
                             const motley_view *indices, const motley_view *dense) {
    bool has_rows = indices->rank == 1 || (indices->rank == 2 && indices->dims[1] == dense->rank);
    if (values->rank != 1 || !has_rows || indices->dims[0] != values->dims[0] ||
        motley_dtype_code(indices->dtype) != MOTLEY_CODE_INT)
        return MALFORMED(document, "its sparse indices do not match its values");
    size_t size = motley_dtype_bits(dense->dtype) / 8;
    for (int64_t row = 0; row < values->dims[0]; row++) {
        int64_t position = position_of(indices, row, dense);
        if (position < 0 || position >= motley_view_count(dense))
            return MALFORMED(document, "sparse index %" PRId64 " is out of range", row);
        memcpy((char *)dense->data + (size_t)position * size,
               (const char *)values->data + (size_t)row * size, size);
    }
    return MOTLEY_OK;
}

typedef struct sparse_parts {
    motley_tensor *values, *indices, *dense;
} sparse_parts;

static motley_status expand(onnx_document *document, const Onnx__SparseTensorProto *message,
                            sparse_parts *parts) {
    const motley_api *api = document->host->api;
    motley_view view;
    MOTLEY_TRY(
        read_layout(document, message->values->data_type, message->dims, message->n_dims, &view));
    if (motley_view_bytes(&view) > MAX_DENSE_BYTES)
        return MOTLEY_FAIL(&document->error, MOTLEY_LIMIT,
                           "a sparse tensor must expand to less than 2 GiB");
    document->kept_bytes += document->keeps_tensors ? motley_view_bytes(&view) : 0;
    MOTLEY_TRY(read_tensor(document, message->values, &parts->values));
    if (message->indices)
        MOTLEY_TRY(read_tensor(document, message->indices, &parts->indices));
    else if (motley_view_count(api->tensor_view(parts->values)))
        return MALFORMED(document, "a sparse tensor needs indices for its values");
    MOTLEY_TRY(api->tensor_create(document->host->runtime, &view, &parts->dense, &document->error));
    if (!message->indices)
        return MOTLEY_OK;
    return scatter(document, api->tensor_view(parts->values), api->tensor_view(parts->indices),
                   api->tensor_view(parts->dense));
}

motley_status read_sparse_tensor(onnx_document *document, const Onnx__SparseTensorProto *message,
                                 motley_tensor **out_tensor) {
    const motley_api *api = document->host->api;
    if (!message->values)
        return MALFORMED(document, "a sparse tensor needs values");
    sparse_parts parts = {0};
    motley_status status = expand(document, message, &parts);
    if (status == MOTLEY_OK)
        *out_tensor = api->tensor_retain(parts.dense);
    api->tensor_release(parts.values);
    api->tensor_release(parts.indices);
    api->tensor_release(parts.dense);
    return status;
}
