/* What grapnel must be allowed in order to keep an effect's children. No I/O; one thread, while the policy loads. */
#pragma once

#include "policy/compiler.h"
#include "policy/policy.h"

/* Adds to the compiler's needs. The child's apiVersion and kind must be literal. */
void gr_require_for_child(const struct policy *policy, const struct effect *effect, struct compiler *compiler);

/* RBAC lets grapnel create such an object only if it may bind the role that it names. */
bool gr_is_role_binding(const json_t *object);

/* "roles" or "clusterroles", or NULL if the binding's roleRef is computed. */
const char *gr_get_bound_resource(const json_t *binding);
