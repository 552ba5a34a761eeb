noinst_LTLIBRARIES += daemon/access/libaccess.la
daemon_access_libaccess_la_SOURCES = \
	daemon/access/access.c daemon/access/access.h \
	daemon/access/internal.h \
	daemon/access/routes.c \
	daemon/access/workers.c daemon/access/workers.h
daemon_access_libaccess_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/access/libaccess.la
