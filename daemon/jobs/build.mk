noinst_LTLIBRARIES += daemon/jobs/libjobs.la
daemon_jobs_libjobs_la_SOURCES = \
	daemon/jobs/batches.c \
	daemon/jobs/census.c daemon/jobs/census.h \
	daemon/jobs/delivery.c \
	daemon/jobs/durations.c daemon/jobs/durations.h \
	daemon/jobs/internal.h \
	daemon/jobs/nodes.c \
	daemon/jobs/orders.c \
	daemon/jobs/own_node.c \
	daemon/jobs/placement.c daemon/jobs/placement.h \
	daemon/jobs/planner.c daemon/jobs/planner.h \
	daemon/jobs/preemption.c daemon/jobs/preemption.h \
	daemon/jobs/purchase.c daemon/jobs/purchase.h \
	daemon/jobs/routes.c \
	daemon/jobs/scheduler.c daemon/jobs/scheduler.h \
	daemon/jobs/step.c \
	daemon/jobs/stragglers.c \
	daemon/jobs/submitting.c \
	daemon/jobs/visits.c \
	daemon/jobs/watchers.c \
	daemon/jobs/workers.c
daemon_jobs_libjobs_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/jobs/libjobs.la
