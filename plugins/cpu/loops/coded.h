/* The loops of codes.h. The instruction set's file defines the primitives of vector.h and those
 * below, PANEL_VECTORS, CODES_NAME, the heights of tiles BYTE_ROWS and NIBBLE_ROWS, and whether it
 * HAS_MILD_BYTES, that is, a quicker way for those. */
#ifndef CPU_LOOPS_CODED_H
#define CPU_LOOPS_CODED_H

#include "codes.h"
#include "vector.h"

/* Each adds to a lane of `sum` the products of its four bytes in the other two. `mild` is as in
 * byte_product. Nibbles are added in groups of CODES_IN_GROUP, to a partial sum of any form. */
INLINE vector_bits add_bytes(vector_bits sum, vector_bits naturals, vector_bits signeds, bool mild);
INLINE vector_bits begin_nibbles(vector_bits sum);
INLINE vector_bits add_nibbles(vector_bits partial, vector_bits nibbles, vector_bits signeds);
INLINE vector_bits end_nibbles(vector_bits sum, vector_bits partial);

enum {
    WIDTH = PANEL_VECTORS * LANES,
    LINE_WORDS = 16,
    FETCH_WORDS = 1024, /* how far ahead weights are fetched */
    FLOAT_ROWS = 4
};

typedef uint32_t vector_words __attribute__((vector_size(sizeof(vector))));
typedef uint8_t vector_bytes __attribute__((vector_size(LANES)));

#define EACH_ROW UNROLLED for (int64_t r = 0; r < rows; r++)
#define EACH_VECTOR UNROLLED for (int64_t v = 0; v < vectors; v++)

/* Calls an inline function for the tile at `row`, with its height as a constant. Tiles differ by
 * one row at most. */
#define IN_TILES(count, most, function, ...)                                                       \
    for (int64_t row = 0, tiles = ((count) + (most)-1) / (most), height; tiles;                    \
         row += height, tiles--) {                                                                 \
        height = ((count)-row + tiles - 1) / tiles;                                                \
        UNROLLED for (int64_t known = 1; known <= (most); known++) {                               \
            if (height == known)                                                                   \
                function(row, known, __VA_ARGS__);                                                 \
        }                                                                                          \
    }

INLINE vector_bits load_words(const void *from) {
    return (vector_bits)load(from);
}

INLINE vector_bits splat_word(const void *from) {
    int32_t word;
    memcpy(&word, from, sizeof word);
    return word + (vector_bits){0};
}

INLINE vector to_floats(vector_bits whole) {
    return __builtin_convertvector(whole, vector);
}

/* For a size below 2^22: the sum's last bits are then the nearest even integer. */
INLINE vector_bits nearest(vector x) {
    const vector shift = splat(0x1.8p23F);
    return (vector_bits)((vector_words)(x + shift) - (vector_words)shift);
}

INLINE vector_bits add_lanes(vector_bits x) {
    UNROLLED for (int distance = LANES / 2; distance; distance /= 2) {
        x += swap_lanes(x, distance);
    }
    return x;
}

INLINE vector_bits largest_lane(vector_bits x) {
    UNROLLED for (int distance = LANES / 2; distance; distance /= 2) {
        const vector_bits other = swap_lanes(x, distance);
        EACH_LANE x[lane] = other[lane] > x[lane] ? other[lane] : x[lane];
    }
    return x;
}

INLINE void fetch_row(const int32_t *words, int64_t vectors) {
    UNROLLED for (int64_t i = 0; i < vectors * LANES; i += LINE_WORDS) {
        __builtin_prefetch(words + FETCH_WORDS + i, 0, 2);
    }
}

/* Bytes */

