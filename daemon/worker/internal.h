/* What the worker's files share. All of it belongs to the loop's thread, except as noted. */
#ifndef DAEMON_WORKER_INTERNAL_H
#define DAEMON_WORKER_INTERNAL_H

#include "daemon/client/client.h"
#include "daemon/node/node.h"
#include "worker.h"

/* With whom, and as whom, it speaks. */
typedef struct contact {
    char url[MAX_ADDRESS + 1];
    int64_t node, epoch; /* 0 until it has joined */
    int64_t lease_us;
} contact;

/* What is to be said of its work. */
typedef struct outbox {
    json_t *news, *results;
    attempt *attempts; /* whose results those are, by `next_unrecorded` */
} outbox;

struct worker {
    motleyd *daemon;
    pthread_mutex_t lock; /* the loop takes it to change `current`, and other threads to read it */
    contact current;
    size_t turn; /* among the coordinators */
    struct exchange *latest;
    struct event *on_due;
    int failures, refusals; /* in a row */
    bool is_pausing, told_taking, is_ready;
    motley_error outcome;

    outbox gathering;
    json_t *batch; /* sent again and again, until it is acknowledged */
    attempt *batched;
    int64_t batch_number;
    uint64_t served_ns, listed_ns;
    uint64_t told_cache;
    json_t *told_models;

    struct cache *cache;
    uint64_t syncs, results;
};

/* link.c */
contact worker_contact(const motleyd *daemon); /* any thread */
void link_wake(motleyd *daemon);
void link_on_due(evutil_socket_t none, short what, void *context);
void link_leave(struct worker *self); /* it blocks */

/* shifts.c: does what an answer says. */
void shifts_follow(struct worker *self, const json_t *answer);

/* outbox.c. The first makes `batch` if there is none and there is something to say. */
void outbox_seal(struct worker *self);
void outbox_acknowledge(struct worker *self);
bool outbox_is_empty(const struct worker *self);

/* For a batch that is too large to be taken: its results become failures, with that cause, and its
 * news is dropped. False if that leaves it as it was. */
bool outbox_give_up(struct worker *self, const char *cause);
extern const node_keeper worker_keeper;

/* transfers.c, on an attempt's thread. */
motley_status transfers_fetch(attempt *tried, motley_error *error);
motley_status transfers_send(attempt *tried, motley_error *error);

/* cache.c: the blobs that it has fetched, of which the least lately used go first. Any thread may
 * call these, and the first three may block. */
motley_status cache_open(motleyd *daemon, struct cache **out_cache, motley_error *error);

/* Keeps the blob until it is released. If it is not there, one caller's `download` puts it there
 * while the others wait. */
motley_status cache_hold(struct cache *kept, const stored_blob *blob, attempt *tried,
                         motley_status (*download)(attempt *, const stored_blob *, motley_error *),
                         motley_error *error);
void cache_release(struct cache *kept, const stored_blob *blob, bool may_be_damaged);

void cache_set_limit(struct cache *kept, int64_t bytes);
void cache_note_speed(struct cache *kept, int64_t bytes, uint64_t ns);
void cache_close(struct cache *kept);

typedef struct cache_figures {
    uint64_t version; /* of cache_list */
    int64_t bytes, count, fetched_bytes, hits;
    double bandwidth; /* 0 until it is known */
} cache_figures;

cache_figures cache_measure(struct cache *kept);
json_t *cache_list(struct cache *kept); /* {CID: true}, of the large ones */

#endif
