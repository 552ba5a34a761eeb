/* What every unit test needs: a main, status assertions, a runtime, seeded numbers and files. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "support/arrays.h"

#include <check.h>
#include <motley/motley.h>

/* Each test program defines this, and adds its tests to `tests`. */
void add_tests(TCase *tests);

/* For calls on the test's own thread. Each test runs in a process of its own. */
extern motley_error test_error;

#define ASSERT_OK(call) assert_status((call), MOTLEY_OK, NULL, __FILE__, __LINE__)
/* `part` must stand in the message of test_error. */
#define ASSERT_FAILS(call, status, part) assert_status((call), (status), (part), __FILE__, __LINE__)
void assert_status(motley_status got, motley_status want, const char *part, const char *file,
                   int line);

/* A runtime with the plugins of this build, and "KEY=VALUE" settings up to a NULL. */
motley_runtime *test_runtime(const char *setting, ...);

uint64_t random_next(uint64_t *seed);
int64_t random_between(uint64_t *seed, int64_t low, int64_t high); /* both included */
float random_float(uint64_t *seed);                                /* from -1 to 1 */

/* A path inside a folder that is removed when the program ends. The last eight stay valid. */
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const void *bytes, size_t size);

#endif
