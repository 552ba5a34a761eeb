/* Reads what a request says, in the manner of lib/text/fields.h. */
#ifndef DAEMON_FIELDS_H
#define DAEMON_FIELDS_H

#include "daemon.h"
#include "lib/text/fields.h"

/* The field "idempotency_key", which this first sets from the header Idempotency-Key. */
motley_status field_idempotency_key(const http_request *request, json_t *body, const char **out,
                                    motley_error *error);

/* Bytes in JSON. The first is NULL when memory is out. The second needs its field, of at most
 * `most` bytes, and the caller frees those. */
json_t *base64_json(const void *bytes, size_t size);
motley_status field_base64(const json_t *object, const char *key, size_t most, void **out_bytes,
                           size_t *out_size, motley_error *error);

/* Whether `value` is base64 that fits the room. `ignored` lists characters, or is NULL. */
bool base64_decode(const json_t *value, const char *ignored, void *bytes, size_t room,
                   size_t *out_size);

/* Whether `text` is nothing but the digits of a number, of which there are at most 18. */
bool parse_id(const char *text, int64_t *out);

motley_status query_int(const http_request *request, const char *name, int64_t least, int64_t most,
                        int64_t *out, motley_error *error);

/* The query's "wait", up to 5 minutes; 0 without one. */
motley_status query_wait(const http_request *request, int64_t *out_us, motley_error *error);

/* For a name that is part of a route. */
motley_status check_plain_name(const char *what, const char *name, size_t most,
                               motley_error *error);

enum { DEFAULT_PAGE = 100, MAX_PAGE = 1000 };

#endif
