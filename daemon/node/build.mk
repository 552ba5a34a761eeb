noinst_LTLIBRARIES += daemon/node/libnode.la
daemon_node_libnode_la_SOURCES = \
	daemon/node/attempt.c daemon/node/attempt.h \
	daemon/node/capacity.c daemon/node/capacity.h \
	daemon/node/carrying.c \
	daemon/node/checking.c \
	daemon/node/description.c \
	daemon/node/files.c \
	daemon/node/folders.c \
	daemon/node/formats.c \
	daemon/node/kinds.c daemon/node/kinds.h \
	daemon/node/machine.c daemon/node/machine.h \
	daemon/node/node.c daemon/node/node.h \
	daemon/node/rank_command.c \
	daemon/node/ranks.c daemon/node/ranks.h \
	daemon/node/shift.c daemon/node/shift.h \
	daemon/node/traits.c daemon/node/traits.h
daemon_node_libnode_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/node/libnode.la
