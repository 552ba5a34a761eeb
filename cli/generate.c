/* motley generate */
#include "lib/generate/generate.h"
#include "command.h"
#include "lib/generate/chorus.h"
#include "lib/text/file.h"
#include "trace.h"

#include <math.h>
#include <unistd.h>

enum { DEFAULT_MAX_TOKENS = 256, MAX_STOPS = 64 };

static const own_flag flags[] = {
    {.name = "prompt", "TEXT", "what to continue, or with --chat to answer"},
    {.name = "prompt-file", "FILE", "the same from a file; - is standard input"},
    {.name = "chat", NULL, "lay the prompt out by the model's chat template"},
    {.name = "system", "TEXT", "a system message before it; implies --chat"},
    {.name = "max-tokens", "N", "the most new tokens (default 256)"},
    {.name = "temperature", "T", "0 takes the likeliest token (default 0; 1 with the next three)"},
    {.name = "top-k", "N", "draw among only so many of the likeliest"},
    {.name = "top-p", "P", "and of those, the fewest whose chances add up to this"},
    {.name = "seed", "N", "for the draws; by default a new one each time"},
    {.name = "stop", "TEXT", "end before this; may repeat"},
    {.name = "ignore-end", NULL, "go on past the model's end token"},
    {.name = "model", "FILE", "the ONNX file in DIR, if that has several"},
    {.name = "context", "N", "the most tokens in all, if fewer than the model's limit"},
    {.name = "copy-cache", NULL, "run the graph as it was exported, which is slower"},
    {0}};

typedef struct writer {
    const cli_options *options;
    chorus group;
    generator *model;
    generation *text;
    generation_request request;
    const char *stops[MAX_STOPS];
    token_list prompt;
    double load_ms, prompt_ms, rest_ms;
} writer;

static motley_status flag_real(const cli_options *options, const char *name, double most,
                               double *out, motley_error *error) {
    const char *text = own_flag_text(options, name);
    char *end = NULL;
    *out = text ? strtod(text, &end) : *out;
    if (text && (end == text || *end || !(*out >= 0 && *out <= most)))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--%s takes a number from 0 to %g, not \"%s\"",
                           name, most, text);
    return MOTLEY_OK;
}

static motley_status read_request(writer *self, generator_options *opening, motley_error *error) {
    const cli_options *options = self->options;
    generation_request *request = &self->request;
    int64_t most = DEFAULT_MAX_TOKENS, top_k = 0, context = 0,
            seed = (int64_t)(steady_ns() % INT32_MAX);
    MOTLEY_TRY(own_flag_count(options, "max-tokens", 1, INT32_MAX, &most, error));
    MOTLEY_TRY(own_flag_count(options, "top-k", 0, INT32_MAX, &top_k, error));
    MOTLEY_TRY(own_flag_count(options, "seed", 0, INT64_MAX, &seed, error));
    MOTLEY_TRY(own_flag_count(options, "context", 2, INT32_MAX, &context, error));
    *request = (generation_request){
        .max_tokens = (size_t)most,
        .sampling = {.top_k = (uint32_t)top_k, .top_p = 1, .seed = (uint64_t)seed},
        .stops = self->stops,
        .ignores_end = own_flag_text(options, "ignore-end"),
        .is_reply = own_flag_text(options, "chat") || own_flag_text(options, "system")};
    request->sampling.temperature = own_flag_text(options, "top-k") ||
                                    own_flag_text(options, "top-p") ||
                                    own_flag_text(options, "seed");
    MOTLEY_TRY(flag_real(options, "temperature", 100, &request->sampling.temperature, error));
    MOTLEY_TRY(flag_real(options, "top-p", 1, &request->sampling.top_p, error));
    if (request->sampling.top_p == 0)
        request->sampling.top_k = 1;
    uint32_t position = 0;
    for (const char *stop; (stop = own_flag_next(options, "stop", &position));
         request->stop_count++) {
        if (request->stop_count == MAX_STOPS)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "--stop may come at most %d times", MAX_STOPS);
        self->stops[request->stop_count] = stop;
    }
    *opening = (generator_options){.model = own_flag_text(options, "model"),
                                   .context = (uint32_t)context,
                                   .copies_cache = own_flag_text(options, "copy-cache")};
    return MOTLEY_OK;
}

static motley_status read_prompt(const cli_options *options, text_buffer *text,
                                 motley_error *error) {
    const char *given = own_flag_text(options, "prompt"),
               *path = own_flag_text(options, "prompt-file");
    if (!given == !path)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "give either --prompt or --prompt-file");
    if (path)
        return text_read_file(strcmp(path, "-") == 0 ? "/dev/stdin" : path, text, error);
    text_add_string(text, given);
    return text->failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

static motley_status encode_prompt(writer *self, const text_buffer *text, motley_error *error) {
    const tokenizer *reader = generator_tokenizer(self->model);
    if (!self->request.is_reply)
        return tokenizer_encode(reader, text->data, text->size, true, &self->prompt, error);
    const char *system = own_flag_text(self->options, "system");
    json_t *messages =
        system ? json_pack("[{s:s,s:s}]", "role", "system", "content", system) : json_array();
    char *laid_out = NULL;
    motley_status status =
        json_array_append_new(messages, json_pack("{s:s,s:s%}", "role", "user", "content",
                                                  text->data, text->size)) == 0
            ? tokenizer_chat(reader, messages, &laid_out, error)
            : MOTLEY_FAIL(error, MOTLEY_INVALID, "the text is not UTF-8");
    if (status == MOTLEY_OK)
        status = tokenizer_encode(reader, laid_out, strlen(laid_out), false, &self->prompt, error);
    free(laid_out);
    json_decref(messages);
    return status;
}

