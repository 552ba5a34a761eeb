/* Each reader of outside bytes, behind one kind of call. libFuzzer drives them in fuzzer.c, and
 * test_findings.c repeats what it found. A target aborts if a reader breaks a promise. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include <motley/motley.h>

/* It writes files in the working folder, and returns the reader's verdict. */
typedef motley_status (*fuzz_reader)(const uint8_t *bytes, size_t size, motley_error *error);

typedef struct fuzz_target {
    const char *name;
    fuzz_reader read;
} fuzz_target;

/* It ends with a NULL name. */
extern const fuzz_target fuzz_targets[];

/* Also checks that a refusal comes with a message. */
motley_status fuzz_run(const fuzz_target *target, const uint8_t *bytes, size_t size,
                       motley_error *error);

/* Starts the runtime that most targets share, and so loads the modules. */
void fuzz_begin(void);
void fuzz_end(void);

#endif
