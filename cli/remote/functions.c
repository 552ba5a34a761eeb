/* motley function. */
#include "cli/fields.h"
#include "commands.h"
#include "inputs.h"
#include "lib/text/buffer.h"
#include "table.h"

#include <errno.h>

static motley_status deploy(invocation *call, motley_error *error) {
    if (json_object_set_new(call->fields, "kind", json_string("function")) != 0)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(inputs_send(call, own_flag_text(call->options, "model"), &(upload_tally){0}, error));
    (void)json_object_del(call->fields, "kind");
    MOTLEY_TRY(remote_call(call->server, "PUT", call->fields, &call->report, error,
                           "/v1/functions/%s", name_in(call)));
    if (!call->options->json)
        say("%s is deployed", name_in(call));
    return MOTLEY_OK;
}

typedef struct conversation {
    text_buffer argument, result;
    size_t sent;
} conversation;

static motley_status start_over(void *context, motley_error *error) {
    (void)error;
    ((conversation *)context)->sent = 0;
    return MOTLEY_OK;
}

static motley_status give_argument(void *context, void *bytes, size_t size, motley_error *error) {
    conversation *talk = context;
    (void)error;
    memcpy(bytes, talk->argument.data + talk->sent, size);
    talk->sent += size;
    return MOTLEY_OK;
}

static motley_status take_result(void *context, const void *bytes, size_t size,
                                 motley_error *error) {
    text_buffer *result = &((conversation *)context)->result;
    text_add(result, bytes, size);
    return result->failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

static motley_status converse(invocation *call, conversation *talk, motley_error *error) {
    const text_list *operands = &call->options->operands;
    const char *given = operands->count > 1 ? operands->items[1] : "";
    char piece[BUFSIZ], path[256];
    text_add_string(&talk->argument, strcmp(given, "-") == 0 ? "" : given);
    for (size_t size; strcmp(given, "-") == 0 && (size = fread(piece, 1, sizeof piece, stdin));)
        text_add(&talk->argument, piece, size);
    if (talk->argument.failed || ferror(stdin))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "cannot read the argument: %s", strerror(errno));
    /* Once the daemon knows the name, it is one that needs no escaping. */
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/functions/%s",
                           name_in(call)));
    const bool is_json =
        strcmp(text_field(json_object_get(call->report, "parameters"), "format"), "bytes") != 0;
    json_decref(call->report);
    call->report = NULL;
    if (call->options->json && !is_json)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "its result is bytes, so it takes no --json");
    (void)snprintf(path, sizeof path, "/v1/functions/%s/call", name_in(call));
    const remote_stream stream = {start_over, give_argument,       take_result,
                                  talk,       talk->argument.size, "the argument"};
    MOTLEY_TRY(remote_transfer(call->server, path, &stream, NULL, error));
    json_error_t problem;
    json_t *result = call->options->json ? json_loadb(talk->result.data, talk->result.size,
                                                      JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem)
                                         : json_null();
    if (!result)
        return MOTLEY_FAIL(error, MOTLEY_FAILED,
                           "its result cannot go into a report: %s; leave out --json",
                           problem.text);
    call->report = json_pack("{s:o}", "result", result);
    if (!call->options->json && talk->result.size)
        (void)fwrite(talk->result.data, 1, talk->result.size, stdout);
    if (!call->options->json && is_json)
        (void)putchar('\n');
    return MOTLEY_OK;
}

static motley_status call_function(invocation *call, motley_error *error) {
    conversation talk = {0};
    const motley_status status = converse(call, &talk, error);
    free(talk.argument.data);
    free(talk.result.data);
    return status;
}

static motley_status list(invocation *call, motley_error *error) {
    static const column columns[] = {{"name", "name", AS_IT_IS},
                                     {"runtime", "parameters.runtime", AS_IT_IS},
                                     {"handler", "parameters.handler", AS_IT_IS},
                                     {"deployed", "deployed_at", AS_TIME},
                                     {"calls", "calls", AS_IT_IS},
                                     {"failures", "failures", AS_IT_IS},
                                     {0}};
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/functions"));
    print_table(call, "functions", columns);
    return MOTLEY_OK;
}

static motley_status show_log(invocation *call, motley_error *error) {
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/functions/%s/logs",
                           name_in(call)));
    const json_t *lines = json_object_get(call->report, "lines");
    for (size_t i = 0; !call->options->json && i < json_array_size(lines); i++)
        say("%s %s", text_field(json_array_get(lines, i), "time"),
            text_field(json_array_get(lines, i), "text"));
    return MOTLEY_OK;
}

static motley_status remove_function(invocation *call, motley_error *error) {
    MOTLEY_TRY(remote_call(call->server, "DELETE", NULL, &call->report, error, "/v1/functions/%s",
                           name_in(call)));
    if (!call->options->json)
        say("%s is removed", name_in(call));
    return MOTLEY_OK;
}

static const own_flag deploy_flags[] = {
    {.name = "input", "[NAME=]FILE", "its code, as files or folders; or image=ARCHIVE"},
    {"runtime", "python|node|rust|go|custom", "what runs it", "parameters.runtime", FIELD_CHOICE},
    {"handler", "NAME", "FILE.FUNCTION; or the input that is its program", "parameters.handler",
     FIELD_TEXT},
    {"format", "json|bytes", "of its argument and its result (default json)", "parameters.format",
     FIELD_CHOICE},
    {"timeout", "DURATION", "of a call (default 60s)", "parameters.timeout", FIELD_DURATION},
    {"parameter", "KEY=VALUE", "another, as JSON or text; may repeat", "parameters", FIELD_PAIR},
    {.name = "model", "FILE", "a model for it to read"},
    {"cores", "N", "the most that an instance uses", "requirements.cores", FIELD_COUNT},
    {"memory", "SIZE", "and its memory", "requirements.memory", FIELD_SIZE},
    {0}};

#define COMMAND(verb, operands, function, words, ...)                                              \
    const cli_command function_##verb##_command = {                                                \
        .name = "function " #verb,                                                                 \
        .summary = (words),                                                                        \
        .details = "",                                                                             \
        .syntax = {operands, .takes = TAKES_SERVER, __VA_ARGS__},                                  \
        .run = (function)}

COMMAND(deploy, "NAME", deploy, "Sends a function's code, and gives it a name",
        .own_flags = deploy_flags);
COMMAND(call, "NAME [ARGUMENT]", call_function,
        "Calls a function and prints its result; - reads standard input", );
COMMAND(list, NULL, list, "Lists your functions", );
COMMAND(logs, "NAME", show_log, "Shows what its latest calls have printed", );
COMMAND(remove, "NAME", remove_function, "Removes a function", );
