/* A program that is linked to every function that grapnel finds at run time. debian/rules learns the package's
 * dependencies from it. As a test, it checks that grapnel opens the very libraries that it was compiled for. */
#include <grapnel/cel/libpcre2.h>
#include <grapnel/net/libcrypto.h>
#include <grapnel/net/libcurl.h>
#include <grapnel/tls/libgnutls.h>
#include <grapnel/transport/libmicrohttpd.h>

#include <dlfcn.h>
#include <stdio.h>

#define ADDRESS(function) (void (*)(void))(function),

__attribute__((used)) static void (*const crypto[])(void) = {LIBCRYPTO_FUNCTIONS(ADDRESS)};
__attribute__((used)) static void (*const curl[])(void) = {LIBCURL_FUNCTIONS(ADDRESS)};
__attribute__((used)) static void (*const gnutls[])(void) = {LIBGNUTLS_FUNCTIONS(ADDRESS)};
__attribute__((used)) static void (*const microhttpd[])(void) = {LIBMICROHTTPD_FUNCTIONS(ADDRESS)};
__attribute__((used)) static void (*const pcre2[])(void) = {LIBPCRE2_FUNCTIONS(ADDRESS)};

static int check_loaded(const char *soname)
{
    if (dlopen(soname, RTLD_NOW | RTLD_NOLOAD))
        return 0;
    fprintf(stderr, "grapnel would open %s, but the linker chose a library of another name\n", soname);
    return 1;
}

int main(void)
{
    return check_loaded(LIBCRYPTO_SONAME) | check_loaded(LIBCURL_SONAME) | check_loaded(LIBGNUTLS_SONAME) |
           check_loaded(LIBMICROHTTPD_SONAME) | check_loaded(LIBPCRE2_SONAME);
}
