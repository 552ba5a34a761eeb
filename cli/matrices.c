#include "matrices.h"

#include "report.h"
#include "support/host_memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { PROBE, BETWEEN, EXPECTED, GOT, VECTOR_COUNT };

static float random_element(unsigned short seed[3]) {
    return (float)(2 * erand48(seed) - 1);
}

/* The eigenvalues of a random symmetric matrix lie within about 1.2 sqrt(n) of 0. A diagonal just
 * past that leaves the other elements weight enough to show in the residual. */
static void make_positive_definite(float *matrix, int64_t side) {
    for (int64_t row = 0; row < side; row++) {
        for (int64_t column = 0; column < row; column++)
            matrix[column * side + row] = matrix[row * side + column];
        matrix[row * side + row] = 2 * sqrtf((float)side);
    }
}

/* Pages are handed out as they are touched, so a failed allocation would come too late. */
static motley_status check_memory(int64_t side, size_t input_count, motley_error *error) {
    const double copies = 2 * (double)input_count + 1; /* whole, in tiles, and the result */
    const double needed = copies * (double)side * (double)side * sizeof(float);
    const double present = (double)usable_host_memory("");
    char needed_text[BYTES_TEXT_SIZE], present_text[BYTES_TEXT_SIZE];
    if (needed > present)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "matrices of side %" PRId64 " take %s, and this machine has %s", side,
                           bytes_text((uint64_t)needed, needed_text),
                           bytes_text((uint64_t)present, present_text));
    return MOTLEY_OK;
}

motley_status matrices_create(matrix_set *set, uint32_t routine, int64_t side,
                              motley_error *error) {
    *set = (matrix_set){.routine = routine, .side = side};
    const size_t input_count = routine == MOTLEY_LINALG_GEMM ? COUNT_OF(set->inputs) : 1;
    MOTLEY_TRY(check_memory(side, input_count, error));
    const size_t count = (size_t)(side * side);
    unsigned short seed[3] = {1, 2, 3};
    for (size_t matrix = 0; matrix < input_count; matrix++) {
        set->inputs[matrix] = calloc(count, sizeof(float));
        if (!set->inputs[matrix])
            return OUT_OF_MEMORY(error);
        for (size_t i = 0; i < count; i++)
            set->inputs[matrix][i] = random_element(seed);
    }
    if (routine == MOTLEY_LINALG_CHOLESKY)
        make_positive_definite(set->inputs[MOTLEY_MATRIX_A], side);
    set->result = calloc(count, sizeof(float));
    set->vectors = calloc((size_t)side * VECTOR_COUNT, sizeof(double));
    if (!set->result || !set->vectors)
        return OUT_OF_MEMORY(error);
    for (int64_t i = 0; i < side; i++)
        set->vectors[PROBE * side + i] = random_element(seed);
    return MOTLEY_OK;
}

void matrices_free(matrix_set *set) {
    for (size_t i = 0; i < COUNT_OF(set->inputs); i++)
        free(set->inputs[i]);
    free(set->result);
    free(set->vectors);
}

static void copy_rows(const motley_tile *place, float *to, int64_t to_step, const float *from,
                      int64_t from_step) {
    for (int64_t row = 0; row < place->rows; row++)
        memcpy(to + row * to_step, from + row * from_step, (size_t)place->columns * sizeof *to);
}

void matrices_read_tile(const matrix_set *set, const motley_tile *place, float *tile) {
    const int64_t first = place->first_row * set->side + place->first_column;
    copy_rows(place, tile, place->columns, set->inputs[place->matrix] + first, set->side);
}

void matrices_write_tile(matrix_set *set, const motley_tile *place, const float *tile) {
    const int64_t first = place->first_row * set->side + place->first_column;
    copy_rows(place, set->result + first, set->side, tile, place->columns);
}

/* Adds a matrix, or its transpose, times vector `in` to vector `out`. */
static void add_product(const matrix_set *set, const float *matrix, bool transposed, int in,
                        int out) {
    const double *from = set->vectors + in * set->side;
    double *to = set->vectors + out * set->side;
    for (int64_t row = 0; row < set->side; row++) {
        const float *elements = matrix + row * set->side;
        double sum = 0;
        for (int64_t i = 0; transposed && i < set->side; i++)
            to[i] += elements[i] * from[row];
        for (int64_t i = 0; !transposed && i < set->side; i++)
            sum += elements[i] * from[i];
        to[row] += sum;
    }
}

double matrices_residual(const matrix_set *set) {
    const int64_t side = set->side;
    memset(set->vectors + BETWEEN * side, 0,
           (size_t)((VECTOR_COUNT - BETWEEN) * side) * sizeof *set->vectors);
    if (set->routine == MOTLEY_LINALG_CHOLESKY) {
        add_product(set, set->inputs[MOTLEY_MATRIX_A], false, PROBE, EXPECTED);
        add_product(set, set->result, true, PROBE, BETWEEN);
        add_product(set, set->result, false, BETWEEN, GOT);
    } else {
        add_product(set, set->inputs[MOTLEY_MATRIX_B], false, PROBE, BETWEEN);
        add_product(set, set->inputs[MOTLEY_MATRIX_A], false, BETWEEN, EXPECTED);
        add_product(set, set->inputs[MOTLEY_MATRIX_C], false, PROBE, EXPECTED);
        add_product(set, set->result, false, PROBE, GOT);
    }
    double difference = 0, whole = 0;
    for (int64_t i = 0; i < side; i++) {
        const double expected = set->vectors[EXPECTED * side + i];
        difference = hypot(difference, set->vectors[GOT * side + i] - expected);
        whole = hypot(whole, expected);
    }
    return difference / whole;
}
