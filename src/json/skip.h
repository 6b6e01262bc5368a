/* Passing over a whole value that nobody wants, while checking that it is valid JSON. The contract is scan.h's. */
#pragma once

#include "scan.h"

/* Any value, inside `depth` open containers. Does not recurse. */
bool gr_skip_value(struct scanner *scanner, int depth);
bool gr_skip_value_bytewise(struct scanner *scanner, int depth); /* the same, without the shortcut below */

/* The end of the object or array that starts at `at`, if it can be shown valid with vector
 * instructions. NULL proves nothing: it may have white space, or be very deep. */
const char *gr_skim_container(const char *at, const char *end, int depth);
