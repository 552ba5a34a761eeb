#include "prometheus.h"

#include "lib/text/text.h"

#include <math.h>

static const uint32_t bounds_us[HISTOGRAM_BOUNDS] = {
    25,    50,     100,    250,    500,     1000,    2500,    5000,     10000,    25000,
    50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000, 30000000, 60000000};

void metric_family(struct evbuffer *text, const char *name, const char *type, const char *help) {
    evbuffer_add_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_label(struct evbuffer *text, char before, const char *name, const char *value) {
    json_t *valid = text_json(value);
    evbuffer_add_printf(text, "%c%s=\"", before, name);
    for (const char *at = valid ? json_string_value(valid) : ""; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            evbuffer_add(text, "\\", 1);
        evbuffer_add(text, *at == '\n' ? "n" : at, 1);
    }
    evbuffer_add(text, "\"", 1);
    json_decref(valid);
}

static void add_sample(struct evbuffer *text, const char *name, const char *suffix,
                       const char *const *labels, const char *bound, double value) {
    evbuffer_add_printf(text, "%s%s", name, suffix);
    char before = '{';
    for (; labels && *labels; labels += 2, before = ',')
        add_label(text, before, labels[0], labels[1]);
    if (bound)
        add_label(text, before, "le", bound);
    evbuffer_add_printf(text, "%s ", bound || before == ',' ? "}" : "");
    if (isfinite(value))
        evbuffer_add_printf(text, "%.15g\n", value);
    else
        evbuffer_add_printf(text, "%s\n", isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
}

void metric_sample(struct evbuffer *text, const char *name, const char *const *labels,
                   double value) {
    add_sample(text, name, "", labels, NULL, value);
}

void metric_single(struct evbuffer *text, const char *name, const char *type, const char *help,
                   double value) {
    metric_family(text, name, type, help);
    metric_sample(text, name, NULL, value);
}

void histogram_add(histogram *durations, uint64_t ns) {
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && ns > bounds_us[bucket] * UINT64_C(1000))
        bucket++;
    durations->counts[bucket]++;
    durations->sum_ns += ns;
}

void metric_histogram(struct evbuffer *text, const char *name, const char *const *labels,
                      const histogram *durations) {
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        char bound[16] = "+Inf";
        if (i < HISTOGRAM_BOUNDS)
            (void)snprintf(bound, sizeof bound, "%g", bounds_us[i] / 1e6);
        count += durations->counts[i];
        add_sample(text, name, "_bucket", labels, bound, (double)count);
    }
    add_sample(text, name, "_sum", labels, NULL, (double)durations->sum_ns / 1e9);
    add_sample(text, name, "_count", labels, NULL, (double)count);
}
