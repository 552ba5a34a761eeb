AC_PREREQ([2.69])
AC_INIT([Motley], [0.1.0], [], [motley])
AC_CONFIG_SRCDIR([include/motley/motley.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

# Autoconf clears core dumps with "rm -f core ...". On the folder core/ that would complain after
# each check, and end the clean-up at exit early.
rm() {
  AS_IF([test "x$[1] $[2]" = "x-f core" && test -d core], [shift 2; set -- -f "$[@]"])
  command rm "$[@]"
}

AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([dlopen disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([sanitizer],
  [AS_HELP_STRING([--enable-sanitizer=LIST], [build with -fsanitize=LIST])],
  [SANITIZER_FLAGS="-fsanitize=$enableval -fno-sanitize-recover=all -fno-omit-frame-pointer"
   SANITIZER=$enableval])
AC_SUBST([SANITIZER_FLAGS])
AC_SUBST([SANITIZER])
AM_CONDITIONAL([SANITIZED], [test -n "$SANITIZER"])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR_FLAGS], [-Werror])])

# That takes running the programs, once for each command.
AM_CONDITIONAL([MAKES_MAN_PAGES], [test "x$cross_compiling" != xyes && test -z "$SANITIZER"])
AM_CONDITIONAL([X86_64], [test "x$host_cpu" = xx86_64])
AM_CONDITIONAL([AARCH64], [test "x$host_cpu" = xaarch64])

# Required: the core, the command, and the two plugins without which no model runs.
AC_CHECK_HEADER([ltdl.h], [], [MOTLEY_MISSING([libltdl], [libltdl-dev])])
PKG_CHECK_MODULES([LIBCONFIG], [libconfig], [], [MOTLEY_MISSING([libconfig], [libconfig-dev])])
PKG_CHECK_MODULES([JANSSON], [jansson], [], [MOTLEY_MISSING([Jansson], [libjansson-dev])])
PKG_CHECK_MODULES([OPENBLAS], [openblas], [], [MOTLEY_MISSING([OpenBLAS], [libopenblas-dev])])
PKG_CHECK_MODULES([PCRE2], [libpcre2-8], [], [MOTLEY_MISSING([PCRE2], [libpcre2-dev])])
PKG_CHECK_MODULES([UTF8PROC], [libutf8proc], [], [MOTLEY_MISSING([utf8proc], [libutf8proc-dev])])
PKG_CHECK_MODULES([IMAGE], [libpng libjpeg], [],
  [MOTLEY_MISSING([libpng or libjpeg], [libpng-dev and libjpeg-dev])])
PKG_CHECK_MODULES([MINIZIP], [minizip], [], [MOTLEY_MISSING([minizip], [libminizip-dev])])
AC_CHECK_HEADER([csv.h], [], [MOTLEY_MISSING([libcsv], [libcsv-dev])])
MOTLEY_ONNX_SCHEMA

# Optional
MOTLEY_DAEMON
PKG_CHECK_MODULES([CLIENT], [libcurl >= 7.68 libcrypto], [have_client=yes],
  [have_client="no: it needs libcurl and OpenSSL"])
AM_CONDITIONAL([HAVE_CLIENT], [test "x$have_client" = xyes])
AM_CONDITIONAL([NEEDS_CID], [test "x$have_daemon" = xyes || test "x$have_client" = xyes])
MOTLEY_ONEDNN
MOTLEY_CUDA
MOTLEY_OPENCL
MOTLEY_WEBGPU
MOTLEY_PJRT
MOTLEY_ORT
MOTLEY_MPI
MOTLEY_PYTHON
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "x$have_check" = xyes])

AC_CONFIG_FILES([Makefile motley.pc motley-kernels.pc])
AC_OUTPUT

AC_MSG_NOTICE([motleyd:       $have_daemon])
AC_MSG_NOTICE([PostgreSQL:    $have_postgresql])
AC_MSG_NOTICE([its client:    $have_client])
MOTLEY_REPORT([oneDNN plugin: ], [onednn], [oneDNN (libdnnl-dev)])
MOTLEY_REPORT([CUDA plugin:   ], [cuda], [the headers that scripts/deps/cuda fetches])
MOTLEY_REPORT([OpenCL plugin: ], [opencl], [CLBlast (libclblast-dev)])
MOTLEY_REPORT([WebGPU plugin: ], [webgpu], [the headers that scripts/deps/webgpu fetches])
MOTLEY_REPORT([PJRT plugin:   ], [pjrt], [the header that scripts/deps/pjrt fetches])
MOTLEY_REPORT([ort plugin:    ], [ort], [the headers that scripts/deps/ort fetches])
AC_MSG_NOTICE([MPI plugin:    $have_mpi])
AC_MSG_NOTICE([Python:        $have_python])
MOTLEY_REPORT([unit tests:    ], [check], [Check (check)])
