#include "lib/mesh/program.h"
#include "orders.h"
#include "sampling.h"
#include "stops.h"

enum { DEFAULT_CONTEXT = 2048, DEFAULT_STEP_TOKENS = 256, MAX_STREAMS = 4096 };

/* A cache, and the tokens that it is for. */
typedef struct stream {
    token_list tokens;
    size_t read_count; /* of those, the ones that the cache holds */
    char *key;
    generation *user; /* NULL while it is free */
    uint64_t started;
} stream;

struct generation {
    generation_progress progress;
    generator *owner;
    generation *next;
    stream *own; /* NULL once it has ended */
    sampling sampling;
    size_t max_tokens;
    bool ignores_end;
    token_list tokens;
    text_stream decoding;
    stopping_text text;
    motley_error failure;
};

struct generator {
    generator_info info;
    generator_options options;
    decoder_folder folder;
    tokenizer *tokenizer;
    decoder *decoder;
    stream *streams;
    generation *generations; /* the oldest first */
    token_run *runs;
    candidate *candidates;
    uint64_t starts, turn;
    motley_error why_copies;
};

/* Opening */

static motley_status settle_options(generator *self, motley_error *error) {
    generator_options *options = &self->options;
    const int64_t stated = self->folder.context;
    options->streams = options->streams ? options->streams : 1;
    options->step_tokens = options->step_tokens ? options->step_tokens : DEFAULT_STEP_TOKENS;
    if (!options->context || (stated && options->context > stated))
        options->context = stated ? (uint32_t)stated : DEFAULT_CONTEXT;
    if (options->context < 2 || options->streams > MAX_STREAMS)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "it takes a context of 2 tokens or more, and up to %d streams",
                           MAX_STREAMS);
    const int32_t end = tokenizer_role(self->tokenizer, "eos_token");
    if (!self->folder.end_count && end >= 0)
        self->folder.end_tokens[self->folder.end_count++] = end;
    return MOTLEY_OK;
}

static motley_status open_decoder(generator *self, decoder_source *source, motley_error *error) {
    const motley_value *logits = logits_of(motley_graph_describe(source->graph));
    if (!logits || logits->view->rank != 3 || logits->view->dims[2] <= 0 ||
        logits->view->dims[2] > INT32_MAX / 2)
        return MOTLEY_FAIL(
            error, MOTLEY_UNSUPPORTED,
            "%s is no decoder: it has no output \"logits\" of [batch, tokens, vocabulary]",
            self->folder.model);
    MOTLEY_TRY(motley_graph_check(source->graph, NULL, NULL, NULL, error));
    source->vocabulary = self->info.vocabulary = (uint32_t)logits->view->dims[2];
    const motley_status status =
        self->options.copies_cache
            ? MOTLEY_FAIL(&self->why_copies, MOTLEY_UNSUPPORTED, "that was asked for")
            : cached_open(source, &self->decoder, &self->why_copies);
    if (status != MOTLEY_UNSUPPORTED)
        return status == MOTLEY_OK ? status
                                   : MOTLEY_FAIL(error, status, "%s", self->why_copies.message);
    if (self->decoder)
        self->decoder->close(self->decoder);
    self->info.why_copies = self->why_copies.message;
    return exported_open(source, &self->decoder, error);
}

static motley_status load(generator *self, const char *folder, decoder_source *source,
                          motley_error *error) {
    const chorus *group = self->options.chorus;
    MOTLEY_TRY(folder_read(folder, self->options.model, &self->folder, error));
    MOTLEY_TRY(tokenizer_open(folder, &self->tokenizer, error));
    MOTLEY_TRY(settle_options(self, error));
    const motley_load_options loading =
        MOTLEY_INIT(motley_load_options, .flags = self->options.load_flags |
                                                  (group ? mesh_load_flags(group->ranks) : 0));
    return motley_graph_load(source->runtime, self->folder.model, &loading, &source->graph, error);
}

