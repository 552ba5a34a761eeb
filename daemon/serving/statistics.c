/* What each model has done: for Triton's statistics, for Prometheus, and for /v1/stats. */
#include "internal.h"

enum { MAX_BATCH_SIZES = 256 };

static const char *const stage_names[STAGE_COUNT] = {"compute_input", "compute_infer",
                                                     "compute_output"};

/* Counting */

static void count(tally *sum, uint64_t ns) {
    sum->count++;
    sum->ns += ns;
}

/* A request to a model with no axis of rows counts as one. */
static uint64_t counted_rows(const engine *model, uint64_t rows) {
    return rows && (model->may_batch || model->signature.has_batch_axis) ? rows : 1;
}

void statistics_note_request(const inference *request, bool has_succeeded, uint64_t now_ns) {
    model_statistics *sums = &request->version->statistics;
    const uint64_t elapsed_ns = now_ns - request->came_ns;
    sums->last_us = wall_us();
    sums->core_seconds += request->cores * (double)request->own_ns / 1e9;
    count(has_succeeded ? &sums->success : &sums->failure, elapsed_ns);
    if (!has_succeeded)
        return;
    sums->rows += counted_rows(request->engine, request->rows);
    histogram_add(&sums->latency, elapsed_ns);
    count(&sums->queue, request->began_ns - request->came_ns);
    count(&sums->stages[STAGE_INPUT], request->stage_ns[STAGE_INPUT]);
    count(&sums->stages[STAGE_INFER], request->stage_ns[STAGE_INFER]);
    count(&sums->stages[STAGE_OUTPUT], now_ns - request->ended_ns);
}

void statistics_note_run(const engine *model, uint64_t given_rows, const uint64_t ns[STAGE_COUNT]) {
    model_statistics *sums = &model->version->statistics;
    const uint64_t rows = counted_rows(model, given_rows);
    sums->runs++;
    size_t place = 0;
    while (place < sums->batch_count && sums->batches[place].rows < rows)
        place++;
    if (place == sums->batch_count || sums->batches[place].rows != rows) {
        batch_tally *more = sums->batch_count < MAX_BATCH_SIZES
                                ? reallocarray(sums->batches, sums->batch_count + 1, sizeof *more)
                                : NULL;
        if (!more)
            return;
        memmove(more + place + 1, more + place, (sums->batch_count++ - place) * sizeof *more);
        more[place] = (batch_tally){.rows = rows};
        sums->batches = more;
    }
    sums->batches[place].count++;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        sums->batches[place].ns[stage] += ns[stage];
}

static uint64_t loaded_bytes(const served_version *version) {
    return version_is_loaded(version) ? version->engine->bytes : 0;
}

/* Triton's statistics */

static json_t *pack_tally(tally sum) {
    return json_pack("{s:I,s:I}", "count", (json_int_t)sum.count, "ns", (json_int_t)sum.ns);
}

static json_t *pack_version(const served_version *version) {
    const model_statistics *sums = &version->statistics;
    json_t *requests =
        json_pack("{s:o,s:o,s:o,s:o,s:o}", "success", pack_tally(sums->success), "fail",
                  pack_tally(sums->failure), "queue", pack_tally(sums->queue), "cache_hit",
                  pack_tally((tally){0}), "cache_miss", pack_tally((tally){0}));
    json_t *batches = json_array();
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        (void)json_object_set_new(requests, stage_names[stage], pack_tally(sums->stages[stage]));
    for (size_t i = 0; i < sums->batch_count; i++) {
        const batch_tally *batch = &sums->batches[i];
        json_t *entry = json_pack("{s:I}", "batch_size", (json_int_t)batch->rows);
        for (int stage = 0; stage < STAGE_COUNT; stage++)
            (void)json_object_set_new(entry, stage_names[stage],
                                      pack_tally((tally){batch->count, batch->ns[stage]}));
        (void)json_array_append_new(batches, entry);
    }
    return json_pack("{s:s,s:s,s:I,s:I,s:I,s:o,s:{},s:o,s:[{s:s,s:i,s:I}]}", "name",
                     version->model->name, "version", version->name, "last_inference",
                     (json_int_t)(sums->last_us / 1000), "inference_count", (json_int_t)sums->rows,
                     "execution_count", (json_int_t)sums->runs, "inference_stats", requests,
                     "response_stats", "batch_stats", batches, "memory_usage", "type", "CPU", "id",
                     0, "byte_size", (json_int_t)loaded_bytes(version));
}

