# What motley and motley-remote share, main() included.
noinst_LTLIBRARIES += cli/libcli.la
cli_libcli_la_SOURCES = \
	cli/command.h \
	cli/fields.c cli/fields.h \
	cli/main.c \
	cli/options.c cli/options.h \
	cli/paths.c cli/paths.h \
	cli/progress.c cli/progress.h \
	cli/report.c cli/report.h \
	cli/steps.c cli/steps.h \
	cli/timeline.c cli/timeline.h \
	cli/trace.c cli/trace.h
cli_libcli_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
cli_libcli_la_LIBADD = lib/launcher/liblauncher.la lib/settings/libsettings.la lib/text/libtext.la \
	core/libmotley.la $(JANSSON_LIBS) -lm

bin_PROGRAMS += cli/motley
cli_motley_SOURCES = \
	cli/bench.c \
	cli/calibration.c \
	cli/calibration.h \
	cli/case.c cli/case.h \
	cli/check.c \
	cli/clients.c cli/clients.h \
	cli/commands.c \
	cli/compress.c \
	cli/config.c \
	cli/devices.c \
	cli/explain.c \
	cli/feed.c cli/feed.h \
	cli/generate.c \
	cli/inspect.c \
	cli/listing.c cli/listing.h \
	cli/matrices.c cli/matrices.h \
	cli/meshes.c cli/meshes.h \
	cli/model.c cli/model.h \
	cli/outputs.c cli/outputs.h \
	cli/pasts.c cli/pasts.h \
	cli/pictures.c cli/pictures.h \
	cli/plugin_check.c \
	cli/plugins.c \
	cli/random_inputs.c cli/random_inputs.h \
	cli/run.c \
	cli/texts.c cli/texts.h \
	cli/tolerance.c cli/tolerance.h \
	cli/train.c \
	cli/workload.h \
	cli/workload_tasks.c cli/workload_tiles.c
cli_motley_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
cli_motley_LDADD = lib/compress/libcompress.la lib/train/libspread.la lib/train/libtrain.la \
	lib/draft/libdraft.la lib/conformance/libconformance.la \
	lib/generate/libgenerate.la lib/image/libimage.la lib/tensorfile/libnpz.la \
	lib/tensorfile/libtensorfile.la cli/libcli.la

if HAVE_CLIENT
include cli/remote/build.mk
endif
