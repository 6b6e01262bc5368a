/* Keeps a slow create in another cluster from landing after the clean-up, which would leave an object that nothing
 * owns. A fence is an annotation with a time, on the pass's object. It stands from before a create until the outcome
 * is known or the time is up, and while it stands, no pass creates or cleans up. */
#pragma once

#include <grapnel/engine/pass.h>

/* Raising it is GR_CONFLICT if the object has changed since it was read, as by a deletion. */
bool gr_fence_raise(struct gr_pass *pass, const char *annotation, gr_error *err);
bool gr_fence_lower(struct gr_pass *pass, const char *annotation, gr_error *err);

/* If one stands, sets the pass to come back when it ends. */
bool gr_fence_holds_back(struct gr_pass *pass, const char *annotation);
