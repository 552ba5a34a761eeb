/* motley train */
#include "lib/train/train.h"
#include "command.h"
#include "fields.h"
#include "lib/graphs/builder.h"
#include "lib/mesh/mesh.h"
#include "lib/tensorfile/tensorfile.h"
#include "lib/text/file.h"
#include "model.h"
#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 2 * (MAX_DATA_FILES + 1), SPARK_WIDTH = 50 };

static const own_flag flags[] = {
    {.name = "data", "[NAME=]FILE", "the rows of an input, as .npy or CSV; one for each input"},
    {.name = "labels", "FILE", "a class for each row, or the values that it should give"},
    {"label-column", "NAME", "or their column in the CSV: a heading, a number, first or last",
     "label_column", FIELD_TEXT},
    {.name = "output", "FILE", "where the trained model goes"},
    {"epochs", "N", "passes over the data (default 30)", "epochs", FIELD_COUNT},
    {"batch-size", "N", "rows in a step (default 32)", "batch_size", FIELD_COUNT},
    {"loss", "cross-entropy|squared-error", "by default it suits the labels", "loss", FIELD_CHOICE},
    {"optimizer", "adam|sgd", "by default adam", "optimizer", FIELD_CHOICE},
    {"learning-rate", "R", "by default 0.003, and 0.03 for sgd; far less suits a pretrained model",
     "learning_rate", FIELD_NUMBER},
    {"momentum", "M", "by default 0.9", "momentum", FIELD_NUMBER},
    {"weight-decay", "D", "by default 0", "weight_decay", FIELD_NUMBER},
    {"schedule", "constant|cosine", "of the learning rate", "schedule", FIELD_CHOICE},
    {"seed", "N", "for the order of the rows, and for dropout", "seed", FIELD_COUNT},
    {"keep-order", NULL, "take the rows as they come", "keep_order", FIELD_TEXT},
    {"freeze", "PATTERN", "leave these weights or nodes as they are, such as 'conv*'", "freeze",
     FIELD_LIST},
    {"only", "PATTERN", "train these alone", "only", FIELD_LIST},
    {"predicts", "NAME", "the output that the labels are for, if there are several", "predicts",
     FIELD_TEXT},
    {"validation", "SHARE", "hold out such a share of the rows, such as 0.1", "validation",
     FIELD_NUMBER},
    {.name = "validation-data", "[NAME=]FILE", "or judge each epoch on these"},
    {.name = "validation-labels", "FILE", "with these"},
    {.name = "checkpoint", "FILE", "kept at the end; by default OUTPUT.checkpoint, which is not"},
    {"checkpoint-every", "DURATION", "by default 30s", "checkpoint_every", FIELD_DURATION},
    {.name = "plot", "FILE", "draw the loss as SVG"},
    {0}};

typedef struct open_file {
    void *mapped;
    size_t size;
    text_buffer piped;
    motley_tensor *tensor;
    char *input;
} open_file;

typedef struct training {
    train_request request;
    json_t *fields;
    char *checkpoint;
    open_file files[MAX_FILES];
    size_t file_count;
} training;

static atomic_bool is_interrupted;

/* A second signal ends the process as usual. */
static void on_signal(int number) {
    (void)number;
    is_interrupted = true;
}

static motley_status map_file(const char *path, open_file *opened, train_file *file,
                              motley_error *error) {
    struct stat info;
    const bool is_plain = stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size;
    const int descriptor = is_plain ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapped = descriptor < 0
                       ? MAP_FAILED
                       : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (descriptor >= 0)
        (void)close(descriptor);
    if (mapped == MAP_FAILED) {
        MOTLEY_TRY(text_read_file(path, &opened->piped, error));
        file->bytes = opened->piped.data;
        file->size = opened->piped.size;
    } else {
        file->bytes = opened->mapped = mapped;
        file->size = opened->size = (size_t)info.st_size;
    }
    return MOTLEY_OK;
}

static motley_status read_file(training *self, const char *argument, const char *path,
                               train_file *file, motley_error *error) {
    open_file *opened = &self->files[self->file_count++];
    if (path != argument && !(opened->input = strndup(argument, (size_t)(path - argument - 1))))
        return OUT_OF_MEMORY(error);
    *file = (train_file){.name = path, .input = opened->input};
    MOTLEY_TRY(map_file(path, opened, file, error));
    if (!train_is_tensor_file(file->bytes, file->size))
        return MOTLEY_OK;
    MOTLEY_TRY(in_context(
        tensorfile_borrow(self->request.runtime, file->bytes, file->size, &opened->tensor, error),
        error, "%s", path));
    file->tensor = motley_tensor_view(opened->tensor);
    return MOTLEY_OK;
}

