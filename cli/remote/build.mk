# The daemon's client. `motley` hands its commands to this program, which lies beside it.
bin_PROGRAMS += cli/motley-remote
cli_motley_remote_SOURCES = \
	cli/remote/admin.c \
	cli/remote/blobs.c cli/remote/blobs.h \
	cli/remote/commands.c cli/remote/commands.h \
	cli/remote/external.c cli/remote/external.h \
	cli/remote/functions.c \
	cli/remote/inputs.c cli/remote/inputs.h \
	cli/remote/jobs.c cli/remote/jobs.h \
	cli/remote/market.c \
	cli/remote/pool.c \
	cli/remote/remote.c cli/remote/remote.h \
	cli/remote/submit.c \
	cli/remote/table.c cli/remote/table.h \
	cli/remote/target.c cli/remote/target.h
cli_motley_remote_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(CLIENT_CFLAGS) $(PROTOBUF_C_CFLAGS)
cli_motley_remote_LDADD = cli/libcli.la lib/cid/libcid.la lib/market/libmarket.la \
	plugins/onnx/libschema.la $(CLIENT_LIBS)
