/* What a node says of a job that it holds: its progress, its checkpoints and its end. */
#ifndef DAEMON_STORE_ATTEMPTS_H
#define DAEMON_STORE_ATTEMPTS_H

#include "blobs.h"
#include "roster.h"
#include "usage.h"

#define OUTBID_REASON "it was outbid and preempted by more urgent work, and is queued again"

typedef struct log_line {
    struct log_line *next;
    int64_t time_us;
    char text[];
} log_line;

/* `progress` is negative until the work proper has begun. */
void store_report_progress(transaction *within, const lease *held, double progress,
                           const log_line *lines);

/* The first rank tells the others where to find it. */
void store_set_meeting(transaction *within, const lease *held, const char *meeting);

typedef struct named_blobs {
    size_t count;
    const char *const *names;
    const stored_blob *const *blobs; /* their files are in place */
} named_blobs;

/* The job's next attempt starts with these, on whichever node. False if the owner lacks the room.
 */
bool store_set_checkpoints(transaction *within, const lease *held, const named_blobs *files);

/* The same for those that an attempt left on this node's disk when it crashed. */
bool store_keep_checkpoints(transaction *within, int64_t id, const named_blobs *files);

typedef enum attempt_outcome {
    ATTEMPT_COMPLETED,
    ATTEMPT_FAILED,
    ATTEMPT_FAILED_FOR_NOW, /* it is tried again, as often as the job allows */
    ATTEMPT_INTERRUPTED,    /* through no fault of its own, so it waits again */
    ATTEMPT_NOT_BEGUN
} attempt_outcome;

/* Ends with a NULL. */
extern const char *const attempt_outcome_names[];

typedef struct attempt_result {
    attempt_outcome outcome;
    const char *reason;
    int64_t pause_us; /* before an interrupted job starts again */
    int64_t duration_us;
    use_list used; /* in all of the attempt */
    double progress;
    const log_line *lines;
    bool is_repeatable;
    bool confirms_claim; /* of a check */
    named_blobs outputs; /* or its checkpoints, if it did not complete */
} attempt_result;

/* Ends the lease, pays for it, and has the job go on as the result says. Returns whether the
 * outputs were kept. */
bool store_end_attempt(transaction *within, lease *held, const attempt_result *result,
                       const job_rules *rules);

/* Fails with STORE_CONFLICT if the lease is lost. */
motley_status store_find_lease(transaction *within, const pool_node *node, int64_t job,
                               int64_t generation, lease **out_lease, motley_error *error);

#endif
