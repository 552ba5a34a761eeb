TESTS += tests/mesh/test_mesh.py
EXTRA_DIST += tests/mesh/test_mesh.py tests/mesh/ranks.py tests/mesh/suite
