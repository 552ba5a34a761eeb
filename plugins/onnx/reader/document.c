#include "document.h"

#include "scope.h"
#include "sniff.h"

enum {
    /* protobuf-c recurses once for each nested message, with no limit but its allocator. This
     * much stack holds more subgraphs than the reader accepts. */
    STACK_BUDGET = 192 * 1024,
    /* The parser does not say where it is, so an eviction walks the whole mapping. A file gets no
     * more than this many. */
    EVICTIONS = 64
};

typedef struct parse_state {
    parse_heap *heap;
    const file_mapping *file;
    uintptr_t stack_start;
    size_t copied; /* since the last eviction */
    motley_status refusal;
} parse_state;

static void *parse_allocate(void *context, size_t bytes) {
    parse_state *state = context;
    if (state->stack_start - (uintptr_t)__builtin_frame_address(0) > STACK_BUDGET) {
        state->refusal = MOTLEY_LIMIT;
        return NULL;
    }
    /* What has been copied out of the file need not stay in memory beside its copy. */
    if (bytes >= HEAP_LARGE) {
        if (state->copied > state->file->size / EVICTIONS) {
            mapping_evict(state->file, 0, state->file->size);
            state->copied = 0;
        }
        state->copied += bytes;
    }
    void *piece = heap_allocate(state->heap, bytes);
    if (!piece)
        state->refusal = MOTLEY_NO_MEMORY;
    return piece;
}

static void parse_free(void *context, void *piece) {
    (void)context;
    heap_free(piece);
}

static motley_status explain(onnx_document *document, const document_kind *kind,
                             const file_mapping *file) {
    const char *format = sniff_format(file);
    if (format)
        return MALFORMED(document, "not an ONNX %s: %s", kind->noun, format);
    if (file->size > INT32_MAX)
        return MOTLEY_FAIL(&document->error, MOTLEY_LIMIT,
                           "an ONNX file holds less than 2 GiB; save the weights as external data");
    uint64_t uncut = sniff_uncut_size(file);
    if (uncut)
        return MALFORMED(document,
                         "the file is cut short: it has %zu bytes of at least %" PRIu64
                         "; download or copy it again",
                         file->size, uncut);
    return MALFORMED(document, "not an ONNX %s, or a damaged one; download or export it again",
                     kind->noun);
}

static motley_status parse(onnx_document *document, const document_kind *kind,
                           const file_mapping *file) {
    parse_state state = {.heap = &document->heap,
                         .file = file,
                         .stack_start = (uintptr_t)__builtin_frame_address(0)};
    ProtobufCAllocator allocator = {parse_allocate, parse_free, &state};
    if (file->size <= INT32_MAX)
        document->message =
            protobuf_c_message_unpack(kind->descriptor, &allocator, file->size, file->bytes);
    if (state.refusal == MOTLEY_NO_MEMORY)
        return OUT_OF_MEMORY(document);
    if (state.refusal == MOTLEY_LIMIT)
        return MOTLEY_FAIL(
            &document->error, MOTLEY_LIMIT,
            "graphs or types are nested too deeply; %d subgraphs may lie in each other",
            MAX_NESTING);
    if (!document->message || !kind->has_essentials(document->message))
        return explain(document, kind, file);
    return MOTLEY_OK;
}

motley_status document_open(onnx_document *document, const document_kind *kind) {
    document->error.struct_size = sizeof document->error;
    document->heap.host = document->host;
    file_mapping *file;
    MOTLEY_TRY(mapping_open(document->path, &file, &document->error));
    motley_status status = parse(document, kind, file);
    mapping_release(file);
    return status;
}

motley_status document_close(onnx_document *document, motley_status status, motley_error *error) {
    mapping_release(document->external);
    heap_destroy(&document->heap);
    if (status != MOTLEY_OK)
        motley_error_set(error, status, "%s", document->error.message);
    return status;
}

void *document_array(onnx_document *document, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return NULL;
    void *array = heap_allocate(&document->heap, bytes);
    return array ? memset(array, 0, bytes) : NULL;
}

const char *document_print(onnx_document *document, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : document_array(document, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

motley_status document_blame(onnx_document *document, motley_status status, const char *kind,
                             const char *name) {
    if (status != MOTLEY_OK)
        motley_error_set(&document->error, status, "%s \"%.200s\": %s", kind, text_or_empty(name),
                         document->error.message);
    return status;
}
