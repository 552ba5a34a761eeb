#include "content.h"

#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static motley_status cannot_store(int cause, motley_error *error) {
    if (fail_on_disk(cause, "cannot store the blob", error) != MOTLEY_LIMIT)
        return MOTLEY_FAILED;
    return error->status = STORE_FULL;
}

int blob_path(const motleyd *daemon, const char *cid, char path[PATH_MAX]) {
    return path_print(path, "%s/%s", daemon->blob_dir, cid);
}

static int move_to_file(blob_draft *draft) {
    char *path;
    if (asprintf(&path, "%s/XXXXXX", draft->daemon->draft_dir) < 0)
        return ENOMEM;
    draft->file = mkostemp(path, O_CLOEXEC);
    if (draft->file < 0) {
        int cause = errno;
        free(path);
        return cause;
    }
    draft->path = path;
    int cause = write_all(draft->file, draft->blob.content, (size_t)draft->blob.size);
    free(draft->blob.content);
    draft->blob.content = NULL;
    return cause;
}

static int keep_in_memory(stored_blob *blob, const void *bytes, size_t size) {
    char *grown = realloc(blob->content, (size_t)blob->size + size + 1);
    if (!grown)
        return ENOMEM;
    blob->content = grown;
    memcpy(grown + blob->size, bytes, size);
    return 0;
}

motley_status draft_write(blob_draft *draft, const void *bytes, size_t size, motley_error *error) {
    draft->hasher = draft->hasher ? draft->hasher : cid_begin();
    int cause = draft->hasher ? 0 : ENOMEM;
    if (!cause && !draft->path && (size_t)draft->blob.size + size > SMALL_BLOB)
        cause = move_to_file(draft);
    if (!cause)
        cause = draft->path ? write_all(draft->file, bytes, size)
                            : keep_in_memory(&draft->blob, bytes, size);
    if (cause)
        return cannot_store(cause, error);
    cid_add(draft->hasher, bytes, size);
    draft->blob.size += (int64_t)size;
    return MOTLEY_OK;
}

motley_status draft_seal(blob_draft *draft, motley_error *error) {
    if (!draft->hasher)
        MOTLEY_TRY(draft_write(draft, "", 0, error));
    draft->blob.cid = cid_end(draft->hasher);
    draft->hasher = NULL;
    if (!*draft->blob.cid.text)
        return OUT_OF_MEMORY(error);
    if (!draft->path)
        return MOTLEY_OK;
    /* With its id in its name, the next start can tell which file a crash may have left behind. */
    char *named;
    if (asprintf(&named, "%s.%s", draft->path, draft->blob.cid.text) < 0)
        return OUT_OF_MEMORY(error);
    int cause = fdatasync(draft->file) == 0 && rename(draft->path, named) == 0 ? 0 : errno;
    free(cause ? named : draft->path);
    if (cause)
        return cannot_store(cause, error);
    draft->path = named;
    (void)close(draft->file);
    draft->file = -1;
    return MOTLEY_OK;
}

/* It replaces a file that is there, which may be damaged. */
motley_status draft_publish(const blob_draft *draft, motley_error *error) {
    if (!draft->path)
        return MOTLEY_OK;
    char second[PATH_MAX], lasting[PATH_MAX];
    int cause = path_print(second, "%s.link", draft->path);
    cause = cause ? cause : blob_path(draft->daemon, draft->blob.cid.text, lasting);
    if (cause)
        return cannot_store(cause, error);
    if (link(draft->path, second) != 0 || rename(second, lasting) != 0)
        cause = errno;
    (void)unlink(second); /* rename leaves it if both names were of one file */
    *strrchr(lasting, '/') = '\0';
    cause = cause ? cause : sync_folder(lasting);
    return cause ? cannot_store(cause, error) : MOTLEY_OK;
}

void draft_free(blob_draft *draft) {
    (void)cid_end(draft->hasher);
    if (draft->path) {
        if (draft->file >= 0)
            (void)close(draft->file);
        (void)unlink(draft->path);
    }
    free(draft->path);
    free(draft->blob.content);
    *draft = (blob_draft){.daemon = draft->daemon};
}

static int hash_file(int file, content_id *out_cid) {
    enum { PIECE = 256 << 10 };
    char *piece = malloc(PIECE);
    cid_hasher *hasher = cid_begin();
    int cause = piece && hasher ? 0 : ENOMEM;
    ssize_t got = 1;
    for (off_t offset = 0; !cause && got; offset += got) {
        got = pread(file, piece, PIECE, offset);
        if (got < 0)
            cause = errno;
        else
            cid_add(hasher, piece, (size_t)got);
    }
    *out_cid = cid_end(hasher);
    free(piece);
    return cause;
}

motley_status blob_open(const motleyd *daemon, const stored_blob *blob, int *out_file,
                        motley_error *error) {
    char path[PATH_MAX];
    content_id found = {""};
    int cause = 0, file = -1;
    if (blob->content) {
        found = cid_of(blob->content, (size_t)blob->size);
        cause = *found.text ? 0 : ENOMEM;
    } else {
        cause = blob_path(daemon, blob->cid.text, path);
        file = cause ? -1 : open(path, O_RDONLY | O_CLOEXEC);
        cause = cause ? cause : file < 0 ? errno : hash_file(file, &found);
    }
    if (!cause && strcmp(found.text, blob->cid.text) == 0) {
        *out_file = file;
        return MOTLEY_OK;
    }
    if (file >= 0)
        (void)close(file);
    if (cause && cause != ENOENT)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot read the blob %s: %s", blob->cid.text,
                           strerror(cause));
    log_event(LOG_ERROR, "a blob is damaged", "{s:s}", "cid", blob->cid.text);
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "the blob %s is damaged: %s; upload it again",
                       blob->cid.text,
                       cause ? "its file is gone" : "its bytes do not match its id");
}
