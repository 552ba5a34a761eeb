/* The memory of one parsed file. Small pieces come from an arena and go all at once. Each large
 * one is a block of the host's, which a tensor can take over, so weights are copied only once. */
#ifndef PLUGINS_ONNX_HEAP_H
#define PLUGINS_ONNX_HEAP_H

#include <motley/plugin.h>
#include <stdbool.h>

/* From this size on, a piece is a block. */
#define HEAP_LARGE 4096

typedef struct parse_heap {
    const motley_host *host; /* set these two, and zero the rest */
    bool spills;             /* as MOTLEY_LOAD_SPILL asks */
    struct heap_chunk *chunks;
    struct heap_block *blocks;
    char *next;
    size_t room;
} parse_heap;

/* Not cleared; NULL when there is no memory. */
void *heap_allocate(parse_heap *heap, size_t bytes);

/* Frees a block early. Small pieces and NULL are ignored. */
void heap_free(void *piece);

/* Makes a block the caller's, to be freed with heap_release_taken: a motley_release that needs
 * nothing of the heap. */
void heap_take(void *block);
void heap_release_taken(void *block);

void heap_destroy(parse_heap *heap);

#endif
