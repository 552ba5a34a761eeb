noinst_LTLIBRARIES += daemon/discovery/libdiscovery.la
daemon_discovery_libdiscovery_la_SOURCES = \
	daemon/discovery/discovery.c daemon/discovery/discovery.h \
	daemon/discovery/hello.c daemon/discovery/hello.h
daemon_discovery_libdiscovery_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/discovery/libdiscovery.la
