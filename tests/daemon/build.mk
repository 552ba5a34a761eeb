# A unit test links daemon/libdaemon.la beside $(TEST_LIBS), with NAME_CPPFLAGS = $(DAEMON_CPPFLAGS).
EXTRA_DIST += tests/daemon/kills.py tests/daemon/motleyd.py tests/daemon/pooled \
	tests/daemon/postgres.py tests/daemon/soak.py

daemon_suites = tests/daemon/test_client.py tests/daemon/test_durability.py \
	tests/daemon/test_jobs.py tests/daemon/test_language.py tests/daemon/test_market.py \
	tests/daemon/test_market_durability.py tests/daemon/test_monitor.py \
	tests/daemon/test_operating.py tests/daemon/test_pool.py tests/daemon/test_serving.py
EXTRA_DIST += $(daemon_suites) tests/daemon/jobs tests/daemon/language tests/daemon/market tests/daemon/serving tests/daemon/volunteer \
	tests/daemon/browse_dashboard.py tests/daemon/fuzz_api.py tests/daemon/certificates.py tests/daemon/relay.py \
	tests/daemon/traders.py

if HAVE_DAEMON
check_LTLIBRARIES += tests/daemon/probe/probe.la
tests_daemon_probe_probe_la_SOURCES = tests/daemon/probe/probe.c
tests_daemon_probe_probe_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_daemon_probe_probe_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath $(abs_builddir)
tests_daemon_probe_probe_la_LIBADD = $(JANSSON_LIBS)

check_LTLIBRARIES += tests/daemon/stalled_lookup.la
tests_daemon_stalled_lookup_la_SOURCES = tests/daemon/stalled_lookup.c
tests_daemon_stalled_lookup_la_LDFLAGS = -module -avoid-version -shared -rpath $(abs_builddir)

TESTS += $(daemon_suites)
if HAVE_CHECK
check_PROGRAMS += tests/daemon/test_http tests/daemon/test_http_bodies
TESTS += tests/daemon/test_http tests/daemon/test_http_bodies
web_sources = tests/daemon/web.c tests/daemon/web.h
tests_daemon_test_http_SOURCES = tests/daemon/test_http.c $(web_sources)
tests_daemon_test_http_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_daemon_test_http_LDADD = daemon/libdaemon.la $(TEST_LIBS)
tests_daemon_test_http_bodies_SOURCES = tests/daemon/test_http_bodies.c $(web_sources)
tests_daemon_test_http_bodies_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_daemon_test_http_bodies_LDADD = daemon/libdaemon.la $(TEST_LIBS)

check_PROGRAMS += tests/daemon/test_machine
TESTS += tests/daemon/test_machine
tests_daemon_test_machine_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_daemon_test_machine_LDADD = daemon/libdaemon.la $(TEST_LIBS)

check_PROGRAMS += tests/daemon/test_store
TESTS += tests/daemon/test_store
tests_daemon_test_store_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_daemon_test_store_LDADD = daemon/libdaemon.la $(TEST_LIBS)

check_PROGRAMS += tests/daemon/test_tensor_text
TESTS += tests/daemon/test_tensor_text
tests_daemon_test_tensor_text_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_daemon_test_tensor_text_LDADD = daemon/libdaemon.la $(TEST_LIBS)
endif
endif
