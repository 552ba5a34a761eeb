#include "paths.h"

#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { STEM_SIZE = 128 };

/* Returns 0 or an errno. `path` is changed on the way, and restored. */
static int make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0777); /* a failure that matters shows below */
        *slash = '/';
    }
    struct stat info;
    if ((mkdir(path, 0777) != 0 && errno != EEXIST) || stat(path, &info) != 0)
        return errno;
    return S_ISDIR(info.st_mode) ? 0 : ENOTDIR;
}

motley_status make_folder(const char *path, motley_error *error) {
    char *copy = strdup(path);
    if (!copy)
        return OUT_OF_MEMORY(error);
    int cause = make_folders(copy);
    free(copy);
    if (cause)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "%s: cannot make the folder: %s", path,
                           strerror(cause));
    return MOTLEY_OK;
}

/* A name for a file that is not hidden, not like a flag, and nowhere but in its folder. Returns
 * whether that is `name` itself. */
static bool make_stem(const char *name, char stem[STEM_SIZE]) {
    (void)snprintf(stem, STEM_SIZE, "%s", *name ? name : "output");
    for (char *letter = stem; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == stem || !strchr(".-", *letter)))
            *letter = '_';
    return strcmp(stem, name) == 0;
}

/* Case is ignored, as some file systems ignore it. */
static bool make_key(const char *name, char key[STEM_SIZE]) {
    const bool unchanged = make_stem(name, key);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return unchanged;
}

/* By key, the output with the best claim to a stem: it needed no change, or else came first. */
static json_t *list_claims(const output_names *names) {
    json_t *claims = json_object();
    for (int takes_any = 0; takes_any < 2; takes_any++)
        for (uint32_t i = 0; i < names->count; i++) {
            char key[STEM_SIZE];
            if ((make_key(names->name(names->context, i), key) || takes_any) &&
                !json_object_get(claims, key) &&
                json_object_set_new_nocheck(claims, key, json_integer(i)) != 0) {
                json_decref(claims);
                return NULL;
            }
        }
    return claims;
}

char *output_path(output_names *names, uint32_t index, const char *folder, const char *extension) {
    if (!names->claims && !(names->claims = list_claims(names)))
        return NULL;
    char stem[STEM_SIZE], key[STEM_SIZE];
    (void)make_stem(names->name(names->context, index), stem);
    (void)make_key(names->name(names->context, index), key);
    char suffix[16] = ""; /* unique, since no stem holds a '+' */
    if (json_integer_value(json_object_get(names->claims, key)) != index)
        append_text(suffix, sizeof suffix, "+%" PRIu32, index);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    char *path;
    return asprintf(&path, "%s%s%s%s%s", folder, slash, stem, suffix, extension) < 0 ? NULL : path;
}
