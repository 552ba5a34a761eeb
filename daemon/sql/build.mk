noinst_LTLIBRARIES += daemon/sql/libsql.la
daemon_sql_libsql_la_SOURCES = \
	daemon/sql/driver.h \
	daemon/sql/sql.c daemon/sql/sql.h \
	daemon/sql/sqlite.c
daemon_sql_libsql_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
DAEMON_PARTS += daemon/sql/libsql.la

postgresql_statements = daemon/sql/postgresql/evict.sql daemon/sql/postgresql/setup.sql
EXTRA_DIST += $(postgresql_statements)
if HAVE_POSTGRESQL
storedir = $(plugindir)/store
store_LTLIBRARIES = daemon/sql/postgresql/postgresql.la
daemon_sql_postgresql_postgresql_la_SOURCES = \
	daemon/sql/postgresql/connection.c \
	daemon/sql/postgresql/dialect.c \
	daemon/sql/postgresql/driver.c \
	daemon/sql/postgresql/notices.c \
	daemon/sql/postgresql/server.h \
	daemon/sql/postgresql/transactions.c
daemon_sql_postgresql_postgresql_la_CPPFLAGS = $(DAEMON_CPPFLAGS) $(LIBPQ_CFLAGS) -Wa,-I$(srcdir)
daemon_sql_postgresql_postgresql_la_LDFLAGS = -module -avoid-version -shared -Wl,-z,nodelete
daemon_sql_postgresql_postgresql_la_LIBADD = lib/text/libtext.la $(LIBPQ_LIBS) $(JANSSON_LIBS) -lm
$(daemon_sql_postgresql_postgresql_la_OBJECTS): $(addprefix $(srcdir)/,$(postgresql_statements))

noinst_DATA += core/.libs/motley/store/postgresql.so
core/.libs/motley/store/postgresql.so: $(store_LTLIBRARIES)
	@$(MKDIR_P) $(@D) && ln -sf ../../../../daemon/sql/postgresql/.libs/postgresql.so $@
endif
