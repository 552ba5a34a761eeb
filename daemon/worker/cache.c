#include "daemon/blobs/blobs.h"
#include "internal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    MOST_LISTED = 128,
    LEAST_LISTED_BYTES = 64 << 10,
    LEAST_TIMED_BYTES = 1 << 20,
    WAIT_NS = 100000000
};

typedef struct cached_blob {
    content_id cid; /* first, as the key to search by */
    TAILQ_ENTRY(cached_blob) by_use;
    int64_t size, holders;
    bool is_there, is_coming;
} cached_blob;

struct cache {
    motleyd *daemon;
    pthread_mutex_t lock;
    pthread_cond_t has_come;
    void *by_cid;
    TAILQ_HEAD(entry_list, cached_blob) entries; /* the latest used first */
    int64_t limit;
    cache_figures figures;
};

static int by_cid(const void *a, const void *b) {
    return strcmp(a, b);
}

/* From here to the functions of internal.h, the lock is held. */

/* NULL when memory is out. */
static cached_blob *entry_of(struct cache *kept, const content_id *cid, int64_t size) {
    cached_blob **found = tfind(cid, &kept->by_cid, by_cid),
                *made = found ? *found : calloc(1, sizeof *made);
    if (found) {
        TAILQ_REMOVE(&kept->entries, made, by_use);
    } else if (made) {
        made->cid = *cid;
        made->size = size;
    }
    if (!found && made && !tsearch(made, &kept->by_cid, by_cid)) {
        free(made);
        return NULL;
    }
    if (made)
        TAILQ_INSERT_HEAD(&kept->entries, made, by_use);
    return made;
}

static void set_there(struct cache *kept, cached_blob *item, bool is_there) {
    const int64_t change = is_there - item->is_there;
    item->is_there = is_there;
    kept->figures.count += change;
    kept->figures.bytes += change * item->size;
    kept->figures.version += change && item->size >= LEAST_LISTED_BYTES;
}

static void remove_file(struct cache *kept, cached_blob *item) {
    char path[PATH_MAX];
    if (item->is_there && !blob_path(kept->daemon, item->cid.text, path))
        (void)unlink(path);
    set_there(kept, item, false);
}

static void forget_if_unused(struct cache *kept, cached_blob *item) {
    if (item->holders || item->is_there)
        return;
    TAILQ_REMOVE(&kept->entries, item, by_use);
    (void)tdelete(item, &kept->by_cid, by_cid);
    free(item);
}

/* What attempts hold stays, even past the limit. */
static void make_room(struct cache *kept, int64_t size) {
    motley_error unused = MOTLEY_ERROR_INIT;
    for (cached_blob *item = TAILQ_LAST(&kept->entries, entry_list), *newer;
         item && (kept->figures.bytes + size > kept->limit ||
                  (size && blobs_check_disk(kept->daemon, (uint64_t)size, &unused) == STORE_FULL));
         item = newer) {
        newer = TAILQ_PREV(item, entry_list, by_use);
        if (item->holders)
            continue;
        remove_file(kept, item);
        forget_if_unused(kept, item);
    }
}

static motley_status await_other(struct cache *kept, const cached_blob *item, attempt *tried,
                                 motley_error *error) {
    while (item->is_coming) {
        const struct timespec until = timespec_of(clock_ns(CLOCK_REALTIME) + WAIT_NS);
        (void)pthread_cond_timedwait(&kept->has_come, &kept->lock, &until);
        MOTLEY_TRY(attempt_check_stop(tried, error));
    }
    return MOTLEY_OK;
}

motley_status cache_hold(struct cache *kept, const stored_blob *blob, attempt *tried,
                         motley_status (*download)(attempt *, const stored_blob *, motley_error *),
                         motley_error *error) {
    (void)pthread_mutex_lock(&kept->lock);
    cached_blob *item = entry_of(kept, &blob->cid, blob->size);
    motley_status status = item ? MOTLEY_OK : OUT_OF_MEMORY(error);
    if (item) {
        item->holders++;
        status = await_other(kept, item, tried, error);
    }
    if (status == MOTLEY_OK && item->size != blob->size) /* cut short by a crash */
        remove_file(kept, item);
    kept->figures.hits += status == MOTLEY_OK && item->is_there;
    if (status == MOTLEY_OK && !item->is_there) {
        item->is_coming = true;
        item->size = blob->size;
        make_room(kept, blob->size);
        (void)pthread_mutex_unlock(&kept->lock);
        status = download(tried, blob, error);
        (void)pthread_mutex_lock(&kept->lock);
        item->is_coming = false;
        set_there(kept, item, status == MOTLEY_OK);
        (void)pthread_cond_broadcast(&kept->has_come);
    }
    if (item && status != MOTLEY_OK) {
        item->holders--;
        forget_if_unused(kept, item);
    }
    (void)pthread_mutex_unlock(&kept->lock);
    return status;
}

