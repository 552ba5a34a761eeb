/* A decoder whose cache grows in place. The cache is one mapping, which takes memory as it fills.
 */
#include "rewrite.h"
#include "support/cached_attention.h"

#include <stdlib.h>
#include <sys/mman.h>

typedef struct cached {
    decoder base;
    motley_runtime *runtime;
    attention_sites found; /* their nodes and values are gone once it is open */
    int64_t vocabulary;
    motley_view cache;
    motley_tensor *inputs[STEP_INPUTS], **outputs;
    uint32_t output_count;
} cached;

/* Gives the input's elements. It is made anew only if its length changes. */
static motley_status resize_input(cached *self, uint32_t input, int64_t count,
                                  int64_t **out_elements, motley_error *error) {
    motley_tensor **tensor = &self->inputs[input];
    if (!*tensor || motley_view_count(motley_tensor_view(*tensor)) != count) {
        const bool is_list = input == STEP_PICKS;
        const motley_view shape =
            MOTLEY_INIT(motley_view, .dtype = MOTLEY_INT64, .rank = is_list ? 1 : 2,
                        .dims = {is_list ? count : 1, is_list ? 0 : count});
        motley_tensor_release(*tensor);
        *tensor = NULL;
        MOTLEY_TRY(motley_tensor_create(self->runtime, &shape, tensor, error));
    }
    *out_elements = motley_tensor_view(*tensor)->data;
    return MOTLEY_OK;
}

static motley_status set_inputs(cached *self, const token_run *runs, size_t count,
                                motley_error *error) {
    int64_t tokens = 0, picks = 0, *lists[STEP_CACHE];
    for (const token_run *run = runs; run < runs + count; run++) {
        tokens += (int64_t)run->count;
        picks += run->wants_logits;
    }
    for (uint32_t i = 0; i < STEP_CACHE; i++)
        MOTLEY_TRY(resize_input(self, i, i == STEP_PICKS ? picks : tokens, &lists[i], error));
    int64_t at = 0;
    for (const token_run *run = runs; run < runs + count; run++) {
        for (size_t position = run->first; position < run->first + run->count; position++, at++) {
            lists[STEP_TOKENS][at] = run->tokens[position];
            lists[STEP_POSITIONS][at] = (int64_t)position;
            lists[STEP_STREAMS][at] = run->stream;
        }
        if (run->wants_logits)
            *lists[STEP_PICKS]++ = at - 1;
    }
    return MOTLEY_OK;
}

/* `rows` is [1, heads, tokens, size], and `offset` its place in a block. */
static motley_status append(const cached *self, const motley_view *rows, int64_t offset,
                            int64_t size, motley_error *error) {
    const int64_t *streams = motley_tensor_view(self->inputs[STEP_STREAMS])->data;
    const int64_t *positions = motley_tensor_view(self->inputs[STEP_POSITIONS])->data;
    const int64_t *dims = self->cache.dims;
    const float *from = rows->data;
    if (rows->dims[3] != size)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the model's heads are not of the size that it states");
    for (int64_t head = 0; head < rows->dims[1]; head++)
        for (int64_t i = 0; i < rows->dims[2]; i++, from += size) {
            const int64_t block = streams[i] * dims[1] + positions[i] / CACHE_BLOCK_TOKENS;
            const int64_t row = head * CACHE_BLOCK_TOKENS + positions[i] % CACHE_BLOCK_TOKENS;
            memcpy((float *)self->cache.data + block * dims[2] + offset + row * size, from,
                   (size_t)size * sizeof *from);
        }
    return MOTLEY_OK;
}

