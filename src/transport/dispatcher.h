/* What every transport does between its bytes and the router: bounds the bodies, and
 * moves a request that must wait to its lane. A parcel belongs to one thread at a time. */
#pragma once

#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/transport/server.h>

#define STOP_TIMEOUT (20 * GR_SECOND)

struct intake {
    struct gr_api *api;
    struct gr_limits limits;
    struct gr_pool *lanes[GR_LANE_COUNT];
    atomic_size_t bytes_in_flight;
};
bool gr_intake_open_lanes(struct intake *intake, gr_error *err);

/* Returns when every deferred parcel is delivered. Later ones are refused. */
void gr_intake_stop(struct intake *intake);
void gr_intake_free(struct intake *intake);

/* One request and its response. */
struct parcel {
    struct gr_job job; /* first, so that a job is its parcel */
    struct intake *intake;
    void (*deliver)(struct parcel *parcel); /* for one that was deferred */
    struct gr_request request;
    struct gr_buf body;
    struct gr_response response; /* has a code once the answer is known */
};

/* Each refuses the request if its body is past a limit. After that, additions are discarded. */
void gr_parcel_announce(struct parcel *parcel, const char *content_length);
void gr_parcel_add(struct parcel *parcel, const char *data, size_t len);

/* With the body complete: GR_NO_LANE once it has its answer, or else the lane to defer it to. */
enum gr_lane gr_parcel_handle(struct parcel *parcel);

/* Calls deliver once, on any thread. */
void gr_parcel_defer(struct parcel *parcel, enum gr_lane lane);

void gr_parcel_drop_body(struct parcel *parcel);

/* Frees what it holds, and leaves it ready for another request. */
void gr_parcel_end(struct parcel *parcel);
