/* The records of a CSV text: which delimiter it has, and where its table starts. */
#ifndef LIB_TRAIN_SHEET_H
#define LIB_TRAIN_SHEET_H

#include <motley/base.h>
#include <stdbool.h>

typedef struct sheet {
    const char *text; /* past any comments */
    int64_t first_line;
    int64_t titles; /* records above the table */
    char delimiter;
} sheet;

/* A visitor may change the cells' texts. */
typedef struct sheet_record {
    char **cells;
    int64_t count, line;
} sheet_record;

/* Returns whether to go on. */
typedef bool (*sheet_visitor)(void *context, sheet_record *record);

/* The result points into `text`. */
sheet sheet_survey(const char *text);

/* Visits each record of the table that is not blank. `error` may be NULL. */
motley_status sheet_walk(const sheet *source, sheet_visitor visit, void *context,
                         motley_error *error);

#endif
