/* Prometheus's text format, for the `metrics` of every part. */
#ifndef DAEMON_PROMETHEUS_H
#define DAEMON_PROMETHEUS_H

#include <event2/buffer.h>
#include <stdint.h>

/* Begins a family, whose samples must follow it. `type` is counter, gauge or histogram. */
void metric_family(struct evbuffer *text, const char *name, const char *type, const char *help);

/* Labels are names and values by turns, up to a NULL. A value may be any text.
 * metric_sample(text, "motley_jobs", LABELS("state", state), count); */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
void metric_sample(struct evbuffer *text, const char *name, const char *const *labels,
                   double value);

/* A family of one sample with no labels. */
void metric_single(struct evbuffer *text, const char *name, const char *type, const char *help,
                   double value);

/* Durations from 25 microseconds to a minute. It starts zeroed, and belongs to one thread. */
enum { HISTOGRAM_BOUNDS = 20 };
typedef struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1];
    uint64_t sum_ns;
} histogram;
void histogram_add(histogram *durations, uint64_t ns);
void metric_histogram(struct evbuffer *text, const char *name, const char *const *labels,
                      const histogram *durations);

#endif
