#include "source.h"

#include "daemon/daemon.h"
#include "lib/files/files.h"
#include "pbtxt.h"
#include "support/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONFIG_FILE "config.pbtxt"
#define MODEL_FILE "model.onnx"

enum { MAX_NAME = 250, MAX_SIDE_FILE = 256 << 20 };

bool source_is_name(const char *name) {
    return *name && *name != '.' && !strchr(name, '/') && strlen(name) <= MAX_NAME &&
           text_is_printable(name);
}

/* The number that a folder's name spells, or -1. */
static int64_t source_version_number(const char *text) {
    const size_t digits = strspn(text, "0123456789");
    const bool is_number = digits && digits <= 18 && !text[digits] && (*text != '0' || digits == 1);
    return is_number ? strtoll(text, NULL, 10) : -1;
}

/* Files beside the model */

static motley_status read_open_file(int file, char **out_bytes, size_t *out_size,
                                    motley_error *error) {
    struct stat info;
    if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it is not a file");
    if (info.st_size > MAX_SIDE_FILE)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it is larger than %d bytes", MAX_SIDE_FILE);
    char *bytes = malloc((size_t)info.st_size + 1);
    if (!bytes)
        return OUT_OF_MEMORY(error);
    if (read(file, bytes, (size_t)info.st_size) != info.st_size) {
        free(bytes);
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it could not be read to its end");
    }
    bytes[info.st_size] = '\0';
    *out_bytes = bytes;
    *out_size = (size_t)info.st_size;
    return MOTLEY_OK;
}

motley_status source_read_file(const model_source *source, const char *name, char **out_bytes,
                               size_t *out_size, motley_error *error) {
    char path[PATH_MAX];
    errno = path_print(path, "%s/%s", source->folder, name);
    const int file = errno ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: %s", name, strerror(errno));
    const motley_status status = read_open_file(file, out_bytes, out_size, error);
    (void)close(file);
    return status == MOTLEY_OK ? status
                               : MOTLEY_FAIL(error, status, "%s: %s", name, error->message);
}

motley_status source_read_text(const model_source *source, const char *name, char **out_text,
                               motley_error *error) {
    char *text;
    size_t size;
    MOTLEY_TRY(source_read_file(source, name, &text, &size, error));
    if (strlen(text) != size) {
        free(text);
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "%s: it has zero bytes, as UTF-16 has; save it as UTF-8", name);
    }
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memmove(text, text + 3, size - 2);
    *out_text = text;
    return MOTLEY_OK;
}

/* The layout */

/* Writes the path, and takes what is there into the stamp. Gives its type, or 0 for nothing. */
static mode_t look_at(model_source *source, char path[PATH_MAX], const char *folder,
                      const char *name) {
    struct stat info;
    if (path_print(path, "%s/%s", folder, name) != 0 || stat(path, &info) != 0)
        return 0;
    const int64_t facts[] = {(int64_t)info.st_ino, info.st_size, info.st_ctim.tv_sec,
                             info.st_ctim.tv_nsec};
    source->stamp += hash_more(0, facts, sizeof facts);
    return info.st_mode & S_IFMT;
}

static motley_status add_version(model_source *source, int64_t number, const char *path) {
    source_version *more = reallocarray(source->versions, source->version_count + 1, sizeof *more);
    if (!more)
        return OUT_OF_MEMORY(&source->problem);
    source->versions = more;
    size_t place = source->version_count++;
    for (; place && more[place - 1].number > number; place--)
        more[place] = more[place - 1];
    more[place] = (source_version){number, strdup(path)};
    return more[place].path ? MOTLEY_OK : OUT_OF_MEMORY(&source->problem);
}

static const char *file_name(const model_source *source) {
    return source->config.file_name ? source->config.file_name : MODEL_FILE;
}

/* A model of several files may be a folder that is named as its file would be. */
static motley_status add_version_in(model_source *source, int64_t number, const char *folder) {
    char path[PATH_MAX], inner[PATH_MAX];
    if (look_at(source, path, folder, file_name(source)) != S_IFDIR)
        return add_version(source, number, path);
    (void)look_at(source, inner, path, MODEL_FILE);
    return add_version(source, number, inner);
}

static bool is_listed(const model_config *config, int64_t number) {
    for (size_t i = 0; i < json_array_size(config->listed_versions); i++)
        if (json_integer_value(json_array_get(config->listed_versions, i)) == number)
            return true;
    return !config->listed_versions;
}

