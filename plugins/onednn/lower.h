/* From operations to primitives. Fusions are decided here, where the shapes are numbers. */
#ifndef PLUGINS_ONEDNN_LOWER_H
#define PLUGINS_ONEDNN_LOWER_H

#include "builder.h"

/* `views` has a real shape for each value that the region uses, by id, or is NULL if their own
 * shapes are fixed. This changes the calling thread's number of OpenMP threads. */
motley_status lower_region(region *prepared, const motley_view *const *views, uint32_t threads,
                           program **out_program, motley_error *error);

/* Each adds the steps of an operation whose output is not empty, and defines that output, or the
 * output of the last operation that it fuses. */
typedef motley_status lowering(builder *b, const operation *op);
lowering lower_convolution, lower_pool, lower_global_pool;                    /* spatial.c */
lowering lower_product;                                                       /* product.c */
lowering lower_batch_normalization, lower_layer_normalization, lower_softmax; /* normalize.c */
lowering lower_unary, lower_binary;                                           /* elementwise.c */
lowering lower_view, lower_transpose, lower_concat;                           /* movement.c */

/* Adds a step that applies a function to each element. The tensors have one layout. */
motley_status emit_activation(builder *b, activation function, const tensor *from,
                              const tensor *to);

#endif
