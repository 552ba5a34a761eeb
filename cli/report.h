/* Saying things to people and to programs. Names come from files and may hold any bytes, so all
 * text passes through here: what is not UTF-8, or would steer a terminal, is written as \xNN. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "lib/text/text.h"
#include "support/arrays.h"
#include "support/errors.h"

#include <motley/base.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Each writes one whole line, from any thread: `say` to standard output, and `tell` to standard
 * error, after the program's name. */
PRINTF_LIKE(1) void say(const char *format, ...);
PRINTF_LIKE(1) void tell(const char *format, ...);

/* Makes both do nothing on this thread, or work again. */
void report_mute(bool mutes);

/* Adds to the end of a string, as much as fits. */
PRINTF_LIKE(3) void append_text(char *text, size_t size, const char *format, ...);

/* Unless `status` is MOTLEY_OK, puts a context and a colon before the message. Returns `status`. */
PRINTF_LIKE(3)
motley_status in_context(motley_status status, motley_error *error, const char *format, ...);

const char *plural(size_t count);

/* For qsort on doubles. */
int ascending(const void *a, const void *b);

/* An amount such as "1.25 ms" or "67 Tflop/s", or "unknown" for 0. */
typedef struct amount_text {
    char text[32];
} amount_text;
amount_text amount(double number, const char *unit);

/* These give NULL when memory runs out, and take NULL to mean the same, as json_pack does. So a
 * report is built without a check at each step, and checked once. */
json_t *report_number(double number);               /* null for NaN and infinities */
json_t *report_append(json_t *array, json_t *item); /* takes both, and gives `array` back */
json_t *report_merge(json_t *object, json_t *more); /* likewise */

/* {name, dtype, shape}, with a label or null for each free dimension; and the same as a line. */
json_t *report_value(const char *name, const motley_view *view, const char *const *dim_names);
void print_value(const char *before, const json_t *value);

const char *text_field(const json_t *object, const char *key);
double number_field(const json_t *object, const char *key);
bool flag_field(const json_t *object, const char *key);

#endif
