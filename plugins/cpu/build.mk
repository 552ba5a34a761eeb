plugin_LTLIBRARIES += plugins/cpu/cpu.la
plugins_cpu_cpu_la_SOURCES = \
	plugins/cpu/binary.c \
	plugins/cpu/binding.c \
	plugins/cpu/blas_threads.c \
	plugins/cpu/blas_threads.h \
	plugins/cpu/binding.h \
	plugins/cpu/boxes.c \
	plugins/cpu/buffers.c \
	plugins/cpu/chain.c \
	plugins/cpu/chain.h \
	plugins/cpu/claim.c \
	plugins/cpu/claim.h \
	plugins/cpu/conv.c \
	plugins/cpu/convert.c \
	plugins/cpu/convert.h \
	plugins/cpu/copy.c \
	plugins/cpu/einsum.c \
	plugins/cpu/elementwise.h \
	plugins/cpu/encode.c \
	plugins/cpu/energy.c \
	plugins/cpu/energy.h \
	plugins/cpu/epilogue.c \
	plugins/cpu/epilogue.h \
	plugins/cpu/fourier.c \
	plugins/cpu/gather.c \
	plugins/cpu/generate.c \
	plugins/cpu/keep.c \
	plugins/cpu/keep.h \
	plugins/cpu/layout.c \
	plugins/cpu/layout.h \
	plugins/cpu/loss.c \
	plugins/cpu/lp_pool.c \
	plugins/cpu/matmul.c \
	plugins/cpu/matrices.c \
	plugins/cpu/move.c \
	plugins/cpu/normalize.c \
	plugins/cpu/operators.c \
	plugins/cpu/operators.h \
	plugins/cpu/pad.c \
	plugins/cpu/place.c \
	plugins/cpu/plugin.c \
	plugins/cpu/points.c \
	plugins/cpu/points.h \
	plugins/cpu/pool.c \
	plugins/cpu/product.c \
	plugins/cpu/product.h \
	plugins/cpu/profile.c \
	plugins/cpu/profile.h \
	plugins/cpu/random.c \
	plugins/cpu/ranking.c \
	plugins/cpu/ranking.h \
	plugins/cpu/rearrange.c \
	plugins/cpu/recurrent.c \
	plugins/cpu/reduce.c \
	plugins/cpu/reduce.h \
	plugins/cpu/region.c \
	plugins/cpu/region.h \
	plugins/cpu/remap.c \
	plugins/cpu/remap.h \
	plugins/cpu/resize.c \
	plugins/cpu/run.c \
	plugins/cpu/scan.c \
	plugins/cpu/select.c \
	plugins/cpu/softmax.c \
	plugins/cpu/standardise.c \
	plugins/cpu/stateful.c \
	plugins/cpu/stencil.c \
	plugins/cpu/stencil.h \
	plugins/cpu/step.c \
	plugins/cpu/step.h \
	plugins/cpu/suppress.c \
	plugins/cpu/tiles.c \
	plugins/cpu/transposed.c \
	plugins/cpu/triangles.c \
	plugins/cpu/triangles.h \
	plugins/cpu/unary.c \
	plugins/cpu/views.c \
	plugins/cpu/walk.c \
	plugins/cpu/walk.h \
	plugins/cpu/warp.c \
	plugins/cpu/fusion/attention.c \
	plugins/cpu/fusion/chains.c \
	plugins/cpu/fusion/elements.c \
	plugins/cpu/fusion/epilogues.c \
	plugins/cpu/fusion/fusion.c \
	plugins/cpu/fusion/fusion.h \
	plugins/cpu/fusion/stacks.c \
	plugins/cpu/language/attend.c \
	plugins/cpu/language/attend.h \
	plugins/cpu/language/attention.c \
	plugins/cpu/language/encoders.c \
	plugins/cpu/language/kernels.h \
	plugins/cpu/language/layer.c \
	plugins/cpu/language/layer.h \
	plugins/cpu/language/operands.c \
	plugins/cpu/language/operands.h \
	plugins/cpu/language/rotary.c \
	plugins/cpu/language/rows.c \
	plugins/cpu/loops/blocks.h \
	plugins/cpu/loops/float64.c \
	plugins/cpu/loops/folds.h \
	plugins/cpu/loops/functions32.h \
	plugins/cpu/loops/heads.h \
	plugins/cpu/loops/integer.c \
	plugins/cpu/loops/lanes.h \
	plugins/cpu/loops/layers.h \
	plugins/cpu/loops/loops.h \
	plugins/cpu/loops/maps.h \
	plugins/cpu/loops/panels.h \
	plugins/cpu/loops/plain.h \
	plugins/cpu/loops/portable.c \
	plugins/cpu/loops/scalar.h \
	plugins/cpu/loops/learning.h \
	plugins/cpu/loops/pixels.h \
	plugins/cpu/loops/shares.h \
	plugins/cpu/loops/shuffles.h \
	plugins/cpu/loops/strips.h \
	plugins/cpu/loops/table.h \
	plugins/cpu/loops/table32.h \
	plugins/cpu/loops/vector.h \
	plugins/cpu/loops/windows.h \
	plugins/cpu/loops/winograd.h \
	plugins/cpu/learning/batches.c \
	plugins/cpu/learning/kernels.h \
	plugins/cpu/learning/maxima.c \
	plugins/cpu/packed/attention.c \
	plugins/cpu/packed/conv.c \
	plugins/cpu/packed/dense.c \
	plugins/cpu/packed/depthwise.c \
	plugins/cpu/packed/image.c \
	plugins/cpu/packed/image.h \
	plugins/cpu/packed/kernels.c \
	plugins/cpu/packed/kernels.h \
	plugins/cpu/packed/panels.c \
	plugins/cpu/packed/panels.h \
	plugins/cpu/quantised/block_weights.c \
	plugins/cpu/quantised/block_weights.h \
	plugins/cpu/quantised/blocks.c \
	plugins/cpu/quantised/bytes.c \
	plugins/cpu/quantised/bytes.h \
	plugins/cpu/quantised/integer_conv.c \
	plugins/cpu/quantised/integers.c \
	plugins/cpu/quantised/kernels.h \
	plugins/cpu/quantised/linear.c \
	plugins/cpu/quantised/lookup.c \
	plugins/cpu/fusion/quantised.c \
	plugins/cpu/loops/avx512.h \
	plugins/cpu/loops/coded.h \
	plugins/cpu/loops/codes.h \
	plugins/cpu/loops/codes_portable.c \
	plugins/cpu/packed/phases.c \
	plugins/cpu/packed/phases.h \
	plugins/cpu/packed/stack.c \
	plugins/cpu/packed/stack.h \
	plugins/cpu/packed/store.c \
	plugins/cpu/packed/store.h \
	plugins/cpu/packed/weights.c \
	plugins/cpu/packed/weights.h \
	plugins/cpu/packed/winograd.c \
	plugins/cpu/packed/winograd.h
