/* Texts that the command and the daemon both read and write. Any thread may call these. */
#ifndef LIB_TEXT_H
#define LIB_TEXT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A JSON string, in which any bytes that are not UTF-8 are written as \xNN. NULL gives "". */
json_t *text_json(const char *text);

/* The same as C text, where what would steer a terminal is written so too unless `keep_controls`.
 * `escaped` has room for TEXT_ESCAPE_SIZE bytes for each byte of `text`, and a terminator. */
enum { TEXT_ESCAPE_SIZE = sizeof "\\xNN" - 1 };
void text_escape(const char *text, bool keep_controls, char *escaped);

/* Whether it is UTF-8 with no control character. */
bool text_is_printable(const char *text);

/* Where to cut it so as to keep at most `most` bytes and split no character. */
size_t text_cut(const char *text, size_t most);

/* A size such as "86.1 MiB". Returns `text`. */
#define BYTES_TEXT_SIZE 32
const char *bytes_text(uint64_t bytes, char text[BYTES_TEXT_SIZE]);

/* Microseconds since 1970 as "2026-01-31T09:30:00.250Z". */
typedef struct time_text {
    char text[32];
} time_text;
time_text text_of_time(int64_t us);

/* Reads such a time of RFC 3339, with any offset. */
bool text_to_time(const char *text, int64_t *out_us);

#endif
