/* CSV files of numbers, as spreadsheets and scripts save them. Errors start with the file's name.
 */
#ifndef LIB_TRAIN_TABLE_H
#define LIB_TRAIN_TABLE_H

#include "train.h"

/* It starts zeroed, and is freed also after a failure. */
typedef struct table {
    int64_t rows, columns; /* the label's column is not among them */
    double *numbers;
    json_t *labels;     /* that column's texts */
    json_t *headings;   /* of the other columns, or NULL */
    bool may_be_headed; /* a file of labels alone, where the count of the data's rows must tell */
} table;

/* `label_column` is a heading, a number from 1, "first" or "last"; or NULL for none. A file that
 * `is_labels` and has one column has only labels. */
motley_status table_read(const train_file *file, const char *label_column, bool is_labels,
                         table *out_table, motley_error *error);
void table_free(table *read);

#endif
