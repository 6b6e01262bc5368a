/* A policy's effects: what should follow from a stored object, which is called the trigger.
 * A pass first works out the desired state, and then writes only what differs from it. */
#pragma once

#include <grapnel/engine/pass.h>
#include <grapnel/policy/desired_state.h>

#include "policy/policy.h"

/* Appends the effects of a list, which may be absent, to the policy. */
void gr_effects_parse(struct policy *policy, struct gr_node list, struct compiler *compiler);

/* RBAC lets grapnel create such an object only if it may bind the role that it names. */
bool gr_is_role_binding(const json_t *object);

/* "roles" or "clusterroles", or NULL if the binding's roleRef is computed. */
const char *gr_get_bound_resource(const json_t *binding);

/* For a trigger that the policy does not match, the desired state is to stay as it is, with no children.
 * The state must be freed even after a failure. */
bool gr_compute_desired_state(const struct gr_unit *unit, struct gr_kube *kube, const struct gr_target *target,
                              const json_t *trigger, struct gr_desired_state *state, gr_error *err);

/* Whether one of the desired children has the kind, namespace and name of this object. */
bool gr_is_desired_child(const struct gr_desired_state *state, const json_t *object);

/* Fails if two of the children name one object, since each would undo the other on every pass. */
bool gr_check_children_differ(const struct gr_desired_state *state, gr_error *err);

/* Creates or updates the desired children of the pass's object. It completes them in state as it goes. */
bool gr_children_ensure(struct gr_pass *pass, struct gr_desired_state *state, gr_error *err);

/* Removes its other children. */
bool gr_children_prune(struct gr_pass *pass, const struct gr_desired_state *state, gr_error *err);

/* The hooks: a pass over a trigger, and what follows a change to a child. */
bool gr_policy_reconcile(struct gr_pass *pass, gr_error *err);
bool gr_wake_trigger_of_child(struct gr_pass *pass, gr_error *err);
