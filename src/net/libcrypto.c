/* The table through which OpenSSL's libcrypto is called. */
#include <grapnel/net/libcrypto.h>

GR_DEFINE_LIBRARY(libcrypto, LIBCRYPTO_FUNCTIONS, LIBCRYPTO_SONAME);
