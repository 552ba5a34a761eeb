/* Statuses, errors, element types and views: the vocabulary of every other header.
 *
 * Each struct in these headers starts with its size and only grows at the end. Whoever fills one
 * sets `struct_size` and zeroes the fields that it does not use; MOTLEY_INIT does both. Options
 * that lack their size, or that set a flag or a field of a later release, are refused. Whoever
 * copies a struct that Motley filled sets `struct_size` again, since the original may be longer.
 * Three never grow, and may be copied as they are: motley_error, motley_view and motley_message.
 *
 * A later release may add statuses, flags and other constants. Treat an unknown status as
 * MOTLEY_FAILED, and ignore unknown flags in what Motley gives you.
 *
 * Unless a declaration says otherwise, what it is given is read during the call and not kept, and
 * texts are UTF-8. A call that fails leaves nothing to release. The inline functions keep no state,
 * so any thread may call them. */
#ifndef MOTLEY_BASE_H
#define MOTLEY_BASE_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define MOTLEY_API extern "C" __attribute__((visibility("default")))
#else
#define MOTLEY_API __attribute__((visibility("default")))
#endif

/* motley_view view = MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32); */
#define MOTLEY_INIT(type, ...)                                                                     \
    { .struct_size = sizeof(type), __VA_ARGS__ }

/* Whether the writer of `pointer` was built against headers that had `field`. */
#define MOTLEY_HAS(pointer, field)                                                                 \
    ((pointer)->struct_size >=                                                                     \
     offsetof(__typeof__(*(pointer)), field) + sizeof(__typeof__((pointer)->field)))

/* An index or id that names nothing. */
#define MOTLEY_NONE UINT32_MAX

typedef struct motley_runtime motley_runtime;

/* Called once, on any thread, when Motley is done with something that it was lent. */
typedef void (*motley_release)(void *context);

/* Statuses and errors */

typedef int32_t motley_status;
enum {
    MOTLEY_OK = 0,
    MOTLEY_PENDING = 1,     /* not an error: the work goes on, and ends later */
    MOTLEY_FAILED = 2,      /* the work failed for a reason that has no status of its own */
    MOTLEY_USAGE = 3,       /* a wrong call or setting */
    MOTLEY_INVALID = 4,     /* a bad model, tensor or file */
    MOTLEY_UNSUPPORTED = 5, /* well formed, but nothing here can do it */
    MOTLEY_LIMIT = 6,       /* past a stated limit */
    MOTLEY_NO_MEMORY = 7,
    MOTLEY_BUSY = 8, /* may succeed if tried again */
    MOTLEY_CANCELLED = 9,
    MOTLEY_TIMED_OUT = 10,
    MOTLEY_DEVICE_LOST = 11
};

/* Owned by the caller, and written only when a call fails. Any `error` argument may be NULL. */
typedef struct motley_error {
    uint32_t struct_size;
    motley_status status;
    char message[1016];
} motley_error;

#define MOTLEY_ERROR_INIT MOTLEY_INIT(motley_error, .status = MOTLEY_OK)

/* The arguments may include the old message, which is how a caller adds context. */
__attribute__((format(printf, 3, 4))) static inline void
motley_error_set(motley_error *error, motley_status status, const char *format, ...) {
    if (!error)
        return;
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)snprintf(error->message, sizeof error->message, "%s", message);
    error->status = status;
}

/* return MOTLEY_FAIL(error, MOTLEY_INVALID, "axis %d is out of range", axis);
 * A macro, so that static analysers see the result. It evaluates `status` twice. */
#define MOTLEY_FAIL(error, status, ...) (motley_error_set((error), (status), __VA_ARGS__), (status))

/* Returns from the calling function unless `call` gives MOTLEY_OK. */
#define MOTLEY_TRY(call)                                                                           \
    do {                                                                                           \
        motley_status motley_tried = (call);                                                       \
        if (motley_tried != MOTLEY_OK)                                                             \
            return motley_tried;                                                                   \
    } while (0)

/* Element types: DLPack's code, bits and lanes, from the lowest byte up. An element of fewer than
 * 8 bits has a byte to itself, whose higher bits are ignored. */

