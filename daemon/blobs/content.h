/* The bytes of blobs: small ones in memory, and the others as files named by their ids in the
 * daemon's `blob_dir`. Any thread may call these, and they may block. */
#ifndef DAEMON_BLOBS_CONTENT_H
#define DAEMON_BLOBS_CONTENT_H

#include "daemon/store/blobs.h"
#include "lib/files/files.h"

enum { SMALL_BLOB = 64 << 10 };

/* In the data folder; emptied at each start. */
#define SCRATCH_FOLDER "scratch"

/* A file that marks a folder of blobs as a worker's cache, from which any may be removed. */
#define CACHE_MARK ".cache"

/* A blob that is being written. Set `daemon` and zero the rest. */
typedef struct blob_draft {
    const motleyd *daemon;
    stored_blob blob; /* its id is set once it is sealed */
    cid_hasher *hasher;
    char *path; /* in its `draft_dir`, once it has outgrown SMALL_BLOB */
    int file;
} blob_draft;

/* These three fail with STORE_FULL on a full disk. */
motley_status draft_write(blob_draft *draft, const void *bytes, size_t size, motley_error *error);
motley_status draft_seal(blob_draft *draft, motley_error *error);

/* Gives a sealed draft's file its lasting name. It may be repeated. On a coordinator, only from
 * within a write of the store, which keeps it in order with the removal of files. */
motley_status draft_publish(const blob_draft *draft, motley_error *error);

void draft_free(blob_draft *draft);

int blob_path(const motleyd *daemon, const char *cid, char path[PATH_MAX]);

/* Checks the bytes against the id, and fails with MOTLEY_INVALID if they are damaged or gone. The
 * caller closes `*out_file`, which is -1 for a small blob. */
motley_status blob_open(const motleyd *daemon, const stored_blob *blob, int *out_file,
                        motley_error *error);

#endif
