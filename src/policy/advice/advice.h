/* Warnings about rules that load, but will not do what they seem to. They go by a rule's text, so they can miss
 * a fault or see one that is not there; that is why none is an error. No I/O; one thread. */
#pragma once

#include "policy/policy.h"

/* Each adds warnings to spec's report. The rule must have a match. */
void gr_advise_on_reach(const struct gr_unit *unit, struct gr_node spec);
void gr_advise_on_mutations(const struct gr_unit *unit, struct gr_node spec);
void gr_advise_on_effects(const struct gr_unit *unit, struct gr_node spec);

/* Whether the match has that very resource, not by a wildcard, for one of those operations. */
bool gr_match_names(const struct gr_match *match, const char *group, const char *resource, unsigned operations);

/* Whether it names a kind that has a /scale subresource. */
bool gr_match_names_scalable(const struct gr_match *match);
