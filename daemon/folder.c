/* The data folder, which one daemon has at a time. */
#include "daemon.h"
#include "lib/files/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* Of the folder's own layout. The store, which may be elsewhere, has a version of its own. */
enum { LAYOUT_VERSION = 1 };
#define LAYOUT_NAME "motley-data "

/* Some network file systems grant every lock, so a second is tried, which must be refused. */
motley_status daemon_lock(const char *path, const char *what, int *out_file, motley_error *error) {
    *out_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*out_file < 0)
        return fail_on_disk(errno, path, error);
    if (flock(*out_file, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? MOTLEY_FAIL(error, MOTLEY_BUSY, "another motleyd is using %s", what)
                   : fail_on_disk(errno, path, error);
    const int rival = open(path, O_RDWR | O_CLOEXEC);
    const bool excludes = rival < 0 || flock(rival, LOCK_EX | LOCK_NB) != 0;
    if (rival >= 0)
        (void)close(rival);
    return excludes ? MOTLEY_OK
                    : MOTLEY_FAIL(error, MOTLEY_USAGE,
                                  "locks keep nobody out of %s; use a local file system", what);
}

/* It is kept in the lock's file. */
static int find_instance(motleyd *daemon, int file) {
    char *instance = daemon->instance;
    const ssize_t size = sizeof daemon->instance - 1;
    if (pread(file, instance, (size_t)size, 0) == size &&
        strspn(instance, "0123456789abcdef") == (size_t)size)
        return 0;
    draw_hex(instance, sizeof daemon->instance);
    return pwrite(file, instance, (size_t)size, 0) == size && fdatasync(file) == 0 ? 0 : errno;
}

/* A file that is empty was cut short by a crash at the first start. */
static motley_status check_layout(const motleyd *daemon, motley_error *error) {
    char path[PATH_MAX], text[64] = "", *end = text;
    const int file = path_print(path, "%s/version", daemon->data_dir)
                         ? -1
                         : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_on_disk(errno, path, error);
    const ssize_t size = read(file, text, sizeof text - 1);
    int cause = size < 0 ? errno : 0;
    if (!size)
        cause = write_all(file, text,
                          (size_t)snprintf(text, sizeof text, LAYOUT_NAME "%d\n", LAYOUT_VERSION));
    if (!size && !cause && fdatasync(file) != 0)
        cause = errno;
    (void)close(file);
    if (cause)
        return fail_on_disk(cause, path, error);
    const long version = strncmp(text, LAYOUT_NAME, strlen(LAYOUT_NAME)) == 0
                             ? strtol(text + strlen(LAYOUT_NAME), &end, 10)
                             : 0;
    if (version > LAYOUT_VERSION)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "%s: the data folder has version %ld, and this release knows up to %d; "
                           "use a newer motleyd",
                           path, version, LAYOUT_VERSION);
    return version > 0 && !end[strspn(end, " \r\n")]
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "%s is damaged, or is not motleyd's; it should say \"" LAYOUT_NAME
                             "%d\"",
                             path, LAYOUT_VERSION);
}

static void find_tools(motleyd *daemon) {
    Dl_info library;
    const char *slash = dladdr(motley_version(), &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (slash)
        (void)path_print(daemon->tools, "%.*s/motley", (int)(slash - library.dli_fname),
                         library.dli_fname);
}

motley_status daemon_open_folder(motleyd *daemon, int *out_lock, motley_error *error) {
    char path[PATH_MAX];
    if (!program_data_dir(setting_text(daemon->settings, "daemon.data_dir", 0), path))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "there is no home folder; give --data-dir");
    int cause = make_folder(path);
    if (cause || !realpath(path, daemon->data_dir))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the data folder %s: %s", path,
                           strerror(cause ? cause : errno));
    if (path_print(path, "%s/lock", daemon->data_dir))
        return fail_on_disk(ENAMETOOLONG, daemon->data_dir, error);
    MOTLEY_TRY(daemon_lock(path, daemon->data_dir, out_lock, error));
    MOTLEY_TRY(check_layout(daemon, error));
    find_tools(daemon);
    cause = find_instance(daemon, *out_lock);
    return cause ? fail_on_disk(cause, path, error) : MOTLEY_OK;
}
