/* What we call of libcurl, which is opened at first use. See base/library.h. */
#pragma once

#include <grapnel/base/library.h>

#include <curl/curl.h>

/* These two are also macros, which would rewrite a call through the table. Nothing checks the type of an option's
 * value, so give it exactly: a number is a long. */
#undef curl_easy_getinfo
#undef curl_easy_setopt

#define LIBCURL_SONAME "libcurl.so.4"
#define LIBCURL_FUNCTIONS(X) \
    X(curl_easy_cleanup) \
    X(curl_easy_getinfo) \
    X(curl_easy_init) \
    X(curl_easy_nextheader) \
    X(curl_easy_perform) \
    X(curl_easy_reset) \
    X(curl_easy_setopt) \
    X(curl_easy_strerror) \
    X(curl_free) \
    X(curl_getdate) \
    X(curl_global_init) \
    X(curl_slist_append) \
    X(curl_slist_free_all) \
    X(curl_url) \
    X(curl_url_cleanup) \
    X(curl_url_get) \
    X(curl_url_set)

GR_DECLARE_LIBRARY(libcurl, LIBCURL_FUNCTIONS);
