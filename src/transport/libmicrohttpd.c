/* The table through which libmicrohttpd is called. */
#include <grapnel/transport/libmicrohttpd.h>

GR_DEFINE_LIBRARY(libmicrohttpd, LIBMICROHTTPD_FUNCTIONS, LIBMICROHTTPD_SONAME);
