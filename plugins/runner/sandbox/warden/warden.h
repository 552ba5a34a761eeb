/* The warden is two processes. The first makes the control groups, and removes them at the end. The
 * second, the keeper, is the first of a namespace of processes: it mounts, starts runc and watches.
 * When it ends, for any reason, the kernel ends all the rest. Neither counts against the limits. */
#ifndef PLUGINS_RUNNER_SANDBOX_WARDEN_H
#define PLUGINS_RUNNER_SANDBOX_WARDEN_H

#include "lib/files/files.h"
#include "protocol.h"
#include "support/arrays.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In the keeper's own mounts: a folder in memory with runc's bundle, and all that it binds. */
#define STAGE "/tmp"

/* main.c. Both report to the daemon, and exit. The second adds errno's words unless that is 0. */
_Noreturn void finish(warden_report report);
__attribute__((format(printf, 1, 2))) _Noreturn void give_up(const char *format, ...);

static inline int64_t number_of(const json_t *plan, const char *key) {
    return json_integer_value(json_object_get(plan, key));
}

static inline const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* Writes to a file that is there. Returns false with errno set. */
__attribute__((format(printf, 3, 4))) bool write_text(int folder, const char *name,
                                                      const char *format, ...);

/* groups.c */
void groups_create(const json_t *plan, bool is_probe);
void groups_join(void);
void groups_tighten(const json_t *plan); /* once runc has gone */
void groups_check(void);                 /* finishes if a limit was passed */
void groups_remove(void);

/* mounts.c. It rewrites the sources of the plan's binds, and adds some. */
void mounts_enter(void);
void mounts_prepare(json_t *plan);

/* bundle.c */
void bundle_write(const json_t *plan);

/* keeper.c */
_Noreturn void keep(json_t *plan, bool is_probe);

/* Ends the program if its open files that have no name pass its limit on disk space. */
void unnamed_check(const json_t *plan);

#endif
