#include "data.h"

#include "internal.h"
#include "lib/tensorfile/tensorfile.h"
#include "notation.h"

#include <math.h>
#include <utf8proc.h>

static motley_view matrix_of(double *numbers, int64_t rows, int64_t columns) {
    return (motley_view)MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT64, .rank = 2,
                                    .dims = {rows, columns}, .data = numbers);
}

static int64_t row_width(const motley_view *view) {
    motley_view row = *view;
    row.dims[0] = 1;
    return motley_view_count(&row);
}

static motley_status read_column(column *values, const train_file *file, const char *label_column,
                                 bool is_labels, motley_error *error) {
    values->name = file->name;
    if (file->tensor && label_column)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: only a CSV file has a column of labels",
                           file->name);
    if (file->tensor && (file->tensor->rank < 1 || !motley_view_count(file->tensor)))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: its shape is %s, so it has no rows",
                           file->name, SHAPE_TEXT(file->tensor));
    if (!file->tensor)
        MOTLEY_TRY(table_read(file, label_column, is_labels, &values->read, error));
    values->source = file->tensor
                         ? *file->tensor
                         : matrix_of(values->read.numbers, values->read.rows, values->read.columns);
    values->width = row_width(&values->source);
    return MOTLEY_OK;
}

/* Labels */

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *sorted_classes(const json_t *labels, size_t first) {
    const size_t count = json_array_size(labels) - first;
    const char **texts = calloc(count + 1, sizeof *texts);
    json_t *classes = texts ? json_array() : NULL;
    for (size_t i = 0; texts && i < count; i++)
        texts[i] = json_string_value(json_array_get(labels, first + i));
    if (texts)
        qsort(texts, count, sizeof *texts, by_text);
    for (size_t i = 0; classes && i < count; i++)
        if ((!i || strcmp(texts[i], texts[i - 1]) != 0) &&
            json_array_append_new(classes, json_string(texts[i])) != 0) {
            json_decref(classes);
            classes = NULL;
        }
    free(texts);
    return classes;
}

/* Without case, width, and a period or blanks at its end. NULL when memory is out. */
static char *gist_of(const char *label) {
    enum { LONGEST = 256 };
    char *gist = strlen(label) > LONGEST ? strdup(label)
                                         : (char *)utf8proc_NFKC_Casefold((const uint8_t *)label);
    for (size_t end = gist ? strlen(gist) : 0; end && strchr(". ", gist[end - 1]);)
        gist[--end] = '\0';
    return gist;
}

bool data_find_twins(const json_t *classes, const char *out_twins[2]) {
    json_t *seen = json_object();
    out_twins[0] = NULL;
    for (size_t i = 0; !out_twins[0] && i < json_array_size(classes); i++) {
        json_t *label = json_array_get(classes, i);
        char *gist = gist_of(out_twins[1] = json_string_value(label));
        if (gist && strlen(gist) > 1) { /* a and A may well be two letters to tell apart */
            out_twins[0] = json_string_value(json_object_get(seen, gist));
            (void)json_object_set(seen, gist, label);
        }
        free(gist);
    }
    json_decref(seen);
    return out_twins[0];
}

static bool find_class(const json_t *classes, const char *text, double *out_index) {
    for (size_t low = 0, high = json_array_size(classes); low < high;) {
        const size_t middle = (low + high) / 2;
        const int order = strcmp(text, json_string_value(json_array_get(classes, middle)));
        *out_index = (double)middle;
        if (order == 0)
            return true;
        low = order > 0 ? middle + 1 : low;
        high = order < 0 ? middle : high;
    }
    return false;
}

/* A first label is a heading only if it cannot be a label: a word that stands once, or the 0 of
 * pandas over words or beside data that has headings too. */
static bool starts_with_heading(const json_t *labels, bool is_data_headed) {
    const char *first = json_string_value(json_array_get(labels, 0));
    const char *second = json_string_value(json_array_get(labels, 1));
    if (notation_read_plain(first, &(double){0}))
        return strcmp(first, "0") == 0 &&
               (is_data_headed || !notation_read_plain(second, &(double){0}));
    for (size_t i = 1; i < json_array_size(labels); i++)
        if (json_equal(json_array_get(labels, 0), json_array_get(labels, i)))
            return false;
    return true;
}

