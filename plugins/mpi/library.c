#include "library.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

mpi_library mpi;

static motley_status find(void *library, const char *name, void *out_function,
                          motley_error *error) {
    void *symbol = dlsym(library, name);
    memcpy(out_function, &symbol, sizeof symbol);
    return symbol ? MOTLEY_OK
                  : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                                "the MPI library has no %s; it must be of MPI 4.0 or later", name);
}

motley_status library_open(const char *name, motley_error *error) {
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
    return MOTLEY_OK;
}
