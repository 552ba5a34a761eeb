#include "inputs.h"

#include "cli/paths.h"
#include "cli/progress.h"
#include "external.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The files are gone through twice: to check them, and then to send them. */
typedef struct submission {
    invocation *call;
    const char *model;
    json_t *external; /* the model's other files, by name */
    bool sends;
    upload_tally *tally;
} submission;

static bool is_stored(const char *argument) {
    return cid_is_valid(argument) && access(argument, F_OK) != 0;
}

/* Sets `into[key]` to the id of a file, or to "" while it is only checked. */
static motley_status add_file(submission *job, const char *path, const char *name, json_t *into,
                              const char *key, motley_error *error) {
    content_id id = {""};
    json_t *checked = json_string(key); /* JSON has no other keys */
    json_decref(checked);
    if (!checked)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: its name is not UTF-8; rename it", path);
    if (is_stored(path)) {
        memcpy(id.text, path, sizeof id.text);
    } else if (job->sends) {
        MOTLEY_TRY(blob_send_file(job->call->server, path, name, job->tally, &id, error));
    } else {
        int file;
        uint64_t size;
        MOTLEY_TRY(open_regular(path, &file, &size, error));
        (void)close(file);
    }
    return json_object_set_new(into, key, json_string(id.text)) == 0 ? MOTLEY_OK
                                                                     : OUT_OF_MEMORY(error);
}

static motley_status add_manifest(submission *job, const char *model, json_t *files,
                                  motley_error *error) {
    const char *slash = strrchr(model, '/'), *own_name = slash ? slash + 1 : model;
    if (!text_is_printable(own_name))
        own_name = "model.onnx";
    MOTLEY_TRY(add_file(job, model, model, files, own_name, error));
    for (void *each = json_object_iter(job->external); each;
         each = json_object_iter_next(job->external, each)) {
        const char *name = json_object_iter_key(each);
        char path[PATH_MAX];
        MOTLEY_TRY(locate_external_file(model, name, path, error));
        MOTLEY_TRY(add_file(job, path, name, files, name, error));
    }
    if (!job->sends)
        return MOTLEY_OK;
    json_t *manifest = json_pack("{s:s, s:O}", "model", own_name, "files", files);
    char *text = json_dumps(manifest, JSON_COMPACT | JSON_SORT_KEYS);
    content_id id;
    motley_status status =
        text ? blob_send_text(job->call->server, text, "the manifest", job->tally, &id, error)
             : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK &&
        json_object_set_new(job->call->fields, "model", json_string(id.text)) != 0)
        status = OUT_OF_MEMORY(error);
    free(text);
    json_decref(manifest);
    return status;
}

/* A program's model may be in any format, and keeps its name. */
static motley_status add_model(submission *job, const char *model, motley_error *error) {
    const char *kind = text_field(job->call->fields, "kind"), *dot = strrchr(model, '.');
    const bool is_onnx = strcmp(kind, "inference") == 0 || strcmp(kind, "train") == 0 ||
                         (dot && strcasecmp(dot, ".onnx") == 0);
    if (!job->sends && !is_stored(model) && is_onnx)
        MOTLEY_TRY(find_external_files(model, job->external, error));
    if (!json_object_size(job->external) && (is_onnx || is_stored(model)))
        return add_file(job, model, model, job->call->fields, "model", error);
    json_t *files = json_object();
    motley_status status = add_manifest(job, model, files, error);
    json_decref(files);
    return status;
}

static int is_shown(const struct dirent *entry) {
    return *entry->d_name != '.' && strcmp(entry->d_name, "__pycache__") != 0;
}