static void widen_range_loop(const float *in, int64_t count, float *low, float *high) {
    vector lows = splat(*low), highs = splat(*high);
    for (int64_t i = 0; i < count; i += LANES) {
        const vector x = count - i < LANES ? choose(first_lanes(count - i),
                                                    load_first(in + i, count - i), splat(NAN))
                                           : load(in + i);
        lows = smaller(x, lows);
        highs = larger(x, highs);
    }
    EACH_LANE {
        *low = lows[lane] < *low ? lows[lane] : *low;
        *high = highs[lane] > *high ? highs[lane] : *high;
    }
}

static void round_to_bytes_loop(uint8_t *out, const float *in, int64_t count,
                                const byte_rounding *how) {
    const vector low = splat(how->low - how->zero), high = splat(how->high - how->zero);
    const vector scale = splat(how->scale);
    const int32_t zero = (int32_t)how->zero;
    for (int64_t i = 0; i < count; i += LANES) {
        const vector held = smaller(larger(load_some(in + i, count - i) / scale, low), high);
        const vector_bytes bytes = __builtin_convertvector(nearest(held) + zero, vector_bytes);
        if (count - i >= LANES)
            memcpy(out + i, &bytes, LANES);
        else
            memcpy(out + i, &bytes, (size_t)(count - i));
    }
}

static void pack_bytes_loop(int32_t *panel, const uint8_t *in, int64_t in_step, int64_t depth,
                            int64_t columns, uint8_t flip) {
    const int64_t vectors = PANEL_VECTORS;
    vector_bits sums[PANEL_VECTORS] = {0};
    for (int64_t k = 0; k < depth; k += 4) {
        vector_words words[PANEL_VECTORS] = {0};
        for (int64_t i = 0; i < 4 && k + i < depth; i++) {
            vector_bytes line[PANEL_VECTORS] = {0};
            if (columns == WIDTH)
                memcpy(line, in + (k + i) * in_step, WIDTH);
            else
                memcpy(line, in + (k + i) * in_step, (size_t)columns);
            EACH_VECTOR words[v] |= __builtin_convertvector(line[v] ^ flip, vector_words) << 8 * i;
        }
        EACH_VECTOR {
            store((float *)panel + (k / 4 + 1) * WIDTH + v * LANES, (vector)words[v]);
            sums[v] =
                add_bytes(sums[v], 0x01010101 + (vector_bits){0}, (vector_bits)words[v], true);
        }
    }
    memcpy(panel, sums, sizeof sums);
}

INLINE void byte_tile(int64_t row, int64_t rows, const byte_product *p, bool mild) {
    const int64_t vectors = PANEL_VECTORS, left_step = p->left_step;
    vector_bits sums[TILE_ROWS][PANEL_VECTORS], across[PANEL_VECTORS];
    const uint8_t *left = p->left + row * left_step;
    const int32_t *words = p->panel + WIDTH, *end = words + p->words * WIDTH;
    EACH_ROW EACH_VECTOR sums[r][v] = (vector_bits){0};
    for (; words < end; words += WIDTH, left += 4) {
        fetch_row(words, 1);
        EACH_VECTOR across[v] = load_words(words + v * LANES);
        EACH_ROW {
            const vector_bits factors = splat_word(left + r * left_step);
            EACH_VECTOR sums[r][v] = add_bytes(sums[r][v], factors, across[v], mild);
        }
    }
    EACH_ROW EACH_VECTOR store((float *)p->sums + (row + r) * WIDTH + v * LANES,
                               (vector)sums[r][v]);
}

static void multiply_bytes_loop(const byte_product *p) {
    if (p->is_mild || !HAS_MILD_BYTES)
        IN_TILES(p->rows, BYTE_ROWS, byte_tile, p, true)
    else
        IN_TILES(p->rows, BYTE_ROWS - 1, byte_tile, p, false)
}

/* Finishing */

INLINE void finish_vector(const code_tile *tile, const sum_finish *finish, vector x, int64_t at,
                          int64_t column, int64_t count) {
    if (finish->bias)
        x += load(finish->bias + column);
    if (finish->addend)
        x += load_some(finish->addend + at, count);
    if (finish->clamps)
        x = clamp(x, splat(finish->low), splat(finish->high));
    store_some((float *)tile->out + at, x, count);
}

