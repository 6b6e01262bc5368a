#pragma once

#include <grapnel/engine/setup.h>

/* Indexes the subscriptions of setup's units. A lack of memory shows in gr_memory_failed. */
void gr_plans_build(struct gr_setup *setup);
void gr_plans_free(struct gr_setup *setup);