typedef uint32_t motley_dtype;
#define MOTLEY_DTYPE(code, bits) ((code) | (bits) << 8 | 1 << 16)
enum {
    MOTLEY_CODE_INT = 0,
    MOTLEY_CODE_UINT = 1,
    MOTLEY_CODE_FLOAT = 2,
    MOTLEY_CODE_BFLOAT = 4,
    MOTLEY_CODE_BOOL = 6 /* higher codes are floats of 8 bits or fewer */
};
enum {
    MOTLEY_DTYPE_UNKNOWN = 0,
    MOTLEY_BOOL = MOTLEY_DTYPE(MOTLEY_CODE_BOOL, 8),
    MOTLEY_INT8 = MOTLEY_DTYPE(MOTLEY_CODE_INT, 8),
    MOTLEY_INT16 = MOTLEY_DTYPE(MOTLEY_CODE_INT, 16),
    MOTLEY_INT32 = MOTLEY_DTYPE(MOTLEY_CODE_INT, 32),
    MOTLEY_INT64 = MOTLEY_DTYPE(MOTLEY_CODE_INT, 64),
    MOTLEY_UINT8 = MOTLEY_DTYPE(MOTLEY_CODE_UINT, 8),
    MOTLEY_UINT16 = MOTLEY_DTYPE(MOTLEY_CODE_UINT, 16),
    MOTLEY_UINT32 = MOTLEY_DTYPE(MOTLEY_CODE_UINT, 32),
    MOTLEY_UINT64 = MOTLEY_DTYPE(MOTLEY_CODE_UINT, 64),
    MOTLEY_FLOAT16 = MOTLEY_DTYPE(MOTLEY_CODE_FLOAT, 16),
    MOTLEY_FLOAT32 = MOTLEY_DTYPE(MOTLEY_CODE_FLOAT, 32),
    MOTLEY_FLOAT64 = MOTLEY_DTYPE(MOTLEY_CODE_FLOAT, 64),
    MOTLEY_BFLOAT16 = MOTLEY_DTYPE(MOTLEY_CODE_BFLOAT, 16),
    MOTLEY_INT2 = MOTLEY_DTYPE(MOTLEY_CODE_INT, 2),
    MOTLEY_INT4 = MOTLEY_DTYPE(MOTLEY_CODE_INT, 4),
    MOTLEY_UINT2 = MOTLEY_DTYPE(MOTLEY_CODE_UINT, 2),
    MOTLEY_UINT4 = MOTLEY_DTYPE(MOTLEY_CODE_UINT, 4),
    MOTLEY_FLOAT8_E4M3FN = MOTLEY_DTYPE(10, 8),
    MOTLEY_FLOAT8_E4M3FNUZ = MOTLEY_DTYPE(11, 8),
    MOTLEY_FLOAT8_E5M2 = MOTLEY_DTYPE(12, 8),
    MOTLEY_FLOAT8_E5M2FNUZ = MOTLEY_DTYPE(13, 8),
    MOTLEY_FLOAT8_E8M0FNU = MOTLEY_DTYPE(14, 8),
    MOTLEY_FLOAT4_E2M1FN = MOTLEY_DTYPE(17, 4)
};

static inline uint32_t motley_dtype_code(motley_dtype dtype) {
    return dtype & 0xff;
}

/* What an element takes in memory: a multiple of 8. */
static inline uint32_t motley_dtype_bits(motley_dtype dtype) {
    return ((dtype >> 8 & 0xff) + 7) / 8 * 8;
}