void cache_release(struct cache *kept, const stored_blob *blob, bool may_be_damaged) {
    int file = -1;
    const bool is_damaged =
        may_be_damaged && blob_open(kept->daemon, blob, &file, NULL) == MOTLEY_INVALID;
    if (file >= 0)
        (void)close(file);
    (void)pthread_mutex_lock(&kept->lock);
    cached_blob *item = entry_of(kept, &blob->cid, blob->size);
    item->holders--;
    if (is_damaged)
        remove_file(kept, item);
    forget_if_unused(kept, item);
    make_room(kept, 0);
    (void)pthread_mutex_unlock(&kept->lock);
}

void cache_set_limit(struct cache *kept, int64_t bytes) {
    (void)pthread_mutex_lock(&kept->lock);
    kept->limit = bytes;
    (void)pthread_mutex_unlock(&kept->lock);
}

void cache_note_speed(struct cache *kept, int64_t bytes, uint64_t ns) {
    (void)pthread_mutex_lock(&kept->lock);
    kept->figures.fetched_bytes += bytes;
    if (bytes >= LEAST_TIMED_BYTES)
        kept->figures.bandwidth = (double)bytes * 1e9 / (double)(ns + 1);
    (void)pthread_mutex_unlock(&kept->lock);
}

cache_figures cache_measure(struct cache *kept) {
    (void)pthread_mutex_lock(&kept->lock);
    const cache_figures figures = kept->figures;
    (void)pthread_mutex_unlock(&kept->lock);
    return figures;
}

json_t *cache_list(struct cache *kept) {
    json_t *listed = json_object();
    (void)pthread_mutex_lock(&kept->lock);
    for (const cached_blob *item = TAILQ_FIRST(&kept->entries);
         item && json_object_size(listed) < MOST_LISTED; item = TAILQ_NEXT(item, by_use))
        if (item->is_there && item->size >= LEAST_LISTED_BYTES)
            (void)json_object_set_new(listed, item->cid.text, json_true());
    (void)pthread_mutex_unlock(&kept->lock);
    return listed;
}

/* A coordinator's blobs are not to be had again, so its folder must never be taken for a cache. */
static motley_status refuse_coordinator_folder(const motleyd *daemon, bool has_blobs,
                                               motley_error *error) {
    char mark[PATH_MAX];
    int cause = path_print(mark, "%s/" CACHE_MARK, daemon->blob_dir);
    if (!cause && access(mark, F_OK) != 0 && has_blobs)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "%s has a coordinator's blobs; give the worker a --data-dir of its own",
                           daemon->data_dir);
    cause = cause ? cause : write_new_file(mark, "", 0);
    return cause && cause != EEXIST ? fail_on_disk(cause, mark, error) : MOTLEY_OK;
}

motley_status cache_open(motleyd *daemon, struct cache **out_cache, motley_error *error) {
    struct cache *kept = *out_cache = malloc(sizeof *kept);
    if (!kept)
        return OUT_OF_MEMORY(error);
    *kept = (struct cache){.daemon = daemon,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .has_come = PTHREAD_COND_INITIALIZER,
                           .figures.version = 1};
    TAILQ_INIT(&kept->entries);
    DIR *listing = opendir(daemon->blob_dir);
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        struct stat info;
        content_id cid;
        if (!cid_is_valid(file->d_name) || fstatat(dirfd(listing), file->d_name, &info, 0) != 0)
            continue;
        memcpy(cid.text, file->d_name, sizeof cid.text);
        cached_blob *item = entry_of(kept, &cid, info.st_size);
        if (item)
            set_there(kept, item, true);
    }
    if (listing)
        (void)closedir(listing);
    return refuse_coordinator_folder(daemon, kept->figures.count > 0, error);
}

void cache_close(struct cache *kept) {
    if (kept)
        tdestroy(kept->by_cid, free);
    free(kept);
}
