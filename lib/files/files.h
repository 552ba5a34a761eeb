/* Folders and durable files. Any thread may call these. Each returns 0 or an errno. */
#ifndef LIB_FILES_H
#define LIB_FILES_H

#include "support/plain_path.h"

#include <limits.h>
#include <motley/base.h>
#include <stdbool.h>
#include <sys/stat.h>

__attribute__((format(printf, 2, 3))) int path_print(char path[PATH_MAX], const char *format, ...);

/* With its parents, for this user alone. */
int make_folder(const char *path);
int make_folder_of(const char *path); /* the one that a path with a slash lies in */

typedef struct tree_entry {
    int folder;              /* in which it has its `name` */
    const char *name, *path; /* the latter from the top */
    struct stat info;
} tree_entry;

/* Visits all below a folder, each folder before what is in it, and follows no link. Any result but
 * 0 and SKIP_FOLDER ends the walk. A missing folder is empty, and one 64 deep is ENAMETOOLONG. */
enum { SKIP_FOLDER = -1 };
typedef int tree_visitor(void *context, const tree_entry *entry);
int walk_tree(const char *path, tree_visitor *visit, void *context);

/* Removes a file, or a folder and all in it, following no link. A missing one is no error. */
int remove_tree(const char *path);

int write_all(int file, const void *bytes, size_t size);
int write_new_file(const char *path, const void *bytes, size_t size);

/* To a new file, which is on the disk when it returns. */
int copy_file(const char *from, const char *to);

/* Makes the names in a folder survive a crash. */
int sync_folder(const char *path);

/* MOTLEY_LIMIT for a full disk, else MOTLEY_FAILED, with a message that starts with `doing`. */
motley_status fail_on_disk(int cause, const char *doing, motley_error *error);

#endif
