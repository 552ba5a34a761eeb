#include "names.h"
#include "support/fnv.h"

#include <stdlib.h>
#include <string.h>

typedef struct name_slot {
    const char *name; /* NULL when free */
    uint32_t hash, number;
} name_slot;

/* FNV-1a, with the better upper half folded in. */
static uint32_t hash_of(const char *name) {
    const uint64_t hash = fnv_text(FNV_START, name);
    return (uint32_t)(hash ^ hash >> 32);
}

/* The slot that has the name, or the free one where it belongs. */
static name_slot *probe(const name_table *table, const char *name, uint32_t hash) {
    for (size_t i = hash;; i++) {
        name_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->name || (slot->hash == hash && strcmp(slot->name, name) == 0))
            return slot;
    }
}

uint32_t names_find(const name_table *table, const char *name) {
    const name_slot *slot = table->count ? probe(table, name, hash_of(name)) : NULL;
    return slot && slot->name ? slot->number : MOTLEY_NONE;
}

static motley_status grow(name_table *table, motley_error *error) {
    name_table larger = {.count = table->count,
                         .capacity = table->capacity ? 2 * table->capacity : 16};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].name)
            *probe(&larger, table->slots[i].name, table->slots[i].hash) = table->slots[i];
    free(table->slots);
    *table = larger;
    return MOTLEY_OK;
}

motley_status names_put(name_table *table, const char *name, uint32_t number, motley_error *error) {
    if (2 * table->count >= table->capacity)
        MOTLEY_TRY(grow(table, error));
    uint32_t hash = hash_of(name);
    name_slot *slot = probe(table, name, hash);
    table->count += !slot->name;
    *slot = (name_slot){.name = name, .hash = hash, .number = number};
    return MOTLEY_OK;
}

void names_free(name_table *table) {
    free(table->slots);
}
