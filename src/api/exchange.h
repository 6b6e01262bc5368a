/* One request on its way through a route. */
#pragma once

#include <grapnel/api/admission.h>

#include "callers.h"

struct exchange;

struct route {
    const char *method, *path; /* one segment of the path may be a * */
    bool (*handle)(struct exchange *x, gr_error *err);
    enum gr_lane lane; /* a call always runs in its lane; a review, only if it must wait */
    enum gr_role role;
    enum gr_policies policies;
    const struct gr_operation_row *operation;
};

struct exchange {
    const struct gr_request *request;
    struct gr_response *response;
    struct route route;
    char name[254]; /* what the * stood for */

    struct gr_engine *engine;
    const struct gr_setup *setup;
    const struct callers *callers;
    struct gr_kube kube;
    const json_t *user; /* of a call */
    const json_t *body; /* of a call; NULL if it has none */
};

/* Checks that the caller may post to the route's own URL, for routes that name no object. */
bool gr_authorize_url(struct exchange *x, gr_error *err);

/* Discovery runs with our own credentials, so a refusal of those must not look like one of the caller's. */
bool gr_fail_discovery(gr_error *err);

/* Takes answer. Returns true. */
bool gr_respond(struct exchange *x, int code, json_t *answer);

bool gr_route_reconcile(struct exchange *x, gr_error *err);
bool gr_route_patch(struct exchange *x, gr_error *err);
bool gr_route_operation(struct exchange *x, gr_error *err);
bool gr_route_metacontroller(struct exchange *x, gr_error *err);
