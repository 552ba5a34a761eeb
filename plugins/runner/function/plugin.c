/* The kind of job that calls a handler in an instance that stays warm. docs/functions.md has the
 * protocol: each message is a word, a length and a line's end, and then so many bytes. */
#include "pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define OWN "runtime handler format argument"

enum { PYTHON, NODE, RUST, GO, CUSTOM };
enum { MAX_HANDLER = 1024, MAX_HEAD = 32, PIECE_BYTES = 16384 };

static motley_status read_format(const json_t *parameters, int *out_is_bytes, motley_error *error) {
    static const char *const formats[] = {"json", "bytes", NULL};
    *out_is_bytes = 0;
    return field_choice(parameters, "format", formats, out_is_bytes, error);
}

static motley_status read_program(const sandboxed *kind, const motley_job_request *request,
                                  sandbox_program *program, json_t *made, motley_error *error) {
    static const char *const runtimes[] = {"python", "node", "rust", "go", "custom", NULL};
    const char *handler = NULL;
    int runtime = -1, is_bytes;
    (void)kind;
    program->flags = SANDBOX_ANSWERS_CALLS | SANDBOX_TAKES_IMAGE | SANDBOX_TAKES_PYTHON;
    MOTLEY_TRY(field_choice(program->parameters, "runtime", runtimes, &runtime, error));
    MOTLEY_TRY(field_text(program->parameters, "handler", MAX_HANDLER, &handler, error));
    MOTLEY_TRY(read_format(program->parameters, &is_bytes, error));
    if (runtime < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "it needs a \"runtime\": python, node, rust, go or custom");
    if (runtime == CUSTOM && !handler) {
        program->flags |= SANDBOX_NEEDS_IMAGE;
        return MOTLEY_OK;
    }
    const char *dot = handler ? strrchr(handler, '.') : NULL, *format = is_bytes ? "bytes" : "json";
    if (runtime <= NODE ? !dot || dot == handler || !dot[1] : !handler)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it needs a \"handler\": %s",
                           runtime <= NODE ? "FILE.FUNCTION, such as \"app.handler\""
                                           : "the input that is its program");
    if (runtime > NODE)
        MOTLEY_TRY(kind_find_input(request, program->parameters, "handler", "", &handler, error));
    program->entry_point =
        runtime == PYTHON
            ? json_pack("[ssss]", "python3", TOOL_FOLDER "/python_shim.py", handler, format)
        : runtime == NODE
            ? json_pack("[ssss]", "node", TOOL_FOLDER "/node_shim.mjs", handler, format)
            : json_pack("[s+]", INPUT_FOLDER "/", handler);
    return json_object_set_new(made, "command", (json_t *)program->entry_point) == 0
               ? MOTLEY_OK
               : OUT_OF_MEMORY(error);
}

/* The protocol */

typedef struct exchange {
    const sandbox_table *table;
    box *confined;
    motley_job *job;
    char word[MAX_HEAD];
    uint64_t left; /* of the message's bytes, those that were not yet given out */
    char bytes[PIECE_BYTES];
    size_t start, end;
    bool is_in_step; /* all of each answer was read, so the instance may serve again */
} exchange;

static motley_status break_protocol(motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "what it wrote to descriptor 3 is no message of the protocol");
}

static motley_status receive_more(exchange *talk, motley_error *error) {
    size_t size = sizeof talk->bytes - talk->end;
    MOTLEY_TRY(
        talk->table->receive(talk->confined, talk->job, talk->bytes + talk->end, &size, error));
    talk->end += size;
    return MOTLEY_OK;
}

static motley_status receive_head(exchange *talk, motley_error *error) {
    const char *line_end;
    talk->start = talk->end = 0;
    while (!(line_end = memchr(talk->bytes, '\n', talk->end)) && talk->end < MAX_HEAD)
        MOTLEY_TRY(receive_more(talk, error));
    const size_t length = line_end ? (size_t)(line_end - talk->bytes) : MAX_HEAD;
    const char *space = length < MAX_HEAD ? memchr(talk->bytes, ' ', length) : NULL;
    if (!space || space + 1 == line_end || space + 1 + strspn(space + 1, "0123456789") != line_end)
        return break_protocol(error);
    (void)snprintf(talk->word, sizeof talk->word, "%.*s", (int)(space - talk->bytes), talk->bytes);
    talk->left = strtoull(space + 1, NULL, 10);
    talk->start = length + 1;
    return MOTLEY_OK;
}

