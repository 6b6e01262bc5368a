/* The parts of a URL. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

/* The host, without the brackets of an IPv6 address. NULL if url is not a URL. */
char *gr_url_host_new(const char *url);

/* The URL with another host. NULL if either is malformed. */
char *gr_url_with_host_new(const char *url, const char *host);

bool gr_url_is_loopback(const char *url);
