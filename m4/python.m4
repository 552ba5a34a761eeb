dnl Where the Python package goes: a folder under the prefix that Python searches, if there is one.
AC_DEFUN([MOTLEY_PYTHON], [
  AC_ARG_WITH([python],
    [AS_HELP_STRING([--with-python=DIR], [install the Python package in DIR (default: if Python is found)])],
    [], [with_python=check])
  AC_ARG_VAR([PYTHON], [the Python that the package is installed for])
  AC_PATH_PROG([PYTHON], [python3])
  have_python=yes
  AS_CASE([$with_python], [no], [have_python=no], [yes|check], [
    AS_IF([test "x$prefix" = xNONE], [python_prefix=$ac_default_prefix], [python_prefix=$prefix])
    pythondir=$("${PYTHON:-false}" -c '
import os, site, sys
lib = os.path.join(sys.argv.pop(), "lib", "")
searched = (folder for folder in site.getsitepackages() if folder.startswith(lib))
usual = "%spython%d.%d/site-packages" % (lib, sys.version_info.major, sys.version_info.minor)
print("${prefix}/lib/" + next(searched, usual).removeprefix(lib))' "$python_prefix" 2>/dev/null) ||
      have_python="no: it needs Python 3.10"],
    [pythondir=$with_python])
  AS_IF([test "x$with_python" = xyes && test "x$have_python" != xyes],
    [MOTLEY_MISSING([Python], [python3])])
  AC_SUBST([pythondir])
  AM_CONDITIONAL([HAVE_PYTHON], [test "x$have_python" = xyes])
])
