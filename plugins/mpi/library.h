/* The MPI library, which is opened only when a rank joins: it takes long to load, and its UCX
 * installs signal handlers. MPI can start once in a process, so this is the whole process's. */
#ifndef PLUGINS_MPI_LIBRARY_H
#define PLUGINS_MPI_LIBRARY_H

#include <motley/base.h>
#include <mpi.h>

#define MPI_FUNCTIONS(X)                                                                           \
    X(Abort)                                                                                       \
    X(Comm_rank)                                                                                   \
    X(Comm_set_errhandler)                                                                         \
    X(Comm_size)                                                                                   \
    X(Comm_split)                                                                                  \
    X(Error_string)                                                                                \
    X(Finalize)                                                                                    \
    X(Iallgatherv_c)                                                                               \
    X(Iallreduce_c)                                                                                \
    X(Ibarrier)                                                                                    \
    X(Ibcast_c)                                                                                    \
    X(Init_thread)                                                                                 \
    X(Iprobe)                                                                                      \
    X(Irecv_c)                                                                                     \
    X(Ireduce_scatter_block_c)                                                                     \
    X(Isend_c)                                                                                     \
    X(Recv)                                                                                        \
    X(Test)

typedef struct mpi_library {
#define MPI_FIELD(name) __typeof__(&MPI_##name) name; /* NOLINT: a declarator */
    MPI_FUNCTIONS(MPI_FIELD)
#undef MPI_FIELD
} mpi_library;

extern mpi_library mpi;

/* Fills `mpi`, and starts it. Only the first call in a process may succeed. */
motley_status library_start(const char *name, motley_error *error);

#endif
