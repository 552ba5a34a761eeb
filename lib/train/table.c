#include "table.h"

#include "lib/text/file.h"
#include "lib/text/text.h"
#include "notation.h"
#include "sheet.h"

#include <inttypes.h>
#include <strings.h>
#include <utf8proc.h>

enum { LONGEST_WORD = 1024 }; /* utf8proc sorts accents in quadratic time */

typedef struct reader {
    table *into;
    const char *label_column;
    bool is_labels, ends_in_delimiter;
    sheet source;
    sheet_record *record;
    unsigned mark;             /* the file's decimal mark, once a number has needed it */
    int64_t mark_line;         /* which shows that mark; 0 if none does */
    text_buffer numbers;       /* all so far */
    int64_t width, first_line; /* of the first record */
    int64_t label_at, first;   /* `first` is 1 past a column of row numbers */
    motley_status status;
    motley_error *error;
} reader;

#define REFUSE(r, ...) ((r)->status = MOTLEY_FAIL((r)->error, MOTLEY_INVALID, __VA_ARGS__))

/* Decimal marks */

static bool look_for_mark(void *context, sheet_record *record) {
    reader *r = context;
    for (int64_t i = 0; i < record->count && !r->mark_line; i++) {
        const unsigned marks = notation_marks(record->cells[i]);
        r->mark = marks && marks != EITHER_MARK ? marks : r->mark;
        r->mark_line = marks && marks != EITHER_MARK ? record->line : 0;
    }
    return !r->mark_line;
}

/* The first number that leaves no doubt decides for the file. Without one, 1.234 has decimals
 * unless semicolons part the cells, and 1,234 only then; else they could mean thousands. */
static void make_plain(reader *r, char *cell) {
    const unsigned marks = cell[strspn(cell, "-0123456789")] ? notation_marks(cell) : 0;
    const char *written = marks ? strpbrk(cell, ",.") : NULL;
    if (written && !r->mark) {
        r->mark = r->source.delimiter == ';' ? DECIMAL_COMMA : DECIMAL_POINT;
        (void)sheet_walk(&r->source, look_for_mark, r, NULL);
    }
    const bool has_commas = r->mark == DECIMAL_COMMA;
    if (written && !r->mark_line && has_commas != (*written == ','))
        REFUSE(r,
               "line %" PRId64 ": \"%.100s\" may have decimals or thousands, and no other number "
               "tells which; write one with a fourth decimal, or all without separators",
               r->record->line, cell);
    else if (written && !(marks & r->mark))
        REFUSE(r, "line %" PRId64 " has a decimal %s, but line %" PRId64 " has \"%.100s\"",
               r->mark_line, has_commas ? "comma" : "point", r->record->line, cell);
    else if (marks)
        notation_make_plain(cell, r->mark);
}

/* Headings */

/* Gives the column that has the wanted text in the first record, or -1. */
static int64_t find_label(reader *r) {
    const char *wanted = r->label_column;
    char *const *cells = r->record->cells;
    r->label_at = r->is_labels && r->width == r->first + 1 ? r->first : -1;
    if (!wanted)
        return -1;
    double number = 0;
    if (notation_read_plain(wanted, &number) && number >= 1 && number <= (double)r->width)
        r->label_at = (int64_t)number - 1;
    else if (strcmp(wanted, "first") == 0 || strcmp(wanted, "last") == 0)
        r->label_at = *wanted == 'f' ? r->first : r->width - 1;
    int64_t named = -1, alike = -1, alike_count = 0;
    for (int64_t i = 0; i < r->width; i++) {
        named = strcmp(cells[i], wanted) == 0 ? i : named;
        alike = strcasecmp(cells[i], wanted) == 0 ? i : alike;
        alike_count += alike == i;
    }
    if (named < 0 && r->label_at < 0 && alike_count == 1)
        named = alike;
    if (named >= 0 && (r->label_at < 0 || !number))
        r->label_at = named;
    return named;
}

static void check_label(reader *r, int64_t named, bool is_heading) {
    double number = 0;
    const bool is_number = r->label_column && notation_read_plain(r->label_column, &number);
    if (r->label_column &&
        (r->label_at < 0 || (is_number && !is_heading && number != (double)r->label_at + 1)))
        REFUSE(r, "none of its %" PRId64 " columns is \"%.100s\"", r->width, r->label_column);
    else if (is_heading && named >= 0 && named != r->label_at)
        REFUSE(r,
               "%.100s is the number of one column and the heading of another; say first or last, "
               "or give the labels a name",
               r->label_column);
}

/* An accent may be a character of its own, as macOS saves it; the word is the same. */
static json_t *composed(const char *cell) {
    const char *beyond_ascii = cell;
    while (*beyond_ascii && (unsigned char)*beyond_ascii < 0x80)
        beyond_ascii++;
    const bool may_differ = *beyond_ascii && strlen(cell) <= LONGEST_WORD;
    char *normal = may_differ ? (char *)utf8proc_NFC((const uint8_t *)cell) : NULL;
    json_t *text = text_json(normal ? normal : cell);
    free(normal);
    return text;
}

