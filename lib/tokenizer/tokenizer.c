/* Opens a folder's tokenizer. */
#include "internal.h"
#include "lib/jinja/jinja.h"
#include "lib/text/file.h"

#include <limits.h>
#include <unistd.h>

/* Folders write 1e30 for no limit. */
#define MOST_LENGTH 1e9

static bool folder_has(const char *folder, const char *name, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(path, F_OK) == 0;
}

static motley_status read_model(tokenizer *self, const json_t *file, motley_error *error) {
    const json_t *part = json_object_get(file, "model");
    const bool is_untyped = !*part_type(part); /* as in the oldest files */
    const bool is_bpe = part_is(part, "BPE") || (is_untyped && json_object_get(part, "merges"));
    if (!json_is_object(part))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "there is no \"model\" in it");
    if (!is_bpe && !part_is(part, "WordPiece") &&
        !(is_untyped && json_object_get(part, "max_input_chars_per_word")))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "the model \"%s\" is not supported; BPE and WordPiece are",
                           !is_untyped                                     ? part_type(part)
                           : json_is_array(json_object_get(part, "vocab")) ? "Unigram"
                                                                           : "WordLevel");
    MOTLEY_TRY(vocabulary_read(&self->words, json_object_get(part, "vocab"),
                               json_object_get(file, "added_tokens"), error));
    const span unknown = part_text(part, "unk_token");
    self->model.unknown = unknown.size ? vocabulary_find(&self->words, unknown) : -1;
    if (unknown.size && self->model.unknown < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the vocabulary lacks the unk_token \"%s\"",
                           unknown.data);
    return is_bpe ? bpe_read(self, part, error) : wordpiece_read(self, part, error);
}

/* Takes each field such as "eos_token", which is a text or has a "content". */
static motley_status add_roles(tokenizer *self, json_t *fields, motley_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (fields, key, value) {
        const char *ending = strrchr(key, '_');
        json_t *token = json_is_object(value) ? json_object_get(value, "content") : value;
        if (ending && strcmp(ending, "_token") == 0 && json_is_string(token) &&
            json_object_set(self->roles, key, token) != 0)
            return NO_MEMORY(error);
    }
    return MOTLEY_OK;
}

static motley_status read_stages(tokenizer *self, json_t *file, motley_error *error) {
    const char *version = part_text(file, "version").data;
    if (*version && strcmp(version, "1.0") != 0 && strcmp(version, "2.0") != 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "format %s is not supported; 1.0 and 2.0 are",
                           version);
    MOTLEY_TRY(read_model(self, file, error));
    MOTLEY_TRY(normalizer_read(self, json_object_get(file, "normalizer"), error));
    MOTLEY_TRY(splitter_read(self, file, error));
    MOTLEY_TRY(added_read(self, json_object_get(file, "added_tokens"), error));
    MOTLEY_TRY(frames_read(self, json_object_get(file, "post_processor"), error));
    MOTLEY_TRY(decoder_read(self, json_object_get(file, "decoder"), error));
    MOTLEY_TRY(add_roles(self, json_object_get(file, "padding"), error));
    return add_roles(self, json_object_get(file, "role_to_token"), error);
}

static motley_status read_config(tokenizer *self, json_t *config, motley_error *error) {
    const double length = json_number_value(json_object_get(config, "model_max_length"));
    self->max_length = length >= 1 && length < MOST_LENGTH ? (size_t)length : 0;
    json_t *templates = json_object_get(config, "chat_template"), *chosen = templates;
    for (size_t i = 0; i < json_array_size(templates); i++)
        if (strcmp(part_text(json_array_get(templates, i), "name").data, "default") == 0)
            chosen = json_object_get(json_array_get(templates, i), "template");
    self->chat_template = json_is_string(chosen) ? json_incref(chosen) : NULL;
    return add_roles(self, config, error);
}

static motley_status read_template_file(tokenizer *self, const char *path, motley_error *error) {
    text_buffer text = {0};
    motley_status status = text_read_file(path, &text, error);
    json_decref(self->chat_template);
    self->chat_template = status == MOTLEY_OK ? json_stringn(text.data, text.size) : NULL;
    if (status == MOTLEY_OK && !self->chat_template)
        status = MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: the text is not UTF-8", path);
    free(text.data);
    return status;
}

