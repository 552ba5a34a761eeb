fuzz_sources = tests/fuzz/targets.c tests/fuzz/targets.h
fuzz_libraries = lib/train/libtrain.la lib/draft/libdraft.la lib/graphs/libgraphs.la \
	lib/image/libimage.la lib/tensorfile/libnpz.la lib/tensorfile/libtensorfile.la \
	lib/tokenizer/libtokenizer.la lib/text/libtext.la core/libmotley.la

# Only scripts/fuzz builds it, since it needs Clang.
EXTRA_PROGRAMS += tests/fuzz/fuzzer
CLEANFILES += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/fuzzer.c tests/fuzz/mutate.c tests/fuzz/mutate.h \
	$(fuzz_sources)
tests_fuzz_fuzzer_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(PROTOBUF_C_CFLAGS)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer -export-dynamic -no-install
tests_fuzz_fuzzer_LDADD = $(fuzz_libraries)
EXTRA_DIST += tests/fuzz/findings tests/fuzz/seeds.py

if HAVE_CHECK
check_PROGRAMS += tests/fuzz/test_findings
TESTS += tests/fuzz/test_findings
tests_fuzz_test_findings_SOURCES = tests/fuzz/test_findings.c $(fuzz_sources)
tests_fuzz_test_findings_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_fuzz_test_findings_LDADD = $(fuzz_libraries) $(TEST_LIBS)
endif