/* Writes the message's bytes to an output, or else their start to `text`. */
static motley_status receive_body(exchange *talk, const char *output, char text[PIECE_BYTES],
                                  motley_error *error) {
    for (size_t kept = 0;; talk->start = talk->end = 0) {
        if (talk->start == talk->end && talk->left)
            MOTLEY_TRY(receive_more(talk, error));
        const size_t size = talk->end - talk->start;
        if (size > talk->left)
            return break_protocol(error);
        if (output)
            MOTLEY_TRY(
                talk->job->write_bytes(talk->job, output, talk->bytes + talk->start, size, error));
        else if (kept < PIECE_BYTES)
            kept += (size_t)snprintf(text + kept, PIECE_BYTES - kept, "%.*s", (int)size,
                                     talk->bytes + talk->start);
        if (!(talk->left -= size))
            return MOTLEY_OK;
    }
}

static motley_status receive_answer(exchange *talk, const char *wanted, const char *output,
                                    motley_error *error) {
    char text[PIECE_BYTES];
    MOTLEY_TRY(receive_head(talk, error));
    const bool is_wanted = strcmp(talk->word, wanted) == 0,
               is_refusal = strcmp(talk->word, "refuse") == 0;
    if (!is_wanted && !is_refusal && strcmp(talk->word, "error") != 0)
        return break_protocol(error);
    MOTLEY_TRY(receive_body(talk, is_wanted ? output : NULL, text, error));
    talk->is_in_step = output != NULL;
    return is_wanted
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, is_refusal ? MOTLEY_USAGE : MOTLEY_INVALID, "%.900s", text);
}

static motley_status call(exchange *talk, const void *argument, uint64_t size, const char *output,
                          motley_error *error) {
    /* A short call goes in one piece, so that the instance wakes once. */
    const int head = snprintf(talk->bytes, sizeof talk->bytes, "call %" PRIu64 "\n", size);
    const size_t joined = size <= sizeof talk->bytes - MAX_HEAD ? size : 0;
    memcpy(talk->bytes + head, argument, joined);
    MOTLEY_TRY(
        talk->table->send(talk->confined, talk->job, talk->bytes, (size_t)head + joined, error));
    MOTLEY_TRY(talk->table->send(talk->confined, talk->job, argument, size - joined, error));
    return receive_answer(talk, "ok", output, error);
}

/* Instances */

/* All that an instance was started with. The caller frees it. */
static char *key_of(const motley_job *job, json_t *parameters) {
    const motley_job_request *request = job->request;
    json_t *files = json_object();
    for (uint32_t i = 0; i < request->input_count; i++)
        if (strcmp(request->input_names[i], "argument") != 0 &&
            json_object_set_new(files, request->input_names[i],
                                json_string(request->input_ids[i])) != 0) {
            json_decref(files);
            return NULL;
        }
    json_t *all = json_pack("[ssoOiiI]", request->owner, request->model, files, parameters,
                            (int)job->threads, (int)job->priority, (json_int_t)job->memory_bytes);
    char *key = json_dumps(all, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(all);
    return key;
}

static motley_status start_instance(function_pool *pool, exchange *talk, sandbox_program *program,
                                    function_instance *made, motley_error *error) {
    MOTLEY_TRY(talk->job->checkpoint(talk->job, 0, error));
    int cause = make_folder(pool->folder);
    cause = cause ? cause : path_print(made->home, "%s/XXXXXX", pool->folder);
    if (cause || !mkdtemp(made->home)) {
        *made->home = '\0';
        return fail_on_disk(cause ? cause : errno, "cannot make its folder", error);
    }
    program->home = made->home;
    MOTLEY_TRY(talk->table->open(pool->kind.sandbox, talk->job, program, &made->confined, error));
    talk->confined = made->confined;
    MOTLEY_TRY(receive_answer(talk, "ready", NULL, error));
    return talk->table->resume(made->confined)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "it did not wait for a call");
}

