#include "mutate.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

#define FLAGS (JSON_ALLOW_NUL | JSON_DECODE_ANY)

/* A member of an object or an array. */
typedef struct place {
    json_t *parent, *value;
    const char *key;
    size_t index;
} place;

static size_t draw(unsigned *seed, size_t count) {
    return (size_t)rand_r(seed) / 16 % count;
}

/* Each of the `*seen` members is as likely to be the one. */
static void choose(json_t *parent, unsigned *seed, size_t *seen, place *chosen) {
    place each = {.parent = parent};
    json_array_foreach (parent, each.index, each.value) {
        *chosen = draw(seed, ++*seen) ? *chosen : each;
        choose(each.value, seed, seen, chosen);
    }
    json_object_foreach (parent, each.key, each.value) {
        *chosen = draw(seed, ++*seen) ? *chosen : each;
        choose(each.value, seed, seen, chosen);
    }
}

static json_t *edge_value(const json_t *old, unsigned *seed) {
    static const char *const edges[] = {
        "[0, 1, -1, 2, 3, 64, 65, 256, 1025, 65536, 2147483647, 2147483648, -2147483649, "
        "4294967296, 9007199254740993, 4611686018427387904, 9223372036854775807, "
        "-9223372036854775808, 0.5, -0.0, 1e-9, 1e-320, 1e9, 1e18, 1e19, 3.5e38, 1e308, -1e308]",
        "[\"\", \"0\", \"-1\", \"1\", \"0.000000001\", \"4000000000\", \"9223372036\", \"1ns\", "
        "\"1ms\", \"10000d\", \"8000000TiB\", \"9999-12-31T23:59:59Z\", \"..\", \"a/../b\", "
        "\"a\\u0000b\", \"\\n\", \"%s%n\", \"\\u00e9\\ud83d\\ude00\"]",
        "[null, true, false, [], {}, [[]], [null], [0], [\"\"], {\"\": {}}]"};
    const size_t kind = draw(seed, 3) == 0    ? draw(seed, 3)
                        : json_is_number(old) ? 0
                        : json_is_string(old) ? 1
                                              : 2;
    json_t *list = json_loads(edges[kind], FLAGS, NULL);
    json_t *value = json_incref(json_array_get(list, draw(seed, json_array_size(list))));
    json_decref(list);
    return value;
}

/* NULL if the result is not UTF-8. */
static json_t *changed_text(const json_t *old, unsigned *seed) {
    char text[1200] = "";
    size_t size = json_string_length(old) < 1000 ? json_string_length(old) : 0;
    memcpy(text, size ? json_string_value(old) : "", size);
    if (draw(seed, 4))
        return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, size, size + 32));
    memset(text + size, 'a', sizeof text - size);
    return json_stringn(text, ((size_t)16 << draw(seed, 7)) - 1 + draw(seed, 3));
}

static void change(json_t *root, unsigned *seed) {
    place at = {0}, other = {0};
    choose(root, seed, &(size_t){0}, &at);
    choose(root, seed, &(size_t){0}, &other);
    if (!at.parent)
        return;
    json_t *value = NULL;
    switch (draw(seed, 8)) {
    case 0:
        (void)(at.key ? json_object_del(at.parent, at.key)
                      : json_array_remove(at.parent, at.index));
        return;
    case 1:
        if (at.key && other.key)
            (void)json_object_set_new(at.parent, other.key, json_deep_copy(other.value));
        for (size_t count = (size_t)1 << draw(seed, 7); !at.key && count > 0; count--)
            (void)json_array_append(at.parent, at.value);
        return;
    case 2:
        value = draw(seed, 4) ? json_deep_copy(other.value) : json_pack("[O]", at.value);
        break;
    case 3:
    case 4:
        value = json_is_string(at.value) ? changed_text(at.value, seed) : NULL;
        break;
    default:
        break;
    }
    value = value ? value : edge_value(at.value, seed);
    (void)(at.key ? json_object_set_new(at.parent, at.key, value)
                  : json_array_set_new(at.parent, at.index, value));
}

size_t mutate_json(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    size_t start = size;
    for (size_t i = 0, seen = 0; i < size; i++)
        if (bytes[i] == '{' && (i < 2 || !bytes[i - 1] || bytes[i - 1] == '\n') &&
            !draw(&seed, ++seen))
            start = i;
    json_error_t parsed;
    json_t *root =
        json_loadb((char *)bytes + start, size - start, FLAGS | JSON_DISABLE_EOF_CHECK, &parsed);
    if (!root)
        return 0;
    change(root, &seed);
    char *text = json_dumps(root, JSON_COMPACT);
    json_decref(root);
    const size_t end = start + (size_t)parsed.position, length = text ? strlen(text) : room;
    const bool fits = start + length + size - end < room;
    if (text && fits) {
        memmove(bytes + start + length, bytes + end, size - end);
        memcpy(bytes + start, text, length); /* NOLINT: an input has no terminator */
    }
    free(text);
    return fits ? start + length + size - end : 0;
}
