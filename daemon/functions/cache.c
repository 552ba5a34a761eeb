#include "internal.h"

#include <stdlib.h>

enum { KEPT_LINES = 1000 };

static called_function **place_of(const struct functions *part, int64_t owner, const char *name) {
    size_t hash = (size_t)owner;
    for (const char *at = name; *at; at++)
        hash = hash * 31 + (uint8_t)*at;
    called_function **place = (called_function **)&part->buckets[hash % FUNCTION_BUCKETS];
    while (*place && ((*place)->owner != owner || strcmp((*place)->name, name) != 0))
        place = &(*place)->next;
    return place;
}

called_function *cache_find(const struct functions *part, int64_t owner, const char *name) {
    return *place_of(part, owner, name);
}

called_function *cache_add(struct functions *part, int64_t owner, const char *name) {
    called_function **place = place_of(part, owner, name);
    if (!*place && (*place = malloc(sizeof **place))) {
        **place = (called_function){.owner = owner, .log = json_array()};
        (void)snprintf((*place)->name, sizeof(*place)->name, "%s", name);
    }
    return *place;
}

void pattern_release(pattern *used) {
    if (!used || --used->users)
        return;
    attempt_free(used->made);
    free(used);
}

static void unload(called_function *called) {
    pattern_release(called->loaded);
    called->loaded = NULL;
}

void cache_drop(struct functions *part, int64_t owner, const char *name, bool forgets) {
    called_function **place = place_of(part, owner, name), *called = *place;
    part->changes++;
    if (called)
        unload(called);
    if (!called || !forgets)
        return;
    *place = called->next;
    json_decref(called->log);
    free(called);
}

void cache_unload_all(struct functions *part) {
    part->changes++;
    for (size_t i = 0; i < FUNCTION_BUCKETS; i++)
        for (called_function *each = part->buckets[i]; each; each = each->next)
            unload(each);
}

/* A pattern holds the bytes of its small files. */
void cache_sweep(evutil_socket_t none, short what, void *context) {
    const struct functions *part = context;
    (void)none, (void)what;
    for (size_t i = 0; i < FUNCTION_BUCKETS; i++)
        for (called_function *each = part->buckets[i]; each; each = each->next) {
            if (!each->was_called)
                unload(each);
            each->was_called = false;
        }
}

void cache_log(called_function *called, int64_t call, const log_line *lines) {
    size_t left = 0;
    for (const log_line *line = lines; line; line = line->next)
        left++;
    for (const log_line *line = lines; line; line = line->next) {
        called->lines++;
        if (left-- > KEPT_LINES)
            continue;
        if (json_array_size(called->log) == KEPT_LINES)
            (void)json_array_remove(called->log, 0);
        (void)json_array_append_new(
            called->log, json_pack("{s:I,s:s,s:I,s:o}", "number", (json_int_t)called->lines, "time",
                                   text_of_time(line->time_us).text, "call", (json_int_t)call,
                                   "text", text_json(line->text)));
    }
}

void cache_free(struct functions *part) {
    for (size_t i = 0; i < FUNCTION_BUCKETS; i++)
        while (part->buckets[i])
            cache_drop(part, part->buckets[i]->owner, part->buckets[i]->name, true);
}
