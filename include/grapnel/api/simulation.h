/* What would happen to an object, with nothing written anywhere. */
#pragma once

#include <grapnel/engine/engine.h>

/* With only an object, the request is a CREATE. With only an old one, it is a DELETE. */
struct gr_simulation {
    const json_t *object;
    const json_t *old_object;
    const json_t *user;    /* a request's userInfo, or NULL */
    const char *namespace; /* for an object that names none */
    int64_t now_ms;        /* the Unix time that effects go by; 0 for the present */
    bool validate_only;
    bool explains;
};

/* {name, allowed, message, warnings, object, steps, secondRun, effects, error}. Each step is what one
 * handler or rule did: {by, before, after} or {by, finding}. secondRun has the further steps, if any,
 * that would follow if the API server asked for the mutations again. */
json_t *gr_simulate_admission_new(const struct gr_setup *setup, struct gr_kube *kube, struct gr_simulation what,
                                  gr_error *err);

/* The same with the effects too, and with no cluster: resources are all that exists. A deletion shows the clean-up of
 * the children that the old object would have. If asked, explanations says what kept each rule from acting. */
json_t *gr_simulate_new(struct gr_setup *setup, const json_t *resources, struct gr_simulation what, gr_error *err);
