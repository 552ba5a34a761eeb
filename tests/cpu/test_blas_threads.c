/* What becomes of the threads that OpenBLAS starts when it is loaded. */
#include "tests/support/support.h"

#include <dlfcn.h>
#include <stdlib.h>

#define OPENBLAS "libopenblas.so.0"

/* Loop 1 is a program that had loaded OpenBLAS itself. */
START_TEST(they_are_ended_unless_the_program_loaded_it_first) {
    ck_assert_int_eq(unsetenv("OPENBLAS_NUM_THREADS"), 0);
    void *before = _i ? dlopen(OPENBLAS, RTLD_NOW) : NULL;
    motley_runtime *first = test_runtime(NULL), *second = test_runtime(NULL);
    void *library = dlopen(OPENBLAS, RTLD_NOW | RTLD_NOLOAD);
    ck_assert_ptr_nonnull(library);
    int (*const threads)(void) = (int (*)(void))dlsym(library, "openblas_get_num_threads");
    int (*const cores)(void) = (int (*)(void))dlsym(library, "openblas_get_num_procs");
    int (*const kind)(void) = (int (*)(void))dlsym(library, "openblas_get_parallel");
    ck_assert_int_eq(threads(), 1);
    if (kind() == 1 && cores() > 1) /* or else it has started none */
        ck_assert_int_eq(*(const int *)dlsym(library, "blas_server_avail"), before != NULL);
    motley_runtime_destroy(second);
    motley_runtime_destroy(first);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, they_are_ended_unless_the_program_loaded_it_first, 0, 2);
}
