#include "library.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE "HWLOC_PLUGINS_PATH"

mpi_library mpi;

static motley_status find(void *library, const char *name, void *out_function,
                          motley_error *error) {
    void *symbol = dlsym(library, name);
    memcpy(out_function, &symbol, sizeof symbol);
    return symbol ? MOTLEY_OK
                  : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                                "the MPI library has no %s; it must be of MPI 4.0 or later", name);
}

static motley_status open_and_start(const char *name, motley_error *error) {
    static atomic_flag was_opened = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&was_opened))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "MPI can start only once in a process");
    void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "cannot load MPI: %s; install MPICH, or set plugins.mpi.library",
                           dlerror());
    if (dlsym(library, "ompi_mpi_comm_world"))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "%s is Open MPI, whose ABI is not that of MPICH", name);
#define MPI_FIND(function) MOTLEY_TRY(find(library, "MPI_" #function, &mpi.function, error));
    MPI_FUNCTIONS(MPI_FIND)
    int level = MPI_THREAD_SINGLE;
    if (mpi.Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS ||
        level < MPI_THREAD_SERIALIZED)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "MPI does not start with support for threads");
    return MOTLEY_OK;
}

/* The signals and the environment are the program's. UCX takes some of the former, and MPICH sets a
 * variable for its own start; both are put back. */
motley_status library_start(const char *name, motley_error *error) {
    struct sigaction before[NSIG] = {0}, after;
    for (int number = 1; number < NSIG; number++)
        (void)sigaction(number, NULL, &before[number]);
    const bool had_variable = getenv(VARIABLE) != NULL;
    const motley_status status = open_and_start(name, error);
    if (!had_variable)
        (void)unsetenv(VARIABLE);
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &after) == 0 && after.sa_handler != before[number].sa_handler)
            (void)sigaction(number, &before[number], NULL);
    return status;
}
