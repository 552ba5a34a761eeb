/* A rank of a distributed job is the command `motley`, in a folder with its own copy of the job's
 * files. This lays that out, with a script that starts it. */
#include "lib/text/buffer.h"
#include "ranks.h"

#include <errno.h>
#include <unistd.h>

#define VALIDATION "validation_"

typedef struct script {
    attempt *tried;
    const char *folder;
    text_buffer text;
} script;

static void add_quoted(script *written, const char *text) {
    for (; *text; text++)
        text_add(&written->text, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
}

/* One word of up to four pieces. */
static void add_word(script *written, const char *a, const char *b, const char *c, const char *d) {
    const char *const pieces[] = {a, b, c, d};
    text_add_string(&written->text, " '");
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        add_quoted(written, pieces[i] ? pieces[i] : "");
    text_add_string(&written->text, "'");
}

static void add_flag(script *written, const char *name, const char *value) {
    char flag[MAX_KIND];
    (void)snprintf(flag, sizeof flag, "%s", name);
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
    add_word(written, "--", flag, value ? "=" : "", value);
}

/* The runner has checked the parameters, and each has a flag of its name. */
static void add_parameter(script *written, const char *name, const json_t *value) {
    char number[32];
    (void)snprintf(number, sizeof number, "%.17g%s", json_number_value(value),
                   strcmp(name, "checkpoint_every") == 0 ? "s" : "");
    if (json_is_integer(value) && strcmp(name, "checkpoint_every") != 0)
        (void)snprintf(number, sizeof number, "%lld", (long long)json_integer_value(value));
    if (json_is_true(value) || json_is_string(value) || json_is_number(value))
        add_flag(written, name, json_is_number(value) ? number : json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        add_parameter(written, name, json_array_get(value, i));
}

/* Training's are "data", "data/INPUT" or "labels", perhaps after "validation_". */
static void add_input(script *written, bool trains, const char *name, const char *file) {
    const bool validates = strncmp(name, VALIDATION, strlen(VALIDATION)) == 0;
    const char *rest = name + (validates ? strlen(VALIDATION) : 0), *slash = strchr(rest, '/');
    const char *flag = !trains ? "--input="
                       : strcmp(rest, "labels") == 0
                           ? (validates ? "--validation-labels=" : "--labels=")
                       : validates ? "--validation-data="
                                   : "--data=";
    name = !trains ? name : slash ? slash + 1 : NULL;
    add_word(written, flag, name, name ? "=" : "", file);
}

static motley_status add_inputs(script *written, bool trains, motley_error *error) {
    attempt *tried = written->tried;
    json_t *inputs = tried->stored.spec.inputs;
    const job_input *input = tried->inputs;
    for (void *at = json_object_iter(inputs); at; at = json_object_iter_next(inputs, at), input++) {
        const char *name = json_object_iter_key(at);
        char file[32];
        if (trains && strncmp(name, MOTLEY_CHECKPOINTS, strlen(MOTLEY_CHECKPOINTS)) == 0)
            continue;
        (void)snprintf(file, sizeof file, "input-%td", input - tried->inputs);
        MOTLEY_TRY(attempt_place_blob(tried, written->folder, file, &input->blob, error));
        add_input(written, trains, name, file);
    }
    return MOTLEY_OK;
}

static motley_status add_training(script *written, motley_error *error) {
    attempt *tried = written->tried;
    json_t *parameters = tried->stored.spec.parameters;
    const char *checkpoints = written->folder;
    if (!tried->terms.rank)
        MOTLEY_TRY(tried->job.folder(&tried->job, MOTLEY_FOLDER_CHECKPOINTS, &checkpoints, error));
    add_word(written, "--checkpoint=", checkpoints, "/state", NULL);
    add_flag(written, "output", RANK_OUTPUTS "/model.onnx");
    add_flag(written, "plot", RANK_OUTPUTS "/loss.svg");
    for (void *at = json_object_iter(parameters); at; at = json_object_iter_next(parameters, at))
        add_parameter(written, json_object_iter_key(at), json_object_iter_value(at));
    return MOTLEY_OK;
}

/* It has the daemon's plugins and their settings, and the job's share of the node. */
static void add_settings(script *written) {
    const attempt *tried = written->tried;
    const motley_runtime_options *options = tried->daemon->options;
    char threads[16], path[PATH_MAX];
    (void)snprintf(threads, sizeof threads, "%u", tried->job.threads ? tried->job.threads : 1);
    if (options->config_file && realpath(options->config_file, path))
        add_flag(written, "config", path);
    for (uint32_t i = 0; i < options->plugin_dir_count; i++)
        if (realpath(options->plugin_dirs[i], path))
            add_flag(written, "plugin-dir", path);
    for (uint32_t i = 0; i < options->setting_count; i++)
        if (strncmp(options->settings[i], "plugins.", strlen("plugins.")) == 0)
            add_flag(written, "set", options->settings[i]);
    add_flag(written, "policy", motley_runtime_policy(tried->daemon->runtime));
    add_flag(written, "threads", threads);
    add_flag(written, "devices", tried->job.devices);
    if (*tried->job.prefer)
        add_flag(written, "prefer", tried->job.prefer);
}

static motley_status write_text(script *written, motley_error *error) {
    attempt *tried = written->tried;
    const bool trains = strcmp(tried->stored.spec.kind, "train") == 0;
    const char *model;
    MOTLEY_TRY(tried->job.model_path(&tried->job, &model, error));
    text_add_string(&written->text, "cd");
    add_word(written, written->folder, NULL, NULL, NULL);
    text_add_string(&written->text, " && TMPDIR=$PWD exec setpriv --pdeathsig KILL");
    add_word(written, tried->daemon->node->command, NULL, NULL, NULL);
    text_add_string(&written->text, trains ? " train" : " run --output-dir=" RANK_OUTPUTS);
    add_word(written, model, NULL, NULL, NULL);
    add_flag(written, "mesh", tried->stored.spec.mesh);
    add_settings(written);
    MOTLEY_TRY(add_inputs(written, trains, error));
    if (trains)
        MOTLEY_TRY(add_training(written, error));
    text_add_string(&written->text, " --json >" RANK_REPORT "\n");
    return written->text.failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

motley_status rank_lay_out(attempt *tried, const char *folder, motley_error *error) {
    script written = {tried, folder, {0}};
    char path[PATH_MAX];
    motley_status status = write_text(&written, error);
    int cause = status ? 0 : path_print(path, "%s/" RANK_OUTPUTS, folder);
    cause = cause || status ? cause : make_folder(path);
    cause = cause || status ? cause : path_print(path, "%s/" RANK_SCRIPT, folder);
    cause = cause || status ? cause : write_new_file(path, written.text.data, written.text.size);
    free(written.text.data);
    return cause ? attempt_fail_on_disk(cause, "cannot lay out its files", error) : status;
}

motley_status ranks_check(const job_spec *spec, motley_error *error) {
    if (strcmp(spec->kind, "train") != 0 && strcmp(spec->kind, "inference") != 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "only the kinds train and inference can be \"distributed\"");
    if (*spec->kind == 'i' && json_object_size(spec->parameters))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "inference that is \"distributed\" runs once on all rows, and takes no "
                           "parameters");
    return MOTLEY_OK;
}
