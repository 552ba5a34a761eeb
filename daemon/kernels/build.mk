noinst_LTLIBRARIES += daemon/kernels/libkernels.la
daemon_kernels_libkernels_la_SOURCES = \
	daemon/kernels/courier.c \
	daemon/kernels/internal.h \
	daemon/kernels/kernels.c daemon/kernels/kernels.h \
	daemon/kernels/station.c \
	daemon/kernels/stream.c daemon/kernels/stream.h
daemon_kernels_libkernels_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/kernels/libkernels.la lib/kernels/libmotley-kernels.la