/* Unsigned, since sums wrap as ONNX allows. */
static void finish_integers_loop(const code_tile *given) {
    const code_tile tile = *given;
    for (int64_t column = 0; column < tile.columns; column += LANES) {
        const vector_words totals = (vector_words)load_words(tile.column_sums + column);
        const vector_words first_term = totals * (uint32_t)tile.row_zeros[0];
        const int64_t count = tile.columns - column;
        for (int64_t row = 0, at = column; row < tile.rows; row++, at += tile.out_step) {
            vector_words x =
                (vector_words)load_words((const int32_t *)tile.sums + row * WIDTH + column);
            x -= tile.row_zero_step ? totals * (uint32_t)tile.row_zeros[row] : first_term;
            if (tile.row_sums)
                x -= (vector_words)load_words(tile.column_zeros + column) *
                     (uint32_t)tile.row_sums[row];
            if (tile.scales)
                finish_vector(&tile, &tile.finish,
                              to_floats((vector_bits)x) * load(tile.scales + column), at, column,
                              count);
            else
                store_some((float *)tile.out + at, (vector)x, count);
        }
    }
}

static void finish_floats_loop(const code_tile *given) {
    const code_tile tile = *given;
    for (int64_t row = 0; row < tile.rows; row++)
        for (int64_t column = 0; column < tile.columns; column += LANES)
            finish_vector(&tile, &tile.finish,
                          load((const float *)tile.sums + row * WIDTH + column),
                          row * tile.out_step + column, column, tile.columns - column);
}

/* Blocks, times floats */

INLINE vector offsets_of(const float *block, const block_format *format) {
    return format->has_offsets ? load(block + WIDTH)
                               : load(block) * -(float)(1 << (format->bits - 1));
}

INLINE vector weights_at(vector_bits words, int index, int bits, vector scales, vector offsets) {
    const vector_words codes = (vector_words)words >> index * bits & ((1U << bits) - 1);
    return multiply_add(to_floats((vector_bits)codes), scales, offsets);
}

INLINE void float_tile(int64_t row, int64_t rows, const block_product *p, int bits) {
    const block_format format = p->format;
    const int64_t vectors = PANEL_VECTORS, depth = format.blocks * block_codes(&format);
    const float *left = (const float *)p->left + row * depth;
    const int32_t *words = p->panel;
    vector sums[FLOAT_ROWS][PANEL_VECTORS], scales[PANEL_VECTORS], offsets[PANEL_VECTORS];
    EACH_ROW EACH_VECTOR sums[r][v] = splat(0);
    for (int64_t block = 0; block < format.blocks; block++) {
        fetch_row(words, vectors);
        EACH_VECTOR {
            scales[v] = load((const float *)words + v * LANES);
            offsets[v] = offsets_of((const float *)words + v * LANES, &format);
        }
        words += (int64_t)(1 + format.has_offsets) * WIDTH;
        for (int64_t word = 0; word < format.words; word++, words += WIDTH) {
            fetch_row(words, vectors);
            const int codes_in_word = 32 / bits;
            _Pragma("GCC unroll 4") for (int i = 0; i < codes_in_word; i++, left++) EACH_VECTOR {
                const vector weights =
                    weights_at(load_words(words + v * LANES), i, bits, scales[v], offsets[v]);
                EACH_ROW sums[r][v] = multiply_add(splat(left[r * depth]), weights, sums[r][v]);
            }
        }
    }
    EACH_ROW EACH_VECTOR store(p->sums + (row + r) * WIDTH + v * LANES, sums[r][v]);
}

static void multiply_floats_loop(const block_product *p) {
    if (p->format.bits == 4)
        IN_TILES(p->rows, FLOAT_ROWS, float_tile, p, 4)
    else
        IN_TILES(p->rows, FLOAT_ROWS, float_tile, p, p->format.bits)
}

