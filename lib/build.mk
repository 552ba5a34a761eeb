noinst_LTLIBRARIES += lib/tensorfile/libtensorfile.la
lib_tensorfile_libtensorfile_la_SOURCES = \
	lib/tensorfile/bytes.c \
	lib/tensorfile/compare.c \
	lib/tensorfile/convert.c \
	lib/tensorfile/npy.h \
	lib/tensorfile/npy_header.c \
	lib/tensorfile/npy_read.c \
	lib/tensorfile/npy_write.c \
	lib/tensorfile/read.c \
	lib/tensorfile/tensorfile.h
lib_tensorfile_libtensorfile_la_LIBADD = lib/tensorfile/libelements.la -lm

noinst_LTLIBRARIES += lib/tensorfile/libnpz.la
lib_tensorfile_libnpz_la_SOURCES = lib/tensorfile/npz.c lib/tensorfile/npz.h
lib_tensorfile_libnpz_la_CPPFLAGS = $(AM_CPPFLAGS) $(MINIZIP_CFLAGS)
lib_tensorfile_libnpz_la_LIBADD = $(MINIZIP_LIBS)

noinst_LTLIBRARIES += lib/image/libimage.la
lib_image_libimage_la_SOURCES = lib/image/decode.c lib/image/image.h lib/image/resize.c
lib_image_libimage_la_CPPFLAGS = $(AM_CPPFLAGS) $(IMAGE_CFLAGS)
lib_image_libimage_la_LIBADD = $(IMAGE_LIBS) -lm

noinst_LTLIBRARIES += lib/compress/libcompress.la
lib_compress_libcompress_la_SOURCES = lib/compress/compress.c lib/compress/compress.h \
	lib/compress/opset.c lib/compress/opset.h \
	lib/compress/readings.c lib/compress/readings.h \
	lib/compress/rounding.c lib/compress/rounding.h
lib_compress_libcompress_la_CPPFLAGS = $(AM_CPPFLAGS) $(PROTOBUF_C_CFLAGS)
lib_compress_libcompress_la_LIBADD = -lm

# These reach the core through a table or not at all, so plugins may link them too.
noinst_LTLIBRARIES += lib/draft/libdraft.la lib/graphs/libgraphs.la lib/tensorfile/libelements.la
lib_draft_libdraft_la_SOURCES = lib/draft/draft.c lib/draft/draft.h lib/draft/files.c
lib_draft_libdraft_la_CPPFLAGS = $(AM_CPPFLAGS) $(PROTOBUF_C_CFLAGS)
lib_draft_libdraft_la_LIBADD = plugins/onnx/libschema.la
lib_graphs_libgraphs_la_SOURCES = lib/graphs/builder.c lib/graphs/builder.h \
	lib/graphs/copy.c lib/graphs/copy.h
lib_tensorfile_libelements_la_SOURCES = lib/tensorfile/element.c

noinst_LTLIBRARIES += lib/launcher/liblauncher.la
lib_launcher_liblauncher_la_SOURCES = lib/launcher/launcher.c lib/launcher/launcher.h

noinst_LTLIBRARIES += lib/files/libfiles.la
lib_files_libfiles_la_SOURCES = lib/files/files.c lib/files/files.h lib/files/trees.c

# So may this, with the first three and lib/text/libtext.la.
noinst_LTLIBRARIES += lib/train/libtrain.la
lib_train_libtrain_la_SOURCES = \
	lib/train/backward.c \
	lib/train/checkpoint.c \
	lib/train/choice.c lib/train/choice.h \
	lib/train/data.c lib/train/data.h \
	lib/train/forward.c \
	lib/train/internal.h \
	lib/train/notation.c lib/train/notation.h \
	lib/train/objective.c \
	lib/train/plot.c \
	lib/train/settings.c \
	lib/train/sheet.c lib/train/sheet.h \
	lib/train/stepper.c \
	lib/train/table.c lib/train/table.h \
	lib/train/train.c lib/train/train.h \
	lib/train/update.c \
	lib/train/weights.c lib/train/weights.h
lib_train_libtrain_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(PROTOBUF_C_CFLAGS) \
	$(UTF8PROC_CFLAGS)
lib_train_libtrain_la_LIBADD = $(JANSSON_LIBS) $(UTF8PROC_LIBS) -lcsv -lm

noinst_LTLIBRARIES += lib/train/libspread.la
lib_train_libspread_la_SOURCES = lib/train/holdings.c lib/train/spread.c lib/train/spread.h
lib_train_libspread_la_CPPFLAGS = $(lib_train_libtrain_la_CPPFLAGS)

