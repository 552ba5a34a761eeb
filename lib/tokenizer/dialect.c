/* Tokenizers' regular expressions are in the dialect of Oniguruma or of Rust's crates. This writes
 * out, for PCRE2, what it would take to mean something else. */
#include "internal.h"

#include <stdio.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define SPACES "\\t-\\r\\x{85}\\p{Z}"
#define WORD_CHARACTERS                                                                            \
    "\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{24b6}-\\x{24e9}"                                         \
    "\\x{1f130}-\\x{1f149}\\x{1f150}-\\x{1f169}\\x{1f170}-\\x{1f189}"
/* Rust counts these too; Oniguruma, outside of a class, the numbers of Latin-1. */
#define JOINERS "\\x{200c}\\x{200d}"
#define LATIN_NUMBERS "\\xb2\\xb3\\xb9\\xbc-\\xbe"

enum { MAX_GROUPS = 250 }; /* within each other, as in PCRE2 */

typedef struct reader {
    const char *at, *end; /* a terminator follows */
    bool is_oniguruma, is_refused;
} reader;

static void add_all(text_buffer *to, const char *before, span middle, const char *after) {
    text_add_string(to, before);
    text_add_span(to, middle);
    text_add_string(to, after);
}

/* At most `most` of the next characters that are among `set`. */
static span take_among(reader *from, const char *set, size_t most) {
    span taken = {from->at, 0};
    while (taken.size < most && *from->at && strchr(set, *from->at))
        taken.size++, from->at++;
    return taken;
}

static bool take(reader *from, char letter) {
    return take_among(from, (char[]){letter, 0}, 1).size;
}

static span take_character(reader *from) {
    span taken = {from->at, 0};
    if (from->at < from->end)
        (void)span_next((span){from->at, (size_t)(from->end - from->at)}, &taken.size);
    from->at += taken.size;
    return taken;
}

/* From 10.40 on, a script's bare name also takes the punctuation that is used with it. */
static bool needs_script_prefix(span name) {
    char probe[64];
    int code;
    size_t offset;
    (void)snprintf(probe, sizeof probe, "\\p{sc:%.*s}", (int)name.size, name.data);
    pcre2_code *known =
        pcre2_compile((PCRE2_SPTR)probe, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code, &offset, NULL);
    const bool is_script = known;
    pcre2_code_free(known);
    return is_script;
}

/* `from` is past the backslash. */
static void add_escape(reader *from, text_buffer *to) {
    const span letter = take_character(from);
    if (*letter.data == 'v') {
        text_add_string(to, "\\x0b");
        return;
    }
    add_all(to, "\\", *letter.data == 'u' ? span_of("x") : letter, "");
    if (*letter.data && strchr("pPxu", *letter.data) && take(from, '{')) {
        text_add_string(to, take(from, '^') ? "{^" : "{");
        const span name = {from->at, strcspn(from->at, "}")};
        from->at += name.size;
        add_all(to, strchr("pP", *letter.data) && needs_script_prefix(name) ? "sc:" : "", name,
                take(from, '}') ? "}" : "");
    } else if (*letter.data == 'u' || *letter.data == 'x') {
        add_all(to, "{", take_among(from, HEX_DIGITS, *letter.data == 'u' ? 4 : 2), "}");
    } else if (*letter.data && strchr("pPc", *letter.data)) {
        text_add_span(to, take_character(from));
    } else if (*letter.data && strchr(DIGITS, *letter.data)) {
        text_add_span(to, take_among(from, DIGITS, 2));
    }
}

static const char *word_members(const reader *from, bool is_in_class) {
    if (!from->is_oniguruma)
        return WORD_CHARACTERS JOINERS;
    return is_in_class ? WORD_CHARACTERS : WORD_CHARACTERS LATIN_NUMBERS;
}

/* The members of \s, \w or \h, which it then steps over, as it does their opposites; or NULL. */
static const char *take_shorthand(reader *from, bool is_in_class, bool *out_is_negated) {
    const char letter = *from->at;
    *out_is_negated = letter < 'a';
    if (!take_among(from, "sSwWhH", 1).size)
        return NULL;
    if (letter == 'w' || letter == 'W')
        return word_members(from, is_in_class);
    return letter == 's' || letter == 'S' ? SPACES : HEX_DIGITS;
}

