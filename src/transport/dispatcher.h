/* What every transport does between its bytes and the router: it bounds the bodies, and moves a request that must
 * wait to a worker pool. A pending request belongs to one thread at a time. */
#pragma once

#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/transport/server.h>

/* How long a stopping server waits for the requests that have begun. */
#define STOP_TIMEOUT (20 * GR_SECOND)

/* Starts with api and limits. It needs its pools only if requests may be deferred. */
struct dispatcher {
    struct gr_api *api;
    struct gr_limits limits;
    struct gr_pool *pools[GR_POOL_COUNT];
    atomic_size_t bytes_in_flight;
};
bool gr_dispatcher_make_pools(struct dispatcher *dispatcher, gr_error *err);

/* Returns when every deferred request has been delivered. Later ones are refused. */
void gr_dispatcher_stop(struct dispatcher *dispatcher);
void gr_dispatcher_free(struct dispatcher *dispatcher);

/* One request, from its first byte until its response is sent. */
struct pending_request {
    struct gr_job job; /* first, so that a pointer to the job is one to the whole */
    struct dispatcher *dispatcher;
    void (*deliver)(struct pending_request *pending); /* called when a deferred request has its response */
    struct gr_request request;
    struct gr_buf body;
    struct gr_response response; /* has a code once the answer is known */
};

/* Both refuse the request if its body is past a limit. After a refusal, more bytes are discarded. */
void gr_pending_expect_body(struct pending_request *pending, const char *content_length);
void gr_pending_add_body(struct pending_request *pending, const char *data, size_t len);

/* Call when the body is complete. Returns GR_NO_POOL if the response is ready, or else the pool to defer it to. */
enum gr_worker_pool gr_pending_handle(struct pending_request *pending);

/* Calls deliver once, on any thread. */
void gr_pending_defer(struct pending_request *pending, enum gr_worker_pool pool);

/* Frees the body early, since a client may be slow to read its response. */
void gr_pending_drop_body(struct pending_request *pending);

/* Frees all that it holds, and leaves it ready for another request. */
void gr_pending_end(struct pending_request *pending);