static motley_status read_json(const char *path, size_t flags, json_t **out_object,
                               motley_error *error) {
    text_buffer text = {0}, renamed = {0};
    motley_status status = text_read_file(path, &text, error);
    if (status == MOTLEY_OK)
        text_add_replaced(&renamed, span_of_buffer(&text), span_of("\"\\u0000\":"),
                          span_of("\"" NUL_TOKEN "\":"));
    free(text.data);
    if (status == MOTLEY_OK)
        status = renamed.failed ? NO_MEMORY(error)
                                : text_parse_json(path, &renamed, flags, out_object, error);
    free(renamed.data);
    return status;
}

static motley_status read_folder(tokenizer *self, const char *folder, motley_error *error) {
    static const struct {
        const char *name;
        motley_status (*read)(tokenizer *self, json_t *content, motley_error *error);
        size_t flags;
    } files[] = {{"tokenizer.json", read_stages, JSON_ALLOW_NUL},
                 {"special_tokens_map.json", add_roles, 0},
                 {"tokenizer_config.json", read_config, JSON_DECODE_INT_AS_REAL}};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!folder_has(folder, files[i].name, path) && i > 0)
            continue;
        json_t *content = NULL;
        MOTLEY_TRY(read_json(path, files[i].flags, &content, error));
        const motley_status status = files[i].read(self, content, error);
        json_decref(content);
        if (status != MOTLEY_OK)
            return MOTLEY_FAIL(error, status, "%s: %s", path, error->message);
    }
    return folder_has(folder, "chat_template.jinja", path) ? read_template_file(self, path, error)
                                                           : MOTLEY_OK;
}

motley_status tokenizer_open(const char *folder, tokenizer **out_tokenizer, motley_error *error) {
    tokenizer *self = calloc(1, sizeof *self);
    if (!self)
        return NO_MEMORY(error);
    self->roles = json_object();
    const motley_status status = self->roles ? read_folder(self, folder, error) : NO_MEMORY(error);
    if (status == MOTLEY_OK)
        *out_tokenizer = self;
    else
        tokenizer_close(self);
    return status;
}

void tokenizer_close(tokenizer *self) {
    if (!self)
        return;
    vocabulary_free(&self->words);
    added_free(&self->raw_added);
    added_free(&self->normal_added);
    for (size_t i = 0; i < MAX_STEPS; i++) {
        free(self->normal_steps[i].text.data);
        pcre2_code_free(self->normal_steps[i].pattern);
        free(self->split_steps[i].mark.data);
        pcre2_code_free(self->split_steps[i].pattern);
    }
    free(self->model.affix.data);
    free(self->model.merges);
    free(self->single.ids.ids);
    free(self->single.segments.ids);
    free(self->pair.ids.ids);
    free(self->pair.segments.ids);
    free(self->decoder.mark.data);
    json_decref(self->added_ids);
    json_decref(self->roles);
    json_decref(self->chat_template);
    free(self);
}

int32_t tokenizer_size(const tokenizer *self) {
    return self->words.size;
}

int32_t tokenizer_find(const tokenizer *self, const char *token) {
    const json_t *added = json_object_get(self->added_ids, token);
    return added ? (int32_t)json_integer_value(added)
                 : vocabulary_find(&self->words, span_of(token));
}

int32_t tokenizer_role(const tokenizer *self, const char *role) {
    const span token = part_text(self->roles, role);
    return token.size ? tokenizer_find(self, token.data) : -1;
}

size_t tokenizer_max_length(const tokenizer *self) {
    return self->max_length;
}

bool tokenizer_has_chat(const tokenizer *self) {
    return self->chat_template != NULL;
}

motley_status tokenizer_chat(const tokenizer *self, const json_t *messages, char **out_text,
                             motley_error *error) {
    if (!self->chat_template)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the model's folder has no chat template");
    json_t *variables = json_pack("{s:O, s:b, s:n, s:n}", "messages", messages,
                                  "add_generation_prompt", true, "tools", "documents");
    motley_status status = MOTLEY_OK;
    if (!variables || json_object_update(variables, self->roles) != 0)
        status = NO_MEMORY(error);
    else
        status = jinja_render(json_string_value(self->chat_template), variables, out_text, error);
    json_decref(variables);
    return status == MOTLEY_OK ? status
                               : MOTLEY_FAIL(error, status, "chat template: %s", error->message);
}
