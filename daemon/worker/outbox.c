/* What the worker has to say of its attempts, as JSON. jobs/batches.c reads it. */
#include "daemon/fields.h"
#include "daemon/market/billing.h"
#include "internal.h"

enum { REPORT_US = 250000, SERVED_US = 1000000 };

static json_t *write_lines(const log_line *lines) {
    json_t *list = lines ? json_array() : NULL;
    for (const int64_t now_us = wall_us(); lines; lines = lines->next)
        (void)json_array_append_new(
            list,
            json_pack("[I,o]", (json_int_t)(now_us > lines->time_us ? now_us - lines->time_us : 0),
                      text_json(lines->text)));
    return list;
}

/* NULL when memory is out. */
static json_t *write_files(const attempt *tried) {
    json_t *files = json_object();
    for (const job_output *output = tried->outputs; output; output = output->next) {
        const stored_blob *blob = &output->draft.blob;
        if (json_object_set_new(
                files, output->name,
                output->was_sent
                    ? json_string(blob->cid.text)
                    : json_pack("{s:o}", "data", base64_json(blob->content, (size_t)blob->size))) !=
            0) {
            json_decref(files);
            return NULL;
        }
    }
    return files;
}

#define LEASE_OF(tried)                                                                            \
    "job", (json_int_t)(tried)->stored.id, "generation", (json_int_t)(tried)->stored.generation

static void tick(attempt *tried, int64_t now_us) {
    attempt_news news;
    if (now_us - tried->reported_us < REPORT_US)
        return;
    if (attempt_take_news(tried, &news)) {
        tried->reported_us = now_us;
        (void)json_array_append_new(tried->daemon->worker->gathering.news,
                                    json_pack("{s:I,s:I,s:f,s:o*,s:s*}", LEASE_OF(tried),
                                              "progress", news.progress, "lines",
                                              write_lines(news.lines), "meeting", news.meeting));
        link_wake(tried->daemon);
    }
    attempt_news_free(&news);
}

static void carry(attempt *copy) {
    (void)json_array_append_new(
        copy->daemon->worker->gathering.news,
        json_pack("{s:I,s:I,s:o}", LEASE_OF(copy), "files", write_files(copy)));
    link_wake(copy->daemon);
    node_dispose(copy);
}

/* Without the memory for it, the attempt is forgotten, and so the coordinator sends the job again.
 * The rest of its shift follows at once, and the end of that wakes the link. */
static void record(attempt *tried) {
    struct worker *self = tried->daemon->worker;
    const attempt_result *result = &tried->result;
    size_t count = 0;
    device_use *lines = attempt_use(tried, result->duration_us, &count);
    json_t *written = json_pack(
        "{s:I,s:I,s:s,s:o,s:I,s:I,s:f,s:b,s:b,s:o*,s:o,s:o}", LEASE_OF(tried), "outcome",
        attempt_outcome_names[result->outcome], "reason", text_json(result->reason), "duration_us",
        (json_int_t)result->duration_us, "pause_us", (json_int_t)result->pause_us, "progress",
        result->progress, "repeatable", result->is_repeatable, "confirms", result->confirms_claim,
        "lines", write_lines(tried->lines), "files", write_files(tried), "used",
        lines ? uses_to_json(lines, count) : NULL);
    free(lines);
    self->results++;
    if (json_array_append_new(self->gathering.results, written) != 0) {
        node_dispose(tried);
        return;
    }
    tried->next_unrecorded = self->gathering.attempts;
    self->gathering.attempts = tried;
    if (result->outcome == ATTEMPT_NOT_BEGUN)
        link_wake(tried->daemon);
}

const node_keeper worker_keeper = {.fetch = transfers_fetch,
                                   .send = transfers_send,
                                   .tick = tick,
                                   .record = record,
                                   .carry = carry,
                                   .wake = link_wake};

bool outbox_is_empty(const struct worker *self) {
    return !self->batch && !json_array_size(self->gathering.news) &&
           !json_array_size(self->gathering.results);
}

void outbox_seal(struct worker *self) {
    if (self->batch)
        return;
    const bool may_bill = steady_ns() - self->served_ns >= SERVED_US * UINT64_C(1000);
    json_t *charges = may_bill ? billing_take_served(self->daemon) : NULL;
    self->served_ns = may_bill ? steady_ns() : self->served_ns;
    if (!charges && outbox_is_empty(self))
        return;
    outbox *gathered = &self->gathering;
    self->batch = json_pack("{s:I,s:o,s:o,s:o*}", "number", (json_int_t)++self->batch_number,
                            "news", json_copy(gathered->news), "results",
                            json_copy(gathered->results), "served", charges);
    if (!self->batch)
        return;
    (void)json_array_clear(gathered->news);
    (void)json_array_clear(gathered->results);
    self->batched = gathered->attempts;
    gathered->attempts = NULL;
}

bool outbox_give_up(struct worker *self, const char *cause) {
    const json_t *results = json_object_get(self->batch, "results");
    if (json_object_del(self->batch, "news") != 0)
        return false;
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        (void)json_object_del(result, "files");
        (void)json_object_del(result, "lines");
        (void)json_object_update_new(
            result, json_pack("{s:s,s:o}", "outcome", attempt_outcome_names[ATTEMPT_FAILED_FOR_NOW],
                              "reason", json_sprintf("its result could not be sent: %s", cause)));
    }
    return true;
}

void outbox_acknowledge(struct worker *self) {
    for (attempt *tried; (tried = self->batched); node_dispose(tried))
        self->batched = tried->next_unrecorded;
    json_decref(self->batch);
    self->batch = NULL;
}
