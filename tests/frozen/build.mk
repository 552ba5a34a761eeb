frozen_tests = tests/frozen/test_programs.py
if !SANITIZED
frozen_tests += tests/frozen/test_headers.py
endif
if HAVE_DAEMON
frozen_tests += tests/frozen/test_data.py
if !SANITIZED
frozen_tests += tests/frozen/test_names.py
endif
endif
TESTS += $(frozen_tests)

EXTRA_DIST += tests/frozen/freeze.py tests/frozen/names.py tests/frozen/releases.py \
	tests/frozen/surface.py tests/frozen/test_data.py tests/frozen/test_headers.py \
	tests/frozen/test_names.py tests/frozen/test_programs.py \
	$(wildcard $(srcdir)/tests/frozen/[0-9]*)
