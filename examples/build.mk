noinst_PROGRAMS += examples/convnet examples/search
examples_convnet_SOURCES = examples/convnet.c examples/timing.h
examples_convnet_LDADD = core/libmotley.la -lm
examples_search_SOURCES = examples/search.c examples/timing.h
examples_search_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
examples_search_LDADD = lib/tokenizer/libtokenizer.la lib/text/libtext.la core/libmotley.la -lm
EXTRA_DIST += examples/sentences.txt

noinst_PROGRAMS += examples/market_day
examples_market_day_LDADD = lib/market/libmarket.la core/libmotley.la

noinst_PROGRAMS += examples/voice
examples_voice_LDADD = lib/kernels/libmotley-kernels.la core/libmotley.la
EXTRA_DIST += examples/make_pitch.py examples/models examples/notes.npy examples/functions examples/jobs

# The tests build these against an installed copy, as a user would.
EXTRA_DIST += examples/daemon.c examples/fifo.c examples/flat.c examples/heat.c \
	examples/lines.c examples/matmul.c examples/power.c
