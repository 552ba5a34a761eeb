/* Spans sorted onto tracks, and their picture as an SVG. Not thread-safe. */
#ifndef CLI_TIMELINE_H
#define CLI_TIMELINE_H

#include <motley/runtime.h>
#include <stdbool.h>

#define TIMELINE_NAME_SIZE 64

typedef struct timeline_track {
    char name[TIMELINE_NAME_SIZE + 16];
    char owner[TIMELINE_NAME_SIZE]; /* the name without the number of a further track */
    uint64_t end_ns;
} timeline_track;

/* It starts zeroed. */
typedef struct timeline {
    bool is_simulated;
    char simulated_devices[TIMELINE_NAME_SIZE]; /* as many of their names as fit */
    timeline_track *tracks;
    uint32_t track_count;
    struct timeline_span *spans;
    size_t span_count, span_capacity;
    size_t left_out; /* spans past the most that a picture holds */
} timeline;

/* A thread's spans nest. A device's may overlap, and then get further tracks. MOTLEY_NONE when
 * memory is out. */
uint32_t timeline_track_for(timeline *drawn, const motley_span *span);

/* False when memory is out. */
bool timeline_keep(timeline *drawn, const motley_span *span, uint32_t track);

/* The caller checks the stream for errors. */
void timeline_draw(const timeline *drawn, FILE *file);

void timeline_free(timeline *drawn);

#endif
