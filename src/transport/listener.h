#pragma once

#include <grapnel/base/text.h>

/* A non-blocking socket listening on HOST:PORT, [IPv6]:PORT or :PORT, or -1. Logs where. */
int gr_listen(const char *address, const char *scheme, gr_error *err);
