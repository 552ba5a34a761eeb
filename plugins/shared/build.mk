# What the ONNX front end and the processors must read in the same way.
noinst_LTLIBRARIES += plugins/shared/libonnxops.la
plugins_shared_libonnxops_la_SOURCES = \
	plugins/shared/attention.h \
	plugins/shared/constants.h \
	plugins/shared/digits.h \
	plugins/shared/equation.c plugins/shared/equation.h \
	plugins/shared/operands.c plugins/shared/operands.h \
	plugins/shared/sampling.c plugins/shared/sampling.h \
	plugins/shared/sums.h \
	plugins/shared/window.c plugins/shared/window.h
plugins_shared_libonnxops_la_LIBADD = -lm

# Recognisers that any processor may link, beside libonnxops.
noinst_LTLIBRARIES += plugins/shared/libpatterns.la
plugins_shared_libpatterns_la_SOURCES = plugins/shared/patterns.c plugins/shared/patterns.h
