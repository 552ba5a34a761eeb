/* Who reads each name in a graph and in those within it. All of it is in the draft's memory. */
#ifndef LIB_COMPRESS_READINGS_H
#define LIB_COMPRESS_READINGS_H

#include "lib/draft/draft.h"

typedef struct reading {
    const char *name;
    Onnx__NodeProto *node; /* NULL for a graph's output */
    size_t input;
    size_t order;
    bool is_replaced; /* the caller's */
} reading;

/* By name, and then in the order of the graphs and their nodes. */
typedef struct reading_list {
    reading *items;
    size_t count;
} reading_list;

reading_list readings_list(draft *self, Onnx__GraphProto *graph);

/* The part that is of one name. */
reading_list readings_of(reading_list all, const char *name);

#endif
