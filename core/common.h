/* What every file of the core uses: errors, the clock, and size-first structs. */
#ifndef CORE_COMMON_H
#define CORE_COMMON_H

#include "support/arrays.h"
#include "support/clock.h"
#include "support/errors.h"
#include "support/options.h"

#include <motley/frontend.h>
#include <motley/policy.h>
#include <motley/processor.h>
#include <motley/transform.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define CACHE_LINE 64

/* For the arguments of public calls. */
#define REQUIRE(condition, error)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s needs %s", __func__, #condition);          \
    } while (0)

/* A blank error for a plugin to fill, without the cost of clearing the whole message. */
static inline motley_error *error_clear(motley_error *error) {
    error->struct_size = sizeof *error;
    error->status = MOTLEY_OK;
    error->message[0] = '\0';
    return error;
}

static inline const char *text_or_empty(const char *text) {
    return text ? text : "";
}

/* Copies a struct that was built against older or newer headers, or NULL, into one of ours.
 * Fields that the writer did not have are zero. */
static inline void read_sized(void *ours, uint32_t our_size, const void *theirs) {
    uint32_t their_size = 0;
    if (theirs)
        memcpy(&their_size, theirs, sizeof their_size);
    memset(ours, 0, our_size);
    if (their_size)
        memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    memcpy(ours, &our_size, sizeof our_size);
}
#define READ_SIZED(ours, theirs) read_sized(&(ours), sizeof(ours), (theirs))

#endif
