#include "table.h"

#include <ctype.h>

enum { CELL_SIZE = 1024, MAX_COLUMNS = 16, WIDEST_PADDED = 40 };

static const json_t *value_at(const json_t *object, const char *key) {
    for (const char *dot; (dot = strchr(key, '.')); key = dot + 1) {
        char group[32];
        (void)snprintf(group, sizeof group, "%.*s", (int)(dot - key), key);
        object = json_object_get(object, group);
    }
    return json_object_get(object, key);
}

static bool is_nothing(const json_t *value) {
    return !value || json_is_null(value) || (json_is_string(value) && !json_string_length(value)) ||
           (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

/* Jansson bounds the depth of what it reads. */
static void append_value(char cell[CELL_SIZE], const json_t *value, bool is_inner) {
    if (json_is_string(value))
        append_text(cell, CELL_SIZE, "%s", json_string_value(value));
    else if (json_is_integer(value))
        append_text(cell, CELL_SIZE, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        append_text(cell, CELL_SIZE, "%g", json_real_value(value));
    else if (json_is_boolean(value))
        append_text(cell, CELL_SIZE, "%s", json_is_true(value) ? "yes" : "no");
    bool is_wrapped = is_inner && (json_object_size(value) || json_array_size(value) > 1);
    append_text(cell, CELL_SIZE, "%s", is_wrapped ? "(" : "");
    for (size_t i = 0; i < json_array_size(value); i++) {
        append_text(cell, CELL_SIZE, "%s", i ? ", " : "");
        append_value(cell, json_array_get(value, i), true);
    }
    const char *key, *comma = "";
    json_t *member;
    json_object_foreach ((json_t *)value, key, member) {
        if (is_nothing(member))
            continue;
        append_text(cell, CELL_SIZE, "%s%s=", comma, key);
        append_value(cell, member, true);
        comma = ", ";
    }
    append_text(cell, CELL_SIZE, "%s", is_wrapped ? ")" : "");
}

/* Jansson bounds the depth of what it reads. */
static bool is_no_need(const json_t *value) {
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        if (!is_no_need(member))
            return false;
    return json_is_object(value) || is_nothing(value) || json_is_false(value) ||
           (json_is_number(value) && json_number_value(value) == 0);
}

static void append_needs(char cell[CELL_SIZE], const json_t *needs) {
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)needs, key, member) {
        if (is_no_need(member))
            continue;
        append_text(cell, CELL_SIZE, "%s%s=", *cell ? ", " : "", key);
        append_value(cell, member, true);
    }
}

static void append_seconds(char cell[CELL_SIZE], double seconds) {
    if (seconds >= 7200)
        append_text(cell, CELL_SIZE, "%.4g h", seconds / 3600);
    else if (seconds >= 120)
        append_text(cell, CELL_SIZE, "%.3g min", seconds / 60);
    else
        append_text(cell, CELL_SIZE, "%s", seconds > 0 ? amount(seconds, "s").text : "0 s");
}

static void format_cell(const json_t *object, const column *which, char cell[CELL_SIZE]) {
    const json_t *value = value_at(object, which->key);
    double number = json_number_value(value);
    cell_format format = which->format;
    bool is_amount = json_is_number(value) && number >= 0 && number < 0x1p63;
    const char *text = json_string_value(value);
    *cell = '\0';
    if (format == AS_COUNT && json_is_array(value))
        append_text(cell, CELL_SIZE, "%zu", json_array_size(value));
    else if (is_nothing(value))
        append_text(cell, CELL_SIZE, "-");
    else if (format == AS_NEEDS)
        append_needs(cell, value);
    else if (format == AS_BYTES && is_amount)
        (void)bytes_text((uint64_t)number, cell);
    else if (format == AS_PERCENT && is_amount && number <= 1)
        append_text(cell, CELL_SIZE, "%d%%", (int)(number * 100));
    else if ((format == AS_SECONDS || format == AS_MILLISECONDS) && is_amount)
        append_seconds(cell, format == AS_SECONDS ? number : number / 1000);
    else if (format == AS_TIME && text && strlen(text) > 20 && text[strlen(text) - 1] == 'Z')
        append_text(cell, CELL_SIZE, "%.19sZ", text);
    else
        append_value(cell, value, false);
}

/* In characters, as `say` will write it. */
static int width_of(const char *cell) {
    char escaped[CELL_SIZE * TEXT_ESCAPE_SIZE];
    text_escape(cell, false, escaped);
    int width = 0;
    for (const char *byte = escaped; *byte; byte++)
        width += (*byte & 0xc0) != 0x80;
    return width;
}

/* Row 0 is the titles. */
static void cell_at(const json_t *rows, size_t row, const column *which, char cell[CELL_SIZE]) {
    if (row) {
        format_cell(json_array_get(rows, row - 1), which, cell);
        return;
    }
    (void)snprintf(cell, CELL_SIZE, "%s", which->title);
    for (char *letter = cell; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
}

void print_table(const invocation *call, const char *key, const column *columns) {
    const json_t *rows = value_at(call->report, key);
    if (call->options->json)
        return;
    if (!json_array_size(rows)) {
        say("No %s.", key);
        return;
    }
    char cell[CELL_SIZE];
    int widths[MAX_COLUMNS] = {0};
    for (size_t row = 0; row <= json_array_size(rows); row++)
        for (int i = 0; i < MAX_COLUMNS && columns[i].title; i++) {
            cell_at(rows, row, &columns[i], cell);
            int width = width_of(cell);
            if (width > widths[i] && width <= WIDEST_PADDED)
                widths[i] = width;
        }
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        char line[MAX_COLUMNS * CELL_SIZE] = "";
        for (int i = 0, gap = 0; i < MAX_COLUMNS && columns[i].title; i++) {
            cell_at(rows, row, &columns[i], cell);
            append_text(line, sizeof line, "%*s%s", gap, "", cell);
            int slack = widths[i] - width_of(cell);
            gap = 2 + (slack > 0 ? slack : 0);
        }
        say("%s", line);
    }
}

void print_further_table(const invocation *call, const char *key, const column *columns) {
    if (call->options->json || !json_array_size(value_at(call->report, key)))
        return;
    say("%s", "");
    print_table(call, key, columns);
}

void print_fields(const invocation *call, const json_t *object, const column *columns) {
    int width = 0;
    for (const column *each = columns; each->title; each++)
        if (!is_nothing(value_at(object, each->key)) && width_of(each->title) > width)
            width = width_of(each->title);
    for (const column *each = columns; each->title && !call->options->json; each++) {
        char cell[CELL_SIZE];
        format_cell(object, each, cell);
        if (*cell && !is_nothing(value_at(object, each->key)))
            say("%-*s  %s", width, each->title, cell);
    }
}
