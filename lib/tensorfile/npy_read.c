/* Reads a .npy file front to back, without seeking, so that a pipe will do. */
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_HEADER_LENGTH = 1 << 20, ALIGNMENT = 64 };

static motley_status cut_short(const char *part, uint64_t got, uint64_t want, motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "the file is cut short: it has %" PRIu64 " of the %" PRIu64
                       " bytes of its %s",
                       got, want, part);
}

static motley_status read_part(FILE *file, const char *part, void *bytes, size_t size,
                               motley_error *error) {
    size_t got = fread(bytes, 1, size, file);
    if (ferror(file))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s", strerror(errno));
    return got == size ? MOTLEY_OK : cut_short(part, got, size, error);
}

static motley_status read_header_length(FILE *file, size_t *out_length, motley_error *error) {
    uint8_t version[2];
    MOTLEY_TRY(read_part(file, "version", version, sizeof version, error));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "unknown .npy version %d.%d; known are 1.0, 2.0 and 3.0", version[0],
                           version[1]);
    uint8_t bytes[4] = {0};
    MOTLEY_TRY(read_part(file, "header's length", bytes, version[0] == 1 ? 2 : 4, error));
    *out_length = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (size_t)bytes[3] << 24;
    if (*out_length > MAX_HEADER_LENGTH)
        return MOTLEY_FAIL(
            error, MOTLEY_INVALID,
            "the .npy header is damaged: it claims to be %zu bytes long, and may have 1 MiB",
            *out_length);
    return MOTLEY_OK;
}

static motley_status read_header(FILE *file, npy_header *header, motley_error *error) {
    size_t length = 0;
    MOTLEY_TRY(read_header_length(file, &length, error));
    char *text = calloc(length + 1, 1);
    if (!text)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    motley_status status = read_part(file, "header", text, length, error);
    if (status == MOTLEY_OK)
        status = npy_parse_header(text, length, header, error);
    free(text);
    return status;
}

/* Where the size is known, a header cannot make us allocate more than the file holds. */
static motley_status check_size(FILE *file, const npy_header *header, motley_error *error) {
    struct stat info;
    if (fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode))
        return MOTLEY_OK;
    uint64_t left = (uint64_t)(info.st_size - ftello(file));
    return left < header->bytes ? cut_short("elements", left, header->bytes, error) : MOTLEY_OK;
}

static void swap_bytes(uint8_t *bytes, uint64_t size, uint32_t width) {
    for (uint8_t *element = bytes; element < bytes + size; element += width) {
        for (uint32_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

static motley_status read_elements(FILE *file, const npy_header *header, motley_error *error) {
    uint8_t *bytes = header->view.data;
    MOTLEY_TRY(read_part(file, "elements", bytes, header->bytes, error));
    if (fgetc(file) != EOF)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "there are more bytes after the %" PRIu64
                           " of its array; a file must hold one array",
                           header->bytes);
    if (header->swapped)
        swap_bytes(bytes, header->bytes, motley_dtype_bits(header->view.dtype) / 8);
    /* To NumPy any byte but 0 is true; kernels count on 1. */
    if (header->view.dtype == MOTLEY_BOOL)
        for (uint64_t i = 0; i < header->bytes; i++)
            bytes[i] = bytes[i] != 0;
    return MOTLEY_OK;
}

static motley_status copy_from_fortran_order(motley_runtime *runtime, motley_view view,
                                             motley_tensor **out_tensor, motley_error *error) {
    int64_t strides[MOTLEY_MAX_RANK];
    for (int32_t axis = 0; axis < view.rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * view.dims[axis - 1] : 1;
    view.strides = strides;
    return motley_tensor_create(runtime, &view, out_tensor, error);
}

motley_status npy_read(motley_runtime *runtime, FILE *file, motley_tensor **out_tensor,
                       motley_error *error) {
    npy_header header;
    MOTLEY_TRY(read_header(file, &header, error));
    MOTLEY_TRY(check_size(file, &header, error));
    void *data = aligned_alloc(ALIGNMENT, (header.bytes / ALIGNMENT + 1) * ALIGNMENT);
    if (!data)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY,
                           "out of memory for an array of %" PRIu64 " bytes", header.bytes);
    header.view.data = data;
    motley_status status = read_elements(file, &header, error);
    if (status == MOTLEY_OK)
        status = header.fortran_order
                     ? copy_from_fortran_order(runtime, header.view, out_tensor, error)
                     : motley_tensor_wrap(runtime, &header.view, free, data, out_tensor, error);
    if (status != MOTLEY_OK || header.fortran_order)
        free(data);
    return status;
}
