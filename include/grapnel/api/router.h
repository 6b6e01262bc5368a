/* The routes, apart from any transport: a request in, a response out. Any thread may call. */
#pragma once

#include <grapnel/engine/engine.h>

/* Work that waits on the network, or computes for long, runs in lanes with their own threads. A pass's write
 * comes back as a review, so calls must never hold the threads that reviews need; nor must costly reviews
 * hold those of the reviews that only wait for a lookup. */
enum gr_lane {
    GR_NO_LANE,
    GR_LOOKUP_LANE,
    GR_COSTLY_LANE,
    GR_CALL_LANE,
    GR_LANE_COUNT
};

/* Strings are borrowed, and NULL where absent. */
struct gr_request {
    const char *method, *path, *query, *content_type, *authorization;
    const json_t *peer; /* {username, groups} from a verified client certificate */
    const char *body;
    size_t body_len;
    int64_t received_ns; /* see clock.h */
    bool may_block;
    bool probes_only; /* it came in over plain HTTP */
};

/* Starts zeroed; the body is the caller's to free. */
struct gr_response {
    int code;
    const char *content_type;
    const char *header, *header_value; /* one more, or NULL; static text, or retry_after */
    char retry_after[24];
    struct gr_buf body;
};

struct gr_api_options {
    const char *const *admission_clients; /* who may send reviews; anyone if NULL or empty. Borrowed */
    int64_t auth_life_ms, call_timeout_ms;
};

struct gr_api;
struct gr_api *gr_api_new(struct gr_engine *engine, struct gr_api_options options);
void gr_api_free(struct gr_api *api);

/* Returns GR_NO_LANE with the response filled in, or else, if the request may not
 * block but must, the lane in which to handle it again. */
enum gr_lane gr_api_handle(struct gr_api *api, const struct gr_request *request, struct gr_response *response);

/* The response for a request that a transport will not take. */
void gr_api_refuse(struct gr_api *api, const struct gr_request *request, struct gr_response *response, int code,
                   const char *fmt, ...) GR_PRINTF(5, 6);

/* From now on /readyz fails. */
void gr_api_begin_drain(struct gr_api *api);
bool gr_api_is_draining(const struct gr_api *api);
