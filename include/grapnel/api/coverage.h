/* Which rules and handlers have matched an object in some simulations, so that a run can name those that it did not
 * exercise. They are known by their titles, so one that is in several setups counts once. One thread. */
#pragma once

#include <grapnel/base/map.h>
#include <grapnel/engine/setup.h>

/* Starts zeroed. */
struct gr_coverage {
    struct gr_map units; /* private */
};
void gr_coverage_free(struct gr_coverage *coverage);

/* Has the unit named unless it comes to match. */
void gr_coverage_expect(struct gr_coverage *coverage, const struct gr_unit *unit);

/* Whether a unit is expected, and has not matched yet. coverage may be NULL. */
bool gr_coverage_awaits(const struct gr_coverage *coverage, const struct gr_unit *unit);
void gr_coverage_mark(struct gr_coverage *coverage, const struct gr_unit *unit);

/* Appends lead and the titles of the units that never matched, in order. If all did, it appends nothing. */
void gr_coverage_add_unmatched(const struct gr_coverage *coverage, const char *lead, struct gr_buf *out);
