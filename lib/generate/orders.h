/* What the leader of a chorus tells the others. */
#ifndef LIB_GENERATE_ORDERS_H
#define LIB_GENERATE_ORDERS_H

#include "chorus.h"
#include "decoder.h"

typedef enum order_kind { ORDER_OPEN, ORDER_STEP, ORDER_CLOSE, ORDER_END } order_kind;

/* So many bytes follow it. */
typedef struct chorus_order {
    uint32_t kind, model;
    uint64_t bytes;
} chorus_order;

/* The caller has the lock. */
motley_status order_give(chorus *group, order_kind kind, uint32_t model, void *data, uint64_t bytes,
                         motley_error *error);

/* Around the opening of a generator, on every rank. The first takes the lock, also if it fails. */
motley_status opening_begin(chorus *group, const char *folder, const generator_options *options,
                            motley_error *error);
void opening_end(chorus *group);

/* Gives every rank the first failure of any, and fails too unless all give the same hash. */
motley_status opening_agree(chorus *group, motley_status own, uint64_t hash, motley_error *error);

/* shared.c. Wraps a rank's decoder in one whose step is that of all ranks. After a failure,
 * `*own` is as it was. */
motley_status shared_open(const decoder_source *source, decoder **own, motley_error *error);
motley_status shared_follow_step(decoder *shared, const void *data, motley_error *error);

decoder *generator_decoder(const generator *self);

#endif
