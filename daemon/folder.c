/* The data folder, which one daemon has at a time. */
#include "daemon.h"
#include "lib/files/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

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
    find_tools(daemon);
    cause = find_instance(daemon, *out_lock);
    return cause ? fail_on_disk(cause, path, error) : MOTLEY_OK;
}
