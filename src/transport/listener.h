/* Listening sockets that do not block. Each function logs where it listens. */
#pragma once

#include <grapnel/base/text.h>

struct listener {
    int fd;
    bool inherited; /* others hold it too, and it must go on working for them */
};

/* address is HOST:PORT, [IPv6]:PORT, or :PORT for every interface. scheme is for the log. */
bool gr_listen(const char *address, const char *scheme, struct listener *out, gr_error *err);

/* A Unix socket that this user and group may connect to. For "-", the socket from systemd or on stdin. */
bool gr_listen_local(const char *path, struct listener *out, gr_error *err);
