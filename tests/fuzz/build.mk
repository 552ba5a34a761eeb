fuzz_sources = tests/fuzz/support.h tests/fuzz/targets.c tests/fuzz/targets.h
fuzz_flags = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(PROTOBUF_C_CFLAGS)
fuzz_libraries = lib/train/libtrain.la lib/draft/libdraft.la lib/graphs/libgraphs.la \
	lib/image/libimage.la lib/tensorfile/libnpz.la lib/tensorfile/libtensorfile.la \
	lib/tokenizer/libtokenizer.la lib/text/libtext.la core/libmotley.la
if HAVE_DAEMON
fuzz_sources += tests/fuzz/http.c tests/fuzz/records.c tests/fuzz/requests.c
fuzz_flags += $(DAEMON_CFLAGS) -DWITH_DAEMON
fuzz_libraries += daemon/libdaemon.la
endif

# Only scripts/fuzz builds it, since it needs Clang.
EXTRA_PROGRAMS += tests/fuzz/fuzzer
CLEANFILES += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/fuzzer.c tests/fuzz/mutate.c tests/fuzz/mutate.h \
	tests/fuzz/mutate_json.c $(fuzz_sources)
tests_fuzz_fuzzer_CPPFLAGS = $(fuzz_flags)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer -export-dynamic -no-install
tests_fuzz_fuzzer_LDADD = $(fuzz_libraries)
EXTRA_DIST += tests/fuzz/findings tests/fuzz/request_seeds.py tests/fuzz/seeds.py

if HAVE_CHECK
check_PROGRAMS += tests/fuzz/test_findings
TESTS += tests/fuzz/test_findings
tests_fuzz_test_findings_SOURCES = tests/fuzz/test_findings.c $(fuzz_sources)
tests_fuzz_test_findings_CPPFLAGS = $(fuzz_flags)
tests_fuzz_test_findings_LDADD = $(fuzz_libraries) $(TEST_LIBS)
endif