plugins_cpu_cpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENBLAS_CFLAGS)
plugins_cpu_cpu_la_CFLAGS = $(AM_CFLAGS) -fno-math-errno -pthread
plugins_cpu_cpu_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_cpu_cpu_la_LIBADD = plugins/shared/libpatterns.la plugins/shared/libonnxops.la \
	$(OPENBLAS_LIBS) -lm

# Each instruction set is a library, so that nothing else is compiled with its flags.
if X86_64
noinst_LTLIBRARIES += plugins/cpu/loops/libavx2.la
plugins_cpu_loops_libavx2_la_SOURCES = plugins/cpu/loops/avx2.c plugins/cpu/loops/avx2.h plugins/cpu/loops/codes_avx2.c
plugins_cpu_loops_libavx2_la_CFLAGS = $(plugins_cpu_cpu_la_CFLAGS) -mavx2 -mfma
plugins_cpu_cpu_la_LIBADD += plugins/cpu/loops/libavx2.la

noinst_LTLIBRARIES += plugins/cpu/loops/libavx512.la
plugins_cpu_loops_libavx512_la_SOURCES = plugins/cpu/loops/avx512.c
plugins_cpu_loops_libavx512_la_CFLAGS = $(plugins_cpu_cpu_la_CFLAGS) -mavx512f -mfma
plugins_cpu_cpu_la_LIBADD += plugins/cpu/loops/libavx512.la

noinst_LTLIBRARIES += plugins/cpu/loops/libvnni.la
plugins_cpu_loops_libvnni_la_SOURCES = plugins/cpu/loops/codes_vnni.c
plugins_cpu_loops_libvnni_la_CFLAGS = $(plugins_cpu_loops_libavx512_la_CFLAGS) -mavx512bw -mavx512vnni
plugins_cpu_cpu_la_LIBADD += plugins/cpu/loops/libvnni.la
endif

if AARCH64
plugins_cpu_cpu_la_SOURCES += plugins/cpu/loops/neon.c
endif
