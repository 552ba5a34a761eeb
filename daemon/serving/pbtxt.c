#include "pbtxt.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_DEPTH = 32, MAX_WORD = 128 };

typedef struct parser {
    const char *at;
    int line;
    motley_error *error;
} parser;

static char peek(parser *text) {
    for (;; text->at++) {
        if (*text->at == '#')
            text->at += strcspn(text->at, "\r\n");
        if (!isspace((unsigned char)*text->at))
            return *text->at;
        text->line += *text->at == '\n' || (*text->at == '\r' && text->at[1] != '\n');
    }
}

static bool take(parser *text, char letter) {
    const bool is_next = peek(text) == letter;
    text->at += is_next;
    return is_next;
}

static motley_status expected(parser *text, const char *what) {
    if (!peek(text))
        return MOTLEY_FAIL(text->error, MOTLEY_INVALID, "line %d: the file ends before %s",
                           text->line, what);
    const size_t shown = strcspn(text->at, "\r\n");
    return MOTLEY_FAIL(text->error, MOTLEY_INVALID, "line %d: expected %s, not '%.*s'", text->line,
                       what, shown > 20 ? 20 : (int)shown, text->at);
}

static motley_status append(parser *text, json_t *values, json_t *value) {
    return json_array_append_new(values, value) == 0
               ? MOTLEY_OK
               : MOTLEY_FAIL(text->error, MOTLEY_NO_MEMORY, "out of memory");
}

/* A name or a number. */
static bool read_word(parser *text, char word[MAX_WORD]) {
    size_t length = 0;
    (void)peek(text);
    while (isalnum((unsigned char)text->at[length]) ||
           (text->at[length] && strchr("_.+-", text->at[length])))
        length++;
    if (!length || length >= MAX_WORD)
        return false;
    *(char *)mempcpy(word, text->at, length) = '\0';
    text->at += length;
    return true;
}

/* After a backslash. 0 for what is no escape. */
static char read_escape(parser *text) {
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = *text->at ? strchr(letters, *text->at) : NULL;
    if (letter) {
        text->at++;
        return meanings[letter - letters];
    }
    const bool is_hex = *text->at == 'x';
    char digits[4] = "", *end = NULL;
    text->at += is_hex;
    memcpy(digits, text->at, strnlen(text->at, is_hex ? 2 : 3));
    const unsigned long code = strtoul(digits, &end, is_hex ? 16 : 8);
    text->at += end - digits;
    return (char)code;
}

/* Strings that follow one another are one. */
static motley_status read_string(parser *text, json_t *values) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    bool is_closed = true;
    for (char quote; out && is_closed && ((quote = peek(text)) == '"' || quote == '\'');) {
        char letter = *text->at++;
        while (letter && *text->at && *text->at != quote && !strchr("\r\n", *text->at)) {
            letter = *text->at++;
            if (letter == '\\')
                letter = read_escape(text);
            (void)fputc(letter, out);
        }
        is_closed = letter && *text->at == quote;
        text->at += is_closed;
    }
    json_t *string = out && fclose(out) == 0 && is_closed ? json_stringn(bytes, size) : NULL;
    free(bytes);
    if (!string)
        return MOTLEY_FAIL(text->error, MOTLEY_INVALID,
                           "line %d: a string is not closed, has a bad escape or is not UTF-8",
                           text->line);
    return append(text, values, string);
}

static motley_status read_scalar(parser *text, json_t *values) {
    char word[MAX_WORD], *end = NULL;
    const parser before = *text;
    if (!read_word(text, word))
        return expected(text, "a value");
    if (!strcasecmp(word, "true") || !strcasecmp(word, "false"))
        return append(text, values, json_boolean(!strcasecmp(word, "true")));
    if (isalpha((unsigned char)*word))
        return append(text, values, json_string(word));
    errno = 0;
    const long long whole = strtoll(word, &end, 0);
    if (!*end && !errno)
        return append(text, values, json_integer(whole));
    const double real = strtod(word, &end);
    if (end != word && (!*end || !strcasecmp(end, "f")) && isfinite(real))
        return append(text, values, json_real(real));
    *text = before;
    return expected(text, "a value");
}

