noinst_LTLIBRARIES += daemon/dashboard/libdashboard.la
daemon_dashboard_libdashboard_la_SOURCES = daemon/dashboard/dashboard.c daemon/dashboard/dashboard.h \
    daemon/dashboard/volunteer.c
daemon_dashboard_libdashboard_la_CPPFLAGS = $(DAEMON_CPPFLAGS) -Wa,-I$(srcdir)
$(daemon_dashboard_libdashboard_la_OBJECTS): \
    $(wildcard $(srcdir)/daemon/dashboard/web/*.* $(srcdir)/daemon/dashboard/web/volunteer/*)
DAEMON_PARTS += daemon/dashboard/libdashboard.la
EXTRA_DIST += daemon/dashboard/web daemon/dashboard/eslintrc.json daemon/dashboard/tsconfig.json