static motley_status read_files(training *self, const cli_options *options, const char *data_flag,
                                const char *label_flag, train_files *files, motley_error *error) {
    uint32_t position = 0;
    for (const char *text; (text = own_flag_next(options, data_flag, &position));) {
        if (files->count == MAX_DATA_FILES)
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "--%s may come %d times", data_flag,
                               MAX_DATA_FILES);
        MOTLEY_TRY(
            read_file(self, text, path_in_argument(text), &files->data[files->count++], error));
    }
    const char *labels = own_flag_text(options, label_flag);
    return labels ? read_file(self, labels, labels, &files->labels, error) : MOTLEY_OK;
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Before hours are spent on what could not be kept. `path` may be NULL. */
static motley_status check_writable(const training *self, const char *path, motley_error *error) {
    char *copy = path ? strdup(path) : NULL;
    struct stat target;
    const bool is_there = path && stat(path, &target) == 0;
    errno = EISDIR;
    const bool is_fine =
        !copy || (!(is_there && S_ISDIR(target.st_mode)) && path[strlen(path) - 1] != '/' &&
                  access(dirname(copy), W_OK | X_OK) == 0);
    free(copy);
    if (!is_fine)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "cannot write %s: %s", path, strerror(errno));
    if (is_there && !S_ISREG(target.st_mode))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s is no plain file, and so is not replaced",
                           path);
    const train_files *sets[] = {&self->request.training, &self->request.validation};
    for (size_t set = 0; is_there && set < COUNT_OF(sets); set++)
        for (uint32_t i = 0; i <= sets[set]->count + 1; i++) {
            const char *name = i < sets[set]->count    ? sets[set]->data[i].name
                               : i == sets[set]->count ? sets[set]->labels.name
                                                       : self->request.model;
            if (name && is_same_file(name, path))
                return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s is read, and so is not written over",
                                   path);
        }
    return MOTLEY_OK;
}

static motley_status run_session(void *context, motley_session *session,
                                 motley_tensor *const *inputs, uint32_t input_count,
                                 motley_tensor **outputs, uint32_t output_count,
                                 motley_error *error) {
    (void)context;
    return motley_session_run(session, inputs, input_count, outputs, output_count, error);
}

static motley_status show_progress(void *context, double share, int64_t epoch, double loss,
                                   motley_error *error) {
    const training *self = context;
    char text[80];
    if (is_interrupted)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED,
                           "it was interrupted; the same command goes on from %s",
                           self->request.checkpoint);
    if (!progress_is_due())
        return MOTLEY_OK;
    (void)snprintf(text, sizeof text, "epoch %" PRId64 ", loss %.4g", epoch, loss);
    progress_show(share, text);
    return MOTLEY_OK;
}

static void show_line(void *context, const char *line) {
    (void)context;
    progress_clear();
    tell("%s", line);
}

static motley_status write_plot(const char *path, const json_t *report, motley_error *error) {
    char *picture = train_plot(report);
    FILE *file = picture ? fopen(path, "we") : NULL;
    const bool is_written = file && fputs(picture, file) >= 0;
    free(picture);
    return file && fclose(file) == 0 && is_written
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static void print_curve(const json_t *curve) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t count = json_array_size(curve), width = count < SPARK_WIDTH ? count : SPARK_WIDTH;
    double levels[SPARK_WIDTH], low = INFINITY, high = -INFINITY;
    char line[SPARK_WIDTH * sizeof "█"] = "";
    if (!width)
        return;
    for (size_t i = 0; i < width; i++) {
        const json_t *point = json_array_get(curve, i * count / width);
        levels[i] = log(fmax(json_number_value(json_array_get(point, 1)), 1e-12));
        low = fmin(low, levels[i]);
        high = fmax(high, levels[i]);
    }
    for (size_t i = 0; i < width; i++)
        append_text(line, sizeof line, "%s",
                    bars[(size_t)((levels[i] - low) / (high - low + 1e-9) * (int)COUNT_OF(bars))]);
    say("Loss %s from %.3g to %.3g", line, exp(levels[0]), exp(levels[width - 1]));
}

static void print_report(const json_t *report) {
    const json_t *classes = json_object_get(report, "classes");
    print_curve(json_object_get(report, "curve"));
    for (size_t i = 0; i < json_array_size(classes); i++)
        say("Class %zu is %s", i, json_string_value(json_array_get(classes, i)));
    print_placement(json_object_get(report, "placement"));
    say("Wrote %s; the last epoch's loss was %.4g", text_field(report, "file"),
        number_field(report, "loss"));
}

