#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_SIZE = 4096 };

static _Thread_local bool is_mute;

void report_mute(bool mutes) {
    is_mute = mutes;
}

static void print_line(FILE *stream, const char *prefix, const char *format, va_list arguments) {
    if (is_mute)
        return;
    char line[LINE_SIZE];
    char escaped[LINE_SIZE * TEXT_ESCAPE_SIZE];
    bool is_cut = vsnprintf(line, sizeof line, format, arguments) >= LINE_SIZE;
    text_escape(line, false, escaped);
    (void)fprintf(stream, "%s%s%s\n", prefix, escaped, is_cut ? "..." : "");
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, "", format, arguments);
    va_end(arguments);
}

void tell(const char *format, ...) {
    (void)fflush(stdout); /* keeps the order where both streams go to one place */
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, "motley: ", format, arguments);
    va_end(arguments);
}

void append_text(char *text, size_t size, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

motley_status in_context(motley_status status, motley_error *error, const char *format, ...) {
    if (status == MOTLEY_OK)
        return status;
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return MOTLEY_FAIL(error, status, "%s: %s", context, error->message);
}

const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

amount_text amount(double number, const char *unit) {
    static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P"};
    amount_text shown = {"unknown"};
    size_t prefix = 0;
    for (number *= 1e9; number >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++)
        number /= 1000;
    if (number > 0)
        (void)snprintf(shown.text, sizeof shown.text, "%.3g %s%s", number, prefixes[prefix], unit);
    return shown;
}

json_t *report_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *report_append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *report_merge(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *report_shape(const motley_view *view, const char *const *dim_names) {
    if (view->rank < 0)
        return json_null();
    json_t *shape = json_array();
    for (int32_t axis = 0; axis < view->rank; axis++) {
        const char *label = dim_names ? dim_names[axis] : NULL;
        if (view->dims[axis] >= 0)
            shape = report_append(shape, json_integer(view->dims[axis]));
        else
            shape = report_append(shape, label ? text_json(label) : json_null());
    }
    return shape;
}

json_t *report_value(const char *name, const motley_view *view, const char *const *dim_names) {
    return json_pack("{s:o, s:s, s:o}", "name", text_json(name), "dtype",
                     motley_dtype_name(view->dtype), "shape", report_shape(view, dim_names));
}

void print_value(const char *before, const json_t *value) {
    const json_t *shape = json_object_get(value, "shape");
    char dims[1024] = "";
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const json_t *dim = json_array_get(shape, axis);
        const char *comma = axis ? "," : "";
        if (json_is_integer(dim))
            append_text(dims, sizeof dims, "%s%lld", comma, (long long)json_integer_value(dim));
        else
            append_text(dims, sizeof dims, "%s%s", comma,
                        json_is_string(dim) ? json_string_value(dim) : "?");
    }
    say("%s%s: %s [%s]", before, text_field(value, "name"), text_field(value, "dtype"),
        json_is_array(shape) ? dims : "...");
}

const char *text_field(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double number_field(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

bool flag_field(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

int ascending(const void *a, const void *b) {
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}
