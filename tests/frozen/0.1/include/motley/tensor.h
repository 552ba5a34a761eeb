/* Tensors: counted references to a typed view of a buffer. The elements and the shape must not be
 * touched while a task or a run writes them. */
#ifndef MOTLEY_TENSOR_H
#define MOTLEY_TENSOR_H

#include <motley/base.h>

typedef struct motley_tensor motley_tensor;

enum { MOTLEY_READ = 1, MOTLEY_WRITE = 2, MOTLEY_READ_WRITE = 3 };

/* Makes a dense tensor with the type and shape of `view`, aligned to 64 bytes. It holds a copy
 * of the view's elements, strided or not, or zeros if `view->data` is NULL. The caller releases it.
 * Any thread. */
MOTLEY_API motley_status motley_tensor_create(motley_runtime *runtime, const motley_view *view,
                                              motley_tensor **out_tensor, motley_error *error);

/* Wraps `view->data`, which is aligned to its element type, without copying it. The caller keeps
 * it alive until `release` (which may be NULL) is called, after the last use of the tensor. If
 * the call fails, `release` is not called. The caller releases the tensor. Any thread. */
MOTLEY_API motley_status motley_tensor_wrap(motley_runtime *runtime, const motley_view *view,
                                            motley_release release, void *context,
                                            motley_tensor **out_tensor, motley_error *error);

/* Another view of the buffer of `tensor`, with the type, shape and strides of `view`, starting
 * `view->offset` bytes past the first element of `tensor`. It keeps the buffer alive, and the
 * caller releases it. Any thread. */
MOTLEY_API motley_status motley_tensor_alias(motley_tensor *tensor, const motley_view *view,
                                             motley_tensor **out_tensor, motley_error *error);

/* Reads a file in a front end's format, such as ONNX's TensorProto. The caller releases the
 * tensor. Any thread. */
MOTLEY_API motley_status motley_tensor_load(motley_runtime *runtime, const char *path,
                                            motley_tensor **out_tensor, motley_error *error);

/* In host memory; `data` is never NULL. The tensor owns the view, and a run that writes the
 * tensor as an output may change it. Any thread. */
MOTLEY_API const motley_view *motley_tensor_view(const motley_tensor *tensor);

/* The name that its file gave it, or "". The tensor owns it. Any thread. */
MOTLEY_API const char *motley_tensor_name(const motley_tensor *tensor);

/* Copies `name`. Only for a tensor that no other thread has yet. */
MOTLEY_API motley_status motley_tensor_set_name(motley_tensor *tensor, const char *name,
                                                motley_error *error);

/* Lets the tensor stay on devices between runs: an input is not copied there again, and an output
 * is not copied back. From now on its shape is fixed, and the caller touches its elements only in
 * a task or after motley_tensor_acquire. It must be dense, and no task or other thread may be using
 * it. */
MOTLEY_API motley_status motley_tensor_track(motley_tensor *tensor, motley_error *error);

/* Waits for the tasks that use the tensor, and makes its elements in host memory ready to be used
 * in `mode` (MOTLEY_READ and so on) until it is next given to a task or a run. Any thread, but not
 * in a task. */
MOTLEY_API motley_status motley_tensor_acquire(motley_tensor *tensor, uint32_t mode,
                                               motley_error *error);

/* Adds a reference, which the caller releases, and returns `tensor`. Any thread. */
MOTLEY_API motley_tensor *motley_tensor_retain(motley_tensor *tensor);

/* Drops one reference; NULL is ignored. Tasks and graphs hold their own. Any thread. */
MOTLEY_API void motley_tensor_release(motley_tensor *tensor);

#endif
