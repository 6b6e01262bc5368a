/* What CGI and FastCGI share: a request in variables, and a response after a Status line. */
#pragma once

#include "dispatcher.h"

struct gateway {
    char *const *variables;                                /* "NAME=value", ending in NULL; the request borrows them */
    size_t (*read)(void *stream, char *into, size_t size); /* the body; returns 0 at its end */
    void *stream;
};

/* The caller whose client certificate the web server has verified, or NULL. */
json_t *gr_gateway_peer_new(const struct gateway *gateway);

/* Fills in the request, which borrows peer, and reads its body. */
void gr_gateway_receive(const struct gateway *gateway, const json_t *peer, struct pending_request *pending);

/* The lines that come before a response's body. */
struct gateway_head {
    char text[256];
};
struct gateway_head gr_gateway_head(const struct gr_response *response);