static void keep_headings(reader *r) {
    r->into->headings = json_array();
    for (int64_t i = r->first; i < r->width; i++)
        if (i != r->label_at)
            r->numbers.failed |=
                json_array_append_new(r->into->headings, composed(r->record->cells[i])) != 0;
}

static bool is_count(const char *cell, int64_t count) {
    double number;
    return notation_read_plain(cell, &number) && number == (double)count && !strchr(cell, '.');
}

/* Headings are words, or else the numbers from 0, as pandas writes them. An empty first one stands
 * over the rows' own numbers. */
static bool read_first_record(reader *r) {
    r->width = r->record->count;
    r->first_line = r->record->line;
    r->first = !**r->record->cells && r->width > 1;
    const int64_t named = find_label(r);
    int64_t words = 0, counted = 0, others = 0, in_place = 0;
    for (int64_t i = 0; i < r->width; i++) {
        const char *cell = r->record->cells[i];
        double number;
        in_place += is_count(cell, i - r->first);
        if (i < r->first || i == r->label_at)
            continue;
        words += *cell && !notation_read_plain(cell, &number) && strcasecmp(cell, "nan") != 0;
        counted += is_count(cell, others);
        others++;
    }
    const bool is_heading = (words && 2 * words >= others) ||
                            (counted == others && (others > 3 || r->first)) ||
                            (in_place == r->width - r->first && (in_place > 3 || r->first)) ||
                            (named >= 0 && !notation_read_plain(r->label_column, &(double){0}));
    check_label(r, named, is_heading);
    if (is_heading)
        keep_headings(r);
    if (r->first && !is_heading && others)
        REFUSE(r, "line %" PRId64 ", column 1 is empty", r->record->line);
    r->into->may_be_headed = !others && !r->first;
    return is_heading;
}

/* Rows */

static void read_row(reader *r) {
    const int64_t line = r->record->line;
    if (r->record->count != r->width)
        REFUSE(r, "line %" PRId64 " has %" PRId64 " columns, but line %" PRId64 " has %" PRId64,
               line, r->record->count, r->first_line, r->width);
    for (int64_t i = r->first; r->status == MOTLEY_OK && i < r->width; i++) {
        const char *cell = r->record->cells[i];
        double number;
        if (!*cell)
            REFUSE(r, "line %" PRId64 ", column %" PRId64 " is empty", line, i + 1);
        else if (i == r->label_at)
            r->numbers.failed |= json_array_append_new(r->into->labels, composed(cell)) != 0;
        else if (notation_read_plain(cell, &number))
            text_add(&r->numbers, (const char *)&number, sizeof number);
        else
            REFUSE(r, "line %" PRId64 ", column %" PRId64 ": \"%.100s\" is not a finite number",
                   line, i + 1, cell);
    }
    r->into->rows++;
}

static bool read_record(void *context, sheet_record *record) {
    reader *r = context;
    r->record = record;
    /* If the first record ends in a delimiter, any may. */
    const bool ends_empty = record->count > 1 && !*record->cells[record->count - 1];
    r->ends_in_delimiter |= ends_empty && !r->width;
    record->count -= ends_empty && r->ends_in_delimiter;
    for (int64_t i = 0; i < record->count && r->status == MOTLEY_OK; i++)
        make_plain(r, record->cells[i]);
    if (r->status == MOTLEY_OK && (r->width || !read_first_record(r)) && r->status == MOTLEY_OK)
        read_row(r);
    return r->status == MOTLEY_OK && !r->numbers.failed;
}

static void parse(const char *text, reader *r) {
    r->source = sheet_survey(text);
    const motley_status status = sheet_walk(&r->source, read_record, r, r->error);
    r->status = status == MOTLEY_OK ? r->status : status;
}

motley_status table_read(const train_file *file, const char *label_column, bool is_labels,
                         table *out_table, motley_error *error) {
    text_buffer text = {0};
    reader r = {out_table, label_column, is_labels, .error = error};
    text_add(&text, file->bytes, file->size);
    r.status = text_decode(&text, error);
    if (r.status == MOTLEY_OK && strlen(text.data) != text.size)
        REFUSE(&r, "it is neither a .npy file nor CSV");
    out_table->labels = json_array();
    if (r.status == MOTLEY_OK)
        parse(text.data, &r);
    free(text.data);
    out_table->numbers = (double *)r.numbers.data;
    out_table->columns = r.width - r.first - (r.label_at >= r.first);
    if (r.numbers.failed || !out_table->labels)
        r.status = MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    if (r.status == MOTLEY_OK && !out_table->rows)
        REFUSE(&r, "it has no rows");
    return r.status ? MOTLEY_FAIL(error, r.status, "%s: %s", file->name, error->message)
                    : MOTLEY_OK;
}

void table_free(table *read) {
    free(read->numbers);
    json_decref(read->labels);
    json_decref(read->headings);
}
