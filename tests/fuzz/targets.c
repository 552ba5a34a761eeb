#include "targets.h"

#include "lib/image/image.h"
#include "lib/jinja/jinja.h"
#include "lib/tensorfile/npz.h"
#include "lib/tokenizer/tokenizer.h"
#include "lib/train/table.h"
#include "support.h"
#include "support/arrays.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PORTS = 16, MOST_RUN_BYTES = 1 << 20, LONGEST_RUN_NS = 100000000, FREE_DIM = 2 };

motley_runtime *shared_runtime;

void report_broken(const char *promise) {
    (void)fprintf(stderr, "broken: %s\n", promise);
    abort();
}

const char *as_file(const char *name, const void *bytes, size_t size) {
    (void)unlink(name); /* some file systems flush a file that is truncated */
    FILE *file = fopen(name, "wbe");
    expect(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "files are written");
    return name;
}

/* `setting` overrides the others, and those the file, which thus cannot load or write anything. */
static motley_status start(const char *config_file, const char *setting,
                           motley_runtime **out_runtime, motley_error *error) {
    const char *settings[] = {
        "threads=1", "costs_file=", "plugin_dirs=", "plugins.onednn.enabled=false", setting};
    motley_runtime_options options =
        MOTLEY_INIT(motley_runtime_options, .settings = settings, .config_file = config_file,
                    .setting_count = COUNT_OF(settings) - !setting);
    return motley_runtime_create(&options, out_runtime, error);
}

void fuzz_begin(void) {
    expect(start(NULL, NULL, &shared_runtime, NULL) == MOTLEY_OK, "a runtime starts");
}

void fuzz_end(void) {
#ifdef WITH_DAEMON
    requests_end();
#endif
    motley_runtime_destroy(shared_runtime);
}

/* Models and tensors */

/* A copy reads every element that the tensor claims to have. */
static motley_status touch(void *context, const char *name, motley_tensor *tensor,
                           motley_error *error) {
    (void)context, (void)name;
    motley_tensor *copy = NULL;
    motley_status status =
        motley_tensor_create(shared_runtime, motley_tensor_view(tensor), &copy, error);
    expect(status == MOTLEY_OK || status == MOTLEY_NO_MEMORY, "a tensor's shape is valid");
    motley_tensor_release(copy);
    return status;
}

static motley_status make_input(const motley_value *input, motley_tensor **out_tensor,
                                motley_error *error) {
    motley_view view = *input->view;
    double elements = 1;
    view.rank = view.rank < 0 ? 1 : view.rank;
    for (int32_t axis = 0; axis < view.rank; axis++) {
        view.dims[axis] = view.dims[axis] < 0 ? FREE_DIM : view.dims[axis];
        elements *= (double)view.dims[axis];
    }
    if (elements > MOST_RUN_BYTES)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "too large to try");
    return motley_tensor_create(shared_runtime, &view, out_tensor, error);
}

/* On zeros. A model may loop for ever by right, so the run has a deadline. */
static motley_status run_once(const motley_graph_info *info, motley_session *session,
                              motley_error *error) {
    if (info->input_count > MOST_PORTS || info->output_count > MOST_PORTS)
        return MOTLEY_OK;
    motley_tensor *inputs[MOST_PORTS] = {0}, *outputs[MOST_PORTS] = {0};
    motley_task *task = NULL;
    motley_status status = MOTLEY_OK;
    for (uint32_t i = 0; status == MOTLEY_OK && i < info->input_count; i++)
        status = make_input(info->inputs[i], &inputs[i], error);
    motley_task_options options = MOTLEY_INIT(
        motley_task_options, .deadline_ns = motley_runtime_now_ns(shared_runtime) + LONGEST_RUN_NS);
    if (status == MOTLEY_OK)
        status = motley_session_submit(session, inputs, info->input_count, outputs,
                                       info->output_count, &options, &task, error);
    if (status == MOTLEY_OK)
        status = motley_task_wait(task, error);
    motley_task_release(task);
    (void)motley_runtime_wait(shared_runtime, NULL);
    for (uint32_t i = 0; i < MOST_PORTS; i++) {
        if (status == MOTLEY_OK && outputs[i])
            status = touch(NULL, "", outputs[i], error);
        motley_tensor_release(inputs[i]);
        motley_tensor_release(outputs[i]);
    }
    return status;
}

