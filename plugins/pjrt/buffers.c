#include "buffers.h"

#include "operators.h"

#include <search.h>
#include <stdlib.h>

typedef struct weight {
    const motley_value *constant;
    PJRT_Buffer *buffer;
    uint32_t users;
} weight;

static int compare_weights(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t)((const weight *)left)->constant;
    const uintptr_t b = (uintptr_t)((const weight *)right)->constant;
    return (a > b) - (a < b);
}

static weight *find_weight(const device *on, const motley_value *constant) {
    weight **found = tfind(&(weight){.constant = constant}, &on->weights, compare_weights);
    return found ? *found : NULL;
}

static PJRT_Buffer_Type type_for(motley_dtype dtype) {
    static const struct {
        motley_dtype ours;
        PJRT_Buffer_Type theirs;
    } types[] = {{MOTLEY_BOOL, PJRT_Buffer_Type_PRED},   {MOTLEY_INT8, PJRT_Buffer_Type_S8},
                 {MOTLEY_INT16, PJRT_Buffer_Type_S16},   {MOTLEY_INT32, PJRT_Buffer_Type_S32},
                 {MOTLEY_INT64, PJRT_Buffer_Type_S64},   {MOTLEY_UINT8, PJRT_Buffer_Type_U8},
                 {MOTLEY_UINT16, PJRT_Buffer_Type_U16},  {MOTLEY_UINT32, PJRT_Buffer_Type_U32},
                 {MOTLEY_UINT64, PJRT_Buffer_Type_U64},  {MOTLEY_FLOAT16, PJRT_Buffer_Type_F16},
                 {MOTLEY_FLOAT32, PJRT_Buffer_Type_F32}, {MOTLEY_BFLOAT16, PJRT_Buffer_Type_BF16}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (types[i].ours == dtype)
            return types[i].theirs;
    return PJRT_Buffer_Type_INVALID;
}

motley_status buffer_upload(const device *to, const motley_view *from, PJRT_Buffer **out_buffer,
                            motley_error *error) {
    static const char action[] = "copy to the device";
    ARGUMENTS(PJRT_Client_BufferFromHostBuffer, copy, .client = to->from->client,
              .data = from->data, .type = type_for(from->dtype), .dims = from->dims,
              .num_dims = (size_t)from->rank, .device = to->handle,
              .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes);
    MOTLEY_TRY(library_check(to->from, to->from->api->PJRT_Client_BufferFromHostBuffer(&copy),
                             action, error));
    *out_buffer = copy.buffer;
    return library_await(to->from, copy.done_with_host_buffer, action, error);
}

motley_status buffer_download(const device *on, PJRT_Buffer *from, const motley_view *to,
                              motley_error *error) {
    static const char action[] = "copy from the device";
    /* Unless asked for rows, a library gives the order that the device chose. */
    int64_t order[MOTLEY_MAX_RANK] = {0};
    for (int32_t i = 0; i < to->rank; i++)
        order[i] = to->rank - 1 - i;
    PJRT_Buffer_MemoryLayout rows = {
        .struct_size = PJRT_Buffer_MemoryLayout_STRUCT_SIZE,
        .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
        .tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                  .minor_to_major = order,
                  .minor_to_major_size = (size_t)to->rank}};
    ARGUMENTS(PJRT_Buffer_ToHostBuffer, copy, .src = from, .host_layout = &rows, .dst = to->data,
              .dst_size = motley_view_bytes(to));
    MOTLEY_TRY(
        library_check(on->from, on->from->api->PJRT_Buffer_ToHostBuffer(&copy), action, error));
    return library_await(on->from, copy.event, action, error);
}

void buffer_free(const device *on, PJRT_Buffer *buffer) {
    ARGUMENTS(PJRT_Buffer_Destroy, gone, .buffer = buffer);
    if (buffer)
        (void)library_check(on->from, on->from->api->PJRT_Buffer_Destroy(&gone), "free", NULL);
}

static motley_status add_weight(device *on, const motley_value *constant, weight **out_weight,
                                motley_error *error) {
    weight *added = calloc(1, sizeof *added);
    if (!added)
        return OUT_OF_MEMORY(error);
    added->constant = constant;
    motley_status status = buffer_upload(on, constant->view, &added->buffer, error);
    if (status == MOTLEY_OK && !tsearch(added, &on->weights, compare_weights))
        status = OUT_OF_MEMORY(error);
    if (status != MOTLEY_OK) {
        buffer_free(on, added->buffer);
        free(added);
        return status;
    }
    *out_weight = added;
    return MOTLEY_OK;
}

motley_status weight_acquire(device *on, const motley_value *constant, PJRT_Buffer **out_buffer,
                             uint64_t *uploaded, motley_error *error) {
    (void)pthread_mutex_lock(&on->weights_lock);
    weight *found = find_weight(on, constant);
    motley_status status = found ? MOTLEY_OK : add_weight(on, constant, &found, error);
    if (found) {
        *uploaded += found->users++ ? 0 : motley_view_bytes(constant->view);
        *out_buffer = found->buffer;
    }
    (void)pthread_mutex_unlock(&on->weights_lock);
    return status;
}

void weight_release(device *on, const motley_value *constant) {
    (void)pthread_mutex_lock(&on->weights_lock);
    weight *found = find_weight(on, constant);
    if (--found->users == 0) {
        (void)tdelete(found, &on->weights, compare_weights);
        buffer_free(on, found->buffer);
        free(found);
    }
    (void)pthread_mutex_unlock(&on->weights_lock);
}
