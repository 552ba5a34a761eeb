/* Cuts text into the words that the model encodes one by one: tokenizer.json's pre-tokenizers.
 * Each step hands its pieces to the next. */
#include "internal.h"

#define GPT2_WORDS                                                                                 \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define PUNCTUATION "[\\p{P}!-/:-@\\[-`{-~]"

/* Visible bytes of Latin-1 spell themselves. The others take the characters from U+100 on. */
enum { LOW_BYTES = 0x21, MIDDLE_BYTES = 0xa1 - 0x7f, SOFT_HYPHEN = 0xad };

static int32_t character_of_byte(uint8_t byte) {
    if (byte < LOW_BYTES)
        return 0x100 + byte;
    if (byte >= 0x7f && byte < 0x7f + MIDDLE_BYTES)
        return 0x100 + LOW_BYTES + byte - 0x7f;
    return byte == SOFT_HYPHEN ? 0x100 + LOW_BYTES + MIDDLE_BYTES : byte;
}

int byte_of_character(int32_t character) {
    const int32_t moved = character - 0x100;
    const uint8_t byte = (uint8_t)(moved < 0                          ? character
                                   : moved < LOW_BYTES                ? moved
                                   : moved < LOW_BYTES + MIDDLE_BYTES ? moved - LOW_BYTES + 0x7f
                                                                      : SOFT_HYPHEN);
    return character_of_byte(byte) == character ? byte : -1;
}

static motley_status run_step(encoding *work, size_t index, span text, bool is_first);

static bool joins(const split_step *step, bool was_match, bool is_match) {
    return (step->behavior == MERGED_WITH_PREVIOUS && is_match && !was_match) ||
           (step->behavior == MERGED_WITH_NEXT && was_match && !is_match) ||
           (step->behavior == CONTIGUOUS && was_match == is_match);
}

static motley_status split_at_pattern(encoding *work, size_t index, span text, bool is_first) {
    const split_step *step = &work->tokenizer->split_steps[index];
    size_t start = 0; /* of the piece that is being gathered */
    bool was_match = false;
    for (pattern_scan scan = {.code = step->pattern, .text = text}; !scan.is_done;) {
        MOTLEY_TRY(pattern_next(work, &scan));
        const bool is_match = scan.is_match != step->inverts;
        if (scan.is_done || !joins(step, was_match, is_match)) {
            if (step->behavior != REMOVED || !was_match)
                MOTLEY_TRY(run_step(work, index + 1, span_part(text, start, scan.start),
                                    is_first && !start));
            start = scan.start;
        }
        was_match = is_match;
    }
    return MOTLEY_OK;
}

static void mark_spaces(const split_step *step, span text, bool is_first, text_buffer *result) {
    const span mark = span_of_buffer(&step->mark);
    if ((step->prepend == PREPEND_ALWAYS || (step->prepend == PREPEND_FIRST && is_first)) &&
        text.data[0] != ' ' && !span_starts(text, mark))
        text_add_span(result, mark);
    text_add_replaced(result, text, span_of(" "), mark);
}

static motley_status run_step(encoding *work, size_t index, span text, bool is_first) {
    const tokenizer *self = work->tokenizer;
    if (!text.size)
        return MOTLEY_OK;
    if (index == self->split_step_count)
        return self->model.encode(work, text);
    const split_step *step = &self->split_steps[index];
    if (step->kind == SPLIT_AT_PATTERN)
        return split_at_pattern(work, index, text, is_first);
    text_buffer *result = &work->rewritten[index];
    text_clear(result);
    if (step->kind == SPLIT_MARK_SPACES)
        mark_spaces(step, text, is_first, result);
    else
        for (size_t i = 0; i < text.size; i++)
            text_add_character(result, character_of_byte((uint8_t)text.data[i]));
    MOTLEY_TRY(encoding_spend(work, result->size));
    return result->failed ? NO_MEMORY(work->error)
                          : run_step(work, index + 1, span_of_buffer(result), is_first);
}

motley_status split_and_encode(encoding *work, span text, bool is_first) {
    return run_step(work, 0, text, is_first);
}

/* Reading */

static split_step *add_step(tokenizer *self, split_step step) {
    self->split_steps[self->split_step_count] = step;
    return &self->split_steps[self->split_step_count++];
}

static motley_status add_split(tokenizer *self, const char *pattern, int behavior,
                               motley_error *error) {
    split_step *step = add_step(self, (split_step){.behavior = behavior});
    return pattern_compile(span_of(pattern), false, &step->pattern, error);
}

static motley_status add_marks(tokenizer *self, span mark, int prepend, motley_error *error) {
    split_step *step = add_step(self, (split_step){SPLIT_MARK_SPACES, .prepend = prepend});
    text_add_span(&step->mark, mark);
    return step->mark.failed ? NO_MEMORY(error) : MOTLEY_OK;
}