static motley_status read_fields(parser *text, json_t *fields, char closer, int depth);

static motley_status read_value(parser *text, json_t *values, int depth) {
    const char first = peek(text);
    if (first == '"' || first == '\'')
        return read_string(text, values);
    if (!take(text, '{') && !take(text, '<'))
        return read_scalar(text, values);
    if (depth == MAX_DEPTH)
        return MOTLEY_FAIL(text->error, MOTLEY_INVALID, "line %d: it nests more than %d deep",
                           text->line, MAX_DEPTH);
    json_t *fields = json_object();
    MOTLEY_TRY(append(text, values, fields));
    return read_fields(text, fields, first == '{' ? '}' : '>', depth + 1);
}

static motley_status read_fields(parser *text, json_t *fields, char closer, int depth) {
    while (closer ? !take(text, closer) : peek(text)) {
        char name[MAX_WORD];
        if (!isalpha((unsigned char)peek(text)) || !read_word(text, name))
            return expected(text, closer ? "a field's name or a closing brace" : "a field's name");
        json_t *values = json_object_get(fields, name);
        if (!values && json_object_set_new(fields, name, values = json_array()) != 0)
            return MOTLEY_FAIL(text->error, MOTLEY_NO_MEMORY, "out of memory");
        if (!take(text, ':') && (!peek(text) || !strchr("{<[", peek(text))))
            return expected(text, "':'");
        if (!take(text, '[')) {
            MOTLEY_TRY(read_value(text, values, depth));
        } else {
            while (!take(text, ']')) {
                MOTLEY_TRY(read_value(text, values, depth));
                if (!take(text, ',') && peek(text) != ']')
                    return expected(text, "',' or ']'");
            }
        }
        (void)(take(text, ',') || take(text, ';'));
    }
    return MOTLEY_OK;
}

motley_status pbtxt_read(const char *text, json_t **out_fields, motley_error *error) {
    parser whole = {text, 1, error};
    json_t *fields = json_object();
    const motley_status status = fields ? read_fields(&whole, fields, '\0', 0)
                                        : MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    if (status == MOTLEY_OK)
        *out_fields = fields;
    else
        json_decref(fields);
    return status;
}

/* From JSON */

/* JSON may spell max_batch_size as maxBatchSize. */
static void to_snake_case(const char *key, char name[MAX_WORD]) {
    size_t length = 0;
    for (; *key && length < MAX_WORD - 2; key++) {
        if (*key >= 'A' && *key <= 'Z')
            name[length++] = '_';
        name[length++] = (char)tolower((unsigned char)*key);
    }
    name[length] = '\0';
}

static json_t *convert(json_t *value) {
    return json_is_object(value) ? pbtxt_from_json(value) : json_incref(value);
}

static json_t *values_of(const char *name, json_t *field) {
    json_t *values = json_array(), *item;
    int failed = 0;
    if (json_is_object(field) && !strcmp(name, "parameters")) { /* a map is a list of entries */
        const char *key;
        json_object_foreach (field, key, item) {
            failed |= json_array_append_new(
                values, json_pack("{s:[s],s:[o]}", "key", key, "value", convert(item)));
        }
    } else if (json_is_array(field)) {
        for (size_t i = 0; (item = json_array_get(field, i)); i++)
            failed |= json_array_append_new(values, convert(item));
    } else if (!json_is_null(field)) {
        failed |= json_array_append_new(values, convert(field));
    }
    if (!failed)
        return values;
    json_decref(values);
    return NULL;
}

json_t *pbtxt_from_json(json_t *object) {
    json_t *fields = json_object(), *field;
    const char *key;
    json_object_foreach (object, key, field) {
        char name[MAX_WORD];
        to_snake_case(key, name);
        if (json_object_set_new_nocheck(fields, name, values_of(name, field)) != 0) {
            json_decref(fields);
            return NULL;
        }
    }
    return fields;
}
