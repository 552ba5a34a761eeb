/* What the client must know of an ONNX model: its inputs, and the files of its external data. */
#ifndef CLI_REMOTE_EXTERNAL_H
#define CLI_REMOTE_EXTERNAL_H

#include "cli/report.h"

#include <limits.h>

/* Adds to `names` each input that has no default, with null as its value. */
motley_status find_needed_inputs(const char *model, json_t *names, motley_error *error);

/* Adds to `files` each one's name beside the model, with null as its value. A file that is no ONNX
 * model has none: whether it can run is for the daemon to say. */
motley_status find_external_files(const char *model, json_t *files, motley_error *error);

/* Finds such a file, unless it lies outside the model's folder. */
motley_status locate_external_file(const char *model, const char *name, char path[PATH_MAX],
                                   motley_error *error);

#endif
