/* The limits on request bodies, and the worker pools. api/router.h says why there are several. */
#include <grapnel/base/reclaim.h>
#include <grapnel/base/recycle.h>

#include "dispatcher.h"

enum {
    SMALL_BODY = 64 << 10
};

static const struct {
    const char *contents;
    unsigned waiting_per_thread;
    bool answers_when_full; /* at once, by the configuration at hand, where others refuse */
} pool_kinds[GR_POOL_COUNT] = {
    [GR_LOOKUP_POOL] = {"lookups", .waiting_per_thread = 64},
    [GR_FOLLOWER_POOL] = {"reviews that share a list", .waiting_per_thread = 64},
    [GR_COSTLY_POOL] = {"costly reviews", .waiting_per_thread = 64},
    [GR_CALL_POOL] = {"calls", .waiting_per_thread = 8},

    /* Under the failure policy Ignore, to refuse one of these would admit the write. */
    [GR_DENIAL_POOL] = {"denials", .waiting_per_thread = 8, .answers_when_full = true},
};

bool gr_dispatcher_make_pools(struct dispatcher *dispatcher, gr_error *err)
{
    unsigned threads = dispatcher->limits.pool_threads;
    for (int pool = GR_NO_POOL + 1; pool < GR_POOL_COUNT; pool++) {
        dispatcher->pools[pool] = gr_pool_new(threads, threads * pool_kinds[pool].waiting_per_thread);
        if (!dispatcher->pools[pool])
            return gr_fail_memory(err);
    }
    return true;
}

void gr_dispatcher_stop(struct dispatcher *dispatcher)
{
    for (int pool = 0; pool < GR_POOL_COUNT; pool++)
        gr_pool_stop(dispatcher->pools[pool]);
}

void gr_dispatcher_free(struct dispatcher *dispatcher)
{
    for (int pool = 0; pool < GR_POOL_COUNT; pool++)
        gr_pool_free(dispatcher->pools[pool]);
}

void gr_pending_drop_body(struct pending_request *pending)
{
    pending->dispatcher->bytes_in_flight -= pending->body.len;
    gr_buf_free(&pending->body);
}

void gr_pending_end(struct pending_request *pending)
{
    gr_pending_drop_body(pending);
    gr_buf_free(&pending->response.body);
    pending->request.method = NULL;
    pending->response.code = 0;
}

/* Whether a body of that size may be held, when uncounted bytes of it are not yet in flight. Refuses it if not. */
static bool check_room(struct pending_request *pending, size_t size, size_t uncounted)
{
    const struct dispatcher *dispatcher = pending->dispatcher;
    const struct gr_limits *limits = &dispatcher->limits;

    /* Small bodies always fit, or a few large ones, sent slowly, would shut out every ordinary review. */
    bool fits = size <= SMALL_BODY || dispatcher->bytes_in_flight + uncounted <= limits->bytes_in_flight;
    if (fits && size <= limits->body_bytes)
        return true;

    pending->request.received_ns = gr_now_ns();
    if (size > limits->body_bytes)
        gr_api_refuse(dispatcher->api, &pending->request, &pending->response, 413,
                      "the body is over the limit of %zu bytes (--max-body)", limits->body_bytes);
    else
        gr_api_refuse(dispatcher->api, &pending->request, &pending->response, 429,
                      "request bodies fill the limit of %zu bytes (--max-in-flight)", limits->bytes_in_flight);
    gr_pending_drop_body(pending);
    return false;
}

/* A client can announce any length, so only a little is reserved before the bytes come. */
void gr_pending_expect_body(struct pending_request *pending, const char *content_length)
{
    size_t size = strtoull(gr_or(content_length, "0"), NULL, 10);
    if (check_room(pending, size, size))
        gr_buf_reserve(&pending->body, MIN(size, SMALL_BODY));
}

void gr_pending_add_body(struct pending_request *pending, const char *data, size_t len)
{
    if (pending->response.code || pending->request.probes_only)
        return;
    if (!check_room(pending, pending->body.len + len, len))
        return;

    gr_buf_add(&pending->body, data, len);
    if (!pending->body.failed)
        pending->dispatcher->bytes_in_flight += len;
}

static enum gr_worker_pool route(struct pending_request *pending)
{
    enum gr_worker_pool pool = gr_api_handle(pending->dispatcher->api, &pending->request, &pending->response);
    gr_reclaim_after_work();
    return pool;
}

enum gr_worker_pool gr_pending_handle(struct pending_request *pending)
{
    if (pending->response.code)
        return GR_NO_POOL;

    gr_recycle_on_this_thread();
    pending->request.body = gr_buf_text(&pending->body);
    pending->request.body_len = pending->body.len;
    pending->request.received_ns = gr_now_ns();
    if (pending->body.failed) {
        gr_api_refuse(pending->dispatcher->api, &pending->request, &pending->response, 500,
                      "no memory is left for the body");
        return GR_NO_POOL;
    }
    return route(pending);
}

static void handle_again(struct pending_request *pending)
{
    enum gr_worker_pool next_pool = route(pending);
    if (next_pool == GR_NO_POOL)
        pending->deliver(pending);
    else
        gr_pending_defer(pending, next_pool);
}

static void handle_on_worker(struct gr_job *job)
{
    struct pending_request *pending = (struct pending_request *)job;
    pending->request.may_block = true;
    handle_again(pending);
}

void gr_pending_defer(struct pending_request *pending, enum gr_worker_pool pool)
{
    pending->job.run = handle_on_worker;
    pending->request.pool = pool;
    if (gr_pool_submit(pending->dispatcher->pools[pool], &pending->job))
        return;

    if (pool_kinds[pool].answers_when_full) {
        pending->request.must_not_catch_up = true;
        handle_again(pending);
        return;
    }

    gr_api_refuse(pending->dispatcher->api, &pending->request, &pending->response, 429,
                  "too many %s are waiting (--lane-threads)", pool_kinds[pool].contents);
    pending->deliver(pending);
}
