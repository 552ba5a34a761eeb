# The ONNX front end. protoc-c turns the installed schema into C at build time.
noinst_LTLIBRARIES += plugins/onnx/libschema.la
nodist_plugins_onnx_libschema_la_SOURCES = generated/onnx.pb-c.c generated/onnx.pb-c.h
plugins_onnx_libschema_la_CPPFLAGS = $(PROTOBUF_C_CFLAGS)
plugins_onnx_libschema_la_LIBADD = $(PROTOBUF_C_LIBS)
BUILT_SOURCES += generated/onnx.pb-c.h
CLEANFILES += generated/onnx.proto generated/onnx.pb-c.c generated/onnx.pb-c.h

# Older schemas lack the defaults and overloads of functions, so every schema gets ours.
generated/onnx.proto: $(ONNX_PROTO) $(top_srcdir)/plugins/onnx/schema.sed
	$(AM_V_GEN)$(MKDIR_P) generated && sed -f $(top_srcdir)/plugins/onnx/schema.sed '$(ONNX_PROTO)' >$@
EXTRA_DIST += plugins/onnx/schema.sed

# A pattern rule, because only then does make know that one run writes both files.
generated/%.pb-c.c generated/%.pb-c.h: generated/%.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=generated --c_out=generated $<

plugin_LTLIBRARIES += plugins/onnx/onnx.la
plugins_onnx_onnx_la_SOURCES = \
	plugins/onnx/gradients/dispatch.c \
	plugins/onnx/gradients/elementwise.c \
	plugins/onnx/gradients/movement.c \
	plugins/onnx/gradients/normalize.c \
	plugins/onnx/gradients/products.c \
	plugins/onnx/gradients/reduce.c \
	plugins/onnx/gradients/rule.h \
	plugins/onnx/gradients/windows.c \
	plugins/onnx/onnx.h \
	plugins/onnx/operators/control.c \
	plugins/onnx/operators/conv.c \
	plugins/onnx/operators/cuts.c \
	plugins/onnx/operators/cuts.h \
	plugins/onnx/operators/dispatch.c \
	plugins/onnx/operators/einsum.c \
	plugins/onnx/operators/elementwise.c \
	plugins/onnx/operators/encode.c \
	plugins/onnx/operators/gather.c \
	plugins/onnx/operators/generate.c \
	plugins/onnx/operators/attention.c \
	plugins/onnx/operators/heads.c \
	plugins/onnx/operators/heads.h \
	plugins/onnx/operators/language.c \
	plugins/onnx/operators/layout.c \
	plugins/onnx/operators/loop.c \
	plugins/onnx/operators/loop.h \
	plugins/onnx/operators/loss.c \
	plugins/onnx/operators/matmul.c \
	plugins/onnx/operators/normalize.c \
	plugins/onnx/operators/operator.h \
	plugins/onnx/operators/quantize.c \
	plugins/onnx/operators/random.c \
	plugins/onnx/operators/rearrange.c \
	plugins/onnx/operators/recurrent.c \
	plugins/onnx/operators/reduce.c \
	plugins/onnx/operators/reshape.c \
	plugins/onnx/operators/resize.c \
	plugins/onnx/operators/row_counts.c \
	plugins/onnx/operators/rows.c \
	plugins/onnx/operators/rows.h \
	plugins/onnx/operators/sample.c \
	plugins/onnx/operators/select.c \
	plugins/onnx/operators/shapes.c \
	plugins/onnx/operators/shapes.h \
	plugins/onnx/operators/signal.c \
	plugins/onnx/operators/signature.c \
	plugins/onnx/operators/turns.c \
	plugins/onnx/plugin.c \
	plugins/onnx/reader/attribute.c \
	plugins/onnx/reader/attribute.h \
	plugins/onnx/reader/document.c \
	plugins/onnx/reader/document.h \
	plugins/onnx/reader/expand.c \
	plugins/onnx/reader/expansion.c plugins/onnx/reader/expansion.h \
	plugins/onnx/reader/external.c \
	plugins/onnx/reader/function.c \
	plugins/onnx/reader/graph.c \
	plugins/onnx/reader/heap.c \
	plugins/onnx/reader/heap.h \
	plugins/onnx/reader/mapping.c \
	plugins/onnx/reader/mapping.h \
	plugins/onnx/reader/metadata.c \
	plugins/onnx/reader/names.c \
	plugins/onnx/reader/names.h \
	plugins/onnx/reader/node.c \
	plugins/onnx/reader/scope.h \
	plugins/onnx/reader/sniff.c \
	plugins/onnx/reader/sniff.h \
	plugins/onnx/reader/sparse.c \
	plugins/onnx/reader/tensor.c \
	plugins/onnx/reader/weights.c \
	plugins/onnx/reader/values.c \
	plugins/onnx/types.c
plugins_onnx_onnx_la_CPPFLAGS = $(AM_CPPFLAGS) $(PROTOBUF_C_CFLAGS)
plugins_onnx_onnx_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_onnx_onnx_la_LIBADD = plugins/onnx/libschema.la plugins/shared/libonnxops.la \
	lib/graphs/libgraphs.la -lm