/* Classes within it are merged. PCRE2 has no negated member, so each becomes an alternative. */
static void read_members(reader *from, text_buffer *members, text_buffer *alternatives) {
    int depth = 1;
    text_add_string(members, take(from, ']') ? "\\]" : "");
    while (depth && from->at < from->end) {
        bool is_negated;
        if (take(from, '[')) {
            from->is_refused |= *from->at == '^' || *from->at == ':';
            depth++;
        } else if (take(from, ']')) {
            depth--;
        } else if (take(from, '\\')) {
            const char *set = take_shorthand(from, true, &is_negated);
            if (!set)
                add_escape(from, members);
            else if (is_negated)
                add_all(alternatives, "|[^", span_of(set), "]");
            else
                text_add_string(members, set);
        } else {
            from->is_refused |= strncmp(from->at, "&&", 2) == 0;
            text_add_string(members, *from->at == '^' ? "\\" : "");
            text_add_span(members, take_character(from));
        }
    }
    from->is_refused |= depth > 0;
}

/* `from` is past the bracket. */
static void add_class(reader *from, text_buffer *to) {
    text_buffer members = {0}, alternatives = {0};
    const bool is_negated = take(from, '^');
    read_members(from, &members, &alternatives);
    if (!alternatives.size) {
        add_all(to, is_negated ? "[^" : "[", span_of_buffer(&members), "]");
    } else {
        text_add_string(to, is_negated ? "(?:(?!" : "(?>");
        add_all(to, members.size ? "[" : "(?!)", span_of_buffer(&members), members.size ? "]" : "");
        add_all(to, "", span_of_buffer(&alternatives), is_negated ? ")(?s:.))" : ")");
    }
    to->failed |= members.failed || alternatives.failed;
    free(members.data);
    free(alternatives.data);
}

static void add_boundary(const reader *from, bool is_negated, text_buffer *to) {
    const span word = span_of(word_members(from, false));
    add_all(to, "(?(?<=[", word, "])");
    add_all(to, is_negated ? "(?=[" : "(?![", word, "])|");
    add_all(to, is_negated ? "(?![" : "(?=[", word, "]))");
}

static void add_escape_outside_class(reader *from, text_buffer *to) {
    bool is_negated;
    const char *set = take_shorthand(from, false, &is_negated);
    if (set)
        add_all(to, is_negated ? "[^" : "[", span_of(set), "]");
    else if (take(from, 'b'))
        add_boundary(from, false, to);
    else if (take(from, 'B'))
        add_boundary(from, true, to);
    else
        add_escape(from, to);
}

/* {n}, {n,}, {n,m} or {,m} of what starts at `atom` in `to`. To Oniguruma a + after it repeats
 * that again, where PCRE2 would make it possessive. */
static bool add_count(reader *from, size_t atom, text_buffer *to) {
    reader ahead = *from;
    if (!take(&ahead, '{'))
        return false;
    const span least = take_among(&ahead, DIGITS, SIZE_MAX), comma = take_among(&ahead, ",", 1);
    const span most = take_among(&ahead, DIGITS, SIZE_MAX);
    if (!take(&ahead, '}') || !(least.size || most.size))
        return false;
    *from = ahead;
    add_all(to, least.size ? "{" : "{0", (span){least.data, least.size + comma.size + most.size},
            "}");
    if (from->is_oniguruma && *from->at == '+') {
        const size_t size = to->size - atom;
        text_add_string(to, "(?:)");
        if (!to->failed) {
            memmove(to->data + atom + strlen("(?:"), to->data + atom, size);
            memcpy(to->data + atom, "(?:", strlen("(?:")); /* NOLINT: within the text */
        }
    }
    return true;
}

bool dialect_translate(span source, bool is_oniguruma, text_buffer *result) {
    reader from = {source.data, source.data + source.size, is_oniguruma, false};
    size_t starts[MAX_GROUPS + 2] = {0}, depth = 0; /* of each open group, then of the last atom */
    while (from.at < from.end && !from.is_refused) {
        if (add_count(&from, starts[depth], result))
            continue;
        starts[depth] = result->size;
        depth += *from.at == '(';
        depth -= *from.at == ')' && depth;
        starts[depth] = *from.at == ')' ? starts[depth] : result->size;
        from.is_refused |= depth > MAX_GROUPS;
        if (take(&from, '['))
            add_class(&from, result);
        else if (take(&from, '\\'))
            add_escape_outside_class(&from, result);
        else
            text_add_span(result, take_character(&from));
    }
    return !from.is_refused;
}
