/* A binding puts a policy in force: for which requests, with which params, with what consequences, and less which
 * exceptions. Kubernetes has a document for it, and so has Gatekeeper, the Constraint. Other formats make one for each
 * policy. A binding becomes a unit, and is that unit's state. Once it has loaded it does not change, and any thread
 * may use it. */
#pragma once

#include "constants.h"
#include "exception.h"
#include "filter.h"
#include "params.h"

struct binding {
    struct policy *policy;
    struct gr_node source; /* the binding's own document, or else the policy's */
    char *name;            /* of its unit, once it has one */
    struct gr_origin origin;

    json_t *constraints;      /* what its unit subscribes to; NULL if the policy is driven */
    struct gr_match *further; /* what a request must match too, or NULL */
    struct filter filter;
    struct params params;
    struct constants constants; /* of the policy itself, and not of its copies */
    struct exception **exceptions;
    size_t exception_count;

    unsigned actions; /* enum gr_action */

    /* These go to the unit, beside the policy's. */
    bool skips_admission;
    bool skips_audit;
    bool reveals_secrets;
    struct gr_requirements needs;
};

/* Accepts NULL, and a binding that is partly filled in. */
void gr_binding_free(struct binding *binding);

static inline const struct binding *gr_binding_of(const struct gr_unit *unit)
{
    return unit->state;
}

static inline const struct policy *gr_policy_of(const struct gr_unit *unit)
{
    return gr_binding_of(unit)->policy;
}

/* The name for its unit. */
struct gr_name gr_binding_name(const struct binding *binding);

/* The actions that a list names as Deny, Warn and Audit. */
unsigned gr_actions_named(const json_t *names);

/* Marks what deciding on a request reads, before the policy's own expressions. */
void gr_binding_project(const struct binding *binding, struct gr_projection *request);
