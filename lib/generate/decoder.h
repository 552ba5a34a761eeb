/* What a generator runs: a model that reads tokens into a cache for each stream, and gives logits.
 */
#ifndef LIB_GENERATE_DECODER_H
#define LIB_GENERATE_DECODER_H

#include "generate.h"
#include "support/arrays.h"
#include "support/errors.h"

#include <limits.h>

enum { MAX_END_TOKENS = 16 };

/* What the folder's configuration says. A size that it does not state is 0. */
typedef struct decoder_folder {
    char model[PATH_MAX];
    int64_t context, heads, head_size;
    int32_t end_tokens[MAX_END_TOKENS];
    size_t end_count;
} decoder_folder;

/* `model` is as in generator_options. */
motley_status folder_read(const char *folder, const char *model, decoder_folder *out_folder,
                          motley_error *error);

/* Tokens for one stream to read. Its cache holds those before `first`, and forgets any others. */
typedef struct token_run {
    uint32_t stream;
    const int32_t *tokens; /* from the stream's start */
    size_t first, count;
    bool wants_logits;
    float *logits; /* the result, for the last token; it lasts until the next step */
} token_run;

/* Each kind of decoder puts this first in a struct of its own. */
typedef struct decoder {
    motley_status (*step)(struct decoder *self, token_run *runs, size_t count, motley_error *error);
    void (*close)(struct decoder *self);
    motley_plan *plan;
    motley_session *session;
    uint64_t cache_bytes_per_token;
    bool mixes_streams; /* a step may have several runs */
    bool rewinds;       /* a run may start anywhere in what its stream has read */
    /* On a mesh, in place of the plan and the session. */
    struct mesh *ranks;
    struct mesh_program *program;
    bool shares_outputs;   /* every stage gets all; else each has only those that it makes */
    uint32_t logits_stage; /* one that gets them */
} decoder;

typedef struct decoder_source {
    motley_runtime *runtime;
    motley_graph *graph;
    const decoder_folder *folder;
    const generator_options *options; /* with the defaults filled in */
    int64_t vocabulary;
} decoder_source;

/* running.c. An output that another stage has stays NULL. */
motley_status decoder_prepare(decoder *self, const decoder_source *source, motley_graph *graph,
                              motley_error *error);
motley_status decoder_run(decoder *self, motley_tensor *const *inputs, uint32_t input_count,
                          motley_tensor **outputs, uint32_t output_count, motley_error *error);
void decoder_release(decoder *self);

/* The caller closes `*out_decoder` unless that is NULL, also after a failure. The first fails with
 * MOTLEY_UNSUPPORTED, and the reason, for a graph whose attention it cannot take over. */
motley_status cached_open(const decoder_source *source, decoder **out_decoder, motley_error *error);
motley_status exported_open(const decoder_source *source, decoder **out_decoder,
                            motley_error *error);

/* The graph's values, by their usual names. */

const motley_value *logits_of(const motley_graph_info *info);

static inline bool is_past(const motley_value *input) {
    return strncmp(input->name, "past_key_values.", strlen("past_key_values.")) == 0;
}

/* The shape of a past of so many tokens. */
motley_status past_shape(const decoder_source *source, const motley_value *input, int64_t tokens,
                         motley_view *out_shape, motley_error *error);

/* A tensor for an input that is no past, with which the graph reads `run`. */
motley_status input_for(motley_runtime *runtime, const motley_value *input, const token_run *run,
                        motley_tensor **out_tensor, motley_error *error);

#endif