static motley_status find_versions(model_source *source) {
    DIR *folder = opendir(source->folder);
    if (!folder)
        return MOTLEY_FAIL(&source->problem, MOTLEY_INVALID, "its folder: %s", strerror(errno));
    char path[PATH_MAX];
    motley_status status = MOTLEY_OK;
    for (const struct dirent *entry; status == MOTLEY_OK && (entry = readdir(folder));) {
        const int64_t number = source_version_number(entry->d_name);
        if (number >= 0 && is_listed(&source->config, number) &&
            look_at(source, path, source->folder, entry->d_name) == S_IFDIR)
            status = add_version_in(source, number, path);
    }
    (void)closedir(folder);
    if (status == MOTLEY_OK && !source->version_count && is_listed(&source->config, 1) &&
        look_at(source, path, source->folder, file_name(source)))
        return add_version_in(source, 1, source->folder);
    return status;
}

static void keep_latest(model_source *source) {
    if (source->config.listed_versions ||
        (int64_t)source->version_count <= source->config.latest_versions)
        return;
    const size_t dropped = source->version_count - (size_t)source->config.latest_versions;
    for (size_t i = 0; i < dropped; i++)
        free(source->versions[i].path);
    source->version_count -= dropped;
    memmove(source->versions, source->versions + dropped,
            source->version_count * sizeof *source->versions);
}

static motley_status read_config(model_source *source, bool has_file, json_t *given) {
    motley_error *error = &source->problem;
    json_t *fields = given ? pbtxt_from_json(given) : NULL;
    motley_status status = given && !fields ? OUT_OF_MEMORY(error) : MOTLEY_OK;
    if (has_file && !given) {
        char *text;
        MOTLEY_TRY(source_read_text(source, CONFIG_FILE, &text, error));
        status = pbtxt_read(text, &fields, error);
        free(text);
    }
    if (status == MOTLEY_OK)
        status = config_read(fields, &source->config, error);
    if (status == MOTLEY_OK && source->config.name &&
        strcmp(source->config.name, source->name) != 0)
        status =
            MOTLEY_FAIL(error, MOTLEY_INVALID, "it names the model \"%s\"", source->config.name);
    if (status != MOTLEY_OK)
        return MOTLEY_FAIL(error, status, "%s: %s", given ? "the config" : CONFIG_FILE,
                           error->message);
    return MOTLEY_OK;
}

/* Returns whether there is such a model, even one with a problem. */
static bool read_layout(model_source *source, const char *repository, json_t *config) {
    char path[PATH_MAX], plain[NAME_MAX + 1];
    bool has_config = false;
    if (look_at(source, path, repository, source->name) == S_IFDIR &&
        (source->folder = strdup(path))) {
        has_config = look_at(source, path, source->folder, CONFIG_FILE);
        if (read_config(source, has_config, config) != MOTLEY_OK ||
            find_versions(source) != MOTLEY_OK)
            return true;
        keep_latest(source);
    }
    (void)snprintf(plain, sizeof plain, "%s.onnx", source->name);
    if (source->version_count)
        return true;
    if (has_config || look_at(source, path, repository, plain) != S_IFREG) {
        motley_error_set(&source->problem, MOTLEY_INVALID,
                         "it has no version to serve, such as %s/1/%s", source->name,
                         file_name(source));
        return has_config || (config && source->folder);
    }
    config_clear(&source->config);
    free(source->folder);
    source->folder = strdup(repository);
    if (source->folder && read_config(source, false, config) == MOTLEY_OK)
        (void)add_version(source, 1, path);
    return source->folder != NULL;
}

model_source *source_read(const char *repository, const char *name, json_t *config) {
    model_source *source = *repository && source_is_name(name) ? malloc(sizeof *source) : NULL;
    if (!source)
        return NULL;
    *source = (model_source){.references = 1,
                             .name = strdup(name),
                             .is_override = config != NULL,
                             .problem = MOTLEY_ERROR_INIT};
    if (source->name && read_layout(source, repository, config))
        return source;
    source_release(source);
    return NULL;
}

model_source *source_retain(model_source *source) {
    source->references++;
    return source;
}

void source_release(model_source *source) {
    if (!source || --source->references)
        return;
    if (source->upload)
        (void)remove_tree(source->upload);
    for (size_t i = 0; i < source->version_count; i++)
        free(source->versions[i].path);
    config_clear(&source->config);
    free(source->versions);
    free(source->upload);
    free(source->folder);
    free(source->name);
    free(source);
}
