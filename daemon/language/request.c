/* The fields of a request for a completion, and its prompts as tokens. */
#include "internal.h"
#include "lib/text/buffer.h"

#include <sodium.h>

#define COMMON_FIELDS                                                                              \
    "model max_tokens temperature top_p top_k seed stop stream stream_options n presence_penalty " \
    "frequency_penalty ignore_eos user prompt_cache_key logit_bias logprobs "
#define CHAT_FIELDS                                                                                \
    "messages max_completion_tokens metadata store service_tier safety_identifier top_logprobs "   \
    "tools tool_choice parallel_tool_calls response_format modalities prediction "                 \
    "prompt_cache_options prompt_cache_retention"

static bool asks_nothing(const char *key, const json_t *value) {
    const char *text =
        json_string_value(json_is_object(value) ? json_object_get(value, "type") : value);
    if (strcmp(key, "modalities") == 0 && json_array_size(value) == 1)
        return asks_nothing("", json_array_get(value, 0));
    if (text)
        return !*text || strcmp(text, "none") == 0 || strcmp(text, "text") == 0 ||
               strcmp(text, "auto") == 0;
    if (json_is_number(value))
        return json_number_value(value) == (strcmp(key, "best_of") == 0) &&
               strcmp(key, "logprobs") != 0;
    return !json_is_true(value) && !json_array_size(value) && !json_object_size(value);
}

/* Clients send these with their defaults; anything else would change the answer. */
static motley_status refuse_features(const json_t *body, motley_error *error) {
    static const char *const keys[] = {
        "best_of",         "echo",   "logit_bias", "logprobs",    "modalities",
        "response_format", "suffix", "tools",      "tool_choice", "top_logprobs"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!asks_nothing(keys[i], json_object_get(body, keys[i])) ||
            (strcmp(keys[i], "suffix") == 0 && json_string_length(json_object_get(body, keys[i]))))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" is not supported", keys[i]);
    return MOTLEY_OK;
}

static motley_status read_stops(completion *asked, motley_error *error) {
    const json_t *stop = json_object_get(asked->body, "stop");
    const size_t count = json_is_array(stop) ? json_array_size(stop) : stop != NULL;
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_is_array(stop) ? json_array_get(stop, i) : stop;
        if (i == MAX_STOPS || !json_is_string(each) || json_string_length(each) > 1024 ||
            json_string_length(each) != strlen(json_string_value(each)))
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "\"stop\" takes a text of up to 1,024 bytes, or a list of up to %d",
                               MAX_STOPS);
        asked->stops[i] = json_string_value(each);
    }
    asked->request.stops = asked->stops;
    asked->request.stop_count = count;
    return MOTLEY_OK;
}

static motley_status read_sampling(const json_t *body, sampling *how, motley_error *error) {
    int64_t top_k = 0, seed;
    randombytes_buf(&seed, sizeof seed);
    *how = (sampling){.temperature = 1, .top_p = 1};
    MOTLEY_TRY(field_real(body, "temperature", 0, 2, &how->temperature, error));
    MOTLEY_TRY(field_real(body, "top_p", 0, 1, &how->top_p, error));
    MOTLEY_TRY(field_real(body, "presence_penalty", -2, 2, &how->presence_penalty, error));
    MOTLEY_TRY(field_real(body, "frequency_penalty", -2, 2, &how->frequency_penalty, error));
    MOTLEY_TRY(field_int(body, "top_k", 0, INT32_MAX, &top_k, error));
    MOTLEY_TRY(field_int(body, "seed", INT64_MIN, INT64_MAX, &seed, error));
    how->top_k = how->top_p == 0 ? 1 : (uint32_t)top_k;
    how->seed = (uint64_t)seed;
    return MOTLEY_OK;
}

/* A list of numbers is one prompt. */
static const json_t *prompt_list(const completion *asked) {
    const json_t *prompt = json_object_get(asked->body, "prompt");
    return json_array_size(prompt) && !json_is_number(json_array_get(prompt, 0)) ? prompt : NULL;
}

/* Clients send null for what is not set, of features that are not here too. */
static json_t *without_nulls(json_t *body) {
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(body, next, key, value) {
        if (json_is_null(value))
            (void)json_object_del(body, key);
    }
    return body;
}

motley_status completion_read(completion *asked, motley_error *error) {
    const json_t *body = without_nulls(asked->body);
    int64_t most = asked->is_chat ? 0 : COMPLETION_TOKENS, copies = 1;
    const char *key = "";
    MOTLEY_TRY(fields_check(body,
                            asked->is_chat ? COMMON_FIELDS CHAT_FIELDS
                                           : COMMON_FIELDS "prompt best_of echo suffix",
                            error));
    MOTLEY_TRY(refuse_features(body, error));
    MOTLEY_TRY(field_int(body, "max_tokens", 1, INT32_MAX, &most, error));
    MOTLEY_TRY(field_int(body, "max_completion_tokens", 1, INT32_MAX, &most, error));
    MOTLEY_TRY(field_int(body, "n", 1, MAX_CHOICES, &copies, error));
    MOTLEY_TRY(field_text(body, "user", MAX_CACHE_KEY, &key, error));
    MOTLEY_TRY(field_text(body, "prompt_cache_key", MAX_CACHE_KEY, &key, error));
    (void)snprintf(asked->cache_key, sizeof asked->cache_key, "%lld/%s", (long long)asked->owner,
                   key);
    asked->request = (generation_request){
        .max_tokens = (size_t)most, .is_reply = asked->is_chat, .cache_key = asked->cache_key};
    MOTLEY_TRY(field_bool(body, "ignore_eos", &asked->request.ignores_end, error));
    MOTLEY_TRY(read_sampling(body, &asked->request.sampling, error));
    MOTLEY_TRY(read_stops(asked, error));
    asked->copies = (size_t)copies;
    const size_t count =
        asked->copies * (prompt_list(asked) ? json_array_size(prompt_list(asked)) : 1);
    if (count > MAX_CHOICES)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it asks for %zu texts, and the most is %d",
                           count, MAX_CHOICES);
    if (!(asked->choices = calloc(count, sizeof *asked->choices)))
        return OUT_OF_MEMORY(error);
    asked->choice_count = count;
    return MOTLEY_OK;
}

