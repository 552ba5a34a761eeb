/* Fails one allocation of Motley's own code: of the core or a plugin, on any thread. What other
 * libraries and the test allocate is left alone. */
#ifndef TESTS_SCARCITY_H
#define TESTS_SCARCITY_H

#include <stdbool.h>

/* The first from now is number 1. */
void fail_allocation(int number);

/* Returns whether that one was reached. */
bool stop_failing(void);

#endif
