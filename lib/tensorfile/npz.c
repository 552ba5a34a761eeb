#include "npz.h"

#include "npy.h"

#include <errno.h>
#include <limits.h>
#include <minizip/unzip.h>
#include <string.h>
#include <sys/stat.h>

#define SUFFIX ".npy"
#define MEMBER_MAGIC "PK\3\4"
#define END_MAGIC "PK\5\6"
#define ZIP64_FIELD "\1\0"
#define DAMAGED(error) MOTLEY_FAIL(error, MOTLEY_INVALID, "the archive is damaged or cut short")

enum { NAME_SIZE = 1024, IS_ENCRYPTED = 1 };

static bool starts_with(const char *path, const char *magic) {
    struct stat info;
    char start[4] = {0};
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    const size_t size = fread(start, 1, sizeof start, file);
    (void)fclose(file);
    return size == sizeof start && memcmp(start, magic, size) == 0;
}

bool npz_recognises(const char *path) {
    return starts_with(path, MEMBER_MAGIC) || starts_with(path, END_MAGIC);
}

static ssize_t read_member(void *archive, char *bytes, size_t size) {
    const int count = unzReadCurrentFile(archive, bytes, size < INT_MAX ? (unsigned)size : INT_MAX);
    errno = EBADMSG;
    return count < 0 ? -1 : count;
}

static motley_status read_array(motley_runtime *runtime, unzFile archive,
                                motley_tensor **out_tensor, motley_error *error) {
    unz_file_info64 member;
    char extra[2] = {0};
    if (unzGetCurrentFileInfo64(archive, &member, NULL, 0, extra, sizeof extra, NULL, 0) != UNZ_OK)
        return DAMAGED(error);
    if (member.compression_method && member.compression_method != Z_DEFLATED)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "it is compressed, but not with deflate; use numpy.savez_compressed");
    /* Minizip 1.1 overlooks the sizes and places of Zip64, which Python writes from 2 GiB on. */
    const bool is_open =
        member.uncompressed_size != UINT32_MAX && unzOpenCurrentFile(archive) == UNZ_OK;
    if (!is_open && memcmp(extra, ZIP64_FIELD, sizeof extra) == 0)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "this system's minizip reads only the first 2 GiB of an archive; "
                           "save the array with numpy.save");
    if (!is_open)
        return DAMAGED(error);
    FILE *stream = fopencookie(archive, "r", (cookie_io_functions_t){.read = read_member});
    char magic[NPY_MAGIC_SIZE];
    motley_status status = stream && fread(magic, 1, sizeof magic, stream) == sizeof magic &&
                                   !memcmp(magic, NPY_MAGIC, sizeof magic)
                               ? npy_read(runtime, stream, out_tensor, error)
                               : DAMAGED(error);
    if (stream && ferror(stream))
        status = DAMAGED(error);
    if (stream)
        (void)fclose(stream);
    return unzCloseCurrentFile(archive) == UNZ_OK ? status : DAMAGED(error);
}

/* Without its suffix. */
static motley_status read_name(unzFile archive, char name[NAME_SIZE], motley_error *error) {
    memset(name, 0, NAME_SIZE);
    unz_file_info64 member;
    if (unzGetCurrentFileInfo64(archive, &member, name, NAME_SIZE - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return DAMAGED(error);
    if (member.size_filename >= NAME_SIZE)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the name of an array has more than %d bytes",
                           NAME_SIZE - (int)sizeof SUFFIX);
    if (member.flag & IS_ENCRYPTED)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it has a password; unpack it first");
    char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, SUFFIX) != 0)
        return MOTLEY_FAIL(
            error, MOTLEY_INVALID,
            "it holds \"%.100s\", so it is a zip archive but no .npz; save the arrays "
            "with numpy.savez",
            name);
    *suffix = '\0';
    return MOTLEY_OK;
}

static motley_status read_arrays(motley_runtime *runtime, unzFile archive, const char *only,
                                 npz_visitor visit, void *context, motley_error *error) {
    unz_global_info64 contents;
    char name[NAME_SIZE], others[400] = "";
    if (unzGetGlobalInfo64(archive, &contents) != UNZ_OK)
        return DAMAGED(error);
    for (uint64_t i = 0; i < contents.number_entry; i++) {
        if ((i ? unzGoToNextFile(archive) : unzGoToFirstFile(archive)) != UNZ_OK)
            return DAMAGED(error);
        MOTLEY_TRY(read_name(archive, name, error));
        if (only && contents.number_entry > 1 && strcmp(name, only) != 0) {
            const size_t used = strlen(others);
            (void)snprintf(others + used, sizeof others - used, "%s\"%.100s\"", used ? ", " : "",
                           name);
            continue;
        }
        motley_tensor *tensor = NULL;
        motley_status status = read_array(runtime, archive, &tensor, error);
        if (status == MOTLEY_OK)
            status = visit(context,
                           only                                                      ? only
                           : contents.number_entry > 1 || strcmp(name, "arr_0") != 0 ? name
                                                                                     : "",
                           tensor, error);
        motley_tensor_release(tensor);
        if (status != MOTLEY_OK)
            return MOTLEY_FAIL(error, status, "the array \"%.100s\": %s", name, error->message);
        if (only)
            return MOTLEY_OK;
    }
    if (!contents.number_entry)
        return DAMAGED(error);
    return only ? MOTLEY_FAIL(error, MOTLEY_INVALID, "it has no array \"%.100s\", but %s", only,
                              others)
                : MOTLEY_OK;
}

motley_status npz_read(motley_runtime *runtime, const char *path, const char *only,
                       npz_visitor visit, void *context, motley_error *error) {
    if (starts_with(path, END_MAGIC))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: it holds no array", path);
    unzFile archive = unzOpen64(path);
    const motley_status status =
        archive ? read_arrays(runtime, archive, only, visit, context, error) : DAMAGED(error);
    if (archive)
        (void)unzClose(archive);
    return status == MOTLEY_OK ? status
                               : MOTLEY_FAIL(error, status, "%s: %s", path, error->message);
}
