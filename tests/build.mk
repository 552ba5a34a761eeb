# Every test program and script speaks TAP.
TEST_EXTENSIONS = .sh .py
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
SH_LOG_COMPILER = bash
PY_LOG_DRIVER = $(LOG_DRIVER)
PY_LOG_COMPILER = bash $(srcdir)/tests/support/python.sh
# GCC 12's ASan misreads the thread-local storage of libraries loaded late, and then crashes at
# exit; intercept_tls_get_addr=0 stops it guessing. UCX's hooks on mmap crash under TSan.
AM_TESTS_ENVIRONMENT = export MOTLEY_SOURCE='$(abs_srcdir)' MOTLEY_BUILD='$(abs_builddir)' \
	MOTLEY='$(abs_builddir)/cli/motley' MOTLEY_SANITIZER='$(SANITIZER)' \
	XDG_CACHE_HOME="$(abs_builddir)/tests/cache/$$$$" \
	ASAN_OPTIONS=intercept_tls_get_addr=0 UCX_MEM_EVENTS=no \
	LSAN_OPTIONS='suppressions=$(abs_srcdir)/tests/support/leaks.supp:print_suppressions=0'; \
	rm -rf "$$XDG_CACHE_HOME";

# Each test program has a cache of its own, so none sees what another has learned.
mostlyclean-local:
	rm -rf tests/cache

EXTRA_DIST += tests/faults tests/packages tests/support/leaks.supp \
	tests/support/python.sh tests/support/tap.sh tests/support/tap.py

# A unit test sets NAME_SOURCES, and NAME_LDADD = $(TEST_LIBS).
TEST_LIBS = tests/support/libsupport.la core/libmotley.la $(CHECK_LIBS) -lm

ALLOCATION_COUNTER = tests/support/allocations.c tests/support/allocations.h

if HAVE_CHECK
check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = tests/support/main.c tests/support/support.h \
	tests/support/model.c tests/support/model.h tests/support/support.c
endif

# Python and the guides' programs cannot load a sanitized library, and such a build has no man
# pages. The rest check no C.
plain_tests = tests/python/test_package.py tests/man/test_from_help.py \
	tests/scripts/test_dependencies.py tests/docs/test_guides.py tests/docs/test_links.py
EXTRA_DIST += $(plain_tests) tests/python/suite tests/docs/reader.py
if !SANITIZED
TESTS += $(plain_tests)
endif

include tests/core/build.mk
include tests/onnx/build.mk
include tests/cpu/build.mk
include tests/onednn/build.mk
include tests/pjrt/build.mk
include tests/ort/build.mk
include tests/cuda/build.mk
include tests/policy/build.mk
include tests/market/build.mk
include tests/linalg/build.mk
include tests/sim/build.mk
include tests/webgpu/build.mk
include tests/transform/build.mk
include tests/kit/build.mk
include tests/lib/build.mk
include tests/train/build.mk
include tests/mesh/build.mk
include tests/kernels/build.mk
include tests/runner/build.mk
include tests/cli/build.mk
include tests/fuzz/build.mk
include tests/daemon/build.mk
include tests/frozen/build.mk
