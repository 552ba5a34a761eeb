/* Folders that a stranger's program has filled: they may hold links, lack permissions, and be
 * deeper than any path is long. So all goes by descriptors, and no link is followed. */
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_OPEN_FOLDERS = 64 };

/* NULL with errno set. */
static DIR *open_folder(int parent, const char *name) {
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (folder >= 0 && !listing)
        (void)close(folder);
    return listing;
}

static const char *next_name(DIR *listing) {
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

typedef struct walk {
    tree_visitor *visit;
    void *context;
    char path[PATH_MAX];
} walk;

static int walk_folder(walk *going, int parent, const char *name, size_t length, int depth) {
    DIR *listing = depth < MAX_OPEN_FOLDERS ? open_folder(parent, name) : NULL;
    if (!listing)
        return depth >= MAX_OPEN_FOLDERS ? ENAMETOOLONG : errno == ENOENT ? 0 : errno;
    int cause = 0;
    for (const char *each; !cause && (each = next_name(listing));) {
        tree_entry entry = {.folder = dirfd(listing), .name = each, .path = going->path};
        const size_t end = length + strlen(each);
        if (end + 1 >= sizeof going->path) {
            cause = ENAMETOOLONG;
            break;
        }
        memcpy(going->path + length, each, strlen(each) + 1);
        if (fstatat(entry.folder, each, &entry.info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        cause = going->visit(going->context, &entry);
        going->path[end] = '/';
        if (cause == SKIP_FOLDER)
            cause = 0;
        else if (!cause && S_ISDIR(entry.info.st_mode))
            cause = walk_folder(going, entry.folder, each, end + 1, depth + 1);
    }
    (void)closedir(listing);
    return cause;
}

int walk_tree(const char *path, tree_visitor *visit, void *context) {
    walk going = {visit, context, ""};
    return walk_folder(&going, AT_FDCWD, path, 0, 0);
}

typedef struct removal {
    int top;
    unsigned long lifted;
} removal;

static int remove_entry(removal *doing, int parent, const char *name, int depth) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return errno;
    (void)!fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW); /* "!" quiets _FORTIFY_SOURCE */
    /* What lies too deep moves to the top, and goes in a later round. */
    while (depth == MAX_OPEN_FOLDERS) {
        char other[32];
        (void)snprintf(other, sizeof other, ".lifted-%lu", doing->lifted++);
        if (renameat2(parent, name, doing->top, other, RENAME_NOREPLACE) == 0 || errno != EEXIST)
            return faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ? EIO : 0;
    }
    DIR *listing = open_folder(parent, name);
    if (!listing)
        return errno;
    doing->top = depth ? doing->top : dirfd(listing);
    int cause = 0;
    for (bool is_due = true; is_due && !cause; rewinddir(listing)) {
        const unsigned long before = doing->lifted;
        for (const char *each; !cause && (each = next_name(listing));)
            cause = remove_entry(doing, dirfd(listing), each, depth + 1);
        is_due = !depth && doing->lifted != before;
    }
    (void)closedir(listing);
    return cause ? cause : unlinkat(parent, name, AT_REMOVEDIR) == 0 ? 0 : errno;
}

int remove_tree(const char *path) {
    return remove_entry(&(removal){0}, AT_FDCWD, path, 0);
}
