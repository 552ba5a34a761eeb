/* Which blobs there are, who holds each, and for how long. */
#ifndef DAEMON_STORE_BLOBS_H
#define DAEMON_STORE_BLOBS_H

#include "lib/cid/cid.h"
#include "store.h"

typedef struct stored_blob {
    content_id cid;
    int64_t size;
    void *content; /* of a small one, which this owns; NULL if it is a file */
} stored_blob;

/* Whether the owner holds it; an `owner` of 0 is anyone. `out_blob` may be NULL. */
bool store_get_blob(transaction *within, int64_t owner, const char *cid, stored_blob *out_blob);

/* 0 if the owner does not hold it. */
int64_t store_blob_size(transaction *within, int64_t owner, const char *cid);

/* Has the owner hold it for at least `keep_us` more, if it holds it at all. */
bool store_keep_blob(transaction *within, int64_t owner, const char *cid, int64_t keep_us);

/* What a worker sends is kept this long, for the result or the news that names it. The function
 * ends that time early, once a job holds the blob. */
#define WORKER_KEEP_US INT64_C(1800000000)
void store_note_blob_named(transaction *within, int64_t owner, const char *cid);

/* Refuses blobs that would take the owner past its cap on stored bytes. */
motley_status store_check_room(transaction *within, int64_t owner, const stored_blob *const *blobs,
                               size_t count, motley_error *error);

/* The file of a large one is in place by now. */
void store_add_blob(transaction *within, int64_t owner, const stored_blob *blob, int64_t keep_us);

/* Ends the owner's holding, unless a job needs it. */
motley_status store_drop_blob(transaction *within, int64_t owner, const char *cid,
                              motley_error *error);

/* {blobs, next}, as the API gives it: the oldest first. */
json_t *store_list_blobs(transaction *within, int64_t owner, int64_t after, int64_t limit);

/* Ends up to `most` holdings whose time is up, and returns how many. */
int64_t store_expire_blobs(transaction *within, int64_t most);

/* A file outlives its last holding, since the transaction that ends that may yet be undone. A later
 * one forgets such a blob with this, and removes the file. False if there is none left. */
bool store_take_unheld_blob(transaction *within, content_id *out_cid);

/* Whether a file with this name has a row, held or not. */
bool store_knows_blob(transaction *within, const char *cid);

/* Where coordinators that share the store keep its files. Both are "" until one has said. */
typedef struct blob_folder {
    char identity[INSTANCE_SIZE]; /* which a file in it repeats */
    char path[PATH_MAX];
} blob_folder;

void store_get_blob_folder(transaction *within, blob_folder *out_folder);
void store_set_blob_folder(transaction *within, const blob_folder *folder);

#endif
