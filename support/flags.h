/* For the programs' command lines. */
#ifndef SUPPORT_FLAGS_H
#define SUPPORT_FLAGS_H

#include <motley/base.h>
#include <string.h>

/* getopt_long takes any start of a name that is unique, which a later release's new flag may end.
 * `argument` is "--WORD" or "--WORD=VALUE", and `name` the flag that it was taken for. */
static inline motley_status check_whole_flag(const char *argument, const char *name,
                                             motley_error *error) {
    const size_t length = strcspn(argument, "=");
    return length == strlen("--") + strlen(name)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_USAGE, "unknown flag %.*s (did you mean --%s?)",
                             (int)length, argument, name);
}

#endif
