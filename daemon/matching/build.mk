noinst_LTLIBRARIES += daemon/matching/libmatching.la
daemon_matching_libmatching_la_SOURCES = \
	daemon/matching/capacity.c daemon/matching/capacity.h \
	daemon/matching/formats.c \
	daemon/matching/machine.c daemon/matching/machine.h \
	daemon/matching/spec.c daemon/matching/spec.h \
	daemon/matching/traits.c daemon/matching/traits.h
daemon_matching_libmatching_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/matching/libmatching.la
