# Each folder is a convenience library, and adds itself to DAEMON_PARTS.
DAEMON_CPPFLAGS = $(AM_CPPFLAGS) $(DAEMON_CFLAGS) $(JANSSON_CFLAGS)
DAEMON_PARTS =

if HAVE_DAEMON
include daemon/access/build.mk
include daemon/blobs/build.mk
include daemon/client/build.mk
include daemon/dashboard/build.mk
include daemon/discovery/build.mk
include daemon/functions/build.mk
include daemon/http/build.mk
include daemon/jobs/build.mk
include daemon/kernels/build.mk
include daemon/language/build.mk
include daemon/market/build.mk
include daemon/matching/build.mk
include daemon/monitor/build.mk
include daemon/node/build.mk
include daemon/routing/build.mk
include daemon/sql/build.mk
include daemon/store/build.mk
include daemon/worker/build.mk
include daemon/serving/build.mk

noinst_LTLIBRARIES += daemon/libdaemon.la
daemon_libdaemon_la_SOURCES = \
	daemon/caller.h \
	daemon/chores.c daemon/chores.h \
	daemon/common.c daemon/common.h \
	daemon/daemon.c daemon/daemon.h daemon/shared_json.h \
	daemon/fields.c daemon/fields.h \
	daemon/folder.c \
	daemon/log.c daemon/log.h \
	daemon/prometheus.c daemon/prometheus.h \
	daemon/supervisor.c daemon/supervisor.h
daemon_libdaemon_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
daemon_libdaemon_la_LIBADD = $(DAEMON_PARTS) lib/settings/libsettings.la lib/text/libtext.la lib/graphs/libgraphs.la \
	lib/cid/libcid.la lib/files/libfiles.la lib/tensorfile/libtensorfile.la core/libmotley.la $(DAEMON_LIBS) $(JANSSON_LIBS) -lm

bin_PROGRAMS += daemon/motleyd
daemon_motleyd_SOURCES = daemon/main.c
daemon_motleyd_CPPFLAGS = $(DAEMON_CPPFLAGS)
daemon_motleyd_LDADD = daemon/libdaemon.la

unitdir = $(prefix)/lib/systemd/system
unit_DATA = daemon/motleyd.service
CLEANFILES += daemon/motleyd.service
daemon/motleyd.service: daemon/motleyd.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) daemon && sed 's|@bindir[@]|$(bindir)|' $(srcdir)/$@.in >$@
endif
EXTRA_DIST += daemon/motleyd.service.in

