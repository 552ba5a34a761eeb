#include "timeline.h"

#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SPANS = 1 << 18 };

/* In pixels. */
enum { LEFT = 170, PLOT = 1000, RIGHT = 40, TOP = 64, ROW = 24, BAR = 18, LETTER = 7 };
#define THINNEST 0.5

/* The last is also for kinds that are not listed. */
static const struct {
    const char *name, *colour;
} kinds[] = {{"region", "#8ecae6"},
             {"copy", "#ffb703"},
             {"prepare", "#cdb4db"},
             {"bind", "#a7c957"},
             {"task", "#ced4da"}};

typedef struct timeline_span {
    uint64_t start_ns, end_ns;
    uint32_t track, kind;
    char name[TIMELINE_NAME_SIZE];
} timeline_span;

static void name_owner(const motley_span *span, char owner[TIMELINE_NAME_SIZE]) {
    bool is_copy = strcmp(span->kind, "copy") == 0;
    if (span->device)
        (void)snprintf(owner, TIMELINE_NAME_SIZE, "%.50s%s", span->device,
                       is_copy ? " copies" : "");
    else if (is_copy || span->worker == MOTLEY_NONE)
        (void)snprintf(owner, TIMELINE_NAME_SIZE, "%s", is_copy ? "copies" : "caller");
    else
        (void)snprintf(owner, TIMELINE_NAME_SIZE, "worker %u", span->worker);
}

uint32_t timeline_track_for(timeline *drawn, const motley_span *span) {
    timeline_track added = {.end_ns = span->end_ns};
    name_owner(span, added.owner);
    bool nests = !span->device && strcmp(span->kind, "copy") != 0;
    /* An instant, such as a `bind` on the simulated clock, overlaps nothing. */
    bool is_instant = span->start_ns == span->end_ns;
    if (is_instant)
        added.end_ns = 0;
    uint32_t busy = 0;
    for (uint32_t i = 0; i < drawn->track_count; i++) {
        timeline_track *track = &drawn->tracks[i];
        if (strcmp(track->owner, added.owner) != 0)
            continue;
        if (is_instant)
            return i;
        if (nests || track->end_ns <= span->start_ns) {
            track->end_ns = span->end_ns;
            return i;
        }
        busy++;
    }
    timeline_track *tracks = reallocarray(drawn->tracks, drawn->track_count + 1, sizeof *tracks);
    if (!tracks)
        return MOTLEY_NONE;
    (void)snprintf(added.name, sizeof added.name, busy ? "%s (%u)" : "%s", added.owner, busy + 1);
    drawn->tracks = tracks;
    tracks[drawn->track_count] = added;
    return drawn->track_count++;
}

bool timeline_keep(timeline *drawn, const motley_span *span, uint32_t track) {
    if (drawn->span_count == MAX_SPANS) {
        drawn->left_out++;
        return true;
    }
    if (drawn->span_count == drawn->span_capacity) {
        size_t capacity = drawn->span_capacity ? 2 * drawn->span_capacity : 256;
        timeline_span *spans = reallocarray(drawn->spans, capacity, sizeof *spans);
        if (!spans)
            return false;
        drawn->spans = spans;
        drawn->span_capacity = capacity;
    }
    timeline_span *kept = &drawn->spans[drawn->span_count++];
    *kept = (timeline_span){.start_ns = span->start_ns, .end_ns = span->end_ns, .track = track};
    while (kept->kind + 1 < COUNT_OF(kinds) && strcmp(kinds[kept->kind].name, span->kind) != 0)
        kept->kind++;
    (void)snprintf(kept->name, sizeof kept->name, "%s", span->name ? span->name : "");
    return true;
}

void timeline_free(timeline *drawn) {
    free(drawn->tracks);
    free(drawn->spans);
}

/* Drawing */

typedef struct canvas {
    const timeline *drawn;
    FILE *file;
    uint64_t origin_ns;
    double length_ns;
} canvas;

/* report_text leaves only UTF-8. Of that, XML forbids the controls, U+FFFE and U+FFFF. */
static void write_escaped(FILE *file, const char *text) {
    json_t *valid = text_json(text);
    for (const char *next = valid ? json_string_value(valid) : ""; *next; next++) {
        unsigned char byte = (unsigned char)*next;
        if (strncmp(next, "\xef\xbf", 2) == 0 && (unsigned char)next[2] >= 0xbe) {
            (void)fputs("&#xfffd;", file);
            next += 2;
        } else {
            (void)fprintf(file,
                          byte < ' '            ? "\\x%02x"
                          : strchr("<>&", byte) ? "&#%d;"
                                                : "%c",
                          byte);
        }
    }
    json_decref(valid);
}

static void draw_text(FILE *file, double x, double y, const char *anchor, const char *text) {
    (void)fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
    write_escaped(file, text);
    (void)fputs("</text>\n", file);
}

