/* Rewrites text before it is split: Unicode's normal forms, case, accents and replacements. */
#include "internal.h"

/* The options of map_characters, and of strip_ends. */
enum { CLEAN = 1, SPACE_CHINESE = 2, DROP_ACCENTS = 4, DROP_MARKS = 8, LOWER = 16 };
enum { LEFT = 1, RIGHT = 2 };

enum { MAX_MARKS_IN_A_ROW = 1000 };

static bool is_mark(int32_t character) {
    const utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

static motley_status to_normal_form(encoding *work, const normal_step *step, span text,
                                    text_buffer *result) {
    bool is_ascii = true;
    for (size_t at = 0, marks = 0; at < text.size;) {
        const int32_t character = span_next(text, &at);
        is_ascii &= character < 0x80;
        const bool becomes_mark = character == 0xff9e || character == 0xff9f; /* Katakana's two */
        marks = character >= 0x80 && (becomes_mark || is_mark(character)) ? marks + 1 : 0;
        if (marks > MAX_MARKS_IN_A_ROW) /* utf8proc sorts them in quadratic time */
            return MOTLEY_FAIL(work->error, MOTLEY_LIMIT,
                               "the text has more than %d combining marks in a row",
                               MAX_MARKS_IN_A_ROW);
    }
    if (is_ascii) {
        text_add_span(result, text);
        return MOTLEY_OK;
    }
    uint8_t *mapped = NULL;
    const utf8proc_ssize_t size =
        utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &mapped,
                     (utf8proc_option_t)(step->options | UTF8PROC_STABLE));
    if (size < 0)
        return NO_MEMORY(work->error);
    text_add(result, (const char *)mapped, (size_t)size);
    free(mapped);
    return MOTLEY_OK;
}

/* The blocks that BERT calls Chinese. */
static bool is_chinese(int32_t character) {
    static const int32_t blocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    for (size_t i = 0; i < COUNT_OF(blocks) && character >= blocks[i][0]; i++)
        if (character <= blocks[i][1])
            return true;
    return false;
}

static bool is_dropped(int32_t character, unsigned options) {
    const utf8proc_category_t category = utf8proc_category(character);
    const bool is_control = category >= UTF8PROC_CATEGORY_CC && character != '\t' &&
                            character != '\n' && character != '\r';
    return (options & CLEAN && (is_control || character == 0xfffd)) ||
           (options & DROP_ACCENTS && category == UTF8PROC_CATEGORY_MN) ||
           (options & DROP_MARKS && is_mark(character));
}

static motley_status map_characters(encoding *work, const normal_step *step, span text,
                                    text_buffer *result) {
    (void)work;
    for (size_t at = 0; at < text.size;) {
        const int32_t character = span_next(text, &at);
        const bool is_spaced = step->options & SPACE_CHINESE && is_chinese(character);
        if (is_dropped(character, step->options))
            continue;
        text_add(result, " ", is_spaced);
        if (step->options & CLEAN && is_white_space(character))
            text_add_string(result, " ");
        else if (step->options & LOWER && character == 0x130) /* the only one that gives two */
            text_add_string(result, "i\u0307");
        else
            text_add_character(result,
                               step->options & LOWER ? utf8proc_tolower(character) : character);
        text_add(result, " ", is_spaced);
    }
    return MOTLEY_OK;
}

static motley_status strip_ends(encoding *work, const normal_step *step, span text,
                                text_buffer *result) {
    (void)work;
    size_t start = 0, end = text.size;
    for (size_t at = 0; step->options & LEFT && at < end && is_white_space(span_next(text, &at));)
        start = at;
    for (size_t at = end;
         step->options & RIGHT && at > start && is_white_space(span_previous(text, &at));)
        end = at;
    text_add_span(result, span_part(text, start, end));
    return MOTLEY_OK;
}

static motley_status prepend(encoding *work, const normal_step *step, span text,
                             text_buffer *result) {
    (void)work;
    text_add_span(result, span_of_buffer(&step->text));
    text_add_span(result, text);
    return MOTLEY_OK;
}

