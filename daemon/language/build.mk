noinst_LTLIBRARIES += daemon/language/liblanguage.la
daemon_language_liblanguage_la_SOURCES = \
	daemon/language/answer.c \
	daemon/language/endpoint.c \
	daemon/language/group.c \
	daemon/language/internal.h \
	daemon/language/language.c daemon/language/language.h \
	daemon/language/local.c \
	daemon/language/relay.c daemon/language/relay.h \
	daemon/language/request.c \
	daemon/language/transfer.c
daemon_language_liblanguage_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/language/liblanguage.la lib/generate/libgenerate.la \
	lib/launcher/liblauncher.la