/* A model's text must not steer a terminal. */
static motley_status print_piece(const char *text, size_t size, motley_error *error) {
    const bool is_terminal = isatty(STDOUT_FILENO);
    for (size_t i = 0; i < size; i++) {
        const unsigned char byte = (unsigned char)text[i];
        const bool is_c1 = byte == 0xc2 && (unsigned char)text[i + 1] < 0xa0;
        if (is_terminal && (is_c1 || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t')))
            (void)printf("\\x%02x", (unsigned char)text[i += is_c1]);
        else
            (void)putchar(byte);
    }
    return fflush(stdout) == 0 ? MOTLEY_OK
                               : MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot write the text");
}

static motley_status write_text(writer *self, motley_error *error) {
    self->request.prompt = self->prompt.ids;
    self->request.prompt_count = self->prompt.count;
    MOTLEY_TRY(generator_start(self->model, &self->request, &self->text, error));
    const generation_progress *progress = generation_look(self->text);
    for (size_t printed = 0; progress->state == GENERATION_RUNNING; printed = progress->text_size) {
        double *ms = progress->token_count ? &self->rest_ms : &self->prompt_ms;
        const uint64_t start_ns = steady_ns();
        MOTLEY_TRY(generator_step(self->model, error));
        *ms += ms_since(start_ns);
        if (!self->options->json)
            MOTLEY_TRY(print_piece(progress->text + printed, progress->text_size - printed, error));
    }
    return progress->failure
               ? MOTLEY_FAIL(error, progress->failure->status, "%s", progress->failure->message)
               : MOTLEY_OK;
}

static json_t *ids_json(const int32_t *ids, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = report_append(list, json_integer(ids[i]));
    return list;
}

/* The first token comes with the reading of the prompt, so the rate is that of the others. */
static json_t *report_on(const writer *self) {
    static const char *const endings[] = {
        [GENERATION_ENDED] = "end", [GENERATION_STOPPED] = "stop", [GENERATION_FULL] = "length"};
    const generation_progress *done = generation_look(self->text);
    const double reading = 1e3 * (double)done->prompt_count / self->prompt_ms;
    const double rate = done->token_count > 1
                            ? 1e3 * (double)(done->token_count - 1) / self->rest_ms
                            : 1e3 / self->prompt_ms;
    if (!self->options->json) {
        say("%s", "");
        tell("%zu token%s at %.1f a second, after a prompt of %zu at %.0f a second%s",
             done->token_count, plural(done->token_count), rate, done->prompt_count, reading,
             done->state != GENERATION_FULL                  ? ""
             : done->token_count == self->request.max_tokens ? "; --max-tokens ended it"
                                                             : "; the context is full");
    }
    return json_pack("{s:s%,s:o,s:o,s:o,s:o,s:s,s:I,s:b,s:o}", "text", done->text, done->text_size,
                     "tokens", ids_json(done->tokens, done->token_count), "tokens_per_second",
                     report_number(rate), "prompt_tokens",
                     ids_json(self->prompt.ids, self->prompt.count), "prompt_tokens_per_second",
                     report_number(reading), "ending", endings[done->state], "seed",
                     (json_int_t)self->request.sampling.seed, "copies_cache",
                     generator_describe(self->model)->why_copies != NULL, "load_ms",
                     report_number(self->load_ms));
}

static motley_status generate_with(invocation *call, writer *self, text_buffer *prompt,
                                   motley_error *error) {
    generator_options opening;
    MOTLEY_TRY(read_request(self, &opening, error));
    MOTLEY_TRY(read_prompt(self->options, prompt, error));
    opening.chorus = call->mesh ? &self->group : NULL;
    if (call->mesh && call->mesh->sizes[MESH_DATA] > 1)
        tell("note: one text keeps only one replica busy; a pipeline or tensor mesh shares it out");
    const uint64_t start_ns = steady_ns();
    MOTLEY_TRY(generator_open(call->runtime, self->options->operands.items[0], &opening,
                              &self->model, error));
    self->load_ms = ms_since(start_ns);
    const char *why_copies = generator_describe(self->model)->why_copies;
    if (why_copies && !opening.copies_cache)
        tell("note: the model runs as it was exported, which is slower, since %s", why_copies);
    MOTLEY_TRY(encode_prompt(self, prompt, error));
    MOTLEY_TRY(write_text(self, error));
    call->report = report_on(self);
    return MOTLEY_OK;
}

static motley_status generate(invocation *call, motley_error *error) {
    if (call->mesh && call->mesh->rank)
        return chorus_follow(call->mesh, call->options->operands.items[0], false, error);
    writer self = {call->options, .group = CHORUS_INIT(call->mesh)};
    text_buffer prompt = {0};
    const motley_status status = generate_with(call, &self, &prompt, error);
    generator_close(self.model);
    free(self.prompt.ids);
    free(prompt.data);
    return status == MOTLEY_OK && call->mesh ? chorus_end(&self.group, error) : status;
}

const cli_command generate_command = {
    .name = "generate",
    .summary = "Streams text from a language model",
    .details = "DIR has an ONNX decoder and its tokenizer.json, as Optimum or onnxruntime-genai\n"
               "exports them.\n",
    .syntax = {.operand = "DIR", .takes = TAKES_MESH, .own_flags = flags},
    .run = generate};
