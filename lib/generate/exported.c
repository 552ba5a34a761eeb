/* A decoder whose graph runs as it was exported: each step hands it the whole past, and takes a
 * longer one back. A graph without a past reads all of its tokens again. */
#include "decoder.h"
#include "lib/tensorfile/tensorfile.h"

#include <stdlib.h>

typedef struct exported {
    decoder base;
    decoder_source source;
    const motley_graph_info *info;
    uint32_t *presents;    /* by input: the output that is its next past, or MOTLEY_NONE */
    motley_tensor **feeds; /* the inputs of each stream */
    motley_tensor **outputs;
    uint32_t logits_index;
    bool has_past;
    float logits[];
} exported;

const motley_value *logits_of(const motley_graph_info *info) {
    for (uint32_t i = 0; i < info->output_count; i++)
        if (strcmp(info->outputs[i]->name, "logits") == 0)
            return info->outputs[i];
    return NULL;
}

motley_status past_shape(const decoder_source *source, const motley_value *input, int64_t tokens,
                         motley_view *out_shape, motley_error *error) {
    const int64_t *dims = input->view->dims;
    *out_shape = (motley_view)MOTLEY_INIT(
        motley_view, .dtype = input->view->dtype, .rank = 4,
        .dims = {1, dims[1], tokens, dims[3] > 0 ? dims[3] : source->folder->head_size});
    if (input->view->rank != 4 || dims[1] <= 0 || dims[2] >= 0 || out_shape->dims[3] <= 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "the input \"%s\" is not [batch, heads, any length, size]", input->name);
    return MOTLEY_OK;
}

typedef enum input_kind {
    TOKEN_IDS,
    MASK,
    POSITIONS,
    SEGMENTS,
    CACHE_POSITIONS,
    HAS_CACHE,
    UNKNOWN
} input_kind;

static input_kind kind_of(const motley_value *input) {
    static const char *const names[] = {"input_ids",      "attention_mask", "position_ids",
                                        "token_type_ids", "cache_position", "use_cache_branch"};
    input_kind kind = TOKEN_IDS;
    while (kind < UNKNOWN && strcmp(input->name, names[kind]) != 0)
        kind++;
    return kind;
}

static motley_status refuse_input(const motley_value *input, motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the input \"%s\" is none of a plain decoder's",
                       input->name);
}

motley_status input_for(motley_runtime *runtime, const motley_value *input, const token_run *run,
                        motley_tensor **out_tensor, motley_error *error) {
    const input_kind kind = kind_of(input);
    const int64_t first = (int64_t)run->first;
    const int64_t count = kind == HAS_CACHE ? 1 : (int64_t)run->count + (kind == MASK ? first : 0);
    motley_view shape =
        MOTLEY_INIT(motley_view, .dtype = input->view->dtype, .rank = 2, .dims = {1, count});
    if (kind == UNKNOWN)
        return refuse_input(input, error);
    if (kind >= CACHE_POSITIONS) {
        shape.rank = 1;
        shape.dims[0] = count;
    }
    MOTLEY_TRY(motley_tensor_create(runtime, &shape, out_tensor, error));
    for (int64_t i = 0; kind != SEGMENTS && i < count; i++)
        (void)tensorfile_put(motley_tensor_view(*out_tensor), i,
                             kind == TOKEN_IDS   ? run->tokens[first + i]
                             : kind == MASK      ? 1
                             : kind == HAS_CACHE ? first > 0
                                                 : first + i);
    return MOTLEY_OK;
}

static motley_status feed(const exported *self, motley_tensor **inputs, const token_run *run,
                          motley_error *error) {
    for (uint32_t i = 0; i < self->info->input_count; i++) {
        const motley_value *input = self->info->inputs[i];
        motley_view shape;
        if (is_past(input) && run->first)
            continue;
        motley_tensor_release(inputs[i]);
        inputs[i] = NULL;
        if (!is_past(input)) {
            MOTLEY_TRY(input_for(self->source.runtime, input, run, &inputs[i], error));
            continue;
        }
        MOTLEY_TRY(past_shape(&self->source, input, 0, &shape, error));
        MOTLEY_TRY(motley_tensor_create(self->source.runtime, &shape, &inputs[i], error));
    }
    return MOTLEY_OK;
}

