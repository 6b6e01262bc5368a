/* The three ways that requests reach the router. One thread starts and stops a server. */
#pragma once

#include <grapnel/api/router.h>
#include <grapnel/tls/serving.h>

struct gr_limits {
    size_t body_bytes;      /* of one request */
    size_t bytes_in_flight; /* of all request bodies together */
    unsigned connections;
    unsigned pool_threads;   /* in each worker pool */
    int64_t read_timeout_ms; /* from a request's first line to its end */
    int64_t idle_timeout_ms;
};

struct gr_server_options {
    const char *address;
    struct gr_serving *serving; /* the certificate; NULL for plain HTTP */
    unsigned threads;           /* for I/O */
    struct gr_limits limits;
};

struct gr_server {
    void (*stop)(struct gr_server *server);
};

/* Both log where they listen. api and serving must outlive the server.
 *
 * HTTP listens on HOST:PORT, [IPv6]:PORT, or :PORT for every interface. Without a
 * certificate it is plain, and has only the GET routes.
 *
 * FastCGI listens on the path of a Unix socket, or for "-", on an inherited socket.
 * Whoever can connect is believed about who the caller is. */
struct gr_server *gr_http_server_new(struct gr_api *api, struct gr_server_options options, gr_error *err);
struct gr_server *gr_fastcgi_server_new(struct gr_api *api, struct gr_server_options options, gr_error *err);

/* Stops accepting, answers every request that has begun, and frees the server. */
static inline void gr_server_free(struct gr_server *server)
{
    if (server)
        server->stop(server);
}

/* Answers the one request in this process's environment and stdin, on stdout, and takes
 * its headers out of the environment. With no api, the answer is a 500. */
void gr_cgi_answer(struct gr_api *api, struct gr_limits limits);
