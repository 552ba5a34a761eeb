/* TensorProto, with its elements raw, in a typed field, or in another file. */
#include "document.h"

#include "support/narrow.h"
#include "support/spill.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's raw data is used as it lies");

static size_t element_size(const motley_view *view) {
    return motley_dtype_bits(view->dtype) / 8;
}

motley_status read_layout(onnx_document *document, int32_t data_type, const int64_t *dims,
                          size_t rank, motley_view *out_view) {
    *out_view = (motley_view)MOTLEY_INIT(motley_view, .dtype = onnx_dtype(data_type));
    if (data_type <= 0)
        return MALFORMED(document, "it has no element type");
    if (out_view->dtype == MOTLEY_DTYPE_UNKNOWN)
        return FOREIGN(document, "%s", onnx_foreign_type(data_type));
    if (rank > MOTLEY_MAX_RANK)
        return FOREIGN(document, TOO_MANY_AXES);
    int64_t bits = motley_dtype_bits(out_view->dtype);
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return MALFORMED(document, "it has the negative dimension %" PRId64, dims[axis]);
        if (dims[axis] && __builtin_mul_overflow(bits, dims[axis], &bits))
            return MALFORMED(document, "its size does not fit in 64 bits");
        out_view->dims[out_view->rank++] = dims[axis];
    }
    return MOTLEY_OK;
}

static motley_status copy_tensor(onnx_document *document, const motley_view *view,
                                 motley_tensor **out_tensor) {
    const motley_host *host = document->host;
    document->kept_bytes += document->keeps_tensors ? motley_view_bytes(view) : 0;
    if (document->heap.spills)
        return spill_tensor(host->api, host->runtime, view, out_tensor, &document->error);
    return host->api->tensor_create(host->runtime, view, out_tensor, &document->error);
}

/* `view->data` is a whole piece of the document's heap. */
static motley_status adopt_piece(onnx_document *document, const motley_view *view,
                                 motley_tensor **out_tensor) {
    const motley_host *host = document->host;
    if (motley_view_bytes(view) < HEAP_LARGE || document->keeps_tensors)
        return copy_tensor(document, view, out_tensor);
    MOTLEY_TRY(host->api->tensor_wrap(host->runtime, view, heap_release_taken, view->data,
                                      out_tensor, &document->error));
    heap_take(view->data);
    return MOTLEY_OK;
}

/* Kernels take a bool to be 0 or 1. */
static void normalise_bools(const motley_view *view) {
    uint8_t *bools = view->data;
    for (int64_t i = view->dtype == MOTLEY_BOOL ? motley_view_count(view) : 0; i-- > 0;)
        bools[i] = bools[i] != 0;
}

static motley_status read_external(onnx_document *document, const Onnx__TensorProto *message,
                                   motley_view *view, motley_tensor **out_tensor) {
    const motley_host *host = document->host;
    uint64_t bytes = motley_view_bytes(view);
    const uint8_t *data;
    MOTLEY_TRY(find_external_data(document, message, bytes, &data));
    if (document->maps_external && bytes >= HEAP_LARGE && view->dtype != MOTLEY_BOOL &&
        (uintptr_t)data % element_size(view) == 0) {
        view->data = (void *)data;
        MOTLEY_TRY(host->api->tensor_wrap(host->runtime, view, mapping_release, document->external,
                                          out_tensor, &document->error));
        mapping_retain(document->external);
        return MOTLEY_OK;
    }
    MOTLEY_TRY(copy_tensor(document, view, out_tensor));
    const motley_view *copy = host->api->tensor_view(*out_tensor);
    memcpy(copy->data, data, bytes);
    normalise_bools(copy);
    if (bytes >= HEAP_LARGE)
        mapping_evict(document->external, (size_t)(data - document->external->bytes), bytes);
    return MOTLEY_OK;
}

static motley_status read_raw(onnx_document *document, const ProtobufCBinaryData *raw,
                              motley_view *view, motley_tensor **out_tensor) {
    char shape[MOTLEY_SHAPE_TEXT_SIZE];
    if (raw->len != motley_view_bytes(view))
        return MALFORMED(document, "it has %zu bytes, but %s %s calls for %" PRIu64, raw->len,
                         motley_dtype_name(view->dtype), motley_shape_text(view, NULL, shape),
                         motley_view_bytes(view));
    view->data = raw->data;
    normalise_bools(view);
    return adopt_piece(document, view, out_tensor);
}

/* The repeated field that holds a type's elements. */
typedef struct typed_field {
    size_t count;
    motley_view elements;
} typed_field;

