#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The length of the UTF-8 character that starts `text`, or 0 if none does. */
static size_t decode(const unsigned char *text, uint32_t *out_code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *out_code = *text;
    if (*text < 0x80)
        return 1;
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    size_t length = 2 + (*text >= 0xe0) + (*text >= 0xf0);
    uint32_t code = *text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    *out_code = code;
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

static bool is_control(uint32_t code) {
    return code < ' ' || (code >= 0x7f && code <= 0x9f);
}

void text_escape(const char *text, bool keep_controls, char *escaped) {
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        uint32_t code = 0;
        size_t length = decode(next, &code);
        if (length && (keep_controls || !is_control(code))) {
            escaped = mempcpy(escaped, next, length);
            next += length;
        } else {
            escaped += sprintf(escaped, "\\x%02x", *next++);
        }
    }
    *escaped = '\0';
}

json_t *text_json(const char *text) {
    text = text ? text : "";
    json_t *string = json_string(text);
    char *escaped = string ? NULL : malloc(strlen(text) * TEXT_ESCAPE_SIZE + 1);
    if (escaped) {
        text_escape(text, true, escaped);
        string = json_string(escaped);
    }
    free(escaped);
    return string;
}

bool text_is_printable(const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        uint32_t code = 0;
        size_t length = decode(next, &code);
        if (!length || is_control(code))
            return false;
        next += length;
    }
    return true;
}

size_t text_cut(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}
