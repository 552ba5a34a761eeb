#include "mutate.h"

#include "generated/onnx.pb-c.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ANY_OF(array, seed) ((array)[(size_t)rand_r(seed) % (sizeof(array) / sizeof *(array))])

enum { MOST_PLACES = 4096 };

/* An element of a field that is present. */
typedef struct place {
    ProtobufCType type;
    size_t width;
    char *value;
    char **list; /* NULL unless the field is repeated */
    size_t *count;
} place;

typedef struct places {
    size_t count;
    place items[MOST_PLACES];
} places;

static size_t width_of(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    default:
        return sizeof(int32_t);
    }
}

static void gather(ProtobufCMessage *message, places *found) {
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        char *quantifier = (char *)message + field->quantifier_offset;
        place at = {field->type, width_of(field->type), (char *)message + field->offset, NULL,
                    NULL};
        size_t count = 0;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            at.list = (char **)at.value;
            at.count = (size_t *)quantifier;
            at.value = *at.list;
            count = *at.count;
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            count = *(uint32_t *)quantifier == field->id;
        } else {
            count = field->quantifier_offset ? *(protobuf_c_boolean *)quantifier != 0
                                             : *(void **)at.value != NULL;
        }
        for (; count--; at.value += at.width) {
            if (found->count < MOST_PLACES)
                found->items[found->count++] = at;
            if (at.type == PROTOBUF_C_TYPE_MESSAGE)
                gather(*(ProtobufCMessage **)at.value, found);
        }
    }
}

static int64_t odd_integer(unsigned *seed) {
    static const int64_t edges[] = {
        0, 0, 0, 0, 4, 8, 16, 64, 1 << 16, INT32_MAX, 1LL << 32, 1LL << 48, 1LL << 62, INT64_MAX};
    uint64_t number = (uint64_t)ANY_OF(edges, seed) + (uint64_t)(rand_r(seed) % 5 - 1);
    return (int64_t)(rand_r(seed) % 4 ? number : -number);
}

static float odd_float(unsigned *seed) {
    static const float edges[] = {0, -1, 0.5F, 3, 1e-40F, 3e9F, 1e19F, -3e38F, INFINITY, NAN};
    return ANY_OF(edges, seed);
}

/* Raw bytes are most likely a tensor's integers or floats. */
static void change_element(ProtobufCBinaryData *raw, unsigned *seed) {
    int64_t integer = odd_integer(seed);
    float real = odd_float(seed);
    size_t width = rand_r(seed) % 3 && raw->len >= sizeof integer ? sizeof integer : sizeof real;
    if (raw->len >= width)
        memcpy(raw->data + (size_t)rand_r(seed) % (raw->len / width) * width,
               width == sizeof real ? (void *)&real : (void *)&integer, width);
}

/* `spare` has room for any list. */
static void change(const place *at, const place *other, char *spare, unsigned *seed) {
    if (at->list && rand_r(seed) % 3 == 0) { /* drops the element, or doubles it */
        size_t before = (size_t)(at->value - *at->list), rest = *at->count * at->width - before;
        bool drops = rand_r(seed) % 2;
        memcpy(spare, *at->list, before + at->width);
        memcpy(spare + before + (drops ? 0 : at->width), at->value + (drops ? at->width : 0),
               rest - (drops ? at->width : 0));
        *at->list = spare;
        *at->count = drops ? *at->count - 1 : *at->count + 1;
    } else if (at->type == PROTOBUF_C_TYPE_STRING) {
        *(const char **)at->value = other->type == at->type ? *(const char **)other->value : "";
    } else if (at->type == PROTOBUF_C_TYPE_BYTES) {
        change_element((ProtobufCBinaryData *)at->value, seed);
    } else if (at->type == PROTOBUF_C_TYPE_FLOAT) {
        *(float *)at->value = odd_float(seed);
    } else if (at->type == PROTOBUF_C_TYPE_INT64) {
        *(int64_t *)at->value = odd_integer(seed);
    } else if (at->type == PROTOBUF_C_TYPE_INT32) {
        *(int32_t *)at->value = rand_r(seed) % 27; /* an element type */
    }
}

/* A change makes fields share memory, so all of it comes from one block that is never freed. */
static void *take(void *used, size_t size) {
    static max_align_t block[1 << 16];
    size_t first = *(size_t *)used;
    *(size_t *)used += size / sizeof *block + 1;
    return *(size_t *)used <= sizeof block / sizeof *block ? block + first : NULL;
}

static void keep(void *used, void *memory) {
    (void)used, (void)memory;
}

size_t mutate_model(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    static places found;
    size_t used = 0;
    ProtobufCAllocator allocator = {take, keep, &used};
    Onnx__ModelProto *model = onnx__model_proto__unpack(&allocator, size, bytes);
    char *spare = take(&used, (size + 1) * sizeof(ProtobufCBinaryData));
    found.count = 0;
    if (model && spare)
        gather(&model->base, &found);
    if (!found.count)
        return 0;
    const place *at = &found.items[(size_t)rand_r(&seed) % found.count];
    change(at, &found.items[(size_t)rand_r(&seed) % found.count], spare, &seed);
    return onnx__model_proto__get_packed_size(model) <= room ? onnx__model_proto__pack(model, bytes)
                                                             : 0;
}
