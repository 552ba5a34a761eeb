/* Bytes that clients store by content id: their routes, and their collection. */
#ifndef DAEMON_BLOBS_H
#define DAEMON_BLOBS_H

#include "daemon/store/store.h"
#include "lib/cid/cid.h"

/* Fails with STORE_FULL unless the disk has `bytes` free beyond blobs.min_free, which is kept for
 * the work that was already accepted. */
motley_status blobs_check_disk(const motleyd *daemon, uint64_t bytes, motley_error *error);

/* The same for that work, which leaves the store the room to cancel jobs and to delete blobs. Any
 * thread may call it. */
motley_status blobs_check_disk_for_outputs(const motleyd *daemon, uint64_t bytes,
                                           motley_error *error);

/* Soon removes what nothing needs any more. */
void blobs_collect(motleyd *daemon);

/* Removes the file of a blob that was published by a write that then failed. */
void blobs_forget_stray(motleyd *daemon, const content_id *cid);

/* folder.c: sets the daemon's `blob_dir` and `draft_dir`, and makes the first. */
motley_status blobs_find_folder(motleyd *daemon, motley_error *error);

/* For store_move: brings the data folder's blobs to the folder that coordinators are to share. */
motley_status blobs_move(motleyd *daemon, transaction *within, motley_error *error);

motley_status blobs_add_routes(motleyd *daemon, motley_error *error);

extern const motleyd_part blobs_part;

#endif