/* Prompts */

static motley_status join_parts(const json_t *content, text_buffer *text, motley_error *error) {
    text_add(text, json_is_string(content) ? json_string_value(content) : "",
             json_string_length(content));
    if (!json_is_string(content) && !json_is_array(content))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"content\" takes a text, or a list of parts");
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *part = json_object_get(json_array_get(content, i), "text");
        if (!json_is_string(part))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "only parts of text are supported");
        text_add(text, "\n", i > 0);
        text_add(text, json_string_value(part), json_string_length(part));
    }
    return text->failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

static motley_status add_message(json_t *plain, const json_t *message, motley_error *error) {
    static const char *const roles[] = {"system", "user", "assistant", "developer", NULL};
    enum { DEVELOPER = 3 };
    text_buffer text = {0};
    int found = -1;
    MOTLEY_TRY(field_choice(message, "role", roles, &found, error));
    if (found < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it needs a \"role\"");
    if (json_array_size(json_object_get(message, "tool_calls")))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"tool_calls\" is not supported");
    motley_status status = join_parts(json_object_get(message, "content"), &text, error);
    if (status == MOTLEY_OK &&
        json_array_append_new(plain,
                              json_pack("{s:s,s:s%}", "role", roles[found == DEVELOPER ? 0 : found],
                                        "content", text.data, text.size)) != 0)
        status = OUT_OF_MEMORY(error);
    free(text.data);
    return status;
}

static motley_status encode_chat(const json_t *messages, const tokenizer *reader,
                                 token_list *tokens, motley_error *error) {
    json_t *plain = json_array();
    char *text = NULL;
    motley_status status =
        json_array_size(messages)
            ? MOTLEY_OK
            : MOTLEY_FAIL(error, MOTLEY_INVALID, "\"messages\" takes a list that is not empty");
    for (size_t i = 0; status == MOTLEY_OK && i < json_array_size(messages); i++)
        if ((status = add_message(plain, json_array_get(messages, i), error)) != MOTLEY_OK)
            motley_error_set(error, status, "message %zu: %s", i, error->message);
    if (status == MOTLEY_OK)
        status = tokenizer_chat(reader, plain, &text, error);
    if (status == MOTLEY_OK)
        status = tokenizer_encode(reader, text, strlen(text), false, tokens, error);
    free(text);
    json_decref(plain);
    return status;
}

static motley_status encode_prompt(const json_t *prompt, const tokenizer *reader,
                                   token_list *tokens, motley_error *error) {
    if (json_is_string(prompt))
        return tokenizer_encode(reader, json_string_value(prompt), json_string_length(prompt), true,
                                tokens, error);
    size_t count = 0;
    for (const json_t *id; json_is_integer(id = json_array_get(prompt, count)) &&
                           json_integer_value(id) == (int32_t)json_integer_value(id);
         count++)
        MOTLEY_TRY(token_list_add(tokens, (int32_t)json_integer_value(id), error));
    return json_is_array(prompt) && count == json_array_size(prompt)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "\"prompt\" takes a text, a list of tokens, or a list of either");
}

/* The copies of a prompt share the tokens of the first, and each draws from a series of its own. */
generation_request completion_request(const completion *asked, size_t index) {
    const token_list *prompt = &asked->choices[index - index % asked->copies].prompt;
    generation_request request = asked->request;
    request.prompt = prompt->ids;
    request.prompt_count = prompt->count;
    request.sampling.seed += index % asked->copies * UINT64_C(0xd1342543de82ef95);
    return request;
}

motley_status completion_encode(completion *asked, const generator *model, motley_error *error) {
    const tokenizer *reader = generator_tokenizer(model);
    for (size_t i = 0; i < asked->choice_count; i += asked->copies) {
        const json_t *prompt =
            prompt_list(asked)
                ? json_array_get(prompt_list(asked), i / asked->copies)
                : json_object_get(asked->body, asked->is_chat ? "messages" : "prompt");
        MOTLEY_TRY((asked->is_chat ? encode_chat : encode_prompt)(
            prompt, reader, &asked->choices[i].prompt, error));
        const generation_request request = completion_request(asked, i);
        const motley_status status = generator_check(model, &request, error);
        asked->error_code = status == MOTLEY_LIMIT ? "context_length_exceeded" : NULL;
        MOTLEY_TRY(status);
        asked->prompt_tokens += (int64_t)request.prompt_count;
    }
    return MOTLEY_OK;
}
