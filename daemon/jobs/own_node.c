/* The keeper of a coordinator's own node, which has the store at hand. */
#include "daemon/blobs/blobs.h"
#include "daemon/fields.h"
#include "daemon/log.h"
#include "internal.h"
#include "purchase.h"

#include <dirent.h>
#include <stdlib.h>

enum { REPORT_US = 250000, RETRY_US = 500000 };

/* Taking leases */

typedef struct holder {
    transaction *within;
    int64_t owner;
} holder;

static void find_blob(void *context, const char *cid, stored_blob *out_blob) {
    const holder *asked = context;
    (void)store_get_blob(asked->within, asked->owner, cid, out_blob);
}

attempt *attempt_from_store(motleyd *daemon, transaction *within, stored_job *job,
                            const attempt_terms *terms) {
    attempt *tried = attempt_new(daemon, job, terms, find_blob, &(holder){within, job->owner});
    if (!tried)
        transaction_lacks_memory(within);
    return tried;
}

static void start_lease(void *context, lease *held, bool begins_shift) {
    step *doing = context;
    transaction *within = doing->plan.within;
    shift *work =
        begins_shift ? shift_new(&doing->here, &held->held, &held->loaded) : doing->shifts;
    if (work && begins_shift) {
        work->next = doing->shifts;
        doing->shifts = work;
    }
    attempt_terms terms =
        work && work->count ? work->attempts[0]->terms : terms_of_lease(doing, held);
    terms.rank = held->rank;
    stored_job job = stored_job_share(&held->loaded);
    if (job.deadline_us && transaction_is_shared(within)) /* whose clock is the server's */
        job.deadline_us += wall_us() - transaction_now(within);
    attempt *tried = attempt_from_store(doing->daemon, within, &job, &terms);
    if (tried)
        tried->meter_at_us = purchase_first_metering(within, held);
    if (!work && tried)
        attempt_free(tried);
    if (!work || !shift_add(work, &doing->here, tried))
        transaction_lacks_memory(within);
}

static void add_news(step *doing, const own_news *news, const char *meeting) {
    own_news *added = malloc(sizeof *added + strlen(meeting) + 1);
    if (!added) {
        transaction_lacks_memory(doing->plan.within);
        return;
    }
    *added = *news;
    memcpy(added->meeting, meeting, strlen(meeting) + 1);
    added->next = doing->news;
    doing->news = added;
}

static void stop_lease(void *context, int64_t job, int64_t generation, lease_stop why) {
    add_news(context, &(own_news){.job = job, .generation = generation, .why = why}, "");
}

static void tell_meeting(void *context, const lease *held) {
    add_news(context, &(own_news){.job = held->job, .generation = held->generation}, held->meeting);
}

void own_deliver(step *doing, pool_node *node) {
    deliver(doing->plan.within, node, doing->tenures, doing->tenure_count,
            &(courier){start_lease, stop_lease, tell_meeting, doing});
}

void own_follow(struct scheduler *jobs, step *done, bool was_undone) {
    struct node *own = jobs->daemon->node;
    shift *in_order = NULL;
    for (shift *work; (work = done->shifts); in_order = work) {
        done->shifts = work->next;
        work->next = in_order;
    }
    for (shift *work; (work = in_order);) {
        in_order = work->next;
        if (was_undone)
            shift_free(work);
        else
            node_start(own, work);
    }
    for (own_news *news; (news = done->news); free(news)) {
        done->news = news->next;
        if (!was_undone && *news->meeting)
            node_meet(own, news->job, news->generation, news->meeting);
        else if (!was_undone)
            node_stop(own, news->job, news->generation, news->why);
    }
}

/* Writes on a lease */

typedef struct lease_call {
    store_call call;
    struct scheduler *jobs;
    int64_t node, job, generation;
    job_rules rules;
    attempt *tried; /* if the call owns it */
    bool were_outputs_kept;
    attempt_news news;
    device_use *lines; /* with `elapsed_us`, to pay for */
    size_t line_count;
    int64_t elapsed_us, meter_at_us;
} lease_call;

/* NULL when memory is out. */
static lease_call *call_for(const attempt *tried,
                            motley_status (*run)(store_call *, transaction *, motley_error *),
                            void (*done)(store_call *, const motley_error *)) {
    struct scheduler *jobs = tried->daemon->scheduler;
    lease_call *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->call.run = run;
    made->call.done = done;
    made->jobs = jobs;
    made->node = jobs->own_node;
    made->job = tried->stored.id;
    made->generation = tried->stored.generation;
    made->rules = jobs->rules;
    return made;
}

static motley_status find_lease(const lease_call *call, transaction *within, lease **out_lease,
                                motley_error *error) {
    return store_find_lease(within, roster_node(within, call->node), call->job, call->generation,
                            out_lease, error);
}

