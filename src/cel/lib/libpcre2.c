/* The table through which PCRE2 is called. */
#include <grapnel/cel/libpcre2.h>

GR_DEFINE_LIBRARY(libpcre2, LIBPCRE2_FUNCTIONS, LIBPCRE2_SONAME);
