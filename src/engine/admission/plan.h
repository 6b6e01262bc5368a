/* Builds and frees the plans of a setup. Only setup.c calls these. */
#pragma once

#include <grapnel/engine/setup.h>

/* Indexes the subscriptions of setup's units, which are in running order. A lack of memory leaves the plans
 * incomplete, and shows in gr_memory_failed. */
void gr_plans_build(struct gr_setup *setup);
void gr_plans_free(struct gr_setup *setup);