static motley_status cached_step(decoder *base, token_run *runs, size_t count,
                                 motley_error *error) {
    cached *self = (cached *)base;
    MOTLEY_TRY(set_inputs(self, runs, count, error));
    MOTLEY_TRY(
        decoder_run(base, self->inputs, STEP_INPUTS, self->outputs, self->output_count, error));
    motley_tensor *const *next = self->outputs + 1;
    for (const attention_site *site = self->found.sites;
         site < self->found.sites + self->found.count; site++, next += 2) {
        if (!*next)
            continue;
        MOTLEY_TRY(append(self, motley_tensor_view(next[0]), site->offset, site->key_size, error));
        MOTLEY_TRY(append(self, motley_tensor_view(next[1]),
                          site->offset + site->kv_heads * CACHE_BLOCK_TOKENS * site->key_size,
                          site->value_size, error));
    }
    if (!self->outputs[0])
        return MOTLEY_OK;
    const motley_view *logits = motley_tensor_view(self->outputs[0]);
    if (motley_view_count(logits) !=
        motley_view_count(motley_tensor_view(self->inputs[STEP_PICKS])) * self->vocabulary)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the model gave no whole row of logits");
    float *row = logits->data;
    for (token_run *run = runs; run < runs + count; row += run++->wants_logits * self->vocabulary)
        run->logits = row;
    return MOTLEY_OK;
}

static void cached_close(decoder *base) {
    cached *self = (cached *)base;
    decoder_release(base);
    for (uint32_t i = 0; i < STEP_INPUTS; i++)
        motley_tensor_release(self->inputs[i]);
    for (uint32_t i = 0; self->outputs && i < self->output_count; i++)
        motley_tensor_release(self->outputs[i]);
    if (self->cache.data)
        (void)munmap(self->cache.data, motley_view_bytes(&self->cache));
    free(self->outputs);
    free(self->found.sites);
    free(self);
}

static motley_status map_cache(cached *self, const generator_options *options,
                               motley_error *error) {
    const int64_t blocks =
        ((int64_t)options->context + CACHE_BLOCK_TOKENS - 1) / CACHE_BLOCK_TOKENS;
    const double bytes = (double)options->streams * (double)blocks *
                         (double)self->found.block_floats * sizeof(float);
    void *data = bytes > 0x1p52 ? MAP_FAILED
                                : mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "there is no room for %.3g bytes of cache; use a shorter context",
                           bytes);
    (void)madvise(data, (size_t)bytes, MADV_HUGEPAGE);
    self->cache =
        (motley_view)MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32, .rank = 3, .data = data,
                                 .dims = {options->streams, blocks, self->found.block_floats});
    self->base.cache_bytes_per_token =
        (uint64_t)self->found.block_floats * sizeof(float) / CACHE_BLOCK_TOKENS;
    return motley_tensor_wrap(self->runtime, &self->cache, NULL, NULL, &self->inputs[STEP_CACHE],
                              error);
}

/* Its scale comes from all the tokens of a step, so one stream's would change another's. */
static bool quantises_dynamically(const motley_graph_info *info) {
    for (uint32_t i = 0; i < info->node_count; i++)
        if (strcmp(info->nodes[i]->op, "DynamicQuantizeLinear") == 0)
            return true;
    return false;
}

motley_status cached_open(const decoder_source *source, decoder **out_decoder,
                          motley_error *error) {
    cached *self = malloc(sizeof *self);
    if (!(*out_decoder = (decoder *)self))
        return OUT_OF_MEMORY(error);
    *self =
        (cached){{.step = cached_step,
                  .close = cached_close,
                  .rewinds = true,
                  .mixes_streams = !quantises_dynamically(motley_graph_describe(source->graph))},
                 source->runtime,
                 .vocabulary = source->vocabulary};
    MOTLEY_TRY(sites_find(source, &self->found, error));
    MOTLEY_TRY(sites_read_masks(source, &self->found, error));
    MOTLEY_TRY(map_cache(self, source->options, error));
    self->output_count = 1 + 2 * self->found.count;
    if (!(self->outputs = calloc(self->output_count, sizeof(motley_tensor *))))
        return OUT_OF_MEMORY(error);
    motley_view shape = self->cache;
    motley_graph *graph = NULL;
    shape.data = NULL;
    motley_status status = rewrite_graph(source, &self->found, &shape, &graph, error);
    if (status ==
        MOTLEY_INVALID) /* the exported graph was sound, so the turning does not suit it */
        status = MOTLEY_UNSUPPORTED;
    if (status == MOTLEY_OK)
        status = decoder_prepare(&self->base, source, graph, error);
    motley_graph_release(graph);
    return status;
}