static motley_status read_model(const uint8_t *bytes, size_t size, motley_error *error) {
    motley_graph *graph = NULL;
    motley_plan *plan = NULL;
    motley_session *session = NULL;
    motley_session_options options =
        MOTLEY_INIT(motley_session_options, .memory_limit = MOST_RUN_BYTES);
    motley_status status =
        motley_graph_load(shared_runtime, as_file("model.onnx", bytes, size), NULL, &graph, error);
    if (status == MOTLEY_OK) {
        (void)motley_graph_check_rows(graph, NULL);
        status = motley_plan_create(graph, NULL, &plan, error);
    }
    if (status == MOTLEY_OK)
        status = motley_session_create(plan, &options, &session, error);
    if (status == MOTLEY_OK)
        status = run_once(motley_graph_describe(graph), session, error);
    motley_session_release(session);
    motley_plan_release(plan);
    motley_graph_release(graph);
    return status;
}

/* .npy or .pb, from a file and from memory. */
static motley_status read_tensor(const uint8_t *bytes, size_t size, motley_error *error) {
    motley_tensor *read = NULL, *borrowed = NULL;
    motley_status from_memory = tensorfile_borrow(shared_runtime, bytes, size, &borrowed, error);
    motley_status status =
        tensorfile_read(shared_runtime, as_file("tensor", bytes, size), &read, error);
    if (status == MOTLEY_OK && from_memory == MOTLEY_OK) {
        const motley_view *a = motley_tensor_view(read), *b = motley_tensor_view(borrowed);
        expect(a->dtype == b->dtype && motley_view_same_shape(a, b) &&
                   memcmp(a->data, b->data, motley_view_bytes(a)) == 0,
               "a file and its bytes give one tensor");
    }
    motley_tensor_release(read);
    motley_tensor_release(borrowed);
    return status;
}

static motley_status read_npz(const uint8_t *bytes, size_t size, motley_error *error) {
    return npz_read(shared_runtime, as_file("tensors.npz", bytes, size), NULL, touch, NULL, error);
}

static motley_status read_image(const uint8_t *bytes, size_t size, motley_error *error) {
    enum { SIDE = 3 };
    const image_recipe recipe = {.width = SIDE,
                                 .height = SIDE,
                                 .channels = IMAGE_COLOURS,
                                 .crops = size % 2,
                                 .scale = 1,
                                 .deviations = {1, 1, 1}};
    float numbers[IMAGE_COLOURS * SIDE * SIDE];
    image picture = {0};
    MOTLEY_TRY(image_read(as_file("picture", bytes, size), &picture, error));
    bool is_small = picture.width * picture.height <= MOST_RUN_BYTES;
    motley_status status =
        is_small ? image_to_floats(&picture, &recipe, numbers, error) : MOTLEY_OK;
    free(picture.pixels);
    return status;
}

/* What a runtime reads as it starts */

