EXTRA_DIST += bench/run bench/compare.py bench/networks.py bench/peer.py bench/sides.py \
	bench/switching.py
EXTRA_DIST += bench/prediction bench/prediction.py
EXTRA_DIST += bench/gpu.py bench/torch_peer.py

EXTRA_DIST += bench/tasks bench/tasks.py bench/task_peers bench/priority bench/priority.py
noinst_PROGRAMS += bench/priority_probe
bench_priority_probe_LDADD = core/libmotley.la
EXTRA_PROGRAMS = bench/loop_probe
CLEANFILES += bench/loop_probe
bench_loop_probe_CFLAGS = $(AM_CFLAGS) -fopenmp
bench_loop_probe_LDADD = core/libmotley.la
include bench/policies/build.mk

EXTRA_DIST += bench/generate bench/generation.py bench/generate_peer.py
EXTRA_PROGRAMS += bench/bandwidth
CLEANFILES += bench/bandwidth
bench_bandwidth_CFLAGS = $(AM_CFLAGS) -fopenmp

EXTRA_DIST += bench/cholesky bench/cholesky.py
noinst_PROGRAMS += bench/cholesky_peer
bench_cholesky_peer_SOURCES = bench/cholesky_peer.c cli/matrices.c cli/report.c
bench_cholesky_peer_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(OPENBLAS_CFLAGS)
bench_cholesky_peer_LDADD = lib/text/libtext.la $(JANSSON_LIBS) $(OPENBLAS_LIBS) -lm

EXTRA_DIST += bench/jobs bench/jobs_client.py bench/jobs_load.py bench/jobs_peer.py \
	bench/orders bench/orders_load.py

EXTRA_DIST += bench/market
noinst_PROGRAMS += bench/order_book
bench_order_book_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
bench_order_book_LDADD = lib/market/libmarket.la tests/market/libnaive.la core/libmotley.la

EXTRA_DIST += bench/serving bench/serving.lua bench/serving_load.py bench/serving_peer.py \
	bench/serving_sides.py
if HAVE_DAEMON
noinst_PROGRAMS += bench/tensor_text
bench_tensor_text_CPPFLAGS = $(DAEMON_CPPFLAGS)
bench_tensor_text_LDADD = daemon/libdaemon.la
endif

EXTRA_DIST += bench/pool bench/pool.py bench/pool_crowd.py bench/pool_nodes.py bench/pool_peer.py \
	bench/pool_scaling.py bench/pool_short.py bench/pool_simulation.py
EXTRA_DIST += bench/mesh bench/mesh.py
EXTRA_DIST += bench/train bench/training.py bench/torch_networks.py
EXTRA_DIST += bench/functions bench/function_calls.py bench/kernels
noinst_PROGRAMS += bench/messages
bench_messages_LDADD = lib/kernels/libmotley-kernels.la core/libmotley.la

EXTRA_DIST += bench/growth bench/growth.py bench/growth_commands.py bench/growth_daemon.py \
	bench/growth_models.py bench/growth_usage.py
noinst_PROGRAMS += bench/growth_probe bench/usage_of
bench_growth_probe_LDADD = lib/market/libmarket.la core/libmotley.la
EXTRA_DIST += bench/must.h