# A program that links it also links lib/tensorfile/libtensorfile.la and lib/text/libtext.la.
noinst_LTLIBRARIES += lib/generate/libgenerate.la
lib_generate_libgenerate_la_SOURCES = \
	lib/generate/attention.c \
	lib/generate/cached.c \
	lib/generate/chorus.c lib/generate/chorus.h \
	lib/generate/decoder.h \
	lib/generate/exported.c \
	lib/generate/folder.c \
	lib/generate/generate.h \
	lib/generate/generator.c \
	lib/generate/masks.c \
	lib/generate/orders.h \
	lib/generate/rewrite.c lib/generate/rewrite.h \
	lib/generate/running.c \
	lib/generate/sampling.c lib/generate/sampling.h \
	lib/generate/shared.c \
	lib/generate/stops.c lib/generate/stops.h
lib_generate_libgenerate_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
lib_generate_libgenerate_la_LIBADD = lib/mesh/libmesh.la lib/graphs/libgraphs.la \
	lib/tokenizer/libtokenizer.la -lm

noinst_LTLIBRARIES += lib/conformance/libconformance.la
lib_conformance_libconformance_la_SOURCES = \
	lib/conformance/answers.c lib/conformance/answers.h \
	lib/conformance/cases.c lib/conformance/cases.h \
	lib/conformance/checks.h \
	lib/conformance/child.c lib/conformance/child.h \
	lib/conformance/claims.c lib/conformance/claims.h \
	lib/conformance/conformance.c lib/conformance/conformance.h \
	lib/conformance/frontend.c \
	lib/conformance/host.c lib/conformance/host.h \
	lib/conformance/market.c \
	lib/conformance/model.c lib/conformance/model.h \
	lib/conformance/placing.c \
	lib/conformance/process.c lib/conformance/process.h \
	lib/conformance/processor.c \
	lib/conformance/props.c lib/conformance/props.h \
	lib/conformance/queues.c \
	lib/conformance/rig.c lib/conformance/rig.h \
	lib/conformance/rules.h \
	lib/conformance/router.c \
	lib/conformance/runner.c \
	lib/conformance/space.c lib/conformance/space.h \
	lib/conformance/subject.c lib/conformance/subject.h \
	lib/conformance/symbols.c \
	lib/conformance/task_graph.c \
	lib/conformance/transform.c \
	lib/conformance/transport.c \
	lib/conformance/watch.c lib/conformance/watch.h
lib_conformance_libconformance_la_LIBADD = -ldl -lm

noinst_LTLIBRARIES += lib/market/libmarket.la
lib_market_libmarket_la_SOURCES = lib/market/cloud.c lib/market/cloud.h lib/market/encoding.c \
	lib/market/market.c lib/market/market.h lib/market/resources.c \
	lib/market/statement.c lib/market/statement.h
lib_market_libmarket_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
lib_market_libmarket_la_LIBADD = $(JANSSON_LIBS)

noinst_LTLIBRARIES += lib/settings/libsettings.la lib/text/libtext.la
lib_settings_libsettings_la_SOURCES = \
	lib/settings/settings.c lib/settings/settings.h lib/settings/table.h
lib_text_libtext_la_SOURCES = lib/text/buffer.h lib/text/escape.c lib/text/fields.c \
	lib/text/fields.h lib/text/file.c lib/text/file.h lib/text/json.h lib/text/span.h \
	lib/text/text.h lib/text/units.c
lib_text_libtext_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)

if NEEDS_CID
noinst_LTLIBRARIES += lib/cid/libcid.la
lib_cid_libcid_la_SOURCES = lib/cid/cid.c lib/cid/cid.h
lib_cid_libcid_la_CPPFLAGS = $(AM_CPPFLAGS) $(DAEMON_CFLAGS) $(CLIENT_CFLAGS)
lib_cid_libcid_la_LIBADD = -lcrypto
endif

lib_LTLIBRARIES += lib/kernels/libmotley-kernels.la
lib_kernels_libmotley_kernels_la_SOURCES = \
	lib/kernels/directory.c \
	lib/kernels/internal.h \
	lib/kernels/life.c \
	lib/kernels/post.c \
	lib/kernels/queue.c lib/kernels/queue.h \
	lib/kernels/turns.c
lib_kernels_libmotley_kernels_la_LDFLAGS = -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/core/libmotley.map
lib_kernels_libmotley_kernels_la_LIBADD = core/libmotley.la
