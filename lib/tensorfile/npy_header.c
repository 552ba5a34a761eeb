/* The header of a .npy file: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "npy.h"
#include "support/arrays.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WORD_SIZE 32

static const struct {
    motley_dtype dtype;
    const char *code;
} types[] = {{MOTLEY_BOOL, "b1"},    {MOTLEY_INT8, "i1"},    {MOTLEY_INT16, "i2"},
             {MOTLEY_INT32, "i4"},   {MOTLEY_INT64, "i8"},   {MOTLEY_UINT8, "u1"},
             {MOTLEY_UINT16, "u2"},  {MOTLEY_UINT32, "u4"},  {MOTLEY_UINT64, "u8"},
             {MOTLEY_FLOAT16, "f2"}, {MOTLEY_FLOAT32, "f4"}, {MOTLEY_FLOAT64, "f8"}};

/* What NumPy's other kinds of element are, by their letter. */
static const struct {
    const char *letters;
    const char *what;
} other_kinds[] = {{"O", "Python objects"},  {"SUa", "strings"},       {"c", "complex numbers"},
                   {"Mm", "dates or times"}, {"f", "extended floats"}, {"V", "untyped bytes"}};

static motley_status damaged(const char *expected, motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "the .npy header is damaged: expected %s", expected);
}

static void skip_space(const char **cursor) {
    *cursor += strspn(*cursor, " \t\r\n");
}

static bool take(const char **cursor, const char *token) {
    skip_space(cursor);
    if (strncmp(*cursor, token, strlen(token)) != 0)
        return false;
    *cursor += strlen(token);
    return true;
}

static bool take_string(const char **cursor, char word[WORD_SIZE]) {
    if (!take(cursor, "'") && !take(cursor, "\""))
        return false;
    const char *end = strchr(*cursor, (*cursor)[-1]);
    if (!end || end - *cursor >= WORD_SIZE)
        return false;
    (void)snprintf(word, WORD_SIZE, "%.*s", (int)(end - *cursor), *cursor);
    *cursor = end + 1;
    return true;
}

static motley_status refuse_type(const char *descr, char letter, motley_error *error) {
    const char *what = "elements of an unknown type";
    for (size_t i = 0; letter && i < COUNT_OF(other_kinds); i++)
        if (strchr(other_kinds[i].letters, letter))
            what = other_kinds[i].what;
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "the array holds %s ('%s'); save plain numbers, as in "
                       "numpy.save(FILE, array.astype(\"float32\"))",
                       what, descr);
}

static motley_status parse_type(const char **cursor, npy_header *header, motley_error *error) {
    if (take(cursor, "["))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the array is structured, with named fields; save one field, as in "
                           "numpy.save(FILE, array[\"NAME\"])");
    char descr[WORD_SIZE];
    if (!take_string(cursor, descr))
        return damaged("a type", error);
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    header->swapped = (*descr == '<' || *descr == '>') && *descr != NPY_HOST_ORDER;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(code, types[i].code) == 0)
            header->view.dtype = types[i].dtype;
    return header->view.dtype ? MOTLEY_OK : refuse_type(descr, *code, error);
}

static motley_status parse_order(const char **cursor, npy_header *header, motley_error *error) {
    header->fortran_order = take(cursor, "True");
    if (!header->fortran_order && !take(cursor, "False"))
        return damaged("True or False", error);
    return MOTLEY_OK;
}

static bool take_dimension(const char **cursor, int64_t *out_size) {
    skip_space(cursor);
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end = NULL;
    errno = 0;
    *out_size = strtoll(*cursor, &end, 10);
    *cursor = end + (*end == 'L'); /* as Python 2 wrote long integers */
    return errno == 0;
}

static motley_status parse_shape(const char **cursor, npy_header *header, motley_error *error) {
    motley_view *view = &header->view;
    if (!take(cursor, "("))
        return damaged("a shape", error);
    for (bool separated = true; !take(cursor, ")"); separated = take(cursor, ",")) {
        int64_t size = 0;
        if (!separated || !take_dimension(cursor, &size))
            return damaged("a dimension", error);
        if (view->rank == MOTLEY_MAX_RANK)
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the array has more than %d dimensions",
                               MOTLEY_MAX_RANK);
        view->dims[view->rank++] = size;
    }
    return MOTLEY_OK;
}

static const struct {
    const char *key;
    motley_status (*parse)(const char **cursor, npy_header *header, motley_error *error);
} entries[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static motley_status parse_entry(const char **cursor, unsigned *seen, npy_header *header,
                                 motley_error *error) {
    char key[WORD_SIZE];
    if (!take_string(cursor, key) || !take(cursor, ":"))
        return damaged("a key", error);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(key, entries[i].key) != 0 || *seen & 1U << i)
            continue;
        *seen |= 1U << i;
        return entries[i].parse(cursor, header, error);
    }
    return damaged("descr, fortran_order and shape, once each", error);
}

static motley_status count_bytes(npy_header *header, motley_error *error) {
    const motley_view *view = &header->view;
    char shape[MOTLEY_SHAPE_TEXT_SIZE];
    /* A zero does not excuse the other dimensions, since strides are made of them. */
    int64_t extent = motley_dtype_bits(view->dtype);
    for (int32_t axis = 0; axis < view->rank; axis++)
        if (view->dims[axis] && __builtin_mul_overflow(extent, view->dims[axis], &extent))
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "the .npy header is damaged: no array has the shape %s",
                               motley_shape_text(view, NULL, shape));
    header->bytes = motley_view_bytes(view);
    return MOTLEY_OK;
}

motley_status npy_parse_header(const char *text, size_t length, npy_header *header,
                               motley_error *error) {
    *header = (npy_header){.view = MOTLEY_INIT(motley_view, .rank = 0)};
    const char *cursor = text;
    unsigned seen = 0;
    if (!take(&cursor, "{"))
        return damaged("a dictionary", error);
    for (bool separated = true; !take(&cursor, "}"); separated = take(&cursor, ",")) {
        if (!separated)
            return damaged("a comma", error);
        MOTLEY_TRY(parse_entry(&cursor, &seen, header, error));
    }
    if (seen != (1U << COUNT_OF(entries)) - 1)
        return damaged("descr, fortran_order and shape", error);
    skip_space(&cursor);
    if (cursor != text + length)
        return damaged("only spaces after the dictionary", error);
    return count_bytes(header, error);
}

static const char *code_of(motley_dtype dtype) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return types[i].code;
    return NULL;
}

size_t npy_format_header(const motley_view *view, char text[NPY_FORMAT_SIZE]) {
    enum { PREAMBLE_SIZE = NPY_MAGIC_SIZE + 4, ALIGNMENT = 64 };
    const char *code = code_of(view->dtype);
    if (!code)
        return 0;
    int used = PREAMBLE_SIZE;
    used += sprintf(text + used, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                    motley_dtype_bits(view->dtype) == 8 ? '|' : NPY_HOST_ORDER, code);
    for (int32_t axis = 0; axis < view->rank; axis++)
        used += sprintf(text + used, "%s%" PRId64, axis ? ", " : "", view->dims[axis]);
    used += sprintf(text + used, "%s), }", view->rank == 1 ? "," : "");
    used += sprintf(text + used, "%*s\n", ALIGNMENT - 1 - used % ALIGNMENT, "");

    int length = used - PREAMBLE_SIZE;
    const unsigned char version_and_length[] = {1, 0, length & 0xff, length >> 8};
    memcpy(text, NPY_MAGIC, NPY_MAGIC_SIZE);
    memcpy(text + NPY_MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return (size_t)used;
}
