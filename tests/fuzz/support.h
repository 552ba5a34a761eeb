/* What the targets share. They write files in the working folder. */
#ifndef TESTS_FUZZ_SUPPORT_H
#define TESTS_FUZZ_SUPPORT_H

#include <motley/motley.h>
#include <stdbool.h>

/* Between fuzz_begin and fuzz_end. */
extern motley_runtime *shared_runtime;

/* Aborts. */
_Noreturn void report_broken(const char *promise);

static inline void expect(bool holds, const char *promise) {
    if (!holds)
        report_broken(promise);
}

/* Returns `name`. */
const char *as_file(const char *name, const void *bytes, size_t size);

/* The targets that need the daemon, each in the file of its name. */
motley_status read_records(const uint8_t *bytes, size_t size, motley_error *error);
motley_status read_http(const uint8_t *bytes, size_t size, motley_error *error);
motley_status read_requests(const uint8_t *bytes, size_t size, motley_error *error);

/* Stops the daemon that read_requests may have started. */
void requests_end(void);

#endif
