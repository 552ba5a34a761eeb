/* Tokenizers' regular expressions on PCRE2. */
#include "internal.h"

static motley_status compile(span source, span shown, uint32_t options, pcre2_code **out_code,
                             motley_error *error) {
    int code = 0;
    size_t offset = 0;
    *out_code = pcre2_compile((PCRE2_SPTR)source.data, source.size, options | PCRE2_UTF, &code,
                              &offset, NULL);
    if (!*out_code) {
        PCRE2_UCHAR reason[128];
        (void)pcre2_get_error_message(code, reason, sizeof reason);
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the pattern %.300s is not supported: %s",
                           shown.data, (const char *)reason);
    }
    (void)pcre2_jit_compile(*out_code, PCRE2_JIT_COMPLETE); /* else it is interpreted */
    return MOTLEY_OK;
}

motley_status pattern_compile(span source, bool is_oniguruma, pcre2_code **out_code,
                              motley_error *error) {
    const uint32_t options = PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C |
                             (is_oniguruma ? PCRE2_MULTILINE : PCRE2_DOLLAR_ENDONLY);
    text_buffer ours = {0};
    motley_status status = MOTLEY_OK;
    if (!dialect_translate(source, is_oniguruma, &ours))
        status = MOTLEY_FAIL(
            error, MOTLEY_UNSUPPORTED,
            "the pattern %.300s is not supported: it intersects, negates or leaves open "
            "an inner class, or nests groups more than 250 deep",
            source.data);
    else if (ours.failed)
        status = NO_MEMORY(error);
    else
        status = compile(span_of_buffer(&ours), source, options, out_code, error);
    free(ours.data);
    return status;
}

motley_status pattern_of_text(span text, pcre2_code **out_code, motley_error *error) {
    return compile(text, text, PCRE2_LITERAL, out_code, error);
}

motley_status pattern_read(const json_t *pattern, pcre2_code **out_code, motley_error *error) {
    const json_t *regex = json_object_get(pattern, "Regex");
    const char *syntax = part_text(regex, "syntax").data;
    const bool is_oniguruma = strcmp(syntax, "oniguruma") == 0;
    if (part_text(pattern, "String").size)
        return pattern_of_text(part_text(pattern, "String"), out_code, error);
    if (json_is_string(regex))
        return pattern_compile(span_of_json(regex), true, out_code, error);
    if (is_oniguruma || strcmp(syntax, "fancy_regex") == 0)
        return pattern_compile(part_text(regex, "pattern"), is_oniguruma, out_code, error);
    return part_unsupported("pattern", pattern, error);
}

static int search(encoding *work, const pattern_scan *scan, uint32_t options) {
    /* An empty match may not touch the one before it, which also keeps the scan moving. */
    options |= PCRE2_NO_UTF_CHECK | (scan->is_match ? PCRE2_NOTEMPTY_ATSTART : 0);
    return pcre2_match(scan->code, (PCRE2_SPTR)scan->text.data, scan->text.size, scan->end, options,
                       work->match, work->limits);
}

motley_status pattern_next(encoding *work, pattern_scan *scan) {
    scan->start = scan->end;
    if (!scan->has_next) {
        int found = search(work, scan, 0);
        if (found == PCRE2_ERROR_JIT_STACKLIMIT)
            found = search(work, scan, PCRE2_NO_JIT);
        if (found == PCRE2_ERROR_NOMEMORY)
            return NO_MEMORY(work->error);
        if (found < 0 && found != PCRE2_ERROR_NOMATCH)
            return MOTLEY_FAIL(
                work->error, MOTLEY_LIMIT,
                "the tokenizer's pattern takes over %d steps or %d MiB for one match",
                MAX_MATCH_STEPS, MAX_MATCH_MIB);
        const size_t *ends = pcre2_get_ovector_pointer(work->match);
        scan->has_next = found >= 0;
        scan->end = scan->has_next ? ends[0] : scan->text.size;
        scan->next_end = ends[1];
        scan->is_match = false;
        scan->is_done = !scan->has_next && scan->end == scan->start;
        if (scan->end > scan->start || scan->is_done)
            return MOTLEY_OK;
    }
    scan->end = scan->next_end;
    scan->is_match = true;
    scan->has_next = false;
    return MOTLEY_OK;
}
