/* A runner's own folders: the attempt's scratch, and the job's checkpoints, which outlast it. */
#include "attempt.h"
#include "daemon/blobs/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 18 };

static int find_checkpoints(const motleyd *daemon, int64_t id, char path[PATH_MAX]) {
    return path_print(path, "%s/" CHECKPOINT_FOLDER "/%" PRId64, daemon->data_dir, id);
}

/* Those that are carried come from the store each time, so none outlasts its attempt here. */
int attempt_find_checkpoints(const attempt *tried, char path[PATH_MAX]) {
    return tried->terms.carries_checkpoints
               ? path_print(path, "%s/" SCRATCH_FOLDER "/%s-%" PRId64 "-1", tried->daemon->data_dir,
                            tried->id, tried->stored.generation)
               : find_checkpoints(tried->daemon, tried->stored.id, path);
}

/* They are copied, since the job will write over them. `blobs` has one for each of `files`. */
static motley_status copy_checkpoints(attempt *tried, json_t *files, job_input *blobs,
                                      const char *folder, motley_error *error) {
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at), blobs++) {
        const char *name = json_object_iter_key(at);
        if (strncmp(name, MOTLEY_CHECKPOINTS, strlen(MOTLEY_CHECKPOINTS)) != 0)
            continue;
        MOTLEY_TRY(check_file_name(files, name, error));
        MOTLEY_TRY(attempt_open_blob(tried, blobs, error));
        char path[PATH_MAX];
        int cause = path_print(path, "%s/%s", folder, name + strlen(MOTLEY_CHECKPOINTS));
        cause = cause ? cause : make_folder_of(path);
        cause = cause ? cause : write_new_file(path, blobs->bytes, (size_t)blobs->blob.size);
        if (cause)
            return attempt_fail_on_disk(cause, "cannot copy a checkpoint", error);
    }
    return MOTLEY_OK;
}

static motley_status make_checkpoints(attempt *tried, const char *path, motley_error *error) {
    json_t *inputs = tried->stored.spec.inputs, *carried = tried->stored.checkpoints;
    const bool were_carried = json_object_size(carried) > 0;
    const char *scratch;
    char fresh[PATH_MAX];
    /* The second is from a time when this node was the pool's only one. */
    if (access(path, F_OK) == 0 ||
        (!were_carried && !find_checkpoints(tried->daemon, tried->stored.id, fresh) &&
         rename(fresh, path) == 0))
        return MOTLEY_OK;
    MOTLEY_TRY(tried->job.folder(&tried->job, MOTLEY_FOLDER_SCRATCH, &scratch, error));
    int cause = path_print(fresh, "%s/.checkpoints", scratch);
    cause = cause ? cause : make_folder(fresh);
    if (!cause)
        MOTLEY_TRY(copy_checkpoints(tried, were_carried ? carried : inputs,
                                    tried->inputs + (were_carried ? json_object_size(inputs) : 0),
                                    fresh, error));
    cause = cause ? cause : make_folder_of(path);
    cause = cause ? cause : rename(fresh, path) == 0 ? 0 : errno;
    return cause ? attempt_fail_on_disk(cause, "cannot make its folder", error) : MOTLEY_OK;
}

static motley_status give_folder(motley_job *job, uint32_t which, const char **out_path,
                                 motley_error *error) {
    attempt *tried = (attempt *)job;
    const bool is_scratch = which == MOTLEY_FOLDER_SCRATCH;
    if (!is_scratch && (which != MOTLEY_FOLDER_CHECKPOINTS || !tried->stored.id))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the job has no folder %u", which);
    char **kept = is_scratch ? &tried->scratch : &tried->checkpoints, path[PATH_MAX];
    if (!*kept) {
        int cause = is_scratch
                        ? path_print(path, "%s/" SCRATCH_FOLDER "/%s-%" PRId64 "-0",
                                     tried->daemon->data_dir, tried->id, tried->stored.generation)
                        : attempt_find_checkpoints(tried, path);
        cause = cause || !is_scratch ? cause : make_folder(path);
        if (cause)
            return attempt_fail_on_disk(cause, "cannot make its folder", error);
        if (!is_scratch)
            MOTLEY_TRY(make_checkpoints(tried, path, error));
        if (!(*kept = strdup(path)))
            return OUT_OF_MEMORY(error);
        tried->writes_files = true;
        tried->has_checkpoints |= !is_scratch;
    }
    *out_path = *kept;
    return MOTLEY_OK;
}

