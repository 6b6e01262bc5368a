#include <grapnel/base/reclaim.h>
#include <grapnel/base/recycle.h>

#include "dispatcher.h"

enum {
    REVIEWS_PER_THREAD = 64,
    CALLS_PER_THREAD = 8,
    SMALL_BODY = 64 << 10
};

bool gr_intake_open_lanes(struct intake *intake, gr_error *err)
{
    unsigned threads = intake->limits.lane_threads;
    intake->lanes[GR_LOOKUP_LANE] = gr_pool_new(threads, threads * REVIEWS_PER_THREAD);
    intake->lanes[GR_COSTLY_LANE] = gr_pool_new(threads, threads * REVIEWS_PER_THREAD);
    intake->lanes[GR_CALL_LANE] = gr_pool_new(threads, threads * CALLS_PER_THREAD);
    return !gr_memory_failed() || gr_fail_memory(err);
}

void gr_intake_stop(struct intake *intake)
{
    for (int lane = 0; lane < GR_LANE_COUNT; lane++)
        gr_pool_stop(intake->lanes[lane]);
}

void gr_intake_free(struct intake *intake)
{
    for (int lane = 0; lane < GR_LANE_COUNT; lane++)
        gr_pool_free(intake->lanes[lane]);
}

void gr_parcel_drop_body(struct parcel *parcel)
{
    parcel->intake->bytes_in_flight -= parcel->body.len;
    gr_buf_free(&parcel->body);
}

void gr_parcel_end(struct parcel *parcel)
{
    gr_parcel_drop_body(parcel);
    gr_buf_free(&parcel->response.body);
    parcel->request.method = NULL;
    parcel->response.code = 0;
}

/* Whether a body of that size, of which `more` bytes are yet to be counted, may be held. */
static bool has_room(struct parcel *parcel, size_t size, size_t more)
{
    const struct intake *intake = parcel->intake;
    const struct gr_limits *limits = &intake->limits;
    /* Or else a few large bodies, sent slowly, would shut out every ordinary review. */
    bool fits = size <= SMALL_BODY || intake->bytes_in_flight + more <= limits->bytes_in_flight;
    if (fits && size <= limits->body_bytes)
        return true;
    parcel->request.received_ns = gr_now_ns();
    if (size > limits->body_bytes)
        gr_api_refuse(intake->api, &parcel->request, &parcel->response, 413,
                      "the body is over the limit of %zu bytes (--max-body)", limits->body_bytes);
    else
        gr_api_refuse(intake->api, &parcel->request, &parcel->response, 429,
                      "request bodies fill the limit of %zu bytes (--max-in-flight)", limits->bytes_in_flight);
    gr_parcel_drop_body(parcel);
    return false;
}

void gr_parcel_announce(struct parcel *parcel, const char *content_length)
{
    size_t size = strtoull(gr_or(content_length, "0"), NULL, 10);
    if (has_room(parcel, size, size))
        gr_buf_reserve(&parcel->body, size < SMALL_BODY ? size : SMALL_BODY);
}

void gr_parcel_add(struct parcel *parcel, const char *data, size_t len)
{
    if (parcel->response.code || parcel->request.probes_only || !has_room(parcel, parcel->body.len + len, len))
        return;
    gr_buf_add(&parcel->body, data, len);
    if (!parcel->body.failed)
        parcel->intake->bytes_in_flight += len;
}

static enum gr_lane handle(struct parcel *parcel)
{
    enum gr_lane lane = gr_api_handle(parcel->intake->api, &parcel->request, &parcel->response);
    gr_reclaim_after_work();
    return lane;
}

enum gr_lane gr_parcel_handle(struct parcel *parcel)
{
    if (parcel->response.code)
        return GR_NO_LANE;
    gr_recycle_on_this_thread();
    parcel->request.body = gr_buf_text(&parcel->body);
    parcel->request.body_len = parcel->body.len;
    parcel->request.received_ns = gr_now_ns();
    if (!parcel->body.failed)
        return handle(parcel);
    gr_api_refuse(parcel->intake->api, &parcel->request, &parcel->response, 500, "no memory is left for the body");
    return GR_NO_LANE;
}

static void handle_in_lane(struct gr_job *job)
{
    struct parcel *parcel = (struct parcel *)job;
    parcel->request.may_block = true;
    handle(parcel);
    parcel->deliver(parcel);
}

void gr_parcel_defer(struct parcel *parcel, enum gr_lane lane)
{
    static const char *const contents[] = {
        [GR_LOOKUP_LANE] = "lookups",
        [GR_COSTLY_LANE] = "costly reviews",
        [GR_CALL_LANE] = "calls",
    };
    parcel->job.run = handle_in_lane;
    if (gr_pool_submit(parcel->intake->lanes[lane], &parcel->job))
        return;
    gr_api_refuse(parcel->intake->api, &parcel->request, &parcel->response, 429,
                  "too many %s are waiting (--lane-threads)", contents[lane]);
    parcel->deliver(parcel);
}
