/* The loop and the store's threads hold references to the same JSON, which nobody changes. Jansson
 * counts them atomically, but first reads the count plainly, and frees without acquiring what other
 * threads did. These stand in for its two inline functions. */
#ifndef DAEMON_SHARED_JSON_H
#define DAEMON_SHARED_JSON_H

#include <jansson.h>
#include <stdbool.h>

static inline bool json_is_counted(const json_t *value) {
    return value && __atomic_load_n(&value->refcount, __ATOMIC_RELAXED) != (size_t)-1;
}

static inline json_t *json_hold(json_t *value) {
    if (json_is_counted(value))
        (void)__atomic_add_fetch(&value->refcount, 1, __ATOMIC_RELAXED);
    return value;
}

static inline void json_let_go(json_t *value) {
    if (json_is_counted(value) && __atomic_sub_fetch(&value->refcount, 1, __ATOMIC_ACQ_REL) == 0)
        json_delete(value);
}

#define json_incref json_hold
#define json_decref json_let_go
#define json_array_append(array, value) json_array_append_new(array, json_hold(value))
#define json_object_set(object, key, value) json_object_set_new(object, key, json_hold(value))

#endif