/* Neither need be there yet. */
static bool is_same_place(const char *a, const char *b) {
    char folders[2][PATH_MAX];
    const char *paths[] = {a, b}, *names[2];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *slash = strrchr(paths[i], '/');
        names[i] = slash ? slash + 1 : paths[i];
        (void)snprintf(folders[i], PATH_MAX, "%.*s.", (int)(names[i] - paths[i]), paths[i]);
    }
    return is_same_file(a, b) ||
           (strcmp(names[0], names[1]) == 0 && is_same_file(folders[0], folders[1]));
}

static motley_status read_request(invocation *call, training *self, motley_error *error) {
    const cli_options *options = call->options;
    train_request *request = &self->request;
    MOTLEY_TRY(fields_read(flags, options, &self->fields, error));
    if (train_settings_read(self->fields, &request->settings, error) != MOTLEY_OK)
        return error->status = MOTLEY_USAGE;
    request->output = own_flag_text(options, "output");
    if (!request->output || !own_flag_text(options, "data"))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "it needs --data FILE and --output FILE");
    if (asprintf(&self->checkpoint, "%s.checkpoint", request->output) < 0) {
        self->checkpoint = NULL;
        return OUT_OF_MEMORY(error);
    }
    const char *named = own_flag_text(options, "checkpoint");
    request->keeps_checkpoint = named != NULL;
    request->checkpoint = named ? named : self->checkpoint;
    const char *plot = own_flag_text(options, "plot");
    if (is_same_place(request->checkpoint, request->output) ||
        (plot &&
         (is_same_place(plot, request->output) || is_same_place(plot, request->checkpoint))))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "two of --output, --checkpoint and --plot name the same file");
    MOTLEY_TRY(read_files(self, options, "data", "labels", &request->training, error));
    MOTLEY_TRY(read_files(self, options, "validation-data", "validation-labels",
                          &request->validation, error));
    if (call->mesh && call->mesh->rank)
        return MOTLEY_OK;
    MOTLEY_TRY(check_writable(self, request->output, error));
    MOTLEY_TRY(check_writable(self, request->checkpoint, error));
    return check_writable(self, plot, error);
}

static motley_status train_and_report(invocation *call, training *self, motley_error *error) {
    const struct sigaction once = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    const char *plot = own_flag_text(call->options, "plot");
    MOTLEY_TRY(read_request(call, self, error));
    (void)sigaction(SIGINT, &once, NULL);
    (void)sigaction(SIGTERM, &once, NULL);
    MOTLEY_TRY(train_model(&self->request, &call->report, error));
    if (call->mesh && call->mesh->rank)
        return MOTLEY_OK;
    if (call->mesh)
        (void)json_object_del(call->report, "placement"); /* the ranks report it */
    call->report =
        report_merge(call->report, json_pack("{s:o}", "file", text_json(self->request.output)));
    if (call->report && !call->options->json)
        print_report(call->report);
    return call->report && plot ? write_plot(plot, call->report, error) : MOTLEY_OK;
}

static motley_status train(invocation *call, motley_error *error) {
    static const motley_api api = LINKED_API;
    training self = {.request = {.api = &api,
                                 .runtime = call->runtime,
                                 .model = call->options->operands.items[0],
                                 .plan_options.struct_size = sizeof(motley_plan_options),
                                 .session_options.struct_size = sizeof(motley_session_options),
                                 .engine = call->mesh ? &train_on_mesh : NULL,
                                 .mesh = call->mesh,
                                 .context = &self,
                                 .run = run_session,
                                 .progress = show_progress,
                                 .log = show_line}};
    const motley_status status = train_and_report(call, &self, error);
    if (!call->mesh || !call->mesh->rank)
        progress_clear();
    for (open_file *file = self.files; file < self.files + self.file_count; file++) {
        motley_tensor_release(file->tensor);
        if (file->mapped)
            (void)munmap(file->mapped, file->size);
        free(file->piped.data);
        free(file->input);
    }
    free(self.checkpoint);
    json_decref(self.fields);
    return status;
}

const cli_command train_command = {
    .name = "train",
    .summary = "Trains a model's weights, and writes it as ONNX",
    .details = "After a kill or an interruption, the same command goes on from its checkpoint.\n",
    .syntax = {.operand = "MODEL", .takes = TAKES_MESH, .own_flags = flags},
    .run = train};
