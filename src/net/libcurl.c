/* The table through which libcurl is called. */
#include <grapnel/net/libcurl.h>

GR_DEFINE_LIBRARY(libcurl, LIBCURL_FUNCTIONS, LIBCURL_SONAME);