/* For steps of one token, where the graph's estimates are for a typical length. */
static motley_status choose_mesh(const generator *self, motley_graph *graph, motley_error *error) {
    chorus *group = self->options.chorus;
    const motley_value *logits = logits_of(motley_graph_describe(graph));
    const double row =
        logits && logits->view->rank == 3
            ? (double)logits->view->dims[2] * motley_dtype_bits(logits->view->dtype) / 8
            : 0;
    const mesh_demand demand = {1, row > 0 ? row / logits->expected_bytes : 1, 1, false};
    const motley_status status =
        mesh_choose(group->ranks, &(mesh_work){.graph = graph}, &demand, error);
    if (status != MOTLEY_OK)
        motley_error_set(&group->failure, status, "%s", error->message);
    return status;
}

static motley_status open_on_mesh(generator *self, const char *folder, decoder_source *source,
                                  motley_error *error) {
    chorus *group = self->options.chorus;
    MOTLEY_TRY(opening_begin(group, folder, &self->options, error));
    motley_status status = load(self, folder, source, error);
    MOTLEY_TRY(opening_agree(
        group, status, status ? 0 : mesh_graph_hash(source->graph) + self->options.context, error));
    MOTLEY_TRY(choose_mesh(self, source->graph, error));
    if (group->ranks->is_idle)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "this rank is not needed");
    if ((status = open_decoder(self, source, error)) == MOTLEY_OK)
        status = shared_open(source, &self->decoder, error);
    return opening_agree(group, status, self->info.why_copies != NULL, error);
}

static motley_status open_parts(generator *self, motley_runtime *runtime, const char *folder,
                                motley_error *error) {
    decoder_source source = {runtime, NULL, &self->folder, &self->options, 0};
    motley_status status;
    if (self->options.chorus) {
        status = open_on_mesh(self, folder, &source, error);
        opening_end(self->options.chorus);
    } else if ((status = load(self, folder, &source, error)) == MOTLEY_OK) {
        status = open_decoder(self, &source, error);
    }
    motley_graph_release(source.graph);
    MOTLEY_TRY(status);
    self->streams = calloc(self->options.streams, sizeof *self->streams);
    self->runs = calloc(self->options.streams, sizeof *self->runs);
    self->candidates = calloc(self->info.vocabulary, sizeof *self->candidates);
    self->info.model = self->folder.model;
    self->info.streams = self->options.streams;
    self->info.context = self->options.context;
    self->info.cache_bytes_per_token = self->decoder->cache_bytes_per_token;
    self->info.plan = self->decoder->plan;
    self->info.session =
        self->decoder->program ? program_session(self->decoder->program) : self->decoder->session;
    return self->streams && self->runs && self->candidates ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

motley_status generator_open(motley_runtime *runtime, const char *folder,
                             const generator_options *options, generator **out_generator,
                             motley_error *error) {
    generator *self = *out_generator = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (generator){.options = options ? *options : (generator_options){0},
                        .why_copies = MOTLEY_ERROR_INIT};
    const motley_status status = open_parts(self, runtime, folder, error);
    if (status != MOTLEY_OK) {
        generator_close(self);
        *out_generator = NULL;
    }
    return status;
}

static void generation_free(generation *self) {
    if (self->own)
        self->own->user = NULL;
    free(self->tokens.ids);
    text_stream_free(&self->decoding);
    free(self->text.stops.data);
    free(self->text.shown.data);
    free(self->text.held.data);
    free(self);
}

void generator_close(generator *self) {
    if (!self)
        return;
    for (generation *each = self->generations, *next; each; each = next) {
        next = each->next;
        generation_free(each);
    }
    for (uint32_t i = 0; self->streams && i < self->options.streams; i++) {
        free(self->streams[i].tokens.ids);
        free(self->streams[i].key);
    }
    if (self->decoder)
        self->decoder->close(self->decoder);
    if (self->tokenizer)
        tokenizer_close(self->tokenizer);
    free(self->streams);
    free(self->runs);
    free(self->candidates);
    free(self);
}

const generator_info *generator_describe(const generator *self) {
    return &self->info;
}

decoder *generator_decoder(const generator *self) {
    return self->decoder;
}

const tokenizer *generator_tokenizer(const generator *self) {
    return self->tokenizer;
}

/* Starting */

motley_status generator_check(const generator *self, const generation_request *request,
                              motley_error *error) {
    if (!request->prompt_count)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the prompt is empty");
    if (request->prompt_count >= self->info.context)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "the prompt has %zu tokens, which leaves no room in a context of %u",
                           request->prompt_count, self->info.context);
    for (size_t i = 0; i < request->prompt_count; i++)
        if ((uint32_t)request->prompt[i] >= self->info.vocabulary)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "the token %d is not among the model's %u",
                               request->prompt[i], self->info.vocabulary);
    for (size_t i = 0; i < request->stop_count; i++) {
        json_t *checked = json_string(request->stops[i]);
        json_decref(checked);
        if (!checked || !*request->stops[i])
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "a stop text must be UTF-8, and not empty");
    }
    return sampling_check(&request->sampling, error);
}

