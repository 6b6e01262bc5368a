/* A blocking HTTP client. Each thread keeps its own connections between calls.
 * Redirects are not followed. Any thread may call. */
#pragma once

#include <grapnel/net/url.h>

#include <stdatomic.h>

/* PEM text; NULL or empty where unused. With a CA, no other is trusted. */
struct gr_http_tls {
    const char *ca;
    const char *certificate;
    const char *key;
    const char *server_name; /* to verify, in place of the URL's host */
    bool insecure;
};

/* For a reply that is long or slow. If its code is 200, its body is handed over in pieces, and not kept. */
struct gr_http_stream {
    void (*opened)(void *context);                                /* optional */
    bool (*receive)(void *context, const char *data, size_t len); /* false ends the call, with success */
    void *context;
};

struct gr_http_call {
    const char *method;
    const char *url;
    const char *const *headers; /* "Name: value", NULL-terminated; empty ones are skipped */
    const struct gr_buf *body;  /* NULL for none */
    struct gr_http_tls tls;
    const char *proxy;                   /* NULL: as the environment says, except to loopback. "": none */
    int64_t deadline;                    /* see clock.h */
    int64_t connect_timeout_ms;          /* 0 for the default */
    const atomic_bool *cancelled;        /* if set and true, the call fails within about a second */
    const struct gr_http_stream *stream; /* or NULL */

    /* Once the server has timed out, only one such call at a time waits for it, and the rest
     * time out at once. So a server that is down holds one thread, and not all of them. */
    bool uses_circuit_breaker;
};

struct gr_http_header {
    char *name;
    char *value;
};

/* Starts zeroed. */
struct gr_http_reply {
    int code;
    struct gr_buf body;
    struct gr_http_header *headers;
    size_t header_count;
};
void gr_http_reply_free(struct gr_http_reply *reply);
#define gr_auto_reply gr_cleanup(gr_http_reply_free) struct gr_http_reply

/* True for any complete reply, whatever its code; it replaces reply's content.
 * Otherwise GR_TIMEOUT or GR_UNAVAILABLE. Sends nothing once memory has failed on
 * this thread, since the request may be incomplete. */
bool gr_http_send(const struct gr_http_call *call, struct gr_http_reply *reply, gr_error *err);

/* The value of the last header with that name, in any case. "" if there is none. */
const char *gr_http_get_header(const struct gr_http_reply *reply, const char *name);

/* What Retry-After asks for, in seconds or as a date; -1 if the header is absent or unreadable. */
int64_t gr_http_retry_after_ms(const struct gr_http_reply *reply);

/* Closes the calling thread's connections. Threads that end do so by themselves. */
void gr_http_close(void);
