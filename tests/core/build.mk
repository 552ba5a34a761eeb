TESTS += tests/core/abi.sh
EXTRA_DIST += tests/core/abi.sh

if HAVE_CHECK
core_tests = tests/core/test_budget tests/core/test_config tests/core/test_devices \
	tests/core/test_graph tests/core/test_options tests/core/test_plugins tests/core/test_session \
	tests/core/test_tasks
check_PROGRAMS += $(core_tests)
TESTS += $(core_tests)

check_PROGRAMS += tests/core/test_costs tests/core/test_profiles
TESTS += tests/core/test_costs tests/core/test_profiles
tests_core_test_costs_SOURCES = tests/core/test_costs.c core/arena.c core/cost_signature.c \
	core/costs.c
tests_core_test_costs_CPPFLAGS = $(AM_CPPFLAGS)
tests_core_test_costs_LDADD = $(TEST_LIBS)
tests_core_test_profiles_LDADD = $(TEST_LIBS)

check_LTLIBRARIES += tests/core/libmock.la
tests_core_libmock_la_SOURCES = tests/core/mock.c tests/core/mock.h tests/core/mock_frontend.c \
	tests/core/vectors.c tests/core/vectors.h

device_tests = tests/core/test_faults tests/core/test_memory tests/core/test_random_runs
check_PROGRAMS += $(device_tests)
TESTS += $(device_tests)
tests_core_test_faults_LDADD = tests/core/libmock.la $(TEST_LIBS)
tests_core_test_memory_LDADD = tests/core/libmock.la $(TEST_LIBS)
tests_core_test_random_runs_LDADD = tests/core/libmock.la $(TEST_LIBS)

tests_core_test_budget_SOURCES = tests/core/test_budget.c core/budget.c
tests_core_test_budget_CPPFLAGS = $(AM_CPPFLAGS)
tests_core_test_budget_LDADD = $(TEST_LIBS)
tests_core_test_config_LDADD = $(TEST_LIBS)
tests_core_test_devices_LDADD = tests/core/libmock.la $(TEST_LIBS)
tests_core_test_graph_LDADD = tests/core/libmock.la $(TEST_LIBS)
tests_core_test_options_LDADD = tests/core/libmock.la $(TEST_LIBS)
tests_core_test_plugins_LDADD = tests/core/libmock.la $(TEST_LIBS)
tests_core_test_session_SOURCES = tests/core/test_session.c $(ALLOCATION_COUNTER)
tests_core_test_session_LDADD = $(TEST_LIBS)

check_PROGRAMS += tests/core/test_growth
TESTS += tests/core/test_growth
tests_core_test_growth_SOURCES = tests/core/test_growth.c $(ALLOCATION_COUNTER)
tests_core_test_growth_LDADD = tests/core/libmock.la $(TEST_LIBS)

check_PROGRAMS += tests/core/test_scarcity
TESTS += tests/core/test_scarcity
tests_core_test_scarcity_SOURCES = tests/core/test_scarcity.c tests/support/scarcity.c \
	tests/support/scarcity.h
tests_core_test_scarcity_LDADD = $(TEST_LIBS)

task_tests = tests/core/test_priorities tests/core/test_session_cores tests/core/test_task_limits
check_PROGRAMS += $(task_tests)
TESTS += $(task_tests)
check_LTLIBRARIES += tests/core/libtask_rig.la
tests_core_libtask_rig_la_SOURCES = tests/core/task_rig.c tests/core/task_rig.h
tests_core_test_priorities_LDADD = tests/core/libtask_rig.la $(TEST_LIBS)
tests_core_test_session_cores_LDADD = tests/core/libtask_rig.la $(TEST_LIBS)
tests_core_test_task_limits_LDADD = tests/core/libtask_rig.la $(TEST_LIBS)
tests_core_test_tasks_LDADD = tests/core/libtask_rig.la $(TEST_LIBS)
endif
