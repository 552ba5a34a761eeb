/* A model as it lies on disk: its config, and the files of the versions that are served. A source
 * never changes once it is read, which any thread may do. Only the loop counts its references. */
#ifndef DAEMON_SERVING_SOURCE_H
#define DAEMON_SERVING_SOURCE_H

#include "config.h"

typedef struct source_version {
    int64_t number;
    char *path;
} source_version;

typedef struct model_source {
    uint32_t references;
    char *name;
    char *folder;     /* that holds its config and labels; the repository for a plain file */
    char *upload;     /* a folder that goes with the source; or NULL */
    bool is_override; /* a client gave its config */
    uint64_t stamp;   /* changes when its files do */
    model_config config;
    source_version
        *versions; /* the oldest first; there is one at least, unless there is a problem */
    size_t version_count;
    motley_error problem; /* why it cannot be served; the status is MOTLEY_OK if it can */
} model_source;

bool source_is_name(const char *name);

/* NULL if the repository has no such model, or memory is out. `config` is NULL, or a JSON object
 * that is used in place of config.pbtxt. */
model_source *source_read(const char *repository, const char *name, json_t *config);

model_source *source_retain(model_source *source);
void source_release(model_source *source);

/* A whole file of the model's, followed by a NUL. Errors start with `name`. The caller frees it. */
motley_status source_read_file(const model_source *source, const char *name, char **out_bytes,
                               size_t *out_size, motley_error *error);

/* The same for a text in UTF-8, less any byte-order mark. */
motley_status source_read_text(const model_source *source, const char *name, char **out_text,
                               motley_error *error);

#endif