/* The caller frees both lists, also after a failure. */
static motley_status publish_outputs(const attempt *tried, named_blobs *out_files,
                                     motley_error *error) {
    const char **names = calloc(tried->output_count + 1, sizeof *names);
    const stored_blob **blobs = calloc(tried->output_count + 1, sizeof(stored_blob *));
    *out_files = (named_blobs){tried->output_count, names, blobs};
    if (!names || !blobs)
        return OUT_OF_MEMORY(error);
    for (const job_output *output = tried->outputs; output; output = output->next) {
        *names++ = output->name;
        *blobs++ = &output->draft.blob;
        MOTLEY_TRY(draft_publish(&output->draft, error));
    }
    return MOTLEY_OK;
}

static void free_lists(const named_blobs *files) {
    free((void *)files->names);
    free((void *)files->blobs);
}

static void dispose(lease_call *call, bool were_outputs_kept) {
    for (const job_output *output = call->tried->outputs; output; output = output->next)
        if (output->draft.path && !were_outputs_kept)
            blobs_forget_stray(call->jobs->daemon, &output->draft.blob.cid);
    node_dispose(call->tried);
    free(call);
}

/* Endings */

static motley_status run_recording(store_call *self, transaction *within, motley_error *error) {
    lease_call *call = (lease_call *)self;
    attempt *tried = call->tried;
    lease *held;
    MOTLEY_TRY(find_lease(call, within, &held, error));
    attempt_result result = tried->result;
    result.lines = tried->lines;
    device_use *lines = attempt_use(tried, result.duration_us, &result.used.count);
    result.used.node = call->node;
    result.used.lines = lines;
    result.used.was_paid_before = tried->was_metered;
    motley_status status =
        lines ? publish_outputs(tried, &result.outputs, error) : OUT_OF_MEMORY(error);
    const motley_error cause = *error;
    if (status == MOTLEY_FAILED) { /* no wait for room would mend that */
        result.outcome = ATTEMPT_FAILED_FOR_NOW;
        result.reason = cause.message;
        result.outputs.count = 0;
        status = MOTLEY_OK;
    }
    if (status == MOTLEY_OK)
        call->were_outputs_kept =
            durations_end_attempt(&call->jobs->known, within, held, &result, &call->rules);
    free(lines);
    free_lists(&result.outputs);
    return status;
}

static void record_later(attempt *tried) {
    struct scheduler *jobs = tried->daemon->scheduler;
    tried->next_unrecorded = jobs->unrecorded;
    jobs->unrecorded = tried;
    timer_set(jobs->on_retry, RETRY_US);
}

static void finish_recording(store_call *self, const motley_error *error) {
    lease_call *call = (lease_call *)self;
    call->jobs->recording_count--;
    if (error && error->status != STORE_CONFLICT) {
        record_later(call->tried);
        free(call);
        return;
    }
    if (error)
        log_event(LOG_WARNING, "a result is dropped, as its lease is lost", "{s:s}", "job",
                  call->tried->id);
    if (call->tried->result.outcome != ATTEMPT_COMPLETED)
        scheduler_wake(call->jobs->daemon);
    dispose(call, !error && call->were_outputs_kept);
}

static void record(attempt *tried) {
    lease_call *call = call_for(tried, run_recording, finish_recording);
    if (!call) {
        record_later(tried);
        return;
    }
    call->tried = tried;
    call->jobs->recording_count++;
    store_write(tried->daemon, &call->call);
}

void own_retry(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct scheduler *jobs = context;
    attempt *waiting = jobs->unrecorded;
    jobs->unrecorded = NULL;
    for (attempt *tried; (tried = waiting); record(tried))
        waiting = tried->next_unrecorded;
    scheduler_wake(jobs->daemon);
}

/* Checkpoints */

static motley_status run_carrying(store_call *self, transaction *within, motley_error *error) {
    lease_call *call = (lease_call *)self;
    lease *held;
    named_blobs files;
    MOTLEY_TRY(find_lease(call, within, &held, error));
    const motley_status status = publish_outputs(call->tried, &files, error);
    call->were_outputs_kept = status == MOTLEY_OK && store_set_checkpoints(within, held, &files);
    free_lists(&files);
    return status;
}

static void finish_carrying(store_call *self, const motley_error *error) {
    dispose((lease_call *)self, !error && ((lease_call *)self)->were_outputs_kept);
}

static void carry(attempt *copy) {
    lease_call *call = call_for(copy, run_carrying, finish_carrying);
    if (!call) {
        node_dispose(copy);
        return;
    }
    call->tried = copy;
    store_write(copy->daemon, &call->call);
}

/* A folder of checkpoints that this node finds at its start. */
typedef struct leftover {
    store_call call;
    int64_t job, restarts;
    attempt *copy;
} leftover;

