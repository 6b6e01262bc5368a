/* The parts of a resource rule that only this folder uses. No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/match.h>

/* Whether the rule names the target. For a rule that excludes, true means that the target is excluded. */
bool gr_rule_names_target(const struct gr_resource_rule *rule, const struct gr_target *target);

/* A name for the rule's view (see match.h), such as "v1.v2". NULL if requests are never converted for it. */
char *gr_rule_view_new(const struct gr_resource_rule *rule);
