#ifndef DAEMON_MONITOR_INTERNAL_H
#define DAEMON_MONITOR_INTERNAL_H

#include "daemon/prometheus.h"
#include "monitor.h"

struct monitor {
    struct traffic *traffic; /* a list, with an entry for each route */
    struct span_ring *spans;
    struct device_meter *meters;
    uint32_t device_count;
    bool is_simulated; /* the runtime's clock */
    struct event *each_second;
    char *description; /* of the API; NULL until it is asked for */
};

/* traffic.c */
void traffic_metrics(const motleyd *daemon, struct evbuffer *text);
json_t *traffic_statistics(const motleyd *daemon);
void traffic_free(struct traffic *first);

/* devices.c */
bool devices_start(motleyd *daemon);
void devices_count_span(struct monitor *monitor, uint32_t device, const motley_span *span);
void devices_metrics(const motleyd *daemon, struct evbuffer *text);
json_t *devices_statistics(const motleyd *daemon);

/* timeline.c. The ring is released with free. */
struct span_ring *timeline_create(void);
void timeline_answer(http_request *request, void *context);

/* openapi.c */
void openapi_answer(http_request *request, void *context);

/* process.c */
void process_metrics(const motleyd *daemon, struct evbuffer *text);
uint64_t process_resident_bytes(void);

#endif