/* Labels are words if most are no numbers; so one slip among numbers makes no classes of them. */
static motley_status number_labels(column *labels, const table *read, const column *data,
                                   bool is_first, json_t **classes, motley_error *error) {
    const size_t first = read->may_be_headed && read->rows == data->source.dims[0] + 1 &&
                         starts_with_heading(read->labels, data->read.headings != NULL);
    const size_t count = (size_t)read->rows - first;
    size_t numbers = 0;
    if (!(labels->own = calloc(count, sizeof *labels->own)))
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        numbers += notation_read_plain(json_string_value(json_array_get(read->labels, first + i)),
                                       labels->own);
    if (is_first && 2 * numbers < count && !(*classes = sorted_classes(read->labels, first)))
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(read->labels, first + i));
        if (!(*classes ? find_class(*classes, text, &labels->own[i])
                       : notation_read_plain(text, &labels->own[i])))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: the label \"%.100s\" of row %zu is %s",
                               labels->name, text, i + 1,
                               *classes ? "not among those that it learns from"
                                        : "not a finite number, as the others are");
    }
    labels->source = matrix_of(labels->own, (int64_t)count, 1);
    labels->width = 1;
    return MOTLEY_OK;
}

/* Inputs */

bool rows_are_alike(const motley_view *a, const motley_view *b) {
    for (int32_t i = 1, k = 1;; i++, k++) {
        while (i < a->rank && a->dims[i] == 1)
            i++;
        while (k < b->rank && b->dims[k] == 1)
            k++;
        if (i >= a->rank || k >= b->rank)
            return i >= a->rank && k >= b->rank;
        if (a->dims[i] != b->dims[k])
            return false;
    }
}

/* A flat row takes any shape that holds it. No other is reshaped, as that would hide images whose
 * channels are on another axis. */
static motley_status fit_to_input(column *values, const motley_value *input, motley_error *error) {
    const motley_view *takes = input->view, *has = &values->source;
    motley_view *wanted = &values->wanted;
    *wanted = (motley_view)MOTLEY_INIT(motley_view, .dtype = takes->dtype,
                                       .rank = takes->rank < 0 ? has->rank : takes->rank);
    for (int32_t axis = 1; axis < wanted->rank; axis++) {
        const int32_t other = axis + has->rank - wanted->rank;
        wanted->dims[axis] = takes->rank > 0 && takes->dims[axis] >= 0 ? takes->dims[axis]
                             : other > 0                               ? has->dims[other]
                                                                       : 1;
    }
    if (wanted->rank > 0 && row_width(wanted) == values->width &&
        (has->rank <= 2 || wanted->rank <= 2 || rows_are_alike(has, wanted)))
        return MOTLEY_OK;
    char text[MOTLEY_SHAPE_TEXT_SIZE];
    return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s has shape %s, but the input \"%s\" takes %s",
                       values->name, SHAPE_TEXT(has), input->name,
                       motley_shape_text(takes, input->dim_names, text));
}

static motley_status assign_files(const train_files *files, const motley_value *const *inputs,
                                  uint32_t count, const train_file **out_files,
                                  motley_error *error) {
    char names[400] = "";
    for (uint32_t i = 0; i < count; i++)
        (void)snprintf(names + strlen(names), sizeof names - strlen(names), "%s%.100s",
                       i ? ", " : "", inputs[i]->name);
    for (const train_file *file = files->data; file < files->data + files->count; file++) {
        uint32_t at = file->input || count == 1 ? 0 : count;
        while (file->input && at < count && strcmp(inputs[at]->name, file->input) != 0)
            at++;
        if (at == count || at >= MAX_DATA_FILES || out_files[at])
            return MOTLEY_FAIL(error, MOTLEY_USAGE,
                               "%s: each input takes one file, by its name: %s", file->name, names);
        out_files[at] = file;
    }
    if (files->count != count)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "each input needs a file of data: %s", names);
    return MOTLEY_OK;
}

