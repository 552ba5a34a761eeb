/* Images, unpacked once and kept by owner. An image is a stranger's bytes, so it is fetched and
 * unpacked in a sandbox too. Those in use hold a shared lock on their folder. */
#include "internal.h"
#include "support/fnv.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>

enum { UNPACK_PROCESSES = 512, SECONDS_A_DAY = 86400 };
#define UNPACK_MEMORY (INT64_C(1) << 30)
#define UNPACK_US INT64_C(3600000000)

/* A tag may move, so it is fetched anew each day. */
static int find_place(const sandbox *self, const motley_job_request *request, const limits *asked,
                      char path[PATH_MAX]) {
    const bool may_move = asked->image && !strchr(asked->image, '@');
    return strchr(request->owner, '/')
               ? EINVAL
               : path_print(path, "%s/%016" PRIx64 "-%ld-%s", self->images,
                            fnv_text(FNV_START, asked->image
                                                    ? asked->image
                                                    : request->input_ids[asked->image_input]),
                            may_move ? (long)(time(NULL) / SECONDS_A_DAY) : 0, request->owner);
}

/* -1 unless the folder is there, and still is once it is locked. */
static int lock_folder(const char *path, int manner) {
    struct stat held, named;
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || (flock(folder, manner) == 0 && fstat(folder, &held) == 0 &&
                       stat(path, &named) == 0 && held.st_ino == named.st_ino))
        return folder;
    (void)close(folder);
    return -1;
}

/* Returns whether it removed one. It moves away first, so that no half of an image is ever used. */
static bool remove_oldest(const sandbox *self, const char *scratch) {
    char path[PATH_MAX], oldest[PATH_MAX] = "";
    DIR *listing = opendir(self->images);
    int64_t count = 0;
    double oldest_time = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat info;
        if (*entry->d_name == '.' || path_print(path, "%s/%s", self->images, entry->d_name))
            continue;
        count++;
        const int lock = lock_folder(path, LOCK_EX | LOCK_NB);
        const double used = lock >= 0 && fstat(lock, &info) == 0
                                ? (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9
                                : 0;
        if (used && (!*oldest || used < oldest_time)) {
            oldest_time = used;
            memcpy(oldest, path, sizeof path);
        }
        if (lock >= 0)
            (void)close(lock);
    }
    if (listing)
        (void)closedir(listing);
    const int lock = count > self->host->setting_int(self->host, "max_images") && *oldest
                         ? lock_folder(oldest, LOCK_EX | LOCK_NB)
                         : -1;
    if (lock < 0)
        return false;
    const bool has_moved = !path_print(path, "%s/old-image", scratch) && rename(oldest, path) == 0;
    (void)close(lock);
    return has_moved && remove_tree(path) == 0;
}

static motley_status run_unpacker(box *helper, motley_job *job, const limits *asked,
                                  const char *output, motley_error *error) {
    char inputs[PATH_MAX];
    if (path_print(inputs, "%s/inputs", helper->home))
        return fail_on_disk(ENAMETOOLONG, "its folder", error);
    if (!asked->image)
        MOTLEY_TRY(job->place_input(job, (uint32_t)asked->image_input, inputs, error));
    MOTLEY_TRY(make_readable(inputs, error));
    MOTLEY_TRY(make_writable(helper->owner, output, error));
    json_t *plan = plan_new(helper, &(limits){.has_network = asked->image != NULL});
    plan_bind(plan, inputs, INPUT_FOLDER, false);
    plan_bind(plan, output, OUTPUT_FOLDER, true);
    json_t *command = json_pack("[sss*]", "sh", TOOL_FOLDER "/unpack-image", asked->image);
    motley_status status = json_object_set_new(plan, "command", command) == 0
                               ? box_spawn(helper, plan, error)
                               : OUT_OF_MEMORY(error);
    json_decref(plan);
    return status == MOTLEY_OK ? box_finish(helper, job, error) : status;
}

static motley_status unpack(const sandbox *self, motley_job *job, const limits *asked,
                            const char *place, int *out_lock, motley_error *error) {
    const char *scratch;
    char output[PATH_MAX];
    MOTLEY_TRY(job->folder(job, MOTLEY_FOLDER_SCRATCH, &scratch, error));
    box *helper = box_new(self);
    if (!helper)
        return OUT_OF_MEMORY(error);
    helper->time_us = UNPACK_US;
    helper->memory = UNPACK_MEMORY;
    helper->processes = UNPACK_PROCESSES;
    helper->disk = self->host->setting_int(self->host, "max_image_size");
    motley_status status = path_print(helper->home, "%s/unpacking", scratch) ||
                                   path_print(output, "%s/written/output", helper->home)
                               ? fail_on_disk(ENAMETOOLONG, "its folder", error)
                               : run_unpacker(helper, job, asked, output, error);
    box_close(helper);
    if (status != MOTLEY_OK)
        return status == MOTLEY_CANCELLED
                   ? status
                   : MOTLEY_FAIL(error, status, "the unpacking of its image: %s", error->message);
    /* Another job may have been quicker, and then its copy serves. */
    const int lock = lock_folder(output, LOCK_SH);
    const bool is_placed =
        lock >= 0 && syncfs(lock) == 0 && !make_folder(self->images) && rename(output, place) == 0;
    if (!is_placed && lock >= 0)
        (void)close(lock);
    *out_lock = is_placed ? lock : lock_folder(place, LOCK_SH);
    if (*out_lock < 0)
        return fail_on_disk(errno, "cannot keep its image", error);
    while (remove_oldest(self, scratch)) {
    }
    return MOTLEY_OK;
}

static motley_status read_config(image *used, motley_error *error) {
    struct stat info;
    const int file =
        openat(used->lock, "config.json", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *stream = file < 0 ? NULL : fdopen(file, "r");
    json_t *whole = stream ? json_loadf(stream, 0, NULL) : NULL;
    if (stream)
        (void)fclose(stream);
    else if (file >= 0)
        (void)close(file);
    used->config = json_incref(json_object_get(whole, "config"));
    const bool is_whole = whole && lstat(used->root, &info) == 0 && S_ISDIR(info.st_mode);
    json_decref(whole);
    return is_whole
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "its image has no files or no configuration");
}

motley_status image_open(const sandbox *self, motley_job *job, const limits *asked,
                         image *out_image, motley_error *error) {
    char place[PATH_MAX];
    if (find_place(self, job->request, asked, place) ||
        path_print(out_image->root, "%s/rootfs", place))
        return fail_on_disk(ENAMETOOLONG, "its image's folder", error);
    if ((out_image->lock = lock_folder(place, LOCK_SH)) < 0)
        MOTLEY_TRY(unpack(self, job, asked, place, &out_image->lock, error));
    (void)futimens(out_image->lock, NULL);
    return read_config(out_image, error);
}

void image_close(image *used) {
    if (used->lock >= 0)
        (void)close(used->lock);
    json_decref(used->config);
}
