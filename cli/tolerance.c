#include "tolerance.h"

#include "lib/text/file.h"
#include "report.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static motley_status read_bound(const json_t *data, const char *key, double *bound,
                                motley_error *error) {
    const json_t *value = json_object_get(data, key);
    if (!value)
        return MOTLEY_OK;
    if (!json_is_number(value) || json_number_value(value) < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s must be a number, 0 or more", key);
    *bound = json_number_value(value);
    return MOTLEY_OK;
}

static motley_status read_bounds(const json_t *data, tensorfile_tolerance *tolerance,
                                 motley_error *error) {
    MOTLEY_TRY(read_bound(data, "atol", &tolerance->absolute, error));
    return read_bound(data, "rtol", &tolerance->relative, error);
}

motley_status read_tolerance(const char *folder, tensorfile_tolerance *tolerance,
                             motley_error *error) {
    *tolerance = (tensorfile_tolerance){.absolute = 1e-7, .relative = 1e-3};
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/data.json", folder);
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return MOTLEY_OK;
    json_t *data;
    MOTLEY_TRY(
        text_read_json(path, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &data, error));
    motley_status status = read_bounds(data, tolerance, error);
    json_decref(data);
    return in_context(status, error, "%s", path);
}
