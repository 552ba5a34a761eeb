/* Between rows and the values that operations take and give. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>

void transaction_lacks_memory(transaction *within) {
    sql_abort(within->db, MOTLEY_NO_MEMORY, "out of memory");
}

static void *needed(transaction *within, void *made) {
    if (!made)
        transaction_lacks_memory(within);
    return made;
}

void *transaction_copy(transaction *within, const void *bytes, size_t size) {
    void *copy = needed(within, malloc(size + 1));
    if (copy) /* an empty list may be NULL */
        *(char *)(size ? mempcpy(copy, bytes, size) : copy) = '\0';
    return copy;
}

json_t *transaction_need(transaction *within, json_t *made) {
    return needed(within, made);
}

void transaction_append(transaction *within, json_t *array, json_t *item) {
    if (json_array_append_new(array, item) != 0)
        transaction_lacks_memory(within);
}

char *transaction_dump(transaction *within, const json_t *value) {
    return value ? needed(within, json_dumps(value, JSON_COMPACT)) : NULL;
}

json_t *page_of(const char *name, json_t *list, int64_t limit, const char *key) {
    bool has_more = json_array_remove(list, (size_t)limit) == 0;
    json_t *next = has_more ? json_object_get(json_array_get(list, (size_t)limit - 1), key) : NULL;
    return json_pack("{s:o,s:O?}", name, list, "next", next);
}

json_t *row_time(sql_rows *row, const char *column) {
    return sql_is_null(row, column) ? json_null()
                                    : json_string(text_of_time(sql_int(row, column)).text);
}

json_t *row_int(sql_rows *row, const char *column) {
    return sql_is_null(row, column) ? json_null() : json_integer(sql_int(row, column));
}

json_t *row_json(sql_rows *row, const char *column) {
    const char *text = sql_text(row, column);
    return text ? json_loads(text, JSON_ALLOW_NUL, NULL) : json_null();
}

json_t *row_object(sql_rows *row, const char *column, const char **damage) {
    if (sql_is_null(row, column))
        return json_null();
    errno = 0; /* Jansson reports some failures to allocate as wrong syntax */
    json_t *value = row_json(row, column);
    if (json_is_object(value) || (!value && errno == ENOMEM))
        return value;
    json_decref(value);
    *damage = column;
    return json_null();
}
