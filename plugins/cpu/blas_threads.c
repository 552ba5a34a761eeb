#include "blas_threads.h"

#include <cblas.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>

/* What OpenBLAS calls before a fork. It makes new threads if it is later asked for more than one.
 */
int blas_thread_shutdown_(void) __attribute__((weak));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const struct link_map *library_of(const void *address) {
    Dl_info unused;
    void *found = NULL;
    return dladdr1(address, &unused, &found, RTLD_DL_LINKMAP) ? found : NULL;
}

/* If it was loaded before, the program may be in a threaded call at this moment. */
static bool was_loaded_for_this_plugin(void) {
    const struct link_map *own = library_of(&lock), *blas = library_of(openblas_get_corename());
    while (blas && blas != own)
        blas = blas->l_prev;
    return blas != NULL;
}

/* The threads that it starts on loading spin for a tenth of a second on every core but one, and
 * so crowd the runtime's workers onto that one. */
void blas_use_one_thread(void) {
    pthread_mutex_lock(&lock);
    if (openblas_get_num_threads() != 1) {
        openblas_set_num_threads(1);
        if (openblas_get_parallel() == OPENBLAS_THREAD && blas_thread_shutdown_ &&
            was_loaded_for_this_plugin())
            (void)blas_thread_shutdown_();
    }
    pthread_mutex_unlock(&lock);
}
