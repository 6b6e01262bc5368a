/* Non-blocking listening sockets. Each function logs where it listens. */
#pragma once

#include <grapnel/base/text.h>

struct listener {
    int fd;         /* -1 after an error */
    bool inherited; /* others hold it too, and it must go on working for them */
};

/* HOST:PORT, [IPv6]:PORT or :PORT. */
struct listener gr_listen(const char *address, const char *scheme, gr_error *err);

/* A Unix socket for this user and group; or for "-", the one from systemd or on stdin. */
struct listener gr_listen_local(const char *path, gr_error *err);
