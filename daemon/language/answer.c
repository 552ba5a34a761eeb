/* The answer to a completion: whole, or as a stream of server-sent events. */
#include "internal.h"

#include <sodium.h>

void completion_free(completion *asked) {
    for (size_t i = 0; i < asked->choice_count; i++)
        free(asked->choices[i].prompt.ids);
    asked->part->requests--;
    free(asked->choices);
    json_decref(asked->body);
    json_decref(asked->head);
    json_decref(asked->results);
    free(asked);
}

static void charge_bytes(const completion *asked, size_t size) {
    billing_charge(asked->part->daemon, asked->owner, &(served){.sent_bytes = (int64_t)size});
}

void completion_send_event(completion *asked, json_t *event) {
    char *text = event ? json_dumps(event, JSON_COMPACT) : NULL, *line = NULL;
    const int size = event && !text ? -1 : asprintf(&line, "data: %s\n\n", text ? text : "[DONE]");
    http_stream(asked->http, EVENT_STREAM, size < 0 ? NULL : line, size < 0 ? 0 : (size_t)size);
    asked->has_begun = true;
    if (size >= 0) {
        charge_bytes(asked, (size_t)size);
        free(line);
    }
    free(text);
    json_decref(event);
}

static json_t *make_head(const completion *asked) {
    uint8_t bytes[12];
    char hex[2 * sizeof bytes + 1];
    randombytes_buf(bytes, sizeof bytes);
    return json_pack("{s:s++,s:s,s:I,s:s}", "id", asked->is_chat ? "chatcmpl" : "cmpl", "-",
                     sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes), "object",
                     !asked->is_chat  ? "text_completion"
                     : asked->streams ? "chat.completion.chunk"
                                      : "chat.completion",
                     "created", (json_int_t)(wall_us() / 1000000), "model", asked->name);
}

/* Takes `rest`. Without the memory it gives an error in its place. */
static json_t *with_head(completion *asked, json_t *rest) {
    asked->head = asked->head ? asked->head : make_head(asked);
    json_t *whole = json_copy(asked->head);
    if (json_object_update_new(whole, rest) == 0)
        return whole;
    json_decref(whole);
    return http_nested_error(503, NULL, "out of memory");
}

static json_t *describe_choice(const completion *asked, size_t index,
                               const generation_progress *progress) {
    const size_t from = asked->choices[index].sent_size;
    const char *reason = progress->state == GENERATION_RUNNING ? NULL
                         : progress->state == GENERATION_FULL  ? "length"
                                                               : "stop";
    json_t *text = json_stringn(progress->text + from, progress->text_size - from);
    if (asked->is_chat)
        text = json_pack("{s:s*,s:o,s:o*}", "role", from ? NULL : "assistant", "content", text,
                         "refusal", from ? NULL : json_null());
    return json_pack("{s:I,s:o,s:n,s:s?}", "index", (json_int_t)index,
                     !asked->is_chat  ? "text"
                     : asked->streams ? "delta"
                                      : "message",
                     text, "logprobs", "finish_reason", reason);
}

void completion_update(completion *asked, size_t index, const generation_progress *progress) {
    choice *own = &asked->choices[index];
    const bool has_ended = progress->state != GENERATION_RUNNING;
    const bool is_due = progress->text_size > own->sent_size && !http_stream_is_behind(asked->http);
    if (asked->streams && (has_ended || is_due)) {
        completion_send_event(
            asked, with_head(asked, json_pack("{s:[o],s:o*}", "choices",
                                              describe_choice(asked, index, progress), "usage",
                                              asked->tells_usage ? json_null() : NULL)));
        own->sent_size = progress->text_size;
    } else if (has_ended) {
        asked->results = asked->results ? asked->results : json_array();
        size_t place = 0;
        for (size_t i = 0; i < index; i++)
            place += asked->choices[i].has_ended;
        (void)json_array_insert_new(asked->results, place, describe_choice(asked, index, progress));
    }
}

static json_t *describe_usage(const completion *asked) {
    return json_pack("{s:I,s:I,s:I,s:{s:I}}", "prompt_tokens", (json_int_t)asked->prompt_tokens,
                     "completion_tokens", (json_int_t)asked->new_tokens, "total_tokens",
                     (json_int_t)asked->prompt_tokens + asked->new_tokens, "prompt_tokens_details",
                     "cached_tokens", (json_int_t)asked->reused_tokens);
}

void completion_finish(completion *asked) {
    if (asked->streams) {
        if (asked->tells_usage)
            completion_send_event(asked,
                                  with_head(asked, json_pack("{s:[],s:o}", "choices", "usage",
                                                             describe_usage(asked))));
        completion_send_event(asked, NULL);
        http_stream_end(asked->http);
    } else {
        json_t *answer = json_array_size(asked->results) == asked->choice_count
                             ? with_head(asked, json_pack("{s:O,s:o}", "choices", asked->results,
                                                          "usage", describe_usage(asked)))
                             : NULL;
        charge_bytes(asked, json_dumpb(answer, NULL, 0, JSON_COMPACT));
        http_reply_json(asked->http, json_object_get(answer, "error") ? 503 : 200, answer);
    }
    completion_free(asked);
}

void completion_fail(completion *asked, int status, const char *message) {
    json_t *error = http_nested_error(status, asked->error_code, message);
    if (asked->has_begun) {
        if (error)
            completion_send_event(asked, error);
        else /* NULL would say that all went well */
            http_stream(asked->http, EVENT_STREAM, NULL, 0);
        http_stream_end(asked->http);
    } else {
        if (status == 429)
            http_set_header(asked->http, "Retry-After", "1");
        http_reply_json(asked->http, status, error);
    }
    completion_free(asked);
}
