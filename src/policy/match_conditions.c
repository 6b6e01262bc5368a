/* A policy's matchConditions on their own. */
#include <grapnel/policy/match_conditions.h>

#include "policy.h"

bool gr_policy_declines(struct gr_review *review)
{
    const struct policy *policy = review->unit->state;
    gr_auto_scope scope = gr_scope_for(review);
    gr_scope_begin(&scope, &policy->definitions);

    /* A condition that fails does not decline: the policy then reports the failure. */
    bool applies;
    gr_error ignored;
    return gr_policy_applies(policy, &scope, &applies, &ignored) && !applies;
}
