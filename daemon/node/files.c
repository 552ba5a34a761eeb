/* A runner's way to its job's blobs: the model's folder, the inputs and the outputs. */
#include "attempt.h"
#include "daemon/blobs/blobs.h"
#include "lib/tensorfile/tensorfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BYTES_BETWEEN_CHECKS = 256 << 10 };

motley_status attempt_fail_on_disk(int cause, const char *doing, motley_error *error) {
    return fail_on_disk(cause, doing, error) == MOTLEY_LIMIT ? STORE_FULL : MOTLEY_FAILED;
}

/* The model */

static int find_folder(const attempt *tried, char folder[PATH_MAX]) {
    return path_print(folder, "%s/" SCRATCH_FOLDER "/%s-%" PRId64, tried->daemon->data_dir,
                      tried->id, tried->stored.generation);
}

static motley_status open_checked(attempt *tried, const stored_blob *blob, int *out_file,
                                  motley_error *error) {
    const motley_status status = blob_open(tried->daemon, blob, out_file, error);
    tried->met_damage |= status == MOTLEY_INVALID;
    return status;
}

/* A folder of blobs that coordinators share is on another file system. */
static int link_or_copy(const char *from, const char *to) {
    return link(from, to) == 0 ? 0 : errno == EXDEV || errno == EPERM ? copy_file(from, to) : errno;
}

motley_status attempt_place_blob(attempt *tried, const char *folder, const char *name,
                                 const stored_blob *blob, motley_error *error) {
    int checked;
    MOTLEY_TRY(open_checked(tried, blob, &checked, error));
    if (checked >= 0)
        (void)close(checked);
    char path[PATH_MAX], other[PATH_MAX];
    int cause = path_print(path, "%s/%s", folder, name);
    cause = cause ? cause : make_folder_of(path);
    cause = cause ? cause : blob_path(tried->daemon, blob->cid.text, other);
    if (!cause)
        cause = blob->content ? write_new_file(path, blob->content, (size_t)blob->size)
                              : link_or_copy(other, path);
    /* A blob's file gets this mode too, but lies in a folder that only the daemon may enter. */
    cause = cause ? cause : chmod(path, 0555) == 0 ? 0 : errno;
    return cause ? attempt_fail_on_disk(cause, "cannot lay out its files", error) : MOTLEY_OK;
}

/* The store reads a manifest only from a small blob, so a large one would pass for a model. */
static motley_status refuse_large_manifest(const attempt *tried, motley_error *error) {
    const stored_blob *model = &tried->blobs->blob;
    char path[PATH_MAX], start[4096];
    int file = model->content || blob_path(tried->daemon, model->cid.text, path)
                   ? -1
                   : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return MOTLEY_OK;
    const ssize_t size = read(file, start, sizeof start);
    const bool is_json = size > 0 && looks_like_manifest(start, (size_t)size);
    (void)close(file);
    return is_json ? MOTLEY_FAIL(error, MOTLEY_INVALID,
                                 "the model is JSON, and a manifest has at most %d KiB",
                                 SMALL_BLOB >> 10)
                   : MOTLEY_OK;
}

static motley_status place_model(motley_job *job, const char *folder, const char **out_main_file,
                                 motley_error *error) {
    attempt *tried = (attempt *)job;
    json_t *files = json_object_get(tried->stored.manifest, "files");
    if (!tried->stored.spec.model)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the job has no \"model\"");
    *out_main_file =
        files ? json_string_value(json_object_get(tried->stored.manifest, "model")) : "model.onnx";
    if (!files)
        MOTLEY_TRY(attempt_place_blob(tried, folder, *out_main_file, &tried->blobs->blob, error));
    const job_input *next = tried->blobs + 1;
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        MOTLEY_TRY(
            attempt_place_blob(tried, folder, json_object_iter_key(at), &next++->blob, error));
    return files ? MOTLEY_OK : refuse_large_manifest(tried, error);
}

static motley_status lay_out_model(attempt *tried, motley_error *error) {
    const char *main_file;
    char folder[PATH_MAX];
    if (find_folder(tried, folder))
        return attempt_fail_on_disk(ENAMETOOLONG, "the model's folder", error);
    motley_status status = place_model(&tried->job, folder, &main_file, error);
    if (status == MOTLEY_OK && asprintf(&tried->model_path, "%s/%s", folder, main_file) < 0) {
        tried->model_path = NULL;
        status = OUT_OF_MEMORY(error);
    }
    if (status != MOTLEY_OK)
        (void)remove_tree(folder);
    return status;
}

