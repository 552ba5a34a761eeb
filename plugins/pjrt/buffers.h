/* Arrays on a device. Each copy has ended when its call returns. */
#ifndef PJRT_BUFFERS_H
#define PJRT_BUFFERS_H

#include "device.h"

/* After a failure too, the caller frees the buffer. */
motley_status buffer_upload(const device *to, const motley_view *from, PJRT_Buffer **out_buffer,
                            motley_error *error);
motley_status buffer_download(const device *on, PJRT_Buffer *from, const motley_view *to,
                              motley_error *error);
void buffer_free(const device *on, PJRT_Buffer *buffer); /* takes NULL */

/* A constant goes to the device once, however many regions and plans of its graph read it, and
 * stays until each has released it. `uploaded` grows by the bytes that this call copies. */
motley_status weight_acquire(device *on, const motley_value *constant, PJRT_Buffer **out_buffer,
                             uint64_t *uploaded, motley_error *error);
void weight_release(device *on, const motley_value *constant);

#endif
