/* Text from an ONNX decoder, in a folder as Optimum or onnxruntime-genai exports it.
 *
 * A generator runs any number of generations, up to a limit, in the same steps. They start and
 * leave between steps. One thread at a time uses a generator and its generations, but for the calls
 * that take it as const. `error` is never NULL here. */
#ifndef LIB_GENERATE_H
#define LIB_GENERATE_H

#include "lib/tokenizer/tokenizer.h"

#include <motley/session.h>

typedef struct generator generator;
typedef struct generation generation;

/* Zeros give the defaults. */
typedef struct generator_options {
    const char *model;    /* the ONNX file, where the folder has several; relative to the folder */
    uint32_t streams;     /* how many generations run at once, each with a cache; 1 */
    uint32_t context;     /* the most tokens in one, its prompt included; the model's own limit */
    uint32_t step_tokens; /* the most tokens of prompts that one step reads; 256 */
    bool copies_cache;    /* run the graph as exported, although the cache could grow in place */
    uint32_t load_flags;  /* as in motley_load_options */
    const motley_session_options *session;
    struct chorus *chorus; /* the mesh that it runs on, which then chooses its session */
} generator_options;

typedef struct generator_info {
    const char *model; /* the path of the ONNX file */
    uint32_t streams, context, vocabulary;
    /* A cache takes memory as it fills: at most `streams` * `context` times this. */
    uint64_t cache_bytes_per_token;
    /* NULL if the cache grows in place. Otherwise why the graph runs as exported: one generation
     * after another, each copying its cache in every step. Users should be told. */
    const char *why_copies;
    const motley_plan *plan;       /* NULL on a mesh */
    const motley_session *session; /* of every step; on a mesh, of its first piece */
} generator_info;

/* Whether the folder has a tokenizer, and a configuration that is not that of an encoder. */
bool generator_recognises(const char *folder);

/* Loads and prepares the model and its tokenizer. `options` may be NULL. */
motley_status generator_open(motley_runtime *runtime, const char *folder,
                             const generator_options *options, generator **out_generator,
                             motley_error *error);
/* Its generations go with it. NULL is ignored. */
void generator_close(generator *self);

/* The generator owns both results, and they never change. */
const generator_info *generator_describe(const generator *self);
const tokenizer *generator_tokenizer(const generator *self);

/* How the next token is picked. Zeros give the likeliest. */
typedef struct sampling {
    double temperature; /* 0 is greedy */
    uint32_t top_k;     /* only so many of the likeliest; 0 for all */
    double top_p;       /* of those, only the fewest whose shares reach this; 0 or 1 for all */
    uint64_t seed;
    /* Taken from the logit of a token that was generated before: once, and for each time. */
    double presence_penalty, frequency_penalty;
} sampling;

/* All of it is copied. */
typedef struct generation_request {
    const int32_t *prompt;
    size_t prompt_count; /* at least 1 */
    size_t max_tokens;   /* 0 for as many as the context holds */
    sampling sampling;
    const char *const *stops; /* texts that end it, and are left out */
    size_t stop_count;
    bool ignores_end; /* go on past the model's end tokens */
    bool is_reply;    /* the text stands alone, as in a chat, and so drops a first space */
    /* A cached prefix serves only requests with the same key, such as the user's name, since its
     * use shows in the time and in `reused_count`. NULL is "". */
    const char *cache_key;
} generation_request;

typedef enum generation_state {
    GENERATION_RUNNING,
    GENERATION_ENDED,   /* the model gave an end token, which is the last of `tokens` */
    GENERATION_STOPPED, /* at a stop text */
    GENERATION_FULL,    /* at `max_tokens` or the end of the context */
    GENERATION_FAILED
} generation_state;

/* The pointers in it last until the next step. */
typedef struct generation_progress {
    generation_state state;
    size_t prompt_count;
    size_t reused_count;   /* tokens of the prompt that were in a cache already */
    size_t read_count;     /* of its other tokens, those that it has read so far */
    const int32_t *tokens; /* all the new ones; a step adds at most one */
    size_t token_count;
    /* All the text so far, with a terminator. It only grows, by whole UTF-8 characters: what may
     * turn out to be the start of a stop text is held back. It may hold a NUL. */
    const char *text;
    size_t text_size;
    const motley_error *failure; /* for GENERATION_FAILED */
} generation_progress;

/* What generator_start would refuse for good: MOTLEY_INVALID for a bad token or setting, and
 * MOTLEY_LIMIT for a prompt that leaves no room in the context. */
motley_status generator_check(const generator *self, const generation_request *request,
                              motley_error *error);

/* Computes nothing. It takes the free cache that shares the longest prefix with the prompt, if that
 * is most of it, or else the one that was used least lately; MOTLEY_BUSY says that none is free. A
 * cache is free again, with all that it holds, as soon as its generation is no longer running. */
motley_status generator_start(generator *self, const generation_request *request,
                              generation **out_generation, motley_error *error);

/* How many generations are running. */
uint32_t generator_running(const generator *self);

/* One run of the model, on this thread and the idle cores: a token for each generation that has
 * read its prompt, and more of the prompts of the others, oldest first. If it fails, so do the
 * generations that took part; the generator can go on. With none running it does nothing. */
motley_status generator_step(generator *self, motley_error *error);

/* The generation owns the result. */
const generation_progress *generation_look(const generation *self);

/* Frees it, whatever its state; that is how one is cancelled. NULL is ignored. */
void generation_release(generation *self);

#endif