/* The place of a field's text among `choices`, `otherwise` if it is missing, or -1. */
static int choice(const json_t *part, const char *key, const char *const *choices, int otherwise) {
    const span text = part_text(part, key);
    for (int i = 0; choices[i]; i++)
        if (strcmp(text.data, choices[i]) == 0)
            return i;
    return text.size ? -1 : otherwise;
}

static const char *const behaviors[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
static const char *const schemes[] = {"never", "first", "always", NULL};

static motley_status read_metaspace(tokenizer *self, const json_t *part, motley_error *error) {
    const span mark = part_text(part, "replacement");
    const int prepend = choice(part, "prepend_scheme", schemes, PREPEND_ALWAYS);
    if (prepend < 0 || !mark.size || mark.size > 4) /* it is one character */
        return part_unsupported("pre-tokenizer", part, error);
    MOTLEY_TRY(
        add_marks(self, mark, part_flag(part, "add_prefix_space", true) ? prepend : 0, error));
    if (!part_flag(part, "split", true))
        return MOTLEY_OK;
    split_step *step = add_step(self, (split_step){.behavior = MERGED_WITH_NEXT});
    return pattern_of_text(mark, &step->pattern, error);
}

static motley_status read_byte_level(tokenizer *self, const json_t *part, motley_error *error) {
    if (part_flag(part, "add_prefix_space", true))
        MOTLEY_TRY(add_marks(self, span_of(" "), PREPEND_ALWAYS, error));
    if (part_flag(part, "use_regex", true))
        MOTLEY_TRY(add_split(self, GPT2_WORDS, ISOLATED, error));
    add_step(self, (split_step){.kind = SPLIT_SPELL_BYTES});
    return MOTLEY_OK;
}

static motley_status read_step(tokenizer *self, const json_t *part, motley_error *error) {
    if (self->split_step_count + 4 > MAX_STEPS)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the pre-tokenizer has more than %d steps",
                           MAX_STEPS - 3);
    const int behavior = choice(part, "behavior", behaviors, ISOLATED);
    if (part_is(part, "ByteLevel"))
        return read_byte_level(self, part, error);
    if (part_is(part, "Metaspace"))
        return read_metaspace(self, part, error);
    if (part_is(part, "Digits"))
        return add_split(self, "\\p{N}",
                         part_flag(part, "individual_digits", false) ? ISOLATED : CONTIGUOUS,
                         error);
    if (part_is(part, "Punctuation") && behavior >= 0)
        return add_split(self, PUNCTUATION, behavior, error);
    if (part_is(part, "Split") && behavior >= 0) {
        split_step *step = add_step(
            self, (split_step){.behavior = behavior, .inverts = part_flag(part, "invert", false)});
        return pattern_read(json_object_get(part, "pattern"), &step->pattern, error);
    }
    const bool is_bert = part_is(part, "BertPreTokenizer"), is_words = part_is(part, "Whitespace");
    if (!is_bert && !is_words && !part_is(part, "WhitespaceSplit"))
        return part_unsupported("pre-tokenizer", part, error);
    MOTLEY_TRY(add_split(self, "\\s+", REMOVED, error));
    return is_bert || is_words ? add_split(self, is_bert ? PUNCTUATION : "\\w+", ISOLATED, error)
                               : MOTLEY_OK;
}

/* Format 2.0 has these apart from the pre-tokenizer. */
static motley_status read_piece_normalizer(tokenizer *self, const json_t *part,
                                           motley_error *error) {
    const span mark = part_text(part, "replacement");
    const int prepend = choice(part, "prepend", schemes, PREPEND_ALWAYS);
    if (part_is(part, "PrefixSpace"))
        return add_marks(self, span_of(" "), PREPEND_ALWAYS, error);
    if (part_is(part, "Metaspace") && mark.size && prepend >= 0 &&
        choice(part, "whitespace_match", (const char *[]){"only_space", NULL}, 0) == 0)
        return add_marks(self, mark, prepend, error);
    return part_unsupported("piece normalizer", part, error);
}

motley_status splitter_read(tokenizer *self, const json_t *file, motley_error *error) {
    const json_t *pieces = json_object_get(file, "piece_normalizer");
    if (pieces && !json_is_null(pieces))
        MOTLEY_TRY(read_piece_normalizer(self, pieces, error));
    MOTLEY_TRY(
        part_each(self, json_object_get(file, "pre_tokenizer"), "pretokenizers", read_step, error));
    if (part_flag(json_object_get(file, "model"), "byte_level", false))
        add_step(self, (split_step){.kind = SPLIT_SPELL_BYTES});
    return MOTLEY_OK;
}
