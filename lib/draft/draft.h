/* An ONNX model while it is changed. All of its memory is freed together. */
#ifndef LIB_DRAFT_H
#define LIB_DRAFT_H

#include "generated/onnx.pb-c.h"
#include "support/arrays.h"

#include <motley/base.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

/* Of TensorProto; an older schema lacks the last. */
enum { ONNX_FLOAT = 1, ONNX_UINT8 = 2, ONNX_INT8 = 3, ONNX_INT64 = 7, ONNX_INT4 = 22 };

/* Nothing else is held meanwhile, so any call here may fail by a jump to `escape`. */
typedef struct draft {
    Onnx__ModelProto *model;
    struct allocation *allocations;
    const char *output;                 /* where the copy goes in the end */
    uint64_t bytes_read, bytes_written; /* external data included */
    bool has_data_file;
    uint32_t name_count;
    char prefix[32]; /* of new names; no other name starts with it */
    jmp_buf escape;
    motley_error *error;
} draft;

__attribute__((format(printf, 3, 4))) _Noreturn void draft_fail(draft *self, motley_status status,
                                                                const char *format, ...);

/* Zeroed. The first gives NULL when memory is out. */
void *draft_try_take(void *self, size_t size);
void *draft_take(draft *self, size_t size);
void draft_free(draft *self);

/* A name that nothing has, which ends with `hint`. */
char *draft_name(draft *self, const char *hint);

/* Inserts into one of a message's lists of pointers. */
#define DRAFT_INSERT(self, message, list, at, item)                                                \
    ((message)->list = draft_insert((self), (message)->list, &(message)->n_##list, (at), (item)))
#define DRAFT_APPEND(self, message, list, item)                                                    \
    DRAFT_INSERT(self, message, list, (message)->n_##list, item)
void *draft_insert(draft *self, void *list, size_t *count, size_t at, const void *item);

/* Adds an initializer of `size` zeroed bytes. `rank` is at most 8. */
Onnx__TensorProto *draft_add_tensor(draft *self, Onnx__GraphProto *graph, const char *hint,
                                    int32_t type, const int64_t *dims, size_t rank, size_t size);

/* `inputs` ends with NULL. */
Onnx__NodeProto *draft_add_node(draft *self, Onnx__GraphProto *graph, size_t at, const char *op,
                                char *const *inputs, char *output);
void draft_set_int(draft *self, Onnx__NodeProto *node, const char *name, int64_t value);

bool node_is(const Onnx__NodeProto *node, const char *op);
Onnx__AttributeProto *node_attribute(const Onnx__NodeProto *node, const char *name);
int64_t node_int(const Onnx__NodeProto *node, const char *name, int64_t absent);
/* Removes it, and gives it; or NULL. */
Onnx__AttributeProto *node_take_attribute(Onnx__NodeProto *node, const char *name);

/* Calls `visit` for the graph, and then for each one within it. */
void graphs_visit(Onnx__GraphProto *graph, void (*visit)(void *context, Onnx__GraphProto *graph),
                  void *context);

/* files.c. Reading takes all external data in, and refuses a file that `output` would replace. */
void draft_read(draft *self, const char *path);
/* If the model had external data, so has the copy, in NAME.data. */
void draft_write(draft *self, const char *folder, const char *name);

#endif
