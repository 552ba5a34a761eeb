cpu_suites = tests/cpu/differential.py tests/cpu/differential_quantised.py \
	tests/cpu/differential_rare.py tests/cpu/test_quantised_graphs.py
TESTS += $(cpu_suites)
EXTRA_DIST += $(cpu_suites)

if HAVE_CHECK
check_LTLIBRARIES += tests/cpu/libharness.la
tests_cpu_libharness_la_SOURCES = tests/cpu/harness.c tests/cpu/harness.h

CPU_TESTS = tests/cpu/test_elements tests/cpu/test_functions tests/cpu/test_layers \
	tests/cpu/test_regions tests/cpu/test_fusion tests/cpu/test_blas_threads
check_PROGRAMS += $(CPU_TESTS)
TESTS += $(CPU_TESTS)
tests_cpu_test_blas_threads_LDADD = $(TEST_LIBS)
tests_cpu_test_elements_LDADD = tests/cpu/libharness.la $(TEST_LIBS)
tests_cpu_test_functions_LDADD = tests/cpu/libharness.la $(TEST_LIBS)
tests_cpu_test_fusion_SOURCES = tests/cpu/test_fusion.c tests/cpu/blocks.c tests/cpu/blocks.h \
	$(ALLOCATION_COUNTER)
tests_cpu_test_fusion_LDADD = tests/cpu/libharness.la $(TEST_LIBS)
tests_cpu_test_layers_LDADD = tests/cpu/libharness.la $(TEST_LIBS)
tests_cpu_test_regions_LDADD = tests/cpu/libharness.la $(TEST_LIBS)
endif