/* The prompt's last token is always read, for its logits. */
static size_t shared_prefix(const generator *self, const stream *cache,
                            const generation_request *request, const char *key) {
    size_t count = 0;
    if (!self->decoder->rewinds || !cache->key || strcmp(cache->key, key) != 0)
        return 0;
    while (count < cache->read_count && count + 1 < request->prompt_count &&
           cache->tokens.ids[count] == request->prompt[count])
        count++;
    return count;
}

/* A cache of which most would be lost is likely another conversation's, and is spared. */
static stream *choose_stream(const generator *self, const generation_request *request,
                             const char *key) {
    stream *oldest = NULL, *closest = NULL;
    size_t longest = 0;
    for (stream *each = self->streams; each < self->streams + self->info.streams; each++) {
        if (each->user)
            continue;
        const size_t shared = shared_prefix(self, each, request, key);
        if (shared > longest &&
            (2 * shared >= each->read_count || shared + 1 == request->prompt_count)) {
            closest = each;
            longest = shared;
        }
        oldest = !oldest || each->started < oldest->started ? each : oldest;
    }
    return closest ? closest : oldest;
}

static motley_status take_request(generation *self, const generation_request *request,
                                  const char *key, motley_error *error) {
    stream *own = self->own;
    self->progress.reused_count = own->read_count = own->tokens.count =
        shared_prefix(self->owner, own, request, key);
    free(own->key);
    own->key = strdup(key);
    for (size_t i = own->tokens.count; i < request->prompt_count; i++)
        MOTLEY_TRY(token_list_add(&own->tokens, request->prompt[i], error));
    for (size_t i = 0; i < request->stop_count; i++)
        text_add(&self->text.stops, request->stops[i], strlen(request->stops[i]) + 1);
    return own->key && !self->text.stops.failed ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

motley_status generator_start(generator *self, const generation_request *request,
                              generation **out_generation, motley_error *error) {
    const char *key = request->cache_key ? request->cache_key : "";
    MOTLEY_TRY(generator_check(self, request, error));
    stream *own = choose_stream(self, request, key);
    if (!own)
        return MOTLEY_FAIL(error, MOTLEY_BUSY, "all %u streams are in use", self->info.streams);
    generation *made = malloc(sizeof *made);
    if (!made)
        return OUT_OF_MEMORY(error);
    const size_t room = self->info.context - request->prompt_count;
    *made = (generation){.progress = {.prompt_count = request->prompt_count, .text = ""},
                         .owner = self,
                         .own = own,
                         .sampling = request->sampling,
                         .max_tokens = request->max_tokens && request->max_tokens < room
                                           ? request->max_tokens
                                           : room,
                         .ignores_end = request->ignores_end,
                         .decoding.has_begun = !request->is_reply,
                         .failure = MOTLEY_ERROR_INIT};
    const motley_status status = take_request(made, request, key, error);
    if (status != MOTLEY_OK) {
        generation_free(made);
        return status;
    }
    generation **place = &self->generations;
    while (*place)
        place = &(*place)->next;
    own->user = *place = *out_generation = made;
    own->started = ++self->starts;
    return MOTLEY_OK;
}

void generation_release(generation *self) {
    if (!self)
        return;
    generation **place = &self->owner->generations;
    while (*place != self)
        place = &(*place)->next;
    *place = self->next;
    generation_free(self);
}

const generation_progress *generation_look(const generation *self) {
    return &self->progress;
}

uint32_t generator_running(const generator *self) {
    uint32_t count = 0;
    for (const generation *each = self->generations; each; each = each->next)
        count += each->own != NULL;
    return count;
}

/* Steps */

static void finish(generation *self, generation_state state) {
    self->progress.state = state;
    self->progress.failure = state == GENERATION_FAILED ? &self->failure : NULL;
    self->own->user = NULL;
    self->own = NULL;
}

static bool is_end(const generator *self, int32_t token) {
    for (size_t i = 0; i < self->folder.end_count; i++)
        if (self->folder.end_tokens[i] == token)
            return true;
    return false;
}

static motley_status add_token(generation *self, float *logits, generation_state *out_state) {
    const generator *owner = self->owner;
    motley_error *error = &self->failure;
    const int32_t token = sampling_pick(&self->sampling, logits, (int32_t)owner->info.vocabulary,
                                        self->tokens.ids, self->tokens.count, owner->candidates);
    if (token < 0)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the model's logits are NaN or infinite");
    MOTLEY_TRY(token_list_add(&self->tokens, token, error));
    self->progress.tokens = self->tokens.ids;
    self->progress.token_count = self->tokens.count;
    MOTLEY_TRY(token_list_add(&self->own->tokens, token, error));
    *out_state = !self->ignores_end && is_end(owner, token) ? GENERATION_ENDED
                 : self->tokens.count == self->max_tokens   ? GENERATION_FULL
                                                            : GENERATION_RUNNING;
    text_stream *piece = &self->decoding;
    bool has_stopped = false;
    if (*out_state != GENERATION_ENDED) {
        MOTLEY_TRY(tokenizer_decode(owner->tokenizer, piece, token, error));
        has_stopped = stopping_text_add(&self->text, piece->text, piece->size, false);
    }
    if (!has_stopped && *out_state != GENERATION_RUNNING) {
        MOTLEY_TRY(text_stream_flush(piece, error));
        has_stopped = stopping_text_add(&self->text, piece->text, piece->size, true);
    }
    *out_state = has_stopped ? GENERATION_STOPPED : *out_state;
    self->progress.text = self->text.shown.data ? self->text.shown.data : "";
    self->progress.text_size = self->text.shown.size;
    return self->text.shown.failed || self->text.held.failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

/* Where streams may not share a step, they take turns. */
static size_t choose_runs(generator *self) {
    const uint32_t running = generator_running(self);
    const uint64_t turn = running ? self->turn++ % running : 0;
    size_t count = 0, budget = self->options.step_tokens, seen = 0;
    for (const generation *each = self->generations; each; each = each->next) {
        const stream *own = each->own;
        if (!own || (seen++ != turn && !self->decoder->mixes_streams))
            continue;
        const size_t left = own->tokens.count - own->read_count;
        const size_t taken = left == 1 || left < budget ? left : budget;
        budget -= left == 1 ? 0 : taken;
        if (taken)
            self->runs[count++] =
                (token_run){(uint32_t)(own - self->streams), own->tokens.ids, own->read_count,
                            taken, .wants_logits = taken == left};
    }
    return count;
}

motley_status generator_step(generator *self, motley_error *error) {
    const size_t count = choose_runs(self);
    const motley_status status =
        count ? self->decoder->step(self->decoder, self->runs, count, error) : MOTLEY_OK;
    for (const token_run *run = self->runs; run < self->runs + count; run++) {
        stream *own = &self->streams[run->stream];
        generation *user = own->user;
        generation_state state = GENERATION_RUNNING;
        own->read_count += status == MOTLEY_OK ? run->count : 0;
        user->progress.read_count += status == MOTLEY_OK && !user->tokens.count ? run->count : 0;
        if (status != MOTLEY_OK)
            motley_error_set(&user->failure, status, "%s", error->message);
        if (status != MOTLEY_OK ||
            (run->wants_logits && add_token(user, run->logits, &state) != MOTLEY_OK))
            state = GENERATION_FAILED;
        if (state != GENERATION_RUNNING)
            finish(user, state);
    }
    return status;
}