void route_statistics(http_request *http, void *context) {
    serving *part = context;
    const served_version *named = NULL;
    if (!http_parameter(http, "model"))
        repository_scan(part);
    else if (!(named = version_of_route(part, http)))
        return;
    const bool is_one = http_parameter(http, "version") != NULL;
    json_t *list = json_array();
    for (const served_model *model = part->models; model; model = model->next)
        for (const served_version *version = model->versions; version; version = version->next)
            if (version->path && !version_problem(version) &&
                (!named || (is_one ? version == named : model == named->model)))
                (void)json_array_append_new(list, pack_version(version));
    http_reply_json(http, 200, json_pack("{s:o}", "model_stats", list));
}

/* Prometheus */

typedef struct figures {
    double succeeded, failed, turned_away, rows, runs, queue, compute, cores, waiting, sequences,
        loaded, bytes, loads;
} figures;

static figures figures_of(const served_version *version) {
    const model_statistics *sums = &version->statistics;
    return (figures){.succeeded = (double)sums->success.count,
                     .failed = (double)sums->failure.count,
                     .turned_away = (double)sums->turned_away,
                     .rows = (double)sums->rows,
                     .runs = (double)sums->runs,
                     .queue = (double)sums->queue.ns / 1e9,
                     .compute = (double)sums->stages[STAGE_INFER].ns / 1e9,
                     .cores = sums->core_seconds,
                     .waiting = (double)version->waiting,
                     .sequences = (double)version->sequence_count,
                     .loaded = version_is_loaded(version),
                     .bytes = (double)loaded_bytes(version),
                     .loads = (double)sums->loads};
}

#define FAMILY(field, name, type, help)                                                            \
    { offsetof(figures, field), "motley_model_" name, type, help }
static const struct family {
    size_t offset;
    const char *name, *type, *help;
} families[] = {
    FAMILY(succeeded, "successes_total", "counter", "Requests for inference that were answered."),
    FAMILY(failed, "failures_total", "counter",
           "Requests for inference that failed, for any reason."),
    FAMILY(turned_away, "queue_full_total", "counter", "Those of them that met a full queue."),
    FAMILY(rows, "rows_total", "counter", "Rows in the requests that were answered."),
    FAMILY(runs, "runs_total", "counter", "Runs, each of one request or of a batch."),
    FAMILY(queue, "queue_seconds_total", "counter",
           "How long the answered requests waited to run."),
    FAMILY(compute, "compute_seconds_total", "counter", "How long their runs took."),
    FAMILY(cores, "core_seconds_total", "counter",
           "The time of runs times their cores; an estimate."),
    FAMILY(waiting, "waiting", "gauge", "Requests that have not begun to run."),
    FAMILY(sequences, "sequences", "gauge", "Open sequences."),
    FAMILY(loaded, "loaded", "gauge", "Whether it is in memory."),
    FAMILY(bytes, "bytes", "gauge", "What it counts against serving.memory_limit."),
    FAMILY(loads, "loads_total", "counter", "How often it was loaded."),
};

#define LATENCY "motley_model_request_duration_seconds"

/* With NULL, the histogram. */
static void write_samples(const serving *part, struct evbuffer *text, const struct family *family) {
    for (const served_model *model = part->models; model; model = model->next)
        for (const served_version *version = model->versions; version; version = version->next) {
            const char *const *labels = LABELS("model", model->name, "version", version->name);
            const figures all = figures_of(version);
            if (version->path && family)
                metric_sample(text, family->name, labels,
                              *(const double *)((const char *)&all + family->offset));
            else if (version->path)
                metric_histogram(text, LATENCY, labels, &version->statistics.latency);
        }
}

void serving_metrics(motleyd *daemon, struct evbuffer *text) {
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        metric_family(text, family->name, family->type, family->help);
        write_samples(daemon->serving, text, family);
    }
    metric_family(text, LATENCY, "histogram", "From the end of a request's body to its answer.");
    write_samples(daemon->serving, text, NULL);
}

/* /v1/stats */

static void add_figures(const served_version *version, json_t *entry) {
    const model_statistics *sums = &version->statistics;
    const double mean_ms =
        sums->success.count ? (double)sums->success.ns / 1e6 / (double)sums->success.count : 0;
    json_t *more =
        json_pack("{s:I,s:I,s:I,s:I,s:I,s:I,s:f,s:b}", "bytes", (json_int_t)loaded_bytes(version),
                  "requests", (json_int_t)sums->success.count, "failures",
                  (json_int_t)sums->failure.count, "rows", (json_int_t)sums->rows, "runs",
                  (json_int_t)sums->runs, "waiting", (json_int_t)version->waiting, "mean_ms",
                  mean_ms, "batching", version_is_loaded(version) && version->engine->may_batch);
    (void)json_object_update(entry, more);
    json_decref(more);
}

void serving_statistics(motleyd *daemon, json_t *into) {
    (void)json_object_set_new(into, "models", repository_list(daemon->serving, false, add_figures));
}
