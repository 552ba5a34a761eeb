/* JSON that a person may have saved or typed. */
#ifndef LIB_TEXT_JSON_H
#define LIB_TEXT_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

/* The length of the byte-order mark of UTF-8 with which `bytes` start, or 0. */
static inline size_t text_mark_size(const char *bytes, size_t size) {
    return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* As json_loadb, but past a byte-order mark, and with plainer words for some faults. */
static inline json_t *text_load_json(const char *bytes, size_t size, size_t flags,
                                     json_error_t *problem) {
    const size_t mark = text_mark_size(bytes, size);
    json_t *value = json_loadb(bytes + mark, size - mark, flags, problem);
    if (value)
        return value;
    const enum json_error_code code = json_error_code(problem);
    const size_t room = sizeof problem->text - 1; /* the last byte is the code */
    if (code == json_error_stack_overflow)
        (void)snprintf(problem->text, room, "it is nested more than %d deep",
                       JSON_PARSER_MAX_DEPTH);
    else if (code == json_error_invalid_utf8 || (size > 1 && (!bytes[0] || !bytes[1])))
        (void)snprintf(problem->text, room, "the text is not UTF-8; save it as UTF-8");
    return NULL;
}

#endif
