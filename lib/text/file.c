#include "file.h"

#include "json.h"
#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>

enum { MAX_BYTES = 1 << 30, MAX_TOKEN_BYTES = 64 << 10 };

static bool starts_with(const text_buffer *text, const char *start) {
    return text->data && strncmp(text->data, start, strlen(start)) == 0;
}

static motley_status from_utf16(text_buffer *text, motley_error *error) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the text is UTF-16; save it as UTF-8");
    text_buffer source = *text;
    *text = (text_buffer){0};
    bool is_sound = true;
    for (char *next = source.data; source.size && is_sound;) {
        char chunk[BUFSIZ], *end = chunk;
        size_t room = sizeof chunk;
        is_sound = iconv(converter, &next, &source.size, &end, &room) == 0 || errno == E2BIG;
        text_add(text, chunk, sizeof chunk - room);
    }
    free(source.data);
    (void)iconv_close(converter);
    return is_sound ? MOTLEY_OK : MOTLEY_FAIL(error, MOTLEY_INVALID, "the UTF-16 text is damaged");
}

static motley_status read_all(FILE *file, size_t most, text_buffer *text, motley_error *error) {
    char chunk[BUFSIZ], shown[BYTES_TEXT_SIZE];
    struct stat info;
    bool is_over = fstat(fileno(file), &info) == 0 && (uint64_t)info.st_size > most;
    for (size_t size = 1; size && !text->failed && !is_over; is_over = text->size > most) {
        size = fread(chunk, 1, sizeof chunk, file);
        text_add(text, chunk, size);
    }
    if (ferror(file))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s", strerror(errno));
    if (is_over)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the file is over %s", bytes_text(most, shown));
    return text_decode(text, error);
}

motley_status text_decode(text_buffer *text, motley_error *error) {
    static const char utf8_mark[] = "\xef\xbb\xbf";
    if (!text->failed && starts_with(text, utf8_mark)) {
        text->size -= strlen(utf8_mark);
        memmove(text->data, text->data + strlen(utf8_mark), text->size + 1);
    } else if (!text->failed && (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))) {
        MOTLEY_TRY(from_utf16(text, error));
    }
    return text->failed ? MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory") : MOTLEY_OK;
}

static motley_status read_path(const char *path, size_t most, text_buffer *text,
                               motley_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: %s", path, strerror(errno));
    const motley_status status = read_all(file, most, text, error);
    (void)fclose(file);
    return status == MOTLEY_OK ? status
                               : MOTLEY_FAIL(error, status, "%s: %s", path, error->message);
}

motley_status text_read_file(const char *path, text_buffer *text, motley_error *error) {
    return read_path(path, MAX_BYTES, text, error);
}

motley_status text_read_token(const char *path, text_buffer *token, motley_error *error) {
    MOTLEY_TRY(read_path(path, MAX_TOKEN_BYTES, token, error));
    const size_t start = strspn(token->data, " \t\r\n");
    size_t end = start;
    while (token->data[end] > ' ' && isascii(token->data[end]) && token->data[end] != '\x7f')
        end++;
    if (end == start || end + strspn(token->data + end, " \t\r\n") != token->size)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s should hold a token and nothing else", path);
    token->size = end - start;
    ((char *)memmove(token->data, token->data + start, token->size))[token->size] = '\0';
    return MOTLEY_OK;
}

motley_status text_parse_json(const char *path, const text_buffer *text, size_t flags,
                              json_t **out_object, motley_error *error) {
    if (starts_with(text, "version https://git-lfs"))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "%s: a Git LFS pointer; fetch the real file with `git lfs pull`", path);
    json_error_t problem;
    json_t *value = text_load_json(text->data, text->size, flags, &problem);
    if (!value)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s:%d: not JSON: %s", path, problem.line,
                           problem.text);
    if (!json_is_object(value)) {
        json_decref(value);
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: not a JSON object", path);
    }
    *out_object = value;
    return MOTLEY_OK;
}

motley_status text_read_json(const char *path, size_t flags, json_t **out_object,
                             motley_error *error) {
    text_buffer text = {0};
    motley_status status = text_read_file(path, &text, error);
    if (status == MOTLEY_OK)
        status = text_parse_json(path, &text, flags, out_object, error);
    free(text.data);
    return status;
}
