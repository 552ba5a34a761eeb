/* A decoder whose step runs on all ranks. A stream belongs to one replica, and its cache lies with
 * the stages that have its layers. */
#include "orders.h"

#include <stdlib.h>

/* Each micro-batch reads all the weights again, which fewer tokens would not pay for. */
enum { LEAST_BATCH_TOKENS = 16, BATCHES_A_STAGE = 2 };

/* A step's order is how many runs it has, and then each of these with its tokens. */
typedef struct sent_run {
    uint32_t stream, first, count, wants_logits;
} sent_run;

typedef struct shared {
    decoder base, *own;
    chorus *group;
    uint32_t number, context;
    size_t vocabulary;
    token_run *runs, *pieces; /* one for each stream */
    int32_t *tokens;          /* a follower's copy of each stream's */
    float *logits;            /* by stream */
} shared;

static float *logits_for(const shared *self, const token_run *run) {
    return self->logits + run->stream * self->vocabulary;
}

static bool is_here(const shared *self, const token_run *run) {
    const mesh *ranks = self->group->ranks;
    return run->stream % ranks->sizes[MESH_DATA] == ranks->places[MESH_DATA];
}

static motley_status run_pieces(shared *self, size_t count, motley_error *error) {
    MOTLEY_TRY(self->own->step(self->own, self->pieces, count, error));
    for (const token_run *piece = self->pieces; piece < self->pieces + count; piece++)
        if (piece->wants_logits && piece->logits)
            memcpy(logits_for(self, piece), piece->logits, self->vocabulary * sizeof(float));
    return MOTLEY_OK;
}

static size_t batch_tokens(const shared *self, const token_run *runs, size_t count) {
    mesh *ranks = self->group->ranks;
    const size_t stages = ranks->sizes[MESH_PIPELINE];
    size_t tokens = 0;
    for (const token_run *run = runs; run < runs + count; run++)
        tokens += is_here(self, run) ? run->count : 0;
    size_t batches = stages > 1 && self->own->mixes_streams ? tokens / LEAST_BATCH_TOKENS : 1;
    batches = batches > BATCHES_A_STAGE * stages ? BATCHES_A_STAGE * stages : batches + !batches;
    ranks->micro_batches =
        batches > ranks->micro_batches ? (uint32_t)batches : ranks->micro_batches;
    return (tokens + batches - 1) / batches;
}

static motley_status compute(shared *self, const token_run *runs, size_t count,
                             motley_error *error) {
    const size_t most = batch_tokens(self, runs, count);
    size_t pieces = 0, room = most;
    for (const token_run *run = runs; run < runs + count; run++)
        for (size_t done = 0, taken; is_here(self, run) && done < run->count; done += taken) {
            taken = run->count - done < room ? run->count - done : room;
            self->pieces[pieces++] =
                (token_run){run->stream, run->tokens, run->first + done, taken,
                            .wants_logits = run->wants_logits && done + taken == run->count};
            if ((room -= taken))
                continue;
            MOTLEY_TRY(run_pieces(self, pieces, error));
            pieces = 0;
            room = most;
        }
    return pieces ? run_pieces(self, pieces, error) : MOTLEY_OK;
}

static motley_status take_step(shared *self, token_run *runs, size_t count, motley_error *error) {
    const mesh *ranks = self->group->ranks;
    const uint64_t bytes = self->vocabulary * sizeof(float);
    MOTLEY_TRY(compute(self, runs, count, error));
    for (token_run *run = runs; run < runs + count; run++) {
        const uint32_t holder =
            mesh_rank_at(ranks, run->stream % ranks->sizes[MESH_DATA], self->own->logits_stage, 0);
        run->logits = logits_for(self, run);
        if (run->wants_logits && holder && ranks->rank == holder)
            MOTLEY_TRY(ranks->transport->send(ranks->link, 0, run->logits, bytes, error));
        if (run->wants_logits && holder && ranks->rank == 0)
            MOTLEY_TRY(ranks->transport->receive(ranks->link, holder, run->logits, bytes, error));
    }
    return MOTLEY_OK;
}

static motley_status lead_step(decoder *base, token_run *runs, size_t count, motley_error *error) {
    shared *self = (shared *)base;
    chorus *group = self->group;
    size_t bytes = sizeof(uint32_t);
    for (const token_run *run = runs; run < runs + count; run++)
        bytes += sizeof(sent_run) + run->count * sizeof *run->tokens;
    char *data = malloc(bytes), *at = data;
    if (!data)
        return OUT_OF_MEMORY(error);
    at = mempcpy(at, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
    for (const token_run *run = runs; run < runs + count; run++) {
        const sent_run sent = {run->stream, (uint32_t)run->first, (uint32_t)run->count,
                               run->wants_logits};
        at = mempcpy(at, &sent, sizeof sent);
        at = mempcpy(at, run->tokens + run->first, run->count * sizeof *run->tokens);
    }
    (void)pthread_mutex_lock(&group->lock);
    motley_status status = order_give(group, ORDER_STEP, self->number, data, bytes, error);
    if (status == MOTLEY_OK && (status = take_step(self, runs, count, error)) != MOTLEY_OK)
        motley_error_set(&group->failure, status, "%s", error->message);
    (void)pthread_mutex_unlock(&group->lock);
    free(data);
    return status;
}

motley_status shared_follow_step(decoder *base, const void *data, motley_error *error) {
    shared *self = (shared *)base;
    const uint32_t *words = data, count = *words++;
    for (uint32_t i = 0; i < count; i++) {
        const sent_run *sent = (const sent_run *)words;
        int32_t *tokens = self->tokens + (size_t)sent->stream * self->context;
        memcpy(tokens + sent->first, sent + 1, sent->count * sizeof *tokens);
        self->runs[i] = (token_run){sent->stream, tokens, sent->first, sent->count,
                                    .wants_logits = sent->wants_logits};
        words = (const uint32_t *)(sent + 1) + sent->count;
    }
    return take_step(self, self->runs, count, error);
}

static void shared_free(shared *self) {
    free(self->runs);
    free(self->pieces);
    free(self->tokens);
    free(self->logits);
    free(self);
}

static void shared_close(decoder *base) {
    shared *self = (shared *)base;
    (void)pthread_mutex_lock(&self->group->lock);
    (void)order_give(self->group, ORDER_CLOSE, self->number, NULL, 0,
                     &(motley_error)MOTLEY_ERROR_INIT);
    (void)pthread_mutex_unlock(&self->group->lock);
    self->own->close(self->own);
    shared_free(self);
}

motley_status shared_open(const decoder_source *source, decoder **own, motley_error *error) {
    const generator_options *options = source->options;
    const size_t streams = options->streams;
    shared *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (shared){**own,
                     *own,
                     options->chorus,
                     options->chorus->opened_count,
                     options->context,
                     (size_t)source->vocabulary,
                     calloc(streams, sizeof(token_run)),
                     calloc(streams, sizeof(token_run)),
                     calloc(streams * options->context, sizeof(int32_t)),
                     calloc(streams * (size_t)source->vocabulary, sizeof(float))};
    if (!self->runs || !self->pieces || !self->tokens || !self->logits) {
        shared_free(self);
        return OUT_OF_MEMORY(error);
    }
    self->base.step = lead_step;
    self->base.close = shared_close;
    *own = &self->base;
    return MOTLEY_OK;
}
