#include "scanner.h"

#include "number.h"

#include <jansson.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_SHOWN = 40 };

bool scan_fail(scanner *text, const char *format, ...) {
    if (text->status != MOTLEY_OK)
        return false;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->error->message, sizeof text->error->message, format, arguments);
    va_end(arguments);
    text->status = text->error->status = MOTLEY_INVALID;
    return false;
}

/* Fails as text that is not JSON at all. */
static bool scan_fail_syntax(scanner *text, const char *expected) {
    if (text->at == text->end)
        return scan_fail(text, "the request is not valid JSON: it ends where %s should follow",
                         expected);
    return scan_fail(text, "the request is not valid JSON: expected %s at byte %td, near '%.12s'",
                     expected, text->at - text->start, text->at);
}

bool scan_fail_type(scanner *text, const char *what, const char *expected) {
    (void)scan_peek(text);
    const char *value = text->at;
    if (!scan_skip(text))
        return false;
    const bool is_long = text->at - value > MAX_SHOWN;
    return scan_fail(text, "%s must be %s, not %.*s%s", what, expected,
                     is_long ? MAX_SHOWN : (int)(text->at - value), value, is_long ? "..." : "");
}

static bool take(scanner *text, char letter) {
    const bool is_next = scan_peek(text) == letter;
    text->at += is_next;
    return is_next;
}

static bool take_word(scanner *text, const char *word) {
    if (text->status != MOTLEY_OK || scan_peek(text) != *word ||
        strncmp(text->at, word, strlen(word)) != 0)
        return false;
    text->at += strlen(word);
    return true;
}

static bool next_member(scanner *text, size_t index, const char *what, bool is_object) {
    if (text->status != MOTLEY_OK)
        return false;
    if (!index && !take(text, is_object ? '{' : '['))
        return scan_fail_type(text, what, is_object ? "an object" : "an array");
    if (take(text, is_object ? '}' : ']'))
        return false;
    return !index || take(text, ',') ||
           scan_fail_syntax(text, is_object ? "',' or '}'" : "',' or ']'");
}

bool scan_item(scanner *text, size_t index, const char *what) {
    return next_member(text, index, what, false);
}

/* Jansson gets any string with an escape or a letter beyond ASCII. What it decodes is no longer. */
static char *pass_string(scanner *text, bool decode) {
    char *quote = text->at, *end = quote + 1;
    bool is_plain = true;
    for (; end < text->end && *end != '"'; end++) {
        is_plain &= *end != '\\' && (signed char)*end >= ' ';
        end += *end == '\\' && end + 1 < text->end;
    }
    if (end == text->end) {
        text->at = end;
        (void)scan_fail_syntax(text, "a closing quote");
        return NULL;
    }
    text->at = end + 1;
    if (is_plain) {
        *end = decode ? '\0' : '"';
        return quote + 1;
    }
    json_error_t problem;
    json_t *string = json_loadb(quote, (size_t)(text->at - quote),
                                JSON_DECODE_ANY | (decode ? 0 : JSON_ALLOW_NUL), &problem);
    if (!string) {
        (void)scan_fail(text, "the request is not valid JSON: the string at byte %td: %s",
                        quote - text->start, problem.text);
        return NULL;
    }
    if (decode)
        memcpy(quote, json_string_value(string), json_string_length(string) + 1);
    json_decref(string);
    return quote;
}

static const char *pass_key(scanner *text, size_t index, const char *what, bool decode) {
    if (!next_member(text, index, what, true))
        return NULL;
    const char *key = scan_peek(text) == '"' ? pass_string(text, decode) : NULL;
    if (key && take(text, ':'))
        return key;
    (void)scan_fail_syntax(text, key ? "':'" : "a key in double quotes");
    return NULL;
}

const char *scan_key(scanner *text, size_t index, const char *what) {
    return pass_key(text, index, what, true);
}

const char *scan_string(scanner *text, const char *what) {
    if (text->status == MOTLEY_OK && scan_peek(text) == '"')
        return pass_string(text, true);
    (void)scan_fail_type(text, what, "a string");
    return NULL;
}

bool scan_flag(scanner *text, const char *what) {
    return take_word(text, "true") ||
           (!take_word(text, "false") && scan_fail_type(text, what, "true or false"));
}

uint64_t scan_count(scanner *text, const char *what) {
    uint64_t count = 0;
    (void)scan_peek(text);
    const char *end = text->at;
    if (text->status != MOTLEY_OK || number_read(&end, MOTLEY_UINT64, &count) != NUMBER_OK)
        return scan_fail_type(text, what, "a whole number from 0");
    text->at += end - text->at;
    return count;
}

bool scan_null(scanner *text) {
    return take_word(text, "null");
}

static bool skip_value(scanner *text, int depth) {
    const char first = scan_peek(text);
    const char *end = text->at;
    if (depth == MAX_DEPTH)
        return scan_fail(text, "the request's JSON nests deeper than %d levels", MAX_DEPTH);
    if (first == '[') {
        for (size_t i = 0; scan_item(text, i, ""); i++)
            (void)skip_value(text, depth + 1);
    } else if (first == '{') {
        for (size_t i = 0; pass_key(text, i, "", false); i++)
            (void)skip_value(text, depth + 1);
    } else if (first == '"') {
        (void)pass_string(text, false);
    } else if (number_skip(&end)) {
        text->at += end - text->at;
    } else if (!take_word(text, "true") && !take_word(text, "false") && !scan_null(text)) {
        (void)scan_fail_syntax(text, "a value");
    }
    return text->status == MOTLEY_OK;
}

bool scan_skip(scanner *text) {
    return text->status == MOTLEY_OK && skip_value(text, 0);
}

void scan_finish(scanner *text) {
    if (scan_peek(text) || text->at != text->end)
        (void)scan_fail_syntax(text, "the end");
}
