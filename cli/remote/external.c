/* Unpacking a model would copy its weights, so this steps over the fields of the mapped file, with
 * the schema to say which are messages. */
#include "external.h"

#include "blobs.h"
#include "generated/onnx.pb-c.h"
#include "support/beside.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DEPTH = 1000 };

typedef struct span {
    const uint8_t *next, *end;
} span;

typedef struct wire_field {
    const ProtobufCFieldDescriptor *known; /* NULL if the schema lacks it */
    uint64_t number;                       /* of a varint */
    span bytes;                            /* of a string or a message */
} wire_field;

static bool read_varint(span *from, uint64_t *out_value) {
    *out_value = 0;
    for (int shift = 0; shift < 64 && from->next < from->end; shift += 7) {
        *out_value |= (uint64_t)(*from->next & 0x7f) << shift;
        if (!(*from->next++ & 0x80))
            return true;
    }
    return false;
}

/* False at the end, and at the first thing that is not protobuf. */
static bool read_field(span *from, const ProtobufCMessageDescriptor *type, wire_field *field) {
    uint64_t tag, size = 0;
    if (!read_varint(from, &tag) || tag >> 3 == 0 || tag > UINT32_MAX)
        return false;
    *field =
        (wire_field){.known = protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3))};
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return read_varint(from, &field->number);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    default:
        if ((tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || !read_varint(from, &size))
            return false;
    }
    if (size > (uint64_t)(from->end - from->next))
        return false;
    field->bytes = (span){from->next, from->next + size};
    from->next += size;
    return true;
}

static bool is_field(const wire_field *field, const char *name) {
    return field->known && strcmp(field->known->name, name) == 0;
}

static size_t size_of(span bytes) {
    return bytes.next ? (size_t)(bytes.end - bytes.next) : 0;
}

/* Empty unless the entry's key is "location". */
static span location_in(span entry) {
    span value = {0};
    bool is_location = false;
    for (wire_field field;
         read_field(&entry, &onnx__string_string_entry_proto__descriptor, &field);)
        if (is_field(&field, "value"))
            value = field.bytes;
        else if (is_field(&field, "key"))
            is_location = size_of(field.bytes) == 8 && memcmp(field.bytes.next, "location", 8) == 0;
    return is_location ? value : (span){0};
}

/* Without empty steps and ".", so that a file has one name. */
static motley_status add_location(span location, json_t *files, motley_error *error) {
    char written[PATH_MAX], name[PATH_MAX] = "";
    if (size_of(location) >= sizeof written)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the name of its external data is too long");
    (void)snprintf(written, sizeof written, "%.*s", (int)size_of(location),
                   (const char *)location.next);
    bool is_plain = *written != '/' && text_is_printable(written);
    for (const char *step = written; *(step += strspn(step, "/"));) {
        int length = (int)strcspn(step, "/");
        is_plain &= length != 2 || strncmp(step, "..", 2) != 0;
        if (length != 1 || *step != '.')
            append_text(name, sizeof name, "%s%.*s", *name ? "/" : "", length, step);
        step += length;
    }
    if (!is_plain)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "external data \"%s\": the path must be in UTF-8, relative to the "
                           "model's folder, and without \"..\"",
                           written);
    return json_object_set_new(files, name, json_null()) == 0 ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static motley_status read_tensor(span tensor, json_t *files, motley_error *error) {
    span location = {0};
    bool is_external = false;
    for (wire_field field; read_field(&tensor, &onnx__tensor_proto__descriptor, &field);)
        if (is_field(&field, "data_location"))
            is_external = field.number == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
        else if (is_field(&field, "external_data") && !location.next)
            location = location_in(field.bytes);
    return is_external && size_of(location) ? add_location(location, files, error) : MOTLEY_OK;
}

static motley_status read_message(span message, const ProtobufCMessageDescriptor *type, int depth,
                                  json_t *files, motley_error *error) {
    if (type == &onnx__tensor_proto__descriptor)
        return read_tensor(message, files, error);
    if (depth == MAX_DEPTH)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "graphs or types are nested too deeply");
    for (wire_field field; read_field(&message, type, &field);)
        if (field.known && field.known->type == PROTOBUF_C_TYPE_MESSAGE && size_of(field.bytes))
            MOTLEY_TRY(read_message(field.bytes, field.known->descriptor, depth + 1, files, error));
    return MOTLEY_OK;
}

static motley_status read_files(span model, json_t *files, motley_error *error) {
    return read_message(model, &onnx__model_proto__descriptor, 0, files, error);
}

/* The last field of that name; empty if there is none. */
static span field_named(span message, const ProtobufCMessageDescriptor *type, const char *name) {
    span found = {0};
    for (wire_field field; read_field(&message, type, &field);)
        if (is_field(&field, name))
            found = field.bytes;
    return found;
}

static motley_status read_inputs(span model, json_t *names, motley_error *error) {
    const span graph = field_named(model, &onnx__model_proto__descriptor, "graph");
    const ProtobufCMessageDescriptor *type = &onnx__graph_proto__descriptor;
    wire_field field;
    for (span rest = graph; read_field(&rest, type, &field);) {
        if (!is_field(&field, "input"))
            continue;
        span name = field_named(field.bytes, field.known->descriptor, "name");
        if (size_of(name) && json_object_setn_new_nocheck(names, (const char *)name.next,
                                                          size_of(name), json_null()) != 0)
            return OUT_OF_MEMORY(error);
    }
    for (span rest = graph; read_field(&rest, type, &field);) {
        if (!is_field(&field, "initializer"))
            continue;
        span name = field_named(field.bytes, field.known->descriptor, "name");
        if (size_of(name))
            (void)json_object_deln(names, (const char *)name.next, size_of(name));
    }
    return MOTLEY_OK;
}

static motley_status read_model(const char *model,
                                motley_status (*read)(span, json_t *, motley_error *),
                                json_t *found, motley_error *error) {
    int file;
    uint64_t size;
    MOTLEY_TRY(open_regular(model, &file, &size, error));
    const uint8_t *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    motley_status status = bytes == MAP_FAILED ? fail_with_errno(error) : MOTLEY_OK;
    (void)close(file);
    if (bytes && status == MOTLEY_OK) {
        status = read((span){bytes, bytes + size}, found, error);
        (void)munmap((void *)bytes, size);
    }
    return in_context(status, error, "%s", model);
}

motley_status find_external_files(const char *model, json_t *files, motley_error *error) {
    return read_model(model, read_files, files, error);
}

motley_status find_needed_inputs(const char *model, json_t *names, motley_error *error) {
    return read_model(model, read_inputs, names, error);
}

motley_status locate_external_file(const char *model, const char *name, char path[PATH_MAX],
                                   motley_error *error) {
    return in_context(resolve_beside(model, name, path, error), error, "%s: external data \"%s\"",
                      model, name);
}
