if HAVE_MPI
plugin_LTLIBRARIES += plugins/mpi/mpi.la
plugins_mpi_mpi_la_SOURCES = plugins/mpi/library.c plugins/mpi/library.h plugins/mpi/plugin.c
plugins_mpi_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS) -DMPI_LIBRARY='"$(MPI_LIBRARY)"'
plugins_mpi_mpi_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_mpi_mpi_la_LIBADD = -ldl
endif
