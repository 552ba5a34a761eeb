#include "daemon/blobs/blobs.h"
#include "daemon/market/billing.h"
#include "daemon/store/owners.h"
#include "lib/tensorfile/tensorfile.h"
#include "node.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { LINE_OVERHEAD = 32, FULL_DISK_PAUSE_US = 1000000, MOST_DOUBLINGS = 6 };

static attempt *attempt_of(motley_job *job) {
    return (attempt *)job;
}

/* With the lock held. */
static void stop_locked(attempt *tried, attempt_outcome outcome, const char *reason) {
    if (tried->stop.status != MOTLEY_OK)
        return;
    motley_error_set(&tried->stop, MOTLEY_CANCELLED, "%s", reason);
    tried->stop_outcome = outcome;
    if (tried->task)
        motley_task_cancel(tried->task);
}

void attempt_stop(attempt *tried, attempt_outcome outcome, const char *reason) {
    (void)pthread_mutex_lock(&tried->lock);
    stop_locked(tried, outcome, reason);
    (void)pthread_mutex_unlock(&tried->lock);
}

static void add_line(motley_job *job, const char *text) {
    attempt *tried = attempt_of(job);
    size_t length = strlen(text);
    (void)pthread_mutex_lock(&tried->lock);
    tried->log_bytes += (int64_t)length + LINE_OVERHEAD;
    log_line *line = NULL;
    if (tried->log_bytes > tried->terms.max_log_bytes)
        stop_locked(tried, ATTEMPT_FAILED, "its log is longer than jobs.max_log allows");
    else if (!(line = malloc(sizeof *line + length + 1)))
        stop_locked(tried, ATTEMPT_FAILED_FOR_NOW, "out of memory");
    if (line) {
        *line = (log_line){.time_us = wall_us()};
        memcpy(line->text, text, length + 1);
        *tried->lines_end = line;
        tried->lines_end = &line->next;
        tried->has_news = true;
    }
    (void)pthread_mutex_unlock(&tried->lock);
}

