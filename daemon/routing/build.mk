noinst_LTLIBRARIES += daemon/routing/librouting.la
daemon_routing_librouting_la_SOURCES = \
	daemon/routing/forward.c \
	daemon/routing/internal.h \
	daemon/routing/routing.h \
	daemon/routing/table.c
daemon_routing_librouting_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/routing/librouting.la
