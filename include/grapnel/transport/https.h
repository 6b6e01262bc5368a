/* The HTTPS server, and its plain twin for probes. One thread starts and stops it. */
#pragma once

#include <grapnel/api/router.h>
#include <grapnel/tls/serving.h>

struct gr_limits {
    size_t body_bytes, bytes_in_flight;
    unsigned connections;
    unsigned lane_threads;   /* in each lane */
    int64_t read_timeout_ms; /* from a request's first line to its end */
    int64_t idle_timeout_ms;
};

struct gr_server_options {
    const char *address;        /* HOST:PORT, [IPv6]:PORT, or :PORT for every interface */
    struct gr_serving *serving; /* NULL: plain HTTP, with only the GET routes */
    unsigned threads;
    struct gr_limits limits;
};

struct gr_server;

/* Logs the address that it listens on. api and serving must outlive it. */
struct gr_server *gr_server_start(struct gr_api *api, struct gr_server_options options, gr_error *err);

/* Stops accepting, answers every request that has begun, and frees the server. */
void gr_server_stop(struct gr_server *server);
