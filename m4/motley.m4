dnl MOTLEY_MISSING(WHAT, DEBIAN-PACKAGE)
AC_DEFUN([MOTLEY_MISSING],
  [AC_MSG_ERROR([$1 is missing. Run scripts/setup, or install $2.])])

dnl MOTLEY_REPORT(LABEL, NAME, WHAT-IT-NEEDS): a line of the summary, from have_NAME and with_NAME.
AC_DEFUN([MOTLEY_REPORT],
  [AS_CASE([$have_$2:$with_$2], [no:no], [], [no:*], [have_$2="no: it needs $3"])
   AC_MSG_NOTICE([$1$have_$2])])

dnl protobuf-c, and the schema that it compiles at build time.
AC_DEFUN([MOTLEY_ONNX_SCHEMA], [
  PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c], [],
    [MOTLEY_MISSING([protobuf-c], [libprotobuf-c-dev])])
  AC_PATH_PROGS([PROTOC_C], [protoc-c protoc])
  AS_IF([test -z "$PROTOC_C"], [MOTLEY_MISSING([protoc-c], [protobuf-c-compiler])])
  AC_ARG_VAR([ONNX_PROTO], [the path of onnx.proto])
  for candidate in /usr/include/onnx/onnx.proto /usr/local/include/onnx/onnx.proto; do
    AS_IF([test -z "$ONNX_PROTO" && test -f "$candidate"], [ONNX_PROTO=$candidate])
  done
  AS_IF([test -f "$ONNX_PROTO"], [], [MOTLEY_MISSING([onnx.proto], [libonnx-dev])])
])

dnl oneDNN has no pkg-config file.
AC_DEFUN([MOTLEY_ONEDNN], [
  AC_ARG_WITH([onednn],
    [AS_HELP_STRING([--with-onednn@<:@=PREFIX@:>@], [build the oneDNN plugin (default: if found)])],
    [], [with_onednn=check])
  have_onednn=no
  AS_CASE([$with_onednn], [yes|no|check], [],
    [ONEDNN_CFLAGS="-isystem $with_onednn/include"
     ONEDNN_LIBS="-L$with_onednn/lib -Wl,-rpath,$with_onednn/lib"])
  AS_IF([test "x$with_onednn" != xno], [
    saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $ONEDNN_CFLAGS"
    AC_CHECK_HEADER([oneapi/dnnl/dnnl.h],
      [AC_CHECK_LIB([dnnl], [dnnl_engine_create], [have_onednn=yes], [], [$ONEDNN_LIBS])])
    CPPFLAGS=$saved_CPPFLAGS
  ])
  AS_CASE([$have_onednn:$with_onednn], [yes:*|*:no|*:check], [],
    [MOTLEY_MISSING([oneDNN], [libdnnl-dev])])
  AC_SUBST([ONEDNN_CFLAGS])
  AC_SUBST([ONEDNN_LIBS], ["$ONEDNN_LIBS -ldnnl"])
  AM_CONDITIONAL([HAVE_ONEDNN], [test "x$have_onednn" = xyes])
])

dnl motleyd is left out, with the reason, where one of its libraries is missing.
AC_DEFUN([MOTLEY_DAEMON], [
  AC_ARG_WITH([daemon], [AS_HELP_STRING([--without-daemon], [leave out motleyd])])
  have_daemon=no
  AS_IF([test "x$with_daemon" != xno], [
    PKG_CHECK_MODULES([DAEMON], [libcurl >= 7.84 libevent_core libevent_openssl openssl libsodium sqlite3 zlib],
      [AC_CHECK_HEADER([http_parser.h], [have_daemon=yes DAEMON_LIBS="$DAEMON_LIBS -lhttp_parser"],
         [have_daemon="no: it needs http-parser"])],
      [have_daemon="no: it needs libcurl, libevent, OpenSSL, libsodium, SQLite and zlib"])])
  AS_IF([test "x$with_daemon" = xyes && test "x$have_daemon" != xyes],
    [AC_MSG_ERROR([motleyd: $have_daemon. Run scripts/setup.])])
  AM_CONDITIONAL([HAVE_DAEMON], [test "x$have_daemon" = xyes])

  AC_ARG_WITH([postgresql], [AS_HELP_STRING([--without-postgresql], [leave out the store on PostgreSQL])])
  have_postgresql=no
  AS_IF([test "x$have_daemon" = xyes && test "x$with_postgresql" != xno],
    [PKG_CHECK_MODULES([LIBPQ], [libpq >= 14], [have_postgresql=yes],
       [have_postgresql="no: it needs libpq 14 or later"])])
  AS_IF([test "x$with_postgresql" = xyes && test "x$have_postgresql" != xyes],
    [MOTLEY_MISSING([libpq], [libpq-dev])])
  AM_CONDITIONAL([HAVE_POSTGRESQL], [test "x$have_postgresql" = xyes])
])
