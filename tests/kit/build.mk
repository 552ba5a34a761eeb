KIT_TESTS = tests/kit/test_broken.py tests/kit/test_examples.py tests/kit/test_shipped.py
TESTS += $(KIT_TESTS)
EXTRA_DIST += $(KIT_TESTS) tests/kit/mislinked.c

# Without -rpath, libtool would make an archive of a library that is not installed.
check_LTLIBRARIES += tests/kit/broken/broken.la
tests_kit_broken_broken_la_SOURCES = tests/kit/broken/broken.h tests/kit/broken/graphs.c \
	tests/kit/broken/market.c tests/kit/broken/plugin.c \
	tests/kit/broken/policy.c tests/kit/broken/processor.c tests/kit/broken/router.c \
	tests/kit/broken/runner.c tests/kit/broken/transport.c
tests_kit_broken_broken_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath $(abs_builddir)
tests_kit_broken_broken_la_LIBADD = plugins/market/libmachine.la
