/* From the template of a create to an object in the form in which the server would store it. One thread. */
#pragma once

#include "policy/policy.h"

json_t *gr_child_new(const struct effect *effect, struct scope *scope, gr_error *err);

/* Only its kind, namespace and name, which may be known while the rest is not. */
json_t *gr_child_identity_new(const struct effect *effect, struct scope *scope, gr_error *err);
