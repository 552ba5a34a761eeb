/* Where blobs' files are. Coordinators that share a store must share that folder too, so the store
 * and a file in the folder both have the pool's identity. */
#include "blobs.h"
#include "content.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MARK_FILE ".pool"

static motley_status use_folder(motleyd *daemon, const char *given, motley_error *error) {
    char own[PATH_MAX];
    int cause = path_print(own, "%s/blobs", daemon->data_dir);
    const char *folder = *given ? given : own;
    cause = cause ? cause : make_folder(folder);
    cause = cause ? cause : realpath(folder, daemon->blob_dir) ? 0 : errno;
    cause = cause ? cause : sync_folder(daemon->data_dir);
    if (!cause && strcmp(daemon->blob_dir, own) == 0)
        cause = path_print(daemon->draft_dir, "%s/" SCRATCH_FOLDER, daemon->data_dir);
    else if (!cause)
        cause = path_print(daemon->draft_dir, "%s/.drafts/%s", daemon->blob_dir, daemon->instance);
    return cause ? fail_on_disk(cause, folder, error) : MOTLEY_OK;
}

static int find_mark(const char *folder, const blob_folder *known, char path[PATH_MAX]) {
    return path_print(path, "%s/" MARK_FILE "-%s", folder, known->identity);
}

static motley_status mark_folder(const motleyd *daemon, transaction *within, motley_error *error) {
    blob_folder made;
    char path[PATH_MAX];
    draw_hex(made.identity, sizeof made.identity);
    memcpy(made.path, daemon->blob_dir, sizeof made.path);
    int cause = find_mark(made.path, &made, path);
    cause = cause ? cause : write_new_file(path, "", 0);
    cause = cause ? cause : sync_folder(made.path);
    if (cause)
        return fail_on_disk(cause, made.path, error);
    store_set_blob_folder(within, &made);
    return MOTLEY_OK;
}

typedef struct search {
    store_call call;
    motleyd *daemon;
} search;

static motley_status find_shared(store_call *call, transaction *within, motley_error *error) {
    motleyd *daemon = ((search *)call)->daemon;
    const char *given = setting_text(daemon->settings, "blobs.dir", 0);
    blob_folder known;
    char mark[PATH_MAX];
    store_get_blob_folder(within, &known);
    if (!*known.identity) {
        MOTLEY_TRY(use_folder(daemon, given, error));
        return mark_folder(daemon, within, error);
    }
    given = *given ? given : known.path;
    if (find_mark(given, &known, mark) || access(mark, F_OK) != 0)
        return MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "%.300s is not this pool's folder of blobs, which the first coordinator had "
            "at %.300s and which has the file " MARK_FILE "-%s; share that folder, and "
            "set blobs.dir to where it is here",
            given, known.path, known.identity);
    return use_folder(daemon, given, error);
}

/* A worker's is a cache, and its own. */
motley_status blobs_find_folder(motleyd *daemon, motley_error *error) {
    char mark[PATH_MAX];
    if (!daemon->store)
        return use_folder(daemon, "", error);
    MOTLEY_TRY(store_is_shared(daemon)
                   ? store_write_now(daemon, &(search){{.run = find_shared}, daemon}.call, error)
                   : use_folder(daemon, setting_text(daemon->settings, "blobs.dir", 0), error));
    if (!path_print(mark, "%s/" CACHE_MARK, daemon->blob_dir))
        (void)unlink(mark);
    return MOTLEY_OK;
}

/* Moving */

static int bring_file(const motleyd *daemon, const char *folder, const char *cid) {
    char from[PATH_MAX], to[PATH_MAX], copy[PATH_MAX];
    int cause = path_print(from, "%s/%s", folder, cid);
    cause = cause ? cause : blob_path(daemon, cid, to);
    if (cause || link(from, to) == 0 || errno == EEXIST)
        return cause;
    cause = path_print(copy, "%s/%s", daemon->draft_dir, cid);
    cause = cause ? cause : make_folder_of(copy);
    cause = cause ? cause : remove_tree(copy);
    cause = cause ? cause : copy_file(from, copy);
    return cause ? cause : rename(copy, to) == 0 ? 0 : errno;
}

motley_status blobs_move(motleyd *daemon, transaction *within, motley_error *error) {
    char own[PATH_MAX];
    MOTLEY_TRY(use_folder(daemon, setting_text(daemon->settings, "blobs.dir", 0), error));
    DIR *listing = path_print(own, "%s/blobs", daemon->data_dir) ? NULL : opendir(own);
    int cause = 0;
    for (const struct dirent *entry; listing && !cause && (entry = readdir(listing));)
        cause = cid_is_valid(entry->d_name) ? bring_file(daemon, own, entry->d_name) : 0;
    if (listing)
        (void)closedir(listing);
    return cause ? fail_on_disk(cause, daemon->blob_dir, error)
                 : mark_folder(daemon, within, error);
}
