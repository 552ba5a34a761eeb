noinst_LTLIBRARIES += daemon/node/libnode.la
daemon_node_libnode_la_SOURCES = \
	daemon/node/attempt.c daemon/node/attempt.h \
	daemon/node/carrying.c \
	daemon/node/checking.c \
	daemon/node/description.c \
	daemon/node/files.c \
	daemon/node/folders.c \
	daemon/node/kinds.c daemon/node/kinds.h \
	daemon/node/node.c daemon/node/node.h \
	daemon/node/rank_command.c \
	daemon/node/ranks.c daemon/node/ranks.h \
	daemon/node/shift.c daemon/node/shift.h
daemon_node_libnode_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/node/libnode.la
