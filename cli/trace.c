#include "trace.h"

#include "report.h"
#include "timeline.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct trace_file {
    const char *path;
    uint64_t origin_ns;
    bool is_picture;
    pthread_mutex_t lock; /* guards what follows */
    FILE *file;
    timeline drawn; /* its spans are kept only for a picture */
    uint64_t event_count;
    int cause; /* the errno of the first failure */
};

double ms_since(uint64_t start_ns) {
    return (double)(steady_ns() - start_ns) / 1e6;
}

double run_clock_ms(const motley_runtime *runtime, uint64_t start_ns) {
    return (double)(motley_runtime_now_ns(runtime) - start_ns) / 1e6;
}

bool is_simulated(const motley_runtime *runtime) {
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(runtime, i)); i++)
        if (device->flags & MOTLEY_DEVICE_SIMULATED)
            return true;
    return false;
}

static motley_status cannot_write(const char *path, int cause, motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_FAILED, "%s: cannot write the trace: %s", path,
                       strerror(cause));
}

/* Takes `event`. */
static void write_event(trace_file *trace, json_t *event) {
    if (!trace->cause && !event)
        trace->cause = ENOMEM;
    if (!trace->cause &&
        (fputs(trace->event_count++ ? ",\n" : "{\"traceEvents\":[\n", trace->file) == EOF ||
         json_dumpf(event, trace->file, JSON_COMPACT | JSON_REAL_PRECISION(15))))
        trace->cause = errno;
    json_decref(event);
}

static json_t *naming_event(const char *what, uint32_t lane, json_t *name) {
    return json_pack("{s:s, s:s, s:i, s:I, s:{s:o}}", "ph", "M", "name", what, "pid", 1, "tid",
                     (json_int_t)lane, "args", "name", name);
}

motley_status trace_open(const char *path, trace_file **out_trace, motley_error *error) {
    FILE *file = fopen(path, "we");
    if (!file)
        return cannot_write(path, errno, error);
    trace_file *trace = malloc(sizeof *trace);
    if (!trace) {
        (void)fclose(file);
        return OUT_OF_MEMORY(error);
    }
    const char *suffix = strrchr(path, '.');
    *trace = (trace_file){.path = path,
                          .origin_ns = steady_ns(),
                          .is_picture = suffix && strcasecmp(suffix, ".svg") == 0,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .file = file};
    *out_trace = trace;
    return MOTLEY_OK;
}

void trace_use_simulated_clock(trace_file *trace, const motley_runtime *runtime) {
    trace->origin_ns = 0;
    trace->drawn.is_simulated = true;
    char *names = trace->drawn.simulated_devices;
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(runtime, i)); i++)
        if (device->flags & MOTLEY_DEVICE_SIMULATED)
            append_text(names, TIMELINE_NAME_SIZE, "%s%s", *names ? ", " : "", device->name);
}

static json_t *span_event(const trace_file *trace, const motley_span *span, uint32_t track) {
    double start_us = (double)(int64_t)(span->start_ns - trace->origin_ns) / 1e3;
    double duration_us = (double)(span->end_ns - span->start_ns) / 1e3;
    json_t *details =
        json_pack("{s:o, s:o, s:b}", "device", span->device ? text_json(span->device) : json_null(),
                  "worker", span->worker == MOTLEY_NONE ? json_null() : json_integer(span->worker),
                  "simulated", trace->drawn.is_simulated);
    return json_pack("{s:s, s:o, s:o, s:i, s:I, s:f, s:f, s:o}", "ph", "X", "name",
                     text_json(span->name), "cat", text_json(span->kind), "pid", 1, "tid",
                     (json_int_t)track + 1, "ts", start_us, "dur", duration_us, "args", details);
}

void trace_add(trace_file *trace, const motley_span *span) {
    pthread_mutex_lock(&trace->lock);
    uint32_t track = timeline_track_for(&trace->drawn, span);
    if (track == MOTLEY_NONE || (trace->is_picture && !timeline_keep(&trace->drawn, span, track)))
        trace->cause = ENOMEM;
    else if (!trace->is_picture)
        write_event(trace, span_event(trace, span, track));
    pthread_mutex_unlock(&trace->lock);
}

static void end_events(trace_file *trace) {
    const timeline *drawn = &trace->drawn;
    const char *process = drawn->is_simulated ? "motley (simulated time)" : "motley";
    write_event(trace, naming_event("process_name", 0, json_string(process)));
    for (uint32_t i = 0; i < drawn->track_count; i++)
        write_event(trace, naming_event("thread_name", i + 1, text_json(drawn->tracks[i].name)));
    (void)fprintf(trace->file, "\n],\"otherData\":{\"simulated\":%s}}\n",
                  drawn->is_simulated ? "true" : "false");
}

motley_status trace_close(trace_file *trace, motley_error *error) {
    if (!trace)
        return MOTLEY_OK;
    if (trace->is_picture)
        timeline_draw(&trace->drawn, trace->file);
    else
        end_events(trace);
    bool is_whole = !ferror(trace->file);
    if ((fclose(trace->file) != 0 || !is_whole) && !trace->cause)
        trace->cause = errno ? errno : EIO;
    motley_status status =
        trace->cause ? cannot_write(trace->path, trace->cause, error) : MOTLEY_OK;
    timeline_free(&trace->drawn);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
    return status;
}
