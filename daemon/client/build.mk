noinst_LTLIBRARIES += daemon/client/libclient.la
daemon_client_libclient_la_SOURCES = \
	daemon/client/client.c daemon/client/client.h
daemon_client_libclient_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/client/libclient.la
