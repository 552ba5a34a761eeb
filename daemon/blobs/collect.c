/* Keeps the data folder from filling: removes old jobs, unneeded blobs and what a crash left. */
#include "blobs.h"
#include "content.h"
#include "daemon/chores.h"
#include "daemon/store/jobs.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A step is short, as every write waits for it. */
enum { ROWS_A_STEP = 500, FILES_A_STEP = 8 };
#define LONGEST_PAUSE_US INT64_C(60000000)
#define SHORTEST_PAUSE_US INT64_C(100000)

/* For a whole write-ahead log, and for the store to take it in. */
#define STORE_ROOM (UINT64_C(32) << 20)

struct blobs {
    store_call step;
    motleyd *daemon;
    struct event *timer;
    _Atomic uint64_t min_free;
    int64_t keep_jobs_us; /* the step's own copy */
    size_t removed_count;
    content_id removed[FILES_A_STEP];
    bool is_collecting, is_wanted, has_removed;
};

static motley_status check_folder(const char *folder, uint64_t bytes, uint64_t kept,
                                  const char *keeper, motley_error *error) {
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0)
        return fail_on_disk(errno, "the data folder", error);
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (!disk.f_blocks || (free_bytes >= kept && free_bytes - kept >= bytes))
        return MOTLEY_OK;
    char texts[2][BYTES_TEXT_SIZE];
    return MOTLEY_FAIL(error, STORE_FULL,
                       "the disk is too full for this: %s is free, and %s keeps %s",
                       bytes_text(free_bytes, texts[0]), keeper, bytes_text(kept, texts[1]));
}

static motley_status check_free(const motleyd *daemon, uint64_t bytes, uint64_t kept,
                                const char *keeper, motley_error *error) {
    const bool is_apart =
        strncmp(daemon->draft_dir, daemon->blob_dir, strlen(daemon->blob_dir)) == 0;
    if (is_apart)
        MOTLEY_TRY(check_folder(daemon->blob_dir, bytes, kept, keeper, error));
    return check_folder(daemon->data_dir, is_apart ? 0 : bytes, kept, keeper, error);
}

motley_status blobs_check_disk(const motleyd *daemon, uint64_t bytes, motley_error *error) {
    return check_free(daemon, bytes, daemon->blobs->min_free, "blobs.min_free", error);
}

motley_status blobs_check_disk_for_outputs(const motleyd *daemon, uint64_t bytes,
                                           motley_error *error) {
    uint64_t half = daemon->blobs->min_free / 2;
    return check_free(daemon, bytes, half < STORE_ROOM ? half : STORE_ROOM, "the store", error);
}

/* A file is set aside within the write that forgets it, and removed once that has committed. If the
 * write is undone it is put back, as another coordinator may have stored it anew meanwhile. */

static int find_aside(const motleyd *daemon, const char *cid, char path[PATH_MAX]) {
    return path_print(path, "%s/aside.%s", daemon->draft_dir, cid);
}

static void set_aside(const motleyd *daemon, const char *cid) {
    char path[PATH_MAX], aside[PATH_MAX];
    if (cid_is_valid(cid) && !blob_path(daemon, cid, path) && !find_aside(daemon, cid, aside))
        (void)rename(path, aside);
}

static void put_back(const motleyd *daemon, const char *cid) {
    char path[PATH_MAX], aside[PATH_MAX];
    if (!blob_path(daemon, cid, path) && !find_aside(daemon, cid, aside) && link(aside, path) == 0)
        (void)sync_folder(daemon->blob_dir);
}

typedef struct removal {
    chore chore;
    char path[PATH_MAX];
} removal;

static void remove_file(chore *self) {
    (void)unlink(((removal *)self)->path);
}

static void free_removal(chore *self) {
    free(self);
}

static void end_aside(motleyd *daemon, const char *cid, bool was_undone) {
    char aside[PATH_MAX];
    removal *task = malloc(sizeof *task);
    if (was_undone)
        put_back(daemon, cid);
    if (task && !find_aside(daemon, cid, aside) &&
        !path_print(task->path, "%s-%" PRIu64, aside, steady_ns()) &&
        rename(aside, task->path) == 0) {
        task->chore = (chore){.work = remove_file, .done = free_removal};
        chore_start(daemon, &task->chore);
    } else {
        free(task);
    }
}

static motley_status run_step(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    struct blobs *blobs = (struct blobs *)call;
    while (blobs->removed_count < FILES_A_STEP &&
           store_take_unheld_blob(within, &blobs->removed[blobs->removed_count]))
        set_aside(blobs->daemon, blobs->removed[blobs->removed_count++].text);
    int64_t removed = (int64_t)blobs->removed_count;
    removed += store_expire_jobs(within, blobs->keep_jobs_us, ROWS_A_STEP);
    blobs->has_removed = removed + store_expire_blobs(within, ROWS_A_STEP) > 0;
    return MOTLEY_OK;
}

