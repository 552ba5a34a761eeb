/* Where outputs are written. Their names come from outside, so none becomes a path as it stands. */
#ifndef CLI_PATHS_H
#define CLI_PATHS_H

#include <jansson.h>
#include <motley/base.h>

/* Makes the folder, and those above it. */
motley_status make_folder(const char *path, motley_error *error);

typedef struct output_names {
    const char *(*name)(const void *context, uint32_t index);
    const void *context;
    uint32_t count;
    json_t *claims; /* NULL at first. output_path fills it, and the owner releases it. */
} output_names;

/* A path in `folder` that no other of the outputs gets. The caller frees it. NULL without memory.
 */
char *output_path(output_names *names, uint32_t index, const char *folder, const char *extension);

#endif