static typed_field field_of(const Onnx__TensorProto *message, motley_dtype dtype) {
#define FIELD(name, type)                                                                          \
    ((typed_field){message->n_##name, {.dtype = (type), .data = message->name}})
    switch (dtype) {
    case MOTLEY_FLOAT32:
        return FIELD(float_data, MOTLEY_FLOAT32);
    case MOTLEY_FLOAT64:
        return FIELD(double_data, MOTLEY_FLOAT64);
    case MOTLEY_INT64:
        return FIELD(int64_data, MOTLEY_INT64);
    case MOTLEY_UINT32:
    case MOTLEY_UINT64:
        return FIELD(uint64_data, MOTLEY_UINT64);
    default:
        return FIELD(int32_data, MOTLEY_INT32);
    }
#undef FIELD
}

/* Packs wider integers, perhaps in place. Writers differ on whether they extend the sign, so both
 * the signed and the unsigned range pass. */
static motley_status narrow(onnx_document *document, const typed_field *field,
                            const motley_view *view) {
    size_t size = element_size(view);
    int64_t span = (int64_t)1 << motley_dtype_bits(view->dtype);
    for (size_t i = 0; i < field->count; i++) {
        int64_t value = operand_int(&field->elements, (int64_t)i);
        if (value < -span / 2 || value >= span)
            return MALFORMED(document, "element %zu is %" PRId64 ", which does not fit in %s", i,
                             value, motley_dtype_name(view->dtype));
        memcpy((char *)view->data + i * size, &value, size);
    }
    normalise_bools(view);
    return MOTLEY_OK;
}

static motley_status read_typed(onnx_document *document, const Onnx__TensorProto *message,
                                motley_view *view, motley_tensor **out_tensor) {
    typed_field field = field_of(message, view->dtype);
    char shape[MOTLEY_SHAPE_TEXT_SIZE];
    if (field.count != (uint64_t)motley_view_count(view))
        return MALFORMED(document, "it has %zu elements, but %s %s calls for %" PRId64, field.count,
                         motley_dtype_name(view->dtype), motley_shape_text(view, NULL, shape),
                         motley_view_count(view));
    view->data = field.elements.data;
    if (field.elements.dtype == view->dtype)
        return adopt_piece(document, view, out_tensor);
    if (document->keeps_tensors &&
        !(view->data = document_array(document, field.count, element_size(view))))
        return OUT_OF_MEMORY(document);
    MOTLEY_TRY(narrow(document, &field, view));
    return copy_tensor(document, view, out_tensor);
}

static motley_status read_elements(onnx_document *document, const Onnx__TensorProto *message,
                                   motley_view *view, motley_tensor **out_tensor) {
    if (message->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return read_external(document, message, view, out_tensor);
    if (message->raw_data.len)
        return read_raw(document, &message->raw_data, view, out_tensor);
    return read_typed(document, message, view, out_tensor);
}

/* A file has several such elements in a byte, the first in the lowest bits. */
static motley_status read_packed(onnx_document *document, const Onnx__TensorProto *message,
                                 const motley_view *view, motley_tensor **out_tensor) {
    const motley_api *api = document->host->api;
    const int64_t count = motley_view_count(view), bits = narrow_bits(view->dtype);
    motley_view bytes = MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT8, .rank = 1,
                                    .dims = {(count * bits + 7) / 8});
    motley_tensor *packed = NULL;
    MOTLEY_TRY(read_elements(document, message, &bytes, &packed));
    const motley_status status = copy_tensor(document, view, out_tensor);
    if (status == MOTLEY_OK) {
        const uint8_t *from = api->tensor_view(packed)->data;
        uint8_t *to = api->tensor_view(*out_tensor)->data;
        for (uint64_t bit = 0; bit < (uint64_t)(count * bits); bit += (uint64_t)bits)
            *to++ = from[bit / 8] >> bit % 8 & ((1U << bits) - 1);
    }
    api->tensor_release(packed);
    return status;
}

motley_status read_tensor(onnx_document *document, const Onnx__TensorProto *message,
                          motley_tensor **out_tensor) {
    motley_view view;
    MOTLEY_TRY(read_layout(document, message->data_type, message->dims, message->n_dims, &view));
    if (message->segment)
        return FOREIGN(document, "a tensor in segments");
    if (narrow_bits(view.dtype) < 8)
        return read_packed(document, message, &view, out_tensor);
    return read_elements(document, message, &view, out_tensor);
}

static bool has_type(const void *message) {
    return ((const Onnx__TensorProto *)message)->data_type > 0;
}

static motley_status read_named_tensor(onnx_document *document, motley_tensor **out_tensor) {
    const motley_api *api = document->host->api;
    const Onnx__TensorProto *message = document->message;
    motley_tensor *tensor;
    motley_status status = read_tensor(document, message, &tensor);
    if (status == MOTLEY_UNSUPPORTED)
        return MOTLEY_FAIL(&document->error, status, "%s is not supported",
                           document->error.message);
    MOTLEY_TRY(status);
    status = api->tensor_set_name(tensor, text_or_empty(message->name), &document->error);
    if (status == MOTLEY_OK)
        *out_tensor = tensor;
    else
        api->tensor_release(tensor);
    return status;
}

motley_status onnx_load_tensor(void *instance, const char *path, motley_tensor **out_tensor,
                               motley_error *error) {
    static const document_kind kind = {"tensor", &onnx__tensor_proto__descriptor, has_type};
    onnx_document document = {.host = instance, .path = path};
    motley_status status = document_open(&document, &kind);
    if (status == MOTLEY_OK)
        status = read_named_tensor(&document, out_tensor);
    return document_close(&document, status, error);
}
