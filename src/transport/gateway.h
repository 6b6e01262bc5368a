/* What CGI and FastCGI share: a request in variables, and a response after a Status line. */
#pragma once

#include "dispatcher.h"

/* variables are "NAME=value", end in NULL, and must outlive the parcel. read returns 0 at the end. */
struct gateway {
    char *const *variables;
    size_t (*read)(void *stream, char *into, size_t size);
    void *stream;
};

/* Fills in the request and its body. Returns the verified caller, if any, which the request borrows. */
json_t *gr_gateway_receive_new(struct gateway gateway, struct parcel *parcel);

struct gateway_head {
    char text[256];
};
struct gateway_head gr_gateway_head(const struct gr_response *response);
