/* A benchmark that meets a failure has no figure to give, so it says why and ends. */
#ifndef BENCH_MUST_H
#define BENCH_MUST_H

#include <errno.h>
#include <motley/base.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static inline void must(bool holds, const char *otherwise) {
    if (holds)
        return;
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, otherwise);
    exit(1);
}

/* For a call that tells its failure in a motley_error named `error`. */
#define MUST(call) must((call) == MOTLEY_OK, error.message)

#endif
