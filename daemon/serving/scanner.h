/* Reads JSON in place, a value at a time. Jansson cannot serve for tensors: it takes neither NaN
 * nor an integer past 2^63, and allocates for every number.
 *
 * The first fault is kept, and after it every call does nothing and returns false or NULL. */
#ifndef DAEMON_SERVING_SCANNER_H
#define DAEMON_SERVING_SCANNER_H

#include <motley/base.h>
#include <stdbool.h>

typedef struct scanner {
    char *start, *at, *end; /* `*end` is a NUL */
    motley_status status;
    motley_error *error;
} scanner;

__attribute__((format(printf, 2, 3))) bool scan_fail(scanner *text, const char *format, ...);

/* Fails since `what` is not `expected`, such as "a number"; or is not JSON at all. */
bool scan_fail_type(scanner *text, const char *what, const char *expected);

/* The next letter that is not white space. */
static inline char scan_peek(scanner *text) {
    while (*text->at == ' ' || *text->at == '\n' || *text->at == '\r' || *text->at == '\t')
        text->at++;
    return *text->at;
}

/* For loops over an array or an object, which `what` names in messages:
 *
 *     for (size_t i = 0; scan_item(text, i, "\"shape\""); i++)
 *         dims[i] = scan_count(text, "a dimension"); */
bool scan_item(scanner *text, size_t index, const char *what);
const char *scan_key(scanner *text, size_t index, const char *what);

/* The result lies in the text, which is written over. */
const char *scan_string(scanner *text, const char *what);

bool scan_flag(scanner *text, const char *what);
uint64_t scan_count(scanner *text, const char *what);

/* Moves past a null, if that is next. */
bool scan_null(scanner *text);

/* Checks a value of any kind, and leaves the text as it was. */
bool scan_skip(scanner *text);

/* Fails unless nothing is left. */
void scan_finish(scanner *text);

#endif
