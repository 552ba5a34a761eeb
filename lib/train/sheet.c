#include "sheet.h"

#include "lib/text/buffer.h"
#include "notation.h"
#include "support/quantity.h"

#include <csv.h>
#include <inttypes.h>

/* Each is preferred to those after it, which more often stand within a value. */
#define DELIMITERS ";\t|, "

enum { SURVEYED = 32, STEP = 4096 };

typedef struct walk {
    const sheet *source;
    sheet_visitor visit;
    void *context;
    text_buffer texts, starts; /* of this record: its cells with their terminators; pointers */
    int64_t cell_count, line, seen;
    bool follows_return, has_stopped;
} walk;

static int64_t count_lines(const char *at, const char *end) {
    int64_t count = 0;
    for (; at < end; at++)
        count += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return count;
}

static void end_cell(void *bytes, size_t size, void *context) {
    walk *self = context;
    if (!size && self->source->delimiter == ' ') /* columns that are lined up */
        return;
    text_add(&self->texts, bytes, size);
    text_add(&self->texts, "", 1);
    self->cell_count++;
}

static bool visit_record(walk *self) {
    text_clear(&self->starts);
    char *cell = self->texts.data;
    for (int64_t i = 0; i < self->cell_count; i++, cell += strlen(cell) + 1)
        text_add(&self->starts, (const char *)&cell, sizeof cell);
    sheet_record record = {(char **)self->starts.data, self->cell_count, self->line};
    return !self->starts.failed && self->visit(self->context, &record);
}

static void end_record(int terminator, void *context) {
    walk *self = context;
    self->has_stopped |= self->texts.failed;
    const bool is_blank = self->has_stopped || self->texts.size == (size_t)self->cell_count;
    const int64_t within =
        is_blank ? 0 : count_lines(self->texts.data, self->texts.data + self->texts.size);
    if (!is_blank && self->seen++ >= self->source->titles)
        self->has_stopped = !visit_record(self);
    self->line += within + (terminator != '\n' || !self->follows_return || self->cell_count);
    self->follows_return = terminator == '\r';
    self->cell_count = 0;
    text_clear(&self->texts);
}

motley_status sheet_walk(const sheet *source, sheet_visitor visit, void *context,
                         motley_error *error) {
    walk self = {source, visit, context, .line = source->first_line};
    struct csv_parser parser;
    (void)csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)source->delimiter);
    csv_set_blk_size(&parser, STEP);
    bool is_sound = true;
    for (const char *at = source->text; *at && is_sound && !self.has_stopped;) {
        const size_t size = strnlen(at, STEP);
        is_sound = csv_parse(&parser, at, size, end_cell, end_record, &self) == size;
        at += size;
    }
    is_sound =
        self.has_stopped || (is_sound && csv_fini(&parser, end_cell, end_record, &self) == 0);
    motley_status status = MOTLEY_OK;
    if (self.texts.failed || self.starts.failed || (!is_sound && csv_error(&parser) != CSV_EPARSE))
        status = MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    else if (!is_sound)
        status = MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "line %" PRId64 " has a quotation mark out of place", self.line);
    csv_free(&parser);
    free(self.texts.data);
    free(self.starts.data);
    return status;
}

/* Finding the table */

typedef struct outline {
    int64_t filled, numbers; /* of its cells */
    bool starts_empty, starts_with_number;
} outline;

typedef struct sample {
    outline records[SURVEYED];
    int count;
} sample;

static bool add_outline(void *context, sheet_record *record) {
    sample *first = context;
    outline *added = &first->records[first->count++];
    *added = (outline){.starts_empty = !**record->cells,
                       .starts_with_number = notation_marks(*record->cells)};
    for (int64_t i = 0; i < record->count; i++) {
        added->filled += *record->cells[i] != '\0';
        added->numbers += notation_marks(record->cells[i]) != 0;
    }
    return first->count < SURVEYED;
}

/* The first of the widest records that are followed by a row of numbers as wide; or NULL. */
static const outline *find_top(const sample *first, char delimiter) {
    const outline *top = NULL;
    for (const outline *row = first->records + 1; row < first->records + first->count; row++)
        if (row->filled > (top ? top[1].filled : 1) && 2 * row->numbers >= row->filled &&
            row->numbers > (delimiter == ' ') &&
            row[-1].filled + row[-1].starts_empty == row->filled)
            top = row - 1;
    return top;
}

/* Above headings, any shorter line of words may be a title. Without them it may be a damaged row,
 * unless it is a lone text. */
static int64_t count_titles(const sample *first, const outline *top) {
    const bool is_headed = 2 * top->numbers < top->filled;
    const outline *line = first->records;
    while (line < top && !line->starts_with_number &&
           line->filled + line->starts_empty < (is_headed ? top[1].filled : 2))
        line++;
    return line - first->records;
}

/* For a text with no two such records. */
static char find_delimiter(const char *line) {
    size_t best = strlen(DELIMITERS);
    bool is_quoted = false;
    for (const char *at = line; *at && (is_quoted || !strchr("\r\n", *at)); at++) {
        is_quoted ^= *at == '"';
        const size_t rank = strcspn(DELIMITERS, (char[]){*at, 0});
        best = !is_quoted && *at != '|' && rank < best ? rank : best;
    }
    /* Only numbers are told apart by spaces, as numpy.savetxt writes them. */
    const char *rest = parse_real(line, &(double){0});
    if (!DELIMITERS[best] || (DELIMITERS[best] == ' ' && !(rest && *rest == ' ')))
        return ',';
    return DELIMITERS[best];
}

sheet sheet_survey(const char *text) {
    sheet found = {.text = text};
    /* Blank lines, comments, and a spreadsheet's "sep=;". */
    while (*found.text && (strchr("\r\n", *found.text) || strncmp(found.text, "# ", 2) == 0 ||
                           strncmp(found.text, "sep=", 4) == 0)) {
        found.text += strcspn(found.text, "\r\n");
        found.text += *found.text != '\0';
    }
    found.first_line = 1 + count_lines(text, found.text);
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        sample first = {.count = 0};
        found.delimiter = *delimiter;
        (void)sheet_walk(&found, add_outline, &first, NULL); /* reading it tells of any fault */
        const outline *top = find_top(&first, *delimiter);
        if (top) {
            found.titles = count_titles(&first, top);
            return found;
        }
    }
    found.delimiter = find_delimiter(found.text);
    return found;
}
