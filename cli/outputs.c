#include "outputs.h"

#include "lib/tensorfile/tensorfile.h"

#include <inttypes.h>
#include <math.h>

enum { FIRST_VALUES = 8 };

static const char *name_of(const void *info, uint32_t index) {
    return ((const motley_graph_info *)info)->outputs[index]->name;
}

output_names output_names_of(const cli_model *model) {
    return (output_names){name_of, model->info, model->info->output_count, NULL};
}

motley_status output_write(const cli_model *model, output_names *names, uint32_t index,
                           const char *folder, char **out_path, motley_error *error) {
    const char *name = model->info->outputs[index]->name;
    if (!(*out_path = output_path(names, index, folder, ".npy")))
        return OUT_OF_MEMORY(error);
    const motley_view *view = motley_tensor_view(model->outputs[index]);
    MOTLEY_TRY(tensorfile_write(*out_path, view, error));
    motley_dtype written = tensorfile_written_dtype(view->dtype);
    if (written != view->dtype)
        tell("note: %s: output \"%s\": written as %s, since NumPy has no %s", *out_path, name,
             motley_dtype_name(written), motley_dtype_name(view->dtype));
    return MOTLEY_OK;
}

typedef struct statistics {
    long double min;
    long double max;
    long double mean;
    int64_t nan_count;
} statistics;

static statistics measure(const motley_view *view) {
    statistics result = {.min = NAN, .max = NAN};
    long double sum = 0;
    int64_t count = motley_view_count(view);
    for (int64_t i = 0; i < count; i++) {
        long double value = tensorfile_get(view, i);
        result.min = fminl(result.min, value);
        result.max = fmaxl(result.max, value);
        if (isnan(value))
            result.nan_count++;
        else
            sum += value;
    }
    result.mean = count > result.nan_count ? sum / (count - result.nan_count) : NAN;
    return result;
}

static json_t *element_report(motley_dtype dtype, long double value) {
    if (!tensorfile_is_float(dtype) && value <= INT64_MAX)
        return json_integer((json_int_t)value);
    return report_number((double)value);
}

json_t *output_summary(const motley_view *view) {
    json_t *first = json_array();
    for (int64_t i = 0; i < FIRST_VALUES && i < motley_view_count(view); i++)
        first = report_append(first, element_report(view->dtype, tensorfile_get(view, i)));
    statistics all = measure(view);
    return json_pack("{s:o, s:o, s:o, s:I, s:o}", "min", element_report(view->dtype, all.min),
                     "max", element_report(view->dtype, all.max), "mean",
                     report_number((double)all.mean), "nan_count", (json_int_t)all.nan_count,
                     "first", first);
}

/* Floats are rounded for the eye. */
static void append_element(char *line, size_t size, const char *before, motley_dtype dtype,
                           long double value) {
    append_text(line, size, "%s%.*Lg", before, tensorfile_is_float(dtype) ? 6 : 20,
                isnan(value) ? NAN : value);
}

void print_output_summary(const motley_view *view) {
    char line[(FIRST_VALUES + 1) * TENSORFILE_NUMBER_SIZE] = "";
    int64_t count = motley_view_count(view);
    for (int64_t i = 0; i < FIRST_VALUES && i < count; i++)
        append_element(line, sizeof line, i ? " " : "", view->dtype, tensorfile_get(view, i));
    say("  %s%s", count ? line : "no values", count > FIRST_VALUES ? " ..." : "");
    if (count < 2)
        return;
    statistics all = measure(view);
    *line = '\0';
    append_element(line, sizeof line, "min ", view->dtype, all.min);
    append_element(line, sizeof line, ", max ", view->dtype, all.max);
    append_element(line, sizeof line, ", mean ", MOTLEY_FLOAT64, all.mean);
    if (all.nan_count)
        append_text(line, sizeof line, ", and %" PRId64 " NaN", all.nan_count);
    say("  %s", line);
}
