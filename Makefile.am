# One make for the whole tree: each folder adds its targets in its own build.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)
PLAIN_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(WERROR_FLAGS) -fvisibility=hidden -pthread
AM_CFLAGS = $(PLAIN_CFLAGS) $(SANITIZER_FLAGS)

plugindir = $(libdir)/motley
PLUGIN_LDFLAGS = -module -avoid-version -shared -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/plugins/plugin.map
# A missing library is then found here and not at loading. Clang leaves a sanitizer's symbols open.
if !SANITIZED
PLUGIN_LDFLAGS += -Wl,-z,defs
endif

pkginclude_HEADERS = \
	include/motley/base.h \
	include/motley/frontend.h \
	include/motley/graph.h \
	include/motley/kernels.h \
	include/motley/linalg.h \
	include/motley/market.h \
	include/motley/motley.h \
	include/motley/node.h \
	include/motley/plugin.h \
	include/motley/policy.h \
	include/motley/processor.h \
	include/motley/router.h \
	include/motley/runner.h \
	include/motley/runtime.h \
	include/motley/session.h \
	include/motley/task.h \
	include/motley/tensor.h \
	include/motley/transform.h \
	include/motley/transport.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = motley.pc motley-kernels.pc

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_DATA =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
plugin_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md debian docs scripts plugins/plugin.map ruff.toml
noinst_HEADERS = \
	support/amount.h \
	support/arrays.h \
	support/beside.h \
	support/cached_attention.h \
	support/clock.h \
	support/embedded.h \
	support/errors.h \
	support/flags.h \
	support/fnv.h \
	support/half.h \
	support/hash.h \
	support/host_memory.h \
	support/narrow.h \
	support/numbering.h \
	support/options.h \
	support/plain_path.h \
	support/quantity.h \
	support/required.h \
	support/spill.h \
	support/spin.h \
	support/splitmix.h \
	support/tariff.h \
	support/words.h

include core/build.mk
include plugins/shared/build.mk
include plugins/onnx/build.mk
include plugins/cpu/build.mk
include plugins/onednn/build.mk
include plugins/gpu/build.mk
include plugins/cuda/build.mk
include plugins/opencl/build.mk
include plugins/pjrt/build.mk
include plugins/ort/build.mk
include plugins/policy/build.mk
include plugins/market/build.mk
include plugins/router/build.mk
include plugins/runner/build.mk
include plugins/linalg/build.mk
include plugins/mpi/build.mk
include plugins/sim/build.mk
include plugins/webgpu/build.mk
include plugins/transform/build.mk
include profiles/build.mk
include lib/build.mk
include lib/mesh/build.mk
include lib/tokenizer/build.mk
include cli/build.mk
include daemon/build.mk
include python/build.mk
include man/build.mk
include examples/build.mk
include bench/build.mk
include tests/build.mk

# The core looks for modules in motley/ beside itself, so the build tree gets that folder too.
all-local: $(lib_LTLIBRARIES) $(plugin_LTLIBRARIES) core/.libs/motley/sandbox/.copied
	@$(MKDIR_P) core/.libs/motley
	@ln -sfn "$(abs_srcdir)/profiles" core/.libs/motley/profiles
	@ln -sf "$(abs_srcdir)/plugins/market/cloud-prices.json" core/.libs/motley/
	@for module in $(plugin_LTLIBRARIES:.la=.so); do \
	    ln -sf "../../../$${module%/*}/.libs/$${module##*/}" core/.libs/motley/; \
	done

# Nothing links against a module, so libtool's descriptions of them are only clutter.
install-data-hook: install-python-link
	cd "$(DESTDIR)$(plugindir)" && rm -f $(notdir $(plugin_LTLIBRARIES)) store/*.la

uninstall-hook: uninstall-python-link
	cd "$(DESTDIR)$(plugindir)" && rm -f $(notdir $(plugin_LTLIBRARIES:.la=.so)) store/*.so
