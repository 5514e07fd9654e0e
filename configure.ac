AC_INIT([corestack], [0.2.1])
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

m4_define([USE_STATIC], [On RHEL 8 or 9, use static programs that were built on a newer system: see doc/installing.md])
PKG_CHECK_EXISTS([json-c >= 0.15], [],
  [AC_MSG_ERROR([json-c 0.15 or later is missing (Debian: libjson-c-dev). USE_STATIC])])
AC_CHECK_HEADER([libiberty/objalloc.h], [],
  [AC_MSG_ERROR([libiberty's headers are missing (Debian: libiberty-dev). USE_STATIC])])
PKG_CHECK_MODULES([COMMON], [libelf >= 0.188 json-c libzstd liblz4 libarchive libxxhash])
# libarchive names libxml2 for a format that we never call. Linking it only draws warnings.
COMMON_LIBS=`echo "$COMMON_LIBS" | sed 's/ -lxml2//g'`
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.188 libdeflate])
# Our warnings are not meant for the headers of other projects.
AC_SUBST([LIBRARY_CPPFLAGS], [`echo " $COMMON_CFLAGS $LIBDW_CFLAGS" | sed 's/ -I/ -isystem /g'`])
# Only the unit tests need Check. It is looked up as they are linked, so it can be installed later.
AC_SUBST([CHECK_LIBS], ['`$(PKG_CONFIG) --libs check`'])
AC_CHECK_LIB([iberty], [cplus_demangle], [:],
  [AC_MSG_ERROR([libiberty is missing (Debian: libiberty-dev)])])
AC_CHECK_LIB([unistring], [u8_check], [COMMON_LIBS="$COMMON_LIBS -lunistring"],
  [AC_MSG_ERROR([libunistring is missing (Debian: libunistring-dev)])])

# pkg-config names the libraries behind ours without checking that their archives are installed.
AS_IF([test "$enable_static_tools" = yes], [
  saved_LIBS=$LIBS missing=
  LIBS=-static
  AC_LINK_IFELSE([AC_LANG_PROGRAM()], [],
    [AC_MSG_ERROR([--enable-static-tools needs the static C library, libc.a (Debian: libc6-dev)])])
  folders=`printf '%s\n' $COMMON_LIBS $LIBDW_LIBS | grep '^-L' | tr '\n' ' '`
  for name in `printf '%s\n' $COMMON_LIBS $LIBDW_LIBS -liberty | sed -n 's/^-l//p' | sort -u`; do
    LIBS="-static $folders -l$name"
    AC_MSG_CHECKING([for lib$name.a])
    AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no]); missing="$missing lib$name.a"])
  done
  LIBS=$saved_LIBS
  AS_IF([test -n "$missing"], [AC_MSG_ERROR(
    [--enable-static-tools needs static libraries that are missing:$missing (doc/installing.md names their packages)])])
])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