/* The type's name in NumPy or ml_dtypes, or "unknown"; a static text. */
static inline const char *motley_dtype_name(motley_dtype dtype) {
    static const struct {
        motley_dtype dtype;
        char name[16];
    } names[] = {{MOTLEY_BOOL, "bool"},
                 {MOTLEY_INT8, "int8"},
                 {MOTLEY_INT16, "int16"},
                 {MOTLEY_INT32, "int32"},
                 {MOTLEY_INT64, "int64"},
                 {MOTLEY_UINT8, "uint8"},
                 {MOTLEY_UINT16, "uint16"},
                 {MOTLEY_UINT32, "uint32"},
                 {MOTLEY_UINT64, "uint64"},
                 {MOTLEY_FLOAT16, "float16"},
                 {MOTLEY_FLOAT32, "float32"},
                 {MOTLEY_FLOAT64, "float64"},
                 {MOTLEY_BFLOAT16, "bfloat16"},
                 {MOTLEY_INT2, "int2"},
                 {MOTLEY_INT4, "int4"},
                 {MOTLEY_UINT2, "uint2"},
                 {MOTLEY_UINT4, "uint4"},
                 {MOTLEY_FLOAT8_E4M3FN, "float8_e4m3fn"},
                 {MOTLEY_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz"},
                 {MOTLEY_FLOAT8_E5M2, "float8_e5m2"},
                 {MOTLEY_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz"},
                 {MOTLEY_FLOAT8_E8M0FNU, "float8_e8m0fnu"},
                 {MOTLEY_FLOAT4_E2M1FN, "float4_e2m1fn"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i].dtype == dtype)
            return names[i].name;
    return "unknown";
}

/* Views */

#define MOTLEY_MAX_RANK 12
#define MOTLEY_UNKNOWN_RANK (-1)
#define MOTLEY_UNKNOWN_DIM (-1)

/* A type, a shape and, where they are at hand, the elements. A view owns nothing.
 *
 * Before sizes are bound, a negative dimension is a symbol: two dimensions of a graph with the
 * same symbol are equal in every run. MOTLEY_UNKNOWN_DIM equals nothing, not even itself. */
typedef struct motley_view {
    uint32_t struct_size;
    motley_dtype dtype;
    int32_t rank;
    uint32_t reserved;
    int64_t dims[MOTLEY_MAX_RANK];
    const int64_t *strides; /* in elements, one per dimension; NULL is dense and row-major */
    void *data;             /* in host memory the first element; elsewhere the space's handle */
    uint64_t offset;        /* bytes past a handle; always 0 in host memory */
} motley_view;

/* The number of elements, or -1 while the rank or a dimension is not a number. The core checks
 * every shape that it hands out, so the product does not overflow for those. */
static inline int64_t motley_view_count(const motley_view *view) {
    if (view->rank < 0)
        return -1;
    uint64_t count = 1;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        if (view->dims[axis] < 0)
            return -1;
        count *= (uint64_t)view->dims[axis];
    }
    return (int64_t)count;
}

/* The size of the elements when dense; 0 while the shape is not known. */
static inline uint64_t motley_view_bytes(const motley_view *view) {
    int64_t count = motley_view_count(view);
    return count < 0 ? 0 : ((uint64_t)count * motley_dtype_bits(view->dtype) + 7) / 8;
}

/* Whether two shapes are certainly equal, symbols included. */
static inline int motley_view_same_shape(const motley_view *a, const motley_view *b) {
    if (a->rank != b->rank || a->rank < 0)
        return 0;
    for (int32_t axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis] || a->dims[axis] == MOTLEY_UNKNOWN_DIM)
            return 0;
    return 1;
}

#define MOTLEY_SHAPE_TEXT_SIZE 256

/* Writes a shape such as "[N,3,?,224]" for a message, and returns `text`. `names` gives a label
 * for each symbol; it, or any entry, may be NULL. */
static inline const char *motley_shape_text(const motley_view *view, const char *const *names,
                                            char text[MOTLEY_SHAPE_TEXT_SIZE]) {
    int used = snprintf(text, MOTLEY_SHAPE_TEXT_SIZE, "%s", view->rank < 0 ? "[..." : "[");
    for (int32_t axis = 0; axis < view->rank && axis < MOTLEY_MAX_RANK; axis++) {
        size_t room = (size_t)(MOTLEY_SHAPE_TEXT_SIZE - used);
        const char *comma = axis ? "," : "";
        if (view->dims[axis] >= 0)
            used += snprintf(text + used, room, "%s%lld", comma, (long long)view->dims[axis]);
        else
            used += snprintf(text + used, room, "%s%.20s", comma,
                             names && names[axis] ? names[axis] : "?");
    }
    (void)snprintf(text + used, (size_t)(MOTLEY_SHAPE_TEXT_SIZE - used), "]");
    return text;
}

#endif
