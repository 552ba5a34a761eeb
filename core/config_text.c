#include "config_text.h"

#include <ctype.h>
#include <errno.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_FILES = 64, MAX_NESTING = 32 };
enum { MAX_SETTINGS = 10000 }; /* libconfig compares each name with all before it */

typedef struct source {
    arena *memory;
    config_text *out;
    config_place place;
    uint32_t *files_read, *settings_read;
    uint32_t nesting;
    uint32_t open_comma; /* where in the output the last token is, if that is a comma */
} source;

#define SOURCE_FAIL(from, error, format, ...)                                                      \
    MOTLEY_FAIL(error, MOTLEY_USAGE, "%s:%u: " format, (from)->place.file, (from)->place.line,     \
                __VA_ARGS__)

static motley_status append_file(source *from, motley_error *error);

const char *path_beside(arena *memory, const char *file, const char *path) {
    const char *slash = strrchr(file, '/');
    int folder_length = slash && path[0] != '/' ? (int)(slash - file) + 1 : 0;
    return arena_print(memory, "%.*s%s", folder_length, file, path);
}

/* The caller frees `*out_text`, whatever the result. */
static motley_status read_file(const char *path, char **out_text, motley_error *error) {
    char *text = *out_text = calloc(MAX_FILE_BYTES + 2, 1);
    if (!text)
        return OUT_OF_MEMORY(error);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        (void)fclose(file);
    if (cause)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: %s", path, strerror(cause));
    if (size > MAX_FILE_BYTES)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: a config file may have at most 1 MiB", path);
    if (strlen(text) != size)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s:1: not UTF-8 text; save it as UTF-8", path);
    /* A lone carriage return ends a line too; left alone, a comment would swallow the file. */
    for (char *at = text; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
    return MOTLEY_OK;
}

static bool is_comment(const char *at) {
    return at[0] == '#' || (at[0] == '/' && (at[1] == '/' || at[1] == '*'));
}

/* 0 for a string or comment that never ends. */
static size_t token_length(const char *at) {
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end - at) + 2 : 0;
    }
    if (is_comment(at))
        return strcspn(at, "\n");
    size_t length = 1;
    if (at[0] == '"') {
        for (; at[length] && at[length] != '"'; length++)
            length += at[length] == '\\' && at[length + 1];
        return at[length] ? length + 1 : 0;
    }
    if (isalnum((unsigned char)at[0]) || strchr("+-.@", at[0]))
        while (isalnum((unsigned char)at[length]) || (at[length] && strchr("+-._", at[length])))
            length++;
    return length;
}

static motley_status check_number(const source *from, const char *at, size_t length,
                                  motley_error *error) {
    char *end;
    errno = 0;
    long long number = strtoll(at, &end, strncasecmp(at, "0x", 2) == 0 ? 16 : 10);
    bool is_long = end > at && *end == 'L';
    if (!is_long && end != at + length)
        return MOTLEY_OK;
    const char *digits = at + (*at == '-' || *at == '+');
    if (*digits == '0' && isdigit((unsigned char)digits[1])) /* octal from libconfig 1.7 on */
        return SOURCE_FAIL(from, error, "%.*s: write a whole number without leading zeros",
                           (int)length, at);
    if (errno == 0 && (is_long || (number >= INT32_MIN && number <= INT32_MAX)))
        return MOTLEY_OK;
    return SOURCE_FAIL(from, error,
                       "%.*s is too large for a bare number; write a size as text, like \"4GiB\", "
                       "and a rate like 5e9",
                       (int)length, at);
}

/* What libconfig would call only a syntax error. */
static motley_status check_spelling(const source *from, const char *at, size_t length,
                                    motley_error *error) {
    char next = at[length + strspn(at + length, " \t")];
    if (isalpha((unsigned char)*at) && memchr(at, '.', length) && (next == '=' || next == ':'))
        return SOURCE_FAIL(from, error,
                           "%.*s: a name in a file has no dots; write a.b = 1 as a = { b = 1; };",
                           (int)length, at);
    if (*at == '\'' || strncmp(at, "\u201c", 3) == 0 || strncmp(at, "\u201e", 3) == 0 ||
        strncmp(at, "\u2018", 3) == 0)
        return SOURCE_FAIL(from, error, "a text stands in straight double quotes, like %s",
                           "\"this\"");
    const size_t marks = strspn(at, "+-.");
    if (marks && (marks == length || at[marks] == 'e' || at[marks] == 'E')) /* it would be 0 */
        return SOURCE_FAIL(from, error, "%.*s is no number", (int)length, at);
    return MOTLEY_OK;
}