static motley_status replace(encoding *work, const normal_step *step, span text,
                             text_buffer *result) {
    for (pattern_scan scan = {.code = step->pattern, .text = text};;) {
        MOTLEY_TRY(pattern_next(work, &scan));
        if (scan.is_done)
            return MOTLEY_OK;
        MOTLEY_TRY(encoding_spend(work, scan.is_match ? step->text.size : 0));
        text_add_span(result, scan.is_match ? span_of_buffer(&step->text)
                                            : span_part(text, scan.start, scan.end));
    }
}

motley_status normalize(encoding *work, span text, text_buffer *result) {
    const tokenizer *self = work->tokenizer;
    work->allowance += MAX_GROWTH * text.size;
    text_add_span(result, text);
    for (size_t i = 0; i < self->normal_step_count && result->size && !result->failed; i++) {
        const normal_step *step = &self->normal_steps[i];
        text_buffer before = *result;
        *result = (text_buffer){0};
        const motley_status status = step->apply(work, step, span_of_buffer(&before), result);
        free(before.data);
        MOTLEY_TRY(status);
        MOTLEY_TRY(encoding_spend(work, result->size));
    }
    return result->failed ? NO_MEMORY(work->error) : MOTLEY_OK;
}

static void add_step(tokenizer *self, normal_step step) {
    self->normal_steps[self->normal_step_count++] = step;
}

static void add_bert_steps(tokenizer *self, const json_t *part) {
    const bool lowers = part_flag(part, "lowercase", true);
    const bool drops_accents = part_flag(part, "strip_accents", lowers);
    const unsigned before = (part_flag(part, "clean_text", true) ? CLEAN : 0) |
                            (part_flag(part, "handle_chinese_chars", true) ? SPACE_CHINESE : 0);
    const unsigned after = (drops_accents ? DROP_ACCENTS : 0) | (lowers ? LOWER : 0);
    add_step(self, (normal_step){map_characters, .options = before});
    if (drops_accents)
        add_step(self, (normal_step){to_normal_form, .options = UTF8PROC_DECOMPOSE});
    if (after)
        add_step(self, (normal_step){map_characters, .options = after});
}

static motley_status read_step(tokenizer *self, const json_t *part, motley_error *error) {
    static const struct {
        const char *type;
        normal_step step;
    } plain[] = {{"NFC", {to_normal_form, .options = UTF8PROC_COMPOSE}},
                 {"NFD", {to_normal_form, .options = UTF8PROC_DECOMPOSE}},
                 {"NFKC", {to_normal_form, .options = UTF8PROC_COMPOSE | UTF8PROC_COMPAT}},
                 {"NFKD", {to_normal_form, .options = UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT}},
                 {"Lowercase", {map_characters, .options = LOWER}},
                 {"StripAccents", {map_characters, .options = DROP_MARKS}}};
    if (self->normal_step_count + 3 > MAX_STEPS)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the normalizer has more than %d steps",
                           MAX_STEPS - 2);
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        if (part_is(part, plain[i].type)) {
            add_step(self, plain[i].step);
            return MOTLEY_OK;
        }
    }
    normal_step *step = &self->normal_steps[self->normal_step_count];
    if (part_is(part, "BertNormalizer")) {
        add_bert_steps(self, part);
    } else if (part_is(part, "Strip")) {
        add_step(self,
                 (normal_step){strip_ends,
                               .options = (part_flag(part, "strip_left", true) ? LEFT : 0) |
                                          (part_flag(part, "strip_right", true) ? RIGHT : 0)});
    } else if (part_is(part, "Prepend")) {
        add_step(self, (normal_step){.apply = prepend});
        text_add_span(&step->text, part_text(part, "prepend"));
    } else if (part_is(part, "Replace")) {
        add_step(self, (normal_step){.apply = replace});
        text_add_span(&step->text, part_text(part, "content"));
        MOTLEY_TRY(pattern_read(json_object_get(part, "pattern"), &step->pattern, error));
    } else {
        return part_unsupported("normalizer", part, error);
    }
    return step->text.failed ? NO_MEMORY(error) : MOTLEY_OK;
}

motley_status normalizer_read(tokenizer *self, const json_t *part, motley_error *error) {
    return part_each(self, part, "normalizers", read_step, error);
}
