/* The "linalg/1" interface: dense linear algebra as graphs of tiles, from the plugin "linalg".
 * Get it with motley_runtime_interface. Any thread may call it.
 *
 * Each input and output of such a graph is one dense, row-major tile. Output N is the new value of
 * input N: pass the same tensor for both, and the work is done in place. */
#ifndef MOTLEY_LINALG_H
#define MOTLEY_LINALG_H

#include <motley/graph.h>

#define MOTLEY_LINALG_INTERFACE "linalg/1"
#define MOTLEY_LINALG_DOMAIN "motley.linalg"

enum {
    /* C + A B. The inputs are the tiles of C, then of A, then of B. */
    MOTLEY_LINALG_GEMM = 1,
    /* The lower triangular L with L L' = A. The inputs are the tiles on and below the diagonal,
     * and nothing above the diagonal is read. A run fails with MOTLEY_INVALID unless A is positive
     * definite. */
    MOTLEY_LINALG_CHOLESKY = 2
};

typedef struct motley_linalg_problem {
    uint32_t struct_size;
    uint32_t routine;
    motley_dtype dtype; /* MOTLEY_FLOAT32 or MOTLEY_FLOAT64 */
    uint32_t reserved;
    int64_t rows;    /* of the result */
    int64_t columns; /* for GEMM: the columns of B, and of A; 0 is the same as `rows` */
    int64_t depth;
    int64_t tile; /* the side of all tiles but the last ones; 0 suits the runtime's threads */
} motley_linalg_problem;

enum { MOTLEY_MATRIX_A = 0, MOTLEY_MATRIX_B = 1, MOTLEY_MATRIX_C = 2 };

/* A part of a matrix, in elements. */
typedef struct motley_tile {
    uint32_t struct_size;
    uint32_t matrix;
    int64_t first_row;
    int64_t first_column;
    int64_t rows;
    int64_t columns;
} motley_tile;

typedef struct motley_linalg {
    uint32_t struct_size;
    uint32_t reserved;

    /* Makes a finished graph, which the caller releases. MOTLEY_LIMIT if the tiles are so small
     * that it would have more than a million nodes. */
    motley_status (*make_graph)(void *instance, const motley_linalg_problem *problem,
                                motley_graph **out_graph, motley_error *error);

    /* Which tile input `index` of that graph is, and so output `index` too, if there is one. The
     * caller sets `out_tile->struct_size`. */
    motley_status (*locate)(void *instance, const motley_linalg_problem *problem, uint32_t index,
                            motley_tile *out_tile, motley_error *error);
} motley_linalg;

#endif
