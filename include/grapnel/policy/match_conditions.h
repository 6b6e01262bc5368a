/* Asks a policy whether it is meant for a request, without running it. */
#pragma once

#include <grapnel/engine/review.h>

/* Whether one of the matchConditions of the review's unit is false. That unit must be a policy's. */
bool gr_policy_declines(struct gr_review *review);
