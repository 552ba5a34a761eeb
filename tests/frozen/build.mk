EXTRA_DIST += tests/frozen/freeze.py tests/frozen/names.py tests/frozen/releases.py \
	tests/frozen/test_data.py tests/frozen/test_names.py $(wildcard $(srcdir)/tests/frozen/[0-9]*)

if HAVE_DAEMON
TESTS += tests/frozen/test_data.py
if !SANITIZED
TESTS += tests/frozen/test_names.py
endif
endif
