/* The routes that the kubelet and Prometheus call. */
#include <grapnel/base/metrics.h>

#include "protocols.h"

bool gr_route_health(struct exchange *exchange, GR_UNUSED gr_error *err)
{
    exchange->response->content_type = "text/plain";
    gr_buf_add_text(&exchange->response->body, "ok\n");
    return true;
}

/* The cluster plays no part: reviews that need no lookup are answered without it. */
bool gr_route_readiness(struct exchange *exchange, gr_error *err)
{
    if (exchange->is_draining)
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");
    return gr_route_health(exchange, err);
}

bool gr_route_metrics(struct exchange *exchange, GR_UNUSED gr_error *err)
{
    exchange->response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    gr_metrics_write(&exchange->response->body);
    return true;
}
