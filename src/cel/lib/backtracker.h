/* PCRE2, for the patterns that RE2 refuses. Release 0.1.0 matched with it, so stored rules may have Perl's escapes, or
 * repeats of over 1,000. It takes what that release took, with the same meaning. Once a backtracker is made, many
 * threads may search with it at once. */
#pragma once

#include "library.h"
#include "matcher.h"

struct backtracker;

/* The error quotes nothing of the pattern, which may have come from a request. */
struct backtracker *gr_backtracker_new(value pattern, gr_error *err);
void gr_backtracker_free(struct backtracker *backtracker);

/* What that may cost beyond the pattern's length. */
size_t gr_backtracker_cost_of_compiling(value pattern);

size_t gr_backtracker_group_count(const struct backtracker *backtracker);

/* As gr_matcher_search, with the outcome as a bool or an error. A search can take exponential time, so the run is
 * charged as it goes: for its steps, or for its time if that comes to more. */
value gr_backtracker_search(struct gr_cel_run *run, const struct backtracker *backtracker, value text, size_t from,
                            struct matcher_span *spans, size_t span_count);
