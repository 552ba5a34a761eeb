# Python cannot load a library that is built with a sanitizer.
if !SANITIZED
TESTS += tests/python/test_package.py
endif
EXTRA_DIST += tests/python/test_package.py tests/python/suite