static motley_status model_path(motley_job *job, const char **out_path, motley_error *error) {
    attempt *tried = (attempt *)job;
    if (!tried->model_path)
        MOTLEY_TRY(lay_out_model(tried, error));
    *out_path = tried->model_path;
    return MOTLEY_OK;
}

/* Inputs */

motley_status attempt_open_blob(attempt *tried, job_input *input, motley_error *error) {
    int file;
    if (input->bytes)
        return MOTLEY_OK;
    MOTLEY_TRY(open_checked(tried, &input->blob, &file, error));
    input->bytes = input->blob.content;
    if (file < 0)
        return MOTLEY_OK;
    void *mapped = mmap(NULL, (size_t)input->blob.size, PROT_READ, MAP_PRIVATE, file, 0);
    int cause = errno;
    (void)close(file);
    if (mapped == MAP_FAILED)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "cannot map an input: %s", strerror(cause));
    input->bytes = mapped;
    return MOTLEY_OK;
}

static motley_status input_bytes(motley_job *job, uint32_t index, const void **out_bytes,
                                 uint64_t *out_size, motley_error *error) {
    attempt *tried = (attempt *)job;
    if (index >= job->request->input_count)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the job has no input %u", index);
    job_input *input = &tried->inputs[index];
    MOTLEY_TRY(attempt_open_blob(tried, input, error));
    *out_bytes = input->bytes;
    *out_size = (uint64_t)input->blob.size;
    return MOTLEY_OK;
}

static motley_status input_tensor(motley_job *job, uint32_t index, motley_tensor **out_tensor,
                                  motley_error *error) {
    const void *bytes;
    uint64_t size;
    MOTLEY_TRY(input_bytes(job, index, &bytes, &size, error));
    motley_error problem = MOTLEY_ERROR_INIT;
    motley_status status =
        tensorfile_borrow(((attempt *)job)->daemon->runtime, bytes, size, out_tensor, &problem);
    if (status != MOTLEY_OK)
        motley_error_set(error, status, "the input \"%.100s\": %s",
                         job->request->input_names[index], problem.message);
    return status;
}

static motley_status place_input(motley_job *job, uint32_t index, const char *folder,
                                 motley_error *error) {
    attempt *tried = (attempt *)job;
    if (index >= job->request->input_count)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the job has no input %u", index);
    const char *name = job->request->input_names[index];
    MOTLEY_TRY(check_file_name(tried->stored.spec.inputs, name, error));
    return attempt_place_blob(tried, folder, name, &tried->inputs[index].blob, error);
}

void attempt_release_inputs(attempt *tried) {
    for (job_input *input = tried->inputs; input < tried->blobs + tried->blob_count; input++)
        if (input->bytes && !input->blob.content)
            (void)munmap((void *)input->bytes, (size_t)input->blob.size);
    char folder[PATH_MAX];
    if (tried->model_path && !find_folder(tried, folder))
        (void)remove_tree(folder);
    free(tried->model_path);
}

/* Outputs */

/* A name becomes a key of JSON, so what is not UTF-8 in it is escaped. */
static motley_status find_output(attempt *tried, const char *name, job_output **out_output,
                                 motley_error *error) {
    if (strlen(name) > MAX_FILE_NAME)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "the name of the output \"%.100s\" is over %d bytes", name,
                           MAX_FILE_NAME);
    char key[MAX_FILE_NAME * TEXT_ESCAPE_SIZE + 1];
    text_escape(name, true, key);
    job_output **place = &tried->outputs;
    while (*place && strcmp((*place)->name, key) != 0)
        place = &(*place)->next;
    if (!*place) {
        if (tried->output_count == MAX_OUTPUTS)
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "a job has at most %d outputs", MAX_OUTPUTS);
        size_t size = strlen(key) + 1;
        *place = calloc(1, sizeof **place + size);
        if (!*place)
            return OUT_OF_MEMORY(error);
        memcpy((*place)->name, key, size);
        (*place)->draft.daemon = tried->daemon;
        tried->output_count++;
    }
    *out_output = *place;
    return (*place)->is_sealed
               ? MOTLEY_FAIL(error, MOTLEY_INVALID, "two outputs have the name \"%.100s\"", key)
               : MOTLEY_OK;
}

