/* Accepts connections, and closes those that are too slow, idle for too long, or too many. The protocol libraries
 * do this badly: their threads race unevenly to accept, and they notice a client that sends nothing, but not one
 * that sends a byte now and then. An acceptor has one thread of its own. */
#pragma once

#include <grapnel/base/thread.h>

#include "listener.h"

#include <stdatomic.h>
#include <sys/socket.h>

enum connection_state {
    NEW,          /* accepted, with no request yet */
    TRANSFERRING, /* the client is sending a request, or reading a response */
    WORKING,      /* grapnel is working on its request, so no deadline applies */
    IDLE          /* between requests */
};

/* What the acceptor knows of a connection. The transport owns it, and keeps its state current. */
struct tracked_connection {
    int fd;
    _Atomic enum connection_state state;
    _Atomic int64_t since;    /* when it entered that state */
    _Atomic int64_t deadline; /* when it is cut off */

    struct tracked_connection *previous; /* private, as is next */
    struct tracked_connection *next;
};

void gr_connection_set_state(struct tracked_connection *connection, enum connection_state state, int64_t timeout_ms);

struct acceptor_options {
    struct listener listener;
    unsigned max_connections;
    void (*on_accept)(void *context, int fd, const struct sockaddr *peer, socklen_t peer_len); /* takes fd */
    void *context;
};

struct acceptor;

/* Takes the listener, even on failure. */
struct acceptor *gr_acceptor_new(struct acceptor_options options, gr_error *err);
bool gr_acceptor_start(struct acceptor *acceptor, gr_error *err);

/* Any thread may call these two. Untrack a connection before its socket is closed. */
void gr_acceptor_track(struct acceptor *acceptor, struct tracked_connection *connection);
void gr_acceptor_untrack(struct acceptor *acceptor, struct tracked_connection *connection);

/* Goes on reading from a socket for a while after its owner closes it. Otherwise a client that is still sending
 * gets a reset in place of the answer. Any thread may call. */
void gr_acceptor_linger(struct acceptor *acceptor, int fd);

/* Stops accepting, and returns when no request is under way, or after timeout_ms. */
void gr_acceptor_stop(struct acceptor *acceptor, int64_t timeout_ms);
void gr_acceptor_free(struct acceptor *acceptor);
