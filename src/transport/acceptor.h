/* The listening socket, and the watch over connections that the protocol libraries lack:
 * their threads race unevenly to accept, and at best they time out silence, not a drip. */
#pragma once

#include <grapnel/base/thread.h>

#include "listener.h"

#include <stdatomic.h>
#include <sys/socket.h>

enum visit_state {
    ARRIVED,
    READING,
    WORKING,
    IDLE
};

struct visitor {
    int fd;
    _Atomic int64_t since;    /* when it entered its state */
    _Atomic int64_t deadline; /* when it is cut off, unless WORKING */
    _Atomic enum visit_state state;
    struct visitor *previous, *next;
};

void gr_visitor_become(struct visitor *visitor, enum visit_state state, int64_t timeout_ms);

struct door;
struct door_options {
    struct listener listener; /* taken; if it failed, so does the door, with the same error */
    unsigned max_visitors;
    void (*admit)(void *context, int fd, const struct sockaddr *peer, socklen_t peer_len); /* takes fd */
    void *context;
};
struct door *gr_door_new(struct door_options options, gr_error *err);
bool gr_door_open(struct door *door, gr_error *err);

/* Any thread may call these three. A visitor leaves before its socket is closed. */
void gr_door_enter(struct door *door, struct visitor *visitor);
void gr_door_leave(struct door *door, struct visitor *visitor);

/* Goes on reading from a socket for a while after it is closed. Otherwise a client that
 * is still sending gets a reset in place of the answer. */
void gr_door_linger(struct door *door, int fd);

/* Stops accepting, and returns when no request is under way, or after timeout_ms. */
void gr_door_close(struct door *door, int64_t timeout_ms);
void gr_door_free(struct door *door);
