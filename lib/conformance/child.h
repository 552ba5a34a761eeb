/* A check runs in a process of its own, and writes what it finds in memory that the parent shares.
 * That process is the check's whole context, so these calls take none, and a check that cannot go
 * on simply ends it. */
#ifndef CONFORMANCE_CHILD_H
#define CONFORMANCE_CHILD_H

#include "conformance.h"
#include "rules.h"
#include "support/arrays.h"
#include "support/splitmix.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum ending { CUT_OFF, FINISHED, STOPPED, GAVE_UP, EXITED } ending;

typedef struct findings {
    conformance_report report; /* with the rules by id */
    uint32_t interfaces;       /* PROCESSOR and so on */
    ending ending;
    motley_error trouble; /* why the child gave up */
    atomic_uint steps;
    char step[256];
} findings;

/* In the parent */

/* Runs `check` in a child. A crash, an exit or a step that takes too long breaks a rule. */
motley_status child_run(void (*check)(void), const conformance_options *options, findings *found,
                        motley_error *error);

/* In the child. Any thread may call these. */

findings *child_findings(void);
const conformance_options *child_options(void);

/* Names what the check does next, for the reasons of breaches, and restarts the time limit. */
PRINTF_LIKE(1) void step(const char *format, ...);

/* Notes that the rule was put to the test, and unless it `holds`, why it is broken. Returns
 * `holds`. */
PRINTF_LIKE(3) bool require(rule tested, bool holds, const char *format, ...);

/* Says why a rule is not tested. */
PRINTF_LIKE(2) void excuse(rule untested, const char *format, ...);

bool is_broken(rule tested);

/* Ends all checking after a breach that would spoil the rest. */
_Noreturn void stop(void);
#define REQUIRE_OR_STOP(...) (require(__VA_ARGS__) ? (void)0 : stop())

/* Ends all checking with no verdict, for trouble that is not the plugin's fault. */
PRINTF_LIKE(2) _Noreturn void give_up(motley_status status, const char *format, ...);

/* Gives up unless `call`, which fills in `error`, succeeds. */
#define MUST(call)                                                                                 \
    do {                                                                                           \
        motley_error error = MOTLEY_ERROR_INIT;                                                    \
        if ((call) != MOTLEY_OK)                                                                   \
            give_up(MOTLEY_FAILED, "%s", error.message);                                           \
    } while (0)

/* Zeroed memory, aligned to 64 bytes, for `free`. Gives up if there is none. */
void *take(size_t count, size_t size);

/* How long to wait for something that is due: short of the limit, so that the rule that was broken
 * is named, and not only the hang. */
uint64_t patience_ns(void);

static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)((splitmix_next(state) >> 32) * bound >> 32);
}

static inline double random_between(uint64_t *state, double low, double high) {
    return low + (high - low) * fraction_from_bits(splitmix_next(state));
}

#endif
