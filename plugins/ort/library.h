/* ONNX Runtime itself. It is opened by path, since each vendor has a build of its own. */
#ifndef PLUGINS_ORT_LIBRARY_H
#define PLUGINS_ORT_LIBRARY_H

#include "support/errors.h"

#include <motley/processor.h>
#include <onnxruntime_c_api.h>

/* The releases 1.N that brought the calls used here. */
enum { OLDEST_RELEASE = 18, PROVIDER_LIBRARY_RELEASE = 22 };

typedef struct library {
    const OrtApi *api; /* NULL while closed; has only the calls of its `release` */
    OrtEnv *environment;
    OrtMemoryInfo *host_memory;
    const char *version;
    uint32_t release;
} library;

/* Whether the file is there, without loading it. */
motley_status library_find(const char *path, motley_error *error);

/* Fails if loading the file, be it ONNX Runtime or a provider, would start an uploader. */
motley_status library_refuse_telemetry(const char *path, motley_error *error);

/* Fails with MOTLEY_UNSUPPORTED for a library that is missing, too old, or would send telemetry. */
motley_status library_open(const char *path, library *out_library, motley_error *error);
void library_close(library *opened);

/* Takes over the result of a call. A failure becomes `status`, with ONNX Runtime's message. */
motley_status library_check(const library *opened, OrtStatus *result, motley_status status,
                            motley_error *error);

/* A tensor of the view's type and shape that uses `data` in place. */
motley_status library_wrap(const library *opened, const motley_view *view, void *data,
                           OrtValue **out_tensor, motley_error *error);

#endif
