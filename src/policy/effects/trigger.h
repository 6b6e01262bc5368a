/* Writes what effects changed in their trigger. Each writes only a difference, under the resourceVersion of the
 * pass's object, and advances that object. One thread. */
#pragma once

#include <grapnel/engine/pass.h>

/* The status is a subresource, so it takes a write of its own. The first writes all the rest. */
bool gr_update_trigger(struct gr_pass *pass, const json_t *desired, gr_error *err);
bool gr_update_trigger_status(struct gr_pass *pass, const json_t *desired, gr_error *err);
