/* The store: all that must survive a crash, behind whole operations such as "end this attempt under
 * this lease". The other headers of this folder declare those; they run on a thread of the store's,
 * from within a store_call, and only they know any SQL. */
#ifndef DAEMON_STORE_H
#define DAEMON_STORE_H

#include "daemon/daemon.h"

/* What an operation is given: one transaction on one connection. */
typedef struct transaction transaction;

/* The caller puts it first in a struct of its own, which lives until `done`. */
typedef struct store_call {
    /* On the store's thread. An operation that refuses has changed nothing. */
    motley_status (*run)(struct store_call *self, transaction *within, motley_error *error);
    /* On the loop's, once the changes are on the disk. `error` is NULL if all went well. */
    void (*done)(struct store_call *self, const motley_error *error);
    /* The store's own: */
    struct store_call *next;
    motley_error error;
    bool was_undone; /* the database failed, and not the operation; it may be worth another try */
} store_call;

/* Writes run in order. Those that wait together share one transaction, and so one flush to the
 * disk. A read sees every write whose `done` has been called, and waits for none. */
void store_write(motleyd *daemon, store_call *call);
void store_read(motleyd *daemon, store_call *call);

/* Runs a write on this thread, without `done`. Only while the parts start. */
motley_status store_write_now(motleyd *daemon, store_call *call, motley_error *error);

typedef struct ended_job {
    int64_t id, owner;
    int state; /* a job_state; JOB_STATE_COUNT, with no owner, if another coordinator ended it */
} ended_job;

/* `hear` is called on the loop's thread for each job that has ended, once that is on the disk. */
void store_watch_jobs(motleyd *daemon, void (*hear)(motleyd *daemon, const ended_job *job));

/* One time for the whole transaction, in microseconds since 1970. */
int64_t transaction_now(const transaction *within);

bool transaction_has_failed(const transaction *within);

/* Whether other coordinators may use the store; and the NOTICE_ bits that they are to hear. */
bool transaction_is_shared(const transaction *within);
void transaction_announce(transaction *within, uint32_t notices);

/* Has it undone, for an operation that could not allocate. */
void transaction_lacks_memory(transaction *within);

/* Gives `made` back, and does the same if that is NULL. */
json_t *transaction_need(transaction *within, json_t *made);

/* Takes `item`, and does the same if it cannot. */
void transaction_append(transaction *within, json_t *array, json_t *item);

/* For operations, beside the statuses of base.h: the words for 402, 403, 404, 409 and 507. */
enum { STORE_UNFUNDED = 100, STORE_FORBIDDEN, STORE_ABSENT, STORE_CONFLICT, STORE_FULL };

int store_http_status(motley_status status);

/* Answers a request with an operation's error. */
void store_fail_request(http_request *request, const motley_error *error);

/* A call that answers a request with JSON. The caller's struct starts with this one. */
typedef struct store_request {
    store_call call;
    motleyd *daemon;
    http_request *request; /* `run` may read it, as it does not change until it is answered */
    json_t *body;          /* the request's, or NULL; released with the call */
    json_t *reply;         /* for `run` to set */
} store_request;

/* Makes `size` zeroed bytes, with store_request_done as their `done`. Without the memory, it
 * answers the request and returns NULL. It takes `body` either way. */
void *store_request_new(motleyd *daemon, http_request *request, json_t *body, size_t size,
                        motley_status (*run)(store_call *, transaction *, motley_error *));

/* Answers with the reply or the error, and frees the call. */
void store_request_done(store_call *call, const motley_error *error);

/* Answers a request with what a read sets as its reply. */
void store_answer_read(motleyd *daemon, http_request *request,
                       motley_status (*run)(store_call *, transaction *, motley_error *));

bool store_is_shared(const motleyd *daemon);

/* Copies the daemon's SQLite store into an empty one on PostgreSQL. No part has started. */
motley_status store_move(motleyd *daemon, const char *url,
                         motley_status (*finish)(motleyd *, transaction *, motley_error *),
                         motley_error *error);

extern const motleyd_part store_part;

#endif
