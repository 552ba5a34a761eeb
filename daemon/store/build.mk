noinst_LTLIBRARIES += daemon/store/libstore.la
daemon_store_libstore_la_SOURCES = \
	daemon/store/attempts.c daemon/store/attempts.h \
	daemon/store/audit.c \
	daemon/store/blobs.c daemon/store/blobs.h \
	daemon/store/books.c daemon/store/books.h \
	daemon/store/claims.c daemon/store/claims.h \
	daemon/store/events.c \
	daemon/store/functions.c daemon/store/functions.h \
	daemon/store/funds.c daemon/store/funds.h \
	daemon/store/internal.h \
	daemon/store/job_life.c daemon/store/job_life.h \
	daemon/store/jobs.c daemon/store/jobs.h \
	daemon/store/leases.c daemon/store/leases.h \
	daemon/store/ledger.c daemon/store/ledger.h \
	daemon/store/listener.c \
	daemon/store/members.c daemon/store/members.h \
	daemon/store/move.c \
	daemon/store/owners.c daemon/store/owners.h \
	daemon/store/place.c \
	daemon/store/records.c daemon/store/records.h \
	daemon/store/requests.c \
	daemon/store/roster.c daemon/store/roster.h \
	daemon/store/rows.c \
	daemon/store/schema.c \
	daemon/store/sellers.c daemon/store/sellers.h \
	daemon/store/store.c daemon/store/store.h \
	daemon/store/strangers.c daemon/store/strangers.h \
	daemon/store/submit.c \
	daemon/store/supervision.c \
	daemon/store/transaction.c \
	daemon/store/usage.c daemon/store/usage.h
daemon_store_libstore_la_CPPFLAGS = $(DAEMON_CPPFLAGS) -Wa,-I$(srcdir)
DAEMON_PARTS += daemon/store/libstore.la
store_statements = $(wildcard $(srcdir)/daemon/store/*.sql $(srcdir)/daemon/store/migrations/*.sql)
$(daemon_store_libstore_la_OBJECTS): $(store_statements)
EXTRA_DIST += $(store_statements)