/* A folder stands for its files, but for hidden ones. With a `name` of "", they keep their own. */
static motley_status add_named(submission *job, const char *path, const char *name, json_t *inputs,
                               motley_error *error) {
    struct dirent **entries;
    const int count = is_stored(path) ? -1 : scandir(path, &entries, is_shown, alphasort);
    if (count < 0 && (!*name || !text_is_printable(name)))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: an input needs a name, in printable UTF-8",
                           path);
    if (count < 0)
        return json_object_get(inputs, name)
                   ? MOTLEY_FAIL(error, MOTLEY_USAGE, "input \"%s\" is given twice", name)
                   : add_file(job, path, path, inputs, name, error);
    motley_status status = MOTLEY_OK;
    for (int i = 0; i < count; free(entries[i++])) {
        char inner_path[PATH_MAX], inner_name[PATH_MAX];
        const char *own = entries[i]->d_name;
        if (status == MOTLEY_OK)
            status = snprintf(inner_path, PATH_MAX, "%s/%s", path, own) < PATH_MAX &&
                             snprintf(inner_name, PATH_MAX, "%s%s%s", name, *name ? "/" : "", own) <
                                 PATH_MAX
                         ? add_named(job, inner_path, inner_name, inputs, error)
                         : MOTLEY_FAIL(error, MOTLEY_LIMIT, "%.200s: its paths are too long", path);
    }
    free(entries);
    return status;
}

/* As for `motley run`, a model with one input needs only the file. */
static motley_status add_only_input(submission *job, const char *path, json_t *inputs,
                                    motley_error *error) {
    json_t *names = json_object();
    motley_status status = find_needed_inputs(job->model, names, error);
    if (status == MOTLEY_OK && json_object_size(names) != 1)
        status = MOTLEY_FAIL(error, MOTLEY_USAGE,
                             "--input takes NAME=FILE, not \"%s\", unless the model has one input; "
                             "`motley inspect` lists them",
                             path);
    if (status == MOTLEY_OK)
        status = add_named(job, path, json_object_iter_key(json_object_iter(names)), inputs, error);
    json_decref(names);
    return status;
}

/* But for inference, where a name is the model's, a lone file has its own name. */
static motley_status add_input(submission *job, const char *argument, json_t *inputs,
                               motley_error *error) {
    const char *last = strrchr(argument, '='), *slash = strrchr(argument, '/');
    const char *path = last && is_stored(last + 1) ? last + 1 : path_in_argument(argument);
    struct stat info;
    if (path == argument && strcmp(text_field(job->call->fields, "kind"), "inference") != 0)
        return add_named(job, path,
                         stat(path, &info) == 0 && S_ISDIR(info.st_mode) ? ""
                         : slash                                         ? slash + 1
                                                                         : path,
                         inputs, error);
    if (*path && path == argument && job->model && !is_stored(job->model))
        return add_only_input(job, path, inputs, error);
    if (!*path || path <= argument + 1)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--input takes NAME=FILE, not \"%s\"", argument);
    char *name = strndup(argument, (size_t)(path - argument) - 1);
    motley_status status = name ? add_named(job, path, name, inputs, error) : OUT_OF_MEMORY(error);
    free(name);
    return status;
}

static motley_status add_files(submission *job, motley_error *error) {
    const cli_options *options = job->call->options;
    if (job->model)
        MOTLEY_TRY(add_model(job, job->model, error));
    json_t *inputs = json_object();
    if (json_object_set_new(job->call->fields, "inputs", inputs) != 0)
        return OUT_OF_MEMORY(error);
    uint32_t position = 0;
    for (const char *argument; (argument = own_flag_next(options, "input", &position));)
        MOTLEY_TRY(add_input(job, argument, inputs, error));
    return MOTLEY_OK;
}

motley_status inputs_send(invocation *call, const char *model, upload_tally *tally,
                          motley_error *error) {
    submission job = {call, model, json_object(), .tally = tally};
    motley_status status = add_files(&job, error);
    if (status == MOTLEY_OK && call->options->output_dir)
        status = make_folder(call->options->output_dir, error);
    job.sends = true;
    if (status == MOTLEY_OK)
        status = add_files(&job, error);
    json_decref(job.external);
    progress_clear();
    return status;
}
