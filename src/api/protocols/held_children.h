/* What to tell Metacontroller about a child that must stay as it is. No I/O; any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* The desired state that changes nothing: the observed values of the fields that the hook asked for
 * last time. wanted stands in for that answer where the child has no record of it; it may be NULL. */
json_t *gr_held_child_new(const json_t *observed, const json_t *wanted);

/* Whether the child has such a record. */
bool gr_has_last_answer(const json_t *observed);
