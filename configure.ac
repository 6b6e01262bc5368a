AC_INIT([grapnel], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AM_INIT_AUTOMAKE([foreign subdir-objects no-define tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS], [jansson >= 2.14 yaml-0.1 fcgi])

dnl The program opens these when it first needs them, and is not linked against them. See base/library.h.
PKG_CHECK_MODULES([DLOPENED], [libmicrohttpd >= 0.9.75 gnutls libcrypto >= 3.0 libcurl >= 7.85 libpcre2-8 >= 10.38])

dnl One file is C++, to call RE2, whose flags are for that file alone. The C compiler does the linking, so it has to
dnl be told of the C++ library.
PKG_CHECK_MODULES([RE2], [re2])
DEPS_LIBS="$DEPS_LIBS $RE2_LIBS -lstdc++"

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

dnl Appends to a variable each flag that the compiler and the linker accept.
AC_DEFUN([GR_TRY_FLAGS], [
  for flag in $2; do
    saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS -Werror $flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([int main(void) { return 0; }])], [$1="$$1 $flag"])
    CFLAGS=$saved_CFLAGS
  done
  AC_SUBST([$1])
])

dnl A review makes thousands of small calls into jansson and the C library. This takes a jump out of each.
GR_TRY_FLAGS([SPEED_CFLAGS], [-fno-plt])

AC_ARG_ENABLE([hardening], [AS_HELP_STRING([--disable-hardening], [leave out the hardening flags])])
AS_IF([test "$enable_hardening" != no], [
  GR_TRY_FLAGS([HARDEN_CFLAGS], [-fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection \
                                 -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=2])
  GR_TRY_FLAGS([HARDEN_LDFLAGS], [-pie -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack])
])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
