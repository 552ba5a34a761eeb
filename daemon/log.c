#include "log.h"

#include "common.h"

#include <stdatomic.h>
#include <stdlib.h>

static const char *const level_names[] = {"error", "warning", "info", "debug"};
static atomic_int threshold = LOG_INFO;
static atomic_bool uses_logfmt;

void log_configure(const char *level, const char *format) {
    for (int i = 0; i < (int)COUNT_OF(level_names); i++)
        if (strcmp(level, level_names[i]) == 0)
            threshold = i;
    uses_logfmt = strcmp(format, "logfmt") == 0;
}

bool log_is_on(log_level level) {
    return (int)level <= atomic_load_explicit(&threshold, memory_order_relaxed);
}

/* ASCII alone, so that no name can forge a line or steer a terminal. */
enum { DUMP_FLAGS = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9) };

static void write_logfmt(json_t *line, FILE *out) {
    const char *key, *gap = "";
    json_t *value;
    json_object_foreach (line, key, value) {
        (void)fprintf(out, "%s%s=", gap, key);
        (void)json_dumpf(value, out, DUMP_FLAGS);
        gap = " ";
    }
}

void log_event(log_level level, const char *message, const char *fields, ...) {
    /* Packed even when it is not logged, as "o" hands over a reference. */
    va_list arguments;
    va_start(arguments, fields);
    json_t *more = fields ? json_vpack_ex(NULL, 0, fields, arguments) : NULL;
    va_end(arguments);
    json_t *line = log_is_on(level)
                       ? json_pack("{s:s,s:s,s:o}", "time", text_of_time(wall_us()).text, "level",
                                   level_names[level], "message", text_json(message))
                       : NULL;
    char *text = NULL;
    size_t size = 0;
    FILE *out = line ? open_memstream(&text, &size) : NULL;
    if (out) {
        (void)json_object_update(line, more);
        if (uses_logfmt)
            write_logfmt(line, out);
        else
            (void)json_dumpf(line, out, DUMP_FLAGS);
        (void)fputc('\n', out);
        if (fclose(out) == 0)
            (void)fwrite(text, 1, size, stderr);
    }
    free(text);
    json_decref(more);
    json_decref(line);
}
