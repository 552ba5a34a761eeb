EXTRA_DIST += tests/onednn/avx2.sh tests/onednn/bench_report.py \
	tests/onednn/networks_agree.py tests/onednn/tsan.supp

if HAVE_ONEDNN
AM_TESTS_ENVIRONMENT += \
	export TSAN_OPTIONS="suppressions='$(abs_srcdir)/tests/onednn/tsan.supp' $$TSAN_OPTIONS";
TESTS += tests/onednn/bench_report.py tests/onednn/networks_agree.py

if HAVE_CHECK
check_LTLIBRARIES += tests/onednn/libtrial.la
tests_onednn_libtrial_la_SOURCES = tests/onednn/spelled.c tests/onednn/spelled.h \
	tests/onednn/trial.c tests/onednn/trial.h

onednn_tests = tests/onednn/test_binding tests/onednn/test_declines tests/onednn/test_fusion \
	tests/onednn/test_operators
check_PROGRAMS += $(onednn_tests)
TESTS += $(onednn_tests) tests/onednn/avx2.sh

tests_onednn_test_binding_SOURCES = tests/onednn/test_binding.c
tests_onednn_test_fusion_CFLAGS = $(AM_CFLAGS) $(ONEDNN_CFLAGS)
tests_onednn_test_binding_CFLAGS = $(AM_CFLAGS) -fopenmp
tests_onednn_test_binding_LDADD = tests/onednn/libtrial.la $(TEST_LIBS)
tests_onednn_test_declines_SOURCES = tests/onednn/test_declines.c
tests_onednn_test_declines_LDADD = tests/onednn/libtrial.la $(TEST_LIBS)
tests_onednn_test_fusion_SOURCES = tests/onednn/test_fusion.c
tests_onednn_test_fusion_LDADD = tests/onednn/libtrial.la $(TEST_LIBS)
tests_onednn_test_operators_SOURCES = tests/onednn/test_operators.c
tests_onednn_test_operators_LDADD = tests/onednn/libtrial.la $(TEST_LIBS)
endif
endif
