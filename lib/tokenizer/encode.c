/* Takes text through the stages. */
#include "internal.h"

motley_status token_list_add(token_list *list, int32_t id, motley_error *error) {
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 16;
        int32_t *ids = reallocarray(list->ids, capacity, sizeof *ids);
        if (!ids)
            return NO_MEMORY(error);
        list->ids = ids;
        list->capacity = capacity;
    }
    list->ids[list->count++] = id;
    return MOTLEY_OK;
}

motley_status encoding_begin(encoding *work, const tokenizer *self, token_list *tokens,
                             motley_error *error) {
    *work = (encoding){self,
                       tokens,
                       error,
                       .match = pcre2_match_data_create(1, NULL),
                       .limits = pcre2_match_context_create(NULL),
                       .allowance = FIRST_ALLOWANCE};
    if (!work->match || !work->limits)
        return NO_MEMORY(error);
    /* The library's own limits depend on its build, and allow 20 GB. */
    (void)pcre2_set_match_limit(work->limits, MAX_MATCH_STEPS);
    (void)pcre2_set_heap_limit(work->limits, MAX_MATCH_MIB << 10);
    return MOTLEY_OK;
}

motley_status encoding_spend(encoding *work, size_t bytes) {
    if (bytes > work->allowance)
        return MOTLEY_FAIL(work->error, MOTLEY_LIMIT,
                           "the tokenizer's stages make the text over %d times as long",
                           MAX_GROWTH);
    work->allowance -= bytes;
    return MOTLEY_OK;
}

void encoding_end(encoding *work) {
    pcre2_match_data_free(work->match);
    pcre2_match_context_free(work->limits);
    for (size_t i = 0; i < MAX_STEPS; i++)
        free(work->rewritten[i].data);
    free(work->spelling.data);
    free(work->symbols);
    free(work->candidates);
}

typedef motley_status (*text_stage)(encoding *work, span text, bool is_first);

/* Emits the tokens of `set`, and hands what lies between them to `next`. */
static motley_status encode_around(encoding *work, const added_set *set, span text, bool is_first,
                                   text_stage next) {
    for (size_t from = 0, start = 0, end = 0; from < text.size; from = end) {
        const added_token *token = added_find(set, text, from, &start, &end);
        if (start > from)
            MOTLEY_TRY(next(work, span_part(text, from, start), is_first && !from));
        if (token)
            MOTLEY_TRY(token_list_add(work->tokens, token->id, work->error));
    }
    return MOTLEY_OK;
}

static motley_status normalize_and_encode(encoding *work, span text, bool is_first) {
    text_buffer normal = {0};
    motley_status status = normalize(work, text, &normal);
    if (status == MOTLEY_OK)
        status = encode_around(work, &work->tokenizer->normal_added, span_of_buffer(&normal),
                               is_first, split_and_encode);
    free(normal.data);
    return status;
}

static motley_status encode_text(const tokenizer *self, span text, token_list *tokens,
                                 motley_error *error) {
    for (size_t at = 0; at < text.size;)
        if (span_next(text, &at) < 0)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "the text is not UTF-8: byte %zu is 0x%02x",
                               at, (uint8_t)text.data[at - 1]);
    encoding work;
    motley_status status = encoding_begin(&work, self, tokens, error);
    if (status == MOTLEY_OK)
        status = encode_around(&work, &self->raw_added, text, true, normalize_and_encode);
    encoding_end(&work);
    return status;
}

/* `segments` may be NULL. */
static motley_status encode_framed(const tokenizer *self, const frame *items, span first,
                                   span second, token_list *tokens, token_list *segments,
                                   motley_error *error) {
    for (size_t i = 0; i < items->ids.count; i++) {
        const int32_t id = items->ids.ids[i];
        size_t done = tokens->count;
        MOTLEY_TRY(id >= 0 ? token_list_add(tokens, id, error)
                           : encode_text(self, id == FIRST_TEXT ? first : second, tokens, error));
        for (; segments && done < tokens->count; done++)
            MOTLEY_TRY(token_list_add(segments, items->segments.ids[i], error));
    }
    return MOTLEY_OK;
}

motley_status tokenizer_encode(const tokenizer *self, const char *text, size_t size,
                               bool add_special, token_list *tokens, motley_error *error) {
    const span whole = {text, size};
    return add_special ? encode_framed(self, &self->single, whole, span_of(""), tokens, NULL, error)
                       : encode_text(self, whole, tokens, error);
}

motley_status tokenizer_encode_pair(const tokenizer *self, const char *first, const char *second,
                                    token_list *tokens, token_list *segments, motley_error *error) {
    return encode_framed(self, second ? &self->pair : &self->single, span_of(first),
                         span_of(second ? second : ""), tokens, segments, error);
}
