/* Tokens to text, one at a time. A token may end inside a character, whose start is held back. */
#include "internal.h"

#include <ctype.h>

#define REPLACEMENT "\ufffd"

static motley_status read_step(tokenizer *self, const json_t *part, motley_error *error) {
    decoder *rules = &self->decoder;
    const bool is_alone = rules->kind == DECODE_SPACED;
    const bool can_join = is_alone || rules->kind == DECODE_JOINED;
    const span replaced = part_text(json_object_get(part, "pattern"), "String");
    const bool is_about_space = strcmp(part_text(part, "content").data, " ") == 0;
    const json_int_t start = json_integer_value(json_object_get(part, "start"));
    rules->kind = DECODE_JOINED;
    if (is_alone && part_is(part, "ByteLevel")) {
        rules->kind = DECODE_BYTES;
    } else if (is_alone && part_is(part, "WordPiece")) {
        rules->kind = DECODE_WORDPIECE;
        rules->cleans_up = part_flag(part, "cleanup", true);
        text_add_span(&rules->mark, part_text(part, "prefix"));
    } else if (is_alone && part_is(part, "Metaspace")) {
        rules->drops_first_marks = part_flag(part, "add_prefix_space", true) &&
                                   strcmp(part_text(part, "prepend_scheme").data, "never") != 0;
        text_add_span(&rules->mark, part_text(part, "replacement"));
    } else if (is_alone && part_is(part, "Replace") && replaced.size && is_about_space) {
        text_add_span(&rules->mark, replaced);
    } else if (can_join && part_is(part, "ByteFallback")) {
        rules->reads_byte_tokens = true;
    } else if (can_join && part_is(part, "Fuse")) {
        rules->is_fused = true;
    } else if (rules->is_fused && part_is(part, "Strip") && is_about_space && start == 1 &&
               !json_integer_value(json_object_get(part, "stop"))) {
        rules->drops_first_space = true;
    } else {
        return part_unsupported("decoder", part, error);
    }
    return rules->mark.failed ? NO_MEMORY(error) : MOTLEY_OK;
}

motley_status decoder_read(tokenizer *self, const json_t *part, motley_error *error) {
    return part_each(self, part, "decoders", read_step, error);
}

/* An added token need not be spelled in bytes, and then stands as it is. */
static void add_spelled_bytes(text_buffer *bytes, span token) {
    const size_t size_before = bytes->size;
    for (size_t at = 0; at < token.size;) {
        const int byte = byte_of_character(span_next(token, &at));
        if (byte < 0) {
            bytes->size = size_before;
            text_add_span(bytes, token);
            return;
        }
        text_add(bytes, &(char){(char)byte}, 1);
    }
}

static bool follows_without_space(span token) {
    static const char *const starts[] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (span_starts(token, span_of(starts[i])))
            return true;
    return false;
}

static bool is_byte_token(span token) {
    return token.size == strlen("<0x00>") && span_starts(token, span_of("<0x")) &&
           isxdigit((uint8_t)token.data[3]) && isxdigit((uint8_t)token.data[4]) &&
           token.data[5] == '>';
}

static void add_token(const decoder *rules, span token, bool has_begun, text_buffer *bytes) {
    const span mark = span_of_buffer(&rules->mark);
    if (rules->kind == DECODE_BYTES) {
        add_spelled_bytes(bytes, token);
    } else if (rules->kind == DECODE_WORDPIECE && has_begun && span_starts(token, mark)) {
        text_add_span(bytes, span_part(token, mark.size, token.size));
    } else if (rules->kind != DECODE_JOINED) {
        text_add(bytes, " ", has_begun && !(rules->cleans_up && follows_without_space(token)));
        text_add_span(bytes, token);
    } else if (rules->reads_byte_tokens && is_byte_token(token)) {
        text_add(bytes, &(char){(char)strtol(token.data + 3, NULL, 16)}, 1);
    } else if (mark.size) {
        text_add_replaced(bytes, token, mark,
                          span_of(rules->drops_first_marks && !has_begun ? "" : " "));
    } else {
        text_add_span(bytes, token);
    }
}

/* How many bytes from the start of `bytes` could be the start of one character, and how many that
 * character has: Unicode's table of well-formed UTF-8. */
static size_t well_formed_start(span bytes, size_t *out_length) {
    const uint8_t lead = (uint8_t)bytes.data[0];
    *out_length = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead >= 0x80 && (lead < 0xc2 || lead > 0xf4))
        return 0;
    int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    size_t size = 1;
    for (; size < *out_length && size < bytes.size; size++, low = 0x80, high = 0xbf)
        if ((uint8_t)bytes.data[size] < low || (uint8_t)bytes.data[size] > high)
            break;
    return size;
}

static motley_status emit(text_stream *stream, span bytes, motley_error *error) {
    text_buffer text = {.data = stream->text, .capacity = stream->capacity};
    text_clear(&text);
    stream->held_count = 0;
    while (bytes.size) {
        size_t length = 0;
        const size_t size = well_formed_start(bytes, &length);
        if (size == length) {
            text_add(&text, bytes.data, size);
        } else if (size == bytes.size) {
            memcpy(stream->held, bytes.data, size);
            stream->held_count = (uint8_t)size;
        } else {
            text_add_string(&text, REPLACEMENT);
        }
        bytes = span_part(bytes, size ? size : 1, bytes.size);
    }
    stream->text = text.data;
    stream->size = text.size;
    stream->capacity = text.capacity;
    return text.failed ? NO_MEMORY(error) : MOTLEY_OK;
}

motley_status tokenizer_decode(const tokenizer *self, text_stream *stream, int32_t id,
                               motley_error *error) {
    const vocabulary *words = &self->words;
    const bool is_first = !stream->has_begun;
    text_buffer bytes = {0};
    text_add(&bytes, (const char *)stream->held, stream->held_count);
    if (id >= 0 && id < words->size && words->entries[id].size && !words->entries[id].is_special) {
        add_token(&self->decoder, vocabulary_spelling(words, id), stream->has_begun, &bytes);
        stream->has_begun = true;
    }
    span text = span_of_buffer(&bytes);
    if (is_first && self->decoder.drops_first_space && span_starts(text, span_of(" ")))
        text = span_part(text, 1, text.size);
    const motley_status status = bytes.failed ? NO_MEMORY(error) : emit(stream, text, error);
    free(bytes.data);
    return status;
}

motley_status text_stream_flush(text_stream *stream, motley_error *error) {
    return emit(stream, span_of(stream->held_count ? REPLACEMENT : ""), error);
}

void text_stream_free(text_stream *stream) {
    free(stream->text);
    *stream = (text_stream){0};
}
