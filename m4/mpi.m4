dnl The plugin needs only MPICH's header to build, since it opens the library when a rank joins.
AC_DEFUN([MOTLEY_MPI], [
  AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi], [build the MPI plugin (default: if found)])],
    [], [with_mpi=check])
  have_mpi=no
  AS_IF([test "x$with_mpi" != xno],
    [PKG_CHECK_MODULES([MPICH], [mpich >= 4.0], [have_mpi=yes],
      [have_mpi="no: it needs MPICH 4.0 or later"
       AS_IF([test "x$with_mpi" = xyes], [MOTLEY_MISSING([MPICH], [libmpich-dev])])])])
  AS_CASE([" $MPICH_LIBS "], [*" -lmpich "*], [MPI_LIBRARY=libmpich.so.12], [MPI_LIBRARY=libmpi.so.12])
  AC_SUBST([MPI_LIBRARY])
  AM_CONDITIONAL([HAVE_MPI], [test "x$have_mpi" = xyes])
])
