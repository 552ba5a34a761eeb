/* Whole files of text, as people save them. A pipe will do. Errors start with the path. */
#ifndef LIB_TEXT_FILE_H
#define LIB_TEXT_FILE_H

#include "buffer.h"

#include <jansson.h>
#include <motley/base.h>

/* Reads up to 1 GiB into `text`, which starts zeroed and is freed also after a failure. A
 * byte-order mark is dropped, and the UTF-16 that one announces becomes UTF-8. */
motley_status text_read_file(const char *path, text_buffer *text, motley_error *error);

/* The same for a file of up to 64 KiB that holds one word of ASCII. Blanks around it are dropped.
 */
motley_status text_read_token(const char *path, text_buffer *token, motley_error *error);

/* As text_read_file, for bytes that are in `text` already. Its errors have no path. */
motley_status text_decode(text_buffer *text, motley_error *error);

/* Parses what was read as a JSON object. `flags` are those of json_loads. */
motley_status text_parse_json(const char *path, const text_buffer *text, size_t flags,
                              json_t **out_object, motley_error *error);

/* Both of those. */
motley_status text_read_json(const char *path, size_t flags, json_t **out_object,
                             motley_error *error);

#endif
