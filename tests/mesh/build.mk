MESH_TESTS = tests/mesh/test_memory.py tests/mesh/test_mesh.py
TESTS += $(MESH_TESTS)
EXTRA_DIST += $(MESH_TESTS) tests/mesh/models_agree.py tests/mesh/ranks.py tests/mesh/suite
