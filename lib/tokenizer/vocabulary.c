/* Each token's spelling by its id, and its id by its spelling. */
#include "internal.h"
#include "support/fnv.h"

static size_t hash_of(span token) {
    const uint64_t hash = fnv_bytes(FNV_START, token.data, token.size);
    return (size_t)(hash ^ hash >> 32);
}

span vocabulary_spelling(const vocabulary *words, int32_t id) {
    const token_entry *entry = &words->entries[id];
    return (span){words->spellings.data + entry->start, entry->size};
}

/* The slot that holds `token`, or the empty one where it belongs. */
static int32_t *slot_of(const vocabulary *words, span token) {
    for (size_t at = hash_of(token);; at++) {
        int32_t *slot = &words->slots[at & words->slot_mask];
        if (*slot < 0 || span_equal(vocabulary_spelling(words, *slot), token))
            return slot;
    }
}

int32_t vocabulary_find(const vocabulary *words, span token) {
    return *slot_of(words, token);
}

static motley_status add_entry(vocabulary *words, span token, const json_t *number,
                               size_t *capacity, int32_t *out_id, motley_error *error) {
    MOTLEY_TRY(part_id(number, out_id, error));
    const int32_t id = *out_id;
    if ((size_t)id >= *capacity) {
        const size_t larger = 2 * (size_t)id + 1024;
        token_entry *entries = reallocarray(words->entries, larger, sizeof *entries);
        if (!entries)
            return NO_MEMORY(error);
        memset(entries + *capacity, 0, (larger - *capacity) * sizeof *entries);
        words->entries = entries;
        *capacity = larger;
    }
    if (words->entries[id].size && !span_equal(vocabulary_spelling(words, id), token))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" has the id %d of another token",
                           token.data, id);
    words->entries[id] =
        (token_entry){(uint32_t)words->spellings.size, (uint32_t)token.size, false};
    words->size = id < words->size ? words->size : id + 1;
    text_add_span(&words->spellings, token);
    return words->spellings.failed ? NO_MEMORY(error) : MOTLEY_OK;
}

motley_status vocabulary_read(vocabulary *words, const json_t *ids, const json_t *added,
                              motley_error *error) {
    if (!json_object_size(ids))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the model has no \"vocab\"");
    size_t slot_count = 4, capacity = 0;
    while (slot_count < 2 * json_object_size(ids))
        slot_count *= 2;
    words->slots = malloc(slot_count * sizeof *words->slots);
    if (!words->slots)
        return NO_MEMORY(error);
    memset(words->slots, -1, slot_count * sizeof *words->slots);
    words->slot_mask = slot_count - 1;

    const char *token = NULL;
    json_t *number = NULL;
    int32_t id = 0;
    json_object_foreach ((json_t *)ids, token, number) {
        const span spelling = strcmp(token, NUL_TOKEN) == 0 ? (span){"", 1} : span_of(token);
        MOTLEY_TRY(add_entry(words, spelling, number, &capacity, &id, error));
        *slot_of(words, spelling) = id;
    }
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *item = json_array_get(added, i);
        MOTLEY_TRY(add_entry(words, part_text(item, "content"), json_object_get(item, "id"),
                             &capacity, &id, error));
        words->entries[id].is_special = part_flag(item, "special", false);
    }
    return MOTLEY_OK;
}

void vocabulary_free(vocabulary *words) {
    free(words->spellings.data);
    free(words->entries);
    free(words->slots);
}