static motley_status run_looking(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    ((leftover *)call)->restarts = store_count_restarts(within, ((leftover *)call)->job);
    return MOTLEY_OK;
}

static motley_status run_keeping(store_call *call, transaction *within, motley_error *error) {
    const leftover *found = (leftover *)call;
    named_blobs files;
    const motley_status status = publish_outputs(found->copy, &files, error);
    if (status == MOTLEY_OK && files.count)
        (void)store_keep_checkpoints(within, found->job, &files);
    free_lists(&files);
    return status;
}

/* The job may end before it runs again, and its outputs are then what the store has. */
static void keep_leftover(motleyd *daemon, leftover *found, const char *folder) {
    motley_error problem = MOTLEY_ERROR_INIT;
    const attempt_terms terms = {.max_log_bytes = setting_int(daemon->settings, "jobs.max_log"),
                                 .max_output_bytes =
                                     setting_int(daemon->settings, "blobs.max_size")};
    found->call.run = run_keeping;
    if (!(found->copy = attempt_new(daemon, &(stored_job){.id = found->job}, &terms, NULL, NULL)))
        return;
    if (attempt_copy_checkpoints(found->copy, folder, &problem) != MOTLEY_OK ||
        store_write_now(daemon, &found->call, &problem) != MOTLEY_OK)
        log_event(LOG_WARNING, "a job's checkpoints are only on this node", "{s:s,s:o}", "job",
                  found->copy->id, "error", text_json(problem.message));
    attempt_free(found->copy);
}

motley_status own_sweep_checkpoints(motleyd *daemon, motley_error *error) {
    char folder[PATH_MAX], path[PATH_MAX];
    DIR *listing =
        path_print(folder, "%s/" CHECKPOINT_FOLDER, daemon->data_dir) ? NULL : opendir(folder);
    motley_status status = MOTLEY_OK;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        leftover found = {.call.run = run_looking};
        if (!parse_id(entry->d_name, &found.job) ||
            path_print(path, "%s/%s", folder, entry->d_name))
            continue;
        if ((status = store_write_now(daemon, &found.call, error)) != MOTLEY_OK)
            break;
        if (found.restarts < 0)
            checkpoints_forget(daemon, found.job);
        else if (found.restarts)
            keep_leftover(daemon, &found, path);
    }
    if (listing)
        (void)closedir(listing);
    return status;
}

/* Progress, and paying as it runs */

static motley_status run_report(store_call *self, transaction *within, motley_error *error) {
    lease_call *call = (lease_call *)self;
    lease *held;
    MOTLEY_TRY(find_lease(call, within, &held, error));
    store_report_progress(within, held, call->news.progress, call->news.lines);
    if (call->news.meeting)
        store_set_meeting(within, held, call->news.meeting);
    if (call->lines)
        call->meter_at_us = purchase_meter(
            within, held,
            &(use_list){call->node, call->lines, call->line_count, .was_paid_before = true},
            call->elapsed_us);
    return held->stop || call->news.meeting ? MOTLEY_PENDING : MOTLEY_OK;
}

/* Where there is something for a node to hear, a step tells it. */
static void finish_report(store_call *self, const motley_error *error) {
    lease_call *call = (lease_call *)self;
    attempt *tried = node_find(call->jobs->daemon->node, call->job, call->generation);
    if (tried && call->lines)
        tried->meter_at_us = self->was_undone || !call->meter_at_us ? call->elapsed_us + RETRY_US
                                                                    : call->meter_at_us;
    if (tried && self->was_undone && call->news.meeting)
        attempt_set_meeting(tried, call->news.meeting);
    if (error && !self->was_undone)
        scheduler_wake(call->jobs->daemon);
    attempt_news_free(&call->news);
    free(call->lines);
    free(call);
}

static void tick(attempt *tried, int64_t now_us) {
    const int64_t elapsed_us = attempt_elapsed_us(tried);
    const bool must_pay = elapsed_us && elapsed_us >= tried->meter_at_us;
    lease_call *call = must_pay || now_us - tried->reported_us >= REPORT_US
                           ? call_for(tried, run_report, finish_report)
                           : NULL;
    if (!call)
        return;
    const bool has_news = attempt_take_news(tried, &call->news);
    call->elapsed_us = elapsed_us;
    call->lines = must_pay ? attempt_use(tried, elapsed_us, &call->line_count) : NULL;
    if (call->lines) {
        tried->meter_at_us = INT64_MAX;
        tried->was_metered = true;
    } else if (!has_news) {
        free(call);
        return;
    }
    tried->reported_us = now_us;
    store_write(tried->daemon, &call->call);
}

const node_keeper own_keeper = {
    .tick = tick, .record = record, .carry = carry, .wake = scheduler_wake};