static motley_status exported_step(decoder *base, token_run *run, size_t count,
                                   motley_error *error) {
    exported *self = (exported *)base;
    const motley_graph_info *info = self->info;
    motley_tensor **inputs = self->feeds + (size_t)run->stream * info->input_count;
    const token_run whole = {.tokens = run->tokens, .count = run->first + run->count};
    (void)count;
    MOTLEY_TRY(feed(self, inputs, self->has_past ? run : &whole, error));
    MOTLEY_TRY(
        decoder_run(base, inputs, info->input_count, self->outputs, info->output_count, error));
    for (uint32_t i = 0; i < info->input_count; i++) {
        if (self->presents[i] == MOTLEY_NONE)
            continue;
        motley_tensor_release(inputs[i]);
        inputs[i] = self->outputs[self->presents[i]];
        self->outputs[self->presents[i]] = NULL;
    }
    const motley_view *logits = motley_tensor_view(self->outputs[self->logits_index]);
    const int64_t first = motley_view_count(logits) - self->source.vocabulary;
    if (first < 0 || first % self->source.vocabulary)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the model gave no whole row of logits");
    for (int64_t i = 0; i < self->source.vocabulary; i++)
        self->logits[i] = (float)tensorfile_get(logits, first + i);
    run->logits = self->logits;
    return MOTLEY_OK;
}

static void exported_close(decoder *base) {
    exported *self = (exported *)base;
    for (size_t i = 0;
         self->feeds && i < (size_t)self->source.options->streams * self->info->input_count; i++)
        motley_tensor_release(self->feeds[i]);
    for (uint32_t i = 0; self->outputs && i < self->info->output_count; i++)
        motley_tensor_release(self->outputs[i]);
    decoder_release(base);
    motley_graph_release(self->source.graph);
    free(self->feeds);
    free(self->outputs);
    free(self->presents);
    free(self);
}

static motley_status link_input(exported *self, uint32_t index, motley_error *error) {
    const motley_value *input = self->info->inputs[index];
    motley_view shape;
    self->presents[index] = MOTLEY_NONE;
    if (!is_past(input))
        return kind_of(input) == UNKNOWN ? refuse_input(input, error) : MOTLEY_OK;
    MOTLEY_TRY(past_shape(&self->source, input, 1, &shape, error));
    self->has_past = true;
    self->base.cache_bytes_per_token += motley_view_bytes(&shape);
    for (uint32_t i = 0; i < self->info->output_count; i++) {
        const char *name = self->info->outputs[i]->name;
        if (strncmp(name, "present.", strlen("present.")) == 0 &&
            strcmp(strchr(name, '.'), strchr(input->name, '.')) == 0)
            self->presents[index] = i;
    }
    return self->presents[index] != MOTLEY_NONE
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                             "no output \"present%s\" follows the input \"%s\"",
                             strchr(input->name, '.'), input->name);
}

motley_status exported_open(const decoder_source *source, decoder **out_decoder,
                            motley_error *error) {
    const motley_graph_info *info = motley_graph_describe(source->graph);
    exported *self = calloc(1, sizeof *self + (size_t)source->vocabulary * sizeof(float));
    if (!(*out_decoder = (decoder *)self))
        return OUT_OF_MEMORY(error);
    *self = (exported){{.step = exported_step, .close = exported_close, .shares_outputs = true},
                       *source,
                       .info = info};
    (void)motley_graph_retain(source->graph);
    self->presents = calloc(info->input_count + 1, sizeof *self->presents);
    self->feeds =
        calloc((size_t)source->options->streams * info->input_count + 1, sizeof(motley_tensor *));
    self->outputs = calloc(info->output_count, sizeof(motley_tensor *));
    if (!self->presents || !self->feeds || !self->outputs)
        return OUT_OF_MEMORY(error);
    while (info->outputs[self->logits_index] != logits_of(info))
        self->logits_index++;
    for (uint32_t i = 0; i < info->input_count; i++)
        MOTLEY_TRY(link_input(self, i, error));
    return decoder_prepare(&self->base, source, source->graph, error);
}