static double x_of(const canvas *page, uint64_t ns) {
    return LEFT + (double)(ns - page->origin_ns) / page->length_ns * PLOT;
}

static void draw_span(const canvas *page, const timeline_span *span, double y) {
    double x = x_of(page, span->start_ns), width = x_of(page, span->end_ns) - x;
    (void)fprintf(
        page->file,
        "<rect x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%d\" fill=\"%s\"%s><title>%s ", x, y,
        fmax(width, THINNEST), BAR, kinds[span->kind].colour,
        width > 3 ? " stroke=\"#555\" stroke-width=\"0.4\"" : "", kinds[span->kind].name);
    write_escaped(page->file, span->name);
    (void)fprintf(page->file, ": %.3f ms</title></rect>\n",
                  (double)(span->end_ns - span->start_ns) / 1e6);
    if (width > (double)(strlen(span->name) + 2) * LETTER)
        draw_text(page->file, x + width / 2, y + BAR - 5, "middle", span->name);
}

/* Backwards, since a span ends after those inside it and must lie beneath them. Of slivers in one
 * place only one is drawn, which bounds the file. */
static void draw_track(const canvas *page, uint32_t track, double y) {
    const timeline *drawn = page->drawn;
    draw_text(page->file, LEFT - 8, y + BAR - 5, "end", drawn->tracks[track].name);
    double last_sliver = INFINITY;
    for (size_t i = drawn->span_count; i-- > 0;) {
        const timeline_span *span = &drawn->spans[i];
        if (span->track != track)
            continue;
        double x = x_of(page, span->start_ns);
        bool is_sliver = x_of(page, span->end_ns) - x < THINNEST;
        if (is_sliver && fabs(x - last_sliver) < THINNEST)
            continue;
        last_sliver = is_sliver ? x : INFINITY;
        draw_span(page, span, y);
    }
}

static void draw_axis(const canvas *page, double bottom) {
    double step = exp10(floor(log10(page->length_ns / 2)));
    step *= page->length_ns / step > 10 ? 2 : 1;
    for (int tick = 0; tick * step <= page->length_ns; tick++) {
        double x = LEFT + tick * step / page->length_ns * PLOT;
        (void)fprintf(page->file, "<path d=\"M%.1f %dV%.0f\" stroke=\"#ddd\"/>\n", x, TOP - 6,
                      bottom);
        draw_text(page->file, x, TOP - 10, "middle",
                  tick ? amount(tick * step / 1e9, "s").text : "0");
    }
}

static void draw_heading(const canvas *page) {
    char heading[256] = "";
    append_text(heading, sizeof heading, "%zu span%s in %s time", page->drawn->span_count,
                plural(page->drawn->span_count), page->drawn->is_simulated ? "simulated" : "real");
    if (page->drawn->is_simulated)
        append_text(heading, sizeof heading, "; simulated devices: %s",
                    page->drawn->simulated_devices);
    if (page->drawn->left_out)
        append_text(heading, sizeof heading, "; %zu later ones are left out",
                    page->drawn->left_out);
    draw_text(page->file, LEFT, 24, "start", heading);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t from_right = COUNT_OF(kinds) - i;
        double x = LEFT + PLOT - 80.0 * (double)from_right;
        (void)fprintf(page->file, "<circle cx=\"%.0f\" cy=\"20\" r=\"6\" fill=\"%s\"/>\n", x,
                      kinds[i].colour);
        draw_text(page->file, x + 10, 24, "start", kinds[i].name);
    }
}

/* Tracks go by name, which keeps a device's together. */
static uint32_t row_of(const timeline *drawn, uint32_t track) {
    uint32_t row = 0;
    for (uint32_t i = 0; i < drawn->track_count; i++)
        row += strverscmp(drawn->tracks[i].name, drawn->tracks[track].name) < 0;
    return row;
}

void timeline_draw(const timeline *drawn, FILE *file) {
    canvas page = {.drawn = drawn, .file = file, .origin_ns = UINT64_MAX, .length_ns = 10};
    for (size_t i = 0; i < drawn->span_count; i++)
        if (drawn->spans[i].start_ns < page.origin_ns)
            page.origin_ns = drawn->spans[i].start_ns;
    for (size_t i = 0; i < drawn->span_count; i++)
        page.length_ns = fmax(page.length_ns, (double)(drawn->spans[i].end_ns - page.origin_ns));
    double bottom = TOP + (double)drawn->track_count * ROW;
    (void)fprintf(file,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%.0f\" "
                  "font-family=\"sans-serif\" font-size=\"12\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                  LEFT + PLOT + RIGHT, bottom + ROW / 2.0);
    draw_heading(&page);
    draw_axis(&page, bottom);
    for (uint32_t i = 0; i < drawn->track_count; i++)
        draw_track(&page, i, TOP + (double)row_of(drawn, i) * ROW);
    (void)fputs("</svg>\n", file);
}
