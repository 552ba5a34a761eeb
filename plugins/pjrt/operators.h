/* The operators that have a lowering, and what a lowering may use. To add one, write its function
 * in the file of its family and give it a row there. */
#ifndef PJRT_OPERATORS_H
#define PJRT_OPERATORS_H

#include "hlo.h"
#include "plugins/shared/operands.h"
#include "support/errors.h"

typedef struct builder builder;

/* One node being lowered. Some output of it has elements. */
typedef struct step {
    builder *whole;
    hlo *out;
    const motley_node *node;
    const char *word;                /* from its row */
    const motley_view *const *views; /* by input; NULL where one is left out */
    tensor result;                   /* the type of output 0 */
    const char *precision;
    motley_error *error;
} step;

/* Both kinds of 16-bit float are widened to float32 as they are read, and narrowed again as an
 * output is given, so a lowering meets only float32. */
tensor step_input(const step *at, uint32_t index);
tensor step_output_type(const step *at, uint32_t index);
/* `value` has the output's elements, in any shape. Always MOTLEY_OK, for a lowering to return. */
motley_status step_give(const step *at, uint32_t index, tensor value);
/* Has each run report an element of `indices`, which are int64, that does not fit the axis. */
void step_check_indices(const step *at, tensor indices, int32_t axis, int64_t size);

static inline bool step_has(const step *at, uint32_t index) {
    return motley_node_input(at->node, index) != NULL;
}

enum {
    /* The types that it takes as input 0 */
    REALS = 1 << 0,
    SIGNED = 1 << 1,
    UNSIGNED = 1 << 2,
    BOOLS = 1 << 3,
    NUMBERS = REALS | SIGNED | UNSIGNED,
    ANY = NUMBERS | BOOLS,

    IS_PRODUCT = 1 << 4, /* the setting `precision` applies */
    MANY_OUTPUTS = 1 << 5
};

typedef struct operator_row {
    const char *name;
    motley_status (*lower)(const step *at);
    const char *word; /* for a function that serves several operators */
    uint32_t flags;
    uint32_t unread; /* as bits, the inputs whose elements a run does not need */
    const char *attributes;
} operator_row;

/* Each ends with a row that has no name. */
extern const operator_row elementwise_operators[], layer_operators[], movement_operators[],
    reduction_operators[];

/* NULL if there is none. */
const operator_row *operator_find(const motley_node *node);

/* NULL if the node can be lowered, and otherwise why not, perhaps written in `room`. */
const char *operator_objection(const motley_node *node, phrase *room);

#endif
