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

/* One row of a handler's table of operations. Each becomes a route (see src/api/routes.c). */
struct gr_operation_row {
    const char *method;
    const char *route; /* a path, of which one segment may be a * */

    /* The right that a caller needs. */
    const char *verb;
    const char *group;
    const char *resource;
    const char *subresource; /* or NULL */

    bool (*run)(struct gr_call *call, gr_error *err);
    const struct gr_option *fields; /* all that the body may hold, beside dryRun */
};
