/* A webhook has no exclusions of its own, so they become a match condition. Without one,
 * what a fail-closed rule excludes would still fail while grapnel is down. */
#pragma once

#include <grapnel/engine/match.h>

/* Appends CEL that is true for every request that match could want, and false for those
 * that it surely excludes. Returns whether it has exclusions. */
bool gr_add_wanted_expression(struct gr_buf *out, const struct gr_match *match);
