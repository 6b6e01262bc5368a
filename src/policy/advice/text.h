/* Rough questions about what a rule says. No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/match.h>

/* Whether the word occurs anywhere in the value, written as JSON. */
bool gr_mentions(const json_t *value, const char *word);

/* Whether the match has that very resource, not by a wildcard, for one of those operations. */
bool gr_match_names(const struct gr_match *match, const char *group, const char *resource, unsigned operations);

/* Whether it names a kind that has a /scale subresource. */
bool gr_match_names_scalable(const struct gr_match *match);