motley_status data_read(data_set *set, const train_files *files, const char *label_column,
                        const motley_value *const *inputs, uint32_t input_count, bool is_first,
                        json_t **classes, motley_error *error) {
    const train_file *assigned[MAX_DATA_FILES] = {0};
    MOTLEY_TRY(assign_files(files, inputs, input_count, assigned, error));
    if (!files->labels.name == !label_column)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "%s needs either a file of labels or the name of their column",
                           files->data->name);
    set->input_count = input_count;
    column *labels = &set->columns[input_count];
    const table *texts = &labels->read;
    for (uint32_t i = 0; i < input_count && assigned[i]; i++) {
        const bool has_labels = label_column && assigned[i] == files->data;
        MOTLEY_TRY(read_column(&set->columns[i], assigned[i], has_labels ? label_column : NULL,
                               false, error));
        MOTLEY_TRY(fit_to_input(&set->columns[i], inputs[i], error));
        texts = has_labels ? &set->columns[i].read : texts;
    }
    set->rows = set->columns->source.dims[0];
    labels->name = files->data->name;
    if (files->labels.name)
        MOTLEY_TRY(read_column(labels, &files->labels, NULL, true, error));
    if (json_array_size(texts->labels))
        MOTLEY_TRY(number_labels(labels, texts, &set->columns[0], is_first, classes, error));
    for (uint32_t i = 1; i <= input_count; i++)
        if (set->columns[i].source.dims[0] != set->rows)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "%s has %" PRId64 " rows, but %s has %" PRId64, set->columns->name,
                               set->rows, set->columns[i].name, set->columns[i].source.dims[0]);
    return MOTLEY_OK;
}

void data_free(data_set *set) {
    for (size_t i = 0; i < COUNT_OF(set->columns); i++) {
        table_free(&set->columns[i].read);
        free(set->columns[i].own);
    }
}

/* Elements */

/* Returns how many it converted before one that is not finite, or that the type cannot hold. */
static int64_t convert(const column *values, int64_t first, int64_t count, void *out) {
    const motley_view *from = &values->source;
    motley_view to = MOTLEY_INIT(motley_view, .dtype = values->wanted.dtype, .rank = 1,
                                 .dims = {count}, .data = out);
    float *floats = out;
    int64_t done = 0;
#define TO_FLOATS(type)                                                                            \
    while (done < count &&                                                                         \
           isfinite(floats[done] = (float)((const type *)from->data)[first + done]))               \
    done++
    if (to.dtype == MOTLEY_FLOAT32 && from->dtype == MOTLEY_FLOAT32)
        TO_FLOATS(float);
    else if (to.dtype == MOTLEY_FLOAT32 && from->dtype == MOTLEY_FLOAT64)
        TO_FLOATS(double);
    else if (to.dtype == MOTLEY_FLOAT32 && from->dtype == MOTLEY_UINT8)
        TO_FLOATS(uint8_t);
    else
        while (done < count && isfinite(tensorfile_get(from, first + done)) &&
               tensorfile_put(&to, done, tensorfile_get(from, first + done)))
            done++;
#undef TO_FLOATS
    return done;
}

motley_status column_check(const column *values, motley_error *error) {
    int64_t sample[1024];
    for (int64_t first = 0, all = motley_view_count(&values->source); first < all;) {
        const int64_t count = least(all - first, COUNT_OF(sample));
        const int64_t done = convert(values, first, count, sample);
        first += done;
        if (done < count)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "%s: row %" PRId64 " holds %Lg, which is no finite %s", values->name,
                               first / values->width + 1, tensorfile_get(&values->source, first),
                               motley_dtype_name(values->wanted.dtype));
    }
    return MOTLEY_OK;
}

void column_gather(const column *values, const int64_t *rows, int64_t count, void *out) {
    const int64_t size = values->width * motley_dtype_bits(values->wanted.dtype) / 8;
    for (int64_t i = 0; i < count; i++)
        if (values->source.dtype == values->wanted.dtype)
            memcpy((char *)out + i * size, (const char *)values->source.data + rows[i] * size,
                   (size_t)size);
        else
            (void)convert(values, rows[i] * values->width, values->width, (char *)out + i * size);
}