static motley_status append(attempt *tried, job_output *output, const void *bytes, uint64_t size,
                            motley_error *error) {
    if (size > (uint64_t)tried->output_room)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "its outputs are more than blobs.max_size or its owner's "
                           "max_stored_bytes allows");
    int64_t checks_left = tried->output_room / BYTES_BETWEEN_CHECKS;
    tried->output_room -= (int64_t)size;
    motley_error problem = MOTLEY_ERROR_INIT;
    motley_status status = tried->output_room / BYTES_BETWEEN_CHECKS < checks_left
                               ? blobs_check_disk_for_outputs(tried->daemon, size, &problem)
                               : MOTLEY_OK;
    if (status == MOTLEY_OK && size)
        status = draft_write(&output->draft, bytes, size, &problem);
    if (status != MOTLEY_OK)
        motley_error_set(error, status, "%s", problem.message);
    return status;
}

static motley_status write_bytes(motley_job *job, const char *name, const void *bytes,
                                 uint64_t size, motley_error *error) {
    job_output *output;
    MOTLEY_TRY(find_output((attempt *)job, name, &output, error));
    if (output->shape.struct_size)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the output \"%.100s\" is a tensor", name);
    return append((attempt *)job, output, bytes, size, error);
}

static int64_t rows_of(const motley_view *view) {
    return view->rank ? view->dims[0] : 1;
}

static motley_status write_plain_rows(attempt *tried, job_output *output, const motley_view *part,
                                      int64_t rows, motley_error *error) {
    motley_view whole = MOTLEY_INIT(motley_view, .dtype = part->dtype, .rank = part->rank);
    memcpy(whole.dims, part->dims, sizeof whole.dims);
    whole.dims[0] = rows;
    if (!output->shape.struct_size && !output->draft.blob.size) {
        char header[TENSORFILE_HEADER_SIZE];
        size_t size = tensorfile_header(&whole, header);
        if (!size)
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                               "the output \"%.100s\": NumPy has no type for %s elements",
                               output->name, motley_dtype_name(part->dtype));
        output->shape = whole;
        MOTLEY_TRY(append(tried, output, header, size, error));
    }
    output->rows_written += rows_of(part);
    char shapes[2][MOTLEY_SHAPE_TEXT_SIZE];
    if (whole.dtype != output->shape.dtype || !motley_view_same_shape(&whole, &output->shape) ||
        output->rows_written > rows_of(&whole))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the output \"%.100s\": a batch of %s does not fit a whole of %s",
                           output->name, motley_shape_text(part, NULL, shapes[0]),
                           motley_shape_text(&output->shape, NULL, shapes[1]));
    return append(tried, output, part->data, motley_view_bytes(part), error);
}

static motley_status write_rows(motley_job *job, const char *name, const motley_view *part,
                                int64_t rows, motley_error *error) {
    attempt *tried = (attempt *)job;
    job_output *output;
    MOTLEY_TRY(find_output(tried, name, &output, error));
    motley_dtype dtype = tensorfile_written_dtype(part->dtype);
    if (dtype == part->dtype && !part->strides)
        return write_plain_rows(tried, output, part, rows, error);
    motley_tensor *plain;
    MOTLEY_TRY(job->convert(job, part, dtype, &plain, error));
    motley_status status = write_plain_rows(tried, output, motley_tensor_view(plain), rows, error);
    motley_tensor_release(plain);
    return status;
}

/* That closes its file, of which there may be more than a process can have open. */
motley_status attempt_seal_output(attempt *tried, const char *name, motley_error *error) {
    job_output *output;
    MOTLEY_TRY(find_output(tried, name, &output, error));
    output->is_sealed = true;
    return draft_seal(&output->draft, error);
}

void attempt_drop_outputs(attempt *tried) {
    for (job_output *output; (output = tried->outputs); free(output)) {
        tried->outputs = output->next;
        tried->output_room += output->draft.blob.size;
        draft_free(&output->draft);
    }
    tried->output_count = 0;
}

motley_status attempt_seal_outputs(attempt *tried, motley_error *error) {
    for (job_output *output = tried->outputs; output; output = output->next) {
        if (output->shape.struct_size && output->rows_written != rows_of(&output->shape))
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "the output \"%.100s\" has %" PRId64 " of its %" PRId64 " rows",
                               output->name, output->rows_written, rows_of(&output->shape));
        if (!output->is_sealed)
            MOTLEY_TRY(draft_seal(&output->draft, error));
    }
    return MOTLEY_OK;
}

void attempt_offer_files(attempt *tried) {
    tried->job.model_path = model_path;
    tried->job.input_bytes = input_bytes;
    tried->job.input_tensor = input_tensor;
    tried->job.write_bytes = write_bytes;
    tried->job.write_rows = write_rows;
    tried->job.place_input = place_input;
    tried->job.place_model = place_model;
}