void attempt_log(attempt *tried, const char *format, ...) {
    char text[sizeof(motley_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    add_line(&tried->job, text);
}

void attempt_set_meeting(attempt *tried, const char *meeting) {
    (void)pthread_mutex_lock(&tried->lock);
    if (!tried->meeting && !(tried->meeting = strdup(meeting)))
        stop_locked(tried, ATTEMPT_FAILED_FOR_NOW, "out of memory");
    tried->has_news |= !tried->terms.rank;
    (void)pthread_mutex_unlock(&tried->lock);
}

const char *attempt_get_meeting(attempt *tried) {
    (void)pthread_mutex_lock(&tried->lock);
    const char *meeting = tried->meeting;
    (void)pthread_mutex_unlock(&tried->lock);
    return meeting;
}

void attempt_news_free(attempt_news *news) {
    log_lines_free(news->lines);
    free(news->meeting);
}

bool attempt_take_news(attempt *tried, attempt_news *out_news) {
    (void)pthread_mutex_lock(&tried->lock);
    bool has_news = tried->has_news;
    *out_news = (attempt_news){tried->progress, tried->lines,
                               has_news && tried->meeting ? strdup(tried->meeting) : NULL};
    tried->has_news = false;
    tried->lines = NULL;
    tried->lines_end = &tried->lines;
    (void)pthread_mutex_unlock(&tried->lock);
    return has_news;
}

void log_lines_free(log_line *lines) {
    for (log_line *next; lines; lines = next) {
        next = lines->next;
        free(lines);
    }
}

int64_t attempt_elapsed_us(attempt *tried) {
    (void)pthread_mutex_lock(&tried->lock);
    const uint64_t until_ns = tried->finished_ns ? tried->finished_ns : steady_ns();
    const uint64_t ns = tried->started_ns ? until_ns - tried->started_ns : 0;
    (void)pthread_mutex_unlock(&tried->lock);
    return (int64_t)ns / 1000;
}

device_use *attempt_use(attempt *tried, int64_t elapsed_us, size_t *out_count) {
    const int64_t cores = tried->stored.spec.needs.cores ? tried->stored.spec.needs.cores : 1;
    (void)pthread_mutex_lock(&tried->lock);
    tried->used->host_ns = (uint64_t)elapsed_us * 1000;
    tried->used->core_ns = (double)cores * (double)tried->used->host_ns;
    device_use *lines = tally_lines(billing_meters(tried->daemon), tried->used, out_count);
    (void)pthread_mutex_unlock(&tried->lock);
    return lines;
}

void attempt_enforce_limits(attempt *tried, int64_t now_us) {
    const int64_t most_us = tried->terms.max_run_us;
    if (tried->stored.deadline_us && now_us >= tried->stored.deadline_us)
        attempt_stop(tried, ATTEMPT_FAILED, stop_order_of(STOP_DEADLINE).reason);
    else if (most_us != NO_CAP && attempt_elapsed_us(tried) > most_us)
        attempt_stop(tried, ATTEMPT_FAILED, stop_order_of(STOP_RUN_TIME).reason);
    motley_error problem = MOTLEY_ERROR_INIT;
    if (tried->writes_files && blobs_check_disk_for_outputs(tried->daemon, 0, &problem)) {
        tried->lacked_disk = true;
        attempt_stop(tried, ATTEMPT_INTERRUPTED, problem.message);
    }
}

static void count_run(attempt *tried, const motley_session *session) {
    (void)pthread_mutex_lock(&tried->lock);
    tally_add_run(billing_meters(tried->daemon), tried->used, session, 1);
    (void)pthread_mutex_unlock(&tried->lock);
}

/* Unlocks it. */
static motley_status unlock_and_tell_stop(attempt *tried, motley_error *error) {
    motley_status status = tried->stop.status;
    if (status != MOTLEY_OK)
        motley_error_set(error, status, "%s", tried->stop.message);
    (void)pthread_mutex_unlock(&tried->lock);
    return status;
}

motley_status attempt_check_stop(attempt *tried, motley_error *error) {
    (void)pthread_mutex_lock(&tried->lock);
    return unlock_and_tell_stop(tried, error);
}

static motley_status checkpoint(motley_job *job, double progress, motley_error *error) {
    attempt *tried = attempt_of(job);
    progress = fmin(fmax(progress, 0), 1); /* which also makes NaN 0 */
    (void)pthread_mutex_lock(&tried->lock);
    tried->has_news |= progress != tried->progress;
    tried->progress = progress;
    return unlock_and_tell_stop(tried, error);
}

static motley_status set_task(attempt *tried, motley_task *task, motley_error *error) {
    (void)pthread_mutex_lock(&tried->lock);
    tried->task = task;
    if (task && tried->stop.status != MOTLEY_OK)
        motley_task_cancel(task);
    return unlock_and_tell_stop(tried, error);
}

static motley_status run_session(motley_job *job, motley_session *session,
                                 motley_tensor *const *inputs, uint32_t input_count,
                                 motley_tensor **outputs, uint32_t output_count,
                                 motley_error *error) {
    attempt *tried = attempt_of(job);
    motley_task_options options =
        MOTLEY_INIT(motley_task_options, .name = "job", .priority = job->priority);
    if (tried->stored.deadline_us) /* for the policies that save energy or money */
        options.deadline_ns =
            motley_runtime_now_ns(tried->daemon->runtime) +
            (uint64_t)fmin(fmax((double)(tried->stored.deadline_us - wall_us()), 1), 1e15) * 1000;
    motley_task *task;
    MOTLEY_TRY(motley_session_submit(session, inputs, input_count, outputs, output_count, &options,
                                     &task, error));
    (void)set_task(tried, task, NULL);
    motley_status status = motley_task_wait(task, error);
    if (status == MOTLEY_OK)
        count_run(tried, session);
    if (status == MOTLEY_TIMED_OUT)
        attempt_stop(tried, ATTEMPT_FAILED, stop_order_of(STOP_DEADLINE).reason);
    motley_status stop = set_task(tried, NULL, error);
    motley_task_release(task);
    return stop != MOTLEY_OK ? stop : status;
}

static motley_status convert(motley_job *job, const motley_view *view, motley_dtype dtype,
                             motley_tensor **out_tensor, motley_error *error) {
    motley_error ignored = MOTLEY_ERROR_INIT;
    return tensorfile_convert(attempt_of(job)->daemon->runtime, view, dtype, out_tensor,
                              error ? error : &ignored);
}

static void mark_repeatable(motley_job *job) {
    attempt_of(job)->result.is_repeatable = true;
}

typedef struct search {
    attempt *tried;
    blob_finder *find;
    void *context;
} search;

static bool find_blob(void *context, const char *what, const char *name, const char *cid) {
    (void)what, (void)name;
    const search *looking = context;
    stored_blob *blob = &looking->tried->blobs[looking->tried->blob_count++].blob;
    looking->find(looking->context, cid, blob);
    (void)snprintf(blob->cid.text, sizeof blob->cid.text, "%s", cid);
    return true;
}

attempt *attempt_new(motleyd *daemon, stored_job *job, const attempt_terms *terms,
                     blob_finder *find, void *context) {
    const size_t model_count =
        (job->spec.model != NULL) + json_object_size(json_object_get(job->manifest, "files"));
    const size_t most = 1 + model_count + json_object_size(job->spec.inputs) +
                        json_object_size(job->checkpoints) +
                        json_object_size(stored_job_claimed(job));
    attempt *tried = malloc(sizeof *tried);
    job_input *blobs = calloc(most, sizeof *blobs);
    if (!tried || !blobs) {
        free(tried);
        free(blobs);
        stored_job_free(job);
        return NULL;
    }
    *tried = (attempt){
        .job = MOTLEY_INIT(motley_job, .attempt = (uint32_t)job->attempts, .id = tried->id,
                           .request = &tried->request, .threads = (uint32_t)job->spec.needs.cores,
                           .priority = job->spec.priority, .convert = convert,
                           .run_session = run_session, .log = add_line, .checkpoint = checkpoint,
                           .mark_repeatable = mark_repeatable,
                           .memory_bytes = (uint64_t)job->spec.needs.memory),
        .stored = *job,
        .daemon = daemon,
        .terms = *terms,
        .output_room = terms->max_output_bytes,
        .blobs = blobs,
        .inputs = blobs + model_count,
        .result.outcome = ATTEMPT_NOT_BEGUN,
        .failure = MOTLEY_ERROR_INIT,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stop = MOTLEY_ERROR_INIT,
        .progress = -1,
        .lines_end = &tried->lines};
    *job = (stored_job){0};
    (void)snprintf(tried->id, sizeof tried->id, "%" PRId64, tried->stored.id);
    attempt_offer_files(tried);
    attempt_offer_folders(tried);
    (void)stored_job_visit_blobs(&tried->stored, find_blob, &(search){tried, find, context});
    return tried;
}

attempt *attempt_for_checkpoints(const attempt *tried) {
    stored_job job = {.id = tried->stored.id, .generation = tried->stored.generation};
    return attempt_new(tried->daemon, &job, &tried->terms, NULL, NULL);
}

attempt *attempt_for_call(const attempt *pattern, int64_t number, const char *input,
                          const void *bytes, size_t size) {
    attempt *tried = malloc(sizeof *tried);
    job_input *blobs = calloc(pattern->blob_count + 1, sizeof *blobs);
    json_t *inputs =
        pattern->stored.spec.inputs ? json_copy(pattern->stored.spec.inputs) : json_object();
    if (!tried || !blobs || json_object_set_new(inputs, input, json_string("")) != 0) {
        free(tried);
        free(blobs);
        json_decref(inputs);
        return NULL;
    }
    *tried = *pattern;
    tried->job.id = tried->id;
    tried->job.request = &tried->request;
    tried->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tried->lines_end = &tried->lines;
    tried->stored.generation = number;
    tried->stored.json = tried->stored.spec.inputs = inputs;
    tried->stored.manifest = json_incref(pattern->stored.manifest);
    tried->shares_blobs = true;
    tried->blobs = memcpy(blobs, pattern->blobs, pattern->blob_count * sizeof *blobs);
    tried->inputs = blobs + (pattern->inputs - pattern->blobs);
    blobs[tried->blob_count++] =
        (job_input){{.size = (int64_t)size, .content = (void *)bytes}, bytes};
    return tried;
}

void attempt_free(attempt *tried) {
    attempt_drop_outputs(tried);
    for (size_t i = 0; !tried->shares_blobs && i < tried->blob_count; i++)
        free(tried->blobs[i].blob.content);
    free(tried->blobs);
    free(tried->used);
    free(tried->meeting);
    log_lines_free(tried->lines);
    stored_job_free(&tried->stored);
    (void)pthread_mutex_destroy(&tried->lock);
    free(tried);
}

static motley_status work(attempt *tried, motley_error *error) {
    (void)pthread_mutex_lock(&tried->lock);
    tried->started_ns = steady_ns();
    MOTLEY_TRY(unlock_and_tell_stop(tried, error));
    const job_kind *kind;
    MOTLEY_TRY(kinds_get(tried->daemon->node->kinds, tried->stored.spec.kind, &kind, error));
    motley_status status =
        job_request_make(&tried->stored.spec, tried->terms.owner, &tried->request, error);
    /* Again, since the runner may have been replaced while the job waited. */
    if (status == MOTLEY_OK)
        status = kind_check(kind, &tried->request, error);
    if (status == MOTLEY_OK)
        status = tried->stored.spec.ranks > 1
                     ? ranks_run(tried, error)
                     : kind->runner.run(kind->instance, &tried->job, error);
    job_request_free(&tried->request);
    if (status == MOTLEY_OK && !tried->terms.rank)
        status = attempt_gather_checkpoints(tried, error);
    if (status == MOTLEY_OK)
        status = attempt_seal_outputs(tried, error);
    if (status == MOTLEY_OK && stored_job_claimed(&tried->stored))
        status = attempt_check_claim(tried, error);
    attempt_release_inputs(tried);
    return status;
}

/* Any attempt may turn out to be the job's last, so each leaves its checkpoints to the store. On a
 * full disk they stay where they are, if they can. */
static void salvage(attempt *tried) {
    motley_error problem = MOTLEY_ERROR_INIT;
    attempt_drop_outputs(tried);
    const bool stay = tried->result.pause_us && !tried->terms.carries_checkpoints;
    if (!stay && !tried->terms.rank && attempt_gather_checkpoints(tried, &problem)) {
        attempt_log(tried, "its checkpoints cannot be kept: %s", problem.message);
        attempt_drop_outputs(tried);
    }
}

/* A job's files are known to its owner by their names alone. */
static void remove_folders(const attempt *tried, char *message) {
    const size_t length = strlen(tried->daemon->data_dir);
    for (char *at = message; (at = strstr(at, tried->daemon->data_dir));) {
        const char *rest = at + length;
        const bool is_scratch =
            strncmp(rest, "/" SCRATCH_FOLDER "/", sizeof SCRATCH_FOLDER + 1) == 0;
        rest += is_scratch ? sizeof SCRATCH_FOLDER + 1 : 0;
        rest += is_scratch ? strspn(rest, "0123456789-") : 0;
        rest += *rest == '/';
        memmove(at, rest, strlen(rest) + 1);
    }
}

static attempt_outcome outcome_of(motley_status status) {
    switch (status) {
    case MOTLEY_OK:
        return ATTEMPT_COMPLETED;
    case MOTLEY_FAILED:
    case MOTLEY_NO_MEMORY:
    case MOTLEY_BUSY:
    case MOTLEY_DEVICE_LOST:
        return ATTEMPT_FAILED_FOR_NOW;
    case STORE_FULL:
        return ATTEMPT_INTERRUPTED;
    default:
        return ATTEMPT_FAILED;
    }
}

/* It grows, as a job that is too large for the disk fills it with each try. */
static int64_t pause_for_room(const attempt *tried) {
    uint32_t earlier = tried->job.attempt - 1;
    return (int64_t)FULL_DISK_PAUSE_US << (earlier < MOST_DOUBLINGS ? earlier : MOST_DOUBLINGS);
}

/* Failing to send its checkpoints does not change how it ended. */
static void send_outputs(attempt *tried, const node_keeper *keeper) {
    motley_error problem = MOTLEY_ERROR_INIT;
    const motley_status status = keeper->send(tried, &problem);
    if (status == MOTLEY_OK)
        return;
    attempt_drop_outputs(tried);
    if (tried->result.outcome != ATTEMPT_COMPLETED)
        return;
    tried->result.outcome = outcome_of(status);
    tried->failure = problem;
}

void attempt_run(attempt *tried) {
    attempt_result *result = &tried->result;
    /* A call that is no job has its blobs here, and answers by itself. */
    const node_keeper *keeper = tried->stored.id ? tried->daemon->node->keeper : &(node_keeper){0};
    motley_status status = keeper->fetch ? keeper->fetch(tried, &tried->failure) : MOTLEY_OK;
    uint64_t start_ns = steady_ns();
    status = status == MOTLEY_OK ? work(tried, &tried->failure) : status;
    if (keeper->fetch && tried->met_damage) /* only this node's copy is */
        status = MOTLEY_FAILED;
    result->outcome = outcome_of(status);
    result->pause_us = status == STORE_FULL ? pause_for_room(tried) : 0;
    if (status != MOTLEY_OK && !*tried->failure.message)
        motley_error_set(&tried->failure, status, "its runner failed, and did not say why");
    (void)pthread_mutex_lock(&tried->lock);
    tried->finished_ns = steady_ns();
    result->duration_us = (int64_t)(tried->finished_ns - start_ns + 999) / 1000;
    /* Work that is done need not be done again; but a limit that was passed stands. */
    if (tried->stop.status && (status != MOTLEY_OK || tried->stop_outcome != ATTEMPT_INTERRUPTED)) {
        result->outcome = tried->stop_outcome;
        tried->failure = tried->stop;
    }
    result->progress = tried->progress;
    (void)pthread_mutex_unlock(&tried->lock);
    if (result->outcome == ATTEMPT_INTERRUPTED && tried->lacked_disk)
        result->pause_us = pause_for_room(tried);
    if (result->outcome != ATTEMPT_COMPLETED)
        salvage(tried);
    attempt_release_folders(tried);
    if (keeper->send)
        send_outputs(tried, keeper);
    remove_folders(tried, tried->failure.message);
    result->reason = tried->failure.message;
}
