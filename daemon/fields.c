#include "fields.h"

#include "support/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_WAIT_US INT64_C(300000000)

enum { MAX_KEY = 256 };

motley_status field_idempotency_key(const http_request *request, json_t *body, const char **out,
                                    motley_error *error) {
    const char *header = http_header(request, "Idempotency-Key");
    const json_t *field = json_object_get(body, "idempotency_key");
    if (header && json_is_string(field) && strcmp(json_string_value(field), header) != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the header Idempotency-Key and the field \"idempotency_key\" differ");
    if (header && !text_is_printable(header))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the header Idempotency-Key takes printable UTF-8");
    if (header && json_object_set_new(body, "idempotency_key", json_string(header)) != 0)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(field_text(body, "idempotency_key", MAX_KEY, out, error));
    /* Most likely an unset variable, which would make one request of many. */
    if (*out && !**out)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the \"idempotency_key\" is empty; leave it out to have none");
    return MOTLEY_OK;
}

json_t *base64_json(const void *bytes, size_t size) {
    const size_t room = sodium_base64_ENCODED_LEN(size, sodium_base64_VARIANT_ORIGINAL);
    char *text = malloc(room);
    json_t *value = text ? json_string_nocheck(sodium_bin2base64(text, room, bytes, size,
                                                                 sodium_base64_VARIANT_ORIGINAL))
                         : NULL;
    free(text);
    return value;
}

bool base64_decode(const json_t *value, const char *ignored, void *bytes, size_t room,
                   size_t *out_size) {
    const char *text = json_string_value(value);
    const size_t length = json_string_length(value);
    /* libsodium 1.0.18 takes a byte above 127 for a slash, and skips a NUL with the ignored. */
    for (size_t i = 0; i < length; i++)
        if (!text[i] || (unsigned char)text[i] > 127)
            return false;
    return text && sodium_base642bin(bytes, room, text, length, ignored, out_size, NULL,
                                     sodium_base64_VARIANT_ORIGINAL) == 0;
}

motley_status field_base64(const json_t *object, const char *key, size_t most, void **out_bytes,
                           size_t *out_size, motley_error *error) {
    const json_t *value = json_object_get(object, key);
    const size_t length = json_string_length(value);
    const size_t room = length < most ? length : most;
    void *bytes = malloc(room + 1);
    if (!bytes)
        return OUT_OF_MEMORY(error);
    if (!base64_decode(value, NULL, bytes, room, out_size)) {
        free(bytes);
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" takes up to %zu bytes in base64", key,
                           most);
    }
    *out_bytes = bytes;
    return MOTLEY_OK;
}

bool parse_id(const char *text, int64_t *out) {
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 18 || text[digits])
        return false;
    *out = strtoll(text, NULL, 10);
    return true;
}

motley_status query_int(const http_request *request, const char *name, int64_t least, int64_t most,
                        int64_t *out, motley_error *error) {
    const char *text = http_query(request, name);
    int64_t number = *out;
    if (text && (!parse_id(text, &number) || number < least || number > most))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"%s\" takes a whole number from %" PRId64 " to %" PRId64
                           ", not \"%.100s\"",
                           name, least, most, text);
    *out = number;
    return MOTLEY_OK;
}

motley_status query_wait(const http_request *request, int64_t *out_us, motley_error *error) {
    const char *text = http_query(request, "wait");
    int64_t ns = 0;
    double seconds;
    const char *unit = text ? parse_real(text, &seconds) : NULL;
    if (unit && !*unit && seconds >= 0)
        ns = seconds < INT32_MAX ? llround(seconds * 1e9) : INT64_MAX;
    else if (text && (!parse_duration(text, &ns) || ns < 0))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"wait\" takes a duration such as \"10s\", not \"%.100s\"", text);
    *out_us = ns / 1000 < LONGEST_WAIT_US ? ns / 1000 : LONGEST_WAIT_US;
    return MOTLEY_OK;
}

motley_status check_plain_name(const char *what, const char *name, size_t most,
                               motley_error *error) {
    bool is_plain = isalnum((unsigned char)*name) && strlen(name) <= most;
    for (const char *at = name; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("._-", *at);
    return is_plain
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "%s has 1 to %zu letters, digits, dots, dashes and underscores, and "
                             "starts with a letter or a digit",
                             what, most);
}