static bool append(source *from, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (!LIST_PUSH(from->memory, from->out->text, bytes[i]))
            return false;
        if (bytes[i] == '\n' && !LIST_PUSH(from->memory, from->out->lines, from->place))
            return false;
        from->place.line += bytes[i] == '\n';
    }
    return true;
}

/* `*at` is just past "@include", and moves past the file's name. */
static motley_status append_included(source *from, const char **at, motley_error *error) {
    const char *quote = *at + strspn(*at, " \t");
    size_t length = *quote == '"' ? token_length(quote) : 0;
    if (!length)
        return SOURCE_FAIL(from, error, "%s needs a file name in quotes", "@include");
    *at = quote + length;
    if (*from->files_read == MAX_FILES)
        return SOURCE_FAIL(from, error, "over %d files; does one include itself?", MAX_FILES);
    char *name = arena_print(from->memory, "%.*s", (int)length - 2, quote + 1);
    for (char *mark = name; mark && (mark = strchr(mark, '\\')); mark++)
        if (mark[1] == '\\' || mark[1] == '"')
            memmove(mark, mark + 1, strlen(mark));
    source included = *from;
    included.place.line = 1;
    included.place.file = name ? path_beside(from->memory, from->place.file, name) : NULL;
    if (!included.place.file)
        return OUT_OF_MEMORY(error);
    motley_status status = append_file(&included, error);
    from->open_comma = included.open_comma;
    from->nesting = included.nesting;
    if (status == MOTLEY_USAGE && included.place.line == 1 && *from->files_read < MAX_FILES)
        return SOURCE_FAIL(from, error, "%s", error_text(error));
    return status;
}

static motley_status note_punctuation(source *from, char first, motley_error *error) {
    if (strchr("])}", first)) {
        from->nesting -= from->nesting > 0;
        if (from->open_comma != MOTLEY_NONE)
            from->out->text.items[from->open_comma] = ' ';
    }
    if (strchr("[({", first) && ++from->nesting > MAX_NESTING)
        return SOURCE_FAIL(from, error, "nested more than %d deep", MAX_NESTING);
    if (strchr("=:", first) && ++*from->settings_read > MAX_SETTINGS)
        return SOURCE_FAIL(from, error, "a config may have at most %d settings", MAX_SETTINGS);
    from->open_comma = first == ',' ? from->out->text.count : MOTLEY_NONE;
    return MOTLEY_OK;
}

static motley_status append_text(source *from, const char *at, motley_error *error) {
    while (*at) {
        if (strncmp(at, "\xc2\xa0", 2) == 0) { /* a no-break space, as pasted from a web page */
            at += 2;
            if (!append(from, " ", 1))
                return OUT_OF_MEMORY(error);
            continue;
        }
        const char *token = at;
        size_t length = token_length(token);
        if (!length)
            return SOURCE_FAIL(from, error, "this %s never ends",
                               *token == '"' ? "string" : "comment");
        at += length;
        if (length == strlen("@include") && strncmp(token, "@include", length) == 0) {
            MOTLEY_TRY(append_included(from, &at, error));
            continue;
        }
        if (!isspace((unsigned char)*token) && !is_comment(token)) {
            MOTLEY_TRY(check_number(from, token, length, error));
            MOTLEY_TRY(check_spelling(from, token, length, error));
            MOTLEY_TRY(note_punctuation(from, *token, error));
        }
        if (!append(from, token, length))
            return OUT_OF_MEMORY(error);
    }
    return append(from, "\n", 1) ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static motley_status append_file(source *from, motley_error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *text;
    ++*from->files_read;
    motley_status status = read_file(from->place.file, &text, error);
    if (status == MOTLEY_OK)
        status = append_text(from, text + (strncmp(text, byte_order_mark, 3) ? 0 : 3), error);
    free(text);
    return status;
}

motley_status config_text_read(arena *memory, const char *path, config_text *out_text,
                               motley_error *error) {
    uint32_t files_read = 0, settings_read = 0;
    *out_text = (config_text){0};
    source from = {.memory = memory,
                   .out = out_text,
                   .place = {arena_text(memory, path), 1},
                   .files_read = &files_read,
                   .settings_read = &settings_read,
                   .open_comma = MOTLEY_NONE};
    if (!from.place.file)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(append_file(&from, error));
    return append(&from, "", 1) ? MOTLEY_OK : OUT_OF_MEMORY(error);
}