static void expand_loop(float *out, const int32_t *panel, const block_format *format, int64_t first,
                        int64_t count) {
    const int64_t vectors = PANEL_VECTORS;
    const int bits = format->bits;
    for (int64_t word = first; word < first + count; word++, out += 32 / bits * (int64_t)WIDTH) {
        const float *block =
            (const float *)panel + word / format->words * block_rows(format) * WIDTH;
        const float *words = block + (1 + format->has_offsets + word % format->words) * WIDTH;
        fetch_row((const int32_t *)words, vectors);
        EACH_VECTOR {
            const vector scales = load(block + v * LANES);
            const vector offsets = offsets_of(block + v * LANES, format);
            const vector_bits codes = load_words(words + v * LANES);
            for (int i = 0; i < 32 / bits; i++)
                store(out + (int64_t)i * WIDTH + v * LANES,
                      weights_at(codes, i, bits, scales, offsets));
        }
    }
}

/* Blocks, times bytes */

/* Sizes are compared as integers, so that a NaN is the largest, and spoils the block's scale. */
static void round_blocks_loop(int8_t *out, block_terms *terms, const float *in, int64_t blocks,
                              int64_t size) {
    for (int64_t block = 0; block < blocks; block++, in += size, out += size) {
        vector_bits top = {0}, total = {0};
        for (int64_t i = 0; i < size; i += LANES) {
            const vector_bits sizes = (vector_bits)magnitude(load(in + i));
            EACH_LANE top[lane] = sizes[lane] > top[lane] ? sizes[lane] : top[lane];
        }
        const vector largest = (vector)largest_lane(top), inverse = splat(127) / largest;
        const vector factor = choose(inverse < splat(INFINITY), inverse, splat(0));
        for (int64_t i = 0; i < size; i += LANES) {
            const vector_bits codes =
                (vector_bits)((vector_words)nearest(load(in + i) * factor) << 24) >> 24;
            const vector_bytes bytes = __builtin_convertvector(codes, vector_bytes);
            memcpy(out + i, &bytes, LANES);
            total += codes;
        }
        const int32_t sum = add_lanes(total)[0];
        const float scale = largest[0] / 127;
        terms[block] = (block_terms){scale, scale * (float)sum, -8 * sum};
    }
}

INLINE void nibble_group(vector_bits whole[TILE_ROWS][PANEL_VECTORS], const int32_t *words,
                         const int8_t *left, int64_t depth, int64_t rows, int64_t vectors) {
    vector_bits partial[TILE_ROWS][PANEL_VECTORS], across[PANEL_VECTORS];
    EACH_ROW EACH_VECTOR partial[r][v] = begin_nibbles(whole[r][v]);
    UNROLLED for (int64_t half = 0; half < CODES_IN_GROUP / 4; half++) {
        if (half % 2 == 0)
            fetch_row(words + half / 2 * WIDTH, vectors);
        EACH_VECTOR {
            const vector_words both =
                (vector_words)load_words(words + half / 2 * WIDTH + v * LANES);
            across[v] = (vector_bits)(both >> half % 2 * 4 & 0x0f0f0f0f);
        }
        EACH_ROW {
            const vector_bits factors = splat_word(left + r * depth + 4 * half);
            EACH_VECTOR partial[r][v] = add_nibbles(partial[r][v], across[v], factors);
        }
    }
    EACH_ROW EACH_VECTOR whole[r][v] = end_nibbles(whole[r][v], partial[r][v]);
}

