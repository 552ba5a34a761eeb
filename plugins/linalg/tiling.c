#include "tiling.h"
#include "support/options.h"

#include <inttypes.h>
#include <stdbool.h>

enum {
    MAX_NODES = 1000000,
    /* Every product packs operands anew, which smaller tiles pay for more often. */
    SMALLEST_DEFAULT_TILE = 128,
    LARGEST_DEFAULT_TILE = 640,
    TILE_UNIT = 32
};

static int64_t divide_up(int64_t count, int64_t by) {
    return count / by + (count % by != 0);
}

static bool is_cholesky(const tiling *cut) {
    return cut->problem.routine == MOTLEY_LINALG_CHOLESKY;
}

/* The largest tiles that are many enough to keep every thread busy, evened out. */
static int64_t default_tile(const motley_linalg_problem *problem, int64_t threads) {
    int64_t side = problem->rows > problem->columns ? problem->rows : problem->columns;
    int64_t count = divide_up(side, LARGEST_DEFAULT_TILE);
    while (count * count < 32 * (threads - 1) && side / (count + 1) >= SMALLEST_DEFAULT_TILE)
        count++;
    int64_t tile = divide_up(divide_up(side, count), TILE_UNIT) * TILE_UNIT;
    return tile > SMALLEST_DEFAULT_TILE ? tile : SMALLEST_DEFAULT_TILE;
}

static motley_status check_problem(const motley_linalg_problem *problem, motley_error *error) {
    if (problem->routine != MOTLEY_LINALG_GEMM && problem->routine != MOTLEY_LINALG_CHOLESKY)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "there is no routine %u", problem->routine);
    if (problem->dtype != MOTLEY_FLOAT32 && problem->dtype != MOTLEY_FLOAT64)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "matrices are float32 or float64, not %s",
                           motley_dtype_name(problem->dtype));
    const int64_t sides[] = {problem->rows, problem->columns, problem->depth};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (sides[i] < 1 || sides[i] > INT32_MAX)
            return MOTLEY_FAIL(error, MOTLEY_USAGE,
                               "a side of a matrix is from 1 to %d, not %" PRId64, INT32_MAX,
                               sides[i]);
        if (problem->routine == MOTLEY_LINALG_CHOLESKY && sides[i] != problem->rows)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "Cholesky takes a square matrix");
    }
    if (problem->tile < 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the tile size is %" PRId64, problem->tile);
    return MOTLEY_OK;
}

static uint32_t triangle(uint32_t rows) {
    return rows * (rows + 1) / 2;
}

static motley_status count_tiles(tiling *cut, motley_error *error) {
    const motley_linalg_problem *problem = &cut->problem;
    cut->down = (uint32_t)divide_up(problem->rows, problem->tile);
    cut->across = (uint32_t)divide_up(problem->columns, problem->tile);
    cut->deep = (uint32_t)divide_up(problem->depth, problem->tile);
    double down = cut->down;
    double nodes =
        is_cholesky(cut) ? down * (down + 1) * (down + 2) / 6 : down * cut->across * cut->deep;
    if (nodes > MAX_NODES)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "tiles of %" PRId64 " make %.0f tasks, and the limit is %d; use larger "
                           "tiles",
                           problem->tile, nodes, MAX_NODES);
    cut->output_count = is_cholesky(cut) ? triangle(cut->down) : cut->down * cut->across;
    cut->input_count =
        cut->output_count + (is_cholesky(cut) ? 0 : cut->deep * (cut->down + cut->across));
    return MOTLEY_OK;
}

motley_status tiling_read(const motley_host *host, const motley_linalg_problem *problem,
                          tiling *out_tiling, motley_error *error) {
    if (!problem || !MOTLEY_HAS(problem, tile))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the problem is NULL or lacks its struct_size");
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_linalg_problem, problem, error));
    motley_linalg_problem *full = &out_tiling->problem;
    *full = *problem;
    full->columns = full->columns ? full->columns : full->rows;
    full->depth = full->depth ? full->depth : full->rows;
    MOTLEY_TRY(check_problem(full, error));
    if (!full->tile)
        full->tile = default_tile(full, host->api->runtime_threads(host->runtime));
    return count_tiles(out_tiling, error);
}

/* Where a matrix of GEMM lies among the inputs, row by row. */
typedef struct tile_grid {
    uint32_t first, across;
    int64_t rows, columns;
} tile_grid;

static tile_grid grid_of(const tiling *cut, uint32_t matrix) {
    const motley_linalg_problem *problem = &cut->problem;
    if (matrix == MOTLEY_MATRIX_C)
        return (tile_grid){0, cut->across, problem->rows, problem->columns};
    if (matrix == MOTLEY_MATRIX_A)
        return (tile_grid){cut->output_count, cut->deep, problem->rows, problem->depth};
    return (tile_grid){cut->output_count + cut->down * cut->deep, cut->across, problem->depth,
                       problem->columns};
}

uint32_t tiling_index(const tiling *cut, uint32_t matrix, uint32_t row, uint32_t column) {
    if (is_cholesky(cut))
        return triangle(row) + column;
    tile_grid grid = grid_of(cut, matrix);
    return grid.first + row * grid.across + column;
}

static motley_tile tile_at(const tiling *cut, uint32_t matrix, uint32_t row, uint32_t column) {
    const tile_grid grid = grid_of(cut, matrix);
    const int64_t side = cut->problem.tile;
    const int64_t rows_left = grid.rows - row * side, columns_left = grid.columns - column * side;
    return (motley_tile)MOTLEY_INIT(motley_tile, .matrix = matrix, .first_row = row * side,
                                    .first_column = column * side,
                                    .rows = rows_left < side ? rows_left : side,
                                    .columns = columns_left < side ? columns_left : side);
}

motley_tile tiling_tile(const tiling *cut, uint32_t index) {
    if (is_cholesky(cut)) {
        uint32_t row = 0;
        while (triangle(row + 1) <= index)
            row++;
        return tile_at(cut, MOTLEY_MATRIX_A, row, index - triangle(row));
    }
    uint32_t matrix = index < grid_of(cut, MOTLEY_MATRIX_A).first   ? MOTLEY_MATRIX_C
                      : index < grid_of(cut, MOTLEY_MATRIX_B).first ? MOTLEY_MATRIX_A
                                                                    : MOTLEY_MATRIX_B;
    tile_grid grid = grid_of(cut, matrix);
    index -= grid.first;
    return tile_at(cut, matrix, index / grid.across, index % grid.across);
}

motley_status linalg_locate(void *instance, const motley_linalg_problem *problem, uint32_t index,
                            motley_tile *out_tile, motley_error *error) {
    tiling cut;
    MOTLEY_TRY(tiling_read(instance, problem, &cut, error));
    if (!out_tile || !MOTLEY_HAS(out_tile, columns))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the tile is NULL or lacks its struct_size");
    if (index >= cut.input_count)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "there is no input %u among the graph's %u", index,
                           cut.input_count);
    *out_tile = tiling_tile(&cut, index);
    return MOTLEY_OK;
}
