if HAVE_CHECK
check_PROGRAMS += tests/lib/test_files tests/lib/test_text tests/lib/test_values
TESTS += tests/lib/test_files tests/lib/test_text tests/lib/test_values
tests_lib_test_text_SOURCES = tests/lib/test_text.c
tests_lib_test_text_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_lib_test_text_LDADD = lib/text/libtext.la $(JANSSON_LIBS) $(TEST_LIBS)
tests_lib_test_files_SOURCES = tests/lib/test_files.c
tests_lib_test_files_LDADD = lib/tensorfile/libtensorfile.la $(TEST_LIBS)
tests_lib_test_values_SOURCES = tests/lib/test_values.c
tests_lib_test_values_LDADD = lib/tensorfile/libtensorfile.la $(TEST_LIBS)
endif

check_PROGRAMS += tests/lib/tokenize
tests_lib_tokenize_SOURCES = tests/lib/tokenize.c
tests_lib_tokenize_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_lib_tokenize_LDADD = lib/tokenizer/libtokenizer.la lib/text/libtext.la
TESTS += tests/lib/test_chat.py tests/lib/test_tokenizer.py
EXTRA_DIST += tests/lib/templates tests/lib/test_chat.py tests/lib/test_tokenizer.py \
	tests/support/decoders.py tests/support/tokenizing.py