/* A row has two sums in registers, so a tall tile takes only a part of the panel's width. */
INLINE void nibble_strip(int64_t row, int64_t rows, const block_product *p, int64_t column,
                         int64_t vectors, int64_t groups, bool has_offsets) {
    const int64_t blocks = p->format.blocks, depth = blocks * groups * CODES_IN_GROUP;
    const int8_t *left = (const int8_t *)p->left + row * depth;
    const block_terms *terms = p->terms + row * blocks;
    const int32_t *words = p->panel + column;
    vector sums[TILE_ROWS][PANEL_VECTORS];
    vector_bits whole[TILE_ROWS][PANEL_VECTORS];
    EACH_ROW EACH_VECTOR sums[r][v] = splat(0);
    for (int64_t block = 0; block < blocks; block++, terms++) {
        const float *scales = (const float *)words;
        fetch_row(words, vectors);
        EACH_ROW EACH_VECTOR whole[r][v] =
            has_offsets ? (vector_bits){0} : splat_word(&terms[r * blocks].centre);
        words += (int64_t)(1 + has_offsets) * WIDTH;
        for (int64_t i = 0; i < groups; i++, words += 4L * WIDTH, left += CODES_IN_GROUP)
            nibble_group(whole, words, left, depth, rows, vectors);
        EACH_ROW EACH_VECTOR {
            sums[r][v] = multiply_add(to_floats(whole[r][v]) * terms[r * blocks].scale,
                                      load(scales + v * LANES), sums[r][v]);
            if (has_offsets)
                sums[r][v] = multiply_add(splat(terms[r * blocks].total),
                                          load(scales + WIDTH + v * LANES), sums[r][v]);
        }
    }
    EACH_ROW EACH_VECTOR store(p->sums + (row + r) * WIDTH + column + v * LANES, sums[r][v]);
}

INLINE void nibble_tile(int64_t row, int64_t rows, const block_product *p, int64_t groups,
                        bool has_offsets) {
    const int64_t vectors = rows <= NIBBLE_ROWS / 2 ? PANEL_VECTORS : PANEL_VECTORS / 2;
    for (int64_t column = 0; column < WIDTH; column += vectors * LANES)
        nibble_strip(row, rows, p, column, vectors, groups, has_offsets);
}

static void multiply_nibbles_loop(const block_product *p) {
    const int64_t groups = block_codes(&p->format) / CODES_IN_GROUP;
    if (groups == 1 && !p->format.has_offsets)
        IN_TILES(p->rows, NIBBLE_ROWS, nibble_tile, p, 1, false)
    else
        IN_TILES(p->rows, NIBBLE_ROWS, nibble_tile, p, groups, p->format.has_offsets)
}

/* Bits, times signs */

INLINE vector_words count_bits(vector_words x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* A sum is the number of elements that are present, less twice those whose sign differs. */
static void multiply_signs_loop(const block_product *p) {
    const int64_t vectors = PANEL_VECTORS, count = p->format.words;
    for (int64_t row = 0; row < p->rows; row++) {
        const sign_word *left = (const sign_word *)p->left + row * count;
        const int32_t *words = p->panel + 2L * WIDTH;
        vector_words differing[PANEL_VECTORS] = {0};
        for (int64_t i = 0; i < count; i++, words += WIDTH)
            EACH_VECTOR differing[v] += count_bits(
                ((vector_words)load_words(words + v * LANES) ^ left[i].positive) & left[i].present);
        EACH_VECTOR store(p->sums + row * WIDTH + v * LANES,
                          (p->terms[row].total / 2 - to_floats((vector_bits)differing[v])) *
                              load((const float *)p->panel + v * LANES));
    }
}

const code_loops CODES_NAME = {.width = WIDTH,
                               .widen_range = widen_range_loop,
                               .round_to_bytes = round_to_bytes_loop,
                               .pack_bytes = pack_bytes_loop,
                               .multiply_bytes = multiply_bytes_loop,
                               .finish_integers = finish_integers_loop,
                               .multiply_floats = multiply_floats_loop,
                               .expand = expand_loop,
                               .round_blocks = round_blocks_loop,
                               .multiply_nibbles = multiply_nibbles_loop,
                               .multiply_signs = multiply_signs_loop,
                               .finish_floats = finish_floats_loop};

#endif