static motley_status call_instance(function_pool *pool, motley_job *job, kind_request *asked,
                                   const void *argument, uint64_t size, motley_error *error) {
    int is_bytes;
    MOTLEY_TRY(read_format(asked->parameters, &is_bytes, error));
    /* One that has a GPU holds it only for as long as its job does. */
    char *key = key_of(job, asked->parameters);
    function_instance *used = key && !job->gpu_count ? pool_take(pool, key) : NULL;
    exchange talk = {pool->kind.table, used ? used->confined : NULL, .job = job};
    motley_status status = MOTLEY_OK;
    if (used || !key || !(used = calloc(1, sizeof *used))) {
        status = used ? MOTLEY_OK : OUT_OF_MEMORY(error);
        free(key);
    } else {
        used->key = key;
        status = start_instance(pool, &talk, &asked->program, used, error);
    }
    if (status == MOTLEY_OK)
        status = call(&talk, argument, size, is_bytes ? "result" : "result.json", error);
    if (talk.is_in_step && !job->gpu_count)
        pool_give_back(pool, used);
    else
        pool_discard(pool, used);
    return status;
}

static int64_t find_argument(const motley_job_request *request) {
    int64_t index = request->input_count;
    while (index-- > 0 && strcmp(request->input_names[index], "argument") != 0) {
    }
    return index;
}

static motley_status read_call(function_pool *pool, const motley_job_request *request,
                               kind_request *out_request, motley_error *error) {
    MOTLEY_TRY(kind_read(&pool->kind, request, read_program, OWN, out_request, error));
    return find_argument(request) >= 0 && json_object_get(out_request->parameters, "argument")
               ? MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "its \"argument\" is the parameter or the input, not both")
               : MOTLEY_OK;
}

static motley_status check(void *instance, const motley_job_request *request, motley_error *error) {
    kind_request asked;
    const motley_status status = read_call(instance, request, &asked, error);
    kind_release(&asked);
    return status;
}

static motley_status run(void *instance, motley_job *job, motley_error *error) {
    kind_request asked;
    motley_status status = read_call(instance, job->request, &asked, error);
    json_t *given = json_incref(json_object_get(asked.parameters, "argument"));
    char *text = given ? json_dumps(given, JSON_ENCODE_ANY | JSON_COMPACT) : strdup("");
    int is_bytes = 0;
    (void)read_format(asked.parameters, &is_bytes, NULL); /* read_call has checked it */
    const bool is_raw = is_bytes && json_is_string(given);
    const void *argument = is_raw ? json_string_value(given) : text;
    uint64_t size = is_raw ? json_string_length(given) : text ? strlen(text) : 0;
    (void)json_object_del(asked.parameters, "argument");
    if (status == MOTLEY_OK && find_argument(job->request) >= 0)
        status =
            job->input_bytes(job, (uint32_t)find_argument(job->request), &argument, &size, error);
    if (status == MOTLEY_OK)
        status = text ? call_instance(instance, job, &asked, argument, size, error)
                      : OUT_OF_MEMORY(error);
    free(text);
    json_decref(given);
    kind_release(&asked);
    return status;
}

/* The folders that are there are those of instances that ended with the daemon. */
static motley_status start(void *instance, const char *folder, motley_error *error) {
    function_pool *pool = instance;
    MOTLEY_TRY(kind_start(&pool->kind, folder, 0, error));
    int cause = path_print(pool->folder, "%s/instances", folder);
    cause = cause ? cause : remove_tree(pool->folder);
    return cause ? fail_on_disk(cause, pool->folder, error) : MOTLEY_OK;
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    function_pool *pool = *out_instance = malloc(sizeof *pool);
    if (!pool)
        return OUT_OF_MEMORY(error);
    *pool = (function_pool){.kind.host = host,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_changed = PTHREAD_COND_INITIALIZER};
    return MOTLEY_OK;
}

static void destroy(void *instance) {
    pool_close(instance);
    free(instance);
}

static const motley_setting settings[] = {
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_DURATION, .name = "keep_warm",
                .default_value = "5min", .help = "How long an instance waits for its next call"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_INT, .name = "max_idle",
                .default_value = "16",
                .help = "The most instances that wait, of all functions together")};

KIND_PLUGIN("function", "The kind of job that calls a handler in a warm instance", .create = create,
            .destroy = destroy, .setting_count = sizeof settings / sizeof *settings,
            .settings = settings)