/* A config names other files, which must lie in the working folder. */
static bool may_leave_folder(const uint8_t *bytes, size_t size) {
    static const char *const ways[] = {"\"/", ",/", " /", "\\/", "./", ".\"", "\\x", "\\X"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (memmem(bytes, size, ways[i], strlen(ways[i])))
            return true;
    return false;
}

static motley_status start_and_stop(const char *config_file, const char *setting,
                                    motley_error *error) {
    motley_runtime *runtime;
    MOTLEY_TRY(start(config_file, setting, &runtime, error));
    motley_runtime_destroy(runtime);
    return MOTLEY_OK;
}

static motley_status read_config(const uint8_t *bytes, size_t size, motley_error *error) {
    if (may_leave_folder(bytes, size))
        return MOTLEY_OK;
    return start_and_stop(as_file("site.conf", bytes, size), NULL, error);
}

static motley_status read_profile(const uint8_t *bytes, size_t size, motley_error *error) {
    if (may_leave_folder(bytes, size))
        return MOTLEY_OK;
    (void)as_file("card.conf", bytes, size);
    return start_and_stop(NULL, "plugins.sim.devices=./card.conf", error);
}

/* Twice, since the first runtime writes a damaged file anew. */
static motley_status read_costs(const uint8_t *bytes, size_t size, motley_error *error) {
    (void)as_file("costs", bytes, size);
    for (int turn = 0; turn < 2; turn++)
        expect(start_and_stop(NULL, "costs_file=costs", error) == MOTLEY_OK,
               "no file of costs stops a runtime");
    return MOTLEY_OK;
}

/* Text */

static json_t *some_messages(void) {
    return json_pack("[{s:s,s:s},{s:s,s:s},{s:s,s:s}]", "role", "system", "content", " Be brief.\n",
                     "role", "user", "content", "h\u00e9llo", "role", "assistant", "content", "");
}

static motley_status use_tokenizer(const tokenizer *opened, const char *text, motley_error *error) {
    token_list tokens = {0}, pair = {0}, segments = {0};
    text_stream stream = {0};
    motley_status status = tokenizer_encode(opened, text, strlen(text), true, &tokens, error);
    for (size_t i = 0; status == MOTLEY_OK && i < tokens.count; i++)
        status = tokenizer_decode(opened, &stream, tokens.ids[i], error);
    if (status == MOTLEY_OK)
        status = text_stream_flush(&stream, error);
    if (status == MOTLEY_OK)
        status = tokenizer_encode_pair(opened, text, "a b", &pair, &segments, error);
    expect(status != MOTLEY_OK || pair.count == segments.count, "each token has a segment");
    char *chat = NULL;
    json_t *messages = some_messages();
    if (status == MOTLEY_OK && tokenizer_has_chat(opened))
        status = tokenizer_chat(opened, messages, &chat, error);
    json_decref(messages);
    free(chat);
    text_stream_free(&stream);
    free(tokens.ids);
    free(pair.ids);
    free(segments.ids);
    return status;
}

/* tokenizer.json, tokenizer_config.json and a text, with a null byte between them. */
static motley_status read_tokenizer(const uint8_t *bytes, size_t size, motley_error *error) {
    char *parts = calloc(size + 3, 1);
    expect(parts, "there is memory");
    memcpy(parts, bytes, size);
    const char *config = parts + strlen(parts) + 1, *text = config + strlen(config) + 1;
    (void)as_file("tokenizer.json", parts, strlen(parts));
    (void)as_file("tokenizer_config.json", *config ? config : "{}",
                  strlen(*config ? config : "{}"));
    tokenizer *opened;
    motley_status status = tokenizer_open(".", &opened, error);
    if (status == MOTLEY_OK) {
        status = use_tokenizer(opened, text, error);
        tokenizer_close(opened);
    }
    free(parts);
    return status;
}

static motley_status read_template(const uint8_t *bytes, size_t size, motley_error *error) {
    char *source = strndup((const char *)bytes, size), *text = NULL;
    json_t *variables =
        json_pack("{s:o,s:s,s:b,s:i,s:[i,f,n]}", "messages", some_messages(), "eos_token", "</s>",
                  "add_generation_prompt", 1, "n", 7, "l", 3, 0.5);
    json_t *before = json_deep_copy(variables);
    motley_status status = jinja_render(source, variables, &text, error);
    expect(json_equal(before, variables), "a template leaves its variables alone");
    json_decref(before);
    json_decref(variables);
    free(text);
    free(source);
    return status;
}

/* With each way to name the labels. The verdict is that of the last. */
static motley_status read_csv(const uint8_t *bytes, size_t size, motley_error *error) {
    static const char *const label_columns[] = {"label", "2", NULL, "last"};
    const train_file file = {.name = "rows.csv", .bytes = bytes, .size = size};
    motley_status status = MOTLEY_OK;
    for (size_t i = 0; i < COUNT_OF(label_columns); i++) {
        table read = {0};
        status = table_read(&file, label_columns[i], !label_columns[i] && size % 2, &read, error);
        for (int64_t k = 0; status == MOTLEY_OK && k < read.rows * read.columns; k++)
            expect(isfinite(read.numbers[k]), "a table's numbers are finite");
        table_free(&read);
    }
    return status;
}

const fuzz_target fuzz_targets[] = {{"model", read_model},
                                    {"tensor", read_tensor},
                                    {"npz", read_npz},
                                    {"image", read_image},
                                    {"config", read_config},
                                    {"profile", read_profile},
                                    {"costs", read_costs},
                                    {"tokenizer", read_tokenizer},
                                    {"template", read_template},
                                    {"csv", read_csv},
#ifdef WITH_DAEMON
                                    {"records", read_records},
                                    {"http", read_http},
                                    {"inference", read_requests},
                                    {"jobs", read_requests},
#endif
                                    {NULL, NULL}};

motley_status fuzz_run(const fuzz_target *target, const uint8_t *bytes, size_t size,
                       motley_error *error) {
    *error = (motley_error)MOTLEY_ERROR_INIT;
    motley_status status = target->read(bytes, size, error);
    expect(status == MOTLEY_OK || (error->status == status && *error->message),
           "a refusal says why");
    return status;
}
