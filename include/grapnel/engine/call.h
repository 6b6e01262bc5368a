/* An operation that a handler offers to external controllers. By the time it runs, the
 * caller is known to have the right that the row names. */
#pragma once

#include <grapnel/config/node.h>
#include <grapnel/kube/client.h>

struct gr_call {
    struct gr_kube *kube; /* in a dry run, writes are recorded and not sent */
    const char *name;     /* what the route's * stood for */
    const json_t *body;   /* NULL if there was none */
    const json_t *result; /* out: lent by the session; NULL for plain success */
};

struct gr_operation_row {
    const char *method, *route; /* one segment of the route may be a * */
    const char *verb, *group, *resource, *subresource;
    bool (*run)(struct gr_call *call, gr_error *err);
    const struct gr_option *fields; /* all that the body may hold, beside dryRun */
};
