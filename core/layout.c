/* Walks the steps in order and gives each buffer the tightest gap among those still in use, or
 * the lowest of several such. A buffer costs the logarithm of the number alive at once. */
#include "bulk.h"
#include "heap.h"
#include "support/hash.h"

#define MAX_ARENA_BYTES ((uint64_t)1 << 62)

/* A buffer in use, and the gap below it. */
typedef struct block {
    motley_lifetime *life;
    heap_node death;
    struct block *below, *above;
    uint64_t gap;
    struct block *sides[2]; /* in the treap of gaps: the tighter, and the wider */
} block;

typedef struct layout {
    block top; /* above all the others, and below them too: they form a ring */
    heap_node *deaths;
    block *gaps;
} layout;

static uint64_t padded_bytes(const motley_lifetime *lifetime) {
    return (lifetime->bytes + CACHE_LINE - 1) & ~(uint64_t)(CACHE_LINE - 1);
}

/* Of those born together, the longest lived goes lowest, which keeps the free space in one piece.
 */
static int compare_births(const void *left, const void *right) {
    const motley_lifetime *a = *(motley_lifetime *const *)left;
    const motley_lifetime *b = *(motley_lifetime *const *)right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->last != b->last)
        return a->last > b->last ? -1 : 1;
    return (a > b) - (a < b);
}

static bool is_wider(const block *a, const block *b) {
    return a->gap != b->gap ? a->gap > b->gap : a->life->offset > b->life->offset;
}

static bool outranks(const block *a, const block *b) {
    return hash_word(hash_word(0, a->death.tie), 0) > hash_word(hash_word(0, b->death.tie), 0);
}

static void remove_gap(block **at, const block *removed) {
    while (*at && *at != removed)
        at = &(*at)->sides[is_wider(removed, *at)];
    block *rest[2] = {removed->sides[0], removed->sides[1]};
    while (rest[0] && rest[1]) {
        const bool side = outranks(rest[1], rest[0]);
        *at = rest[side];
        at = &rest[side]->sides[!side];
        rest[side] = *at;
    }
    *at = rest[0] ? rest[0] : rest[1];
}

static void add_gap(block **at, block *added) {
    while (*at && outranks(*at, added))
        at = &(*at)->sides[is_wider(added, *at)];
    block **ends[2] = {&added->sides[0], &added->sides[1]};
    for (block *rest = *at; rest;) {
        const bool side = is_wider(rest, added);
        *ends[side] = rest;
        ends[side] = &rest->sides[!side];
        rest = *ends[side];
    }
    *ends[0] = *ends[1] = NULL;
    *at = added;
}

static uint64_t end_of(const block *used) {
    return used->life ? used->life->offset + padded_bytes(used->life) : 0;
}

/* The room above the highest buffer is no gap. */
static void set_neighbours(layout *all, block *below, block *above) {
    below->above = above;
    above->below = below;
    if (above->gap)
        remove_gap(&all->gaps, above);
    above->gap = above->life ? above->life->offset - end_of(below) : 0;
    if (above->gap)
        add_gap(&all->gaps, above);
}

static void place(layout *all, block *born) {
    while (all->deaths && all->deaths->major < born->life->first) {
        block *dead = CONTAINER_OF(heap_pop(&all->deaths), block, death);
        if (dead->gap)
            remove_gap(&all->gaps, dead);
        set_neighbours(all, dead->below, dead->above);
    }
    block *above = &all->top;
    for (block *each = all->gaps; each;) {
        const bool fits = each->gap >= padded_bytes(born->life);
        above = fits ? each : above;
        each = each->sides[!fits];
    }
    born->life->offset = end_of(above->below);
    set_neighbours(all, above->below, born);
    set_neighbours(all, born, above);
    heap_push(&all->deaths, &born->death);
}

motley_status lay_out(motley_lifetime *lifetimes, uint32_t count, uint64_t *out_bytes,
                      motley_error *error) {
    *out_bytes = 0;
    if (!count)
        return MOTLEY_OK;
    REQUIRE(lifetimes && MOTLEY_HAS(lifetimes, offset), error);
    block *blocks = calloc(count, sizeof *blocks + sizeof(motley_lifetime *));
    if (!blocks)
        return OUT_OF_MEMORY(error);
    motley_lifetime **order = (motley_lifetime **)(blocks + count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = SIZED_AT(lifetimes, i);
    qsort(order, count, sizeof *order, compare_births);

    layout all = {.top = {.below = &all.top, .above = &all.top}};
    uint32_t placed = 0;
    for (; placed < count && order[placed]->bytes <= MAX_ARENA_BYTES - *out_bytes; placed++) {
        block *born = &blocks[placed];
        *born =
            (block){.life = order[placed], .death = {.major = order[placed]->last, .tie = placed}};
        born->life->offset = 0;
        if (born->life->bytes)
            place(&all, born);
        if (end_of(born) > *out_bytes)
            *out_bytes = end_of(born);
    }
    free(blocks);
    if (placed < count)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the run needs more memory than can be addressed");
    return MOTLEY_OK;
}
