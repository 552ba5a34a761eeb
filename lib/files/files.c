#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

int path_print(char path[PATH_MAX], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length < PATH_MAX ? 0 : ENAMETOOLONG;
}

int make_folder(const char *path) {
    char part[PATH_MAX];
    if (!*path || path_print(part, "%s/", path))
        return *path ? ENAMETOOLONG : ENOENT;
    for (char *slash = part; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            return errno;
        *slash = '/';
    }
    return access(part, X_OK) == 0 ? 0 : errno;
}

int make_folder_of(const char *path) {
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    return path_print(folder, "%.*s", (int)(slash - path), path) ? ENAMETOOLONG
                                                                 : make_folder(folder);
}

int write_all(int file, const void *bytes, size_t size) {
    for (const char *next = bytes; size;) {
        ssize_t written = write(file, next, size);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            next += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

int write_new_file(const char *path, const void *bytes, size_t size) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    int cause = write_all(file, bytes, size);
    return close(file) == 0 || cause ? cause : errno; /* NFS may tell of a full disk only now */
}

int copy_file(const char *from, const char *to) {
    const int source = open(from, O_RDONLY | O_CLOEXEC);
    const int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = copy < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(copy, source, NULL, 1 << 30);
    const int cause = sent < 0 || fdatasync(copy) != 0 ? errno : 0;
    if (source >= 0)
        (void)close(source);
    if (copy >= 0)
        (void)close(copy);
    return cause;
}

int sync_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno;
    int cause = fsync(folder) == 0 ? 0 : errno;
    (void)close(folder);
    return cause;
}

motley_status fail_on_disk(int cause, const char *doing, motley_error *error) {
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "%s: the disk is full (%s)", doing,
                           strerror(cause));
    return MOTLEY_FAIL(error, MOTLEY_FAILED, "%s: %s", doing, strerror(cause));
}
