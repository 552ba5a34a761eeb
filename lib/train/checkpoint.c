/* A checkpoint is a line of JSON, the float32 elements of the state, and a hash of both. It is
 * written beside its place and then renamed, so a kill leaves the one before. */
#include "internal.h"

#include <errno.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };

#define FORMAT_NAME "motley checkpoint"
#define START_ANEW "; remove it to start anew"

static bool write_all(const trainer *self, const char *header, FILE *file) {
    uint64_t hash = hash_more(0, header, strlen(header));
    (void)fprintf(file, "%s\n", header);
    for (uint32_t i = 0; i < self->state_count; i++) {
        const motley_view *view = self->api->tensor_view(self->state[i]);
        hash = hash_more(hash, view->data, motley_view_bytes(view));
        (void)fwrite(view->data, 1, motley_view_bytes(view), file);
    }
    (void)fwrite(&hash, sizeof hash, 1, file);
    return fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
}

motley_status checkpoint_write(const trainer *self, motley_error *error) {
    const history *past = &self->past;
    const char *path = self->request->checkpoint;
    MOTLEY_TRY(stepper_fetch(self, MOTLEY_READ, error));
    json_t *fields = json_pack("{s:s,s:i,s:I,s:I,s:[ffff],s:O,s:O}", "format", FORMAT_NAME,
                               "version", FORMAT_VERSION, "identity", (json_int_t)self->identity,
                               "steps", (json_int_t)past->steps, "sums", past->epoch_loss,
                               past->epoch_terms, past->point_loss, past->point_terms, "epochs",
                               past->epochs, "curve", past->curve);
    char *header = json_dumps(fields, JSON_COMPACT), *partial = NULL;
    json_decref(fields);
    if (!header || asprintf(&partial, "%s.partial", path) < 0) {
        free(header);
        return OUT_OF_MEMORY(error);
    }
    FILE *file = fopen(partial, "wbe");
    const bool is_written = file && write_all(self, header, file) && rename(partial, path) == 0;
    const int cause = errno;
    if (file)
        (void)fclose(file);
    (void)unlink(partial);
    free(partial);
    free(header);
    return is_written ? MOTLEY_OK
                      : MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot write the checkpoint %s: %s",
                                    path, strerror(cause));
}

static motley_status read_header(trainer *self, json_t *fields) {
    const char *format = json_string_value(json_object_get(fields, "format"));
    const json_int_t version = json_integer_value(json_object_get(fields, "version"));
    history *past = &self->past;
    json_int_t identity, steps;
    json_t *epochs, *curve;
    if (!format || strcmp(format, FORMAT_NAME) != 0)
        return MOTLEY_FAIL(self->error, MOTLEY_INVALID, "it is not a checkpoint");
    if (version > FORMAT_VERSION)
        return MOTLEY_FAIL(self->error, MOTLEY_UNSUPPORTED,
                           "it has version %lld, from a later release of Motley", version);
    if (json_unpack(fields, "{s:I,s:I,s:[FFFF],s:o,s:o}", "identity", &identity, "steps", &steps,
                    "sums", &past->epoch_loss, &past->epoch_terms, &past->point_loss,
                    &past->point_terms, "epochs", &epochs, "curve", &curve) != 0 ||
        steps < 0 || json_array_extend(past->epochs, epochs) != 0 ||
        json_array_extend(past->curve, curve) != 0)
        return MOTLEY_FAIL(self->error, MOTLEY_INVALID, "the checkpoint is damaged" START_ANEW);
    if ((uint64_t)identity != self->identity)
        return MOTLEY_FAIL(self->error, MOTLEY_USAGE,
                           "it is the checkpoint of another model, other data or other "
                           "settings" START_ANEW);
    past->steps = steps;
    return MOTLEY_OK;
}

static motley_status read_state(trainer *self, FILE *file, uint64_t hash) {
    bool is_whole = true;
    MOTLEY_TRY(stepper_fetch(self, MOTLEY_WRITE, self->error));
    for (uint32_t i = 0; is_whole && i < self->state_count; i++) {
        const motley_view *view = self->api->tensor_view(self->state[i]);
        is_whole = fread(view->data, motley_view_bytes(view), 1, file) == 1;
        hash = hash_more(hash, view->data, motley_view_bytes(view));
    }
    uint64_t stored;
    return is_whole && fread(&stored, sizeof stored, 1, file) == 1 && stored == hash
               ? MOTLEY_OK
               : MOTLEY_FAIL(self->error, MOTLEY_INVALID, "the checkpoint is damaged" START_ANEW);
}

motley_status checkpoint_read(trainer *self) {
    const char *path = self->request->checkpoint;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno == ENOENT
                   ? MOTLEY_OK
                   : MOTLEY_FAIL(self->error, MOTLEY_INVALID, "%s: %s", path, strerror(errno));
    char *line = NULL;
    size_t room = 0;
    const ssize_t length = ungetc(getc(file), file) == '{' ? getline(&line, &room, file) : 0;
    json_t *fields = length > 0 ? json_loadb(line, (size_t)length, 0, NULL) : NULL;
    motley_status status = read_header(self, fields);
    if (status == MOTLEY_OK)
        status = read_state(self, file, hash_more(0, line, (uint64_t)length - 1));
    json_decref(fields);
    free(line);
    (void)fclose(file);
    return status ? MOTLEY_FAIL(self->error, status, "%s: %s", path, self->error->message) : status;
}
