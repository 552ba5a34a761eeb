#include "heap.h"

#include "support/spill.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 64 * 1024, BLOCK_ALIGNMENT = 64 };

typedef struct heap_chunk {
    struct heap_chunk *next;
    uint64_t words[CHUNK_BYTES / sizeof(uint64_t)];
} heap_chunk;

/* The record of a block. It lies in the arena, so it outlasts the block. */
typedef struct heap_block {
    struct heap_block *next;
    void *piece; /* NULL once freed or taken */
} heap_block;

/* Stands just before each piece; a small one has only the last field, as NULL. */
typedef struct piece_header {
    const motley_host *host; /* NULL if it is spilled */
    heap_block *block;
} piece_header;

static heap_block *block_of(void *piece) {
    return ((heap_block **)piece)[-1];
}

static void *allocate_small(parse_heap *heap, size_t bytes) {
    size_t needed = (bytes + 2 * sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    if (needed > heap->room) {
        heap_chunk *chunk = malloc(sizeof *chunk);
        if (!chunk)
            return NULL;
        chunk->next = heap->chunks;
        heap->chunks = chunk;
        heap->next = (char *)chunk->words;
        heap->room = sizeof chunk->words;
    }
    heap_block **piece = (heap_block **)(heap->next + sizeof(uint64_t));
    piece[-1] = NULL;
    heap->next += needed;
    heap->room -= needed;
    return piece;
}

void *heap_allocate(parse_heap *heap, size_t bytes) {
    if (bytes < HEAP_LARGE)
        return allocate_small(heap, bytes);
    heap_block *block = allocate_small(heap, sizeof *block);
    if (!block || bytes > SIZE_MAX - BLOCK_ALIGNMENT)
        return NULL;
    char *memory = heap->spills ? spill_allocate(bytes + BLOCK_ALIGNMENT) : NULL;
    const motley_host *host = memory ? NULL : heap->host;
    if (host)
        memory = host->allocate(host, bytes + BLOCK_ALIGNMENT);
    if (!memory)
        return NULL;
    *block = (heap_block){.next = heap->blocks, .piece = memory + BLOCK_ALIGNMENT};
    ((piece_header *)block->piece)[-1] = (piece_header){.host = host, .block = block};
    heap->blocks = block;
    return block->piece;
}

void heap_take(void *block) {
    block_of(block)->piece = NULL;
    if (!((piece_header *)block)[-1].host)
        spill_evict((char *)block - BLOCK_ALIGNMENT);
}

void heap_release_taken(void *block) {
    const motley_host *host = ((piece_header *)block)[-1].host;
    if (host)
        host->free(host, (char *)block - BLOCK_ALIGNMENT);
    else
        spill_free((char *)block - BLOCK_ALIGNMENT);
}

void heap_free(void *piece) {
    if (!piece || !block_of(piece))
        return;
    heap_take(piece);
    heap_release_taken(piece);
}

void heap_destroy(parse_heap *heap) {
    for (heap_block *block = heap->blocks; block; block = block->next)
        heap_free(block->piece);
    while (heap->chunks) {
        heap_chunk *chunk = heap->chunks;
        heap->chunks = chunk->next;
        free(chunk);
    }
}