/* Files as outputs */

typedef struct gathering {
    attempt *tried;
    const char *prefix;
    bool may_be_stopped;
    bool is_in_use; /* by a program that still runs, so no mode may be changed */
    char *piece;
    motley_status status;
    motley_error *error;
} gathering;

static motley_status gather_file(const gathering *doing, int file, const char *name) {
    motley_job *job = &doing->tried->job;
    for (ssize_t size = 1; size;) {
        if ((size = read(file, doing->piece, PIECE_BYTES)) < 0)
            return MOTLEY_FAIL(doing->error, MOTLEY_FAILED, "cannot read the output \"%.100s\": %s",
                               name, strerror(errno));
        MOTLEY_TRY(job->write_bytes(job, name, doing->piece, (uint64_t)size, doing->error));
        if (doing->may_be_stopped)
            MOTLEY_TRY(job->checkpoint(job, 1, doing->error));
    }
    return attempt_seal_output(doing->tried, name, doing->error);
}

static int gather_entry(void *context, const tree_entry *entry) {
    gathering *doing = context;
    const bool is_folder = S_ISDIR(entry->info.st_mode);
    char name[PATH_MAX];
    if (!is_folder && !S_ISREG(entry->info.st_mode)) {
        attempt_log(doing->tried, "\"%.200s\" is no plain file, and so no output", entry->path);
        return 0;
    }
    if (!doing->is_in_use)
        (void)!fchmodat(entry->folder, entry->name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    if (is_folder || path_print(name, "%s%s", doing->prefix, entry->path))
        return is_folder ? 0 : ENAMETOOLONG;
    const int file =
        openat(entry->folder, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno;
    doing->status = gather_file(doing, file, name);
    (void)close(file);
    return doing->status == MOTLEY_OK ? 0 : ECANCELED;
}

static motley_status gather(gathering doing, const char *path) {
    if (!(doing.piece = malloc(PIECE_BYTES)))
        return OUT_OF_MEMORY(doing.error);
    if (!doing.is_in_use)
        (void)chmod(path, S_IRWXU);
    const int cause = walk_tree(path, gather_entry, &doing);
    free(doing.piece);
    return doing.status || !cause ? doing.status
                                  : MOTLEY_FAIL(doing.error, MOTLEY_LIMIT,
                                                "cannot gather its outputs: %s", strerror(cause));
}

static motley_status write_folder(motley_job *job, const char *path, motley_error *error) {
    return gather((gathering){(attempt *)job, "", true, .error = error}, path);
}

motley_status attempt_gather_checkpoints(attempt *tried, motley_error *error) {
    char path[PATH_MAX];
    if (!tried->checkpoints && (tried->job.attempt == 1 || !tried->stored.id))
        return MOTLEY_OK;
    return attempt_find_checkpoints(tried, path)
               ? MOTLEY_OK
               : gather((gathering){tried, MOTLEY_CHECKPOINTS, .error = error}, path);
}

motley_status attempt_copy_checkpoints(attempt *copy, const char *folder, motley_error *error) {
    return gather((gathering){copy, MOTLEY_CHECKPOINTS, .is_in_use = true, .error = error}, folder);
}

void attempt_offer_folders(attempt *tried) {
    tried->job.folder = give_folder;
    tried->job.write_folder = write_folder;
}

void attempt_release_folders(attempt *tried) {
    if (tried->scratch)
        (void)remove_tree(tried->scratch);
    if (tried->checkpoints && tried->terms.carries_checkpoints)
        (void)remove_tree(tried->checkpoints);
    free(tried->scratch);
    free(tried->checkpoints);
    tried->scratch = tried->checkpoints = NULL;
}

/* The checkpoints of jobs that have ended */

typedef struct clearing {
    chore chore;
    char path[PATH_MAX];
} clearing;

static void clear(chore *self) {
    (void)remove_tree(((clearing *)self)->path);
}

static void free_clearing(chore *self) {
    free(self);
}

void checkpoints_forget(motleyd *daemon, int64_t id) {
    clearing wish = {.chore = {.work = clear, .done = free_clearing}};
    clearing *task = !find_checkpoints(daemon, id, wish.path) && access(wish.path, F_OK) == 0
                         ? malloc(sizeof *task)
                         : NULL;
    if (!task)
        return;
    *task = wish;
    chore_start(daemon, &task->chore);
}
