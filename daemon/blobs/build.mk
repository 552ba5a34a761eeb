noinst_LTLIBRARIES += daemon/blobs/libblobs.la
daemon_blobs_libblobs_la_SOURCES = \
	daemon/blobs/blobs.h \
	daemon/blobs/collect.c \
	daemon/blobs/content.c daemon/blobs/content.h \
	daemon/blobs/folder.c \
	daemon/blobs/routes.c
daemon_blobs_libblobs_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/blobs/libblobs.la
