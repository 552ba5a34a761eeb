#include "internal.h"
#include "lib/files/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SQLITE_SCHEME "sqlite:"

/* The lock also makes the file, for this user alone. It stays open to the end, as closing any
 * descriptor of a file drops the locks that SQLite has on it. */
static motley_status find_file(const motleyd *daemon, const char *url, store_place *place,
                               motley_error *error) {
    const char *file = strncmp(url, SQLITE_SCHEME, strlen(SQLITE_SCHEME)) == 0
                           ? url + strlen(SQLITE_SCHEME)
                           : NULL;
    if (*url && (!file || !*file)) /* the rest of a URL may hold a password */
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "daemon.store takes sqlite:FILE or postgresql://..., not \"%.*s...\"",
                           (int)strcspn(url, ":= "), url);
    char path[PATH_MAX];
    /* "./" keeps SQLite from reading a name such as ":memory:" as anything but a file. */
    int cause = file ? path_print(path, "%s%s", *file == '/' ? "" : "./", file)
                     : path_print(path, "%s/store.sqlite", daemon->data_dir);
    if (cause)
        return fail_on_disk(cause, "the store", error);
    if (!(place->name = place->text = strdup(path)))
        return OUT_OF_MEMORY(error);
    return daemon_lock(path, path, &place->lock, error);
}

motley_status place_find(const motleyd *daemon, const char *url, store_place *out_place,
                         motley_error *error) {
    *out_place = (store_place){.name = "PostgreSQL", .lock = -1};
    if (!sql_is_server(url))
        MOTLEY_TRY(find_file(daemon, url, out_place, error));
    else if (!(out_place->text = strdup(url)))
        return OUT_OF_MEMORY(error);
    draw_hex(out_place->writer, sizeof out_place->writer);
    /* A lease is renewed early enough to outlast a writer that stalls. */
    out_place->options =
        (sql_options){.place = out_place->text,
                      .writer = out_place->writer,
                      .silence_us = setting_int(daemon->settings, "daemon.store_timeout") / 1000,
                      .stall_us = setting_int(daemon->settings, "jobs.lease") / 1000 / 4,
                      .tools = daemon->tools,
                      .health = &out_place->health};
    sql_options *options = &out_place->options;
    if (options->stall_us > options->silence_us / 2)
        options->stall_us = options->silence_us / 2;
    return MOTLEY_OK;
}

motley_status place_open(store_place *place, bool may_write, transaction *out_within,
                         motley_error *error) {
    const bool is_server = sql_is_server(place->text);
    sql_options options = place->options;
    options.may_write = may_write;
    *out_within = (transaction){.writer = is_server ? place->writer : NULL};
    motley_status status = schema_open(&options, &out_within->db, error);
    if (status == MOTLEY_OK && is_server && may_write)
        status = sql_check_exclusion(out_within->db, error);
    return status ? MOTLEY_FAIL(error, status, "%s: %s", place->name, error->message) : status;
}

void place_release(store_place *place) {
    if (place->text && place->lock >= 0)
        (void)close(place->lock);
    free(place->text);
}
