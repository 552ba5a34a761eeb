if HAVE_CHECK
ONNX_TESTS = tests/onnx/test_operands tests/onnx/test_shapes tests/onnx/test_tensors \
	tests/onnx/test_graphs tests/onnx/test_damage
check_PROGRAMS += $(ONNX_TESTS)
TESTS += $(ONNX_TESTS)

check_LTLIBRARIES += tests/onnx/libproto.la
tests_onnx_libproto_la_SOURCES = tests/onnx/proto.c tests/onnx/proto.h
tests_onnx_libproto_la_LIBADD = plugins/onnx/libschema.la

tests_onnx_test_operands_LDADD = plugins/shared/libonnxops.la $(TEST_LIBS)
tests_onnx_test_shapes_LDADD = $(TEST_LIBS)
tests_onnx_test_tensors_LDADD = tests/onnx/libproto.la $(TEST_LIBS)
tests_onnx_test_graphs_LDADD = tests/onnx/libproto.la $(TEST_LIBS)
tests_onnx_test_damage_LDADD = tests/onnx/libproto.la $(TEST_LIBS)
endif

TESTS += tests/onnx/conformance.py tests/onnx/test_programs.py
EXTRA_DIST += tests/onnx/test_programs.py tests/onnx/operator_table.py \
	tests/onnx/decoders_agree.py tests/onnx/exports_agree.py tests/onnx/torch_exports.py
EXTRA_DIST += tests/onnx/conformance.py tests/onnx/node_cases.py tests/onnx/excused.tsv
