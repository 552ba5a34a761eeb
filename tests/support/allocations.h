/* Counts the allocations of the whole process, in a test that is built with allocations.c. */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <stdatomic.h>

/* Check allocates at each assertion, so none may come between two readings. */
extern atomic_int allocations;
extern atomic_size_t allocated_bytes; /* whether or not they have been freed since */

/* The count, once all other threads sleep. Under a sanitizer a thread allocates as it starts, which
 * on a busy machine may be long after it was made. */
int allocations_at_rest(void);

#endif
