TESTS += tests/frozen/test_programs.py
if !SANITIZED
TESTS += tests/frozen/test_headers.py
endif
EXTRA_DIST += tests/frozen/surface.py tests/frozen/test_headers.py tests/frozen/test_programs.py \
	tests/frozen/0.1/headers.abi tests/frozen/0.1/include tests/frozen/0.1/programs
