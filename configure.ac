AC_INIT([corestack], [0.1.1])
AC_CONFIG_SRCDIR([src/corestack.c])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

AC_ARG_ENABLE([static-tools],
  [AS_HELP_STRING([--enable-static-tools], [link snapcore and corestack statically])])
AM_CONDITIONAL([STATIC_TOOLS], [test "$enable_static_tools" = yes])
AS_IF([test "$enable_static_tools" = yes], [PKG_CONFIG="$PKG_CONFIG --static"])

PKG_CHECK_MODULES([COMMON], [libelf >= 0.188 json-c libzstd libarchive libxxhash])
# libarchive names libxml2 for a format that we never call. Linking it only draws warnings.
COMMON_LIBS=`echo "$COMMON_LIBS" | sed 's/ -lxml2//g'`
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.188 libdeflate])
# Our warnings are not meant for the headers of other projects.
AC_SUBST([LIBRARY_CPPFLAGS], [`echo " $COMMON_CFLAGS $LIBDW_CFLAGS" | sed 's/ -I/ -isystem /g'`])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_WARN([`make check' needs the Check library])])
AC_CHECK_LIB([iberty], [cplus_demangle], [:],
  [AC_MSG_ERROR([libiberty is missing (Debian: libiberty-dev)])])
AC_CHECK_LIB([unistring], [u8_check], [COMMON_LIBS="$COMMON_LIBS -lunistring"],
  [AC_MSG_ERROR([libunistring is missing (Debian: libunistring-dev)])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
