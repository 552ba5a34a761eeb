noinst_LTLIBRARIES += daemon/serving/libserving.la
daemon_serving_libserving_la_SOURCES = \
	daemon/serving/answer.c \
	daemon/serving/classes.c \
	daemon/serving/classes.h \
	daemon/serving/config.c \
	daemon/serving/config.h \
	daemon/serving/control.c \
	daemon/serving/datatype.c \
	daemon/serving/datatype.h \
	daemon/serving/describe.c \
	daemon/serving/engine.c \
	daemon/serving/infer.c \
	daemon/serving/inputs.c \
	daemon/serving/internal.h \
	daemon/serving/loading.c \
	daemon/serving/message.c \
	daemon/serving/message.h \
	daemon/serving/number.c \
	daemon/serving/number.h \
	daemon/serving/pbtxt.c \
	daemon/serving/pbtxt.h \
	daemon/serving/pbtxt_fields.c \
	daemon/serving/pbtxt_fields.h \
	daemon/serving/polling.c \
	daemon/serving/queue.c \
	daemon/serving/repository.c \
	daemon/serving/run.c \
	daemon/serving/scanner.c \
	daemon/serving/scanner.h \
	daemon/serving/sequence.c \
	daemon/serving/serving.c \
	daemon/serving/serving.h \
	daemon/serving/signature.c \
	daemon/serving/signature.h \
	daemon/serving/source.c \
	daemon/serving/source.h \
	daemon/serving/statistics.c \
	daemon/serving/tracing.c
daemon_serving_libserving_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/serving/libserving.la
