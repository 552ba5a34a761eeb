/* The making of a program: where each value lies so far, and the steps that move it. */
#ifndef PLUGINS_ONEDNN_BUILDER_H
#define PLUGINS_ONEDNN_BUILDER_H

#include "program.h"
#include "region.h"

typedef struct tensor {
    layout shape;
    place at;
} tensor;

typedef struct value_state {
    tensor where;
    uint32_t reads_left;
    bool is_ready;
} value_state;

typedef struct builder {
    region *prepared;
    const motley_view *const *views; /* real shapes, by value id; NULL if all are fixed */
    uint32_t threads;                /* of the team */
    program *built;
    value_state *states; /* as the region's `uses` */
    bool *is_fused;      /* by operation: an earlier one has done its work */
    motley_error *error;
} builder;

static inline const motley_view *builder_view(const builder *b, const motley_value *value) {
    return b->views ? b->views[value->id] : value->view;
}

/* The real shape, dense. */
layout builder_shape(const builder *b, const motley_value *value);

/* Says where a value lies from now on, and delivers it if it is an output. */
motley_status builder_define(builder *b, const motley_value *value, tensor where);
bool builder_is_ready(const builder *b, const motley_value *value);
tensor builder_tensor(const builder *b, const motley_value *value);

/* Ends the operation's hold on its inputs. */
void builder_retire(builder *b, const operation *op);

/* Whether the operation at hand, which reads the tensor, may write over it. */
bool builder_is_spare(const builder *b, const tensor *candidate);

motley_status builder_allocate(builder *b, layout shape, tensor *out_tensor);

/* The source itself if it is spare, and otherwise a new tensor like it. */
motley_status builder_result_for(builder *b, const tensor *source, tensor *out_tensor);

/* `address` outlasts the program. */
motley_status builder_fixed(builder *b, const void *address, place *out_place);

/* A scalar 0. */
motley_status builder_zero(builder *b, tensor *out_tensor);

/* Adds a step, broadcasting `from` if need be. */
motley_status builder_copy(builder *b, const tensor *from, const tensor *to);

/* Leaves `subject` in the layout `wanted`, by a copy if it is in another. */
motley_status builder_arrange(builder *b, tensor *subject, layout wanted);

/* The same for a value, whose later readers then find the new layout. */
motley_status builder_fetch(builder *b, const motley_value *value, layout wanted,
                            tensor *out_tensor);
motley_status builder_fetch_dense(builder *b, const motley_value *value, tensor *out_tensor);

/* The caller destroys the descriptor, or gives it to program_add_step. */
motley_status builder_describe(builder *b, const request *wanted,
                               dnnl_primitive_desc_t *out_descriptor);

/* Describes a primitive and adds it as a step. */
motley_status builder_emit(builder *b, const request *wanted, const argument *arguments);

#endif
