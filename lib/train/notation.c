#include "notation.h"

#include "support/quantity.h"

#include <strings.h>

#define DIGITS "0123456789"
#define MINUS "\u2212"

static size_t sign_length(const char *at) {
    return *at == '+' || *at == '-' ? 1 : strncmp(at, MINUS, strlen(MINUS)) ? 0 : strlen(MINUS);
}

static size_t separator_length(const char *at, char mark) {
    static const char *const separators[] = {",",      ".",      " ",      "'",
                                             "\u00a0", "\u2009", "\u2019", "\u202f"};
    for (size_t i = 0; *at && *at != mark && i < sizeof separators / sizeof *separators; i++)
        if (strncmp(at, separators[i], strlen(separators[i])) == 0)
            return strlen(separators[i]);
    return 0;
}

static bool is_number(const char *at, char mark) {
    at += sign_length(at);
    size_t digits = strspn(at, DIGITS);
    const char *const first = at + digits;
    const size_t gap = digits && digits <= 3 && *at != '0' ? separator_length(first, mark) : 0;
    for (at = first; gap && strncmp(at, first, gap) == 0 && strspn(at + gap, DIGITS) == 3;)
        at += gap + 3;
    const bool has_groups = at > first;
    if (*at == mark) {
        digits += strspn(at + 1, DIGITS);
        at += 1 + strspn(at + 1, DIGITS);
    }
    if ((*at == 'e' || *at == 'E') && !has_groups) {
        const char *exponent = at + 1 + sign_length(at + 1);
        at = strspn(exponent, DIGITS) ? exponent + strspn(exponent, DIGITS) : at;
    }
    return digits && !*at;
}

unsigned notation_marks(const char *text) {
    return (is_number(text, '.') ? DECIMAL_POINT : 0) | (is_number(text, ',') ? DECIMAL_COMMA : 0);
}

void notation_make_plain(char *text, unsigned mark) {
    char *to = text;
    for (const char *at = text; *at; at++) {
        if (*at == (mark == DECIMAL_COMMA ? ',' : '.'))
            *to++ = '.';
        else if (sign_length(at) > 1)
            *to++ = '-';
        else if (strchr(DIGITS "+-eE", *at))
            *to++ = *at;
    }
    *to = '\0';
}

bool notation_read_plain(const char *text, double *out_number) {
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        *out_number = strlen(text) == strlen("true");
        return true;
    }
    const char *rest = strpbrk(text, "xX") ? NULL : parse_real(text, out_number);
    return rest && !*rest;
}
