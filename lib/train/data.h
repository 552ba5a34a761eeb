/* The rows that a model learns from or is judged on. */
#ifndef LIB_TRAIN_DATA_H
#define LIB_TRAIN_DATA_H

#include "table.h"

/* One input's values, or the labels. */
typedef struct column {
    const char *name;   /* its file's */
    motley_view source; /* dense */
    motley_view wanted; /* the type and the shape that the graph takes, but for axis 0 */
    int64_t width;      /* elements in a row */
    table read;
    double *own;
} column;

/* It starts zeroed, and is freed also after a failure. The labels follow the inputs. */
typedef struct data_set {
    column columns[MAX_DATA_FILES + 1];
    uint32_t input_count;
    int64_t rows;
} data_set;

/* Reads the files for these inputs. If the labels of the first set are words, `*classes` gets
 * their sorted list, which the caller releases. */
motley_status data_read(data_set *set, const train_files *files, const char *label_column,
                        const motley_value *const *inputs, uint32_t input_count, bool is_first,
                        json_t **classes, motley_error *error);
void data_free(data_set *set);

/* Whether two of the classes look like one that was typed in two ways. */
bool data_find_twins(const json_t *classes, const char *out_twins[2]);

/* Fails unless every element is finite, and its wanted type holds it. */
motley_status column_check(const column *values, motley_error *error);

/* Copies some rows to a dense tensor of the wanted type. */
void column_gather(const column *values, const int64_t *rows, int64_t count, void *out);

/* Whether two shapes are equal after axis 0, but for axes of 1. */
bool rows_are_alike(const motley_view *a, const motley_view *b);

#endif
