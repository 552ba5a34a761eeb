/* One try at a leased job. Any thread makes it, a shift's thread runs it, and the loop's records
 * its end. While it runs, other threads use only the calls marked so. */
#ifndef DAEMON_NODE_ATTEMPT_H
#define DAEMON_NODE_ATTEMPT_H

#include "daemon/access/access.h"
#include "daemon/blobs/content.h"
#include "daemon/chores.h"
#include "daemon/market/meters.h"
#include "daemon/store/leases.h"
#include "kinds.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct job_input {
    stored_blob blob;
    const void *bytes; /* once it is checked; mapped if the blob is a file */
} job_input;

typedef struct job_output {
    struct job_output *next;
    blob_draft draft;
    motley_view shape; /* of a tensor file, whole; else its struct_size is 0 */
    int64_t rows_written;
    bool is_sealed;
    bool was_sent; /* to a coordinator */
    char name[];
} job_output;

typedef struct attempt_terms {
    char owner[OWNER_SIZE];
    int64_t max_run_us; /* or NO_CAP */
    int64_t max_log_bytes, max_output_bytes;
    int32_t rank;
    bool carries_checkpoints; /* to the store, as its next attempt may be elsewhere */
} attempt_terms;

typedef struct attempt {
    motley_job job; /* first: what the runner is given */
    motley_job_request request;
    char id[24];
    stored_job stored;
    motleyd *daemon;
    attempt_terms terms;
    int64_t output_room;

    /* In the order of stored_job_visit_blobs. */
    job_input *blobs, *inputs;
    size_t blob_count;
    char *model_path, *scratch, *checkpoints;
    atomic_bool writes_files; /* which only the disk's free room tells of */
    atomic_bool lacked_disk, has_checkpoints;
    bool met_damage;   /* one of its blobs was not what its id says */
    void *caller;      /* of a call that is no job */
    bool shares_blobs; /* with a function, which owns their contents */
    job_output *outputs;
    size_t output_count;
    attempt_result result; /* once it has run */
    motley_error failure;

    pthread_mutex_t lock; /* for these: */
    motley_task *task;
    motley_error stop; /* its status is MOTLEY_OK until it is told to stop */
    attempt_outcome stop_outcome;
    uint64_t started_ns, finished_ns; /* of its work; each is 0 before */
    tally *used;
    double progress;
    bool has_news;
    log_line *lines, **lines_end;
    int64_t log_bytes;
    char *meeting; /* where the first rank is */

    /* The node's own. */
    struct shift *shift; /* NULL once it has ended */
    struct attempt *next_in_node, **place_in_node;
    chore ended;
    bool was_told_to_stop, has_met;
    int64_t carried_us;
    uint64_t carried_state;

    /* Its keeper's own. */
    struct attempt *next_unrecorded;
    int64_t reported_us;
    int64_t meter_at_us; /* how far into it it is next paid for */
    bool was_metered;
    size_t held_blobs; /* in a worker's cache */
} attempt;

/* Sets the blob's size, and its content if that is at hand. One that is neither there nor a file
 * counts as damaged when it is read. */
typedef void blob_finder(void *context, const char *cid, stored_blob *out_blob);

/* Takes `job`. NULL when memory is out. */
attempt *attempt_new(motleyd *daemon, stored_job *job, const attempt_terms *terms,
                     blob_finder *find, void *context);

/* One that never runs, and has no use but to hold a copy of the other's checkpoints. */
attempt *attempt_for_checkpoints(const attempt *tried);
void attempt_free(attempt *tried);

/* For a call that is no job: a copy of `pattern`, which was never run and outlives it. It has one
 * more input, and no id. */
attempt *attempt_for_call(const attempt *pattern, int64_t number, const char *input,
                          const void *bytes, size_t size);

/* Blocks, and sets `result`. */
void attempt_run(attempt *tried);

/* Any thread may call these. The first reason to stop stands. */
void attempt_stop(attempt *tried, attempt_outcome outcome, const char *reason);
motley_status attempt_check_stop(attempt *tried, motley_error *error);
__attribute__((format(printf, 2, 3))) void attempt_log(attempt *tried, const char *format, ...);

typedef struct attempt_news {
    double progress;
    log_line *lines;
    char *meeting; /* from the first rank */
} attempt_news;

/* Whether anything is new since the last call. */
bool attempt_take_news(attempt *tried, attempt_news *out_news);
void attempt_news_free(attempt_news *news);

/* Only the first call counts. The second gives NULL until then, and the attempt owns the text. */
void attempt_set_meeting(attempt *tried, const char *meeting);
const char *attempt_get_meeting(attempt *tried);

/* 0 before it has begun. */
int64_t attempt_elapsed_us(attempt *tried);

/* All that it has used in so long. The caller frees the lines; NULL when memory is out. */
device_use *attempt_use(attempt *tried, int64_t elapsed_us, size_t *out_count);

/* Stops it past its deadline, its time or the disk's room. */
void attempt_enforce_limits(attempt *tried, int64_t now_us);

void log_lines_free(log_line *lines);

/* files.c: the job's services that read and write blobs. */
void attempt_offer_files(attempt *tried);
motley_status attempt_open_blob(attempt *tried, job_input *input, motley_error *error);
motley_status attempt_place_blob(attempt *tried, const char *folder, const char *name,
                                 const stored_blob *blob, motley_error *error);
motley_status attempt_seal_outputs(attempt *tried, motley_error *error);
motley_status attempt_seal_output(attempt *tried, const char *name, motley_error *error);
void attempt_release_inputs(attempt *tried);
void attempt_drop_outputs(attempt *tried);
motley_status attempt_fail_on_disk(int cause, const char *doing, motley_error *error);

/* folders.c: those that give it folders, and make outputs of what is in them. */
void attempt_offer_folders(attempt *tried);
motley_status attempt_gather_checkpoints(attempt *tried, motley_error *error);
motley_status attempt_copy_checkpoints(attempt *copy, const char *folder, motley_error *error);
int attempt_find_checkpoints(const attempt *tried, char path[PATH_MAX]);
void attempt_release_folders(attempt *tried);

/* Those that a lone node keeps between attempts: where, and their removal. */
#define CHECKPOINT_FOLDER "checkpoints"
void checkpoints_forget(motleyd *daemon, int64_t id);

/* checking.c: sets the result's `confirms_claim`. */
motley_status attempt_check_claim(attempt *tried, motley_error *error);

#endif