static void finish_step(store_call *call, const motley_error *error) {
    struct blobs *blobs = (struct blobs *)call;
    blobs->is_collecting = false;
    while (blobs->removed_count)
        end_aside(blobs->daemon, blobs->removed[--blobs->removed_count].text, error != NULL);
    if (!error && (blobs->has_removed || blobs->is_wanted))
        blobs_collect(blobs->daemon);
}

void blobs_collect(motleyd *daemon) {
    struct blobs *blobs = daemon->blobs;
    blobs->is_wanted = blobs->is_collecting;
    if (blobs->is_collecting || daemon->is_draining)
        return;
    blobs->is_collecting = true;
    blobs->keep_jobs_us = setting_int(daemon->settings, "jobs.keep") / 1000;
    store_write(daemon, &blobs->step);
}

static void on_timer(evutil_socket_t none, short what, void *daemon) {
    (void)none, (void)what;
    blobs_collect(daemon);
}

typedef struct stray {
    store_call call;
    motleyd *daemon;
    content_id cid;
} stray;

static motley_status remove_stray(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    const stray *file = (stray *)call;
    (store_knows_blob(within, file->cid.text) ? put_back : set_aside)(file->daemon, file->cid.text);
    return MOTLEY_OK;
}

static void free_stray(store_call *call, const motley_error *error) {
    stray *file = (stray *)call;
    end_aside(file->daemon, file->cid.text, error != NULL);
    free(file);
}

void blobs_forget_stray(motleyd *daemon, const content_id *cid) {
    stray *file = malloc(sizeof *file);
    if (!file)
        return;
    *file = (stray){{.run = remove_stray, .done = free_stray}, daemon, *cid};
    store_write(daemon, &file->call);
}

/* Only files that a draft names are doubted, so a store that was swapped costs no blob. */
static motley_status clear_scratch(motleyd *daemon, const char *folder, motley_error *error) {
    DIR *listing = daemon->store ? opendir(folder) : NULL;
    motley_status status = MOTLEY_OK;
    for (const struct dirent *entry; listing && !status && (entry = readdir(listing));) {
        const char *dot = strchr(entry->d_name, '.');
        if (!dot || !cid_is_valid(dot + 1))
            continue;
        stray file = {.call.run = remove_stray, .daemon = daemon};
        memcpy(file.cid.text, dot + 1, sizeof file.cid.text);
        status = store_write_now(daemon, &file.call, error);
    }
    if (listing)
        (void)closedir(listing);
    int cause = status ? 0 : remove_tree(folder);
    cause = cause ? cause : make_folder(folder);
    return cause ? fail_on_disk(cause, folder, error) : status;
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct blobs *blobs = daemon->blobs = calloc(1, sizeof *blobs);
    if (!blobs)
        return OUT_OF_MEMORY(error);
    blobs->step = (store_call){.run = run_step, .done = finish_step};
    blobs->daemon = daemon;
    blobs->timer = event_new(daemon->base, -1, EV_PERSIST, on_timer, daemon);
    if (!blobs->timer)
        return OUT_OF_MEMORY(error);
    char scratch[PATH_MAX];
    MOTLEY_TRY(blobs_find_folder(daemon, error));
    if (path_print(scratch, "%s/" SCRATCH_FOLDER, daemon->data_dir))
        return fail_on_disk(ENAMETOOLONG, daemon->data_dir, error);
    MOTLEY_TRY(clear_scratch(daemon, scratch, error));
    if (strcmp(scratch, daemon->draft_dir) != 0)
        MOTLEY_TRY(clear_scratch(daemon, daemon->draft_dir, error));
    return daemon->store ? blobs_add_routes(daemon, error) : MOTLEY_OK;
}

static void configure(motleyd *daemon) {
    daemon->blobs->min_free = (uint64_t)setting_int(daemon->settings, "blobs.min_free");
    if (!daemon->store)
        return;
    int64_t pause_us = LONGEST_PAUSE_US;
    static const char *const keys[] = {"blobs.keep", "jobs.keep"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int64_t half_us = setting_int(daemon->settings, keys[i]) / 2000;
        pause_us = half_us < pause_us ? half_us : pause_us;
    }
    timer_set(daemon->blobs->timer, pause_us > SHORTEST_PAUSE_US ? pause_us : SHORTEST_PAUSE_US);
}

static void destroy(motleyd *daemon) {
    if (daemon->blobs && daemon->blobs->timer)
        event_free(daemon->blobs->timer);
    free(daemon->blobs);
}

const motleyd_part blobs_part = {.start = start, .configure = configure, .destroy = destroy};
