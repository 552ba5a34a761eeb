noinst_LTLIBRARIES += daemon/monitor/libmonitor.la
daemon_monitor_libmonitor_la_SOURCES = \
	daemon/monitor/devices.c \
	daemon/monitor/internal.h \
	daemon/monitor/monitor.c daemon/monitor/monitor.h \
	daemon/monitor/openapi.c \
	daemon/monitor/process.c \
	daemon/monitor/timeline.c \
	daemon/monitor/traffic.c
daemon_monitor_libmonitor_la_CPPFLAGS = $(DAEMON_CPPFLAGS) -Wa,-I$(srcdir)
$(daemon_monitor_libmonitor_la_OBJECTS): $(wildcard $(srcdir)/daemon/monitor/api/*.json)
DAEMON_PARTS += daemon/monitor/libmonitor.la
EXTRA_DIST += daemon/monitor/api
