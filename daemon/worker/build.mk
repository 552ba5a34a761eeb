noinst_LTLIBRARIES += daemon/worker/libworker.la
daemon_worker_libworker_la_SOURCES = \
	daemon/worker/cache.c \
	daemon/worker/internal.h \
	daemon/worker/link.c \
	daemon/worker/outbox.c \
	daemon/worker/shifts.c \
	daemon/worker/transfers.c \
	daemon/worker/worker.c daemon/worker/worker.h
daemon_worker_libworker_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/worker/libworker.la
