/* The table through which GnuTLS is called. */
#include <grapnel/tls/libgnutls.h>

GR_DEFINE_LIBRARY(libgnutls, LIBGNUTLS_FUNCTIONS, LIBGNUTLS_SONAME);
